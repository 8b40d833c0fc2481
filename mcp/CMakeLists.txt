rowfence_module(mcp USES rowfence_common rowfence_state rowfence_audit rowfence_runner Threads::Threads
                PACKAGES "libpq>=14" jansson libssl libcrypto libevent_core libevent_extra
                         libevent_openssl)

rowfence_embed(rowfence_mcp mcp_tools_json ${CMAKE_CURRENT_SOURCE_DIR}/tools/tools.json)
foreach(query list_tables find_table describe_table)
    rowfence_embed(rowfence_mcp mcp_${query}_sql ${CMAKE_CURRENT_SOURCE_DIR}/tools/${query}.sql)
endforeach()
