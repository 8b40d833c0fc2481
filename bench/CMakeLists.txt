add_executable(plan-cost plan_cost.c)
target_link_libraries(plan-cost PRIVATE rowfence_cli)

add_executable(bench-audit-log EXCLUDE_FROM_ALL audit_log.c)
target_link_libraries(bench-audit-log PRIVATE rowfence_audit)
