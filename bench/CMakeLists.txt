add_executable(rewrite-cost rewrite_cost.c)
target_link_libraries(rewrite-cost PRIVATE rowfence_cli)

add_executable(bench-audit-log EXCLUDE_FROM_ALL audit_log.c)
target_link_libraries(bench-audit-log PRIVATE rowfence_audit)
