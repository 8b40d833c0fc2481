/* The first packet that a sandbox sends to the runner's relay. */
#include "runner/relay/opening.h"
#include "tests/fuzz/fuzz.h"

static void check_inside(const char *text, const uint8_t *data, size_t size)
{
    assert(!text ||
           (text >= (const char *)data && text + strlen(text) < (const char *)data + size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct opening opening = opening_read(data, size);
    if (opening.kind == OPENING_SESSION) {
        check_inside(opening.application, data, size);
        check_inside(opening.encoding, data, size);
        assert(strlen(buf_text(&opening.options)) == opening.options.length);
    }
    buf_free(&opening.options);
    return 0;
}
