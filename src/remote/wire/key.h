/*
 * A tenant's key, its file, and what is derived from it. The file is one line:
 *
 *     kerf-key 1 TENANT 64-HEX-DIGITS
 *
 * No message from here quotes a file's content. Any thread.
 */
#ifndef KERF_REMOTE_WIRE_KEY_H
#define KERF_REMOTE_WIRE_KEY_H

#include <stdbool.h>

#include "remote/wire/protocol.h"

#define KEY_SIZE 32
/* With the final NUL. */
#define TENANT_NAME_SIZE 64
#define KEY_TEXT_SIZE 160

struct key {
    char tenant[TENANT_NAME_SIZE];
    uint8_t secret[KEY_SIZE];
};

/* 1 to 63 letters, digits, '_', '-' and '.', starting with neither of the last two. */
bool key_tenant_is_valid(const char *name);

/* Fills `bytes` from the kernel's generator. 0 or a negative errno. */
int key_random(void *bytes, size_t size);

/* Returns the length. */
size_t key_format(const struct key *key, char text[KEY_TEXT_SIZE]);
/* 0 or -EINVAL. */
int key_parse(const char *text, struct key *key);
int key_load(const char *path, struct key *key, struct wire_error *error);

/* These two need openssl_load. HMAC-SHA-256; false where OpenSSL cannot compute it. */
bool key_sign(const struct key *key, const void *message, size_t size, uint8_t mac[KEY_SIZE]);
/* Takes the same time wherever the two differ. */
bool key_same(const uint8_t a[KEY_SIZE], const uint8_t b[KEY_SIZE]);

#endif
