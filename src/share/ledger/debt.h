/*
 * What a tenant owes in device time and in tokens. The ledger keeps that as times to wait, which
 * mean nothing under other limits. Lock-free.
 */
#ifndef KERF_SHARE_LEDGER_DEBT_H
#define KERF_SHARE_LEDGER_DEBT_H

#include "share/ledger/ledger_format.h"

/* When all will have been repaid under the ledger's limits; in the past where nothing is owed. */
uint64_t debt_paid_at(struct ledger_file *file, const struct limits *limits);

/* Keeps what a device owes while its limit changes from `old` to `new`. */
void debt_convert(struct ledger_device *device, uint64_t old, uint64_t new, uint64_t now);

#endif
