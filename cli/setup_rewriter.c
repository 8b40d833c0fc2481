#include "cli/setup_rewriter.h"

#include <string.h>

#include "proxy/rewriters/oneshot.h"

static struct template *rewrite(void *oneshot, const char *sql)
{
    return oneshot_rewrite(oneshot, &(struct rewrite_request){.sql = sql, .length = strlen(sql)});
}

bool setup_rewriter_open(const char *upstream, const struct policy *policy,
                         struct setup_rewriter *rewriter, struct error *error)
{
    struct oneshot *oneshot = oneshot_open(upstream, policy, error);
    if (oneshot)
        *rewriter = (struct setup_rewriter){oneshot_ruleset(oneshot), rewrite, oneshot};
    return oneshot != NULL;
}

void setup_rewriter_close(struct setup_rewriter *rewriter)
{
    struct oneshot *oneshot = rewriter->context;
    oneshot_close_at(&oneshot);
}
