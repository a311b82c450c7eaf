/* kerf doctor: what this machine has. */
#include "cli/doctor.h"

#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/cli.h"
#include "cli/launch.h"
#include "cli/libraries.h"
#include "cli/program.h"
#include "cuda/extension.h"
#include "cuda/open.h"
#include "share/settings/tenancy.h"

// clang-format off
#define CALLS(X)                                                                                   \
    X(cuDriverGetVersion) X(cuInit) X(cuGetErrorName) X(cuDeviceGetCount) X(cuDeviceGetName)       \
    X(cuDeviceTotalMem_v2) X(cuDeviceGetAttribute)
// clang-format on

struct doctor_driver {
    CALLS(CUDA_MEMBER)
};

void doctor_row(const char *topic, const char *format, ...)
{
    char text[DIAG_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* Names come from files and servers. */
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    printf("%-14s %s\n", topic, text);
    fflush(stdout);
}

static void describe_device(const struct doctor_driver *driver, CUdevice device)
{
    char name[256] = "";
    size_t bytes = 0;
    int major = 0, minor = 0;
    driver->cuDeviceGetName(name, sizeof name, device);
    driver->cuDeviceTotalMem_v2(&bytes, device);
    driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    doctor_row("", "device %d: %s, %zu MiB, compute capability %d.%d", device, name, bytes / MIB,
               major, minor);
}

static bool describe_driver(const char *topic, const char *library, bool ours)
{
    static const char *const names[] = {CALLS(CUDA_NAME) NULL};
    struct doctor_driver *driver = &(struct doctor_driver){0};
    void *handle = cuda_open(library, names, driver, NULL);
    if (!handle) {
        doctor_row(topic, "not found (%s)", dlerror());
        return false;
    }
    if (!ours && dlsym(handle, EXTENSION_SYMBOL)) {
        doctor_row(topic, "hidden: this environment already selects one of kerf's drivers");
        return false;
    }

    Dl_info file = {.dli_fname = library};
    int version = 0, count = 0;
    dladdr(driver->cuInit, &file);
    driver->cuDriverGetVersion(&version);
    doctor_row(topic, "%s, CUDA %d.%d", file.dli_fname, version / 1000, version % 1000 / 10);

    CUresult result = driver->cuInit(0);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceGetCount(&count);
    if (result != CUDA_SUCCESS) {
        const char *name = NULL;
        driver->cuGetErrorName(result, &name);
        doctor_row("", "no device: %s (%d)", name ? name : "error", result);
    }
    for (CUdevice device = 0; device < count; device++)
        describe_device(driver, device);
    return count > 0;
}

/* In a child, since all drivers have one soname, and a broken one may crash. */
static bool report_driver(const char *topic, const char *library, bool ours)
{
    int status = 0;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        bool works = describe_driver(topic, library, ours);
        /* The remote driver ends its sessions in a destructor. */
        if (ours)
            exit(!works);
        _exit(!works);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || WIFSIGNALED(status)) {
        doctor_row(topic, "could not be examined (%s)",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "cannot start a process");
        return false;
    }
    return WEXITSTATUS(status) == 0;
}

static bool report_our_driver(const char *topic, const char *relative)
{
    char path[PATH_MAX];
    return libraries_find(relative, path) == 0 && report_driver(topic, path, true);
}

static void report_toolkit(void)
{
    char path[PATH_MAX], root[PATH_MAX], header[PATH_MAX + 32], line[256];
    if ((program_search("nvcc", path) != 0 &&
         program_search("/usr/local/cuda/bin/nvcc", path) != 0) ||
        !realpath(path, root)) {
        doctor_row("toolkit", "no nvcc in PATH; it is needed only to compile programs");
        return;
    }
    snprintf(header, sizeof header, "%.*s../include/cuda.h", (int)(basename(root) - root), root);

    static const char mark[] = "#define CUDA_VERSION ";
    long version = 0;
    FILE *file = fopen(header, "re");
    while (file && !version && fgets(line, sizeof line, file))
        if (strncmp(line, mark, strlen(mark)) == 0)
            version = strtol(line + strlen(mark), NULL, 10);
    if (file)
        fclose(file);
    if (version)
        doctor_row("toolkit", "%s, CUDA %ld.%ld", path, version / 1000, version % 1000 / 10);
    else
        doctor_row("toolkit", "%s", path);
}

static bool report_settings(const struct settings *flags)
{
    static struct tenancy tenancy;
    struct problem problem;
    if (tenancy_resolve(&tenancy, flags, environ, &problem) != 0) {
        doctor_row("settings", "%s", problem.text);
        return false;
    }
    const char *topic = "settings";
    for (int id = 0; id < SETTING_COUNT; id++) {
        char text[SETTING_TEXT_MAX];
        if (settings_format(&tenancy.own, id, text)) {
            doctor_row(topic, "--%s %s", setting_table[id].name, text);
            topic = "";
        }
    }
    doctor_row(topic, "%s ceilings from " SETTINGS_FILE " or a scheduler",
               limits_any(&tenancy.ceiling) ? "there are" : "no");
    return true;
}

static int run_doctor(const struct cli_command *command, int argc, char **argv)
{
    struct launch launch;
    launch_init(&launch);
    struct cli_flags groups[] = {launch_device_flags(&launch), launch_limit_flags(&launch)};
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_FIRST, argv);
    signal(SIGCHLD, SIG_DFL);

    char hook[PATH_MAX];
    bool well = libraries_find(HOOK_LIBRARY, hook) == 0;
    doctor_row("kerf", "%s, hook %s", KERF_VERSION, well ? hook : "missing");
    report_toolkit();
    bool usable[] = {
        [DEVICE_NATIVE] = report_driver("NVIDIA driver", "libcuda.so.1", false),
        [DEVICE_SOFT] = report_our_driver("software", "kerf/soft/libcuda.so.1"),
        [DEVICE_REMOTE] = false,
    };

    well &= report_settings(&launch.settings);
    if (launch_select_device(&launch) != 0)
        return cli_finish(CLI_FAILURE);
    if (launch.kind == DEVICE_REMOTE)
        usable[DEVICE_REMOTE] = report_our_driver("server", "kerf/remote/libcuda.so.1");
    well &= usable[launch.kind];
    doctor_row("selected", "--device %s%s", getenv("KERF_DEVICE"),
               usable[launch.kind] ? "" : ", which has no usable device");

    int status = *operands ? doctor_examine(*operands, launch.kind) : 0;
    return cli_finish(status ? status : !well);
}

static const struct cli_command doctor = {
    .name = "doctor",
    .operands = "[options] [PROGRAM]",
    .summary = "Show the drivers, devices and toolkit, and whether a program would run",
    .details =
        "The program is read, not run. Exit status: 0 where nothing stands in the way, 1 where\n"
        "something does.",
    .run = run_doctor,
};
CLI_COMMAND(doctor);
