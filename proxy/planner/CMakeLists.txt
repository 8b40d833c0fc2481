rowfence_module(planner USES rowfence_rewrite Threads::Threads
                PACKAGES libpq libevent_core libseccomp)

add_executable(rowfence-planner program/main.c)
target_link_libraries(rowfence-planner PRIVATE rowfence_planner rowfence_rewriter)
