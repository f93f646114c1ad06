//! Classifies instructions: by their effect, which decides whether a region may hold them, by their
//! cost, and by whether a reduction may reorder them.

use crate::llvm::bindings::{Analyses, Function, Loop, Opcode, Value};
use crate::llvm::host::platform::errno_function;
use crate::scop::{Associative, OpClass, Reason};
use llvm_sys::LLVMTypeKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It only computes a value, or branches.
    Pure,
    /// A hint that generated code can do without.
    Ignored,
    Load,
    Store,
    /// `memset`, `memcpy` or `memmove`.
    Bulk,
    /// A mathematical function. Calls that can only set `errno` to one value may run in any order.
    SetsErrno(Errno),
}

/// The values that a function may give `errno`: `EDOM`, `ERANGE`, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errno {
    Domain,
    Range,
    Either,
}

fn errno_of(name: &str) -> Option<Errno> {
    let of = |name: &str| match name {
        "sqrt" | "sin" | "cos" | "acos" | "asin" | "acosh" | "fmod" => Some(Errno::Domain),
        "exp" | "exp2" | "exp10" | "expm1" | "sinh" | "cosh" | "tanh" | "hypot" | "atan"
        | "atan2" | "asinh" | "cbrt" | "erf" | "erfc" | "ldexp" => Some(Errno::Range),
        "log" | "log2" | "log10" | "log1p" | "pow" | "tan" | "atanh" => Some(Errno::Either),
        _ => None,
    };
    of(name).or_else(|| of(name.strip_suffix(['f', 'l'])?))
}

/// Whether it calls a function that the program defines under a name from `<math.h>`. LLVM goes by the name
/// in places: it turns a call of any `sqrt` into the instruction, once it can tell the operand's sign.
pub fn calls_namesake(call: Value) -> bool {
    let is_namesake =
        |callee: Function| !callee.is_declaration() && errno_of(&callee.name()).is_some();
    call.is(Opcode::LLVMCall) && call.callee().is_some_and(is_namesake)
}

/// The instruction's effect, or the reason why no region can hold it.
pub fn effect(instruction: Value, analyses: Analyses) -> Result<Effect, Reason> {
    use Opcode::*;
    let has_unsupported_type = |value: &Value| {
        matches!(
            value.ty().kind(),
            LLVMTypeKind::LLVMScalableVectorTypeKind
                | LLVMTypeKind::LLVMTokenTypeKind
                | LLVMTypeKind::LLVMTargetExtTypeKind
        ) || value.ty().is_pointer() && value.ty().address_space() != 0
    };
    if instruction.arguments().iter().chain([&instruction]).any(has_unsupported_type) {
        return Err(Reason::Instruction(instruction.kind_name()));
    }
    match instruction.opcode() {
        Some(LLVMLoad | LLVMStore) if instruction.is_volatile() => Err(Reason::Volatile),
        Some(LLVMLoad | LLVMStore) if instruction.is_atomic() => Err(Reason::Atomic),
        Some(LLVMLoad) => Ok(Effect::Load),
        Some(LLVMStore) => Ok(Effect::Store),
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence) => Err(Reason::Atomic),
        Some(LLVMAlloca) => Err(Reason::StackAllocation),
        Some(LLVMCall) => call_effect(instruction, analyses),
        Some(LLVMInvoke) => Err(instruction.callee().map_or(Reason::IndirectCall, |callee| {
            refusal_of(callee, analyses.is_library_call(instruction))
        })),
        Some(
            LLVMIndirectBr | LLVMCallBr | LLVMLandingPad | LLVMVAArg | LLVMResume | LLVMRet
            | LLVMUnreachable,
        ) => Err(Reason::Instruction(instruction.kind_name())),
        _ => Ok(Effect::Pure),
    }
}

/// How the functions for input, output and threads start in the libraries of Fortran, C++, Rust and OpenMP.
const RUN_TIMES: [&str; 6] = ["_Fortran", "std::", "core::fmt::", "<std::", "__kmpc_", "pthread_"];

/// Why a call keeps its nest from being modelled. An allocator gets a reason of its own, since the
/// source often shows no call of it, as with a `std::vector` that grows.
fn refusal_of(callee: Function, is_in_library: bool) -> Reason {
    let name = callee.source_name();
    let allocators = ["operator new", "operator delete", "__rust_no_alloc_shim"];
    match callee.setting("alloc-family").is_some()
        || allocators.iter().any(|part| name.contains(part))
    {
        true => Reason::Allocation,
        false if is_in_library || RUN_TIMES.iter().any(|start| name.starts_with(start)) => {
            Reason::LibraryCall(name)
        }
        false => Reason::Call(name),
    }
}

