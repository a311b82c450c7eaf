"""The table of PTX instructions that the probe tries. form.forms explains a row."""

from probe.bounds import UPPER_WORD, absolute, logarithm, quotient, relative, sine, ulps
from probe.form import forms
from probe.teamwork import MATRICES, WARPS, atomics

INT = "(u16,s16,u32,s32,u64,s64)"
ANY_INT = "(u8,s8,u16,s16,u32,s32,u64,s64)"
BITS = "(b16,b32,b64)"
ROUND = "(rn,rz,rm,rp)"
TO_WHOLE = "(rni,rzi,rmi,rpi)"
HALF, BRAIN = "(f16,f16x2)", "(bf16,bf16x2)"
ORDER = "(eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan)"

# The carry comes from the last operand, and the result is the sum or, with CARRY_OUT, the carry.
CARRY_IN = "selp.b32 %t0, -1, 0, %c; add.cc.u32 %t0, %t0, 1; @"
BORROW_IN = "selp.b32 %t0, 1, 0, %c; sub.cc.u32 %t0, 0, %t0; @"
CARRY_OUT = "; addc.u32 %d, 0, 0"

INTEGERS = [
    *forms(f"(add,sub,min,max,mul.lo,mul.hi).{INT}", "T T T"),
    *forms(f"(div,rem).{INT}", "T T T", unspecified=lambda values: values[1] == 0),
    *forms("(add,sub).sat.s32", "T T T"),
    *forms("mul.wide.(u16,s16,u32,s32)", "W T T"),
    *forms(f"(mad.lo,mad.hi,sad).{INT}", "T T T T"),
    *forms("mad.wide.(u16,s16,u32,s32)", "W T T W"),
    *forms("(mad,mad24).hi.sat.s32", "T T T T"),
    *forms("mul24.(lo,hi).(u32,s32)", "T T T"),
    *forms("mad24.(lo,hi).(u32,s32)", "T T T T"),
    *forms("(abs,neg).(s16,s32,s64)", "T T"),
    *forms("(dp4a,dp2a.lo,dp2a.hi).(u32,s32).(u32,s32)", "T T T T"),
    *forms("(add,min,max).(u16x2,s16x2)", "T T T", since=90),
    *forms("(min,max).relu.(s32,s16x2)", "T T T", since=90),
    *forms("addc.(u32,u64) %d, %a, %b", "T T T pred", CARRY_IN),
    *forms("subc.(u32,u64) %d, %a, %b", "T T T pred", BORROW_IN),
    *forms("madc.(lo,hi).u32 %d, %a, %b, %a", "T T T pred", CARRY_IN),
    *forms("addc.cc.u32 %t1, %a, %b", "T T T pred", CARRY_IN + CARRY_OUT),
    *forms("subc.cc.u32 %t1, %a, %b", "T T T pred", BORROW_IN + "; subc.u32 %d, 0, 0"),
    *forms("mad.(lo,hi).cc.u32 %t1, %a, %b, %c", "T T T T", "@" + CARRY_OUT),
]

LOGIC = [
    *forms("(and,or,xor).(pred,b16,b32,b64)", "T T T"),
    *forms("not.(pred,b16,b32,b64)", "T T"),
    *forms(f"cnot.{BITS}", "T T"),
    *forms("lop3.b32 %d, %a, %b, %c, (0x1a,0x96,0xe8)", "T T T T"),
    *forms(f"shl.{BITS}", "T T shift"),
    *forms(f"shr.{INT}", "T T shift"),
    *forms("shf.(l,r).(wrap,clamp).b32", "T T T shift"),
    *forms("(popc,clz).(b32,b64)", "b32 T"),
    *forms("brev.(b32,b64)", "T T"),
    *forms("bfind(,.shiftamt).(u32,s32,u64,s64)", "b32 T"),
    *forms("fns.b32", "T T lane offset"),
    *forms("bfe.(u32,s32,u64,s64)", "T T field field"),
    *forms("bfi.(b32,b64)", "T T T field field"),
    *forms("bmsk.(wrap,clamp).b32", "T shift shift"),
    *forms("szext.(wrap,clamp).(u32,s32)", "T T shift"),
    *forms("prmt.b32(,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16)", "b32 b32 b32 selector"),
]

