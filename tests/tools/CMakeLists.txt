# For tests/integration/test_shapes.py.
add_executable(shape-check shape_check.c)
target_link_libraries(shape-check PRIVATE rowfence_cli rowfence_rewriter)
