/* The keeper's moves on one device, with their timing and their messages. The door is empty. */
#ifndef KERF_SHARE_SWAP_MOVES_H
#define KERF_SHARE_SWAP_MOVES_H

#include "share/swap/state.h"

struct moves {
    void (*pulse)(bool is_urgent); /* tells the others how things stand */
    uint64_t cycle_ns;             /* since all memory was last on the device */
    bool has_complained;
};

/* Each moves a batch at most, so that the keeper can think again. */
enum refusal moves_leave(struct moves *moves, struct swap_device *device, uint64_t bytes);
/* False where there was no room for anything. If the bytes are lost, every call fails from now on.
 */
bool moves_return(struct moves *moves, struct swap_device *device);
/* Takes the backings that want to be exportable out and back. */
void moves_remake(struct moves *moves, struct swap_device *device);

/* Once nothing is away. */
void moves_conclude(struct moves *moves);

#endif
