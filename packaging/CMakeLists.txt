# What `cmake --install` puts where, and the Debian package. `bin` and `libexec` are fixed names,
# because the programs find each other by relative paths (common/file.c).

# Every program named rowfence-*, in and below a folder.
function(rowfence_install_helpers folder)
    get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
    list(FILTER targets INCLUDE REGEX "^rowfence-")
    if(targets)
        install(TARGETS ${targets} RUNTIME DESTINATION libexec/rowfence)
    endif()
    get_property(children DIRECTORY ${folder} PROPERTY SUBDIRECTORIES)
    foreach(child IN LISTS children)
        rowfence_install_helpers(${child})
    endforeach()
endfunction()

install(TARGETS rowfence RUNTIME DESTINATION bin)
rowfence_install_helpers(${PROJECT_SOURCE_DIR})

set(manual ${CMAKE_CURRENT_BINARY_DIR}/rowfence.1.gz)
add_custom_command(
    OUTPUT ${manual}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual $<TARGET_FILE:rowfence> ${manual}
    DEPENDS rowfence rowfence-core make-manual rowfence.1.in
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual})

# The libraries that are linked statically. Their licences ask that each copy carry their notices.
set(copied_in libpg-query-dev)
if(ROWFENCE_STATIC_RUNNER)
    list(APPEND copied_in libc6-dev libyaml-dev nettle-dev)
endif()
set(copyright ${CMAKE_CURRENT_BINARY_DIR}/copyright)
configure_file(copyright ${copyright} COPYONLY)
set(built_using "")
foreach(package IN LISTS copied_in)
    # On Debian 12 the parser's package is only unpacked, and dpkg does not know it.
    if(package STREQUAL libpg-query-dev AND EXISTS ${pg_query_root}/DEBIAN/control)
        set(root ${pg_query_root})
        file(READ ${root}/DEBIAN/control control)
        string(REGEX REPLACE ".*\nVersion: ([^\n]+).*" "libpg-query (= \\1)" source "${control}")
    else()
        set(root "")
        execute_process(COMMAND dpkg-query -W -f [[${source:Package} (= ${source:Version})]]
                        ${package} OUTPUT_VARIABLE source ERROR_QUIET)
    endif()
    list(APPEND built_using ${source})
    if(EXISTS ${root}/usr/share/doc/${package}/copyright)
        file(READ ${root}/usr/share/doc/${package}/copyright notice)
        file(APPEND ${copyright} "\n\n== The programs hold code from ${package} ==\n\n${notice}")
    endif()
endforeach()

install(FILES ${manual} DESTINATION share/man/man1)
install(FILES completion.sh DESTINATION share/bash-completion/completions RENAME rowfence)
install(FILES rowfence.service DESTINATION lib/systemd/system)
install(FILES rowfence.example.yaml DESTINATION share/rowfence)
install(FILES ${copyright} ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/SECURITY.md
              ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        DESTINATION share/doc/rowfence)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/rowfence)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The rowfence project" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "PostgreSQL proxy and sandbox that keep tenants apart")
set(CPACK_PACKAGE_DESCRIPTION
    "Gives each tenant a view of a shared PostgreSQL database that holds only its
own rows, without changing the schema. Runs untrusted code in a sandbox that
can reach only that proxy and an API gateway, which keeps the credentials.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS postgresql-client)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS postgresql)

# CPack has no setting for Built-Using, so that field follows another one.
if(built_using)
    list(JOIN built_using ", " built_using)
    string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS "\nBuilt-Using: ${built_using}")
endif()

set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
