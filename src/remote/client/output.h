/*
 * What the server's driver printed. As on a local device, it appears on the program's stdout and
 * stderr when a call returns or a callback runs, in order with what the program prints. Any thread.
 */
#ifndef KERF_REMOTE_CLIENT_OUTPUT_H
#define KERF_REMOTE_CLIENT_OUTPUT_H

#include <stddef.h>
#include <stdint.h>

/* Takes a NOTICE_OUTPUT. */
void output_receive(const uint8_t *notice, size_t size);
void output_deliver(void);

#endif
