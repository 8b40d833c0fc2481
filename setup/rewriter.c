#include "setup/rewriter.h"

#include "setup/spell.h"

const char *rewriter_refuses_view(const struct setup_rewriter *rewriter, struct arena *arena,
                                  const struct relation *view)
{
    struct template *template = rewriter->rewrite(
        rewriter->context, arena_printf(arena, "SELECT * FROM %s", spell_relation(arena, view)));
    const struct refusal *refusal = template->refusal;
    const char *why =
        refusal ? arena_strdup(arena, refusal->reason[0] ? refusal->reason : refusal->message)
                : NULL;
    template_release(template);
    return why;
}
