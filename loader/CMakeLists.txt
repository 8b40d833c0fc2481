rowfence_module(loader USES rowfence_policy Threads::Threads PACKAGES libpq jansson)
rowfence_embed(rowfence_loader code_version_sql ${CMAKE_CURRENT_SOURCE_DIR}/code_version.sql)
rowfence_embed(rowfence_loader locked_sql ${CMAKE_CURRENT_SOURCE_DIR}/locked.sql)
