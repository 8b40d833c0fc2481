find_library(PG_QUERY_LIBRARY pg_query REQUIRED)
rowfence_module(parser USES rowfence_common ${PG_QUERY_LIBRARY})
