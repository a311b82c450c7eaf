/* The calls of the device runtime that wait or need no host, and so are best written as PTX. */
#include <string.h>

#include "soft/driver/nested/runtime.h"

/*
 * A condition's handle is its address. A grid's handle is that of its workspace, which only a
 * cooperative launch has. The toolkit's own barrier uses the start of that, and ours counts all
 * arrivals ever in a word further on.
 */
static const char functions[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"

    ".weak .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value) {\n"
    "  .reg .b64 %address; .reg .b32 %value;\n"
    "  ld.param.b64 %address, [handle]; ld.param.b32 %value, [value];\n"
    "  st.global.b32 [%address], %value; ret;\n"
    "}\n"

    ".weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) {\n"
    "  .reg .b64 %address; .reg .b32 %low, %high;\n"
    "  mov.b32 %high, %envreg1; mov.b32 %low, %envreg2; mov.b64 %address, {%low, %high};\n"
    "  st.param.b64 [handle], %address; ret;\n"
    "}\n"

    ".weak .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {\n"
    "  .reg .b64 %at, %blocks, %goal, %seen; .reg .b32 %x, %y, %z; .reg .pred %p;\n"
    "  ld.param.b64 %at, [handle]; setp.eq.b64 %p, %at, 0; @%p trap;\n"
    "  barrier.sync 0;\n"
    "  mov.b32 %x, %tid.x; mov.b32 %y, %tid.y; mov.b32 %z, %tid.z;\n"
    "  or.b32 %x, %x, %y; or.b32 %x, %x, %z; setp.ne.b32 %p, %x, 0; @%p bra done;\n"
    "  mov.b32 %x, %nctaid.x; mov.b32 %y, %nctaid.y; mov.b32 %z, %nctaid.z;\n"
    "  mul.lo.u32 %y, %y, %z; mul.wide.u32 %blocks, %x, %y;\n"
    "  fence.sc.gpu; atom.global.add.u64 %seen, [%at + 256], 1;\n"
    "  div.u64 %goal, %seen, %blocks; mad.lo.u64 %goal, %goal, %blocks, %blocks;\n"
    "wait:\n"
    "  ld.acquire.gpu.global.u64 %seen, [%at + 256]; setp.lt.u64 %p, %seen, %goal; @%p bra wait;\n"
    "done:\n"
    "  barrier.sync 0; st.param.b32 [status], 0; ret;\n"
    "}\n";

const char *nested_ptx_for(const char *ptx)
{
    return strstr(ptx, "cudaGraphSetConditional") || strstr(ptx, "cudaCG") ? functions : NULL;
}
