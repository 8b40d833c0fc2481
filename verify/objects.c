#include "verify/objects.h"

bool objects_open_catalog(struct scan *scan)
{
    (void)scan;
    return false;
}

bool objects_allow_call(struct verifier *verifier, const struct node *call,
                        const struct function *function)
{
    (void)verifier, (void)call, (void)function;
    return false;
}
