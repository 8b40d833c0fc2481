# Every module so far but the rewriter, whose parser belongs in rowfence-planner alone.
get_property(modules GLOBAL PROPERTY ROWFENCE_MODULES)
list(REMOVE_ITEM modules rowfence_parser rowfence_rewriter)
rowfence_module(cli USES ${modules} $<TARGET_NAME_IF_EXISTS:rowfence_prove>
                PACKAGES libpq jansson yaml-0.1)

# Each program loads only the shared libraries that the code it calls needs (--as-needed). For
# `rowfence run`, even those few would be a third of a sandbox's start, so it takes archives.
option(ROWFENCE_STATIC_RUNNER "Link the rowfence program statically, so that it starts faster" ON)
find_library(c_archive libc.a)
find_library(crypto_archive libcrypto.a)
find_library(yaml_archive libyaml.a)
add_executable(rowfence main.c)
if(ROWFENCE_STATIC_RUNNER AND NOT ROWFENCE_SANITIZE AND c_archive AND crypto_archive
   AND yaml_archive)
    # By file, because linking the targets would bring their shared libraries along.
    set(own_archives rowfence_cli ${modules})
    add_dependencies(rowfence ${own_archives})
    list(TRANSFORM own_archives REPLACE ".+" "$<TARGET_FILE:\\0>")
    target_link_libraries(rowfence PRIVATE -static-pie -Wl,--start-group ${own_archives}
                          -Wl,--end-group ${yaml_archive} ${crypto_archive})
else()
    target_link_libraries(rowfence PRIVATE rowfence_cli)
endif()

add_executable(rowfence-core core_main.c)
target_link_libraries(rowfence-core PRIVATE rowfence_cli)

file(GLOB gateway_main CONFIGURE_DEPENDS gateway_main.c)
if(gateway_main)
    add_executable(rowfence-gateway gateway_main.c)
    target_link_libraries(rowfence-gateway PRIVATE rowfence_cli)
endif()

add_executable(rowfence-relay relay_main.c)
target_link_libraries(rowfence-relay PRIVATE rowfence_cli)
