#include "remote/wire/witness.h"

#include <errno.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "remote/wire/companions.h"

/* Such a program would get the witness as its child, and might wait for it. */
static bool adopts_orphans(void)
{
    int is_reaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_reaper);
    return is_reaper || getpid() == 1;
}

/* Its first process leaves at once. The environment is empty, so that nothing is preloaded. */
static bool spawn(char *path, const char *address, int input)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions))
        return false;
    pid_t child;
    char *arguments[] = {path, (char *)address, NULL};
    bool started = !posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) &&
                   !posix_spawn(&child, path, &actions, NULL, arguments, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    while (started && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return started;
}

int witness_start(const struct dialer *dialer)
{
    char path[PATH_MAX];
    struct farewell farewell;
    uint8_t frame[WITNESS_FRAME_SIZE];
    int ends[2];
    if (adopts_orphans() || !companion_find("kerf-witness", path) ||
        !handshake_farewell(&dialer->key, dialer->session, &farewell) ||
        frame_encode(frame, sizeof frame, WIRE_FAREWELL, 0, &farewell, sizeof farewell,
                     &(size_t){0}) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -1;
    bool started = send(ends[0], frame, sizeof frame, MSG_NOSIGNAL) == sizeof frame &&
                   spawn(path, dialer->address.text, ends[1]);
    close(ends[1]);
    if (!started)
        close(ends[0]);
    return started ? ends[0] : -1;
}

void witness_release(int witness, bool speaks)
{
    if (witness < 0)
        return;
    if (!speaks)
        send(witness, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(witness);
}
