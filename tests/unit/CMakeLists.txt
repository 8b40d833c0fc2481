pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
get_property(modules GLOBAL PROPERTY ROWFENCE_MODULES)

add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE ${modules} PkgConfig::criterion)
