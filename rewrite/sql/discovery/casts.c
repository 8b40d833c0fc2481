/* A regclass and its kin print their object's name, so none is ever made of a hidden object. */
#include <string.h>

#include "rewrite/sql/discovery.h"
#include "rewrite/sql/discovery/operands.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/layout.h"

/* `regclass 'orders'` has room for nothing but a literal, so it becomes a CAST. */
static void move_type_behind(const struct operand *operand, const PgQuery__TypeCast *cast,
                             const struct naming *naming)
{
    struct text *text = operand->text;
    struct range type = {token_at(text, cast->type_name->location), operand->range.first};
    edit_replace(text, type, "");
    edit_wrap(text, operand->range, "CAST(",
              job_printf(text->job, " AS pg_catalog.%s)", naming->name));
}

bool discovery_cast(struct level *level, const PgQuery__TypeCast *cast, struct value *from,
                    oid type)
{
    struct text *text = level->text;
    const struct type *target = catalog_type_by_id(text->job->catalog, type);
    const struct type *element = catalog_type_by_id(text->job->catalog, target->element);
    const struct naming *naming =
        type < FIRST_USER_OID ? naming_find((element ? element : target)->name) : NULL;
    if (!naming || text->job->refused)
        return false;

    struct operand operand = {text, cast->arg, layout_cast_operand(text, cast), from, from};
    if (element)
        operand_keep_objects(&operand, naming);
    else
        operand_keep_object(&operand, naming);
    if (cast->location < 0)
        move_type_behind(&operand, cast, naming);
    from->traits |= TRAIT_RENAMED;
    return true;
}
