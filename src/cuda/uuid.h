/* A device's UUID, and how NVML and CUDA_VISIBLE_DEVICES spell it. */
#ifndef KERF_CUDA_UUID_H
#define KERF_CUDA_UUID_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define DEVICE_UUID_SIZE 16
#define UUID_TEXT_SIZE sizeof "GPU-01234567-0123-0123-0123-0123456789ab"

static inline void uuid_text(const void *uuid, char text[UUID_TEXT_SIZE])
{
    char *end = stpcpy(text, "GPU");
    for (size_t i = 0; i < DEVICE_UUID_SIZE; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        end += sprintf(end, "%s%02x", starts_group ? "-" : "", ((const uint8_t *)uuid)[i]);
    }
}

/* The 32 digits alone and a NUL, as the name of a device's file ends. */
static inline void uuid_digits(const uint8_t uuid[DEVICE_UUID_SIZE], char *text)
{
    for (size_t i = 0; i < DEVICE_UUID_SIZE; i++)
        text += sprintf(text, "%02x", uuid[i]);
}

#endif
