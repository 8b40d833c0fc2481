#include "gateway/fault.h"

#include <stdarg.h>
#include <stdio.h>

static const struct fault_kind kinds[] = {
    [FAULT_NONE] = {NULL, 0, false, NULL},
    [FAULT_REQUEST] = {"request", 400, true, "Bad Request"},
    [FAULT_REQUEST_TIMEOUT] = {"request_timeout", 408, true, "Request Timeout"},
    [FAULT_REQUEST_SIZE] = {"request_size", 413, true, "Content Too Large"},
    [FAULT_HEADER_SIZE] = {"header_size", 431, true, "Request Header Fields Too Large"},
    [FAULT_HOST] = {"host", 403, true, "Forbidden"},
    [FAULT_TENANT] = {"tenant", 403, true, "Forbidden"},
    [FAULT_PATH] = {"path", 403, true, "Forbidden"},
    [FAULT_METHOD] = {"method", 403, true, "Forbidden"},
    [FAULT_ADDRESS] = {"address", 403, true, "Forbidden"},
    [FAULT_RATE] = {"rate", 429, true, "Too Many Requests"},
    [FAULT_RESPONSE_SIZE] = {"response_size", 502, false, "Bad Gateway"},
    [FAULT_TIMEOUT] = {"timeout", 504, false, "Gateway Timeout"},
    [FAULT_UPSTREAM] = {"upstream", 502, false, "Bad Gateway"},
    [FAULT_SECRET] = {"secret", 503, false, "Service Unavailable"},
    [FAULT_STATE] = {"state", 503, false, "Service Unavailable"},
    [FAULT_AUDIT] = {"audit", 503, false, "Service Unavailable"},
    [FAULT_ENDED] = {"ended", 503, false, "Service Unavailable"},
};

const struct fault_kind *fault_kind(enum fault_rule rule)
{
    return &kinds[rule];
}

bool fault_set(struct fault *fault, enum fault_rule rule, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
    for (char *c = fault->message; *c; c++) {
        if (*c < ' ' || *c > '~')
            *c = '?';
    }
    fault->rule = rule;
    return false;
}
