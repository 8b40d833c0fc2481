#include "common/claim_list.h"

#include "common/cursor.h"
#include "common/utf8.h"

void claim_list_add(struct buf *list, const char *name, const char *value)
{
    buf_add(list, name, strlen(name) + 1);
    buf_add(list, value, strlen(value) + 1);
}

struct claim_list claim_list_in(const struct buf *list)
{
    return (struct claim_list){list->data, list->length};
}

const char *claim_list_get(struct claim_list list, const char *name)
{
    for (struct cursor cursor = cursor_over(list.bytes, list.length); cursor.left;) {
        bool found = strcmp(cursor_text(&cursor), name) == 0;
        const char *value = cursor_text(&cursor);
        if (cursor.failed)
            break;
        if (found)
            return value;
    }
    return NULL;
}

bool claim_list_check(struct claim_list list, struct error *error)
{
    if (list.length > CLAIM_LIST_MAX_BYTES)
        return error_set(error, "the claims take %zu bytes, and the limit is %d", list.length,
                         CLAIM_LIST_MAX_BYTES);
    if (utf8_valid_prefix(list.bytes, list.length) != list.length)
        return error_set(error, "a claim or the subject is not valid UTF-8");

    struct cursor cursor = cursor_over(list.bytes, list.length);
    for (size_t count = 1; cursor.left; count++) {
        const char *name = cursor_text(&cursor);
        const char *value = cursor_text(&cursor);
        if (cursor.failed || !name[0])
            return error_set(error, "a claim needs a name and a value");
        if (count > CLAIM_LIST_MAX_COUNT)
            return error_set(error, "there are more than %d claims", CLAIM_LIST_MAX_COUNT);
        if (claim_list_get(list, name) != value)
            return error_set(error, "a claim is given twice; the subject is the claim `sub`");
    }
    const char *subject = claim_list_get(list, CLAIM_SUBJECT);
    return !subject || (subject[0] && strlen(subject) <= CLAIM_SUBJECT_MAX_BYTES) ||
           error_set(error, "a subject has 1 to %d bytes", CLAIM_SUBJECT_MAX_BYTES);
}
