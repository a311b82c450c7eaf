/*
 * The steps that allocators share. For driver wrappers, any thread.
 *
 *     struct record record = {.space = ..., .bytes = ...};
 *     CUresult result = account_reserve(entry, &record);
 *     if (result)
 *         return result;
 *     result = next(&handle, ...);
 *     return account_confirm(entry, &record, result, result ? 0 : handle);
 *
 * A free takes its record before it calls the driver, since another thread may be given the same
 * address as soon as the driver has it back.
 */
#ifndef KERF_SHARE_HOOK_ACCOUNT_H
#define KERF_SHARE_HOOK_ACCOUNT_H

#include "base/saturate.h"
#include "share/hook/records.h"
#include "share/hook/wrap.h"

/* Reserves, after reclaiming what it can if need be. Once the memory is there, note the peak. */
bool account_make_room(struct device *device, uint64_t bytes);

/* See `charge` in layer.h. */
void account_charge_unseen(int ordinal, int64_t bytes);

/* Counts and logs a refusal, and returns the code for it. */
CUresult account_refuse(const struct wrapped *entry, enum call_kind kind, struct device *device,
                        uint64_t bytes);

/* After the driver has been asked for memory that was reserved: counts and logs its answer. */
void account_conclude(const struct wrapped *entry, enum call_kind kind, struct device *device,
                      uint64_t bytes, CUresult result, uint64_t key);

/* Fills in the current context and device, and reserves the cost of `record->bytes`. */
CUresult account_reserve(const struct wrapped *entry, struct record *record);

/* For an allocation that turned out to have `bytes`. False where that does not fit. */
bool account_resize(struct record *record, uint64_t bytes);

/* Stores the record under `key`, or gives its reservation back. Returns the call's result. */
CUresult account_confirm(const struct wrapped *entry, struct record *record, CUresult result,
                         uint64_t key);

/* Before a free. `record->device` is NULL where the key is unknown. */
void account_take(enum record_space space, uint64_t key, struct record *record);

/* After it: releases the record, or puts it back where the free failed. Returns `result`. */
CUresult account_freed(const struct wrapped *entry, const struct record *record, CUresult result);

#endif
