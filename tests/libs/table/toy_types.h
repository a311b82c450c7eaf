/* The types of the library that toy.txt describes. */
#ifndef KERF_TESTS_LIBS_TABLE_TOY_TYPES_H
#define KERF_TESTS_LIBS_TABLE_TOY_TYPES_H

enum {
    TOY_STALE_BOX = 2,
    TOY_MEMORY = 3,
    TOY_STALE_PLAN = 4,
    TOY_INVALID = 7,
    TOY_FAILED = 13,
    TOY_UNSUPPORTED = 15,
};

enum {
    TOY_RANK = 4
};

enum toy_attribute {
    /* Another shape, which this one goes on pointing to. */
    TOY_PART,
    /* A device array, and a float on the host to fill it with. */
    TOY_OPERANDS,
};

struct toy_pair {
    double a, b;
};

struct toy_choice {
    /* The library follows it. */
    const int *hidden;
    int rank;
};

#endif
