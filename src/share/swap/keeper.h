/*
 * The keeper is the thread that moves a process's memory. The keepers of a tenant go through the
 * stages in its roster together, and any of them may make the step to the next.
 */
#ifndef KERF_SHARE_SWAP_KEEPER_H
#define KERF_SHARE_SWAP_KEEPER_H

/* 0 or a negative errno. */
int keeper_start(void);
/* Has it look at once. Any thread, also where there is no keeper; errno is left alone. */
void keeper_wake(void);
void keeper_after_fork(void);

#endif
