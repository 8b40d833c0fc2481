#include "policy/claim.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/quote.h"

static uint64_t secret;

static void make_secret(void)
{
    arc4random_buf(&secret, sizeof secret);
}

void claim_add_literal(struct buf *out, const struct claim_list *claims, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!claims)
        pthread_once(&once, make_secret);
    AUTO_FREE char *stand_in = claims ? NULL : xasprintf("%" PRIx64 " %s", secret, name);
    const char *value = claims ? claim_list_get(*claims, name) : stand_in;
    if (value)
        quote_literal(out, value);
    else
        buf_add_text(out, "NULL");
    buf_add_text(out, "::pg_catalog.text");
}
