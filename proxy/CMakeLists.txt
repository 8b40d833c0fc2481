rowfence_module(proxy USES rowfence_common EXCEPT "^planner/")
