#include "gateway/address.h"

#include <netinet/in.h>
#include <string.h>

struct network {
    uint8_t start[12];
    unsigned bits;
};

static const struct network closed_v4[] = {
    {{0}, 8},                 /* this host */
    {{10}, 8},                /* private */
    {{100, 64}, 10},          /* shared by carriers, and used inside clouds */
    {{127}, 8},               /* loopback */
    {{168, 63, 129, 16}, 32}, /* Azure's platform services */
    {{169, 254}, 16},         /* link-local, with the clouds' metadata services */
    {{172, 16}, 12},          /* private */
    {{192, 0, 0}, 24},        /* protocol assignments */
    {{192, 0, 2}, 24},        /* documentation */
    {{192, 88, 99}, 24},      /* 6to4 relays */
    {{192, 168}, 16},         /* private */
    {{198, 18}, 15},          /* benchmarks */
    {{198, 51, 100}, 24},     /* documentation */
    {{203, 0, 113}, 24},      /* documentation */
    {{224}, 3},               /* multicast, reserved and broadcast */
};

/* The last four bytes of these are an IPv4 address, which decides. */
static const struct network carrying_v4[] = {
    {{[10] = 0xff, 0xff}, 96},   /* mapped */
    {{0, 0x64, 0xff, 0x9b}, 96}, /* NAT64 */
};

static const struct network global_v6 = {{0x20}, 3};

static const struct network closed_v6[] = {
    {{0x20, 0x01}, 23},             /* protocol assignments, with Teredo */
    {{0x20, 0x01, 0x0d, 0xb8}, 32}, /* documentation */
    {{0x20, 0x02}, 16},             /* 6to4 */
    {{0x3f, 0xff}, 20},             /* documentation */
};

static bool within(const uint8_t *address, const struct network *networks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const uint8_t *start = networks[i].start;
        unsigned whole = networks[i].bits / 8;
        unsigned rest = networks[i].bits % 8;
        if (memcmp(address, start, whole) == 0 &&
            (rest == 0 || (address[whole] ^ start[whole]) >> (8 - rest) == 0))
            return true;
    }
    return false;
}

static bool is_public_v4(const uint8_t *address)
{
    return !within(address, closed_v4, COUNT_OF(closed_v4));
}

bool address_is_public(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return is_public_v4((const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
    if (address->sa_family != AF_INET6)
        return false;
    const uint8_t *bytes = ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
    if (within(bytes, carrying_v4, COUNT_OF(carrying_v4)))
        return is_public_v4(bytes + 12);
    return within(bytes, &global_v6, 1) && !within(bytes, closed_v6, COUNT_OF(closed_v6));
}
