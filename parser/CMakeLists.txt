rowfence_module(parser USES rowfence_common pg_query::archive Threads::Threads)

# Calls inside the library that keywords.c and capture.c take the place of.
target_link_options(rowfence_parser INTERFACE "LINKER:--wrap=ScanKeywordLookup"
                    "LINKER:--undefined=__wrap_ScanKeywordLookup")
foreach(result parse_result scan_result)
    target_link_options(rowfence_parser INTERFACE "LINKER:--wrap=pg_query__${result}__get_packed_size"
                        "LINKER:--wrap=pg_query__${result}__pack")
endforeach()
