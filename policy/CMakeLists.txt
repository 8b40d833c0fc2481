# The proxy links this, so it must not need the parser.
rowfence_module(policy USES rowfence_common)
rowfence_embed(rowfence_policy catalog_snapshot_sql ${CMAKE_CURRENT_SOURCE_DIR}/catalog_parts.sql
               ${CMAKE_CURRENT_SOURCE_DIR}/catalog_indexes.sql
               ${CMAKE_CURRENT_SOURCE_DIR}/catalog_snapshot.sql)
rowfence_embed(rowfence_policy catalog_version_sql ${CMAKE_CURRENT_SOURCE_DIR}/catalog_version.sql)
rowfence_embed(rowfence_policy catalog_dependents_sql
               ${CMAKE_CURRENT_SOURCE_DIR}/catalog_dependents.sql)
