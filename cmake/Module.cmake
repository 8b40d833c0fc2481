find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# rowfence_module(NAME [USES target...] [PACKAGES pkg-config-name...] [EXCEPT regex])
#
# Makes the static library rowfence_NAME from the C files in and below the current folder. Files
# named *_main.c start programs and are left out.
function(rowfence_module name)
    cmake_parse_arguments(ARG "" "EXCEPT" "USES;PACKAGES" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
    list(FILTER sources EXCLUDE REGEX "(^|[/_])main\\.c$")
    if(ARG_EXCEPT)
        list(FILTER sources EXCLUDE REGEX "${ARG_EXCEPT}")
    endif()
    add_library(rowfence_${name} STATIC ${sources})
    target_link_libraries(rowfence_${name} PUBLIC ${ARG_USES})
    if(ARG_PACKAGES)
        pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET GLOBAL ${ARG_PACKAGES})
        target_link_libraries(rowfence_${name} PUBLIC PkgConfig::${name}_packages)
    endif()
    set_property(GLOBAL APPEND PROPERTY ROWFENCE_MODULES rowfence_${name})
endfunction()

# rowfence_embed(TARGET SYMBOL FILE...)
#
# Compiles the files, one after another, into TARGET as the NUL-terminated `const char SYMBOL[]`.
function(rowfence_embed target symbol)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
    set(hex "")
    foreach(file ${ARGN})
        file(READ ${file} part HEX)
        string(APPEND hex ${part})
    endforeach()
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    file(CONFIGURE OUTPUT ${generated} CONTENT "const char ${symbol}[] = {${bytes}0};\n" @ONLY)
    target_sources(${target} PRIVATE ${generated})
endfunction()
