rowfence_module(gateway USES rowfence_common rowfence_state rowfence_audit Threads::Threads
                PACKAGES "libcurl>=7.84" "openssl>=3" libevent_core jansson)
