/* kerf doctor: what this machine has. */
#include "cli/doctor/doctor.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "cli/cli.h"
#include "cli/doctor/python.h"
#include "cli/launch.h"
#include "cli/libraries.h"
#include "cli/program.h"
#include "share/settings/tenancy.h"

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

static int examine(const char *operand, struct target *target)
{
    struct python python;
    doctor_try_adapting(target);
    int status = python_find(operand, &python);
    if (!status)
        status = python.folders.count ? doctor_examine_python(&python, target)
                                      : doctor_examine_program(operand, target);
    names_free(&python.folders);
    return status;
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
    struct target targets[DEVICE_REMOTE + 1];
    targets[DEVICE_NATIVE] = doctor_report_driver(DEVICE_NATIVE);
    targets[DEVICE_SOFT] = doctor_report_driver(DEVICE_SOFT);

    well &= report_settings(&launch.settings);
    if (launch_select_device(&launch) != 0)
        return cli_finish(CLI_FAILURE);
    struct target *target = &targets[launch.kind];
    if (launch.kind == DEVICE_REMOTE)
        *target = doctor_report_driver(DEVICE_REMOTE);
    well &= target->is_usable;
    doctor_row("selected", "--device %s%s", getenv("KERF_DEVICE"),
               target->is_usable ? "" : ", which has no usable device");

    /* What follows the operand is a program's own, so that a command line can be pasted. */
    for (char **word = *operands ? operands + 1 : operands; *word; word++)
        if (strncmp(*word, "--device", strlen("--device")) == 0)
            diag("%s is ignored after %s; put kerf's options first", *word, *operands);

    int status = *operands ? examine(*operands, target) : 0;
    return cli_finish(status ? status : !well);
}

static const struct cli_command doctor = {
    .name = "doctor",
    .operands = "[options] [PROGRAM | PYTHON | SCRIPT | FOLDER]",
    .summary = "Show the drivers, devices and toolkit, and whether a program would run",
    .details =
        "The program is read, not run. Given a python, a Python script or an environment's "
        "folder,\n"
        "it asks that python where its packages are, and reads those that use the GPU. It imports\n"
        "none. Exit status: 0 where nothing stands in the way, 1 where something does.",
    .run = run_doctor,
};
CLI_COMMAND(doctor);
