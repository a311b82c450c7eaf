# Every call that the installed nvml.h declares, so that those we do not serve can say so.
file(STRINGS ${NVML_INCLUDE}/nvml.h declarations REGEX "DECLDIR +nvml[A-Za-z0-9_]+ *\\(")
string(REGEX MATCHALL "DECLDIR +nvml[A-Za-z0-9_]+" calls "${declarations}")
list(TRANSFORM calls REPLACE "DECLDIR +(.*)" "NVML_CALL(\\1)\n")
list(REMOVE_DUPLICATES calls)
list(JOIN calls "" calls)
file(CONFIGURE OUTPUT ${KERF_GENERATED}/libs/nvml/calls.h CONTENT "${calls}")

add_library(nvml OBJECT device.c processes.c system.c unserved.c)
kerf_uses(nvml base)
