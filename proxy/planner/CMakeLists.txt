rowfence_module(planner USES rowfence_rewrite Threads::Threads PACKAGES libpq libevent_core
                EXCEPT "^program/")

if(TARGET rowfence_rewriter)
    pkg_check_modules(planner_seccomp REQUIRED IMPORTED_TARGET libseccomp)
    add_executable(rowfence-planner program/main.c program/confine.c protocol.c)
    target_link_libraries(rowfence-planner PRIVATE rowfence_rewriter Threads::Threads
                                                   PkgConfig::planner_seccomp)
endif()
