/* Prints a plan for a person or a program. Each returns false when the text is refused. */
#pragma once

#include "plan/render.h"

/* The SQL goes to standard output, and a refusal to standard error. */
bool show_plan(const struct template *plan, const struct template_values *values,
               size_t sql_length);
bool show_plan_as_json(const struct template *plan, const struct template_values *values,
                       size_t sql_length);
