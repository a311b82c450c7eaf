/*
 * What a client says about itself. It travels inside the session, since a command line may hold
 * secrets. It is for show: nothing checks that it is true. No state; any thread.
 */
#ifndef KERF_REMOTE_WIRE_INTRODUCTION_H
#define KERF_REMOTE_WIRE_INTRODUCTION_H

#include <stdbool.h>

#include "remote/wire/protocol.h"

#define INTRODUCTION_COMMAND_SIZE 256

enum introduction_flag {
    /* The session only reads figures, for NVML. */
    INTRODUCTION_MONITOR = 1,
};

/* Laid out as on the wire. All zero for a client that has said nothing. */
struct introduction {
    /* Equal for processes that know each other's ids, and 0 where that is not known. */
    uint64_t pid_space;
    uint32_t pid;
    uint32_t flags;
    char command[INTRODUCTION_COMMAND_SIZE];
};

/* This process's. */
void introduction_make(struct introduction *introduction, uint32_t flags);
uint64_t introduction_pid_space(void);
/* Takes any bytes. What is missing is zero, and the command ends in a NUL. */
void introduction_decode(struct introduction *introduction, const void *bytes, size_t size);

#endif
