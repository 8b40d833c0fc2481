# For tests/integration/test_shapes.py.
add_executable(shape-check shape_check.c)
target_link_libraries(shape-check PRIVATE rowfence_cli rowfence_rewriter)

# For tests/integration/test_snapshot.py and scripts/fuzz.
add_executable(read-snapshot read_snapshot.c)
target_link_libraries(read-snapshot PRIVATE rowfence_loader)

# For tests/integration/test_verify_proxy.py. It is never installed.
add_executable(hostile-planner hostile_planner.c ${PROJECT_SOURCE_DIR}/proxy/rewriters/program/main.c)
target_link_libraries(hostile-planner PRIVATE rowfence_rewriter_pool rowfence_rewriter
                      -Wl,--wrap=rewriter_rewrite)
