/* Reads the input as the start of a Python script, and as pip's record of a package. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/doctor/packages.h"
#include "cli/doctor/python.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char interpreter[PATH_MAX], *start = strndup((const char *)data, size);
    if (start)
        python_of_script(start, "/bin/script", interpreter);
    free(start);

    char folder[] = "/tmp/kerf-fuzz-XXXXXX", info[64], record[80];
    if (!mkdtemp(folder))
        return 0;
    snprintf(info, sizeof info, "%s/a-1.dist-info", folder);
    snprintf(record, sizeof record, "%s/RECORD", info);
    FILE *file = mkdir(info, 0700) == 0 ? fopen(record, "we") : NULL;
    if (file) {
        struct packages packages = {0};
        fwrite(data, 1, size, file);
        fclose(file);
        packages_read(&packages, folder);
        packages_free(&packages);
    }
    unlink(record);
    rmdir(info);
    rmdir(folder);
    return 0;
}
