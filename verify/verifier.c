#include "verify/verifier.h"

#include <stdio.h>

bool reject(struct verifier *verifier, const char *format, ...)
{
    if (is_rejected(verifier))
        return false;
    verifier->verdict.is_confirmed = false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verifier->verdict.reason, sizeof verifier->verdict.reason, format, arguments);
    va_end(arguments);
    return false;
}

void reject_as_unknown(struct verifier *verifier, const char *what)
{
    verifier->verdict.outruns_rules |= !is_rejected(verifier);
    reject(verifier, "%s is newer than the snapshot", what);
}
