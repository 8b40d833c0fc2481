/* Judges the addresses that an API's name resolves to. No I/O. */
#pragma once

#include <sys/socket.h>

#include "common/base.h"

/* False for loopback, private, link-local and every other address that is not on the Internet. */
bool address_is_public(const struct sockaddr *address);
