#include "setup/check/findings.h"

#include <assert.h>
#include <string.h>

#include "common/utf8.h"
#include "setup/check/rules.h"

void findings_free(struct findings *report)
{
    arena_free(&report->arena);
}

bool findings_skips(const struct findings *report, const char *rule, const char *object)
{
    AUTO_FREE char *both = xasprintf("%s:%s", rule, object);
    for (size_t i = 0; i < report->skipped_count; i++)
        if (strcmp(report->skipped[i], rule) == 0 || strcmp(report->skipped[i], both) == 0)
            return true;
    return report->only_rule && strcmp(report->only_rule, rule) != 0;
}

static const char *keep(struct findings *report, const char *text)
{
    return text ? arena_copy(&report->arena, text, utf8_valid_prefix(text, strlen(text))) : NULL;
}

void findings_add(struct findings *report, enum severity severity, const char *rule,
                  const char *object, const char *problem, struct remedy remedy)
{
    assert(check_rule_find(rule) && (remedy.advice || remedy.sql || remedy.entry));
    if (findings_skips(report, rule, object))
        return;
    report->counts[severity]++;
    remedy = (struct remedy){keep(report, remedy.advice), keep(report, remedy.sql),
                             keep(report, remedy.entry)};
    LIST_ADD(&report->arena, report->list,
             (struct finding){severity, keep(report, rule), keep(report, object),
                              keep(report, problem), remedy, report->server});
}
