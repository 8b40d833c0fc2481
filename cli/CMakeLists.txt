# Not the rewriter, whose parser belongs in rowfence-planner alone.
set(modules rowfence_common rowfence_plan rowfence_verify rowfence_state rowfence_audit rowfence_loader
            rowfence_rewriter_pool
            rowfence_proxy rowfence_runner rowfence_gateway rowfence_mcp rowfence_prove rowfence_setup)
rowfence_module(cli USES ${modules} PACKAGES libpq jansson yaml-0.1)

# Each program loads only the shared libraries that the code it calls needs (--as-needed). For
# `rowfence run`, even those few would be a third of a sandbox's start, so it takes archives.
option(ROWFENCE_STATIC_RUNNER "Link the rowfence program statically, so that it starts faster" ON)
find_library(c_archive libc.a)
find_library(nettle_archive libnettle.a)
find_library(yaml_archive libyaml.a)
add_executable(rowfence main.c)
target_link_libraries(rowfence PRIVATE pg_query::headers)
target_link_options(rowfence PRIVATE -Wl,--gc-sections)
if(ROWFENCE_STATIC_RUNNER AND NOT ROWFENCE_SANITIZE AND c_archive AND nettle_archive
   AND yaml_archive)
    # By file, because linking the targets would bring their shared libraries along.
    set(own_archives rowfence_cli ${modules})
    add_dependencies(rowfence ${own_archives})
    list(TRANSFORM own_archives REPLACE ".+" "$<TARGET_FILE:\\0>")
    target_link_libraries(rowfence PRIVATE -static-pie -Wl,--start-group ${own_archives}
                          -Wl,--end-group ${yaml_archive} ${nettle_archive})
else()
    target_link_libraries(rowfence PRIVATE rowfence_cli)
endif()

foreach(program core gateway relay)
    add_executable(rowfence-${program} ${program}_main.c)
    target_link_libraries(rowfence-${program} PRIVATE rowfence_cli)
endforeach()
