#include "remote/wire/introduction.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"

static size_t read_start(const char *path, char *buffer, size_t size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t count = read(file, buffer, size);
    close(file);
    return count > 0 ? count : 0;
}

uint64_t introduction_pid_space(void)
{
    char names[128];
    size_t boot = read_start("/proc/sys/kernel/random/boot_id", names, sizeof names / 2);
    ssize_t space = readlink("/proc/self/ns/pid", names + boot, sizeof names - boot);
    return boot && space > 0 ? hash_stored(names, boot + space) : 0;
}

void introduction_make(struct introduction *introduction, uint32_t flags)
{
    *introduction = (struct introduction){
        .pid_space = introduction_pid_space(), .pid = getpid(), .flags = flags};
    char *command = introduction->command;
    size_t size = read_start("/proc/self/cmdline", command, sizeof introduction->command - 1);
    while (size && !command[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!command[i])
            command[i] = ' ';
}

void introduction_decode(struct introduction *introduction, const void *bytes, size_t size)
{
    *introduction = (struct introduction){0};
    memcpy(introduction, bytes, min_u64(size, sizeof *introduction - 1));
}