FLOATS = [
    *forms(f"(add,sub,mul,div).{ROUND}.(f32,ftz.f32,f64)", "T T T"),
    *forms("(add,sub,mul).rn(,.ftz).sat.f32", "T T T"),
    *forms(f"fma.{ROUND}.(f32,ftz.f32,f64)", "T T T T"),
    *forms("(fma.rn.sat.f32,mad.rn.f32,mad.rz.f64)", "T T T T"),
    *forms(f"(rcp,sqrt).{ROUND}.(f32,ftz.f32,f64)", "T T"),
    *forms("(abs,neg).(f32,ftz.f32,f64,f16,ftz.f16,f16x2,bf16,bf16x2)", "T T"),
    *forms("(min,max)(,.ftz,.NaN).(f32,f16,f16x2)", "T T T"),
    *forms("(min,max).(f64,bf16,bf16x2,NaN.bf16)", "T T T"),
    *forms("(min,max).xorsign.abs.(f32,f16,bf16)", "T T T", since=86),
    *forms("copysign.(f32,f64)", "T T T"),
    *forms("testp.(finite,infinite,number,notanumber,normal,subnormal).(f32,f64)", "pred T"),
    *forms(f"(add,sub,mul).rn(,.ftz,.sat).{HALF}", "T T T"),
    *forms(f"(add,sub,mul).rn.{BRAIN}", "T T T", since=90),
    *forms(f"fma.rn(,.ftz,.sat,.relu).{HALF}", "T T T T"),
    *forms(f"fma.rn(,.relu).{BRAIN}", "T T T T"),
]

APPROXIMATE = [
    *forms("div.approx(,.ftz).f32", "T T T", bound=quotient),
    *forms("div.full(,.ftz).f32", "T T T", bound=ulps(2)),
    *forms("rcp.approx(,.ftz).f32", "T T", bound=ulps(1)),
    *forms("sqrt.approx(,.ftz).f32", "T T", bound=relative(-23)),
    *forms("rsqrt.approx(,.ftz).f32", "T T", bound=relative(-22.9)),
    *forms("(rcp.approx.ftz,rsqrt.approx.ftz,rsqrt.approx).f64", "T T", bound=UPPER_WORD),
    *forms("(sin,cos).approx(,.ftz).f32", "T T", bound=sine),
    *forms("lg2.approx(,.ftz).f32", "T T", bound=logarithm),
    *forms("ex2.approx(,.ftz).f32", "T T", bound=ulps(2)),
    *forms("tanh.approx.f32", "T T", bound=relative(-11)),
    *forms(f"ex2.approx.{HALF}", "T T", bound=relative(-9.9)),
    *forms(f"tanh.approx.{HALF}", "T T", bound=absolute(-10.987)),
    *forms(f"ex2.approx.ftz.{BRAIN}", "T T", bound=relative(-7), since=90),
    *forms(f"tanh.approx.{BRAIN}", "T T", bound=absolute(-8), since=90),
]

COMPARISONS = [
    *forms("setp.(eq,ne,lt,le,gt,ge).(s16,u32,s32,u64,s64)", "pred T T"),
    *forms(f"setp.{ORDER}.(f32,f64,f16)", "pred T T"),
    *forms("setp.(eq,lt,geu).ftz.(f32,f16)", "pred T T"),
    *forms("setp.(eq,lt,geu).bf16", "pred T T", since=90),
    *forms("setp.lt.(and,or,xor).s32 %p0|%d, %a, %b, !%c", "pred T T pred"),
    *forms("set.(lt,ne).(u32,f32).(s32,f32,f64)", "D T T"),
    *forms("set.(lt,neu).(u32,f16x2).f16x2", "D T T"),
    *forms("selp.(b16,b32,b64)", "T T T pred"),
    *forms("slct.b32.(s32,f32) %d, 1, 2, %a", "D T"),
    *forms("slct.ftz.b32.f32 %d, 1, 2, %a", "D T"),
]

