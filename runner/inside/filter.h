/* The seccomp filter, which filter_main.c compiles when rowfence is built. */
#pragma once

#include <linux/filter.h>

extern const struct sock_fprog sandbox_filter;
