cmake_minimum_required(VERSION 3.21)
project(rowfence VERSION 0.2.0 LANGUAGES C)

include(cmake/Flags.cmake)
include(cmake/Module.cmake)
include(cmake/PgQuery.cmake)

foreach(folder common parser policy plan rewrite verify state audit loader proxy/rewriters proxy runner
               gateway mcp prove setup cli tests/fuzz packaging)
    add_subdirectory(${folder})
endforeach()

option(ROWFENCE_TESTS "Build the unit tests, and the programs that tests and benchmarks use" ON)
if(ROWFENCE_TESTS)
    add_subdirectory(tests/unit)
    add_subdirectory(tests/tools)
    add_subdirectory(bench)
endif()
