# For tests/integration/test_shapes.py.
add_executable(shape-check shape_check.c)
target_link_libraries(shape-check PRIVATE rowfence_cli rowfence_rewriter)

# For tests/integration/test_snapshot.py and scripts/fuzz.
add_executable(read-snapshot read_snapshot.c)
target_link_libraries(read-snapshot PRIVATE rowfence_loader)
