# scripts/fuzz builds these, with Clang. Any other build only knows how to compile them, which is
# what clang-tidy needs.
pkg_check_modules(fuzz_packages REQUIRED IMPORTED_TARGET jansson libcrypto nettle)

# fuzz_target(NAME [USES module...] [SOURCES pattern...])
#
# Makes fuzz-NAME from targets/NAME.c. Naming sources, from the root, saves building a whole module.
function(fuzz_target name)
    cmake_parse_arguments(ARG "" "" "USES;SOURCES" ${ARGN})
    list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
    list(TRANSFORM ARG_USES PREPEND rowfence_)
    file(GLOB sources CONFIGURE_DEPENDS targets/${name}.c fuzz.c ${ARG_SOURCES})
    add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(fuzz-${name} PRIVATE ${ARG_USES} rowfence_common PkgConfig::fuzz_packages)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endfunction()

set(planning tests/fuzz/rules.c loader/rules.c
             proxy/rewriters/cache.c proxy/rewriters/protocol.c proxy/rewriters/shape.c)

fuzz_target(dns SOURCES runner/network/dns.c)
fuzz_target(jwt USES state)
fuzz_target(lexers USES parser SOURCES proxy/rewriters/shape.c proxy/session/handlers/keys.c
            audit/sql/*.c tests/unit/server_scanner.c)
fuzz_target(log SOURCES audit/read/*.c audit/report/s*.c audit/report/record_listing.c
            audit/sql/*.c audit/store/layout.c audit/store/seal.c audit/json.c audit/timestamp.c)
fuzz_target(login USES plan SOURCES proxy/wire/*.c)
fuzz_target(opening SOURCES runner/relay/opening.c)
fuzz_target(plan USES plan)
fuzz_target(request SOURCES gateway/fault.c gateway/http.c gateway/reply.c gateway/request.c
            gateway/scrubber.c gateway/url.c)
fuzz_target(rewrite USES rewriter SOURCES ${planning})
fuzz_target(session USES rewriter state verify SOURCES ${planning} tests/fuzz/server.c
            proxy/session/*/*.c proxy/pool/backend.c proxy/wire/*.c)
fuzz_target(token USES state)
fuzz_target(tree USES rewriter verify SOURCES tests/fuzz/rules.c)
fuzz_target(wire USES plan SOURCES proxy/wire/*.c)

# It makes the catalog snapshot that some targets start from. test_snapshot.py runs it too.
add_executable(read-snapshot EXCLUDE_FROM_ALL ../tools/read_snapshot.c)
target_link_libraries(read-snapshot PRIVATE rowfence_loader)
