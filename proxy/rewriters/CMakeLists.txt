rowfence_module(rewriter_pool USES rowfence_loader rowfence_plan PACKAGES libevent_core libseccomp)

add_executable(rowfence-planner program/main.c)
target_link_libraries(rowfence-planner PRIVATE rowfence_rewriter_pool rowfence_rewriter)