CONVERSIONS = [
    *forms(f"cvt.{ANY_INT}.{ANY_INT}", "D T"),
    *forms("cvt.sat.(u8,s8).(u16,s16,u32,s32,u64,s64)", "D T"),
    *forms("cvt.sat.(u16,s16).(u32,s32,u64,s64)", "D T"),
    *forms("cvt.sat.(u32.s32,s32.u32,u32.s64,s32.s64,s32.u64,u64.s32,u64.s64,s64.u64)", "D T"),
    *forms(f"cvt.{TO_WHOLE}.{ANY_INT}.(f16,f32,f64)", "D T"),
    *forms(f"cvt.{TO_WHOLE}.ftz.s32.f32", "D T"),
    *forms(f"cvt.{ROUND}.(f16,f32,f64).(u32,s32,u64,s64)", "D T"),
    *forms("cvt.rn.(f16,f32,f64).(u8,s8,u16,s16)", "D T"),
    *forms(f"cvt.{TO_WHOLE}.(f16.f16,f32.f32,ftz.f32.f32,f64.f64)", "D T"),
    *forms(f"cvt.{ROUND}.(f16.f32,f16.f64,f32.f64,ftz.f32.f64)", "D T"),
    *forms("cvt.(f32.f16,f64.f16,f64.f32,ftz.f64.f32,f32.bf16,ftz.f32.f32)", "D T"),
    *forms("cvt.(sat.f32.f32,sat.f64.f64,rn.sat.f16.f32,rn.sat.f32.s32,rna.tf32.f32)", "D T"),
    *forms("cvt.(rn,rz).(bf16,relu.f16,relu.bf16,satfinite.f16,satfinite.bf16).f32", "D T"),
    *forms("cvt.(rn,rz)(,.relu,.satfinite).(f16x2,bf16x2).f32", "D T T"),
    *forms("cvt.(rn,rz)(,.relu).tf32.f32", "D T", since=90),
    *forms(f"cvt.{ROUND}.bf16.(f64,s32,u64)", "D T", since=90),
    *forms(f"cvt.{TO_WHOLE}.(s32,u64,bf16).bf16", "D T", since=90),
    *forms("cvt.rn.satfinite(,.relu).(e4m3x2,e5m2x2).f32 %d, %a, %a", "D T", since=89),
    *forms("cvt.rn.satfinite(,.relu).(e4m3x2,e5m2x2).f16x2", "D T", since=89),
    *forms("cvt.rn(,.relu).f16x2.(e4m3x2,e5m2x2)", "D T", since=89),
    *forms("cvt.pack.sat.(u16,s16).s32", "T T T"),
    *forms("cvt.pack.sat.(u8,s8,u4,s4,u2,s2).s32.b32", "T T T T"),
]

ZERO = "mov.b32 %t0, 0; @"

VIDEO = [
    *forms("v(add,sub,absdiff,min,max).(u32.u32.u32,s32.s32.u32)(,.sat)", "b32 b32 b32"),
    *forms("vadd.s32.s32.u32 %d.(b1,h1), %a.b3, %b.h0, %c", "T T T T"),
    *forms("v(shl,shr).(u32.u32,s32.s32).u32.(clamp,wrap)", "b32 b32 shift"),
    *forms("vset.(u32.u32,s32.u32).(lt,eq)", "b32 b32 b32"),
    *forms(
        "v(add,sub,avrg,absdiff,min,max)(2,4).(u32.u32.u32,s32.s32.s32.sat) %d, %a, %b, %t0",
        "b32 b32 b32",
        ZERO,
    ),
    *forms("vabsdiff(2,4).u32.u32.u32.add", "b32 b32 b32 b32"),
    *forms("vset(2,4).(u32.u32,s32.s32).(lt,eq) %d, %a, %b, %t0", "b32 b32 b32", ZERO),
]


FORMS = [
    *(*INTEGERS, *LOGIC, *FLOATS, *APPROXIMATE, *COMPARISONS, *CONVERSIONS, *VIDEO),
    *(*atomics("global"), *atomics("shared"), *WARPS, *MATRICES),
]
