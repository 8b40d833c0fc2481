/* The one use that the configuration has for libpq, kept apart so that main.c can do without it. */
#pragma once

#include "common/base.h"

bool conninfo_is_readable(const char *conninfo);
