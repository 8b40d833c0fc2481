rowfence_module(planner USES rowfence_rewrite Threads::Threads
                PACKAGES libpq libevent_core libseccomp)

add_executable(rowfence-planner program/main.c)
target_link_libraries(rowfence-planner PRIVATE rowfence_planner rowfence_rewriter)

# For tests/integration/test_shapes.py and bench/planner.py.
add_executable(shape-check ${PROJECT_SOURCE_DIR}/tests/tools/shape_check.c)
target_link_libraries(shape-check PRIVATE rowfence_cli rowfence_rewriter)
add_executable(plan-cost ${PROJECT_SOURCE_DIR}/bench/plan_cost.c)
target_link_libraries(plan-cost PRIVATE rowfence_cli)