/// See [`Effect::Ignored`].
pub fn is_hint(call: Value) -> bool {
    ["assume", "experimental.noalias.scope.decl", "dbg", "donothing", "prefetch", "lifetime"]
        .iter()
        .any(|name| call.is_intrinsic(name))
}

fn call_effect(call: Value, analyses: Analyses) -> Result<Effect, Reason> {
    let is_any = |names: &[&str]| names.iter().any(|name| call.is_intrinsic(name));
    let callee = call.callee().ok_or(Reason::IndirectCall)?;
    let refused = || refusal_of(callee, analyses.is_library_call(call));
    if is_hint(call) {
        Ok(Effect::Ignored)
    } else if is_any(&["stacksave", "stackrestore"]) {
        Err(Reason::StackAllocation)
    } else if is_any(&["memset", "memcpy", "memmove"])
        && call.arguments().len() == 4
        && !callee.name().contains("element")
        && !callee.name().contains("pattern")
    {
        if call.operand(3).is_null() { Ok(Effect::Bulk) } else { Err(Reason::Volatile) }
    } else if is_complex_helper(call) {
        Ok(Effect::Pure)
    } else if !call.always_continues() || call.is_convergent() || call.has_operand_bundles() {
        Err(refused())
    } else if is_any(&[
        "returnaddress",
        "frameaddress",
        "addressofreturnaddress",
        "sponentry",
        "threadlocal.address",
    ]) {
        // Their values depend on the frame or the thread that asks.
        Err(refused())
    } else if !call.touches_memory() {
        Ok(Effect::Pure)
    } else {
        let errno = errno_of(&callee.name()).filter(|_| analyses.is_library_call(call));
        match (errno, errno_function(callee.module())) {
            (Some(errno), Some(_)) => Ok(Effect::SetsErrno(errno)),
            (Some(_), None) => Err(Reason::UnknownErrno(callee.name())),
            (None, _) => Err(refused()),
        }
    }
}

/// Whether `value` is computed in a few steps from values outside the loop, and from loads at fixed
/// addresses. This is a quick estimate: it does not ask whether the loop writes to those addresses.
pub fn looks_invariant(analyses: Analyses, around: Loop, value: Value) -> bool {
    looks_invariant_given(analyses, around, value, |_| false)
}

/// Like [`looks_invariant`], if the values that pass `is_fixed` are invariant too.
pub fn looks_invariant_given(
    analyses: Analyses,
    around: Loop,
    value: Value,
    is_fixed: impl Fn(Value) -> bool,
) -> bool {
    const MAX_STEPS: usize = 12;
    let (mut waiting, mut steps) = (vec![value], 0);
    while let Some(next) = waiting.pop() {
        if next.block().is_some_and(|block| analyses.contains(around, block)) && !is_fixed(next) {
            steps += 1;
            if steps > MAX_STEPS
                || next.is(Opcode::LLVMPHI)
                || next.is(Opcode::LLVMCall) && next.touches_memory()
            {
                return false;
            }
            waiting.extend(next.arguments());
        }
    }
    true
}

/// Whether `errno` alone keeps LLVM from vectorising a square root in the loop, or from hoisting a call out
/// of it. Such a loop may gain even if it has no other order.
pub fn is_held_back_by_errno(analyses: Analyses, of: Loop) -> bool {
    let is_invariant = |operand: Value| looks_invariant(analyses, of, operand);
    of.blocks().into_iter().flat_map(|block| block.instructions()).any(|call| {
        call.is(Opcode::LLVMCall)
            && matches!(effect(call, analyses), Ok(Effect::SetsErrno(_)))
            && (is_square_root(call) || call.arguments().into_iter().all(is_invariant))
    })
}

/// Whether it calls the compiler's own routine for a complex product or quotient.
fn is_complex_helper(call: Value) -> bool {
    let is_known =
        matches!(call.callee_name().as_str(), "__mulsc3" | "__muldc3" | "__divsc3" | "__divdc3");
    is_known
        && call.arguments().len() == 4
        && call.callee().is_some_and(|callee| callee.is_declaration())
}

/// If `value` is the real or imaginary part of a call such as `__muldc3`, returns that call. The
/// model treats the call and the extraction together as one operation on numbers.
pub fn complex_call(value: Value) -> Option<Value> {
    let is_part = value.is(Opcode::LLVMExtractValue)
        || value.is(Opcode::LLVMExtractElement) && value.operand(1).is_constant();
    is_part
        .then(|| value.operand(0))
        .filter(|call| is_complex_helper(*call) && call.block() == value.block())
}

