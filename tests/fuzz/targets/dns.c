/* A sandbox's DNS query. */
#include "runner/network/dns.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf name = {0};
    struct dns_query query;
    if (!dns_read(data, size, &query, &name))
        return 0;
    assert(name.length && name.length <= 4 * 255 && fuzz_is_plain(name.data, name.length));

    for (int exists = 0; exists <= 1; exists++) {
        AUTO_BUF struct buf reply = {0};
        dns_add_reply(&reply, &query, exists);
        assert(reply.length <= size + (exists ? 16 : 0) && memcmp(reply.data, data, 2) == 0);
        /* A reply is never answered in turn. */
        struct dns_query echo;
        assert(!dns_read(reply.data, reply.length, &echo, &name));
    }
    return 0;
}
