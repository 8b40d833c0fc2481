/* The client's names for statements and portals. */
#include "proxy/session/prepared/prepared.h"

struct prepared *prepared_find(const struct names *names, const char *name)
{
    return map_get(&names->statements, name, name_length(name));
}

struct prepared *prepared_named_by(const struct names *names, struct statement_ref ref)
{
    const struct template_statement *statement = ref_statement(ref);
    bool has_name = statement->kind == STATEMENT_EXECUTE || statement->kind == STATEMENT_DEALLOCATE;
    return has_name && statement->name[0] ? prepared_find(names, statement->name) : NULL;
}

struct portal *portal_find(const struct names *names, const char *name)
{
    return map_get(&names->portals, name, name_length(name));
}

void names_forget_unnamed(struct names *names)
{
    prepared_release(map_remove_text(&names->statements, ""));
}

void names_set_statement(struct names *names, struct reply *reply, const char *name,
                         struct prepared *prepared)
{
    undo_set(reply, &names->statements, prepared_release, name, prepared);
}

void names_set_portal(struct names *names, struct reply *reply, const char *name,
                      struct portal *portal)
{
    undo_set(reply, &names->portals, portal_release, name, portal);
}

void names_clear_statements(struct names *names, struct reply *reply)
{
    for (struct map_walk walk = {0}; map_next(&names->statements, &walk);) {
        const struct prepared *prepared = walk.value;
        if (prepared->name[0]) /* DEALLOCATE ALL spares the unnamed statement */
            names_set_statement(names, reply, prepared->name, NULL);
    }
}
