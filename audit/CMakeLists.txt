rowfence_module(audit USES rowfence_common Threads::Threads PACKAGES libcrypto)
