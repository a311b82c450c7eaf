#include "base/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define CGROUPS "/sys/fs/cgroup"

/* UINT64_MAX for "max", or where there is no such file. */
static uint64_t read_cgroup_limit(const char *group, const char *file)
{
    char path[2 * PATH_MAX], text[32] = "";
    snprintf(path, sizeof path, CGROUPS "%s/%s", group, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return UINT64_MAX;
    (void)!read(fd, text, sizeof text - 1);
    close(fd);
    uint64_t bytes = strtoull(text, NULL, 10);
    return bytes ? bytes : UINT64_MAX;
}

uint64_t machine_memory(void)
{
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    bytes = min_u64(bytes, read_cgroup_limit("/memory", "memory.limit_in_bytes"));
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return bytes;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *group = line + strlen("0::"), *end = strchr(line, '\n');
        for (; end && strncmp(line, "0::", strlen("0::")) == 0; end = strrchr(group, '/')) {
            *end = '\0';
            bytes = min_u64(bytes, read_cgroup_limit(group, "memory.max"));
        }
    }
    fclose(groups);
    return bytes;
}
