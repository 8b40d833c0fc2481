# Finds libpg_query 17 or later: under PG_QUERY_PREFIX, or else where the system keeps it.
#
# Gives the targets pg_query::headers and pg_query::archive, and pg_query_root, the folder that its
# `usr` is in. Nothing found is cached, so that a build folder follows a library that has moved.

set(PG_QUERY_PREFIX /opt/rowfence-build/libpg-query/usr
    CACHE PATH "The folder that holds libpg_query's include and lib")

find_path(pg_query_include pg_query.h HINTS ${PG_QUERY_PREFIX}/include NO_CACHE)
set(pg_query_version "")
if(pg_query_include)
    file(STRINGS ${pg_query_include}/pg_query.h pg_query_version REGEX "define PG_VERSION_NUM")
    string(REGEX MATCH "[0-9]+" pg_query_version "${pg_query_version}")
endif()
if(NOT pg_query_version GREATER_EQUAL 170000)
    message(FATAL_ERROR "rowfence needs libpg_query 17 or later. On Debian, run "
                        "`scripts/install-deps build`; elsewhere, set PG_QUERY_PREFIX.")
endif()

# The archive, since parser/ takes the place of calls inside the library.
get_filename_component(pg_query_prefix ${pg_query_include}/.. ABSOLUTE)
cmake_path(GET pg_query_prefix PARENT_PATH pg_query_root)
find_library(pg_query_archive libpg_query.a PATHS ${pg_query_prefix}
             PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib
             NO_DEFAULT_PATH NO_CACHE REQUIRED)

add_library(pg_query::headers INTERFACE IMPORTED)
target_include_directories(pg_query::headers INTERFACE ${pg_query_include})
add_library(pg_query::archive STATIC IMPORTED)
set_target_properties(pg_query::archive PROPERTIES IMPORTED_LOCATION ${pg_query_archive})
target_link_libraries(pg_query::archive INTERFACE pg_query::headers)
