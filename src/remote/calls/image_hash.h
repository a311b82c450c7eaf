/* The name by which a client asks for an image that a server has kept. Any thread. */
#ifndef KERF_REMOTE_CALLS_IMAGE_HASH_H
#define KERF_REMOTE_CALLS_IMAGE_HASH_H

#include <stdbool.h>

#include "remote/calls/requests.h"
#include "remote/wire/openssl.h"

/* False without OpenSSL. */
static inline bool image_hash(struct blob image, uint8_t hash[IMAGE_HASH_SIZE])
{
    return !openssl_load(&(struct wire_error){0}) &&
           openssl.EVP_Digest(image.bytes, image.size, hash, NULL, openssl.EVP_sha256(), NULL);
}

#endif
