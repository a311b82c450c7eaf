/* Reads the input as the program that kerf run or kerf doctor is given. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/doctor/contents.h"
#include "cli/program.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    struct program program;
    int file = memfd_create("program", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    /* A #! line would lead to this machine's own files. */
    bool is_script = size >= 2 && data[0] == '#' && data[1] == '!';
    if (!is_script && write(file, data, size) == (ssize_t)size &&
        program_open(&program, path) == 0) {
        program_library(&program, "libcuda");
        if (program.has_sections)
            contents_read(&program.elf, size % 2 ? 80 : 0);
        program_close(&program);
    }
    close(file);
    return 0;
}
