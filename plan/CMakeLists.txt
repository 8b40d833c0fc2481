rowfence_module(plan USES rowfence_policy)
