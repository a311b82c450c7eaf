/* PoCL as the contender: it compiles the same kernels to machine code. Its source is kernels.cu. */
#define CL_TARGET_OPENCL_VERSION 200

#include <CL/cl.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contender.h"

#define MAX_PLATFORMS 8
#define NOT_INSTALLED 77

static const char as_opencl[] = "#define KERNEL(name) kernel void name(global const float *a, "
                                "global const float *b, global float *out)\n"
                                "#define threadIdx ((int2)(get_local_id(0), get_local_id(1)))\n"
                                "#define blockIdx ((int2)(get_group_id(0), get_group_id(1)))\n"
                                "#define blockDim ((int2)(get_local_size(0), get_local_size(1)))\n"
                                "#define __shared__ local\n"
                                "#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)\n"
                                "#define atomicAdd atomic_add\n"
                                "#define rsqrtf rsqrt\n"
                                "#define sqrtf sqrt\n"
                                "#define expf exp\n"
                                "#define logf log\n";

static cl_program program;
static cl_command_queue queue;
static cl_mem buffers[ARRAYS];

static void check(cl_int status, const char *action)
{
    if (status != CL_SUCCESS)
        errx(1, "%s: OpenCL error %d", action, status);
}

static cl_device_id find_pocl(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        char name[128] = "";
        cl_device_id device;
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable") &&
            !clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL))
            return device;
    }
    exit(NOT_INSTALLED);
}

void contender_open(const char *source, unsigned threads, float *arrays[ARRAYS])
{
    char count[16];
    snprintf(count, sizeof count, "%u", threads);
    setenv("POCL_MAX_PTHREAD_COUNT", count, 1);
    cl_int status;
    cl_device_id device = find_pocl();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "making a context");
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "making a queue");
    program =
        clCreateProgramWithSource(context, 2, (const char *[]){as_opencl, source}, NULL, &status);
    check(clBuildProgram(program, 1, &device, NULL, NULL, NULL), "building the kernels");
    for (int i = 0; i < ARRAYS; i++) {
        buffers[i] =
            clCreateBuffer(context, CL_MEM_USE_HOST_PTR, COUNT * sizeof(float), arrays[i], &status);
        check(status, "making a buffer");
    }
}

void contender_run(const struct workload *workload)
{
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, workload->name, &status);
    check(status, workload->name);
    for (int i = 0; i < ARRAYS; i++)
        check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]), "setting an argument");
    size_t group[] = {workload->block[0], workload->block[1]};
    size_t items[] = {group[0] * workload->grid[0], group[1] * workload->grid[1]};
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, group, 0, NULL, NULL), "launching");
    check(clFinish(queue), "waiting");
    clReleaseKernel(kernel);
}
