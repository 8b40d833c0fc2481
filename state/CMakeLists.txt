rowfence_module(state USES rowfence_common PACKAGES libcrypto)
