#include "rewrite/sql/discovery.h"

struct discovery *discovery_new(struct rewriter *rewriter)
{
    (void)rewriter;
    return NULL;
}

void discovery_free(struct discovery *discovery)
{
    (void)discovery;
}

const char *discovery_relation_sql(struct job *job, const struct relation *relation)
{
    (void)job;
    (void)relation;
    return NULL;
}

bool discovery_call(struct level *level, const PgQuery__FuncCall *call, const char *name,
                    const struct value *arguments)
{
    (void)level;
    (void)call;
    (void)name;
    (void)arguments;
    return false;
}

bool discovery_cast(struct level *level, const PgQuery__TypeCast *cast, const struct value *from,
                    oid type)
{
    (void)level;
    (void)cast;
    (void)from;
    (void)type;
    return false;
}
