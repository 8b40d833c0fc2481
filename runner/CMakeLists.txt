rowfence_module(runner USES rowfence_audit rowfence_state Threads::Threads
                PACKAGES libpq libssl nettle)

pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
add_executable(compile-filter inside/filter_main.c)
target_link_libraries(compile-filter PRIVATE rowfence_common PkgConfig::seccomp)
set_target_properties(compile-filter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT filter.c COMMAND compile-filter filter.c DEPENDS compile-filter)
target_sources(rowfence_runner PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/filter.c)
