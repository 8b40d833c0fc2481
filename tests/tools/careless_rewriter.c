/* rowfence-planner with its guards switched off: it adds filters and checks, and nothing else. */
#include "rewrite/protect/protect.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
void __wrap_protect_statement(struct analysis *analysis);

void __wrap_protect_statement(struct analysis *analysis)
{
    (void)analysis;
}
