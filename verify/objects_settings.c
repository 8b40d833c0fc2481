/* Guarantees that a call reads and changes no more than SHOW and SET could. */
#include "verify/objects_settings.h"

#include <ctype.h>

#include "common/lexer.h"
#include "common/words.h"
#include "plan/settings.h"
#include "policy/object_functions.h"
#include "verify/conditions.h"
#include "verify/constants.h"
#include "verify/statement.h"

enum {
    IS_GREATEST,
    IS_LEAST,
    MAX_NAME_BYTES = 63,
};

static const char *text_argument(const struct verifier *verifier, const struct node *call,
                                 size_t index)
{
    return constant_text(verifier, constant_in(node_argument(call, index)));
}

/* A readable name, or `(string_to_array('<all the readable names>', ' '))[i]`. */
static bool reads_readable(struct verifier *verifier, const struct node *call)
{
    const char *name = text_argument(verifier, call, 0);
    if (verifier->relies_on_gate && setting_moves_by_itself(name))
        reject(verifier, "with this setting, an operand could pass its gate and fail later");
    if (name)
        return setting_is_readable(name);
    const struct node *list = node_field(node_argument(call, 0), F_refexpr);
    const char *names = text_argument(verifier, list, 0);
    const char *separator = text_argument(verifier, list, 1);
    AUTO_BUF struct buf readable = {0};
    settings_list_readable(&readable);
    return calls_built_in(verifier, list, "string_to_array") && names && separator &&
           strcmp(names, buf_text(&readable)) == 0 && strcmp(separator, " ") == 0;
}

/* `LEAST(GREATEST(x, 1), <at most the limit>)::text`, in milliseconds. */
static bool is_clamped(const struct verifier *verifier, const struct node *value, uint32_t limit)
{
    const struct node *least = node_field(value, F_arg);
    const struct node *greatest = node_argument(least, 0);
    int64_t low, high;
    return node_is(value, T_COERCEVIAIO) && node_is(least, T_MINMAXEXPR) &&
           node_number(least, F_op) == IS_LEAST && !node_argument(least, 2) &&
           node_is(greatest, T_MINMAXEXPR) && node_number(greatest, F_op) == IS_GREATEST &&
           constant_integer(verifier, node_argument(greatest, 1), &low) && low >= 1 &&
           constant_integer(verifier, node_argument(least, 1), &high) && high >= 1 && high <= limit;
}

static bool sets_allowed(struct verifier *verifier, const struct node *call)
{
    const struct rewrite_request limits = verify_limits(verifier->request);
    const char *name = text_argument(verifier, call, 0);
    const char *value = constant_text(verifier, node_argument(call, 1));
    /* The proxy has to see the encoding change. */
    if (!name || strcasecmp(name, "client_encoding") == 0)
        return false;
    if (setting_takes_any_value(&limits, name))
        return true;
    if (!value)
        return is_clamped(verifier, node_argument(call, 1), setting_time_limit_ms(&limits, name));
    return statement_may_set(verifier->request, name, value);
}

/* Whichever of its words the server takes for the type's name, that type is read plainly. */
static bool names_plain_type(const struct verifier *verifier, const char *written)
{
    if (!written || strlen(written) > MAX_NAME_BYTES || strchr(written, '&') ||
        strstr(written, "\"\""))
        return false;
    struct lexer lexer = lexer_over(written, strlen(written));
    for (struct lexeme token; (token = lexer_next(&lexer)).kind != LEXEME_END;) {
        size_t quotes = token.kind == LEXEME_QUOTED_NAME;
        char *word = arena_copy(verifier->arena, token.text + quotes, token.length - 2 * quotes);
        for (char *c = word; !quotes && *c; c++)
            *c = (char)tolower((unsigned char)*c);
        for (const struct type *type = catalog_types(verifier->catalog, word); type;
             type = type->next_of_name) {
            if (!type_is_read_plainly(verifier->catalog, type))
                return false;
        }
    }
    return true;
}

bool settings_allow_call(struct verifier *verifier, const struct node *call, const char *name)
{
    if (strcmp(name, "current_setting") == 0)
        return reads_readable(verifier, call);
    if (strcmp(name, "set_config") == 0)
        return sets_allowed(verifier, call);
    return words_contain("pg_input_is_valid pg_input_error_info", name) &&
           names_plain_type(verifier, text_argument(verifier, call, 1));
}
