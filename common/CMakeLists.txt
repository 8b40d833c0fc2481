rowfence_module(common)
