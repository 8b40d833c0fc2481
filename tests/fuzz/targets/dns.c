/* A sandbox's DNS query. */
#include "runner/network/dns.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf reply = {0};
    if (!dns_refuse(data, size, &name, &reply)) {
        assert(!reply.length);
        return 0;
    }
    assert(name.length && name.length <= 4 * 255 && fuzz_is_plain(name.data, name.length));
    assert(reply.length <= size && memcmp(reply.data, data, 2) == 0);

    /* A reply is never answered in turn. */
    AUTO_BUF struct buf echo = {0};
    assert(!dns_refuse(reply.data, reply.length, &name, &echo));
    return 0;
}
