rowfence_module(proxy USES rowfence_planner rowfence_state rowfence_audit EXCEPT "^planner/"
                PACKAGES libpq libevent_core libssl libcrypto)
