# Every module so far but the rewriter, whose parser belongs in rowfence-planner alone.
get_property(modules GLOBAL PROPERTY ROWFENCE_MODULES)
list(REMOVE_ITEM modules rowfence_parser rowfence_rewriter)
rowfence_module(cli USES ${modules} $<TARGET_NAME_IF_EXISTS:rowfence_prove>
                PACKAGES libpq jansson yaml-0.1)

# Placeholders for the commands and sections whose files do not exist yet.
set(pending "#include \"cli/arguments.h\"\n")
foreach(name check harden init log prove revoke rewrite run serve token)
    if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c)
        string(APPEND pending "int command_${name}(int argc, char **argv)
            { (void)argc; return command_fail(EXIT_USAGE, \"%s is not built yet\", argv[0]); }\n")
    endif()
endforeach()
set(pending_proxy "config->proxy.upstream = config_text(config_get(root, \"upstream\"), \"\");
    config->proxy.listen = config_text(config_get(root, \"listen\"), \"127.0.0.1:6543\");")
foreach(name proxy audit sandbox gateway)
    if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/config/${name}.c)
        string(APPEND pending "void config_read_${name}(struct config_node *root,
            struct config *config) { (void)root; (void)config; ${pending_${name}} }\n")
    endif()
endforeach()
file(CONFIGURE OUTPUT pending.c CONTENT "${pending}" @ONLY)
target_sources(rowfence_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/pending.c)

# Each program loads only the shared libraries that the code it calls needs (--as-needed).
add_executable(rowfence main.c)

# The audit log needs only SHA-256 here, and loading all of libcrypto would add a quarter to the
# start of a sandbox. The archive goes first, so that the shared library is not needed.
find_library(crypto_archive libcrypto.a)
if(crypto_archive)
    target_link_options(rowfence PRIVATE -Wl,--undefined=SHA256_Init)
    target_link_libraries(rowfence PRIVATE ${crypto_archive})
endif()
target_link_libraries(rowfence PRIVATE rowfence_cli)

add_executable(rowfence-core core_main.c)
target_link_libraries(rowfence-core PRIVATE rowfence_cli)

file(GLOB gateway_main CONFIGURE_DEPENDS gateway_main.c)
if(gateway_main)
    add_executable(rowfence-gateway gateway_main.c)
    target_link_libraries(rowfence-gateway PRIVATE rowfence_cli)
endif()

add_executable(rowfence-relay relay_main.c)
target_link_libraries(rowfence-relay PRIVATE rowfence_cli)
