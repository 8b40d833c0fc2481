#include "verify/writes.h"

void writes_confirm(struct scope *scope)
{
    reject(scope->verifier, "it writes");
}
