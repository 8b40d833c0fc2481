# A program takes only the objects that it calls, so the writer brings in nothing but libcrypto.
rowfence_module(audit USES rowfence_common rowfence_state Threads::Threads
                PACKAGES libcrypto libcurl libevent_core libevent_extra)
