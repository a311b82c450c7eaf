/* A small device that runs each task at once, and the choices that an input makes. */
#ifndef KERF_FUZZ_LIBS_DNN_DEVICE_H
#define KERF_FUZZ_LIBS_DNN_DEVICE_H

#include <stddef.h>
#include <stdint.h>

/* How many have succeeded. */
extern int device_tasks;

/* Returns a handle. */
void *device_start(const uint8_t *data, size_t size);
int device_pick(int least, int most);
/* Mostly the value itself, and at times one that is near it or absurd. */
int device_spoil(int value);
/* Mostly one with room behind it. */
void *device_address(void);

#endif
