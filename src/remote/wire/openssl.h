/*
 * OpenSSL, opened on first use: a program on a Unix socket never pays for it, and its symbols stay
 * out of the way of a program that brings its own. Any thread.
 */
#ifndef KERF_REMOTE_WIRE_OPENSSL_H
#define KERF_REMOTE_WIRE_OPENSSL_H

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include "remote/wire/protocol.h"

#define OPENSSL_FUNCTIONS(X)                                                                       \
    X(BIO_clear_flags)                                                                             \
    X(BIO_get_data)                                                                                \
    X(BIO_meth_free)                                                                               \
    X(BIO_meth_new)                                                                                \
    X(BIO_meth_set_ctrl)                                                                           \
    X(BIO_meth_set_read)                                                                           \
    X(BIO_meth_set_write)                                                                          \
    X(BIO_new)                                                                                     \
    X(BIO_set_data)                                                                                \
    X(BIO_set_flags)                                                                               \
    X(CRYPTO_memcmp)                                                                               \
    X(ERR_clear_error)                                                                             \
    X(ERR_peek_last_error)                                                                         \
    X(ERR_reason_error_string)                                                                     \
    X(EVP_Digest)                                                                                  \
    X(EVP_sha256)                                                                                  \
    X(HMAC)                                                                                        \
    X(OPENSSL_init_ssl)                                                                            \
    X(SSL_CTX_free)                                                                                \
    X(SSL_CTX_new)                                                                                 \
    X(SSL_ctrl)                                                                                    \
    X(SSL_do_handshake)                                                                            \
    X(SSL_free)                                                                                    \
    X(SSL_get_rbio)                                                                                \
    X(SSL_has_pending)                                                                             \
    X(SSL_key_update)                                                                              \
    X(SSL_new)                                                                                     \
    X(SSL_read)                                                                                    \
    X(SSL_session_reused)                                                                          \
    X(SSL_set_accept_state)                                                                        \
    X(SSL_set_bio)                                                                                 \
    X(SSL_set_ciphersuites)                                                                        \
    X(SSL_set_connect_state)                                                                       \
    X(SSL_set_default_read_buffer_len)                                                             \
    X(SSL_set_num_tickets)                                                                         \
    X(SSL_set_psk_client_callback)                                                                 \
    X(SSL_set_psk_server_callback)                                                                 \
    X(SSL_set_read_ahead)                                                                          \
    X(SSL_set_verify)                                                                              \
    X(SSL_write)                                                                                   \
    X(TLS_method)

struct openssl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here
#define MEMBER(name) __typeof__(name) *name;
    OPENSSL_FUNCTIONS(MEMBER)
#undef MEMBER
};

/* Valid once openssl_load has returned 0. */
extern struct openssl openssl;

int openssl_load(struct wire_error *error);

#endif
