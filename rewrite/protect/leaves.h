#pragma once

#include "rewrite/model/condition.h"

/* For a condition that can fail. Returns whether it is an OR, whose leaves are now protected. */
MUST_CHECK bool leaves_protect(struct condition *condition);
