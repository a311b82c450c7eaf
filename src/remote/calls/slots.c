#include "remote/calls/slots.h"

#include <sys/mman.h>
#include <unistd.h>

#include "remote/calls/requests.h"

struct slots *slots_map(int file)
{
    if (file < 0 || lseek(file, 0, SEEK_END) < (off_t)SHARED_WINDOW_OFFSET)
        return NULL;
    void *slots = mmap(NULL, sizeof(struct slots), PROT_READ | PROT_WRITE, MAP_SHARED, file,
                       SHARED_WINDOW_OFFSET - sizeof(struct slots));
    return slots == MAP_FAILED ? NULL : slots;
}