pub fn is_square_root(call: Value) -> bool {
    let is_library = || call.callee().is_some_and(Function::is_declaration);
    matches!(call.callee_name().as_str(), "sqrt" | "sqrtf") && is_library()
        || call.is_intrinsic("sqrt")
}

/// Intrinsics whose vector form gives the bits of the scalar one, without a library.
const VECTOR_INTRINSICS: [(&str, OpClass); 31] = {
    use OpClass::*;
    [
        ("fmuladd", Float),
        ("fma", Float),
        ("minnum", Float),
        ("maxnum", Float),
        ("minimum", Float),
        ("maximum", Float),
        ("minimumnum", Float),
        ("maximumnum", Float),
        ("floor", Float),
        ("ceil", Float),
        ("trunc", Float),
        ("rint", Float),
        ("nearbyint", Float),
        ("fptoui.sat", Float),
        ("fptosi.sat", Float),
        ("fabs", Simple),
        ("copysign", Simple),
        ("smin", Choice),
        ("smax", Choice),
        ("umin", Choice),
        ("umax", Choice),
        ("abs", Simple),
        ("sadd.sat", Simple),
        ("uadd.sat", Simple),
        ("ssub.sat", Simple),
        ("usub.sat", Simple),
        ("fshl", Simple),
        ("fshr", Simple),
        ("bswap", Simple),
        ("ctpop", Multiply),
        ("ctlz", Multiply),
    ]
};

/// The class by which the cost model prices the instruction.
pub fn op_class(instruction: Value) -> OpClass {
    use Opcode::*;
    if let Some(call) = complex_call(instruction) {
        // A complex product is computed in line. The call repeats it only if that gave NaNs.
        return if call.callee_name().starts_with("__mul") {
            OpClass::Rare
        } else {
            OpClass::Serial
        };
    }
    match instruction.opcode() {
        Some(
            LLVMFAdd | LLVMFSub | LLVMFMul | LLVMSIToFP | LLVMUIToFP | LLVMFPToSI | LLVMFPToUI
            | LLVMFPExt | LLVMFPTrunc,
        ) => OpClass::Float,
        Some(LLVMFDiv) => OpClass::Divide,
        Some(LLVMMul) => OpClass::Multiply,
        Some(LLVMSelect) => OpClass::Choice,
        Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem) if instruction.is_speculatable() => {
            OpClass::Multiply
        }
        Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem | LLVMFRem) => OpClass::Serial,
        Some(LLVMCall)
            if is_square_root(instruction)
                && (instruction.touches_memory() || instruction.has_vector_form()) =>
        {
            OpClass::Divide
        }
        Some(LLVMCall) => {
            let known = VECTOR_INTRINSICS.iter().find(|(name, _)| instruction.is_intrinsic(name));
            known
                .filter(|_| instruction.has_vector_form())
                .map_or(OpClass::Serial, |(_, cost)| *cost)
        }
        _ => OpClass::Simple,
    }
}

/// The instruction's operator, if a chain of such instructions may be evaluated in any order.
pub fn associative_operator(instruction: Value) -> Option<Associative> {
    use Opcode::*;
    let is_relaxed = || instruction.allows_reassociation();
    match instruction.opcode()? {
        LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFCmp if !instruction.allows_reassociation() => None,
        LLVMAdd | LLVMFAdd => Some(Associative::Add),
        LLVMSub | LLVMFSub => Some(Associative::Subtract),
        LLVMMul | LLVMFMul => Some(Associative::Multiply),
        LLVMFCmp => Some(Associative::Compare),
        LLVMAnd => Some(Associative::And),
        LLVMOr => Some(Associative::Or),
        LLVMXor => Some(Associative::Xor),
        _ if instruction.is_intrinsic("fmuladd") && is_relaxed() => Some(Associative::MultiplyAdd),
        _ if instruction.is_intrinsic("smin") => Some(Associative::SignedMin),
        _ if instruction.is_intrinsic("smax") => Some(Associative::SignedMax),
        _ if instruction.is_intrinsic("umin") => Some(Associative::UnsignedMin),
        _ if instruction.is_intrinsic("umax") => Some(Associative::UnsignedMax),
        _ if instruction.is_intrinsic("minnum") && is_relaxed() => Some(Associative::FloatMin),
        _ if instruction.is_intrinsic("maxnum") && is_relaxed() => Some(Associative::FloatMax),
        _ => None,
    }
}
