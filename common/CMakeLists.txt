rowfence_module(common USES Threads::Threads)
