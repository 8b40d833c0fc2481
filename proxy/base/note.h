/* Tells whoever runs the proxy something, in one line on standard error. */
#pragma once

#include "common/base.h"

PRINTF_LIKE(1, 2) void note(const char *format, ...);
