/* Any text as a server's tree, through the reader and all that the verifier does with it. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rules.h"
#include "verify/verify.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const tenants[] = {"7"};
    const struct verify_request request = {
        .ruleset = fuzz_ruleset(), .tenants = tenants, .tenant_count = 1, .may_write = true};
    struct verdict verdict = verify_tree(&request, (const char *)data, size);
    assert(verdict.is_confirmed == !verdict.reason[0]);
    return 0;
}
