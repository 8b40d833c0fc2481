# Language level, warnings, hardening and sanitizers, for every target.

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Assertions guard invariants that isolation rests on, so release builds keep them.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_FLAGS_RELEASE "-O2")

include(CheckPIESupported)
check_pie_supported()

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE ROWFENCE_VERSION="${PROJECT_VERSION}")
add_compile_options(
    -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
    -Wimplicit-fallthrough -Wwrite-strings -Wundef
    -fstack-protector-strong -fstack-clash-protection -fno-common)
add_compile_options(-fno-semantic-interposition -fno-plt -ffunction-sections -fdata-sections)
add_link_options(-Wl,-z,relro,-z,now,-z,noexecstack,--as-needed)

set(ROWFENCE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(ROWFENCE_SANITIZE)
    add_compile_options(-O1 -fsanitize=${ROWFENCE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${ROWFENCE_SANITIZE})
    add_compile_definitions(ROWFENCE_SANITIZED)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
