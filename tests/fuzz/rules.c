#include "tests/fuzz/rules.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/file.h"
#include "tests/fuzz/fuzz.h"

enum {
    TABLE_COUNT = 5
};

static struct policy_name schemas[] = {{"public", 1}};
static struct table_rule *const tables = (struct table_rule[TABLE_COUNT]){
    {"tenants", RULE_TENANT_COLUMN, .column = "id"},
    {"Legacy Notes", RULE_TENANT_COLUMN, .column = "OrgId"},
    {"order_items", RULE_THROUGH, .column = "order_id"},
    {"item_notes", RULE_THROUGH, .column = "item_id"},
    {"countries", .kind = RULE_SHARED},
};
static const struct policy policy = {.file = "policy.yaml",
                                     .schemas = {schemas, COUNT_OF(schemas)},
                                     .tenant_column = "tenant_id",
                                     .tables = tables,
                                     .table_count = TABLE_COUNT};

const struct ruleset *fuzz_ruleset(void)
{
    static const struct ruleset *ruleset;
    if (ruleset)
        return ruleset;
    struct error error = {"FUZZ_SNAPSHOT is not set; run this through scripts/fuzz"};
    static struct buf snapshot;
    const char *path = getenv("FUZZ_SNAPSHOT");
    if (path && file_read(path, SIZE_MAX, &snapshot, &error))
        ruleset = ruleset_new(&policy, buf_text(&snapshot), snapshot.length, &error);
    if (!ruleset) {
        fprintf(stderr, "%s\n", error.message);
        exit(2);
    }
    assert(!ruleset->problems.count);
    return ruleset;
}

struct template *fuzz_plan(const struct rewrite_request *request)
{
    static struct rewriter *rewriter;
    if (!rewriter)
        rewriter = rewriter_new(fuzz_ruleset());
    AUTO_BUF struct buf encoded = {0};
    struct template *plan = rewriter_rewrite(rewriter, request);
    template_encode(plan, &encoded);
    template_release(plan);
    plan = template_decode(encoded.data, encoded.length, request->length);
    assert(plan);
    return plan;
}
