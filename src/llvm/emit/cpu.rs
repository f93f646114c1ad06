//! Finds out at run time which [`Extension`]s the CPU and the system support. It needs no library.
//!
//! The answer is kept in one word for the whole program. Threads that ask at once all store the same value.

use super::Emitter;
use crate::llvm::bindings::{Builder, Opcode::*, Predicate::*, Value};
use crate::target::Extension;

/// Holds 1 more than the level, or 0 until that is known. Its name holds a version, since all modules share it.
const WORD: &str = "scoptile.cpu.1";
/// The role of the helper that asks the CPU.
pub(super) const PROBE: &str = "cpu";

// From the Intel SDM, volume 2A, "CPUID", and volume 1, chapters 14 and 15.
/// Leaf 1, `ecx`: SSE3, SSSE3, SSE4.1, SSE4.2, POPCNT, OSXSAVE and AVX.
const AVX_BASICS: i64 = 1 | 1 << 9 | 1 << 19 | 1 << 20 | 1 << 23 | 1 << 27 | 1 << 28;
/// Leaf 1, `ecx`: FMA and F16C, which LLVM takes AVX-512 to imply.
const AVX512_BASICS: i64 = 1 << 12 | 1 << 29;
/// Leaf 7, `ebx`.
const AVX2: i64 = 1 << 5;
/// Leaf 7, `ebx`: F, DQ, BW and VL.
const AVX512: i64 = 1 << 16 | 1 << 17 | 1 << 30 | 1 << 31;
/// `XCR0`: the system saves the XMM and YMM registers, and also the masks and all of the ZMM registers.
const YMM_STATE: i64 = 0b110;
const ZMM_STATE: i64 = 0b1110_0110;

impl Emitter<'_> {
    /// The [level](Extension::level) of the widest extension that may be used, or 0.
    pub(super) fn cpu_level(&self) -> Value {
        let (b, word) = (&self.b, self.b.shared_table(WORD, 1));
        let probe = self.shared_helper(PROBE, b.word(), &[], |b, _| {
            b.function.add_attribute("cold");
            let known = b.binary(LLVMAdd, write_probe(b), b.int(1));
            b.store_shared(known, word);
            Some(known)
        });
        let (kept, before) = (b.load_shared(word), b.current());
        let found = b.when(b.compare(LLVMIntEQ, kept, b.int(0)), || {
            let call = b.call(probe, &[]);
            self.context.calls.borrow_mut().push(call);
            Some(call)
        });
        b.expect(before, false);
        b.binary(LLVMSub, b.binary(LLVMOr, kept, found.expect("the call has a value")), b.int(1))
    }
}

fn write_probe(b: &Builder) -> Value {
    let int = b.module.integer(32);
    let cpuid = |leaf: i64, register: u32| {
        let all = b.assembly(
            "cpuid",
            "={ax},={bx},={cx},={dx},{ax},{cx}",
            b.structure(&[int; 4]),
            &[b.c_int(leaf), b.c_int(0)],
        );
        b.field(all, register)
    };
    let has = |register: Value, bits: i64| {
        let bits = int.constant(i64::from(bits as i32));
        b.compare(LLVMIntEQ, b.binary(LLVMAnd, register, bits), bits)
    };
    let basics = cpuid(1, 2);
    // Without OSXSAVE, `xgetbv` is an illegal instruction.
    let may_ask =
        b.binary(LLVMAnd, has(basics, AVX_BASICS), b.compare(LLVMIntUGE, cpuid(0, 0), b.c_int(7)));
    let level = b.when(may_ask, || {
        let state = b.field(
            b.assembly("xgetbv", "={ax},={dx},{cx}", b.structure(&[int; 2]), &[b.c_int(0)]),
            0,
        );
        let extended = cpuid(7, 1);
        let all = |tests: &[Value]| {
            tests.iter().fold(b.truth(true), |all, test| b.binary(LLVMAnd, all, *test))
        };
        let avx2 = all(&[has(extended, AVX2), has(state, YMM_STATE)]);
        let avx512 =
            all(&[avx2, has(basics, AVX512_BASICS), has(extended, AVX512), has(state, ZMM_STATE)]);
        let narrower = b.select(avx2, b.int(Extension::Avx2.level()), b.int(0));
        Some(b.select(avx512, b.int(Extension::Avx512.level()), narrower))
    });
    level.expect("the probe has a value")
}
