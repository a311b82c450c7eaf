/* What the generated entry points call. api/runtime.txt says which calls which. */
#ifndef KERF_LIBS_RUNTIME_EXPORTS_H
#define KERF_LIBS_RUNTIME_EXPORTS_H

#include <string.h>

#include "base/diag.h"
#include "libs/runtime/array.h"
#include "libs/runtime/context.h"
#include "libs/runtime/copy.h"
#include "libs/runtime/driver.h"
#include "libs/runtime/error.h"
#include "libs/runtime/graph.h"
#include "libs/runtime/kernel.h"
#include "libs/runtime/launch.h"
#include "libs/runtime/memory.h"
#include "libs/runtime/properties.h"
#include "libs/runtime/registry.h"
#include "libs/runtime/shaped.h"
#include "libs/runtime/texture.h"

#endif
