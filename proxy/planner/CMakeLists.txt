rowfence_module(planner USES rowfence_plan Threads::Threads
                PACKAGES libpq libevent_core libseccomp)
rowfence_embed(rowfence_planner code_version_sql ${CMAKE_CURRENT_SOURCE_DIR}/code_version.sql)

add_executable(rowfence-planner program/main.c)
target_link_libraries(rowfence-planner PRIVATE rowfence_planner rowfence_rewriter)
