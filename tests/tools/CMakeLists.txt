# For tests/integration/test_shapes.py.
add_executable(shape-check shape_check.c)
target_link_libraries(shape-check PRIVATE rowfence_cli rowfence_rewriter)

# For test_snapshot.py.
set_target_properties(read-snapshot PROPERTIES EXCLUDE_FROM_ALL OFF)

# For test_verify_proxy.py and test_mutants.py. They are never installed.
function(faulty_rewriter name wrapped)
    add_executable(${name}-rewriter ${name}_rewriter.c
                   ${PROJECT_SOURCE_DIR}/proxy/rewriters/program/main.c)
    target_link_libraries(${name}-rewriter PRIVATE rowfence_rewriter_pool rowfence_rewriter
                          -Wl,--wrap=${wrapped})
endfunction()
faulty_rewriter(hostile rewriter_rewrite)
faulty_rewriter(careless protect_statement)
