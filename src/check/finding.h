/* Findings: the first of each is written out at once, and repeats are counted. Any thread. */
#ifndef KERF_CHECK_FINDING_H
#define KERF_CHECK_FINDING_H

#include "check/ticket.h"

#define FINDING_CONSTANT(constant, name, meaning) FINDING_##constant,
enum finding_kind {
    CHECK_KINDS(FINDING_CONSTANT)
};

/* A thread of a kernel, at an instruction. */
struct actor {
    bool known;
    struct observed_place place;
    uint32_t thread[3];
    /* An enum observed_operation, or 0. */
    unsigned operation;
};

/* Members that do not apply stay zero. */
struct finding {
    enum finding_kind kind;
    /* The threads or calls that this stands for; 0 counts as 1. */
    uint64_t count;

    /* The work that it happened in. */
    const struct ticket *ticket;
    /* Mangled; where NULL, the ticket's. */
    const char *kernel;
    uint32_t block_index[3];
    struct actor actor;
    /* The earlier access of a race, or the barrier that other threads wait at. */
    struct actor other;

    bool has_address;
    enum observed_space space;
    uint64_t address, size;
    /* The unwritten bytes lie where a structure would have padding. */
    bool padding;

    /* The memory that the address lies in, or near. */
    struct block object;
    bool has_parameter;
    uint32_t parameter;
};

/* `format` says what happened, in a clause that needs no other member to be understood. */
void finding_report(const struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* Reports an access that went wrong, in the usual words for its kind. */
void finding_report_access(const struct finding *finding);
/* Writes out the counts of repeats. Call it when a kernel has ended. */
void findings_flush(void);

const char *finding_operation_name(unsigned operation);

#endif
