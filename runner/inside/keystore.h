/* The gateway's certificate for clients that cannot read PEM. No I/O. */
#pragma once

#include "common/buf.h"

/* Adds the Base64 text of the certificate in `pem`, on one line. Fails if there is none. */
MUST_CHECK bool keystore_add_base64(struct buf *out, const char *pem);
/* Fills an empty buffer with a Java key store (JKS) that trusts this certificate alone. */
MUST_CHECK bool keystore_write_java(struct buf *out, const char *base64);
