/* The variables that make other people's tools work on a driver of ours. */
#ifndef KERF_CLI_SWITCHES_H
#define KERF_CLI_SWITCHES_H

#include "cli/device.h"
#include "share/settings/settings.h"

/*
 * Gives each that the device needs and the user has not set. For NVIDIA's driver it takes back
 * those of an earlier choice that would change what is built. Returns the first failure.
 */
int switches_export(enum device_kind kind, variable_sink *sink, void *context);

#endif
