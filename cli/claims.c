#include "cli/claims.h"

#include <string.h>

bool claim_options_read(const struct claim_options *options, struct arena *arena,
                        struct claim_list *list, struct error *error)
{
    AUTO_BUF struct buf bytes = {0};
    if (options->subject)
        claim_list_add(&bytes, CLAIM_SUBJECT, options->subject);
    for (size_t i = 0; i < options->claims.count; i++) {
        const char *claim = options->claims.items[i];
        const char *equals = strchr(claim, '=');
        if (!equals)
            return error_set(error, "--claim takes NAME=VALUE, not \"%s\"", claim);
        claim_list_add(&bytes, arena_copy(arena, claim, (size_t)(equals - claim)), equals + 1);
    }
    *list = (struct claim_list){arena_copy(arena, buf_text(&bytes), bytes.length), bytes.length};
    return claim_list_check(*list, error);
}
