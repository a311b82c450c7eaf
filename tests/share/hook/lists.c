/* A program that links NVML, and prints the process ids of each version of each list. */
#include <stdio.h>
#include <stdlib.h>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#define ROOM 8

static void expect(nvmlReturn_t result, nvmlReturn_t wanted)
{
    if (result != wanted) {
        fprintf(stderr, "NVML returned %d, not %d\n", result, wanted);
        exit(1);
    }
}

#define PRINT(call, count, rows)                                                                   \
    expect(call, NVML_SUCCESS);                                                                    \
    for (unsigned row = 0; row < (count); row++)                                                   \
        printf("%u ", (rows)[row].pid);                                                            \
    puts("")

#define PRINT_RUNNING(function, type)                                                              \
    do {                                                                                           \
        type rows[ROOM];                                                                           \
        unsigned count = ROOM;                                                                     \
        PRINT(function(device, &count, rows), count, rows);                                        \
    } while (0)

static void print_details(nvmlDevice_t device, unsigned mode)
{
    nvmlProcessDetail_v1_t rows[ROOM];
    nvmlProcessDetailList_t list = {nvmlProcessDetailList_v1, mode, ROOM, rows};
    PRINT(nvmlDeviceGetRunningProcessDetailList(device, &list), list.numProcArrayEntries, rows);
}

static void print_samples(nvmlDevice_t device)
{
    nvmlProcessUtilizationSample_t samples[ROOM];
    unsigned count = 1;
    expect(nvmlDeviceGetProcessUtilization(device, samples, &count, 0),
           NVML_ERROR_INSUFFICIENT_SIZE);
    PRINT(nvmlDeviceGetProcessUtilization(device, samples, &count, 0), count, samples);

    nvmlProcessUtilizationInfo_v1_t rows[ROOM];
    nvmlProcessesUtilizationInfo_t list = {nvmlProcessesUtilizationInfo_v1, ROOM, 0, rows};
    PRINT(nvmlDeviceGetProcessesUtilizationInfo(device, &list), list.processSamplesCount, rows);
}

int main(void)
{
    nvmlDevice_t device;
    expect(nvmlInit_v2(), NVML_SUCCESS);
    expect(nvmlDeviceGetHandleByIndex_v2(0, &device), NVML_SUCCESS);
    PRINT_RUNNING(nvmlDeviceGetComputeRunningProcesses, nvmlProcessInfo_v1_t);
    PRINT_RUNNING(nvmlDeviceGetComputeRunningProcesses_v2, nvmlProcessInfo_v2_t);
    PRINT_RUNNING(nvmlDeviceGetComputeRunningProcesses_v3, nvmlProcessInfo_t);
    print_details(device, 0);
    print_samples(device);
    PRINT_RUNNING(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlProcessInfo_t);
    PRINT_RUNNING(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlProcessInfo_t);
    print_details(device, 1);
    return nvmlShutdown();
}
