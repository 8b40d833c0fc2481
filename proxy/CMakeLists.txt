rowfence_module(proxy USES rowfence_rewriter_pool rowfence_verify rowfence_state rowfence_audit EXCEPT "^rewriters/"
                PACKAGES libpq libevent_core libssl libcrypto jansson)
