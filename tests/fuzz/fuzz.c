#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

const char *fuzz_scratch_folder(void)
{
    const char *folder = getenv("FUZZ_SCRATCH");
    if (!folder) {
        fputs("FUZZ_SCRATCH is not set; run this through scripts/fuzz\n", stderr);
        exit(2);
    }
    return folder;
}

bool fuzz_same_bytes(const struct buf *left, const struct buf *right)
{
    return left->length == right->length &&
           memcmp(buf_text(left), buf_text(right), left->length) == 0;
}

bool fuzz_is_plain(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] < ' ' || text[i] > '~')
            return false;
    }
    return true;
}

struct cursor fuzz_take_chunk(struct cursor *input)
{
    size_t length = cursor_u16(input);
    length = length < input->left ? length : input->left;
    const char *bytes = cursor_bytes(input, length);
    return bytes ? cursor_over(bytes, length) : cursor_over("", 0);
}
