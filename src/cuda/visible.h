/*
 * CUDA_VISIBLE_DEVICES: a list of indexes, or of prefixes of UUIDs. It ends at the first word that
 * names no device, and to name a device twice is an error. Any thread.
 */
#ifndef KERF_CUDA_VISIBLE_H
#define KERF_CUDA_VISIBLE_H

#include "cuda/uuid.h"

#define VISIBLE_VARIABLE "CUDA_VISIBLE_DEVICES"

/* Gives the UUID of the device with that index, or false. It is asked only where a list has one. */
typedef bool visible_uuid_source(unsigned index, uint8_t uuid[DEVICE_UUID_SIZE]);

/*
 * Applies a list (NULL where it is not set) to `count` devices. Fills up to `count` of `indexes`
 * and returns how many are visible, or after a message -EINVAL where the list names one twice.
 */
int visible_devices(const char *list, unsigned count, visible_uuid_source *uuid_of,
                    unsigned *indexes);

/* For those who do not know the devices. The index that the list gives an ordinal, or else -1. */
int visible_index(const char *list, int ordinal);
/* How many words a list has. */
unsigned visible_word_count(const char *list);

#endif
