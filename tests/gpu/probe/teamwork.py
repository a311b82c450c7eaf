"""The forms that involve memory or a whole warp. form.forms explains a row."""

from probe.form import Form, forms


def atomics(space: str) -> list[Form]:
    """The result is what the cell holds afterwards. Global and shared memory round differently."""
    cell = f"[%{space}]"
    within = f"st.{space}.B {cell}, %a; @; ld.{space}.B %d, {cell}"
    operations = "add.u32,add.u64,add.f32,add.f64,inc.u32,dec.u32,min.s32,min.u64,max.u32,max.s64"
    operations += ",add.noftz.f16,add.noftz.f16x2,and.b32,or.b64,xor.b32"
    return [
        *forms(f"atom.{space}.({operations},exch.b64) %d, {cell}, %b", "T T T", within),
        *forms(f"atom.{space}.add.noftz.(bf16,bf16x2) %d, {cell}, %b", "T T T", within, since=90),
        *forms(f"atom.{space}.cas.(b16,b32,b64) %d, {cell}, %b, %c", "T T T T", within),
        *forms(f"red.{space}.(add.f32,inc.u32,min.s64) {cell}, %b", "T T T", within),
        *forms(
            f"ld.{space}.(u8,s8,u16,s16,u32,s32) %d, {cell}",
            "b64 b64",
            f"st.{space}.b64 {cell}, %a; @",
        ),
    ]


# A lane's own value, and a condition that holds for the lanes below %a.
OWN = "mad.lo.u32 %t0, %lane, %a, %a; @"
BELOW = "setp.lt.u32 %p0, %lane, %a; @"

WARPS = [
    *forms(
        "shfl.sync.(up,down,bfly,idx).b32 %d, %lane, %a, %b, -1", "T field segment", by_warp=True
    ),
    *forms("shfl.sync.(up,down).b32 %t0|%d, %lane, %a, %b, -1", "pred field segment", by_warp=True),
    *forms(
        "vote.sync.(all.pred,any.pred,uni.pred,ballot.b32) %d, (,!)%p0, -1",
        "T field",
        BELOW,
        by_warp=True,
    ),
    *forms("match.(any,all).sync.b32 %d, %t0, -1", "T T", OWN, by_warp=True),
    *forms(
        "redux.sync.(add.s32,min.s32,min.u32,max.s32,max.u32,and.b32,or.b32,xor.b32) %d, %t0, -1",
        "T T",
        OWN,
        by_warp=True,
    ),
    *forms("movmatrix.sync.aligned.m8n8.trans.b16 %d, %t0", "b32 b32", OWN, by_warp=True),
    *forms("mov.u32 %d, %lanemask_(eq,lt,le,gt,ge)", "T pred", by_warp=True),
]

# What makes a lane's fragments from the number in %t15, which is another for each. Floats are small
# whole numbers, since the ISA leaves the rounding of a matrix product open.
SMALL = "rem.u32 %t15, %t15, 7; cvt.rn.f32.u32 %t15, %t15; "
FRAGMENT = {
    "f32": SMALL + "mov.b32 #, %t15",
    "f16": SMALL + "cvt.rn.f16x2.f32 #, %t15, 0f3f800000",
    "bf16": SMALL + "cvt.rn.bf16x2.f32 #, %t15, 0f3f800000",
    "bits": "mul.lo.u32 #, %t15, 0x9e3779b1",
}


def product(pattern: str, inputs: str, sums: str, counts: tuple[int, int, int]) -> list[Form]:
    """`counts` are the registers of A, B and C. The result is a hash of those of D."""
    registers = (f"%t{number}" for number in range(sum(counts)))
    a, b, c = ([next(registers) for _ in range(count)] for count in counts)
    steps = [
        f"mad.lo.u32 %t15, %lane, {number + 2}, %a; {FRAGMENT[kind].replace('#', register)}"
        for number, register in enumerate(a + b + c)
        for kind in [sums if register in c else inputs]
    ]
    steps += ["@", "mov.b32 %d, 0"]
    steps += [f"shf.l.wrap.b32 %d, %d, %d, 9; xor.b32 %d, %d, {register}" for register in c]
    operands = ", ".join(f"{{{','.join(group)}}}" for group in (c, a, b, c))
    return forms(
        f"mma.sync.aligned.{pattern} {operands}", "b32 lane", "; ".join(steps), by_warp=True
    )


# Each lane writes a row of a matrix.
ROWS = (
    "mul.lo.u32 %t0, %lane, %a; st.shared.v4.b32 [%shared], {%t0, %lane, %a, %t0}; "
    "bar.warp.sync -1; @"
)

MATRICES = [
    *product("m16n8k16.row.col.f32.f16.f16.f32", "f16", "f32", (4, 2, 4)),
    *product("m16n8k16.row.col.f16.f16.f16.f16", "f16", "f16", (4, 2, 2)),
    *product("m16n8k8.row.col.f32.f16.f16.f32", "f16", "f32", (2, 1, 4)),
    *product("m16n8k16.row.col.f32.bf16.bf16.f32", "bf16", "f32", (4, 2, 4)),
    *product("m16n8k8.row.col.f32.tf32.tf32.f32", "f32", "f32", (4, 2, 4)),
    *product("m8n8k16.row.col(,.satfinite).s32.(s8,u8).s8.s32", "bits", "bits", (1, 1, 2)),
    *product("m16n8k32.row.col.s32.(s8,u8).u8.s32", "bits", "bits", (4, 2, 4)),
    *product("m16n8k64.row.col.s32.(s4,u4).s4.s32", "bits", "bits", (4, 2, 4)),
    *product("m8n8k128.row.col.s32.b1.b1.s32.(and,xor).popc", "bits", "bits", (1, 1, 2)),
    *forms(
        "ldmatrix.sync.aligned.m8n8.x2(,.trans).shared.b16 {%t1,%d}, [%shared]",
        "b32 lane",
        ROWS,
        by_warp=True,
    ),
]
