#include "remote/wire/key.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "remote/wire/openssl.h"

#define PREFIX "kerf-key 1 "
#define HEX_DIGITS "0123456789abcdef"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."

bool key_tenant_is_valid(const char *name)
{
    size_t length = strspn(name, NAME_CHARACTERS);
    return length && length < TENANT_NAME_SIZE && !name[length] && !strchr("-.", name[0]);
}

int key_random(void *bytes, size_t size)
{
    /* A request this small is never cut short, but it can be interrupted just after boot. */
    while (getrandom(bytes, size, 0) < 0)
        if (errno != EINTR)
            return -errno;
    return 0;
}

size_t key_format(const struct key *key, char text[KEY_TEXT_SIZE])
{
    size_t length = snprintf(text, KEY_TEXT_SIZE, PREFIX "%s ", key->tenant);
    for (size_t i = 0; i < KEY_SIZE; i++) {
        text[length++] = HEX_DIGITS[key->secret[i] >> 4];
        text[length++] = HEX_DIGITS[key->secret[i] & 15];
    }
    text[length++] = '\n';
    text[length] = '\0';
    return length;
}

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

int key_parse(const char *text, struct key *key)
{
    *key = (struct key){0};
    /* Editors add this. */
    if (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0)
        text += strlen(UTF8_BOM);
    if (strncmp(text, PREFIX, strlen(PREFIX)) != 0)
        return -EINVAL;
    const char *name = text + strlen(PREFIX);
    size_t length = strcspn(name, " ");
    if (length >= TENANT_NAME_SIZE || !name[length])
        return -EINVAL;
    memcpy(key->tenant, name, length);

    const char *digits = name + length + 1;
    if (!key_tenant_is_valid(key->tenant) || strspn(digits, HEX_DIGITS) != 2 * KEY_SIZE)
        return -EINVAL;
    for (size_t i = 0; i < KEY_SIZE; i++, digits += 2)
        key->secret[i] = hex_value(digits[0]) << 4 | hex_value(digits[1]);
    return digits[strspn(digits, " \r\n")] ? -EINVAL : 0;
}

int key_load(const char *path, struct key *key, struct wire_error *error)
{
    char text[KEY_TEXT_SIZE] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    int status = file < 0 || read(file, text, sizeof text - 1) < 0 ? -errno : 0;
    struct statx about = {0};
    if (file >= 0 && statx(file, "", AT_EMPTY_PATH, STATX_MODE, &about) && !status)
        status = -errno;
    if (file >= 0)
        close(file);
    if (status)
        return wire_fail(error, status, "cannot read the key %s: %s", path, strerror(-status));
    status = key_parse(text, key);
    explicit_bzero(text, sizeof text);
    if (status)
        return wire_fail(error, status, "%s is not a key made by kerf keygen", path);
    /* Its group may read it, which is how a container is given a secret. */
    if (about.stx_mode & (S_IROTH | S_IWOTH | S_IWGRP))
        return wire_fail(error, -EACCES, "others can read or change the key %s; chmod 600 it",
                         path);
    return openssl_load(error);
}

bool key_sign(const struct key *key, const void *message, size_t size, uint8_t mac[KEY_SIZE])
{
    return openssl.HMAC(openssl.EVP_sha256(), key->secret, KEY_SIZE, message, size, mac, NULL);
}

bool key_same(const uint8_t a[KEY_SIZE], const uint8_t b[KEY_SIZE])
{
    return openssl.CRYPTO_memcmp(a, b, KEY_SIZE) == 0;
}
