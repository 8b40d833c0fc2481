# The archive, since capture.c takes the place of calls inside the library.
find_library(PG_QUERY_ARCHIVE libpg_query.a REQUIRED)
rowfence_module(parser USES rowfence_common ${PG_QUERY_ARCHIVE} Threads::Threads)
foreach(result parse_result scan_result)
    target_link_options(rowfence_parser INTERFACE "LINKER:--wrap=pg_query__${result}__get_packed_size"
                        "LINKER:--wrap=pg_query__${result}__pack")
endforeach()
