/* Passes what the driver prints, such as a kernel's printf, on to the client. Any thread. */
#ifndef KERF_REMOTE_WORKER_OUTPUT_H
#define KERF_REMOTE_WORKER_OUTPUT_H

/* From now on stdout goes to the client alone, and stderr to it and, in part, to the log. Call
 * once. */
void output_capture(void);
/* Sends all that was printed so far, so that it arrives before what the caller sends next. */
void output_flush(void);

#endif
