rowfence_module(gateway USES rowfence_common)
