# Plans, rules and the catalog snapshot. The proxy links this, so it must not need the parser.
rowfence_module(rewrite USES rowfence_common PACKAGES jansson EXCEPT "^sql/")
rowfence_embed(rowfence_rewrite catalog_snapshot_sql ${CMAKE_CURRENT_SOURCE_DIR}/catalog_parts.sql
               ${CMAKE_CURRENT_SOURCE_DIR}/catalog_indexes.sql
               ${CMAKE_CURRENT_SOURCE_DIR}/catalog_snapshot.sql)
rowfence_embed(rowfence_rewrite catalog_version_sql ${CMAKE_CURRENT_SOURCE_DIR}/catalog_version.sql)

add_subdirectory(sql)
