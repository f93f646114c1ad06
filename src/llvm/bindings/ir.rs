//! Handles for reading LLVM's IR.
//!
//! A handle is only made from a pointer that LLVM returned, and none is used after the function it
//! belongs to is gone. That is the one condition of every `unsafe` block here.

use super::bridge;
use crate::scop::{Location, Scalar};
pub use llvm_sys::LLVMOpcode as Opcode;
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;
use llvm_sys::target::{
    LLVMABISizeOfType, LLVMByteOrder, LLVMByteOrdering, LLVMGetModuleDataLayout,
    LLVMStoreSizeOfType,
};
use llvm_sys::{
    LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMIntPredicate, LLVMLinkage, LLVMTypeKind,
};
use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char};
use std::iter::{once, successors};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(in crate::llvm) LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Block(pub(in crate::llvm) LLVMBasicBlockRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(in crate::llvm) LLVMTypeRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Function(pub(in crate::llvm) LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Module(pub(in crate::llvm) LLVMModuleRef);

/// A node of metadata, or null. It lives as long as the context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Metadata(pub(in crate::llvm) LLVMMetadataRef);

/// Text for LLVM. A NUL, which a symbol may hold, becomes a space.
pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// Takes over a string that LLVM or the bridge allocated.
pub(super) fn owned_text(raw: *mut c_char) -> String {
    // SAFETY: callers pass a terminated string from malloc, which nothing else frees.
    unsafe {
        let text = CStr::from_ptr(raw).to_string_lossy().into_owned();
        LLVMDisposeMessage(raw);
        text
    }
}

/// Reads a string that LLVM keeps, from a getter that also reports its length.
fn counted_text<N: Default + TryInto<usize>>(get: impl FnOnce(&mut N) -> *const c_char) -> String {
    let mut length = N::default();
    let start = get(&mut length);
    if start.is_null() {
        return String::new();
    }
    // SAFETY: LLVM reported this many bytes at `start`.
    String::from_utf8_lossy(unsafe {
        std::slice::from_raw_parts(start.cast(), length.try_into().unwrap_or(0))
    })
    .into()
}

/// Declares methods that are one call into LLVM on a live handle.
macro_rules! getters {
    ($owner:ident($raw:ident): $($(#[$doc:meta])* fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty = $body:expr;)*) => {
        impl $owner {$(
            $(#[$doc])*
            pub fn $name(self $(, $arg: $type)*) -> $ret {
                let $raw = self.0;
                // SAFETY: the handle is live, and of the kind that the method's name requires.
                unsafe { $body }
            }
        )*}
    };
}
pub(super) use getters;

fn value(raw: LLVMValueRef) -> Option<Value> {
    (!raw.is_null()).then_some(Value(raw))
}

getters! { Value(raw):
    /// For a pointer: the pointer that it lies a constant number of bytes from, and that number.
    fn without_constant_offsets(module: Module) -> (Value, i128) = {
        let mut bytes = 0;
        (bridge::scoptile_strip_constant_offsets(Value(raw), module, &mut bytes), bytes.into())
    };
    /// For an `fcmp`: whether it is `==` or `!=`.
    fn tests_float_equality() -> bool = {
        use llvm_sys::LLVMRealPredicate::{LLVMRealOEQ, LLVMRealUNE};
        matches!(LLVMGetFCmpPredicate(raw), LLVMRealOEQ | LLVMRealUNE)
    };
    fn name() -> String = counted_text(|length| LLVMGetValueName2(raw, length));
    fn has_name() -> bool = {
        let mut length = 0;
        LLVMGetValueName2(raw, &mut length);
        length != 0
    };
    /// The function that an argument, a block or an instruction belongs to.
    fn owner() -> Option<Function> = match LLVMValueIsBasicBlock(raw) {
        0 if Value(raw).is_argument() => Some(Function(LLVMGetParamParent(raw))),
        0 => Value(raw).block().map(Block::function),
        _ => Some(Block(LLVMValueAsBasicBlock(raw)).function()),
    };
    fn rename(name: &str) -> () = LLVMSetValueName2(raw, name.as_ptr().cast(), name.len());
    fn ty() -> Type = Type(LLVMTypeOf(raw));
    /// `None` for anything but an instruction.
    fn opcode() -> Option<Opcode> = value(LLVMIsAInstruction(raw)).map(|_| LLVMGetInstructionOpcode(raw));
    fn block() -> Option<Block> = value(LLVMIsAInstruction(raw)).map(|_| Block(LLVMGetInstructionParent(raw)));
    fn is_constant() -> bool = LLVMIsConstant(raw) != 0;
    fn is_null() -> bool = LLVMIsNull(raw) != 0;
    fn is_argument() -> bool = !LLVMIsAArgument(raw).is_null();
    fn as_function() -> Option<Function> = value(LLVMIsAFunction(raw)).map(|_| Function(raw));
    fn operand(index: u32) -> Value = Value(LLVMGetOperand(raw, index));
    fn operand_count() -> u32 = LLVMGetNumOperands(raw) as u32;
    fn next() -> Option<Value> = value(LLVMGetNextInstruction(raw));
    fn predicate() -> LLVMIntPredicate = LLVMGetICmpPredicate(raw);
    /// For an `icmp` or an `fcmp`: the number of its predicate.
    fn comparison() -> Option<u32> = match Value(raw).opcode() {
        Some(Opcode::LLVMICmp) => Some(LLVMGetICmpPredicate(raw) as u32),
        Some(Opcode::LLVMFCmp) => Some(LLVMGetFCmpPredicate(raw) as u32),
        _ => None,
    };
    fn is_volatile() -> bool = LLVMGetVolatile(raw) != 0;
    fn is_atomic() -> bool = LLVMGetOrdering(raw) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
    fn alignment() -> u32 = LLVMGetAlignment(raw);
    fn callee() -> Option<Function> = Value(LLVMGetCalledValue(raw)).as_function();
    /// Gives a call a string attribute.
    fn add_call_setting(key: &str, text: &str) -> () = {
        let context = LLVMGetTypeContext(LLVMTypeOf(raw));
        let setting = LLVMCreateStringAttribute(context, key.as_ptr().cast(), key.len() as u32, text.as_ptr().cast(), text.len() as u32);
        LLVMAddCallSiteAttribute(raw, llvm_sys::LLVMAttributeFunctionIndex, setting)
    };
    fn has_operand_bundles() -> bool = LLVMGetNumOperandBundles(raw) != 0;
    /// For an `extractvalue`: its first index.
    fn extracted_index() -> u32 = *LLVMGetIndices(raw);
    fn allows_reassociation() -> bool =
        LLVMCanValueUseFastMathFlags(raw) != 0 && LLVMGetFastMathFlags(raw) & llvm_sys::LLVMFastMathAllowReassoc != 0;
    /// Whether a flag lets it round in another way, or give a zero another sign.
    fn has_relaxed_bits() -> bool = {
        use llvm_sys::{LLVMFastMathAllowReassoc, LLVMFastMathAllowReciprocal, LLVMFastMathApproxFunc, LLVMFastMathNoSignedZeros};
        let relaxing = LLVMFastMathAllowReassoc | LLVMFastMathAllowReciprocal | LLVMFastMathApproxFunc | LLVMFastMathNoSignedZeros;
        LLVMCanValueUseFastMathFlags(raw) != 0 && LLVMGetFastMathFlags(raw) & relaxing != 0
    };
    fn allows_contraction() -> bool =
        LLVMCanValueUseFastMathFlags(raw) != 0 && LLVMGetFastMathFlags(raw) & llvm_sys::LLVMFastMathAllowContract != 0;
    /// The value of a floating-point constant, rounded to a `double`.
    fn float() -> Option<f64> = value(LLVMIsAConstantFP(raw)).map(|_| LLVMConstRealGetDouble(raw, &mut 0));
    fn is_global_variable() -> bool = !LLVMIsAGlobalVariable(raw).is_null();
    fn is_constant_variable() -> bool = Value(raw).is_global_variable() && LLVMIsGlobalConstant(raw) != 0;
    /// For a global: whether other modules cannot name it.
    fn is_local() -> bool = matches!(LLVMGetLinkage(raw), LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage);
    /// For a pointer: whether it may have been computed from a global's address.
    fn may_derive_from_global() -> bool = bridge::scoptile_may_derive_from_global(Value(raw));
    /// For an `alloca`: its size, or 0 if that is not a constant.
    fn local_bytes() -> u64 = bridge::scoptile_local_bytes(Value(raw));
    /// The type that a `getelementptr` steps over.
    fn stepped_type() -> Option<Type> = value(LLVMIsAGetElementPtrInst(raw)).map(|_| Type(LLVMGetGEPSourceElementType(raw)));
    fn debug_location() -> Metadata = Metadata(value(LLVMIsAInstruction(raw)).map_or(std::ptr::null_mut(), |_| LLVMInstructionGetDebugLoc(raw)));
    fn incoming() -> Vec<(Block, Value)> = (0..LLVMCountIncoming(raw))
        .map(|index| (Block(LLVMGetIncomingBlock(raw, index)), Value(LLVMGetIncomingValue(raw, index))))
        .collect();
    fn users() -> Vec<Value> = {
        let present = |next: LLVMUseRef| (!next.is_null()).then_some(next);
        successors(present(LLVMGetFirstUse(raw)), |last| present(LLVMGetNextUse(*last))).map(|usage| Value(LLVMGetUser(usage))).collect()
    };
    /// The signed value of an integer constant of up to 128 bits.
    fn integer() -> Option<i128> = value(LLVMIsAConstantInt(raw)).and_then(|constant| {
        let mut words = [0; 2];
        bridge::scoptile_constant_words(constant, &mut words).then(|| (i128::from(words[1]) << 64) | i128::from(words[0]))
    });
    /// For a `switch`: the constant of one case.
    fn case_value(index: u32) -> Value = bridge::scoptile_case_value(Value(raw), index);
    fn underlying_object() -> Value = bridge::scoptile_underlying_object(Value(raw));
    /// A variable, a fresh allocation or a `restrict` argument.
    fn is_identified_object() -> bool = bridge::scoptile_is_identified_object(Value(raw));
    fn is_speculatable() -> bool = bridge::scoptile_is_speculatable(Value(raw));
    fn touches_memory() -> bool = bridge::scoptile_touches_memory(Value(raw));
    fn may_write() -> bool = bridge::scoptile_may_write(Value(raw));
    /// Whether the instruction neither throws nor fails to return.
    fn always_continues() -> bool = bridge::scoptile_always_continues(Value(raw));
    /// Whether the body of `callee`, which the call names, is sure to be the one that runs, and may replace the call.
    fn can_inline(callee: Function) -> bool = bridge::scoptile_can_inline(Value(raw), callee);
    fn is_convergent() -> bool = bridge::scoptile_is_convergent(Value(raw));
    /// Whether this calls an intrinsic that also takes vectors.
    fn has_vector_form() -> bool = bridge::scoptile_has_vector_form(Value(raw));
    /// Whether this argument of an intrinsic stays scalar in its vector form.
    fn stays_scalar(argument: usize) -> bool = bridge::scoptile_stays_scalar(Value(raw), argument as u32);
}

impl Value {
    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// As an operand is printed, such as `%n`.
    pub fn text(self) -> String {
        // LLVM would number the whole module and function anew for each value without a name.
        if let Some(number) = self.number() {
            return format!("%{number}");
        }
        // SAFETY: the value is live, and the bridge hands over the text.
        unsafe { owned_text(bridge::scoptile_operand_text(self)) }.replace('"', "")
    }

    /// The number by which LLVM prints a local value that has no name.
    fn number(self) -> Option<usize> {
        let function = self.owner().filter(|_| !self.has_name())?;
        function.numbered_values().position(|local| local == self)
    }

    /// The operands of an instruction, without the callee of a call.
    pub fn arguments(self) -> Vec<Value> {
        let count = self.operand_count() - u32::from(self.is(Opcode::LLVMCall));
        (0..count).map(|index| self.operand(index)).collect()
    }

    /// The name of the function that this instruction calls directly, or nothing.
    pub fn callee_name(self) -> String {
        let callee = self.is(Opcode::LLVMCall).then(|| self.callee()).flatten();
        callee.map(Function::name).unwrap_or_default()
    }

    /// Whether this calls the intrinsic `llvm.NAME`, for any types.
    pub fn is_intrinsic(self, name: &str) -> bool {
        let callee = self.callee_name();
        let rest = callee.strip_prefix("llvm.").and_then(|rest| rest.strip_prefix(name));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The name of an instruction's kind, such as `xor`.
    pub fn kind_name(self) -> String {
        match (self.callee_name(), self.opcode()) {
            (callee, _) if !callee.is_empty() => callee,
            (_, Some(opcode)) => format!("{opcode:?}").trim_start_matches("LLVM").to_lowercase(),
            (_, None) => self.text(),
        }
    }
}

getters! { Block(raw):
    fn as_value() -> Value = Value(LLVMBasicBlockAsValue(raw));
    fn terminator() -> Value = Value(LLVMGetBasicBlockTerminator(raw));
    fn function() -> Function = Function(LLVMGetBasicBlockParent(raw));
    fn instructions() -> Vec<Value> = successors(value(LLVMGetFirstInstruction(raw)), |last| last.next()).collect();
    fn successors() -> Vec<Block> = {
        let end = LLVMGetBasicBlockTerminator(raw);
        (0..LLVMGetNumSuccessors(end)).map(|index| Block(LLVMGetSuccessor(end, index))).collect()
    };
}

impl Block {
    pub fn predecessors(self) -> impl Iterator<Item = Block> {
        self.as_value().users().into_iter().filter_map(Value::block)
    }

    /// The blocks that may run after this one, on paths that do not pass `barrier`.
    pub fn reaches(self, barrier: Option<Block>) -> HashSet<Block> {
        let (mut seen, mut waiting) = (HashSet::new(), vec![self]);
        while let Some(block) = waiting.pop() {
            let next = block.successors().into_iter();
            waiting.extend(next.filter(|next| Some(*next) != barrier && seen.insert(*next)));
        }
        seen
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().into_iter().take_while(|instruction| instruction.is(Opcode::LLVMPHI))
    }

    /// Its name, or its number if it has none.
    pub fn label(self) -> String {
        self.as_value().text().replace(['%', '"'], "")
    }

    pub fn address_is_taken(self) -> bool {
        // SAFETY: the block is live.
        unsafe { bridge::scoptile_address_is_taken(self) }
    }
}

getters! { Type(raw):
    fn kind() -> LLVMTypeKind = LLVMGetTypeKind(raw);
    fn text() -> String = owned_text(LLVMPrintTypeToString(raw));
    fn integer_width() -> Option<u32> = (LLVMGetTypeKind(raw) == LLVMTypeKind::LLVMIntegerTypeKind).then(|| LLVMGetIntTypeWidth(raw));
    /// The element of an array or a vector.
    fn element() -> Type = Type(LLVMGetElementType(raw));
    /// The fields of a struct. Any other type has none.
    fn fields() -> Vec<Type> = match LLVMGetTypeKind(raw) {
        LLVMTypeKind::LLVMStructTypeKind => (0..LLVMCountStructElementTypes(raw)).map(|index| Type(LLVMStructGetTypeAtIndex(raw, index))).collect(),
        _ => vec![],
    };
    fn constant(value: i64) -> Value = Value(LLVMConstInt(raw, value as u64, 1));
    fn zero() -> Value = Value(LLVMConstNull(raw));
    fn address_space() -> u32 = LLVMGetPointerAddressSpace(raw);
}

impl Type {
    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMPointerTypeKind
    }

    /// Whether it is a floating-point type, or a vector of one.
    pub fn holds_floats(self) -> bool {
        use LLVMTypeKind::*;
        match self.kind() {
            LLVMVectorTypeKind => self.element().holds_floats(),
            LLVMHalfTypeKind | LLVMBFloatTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind => true,
            kind => {
                matches!(kind, LLVMX86_FP80TypeKind | LLVMFP128TypeKind | LLVMPPC_FP128TypeKind)
            }
        }
    }

    pub fn is_array(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMArrayTypeKind
    }
}

getters! { Module(raw):
    fn context() -> LLVMContextRef = LLVMGetModuleContext(raw);
    fn is_little_endian() -> bool = LLVMByteOrder(LLVMGetModuleDataLayout(raw)) == LLVMByteOrdering::LLVMLittleEndian;
    fn source_name() -> String = counted_text(|length| LLVMGetSourceFileName(raw, length));
    fn compile_unit_file() -> Option<String> = {
        let name = c"llvm.dbg.cu".as_ptr();
        let mut units = vec![std::ptr::null_mut(); LLVMGetNamedMetadataNumOperands(raw, name) as usize];
        LLVMGetNamedMetadataOperands(raw, name, units.as_mut_ptr());
        units.first().map(|unit| Metadata(LLVMValueAsMetadata(*unit)).scope_path())
    };
    fn functions() -> Vec<Function> =
        successors(value(LLVMGetFirstFunction(raw)), |last| value(LLVMGetNextFunction(last.0))).map(|found| Function(found.0)).collect();
    fn triple() -> String = CStr::from_ptr(LLVMGetTarget(raw)).to_string_lossy().into();
    fn function(name: &str) -> Option<Function> = value(LLVMGetNamedFunction(raw, c_text(name).as_ptr())).map(|found| Function(found.0));
    fn variable(name: &str) -> Option<Value> = value(LLVMGetNamedGlobal(raw, c_text(name).as_ptr()));
    fn has_flag(name: &str) -> bool = !LLVMGetModuleFlag(raw, name.as_ptr().cast(), name.len()).is_null();
    /// Whether, by LLVM's profile data, a block that has run so often takes next to none of the program's time.
    fn is_cold_count(count: u64) -> bool = bridge::scoptile_is_cold_count(Module(raw), count);
    fn can_assemble() -> bool = bridge::scoptile_can_assemble(Module(raw));
    /// The bytes that a load or store of the type touches.
    fn stored_size(ty: Type) -> i64 = if LLVMTypeIsSized(ty.0) == 0 { 0 } else { LLVMStoreSizeOfType(LLVMGetModuleDataLayout(raw), ty.0) as i64 };
    /// The distance between two elements of an array of the type.
    fn allocated_size(ty: Type) -> i64 = if LLVMTypeIsSized(ty.0) == 0 { 0 } else { LLVMABISizeOfType(LLVMGetModuleDataLayout(raw), ty.0) as i64 };
    fn integer(width: u32) -> Type = Type(LLVMIntTypeInContext(LLVMGetModuleContext(raw), width));
    fn pointer_bits() -> u32 = 8 * llvm_sys::target::LLVMPointerSize(LLVMGetModuleDataLayout(raw));
    /// Reports a compiler error. Some hosts exit here, others at the end of the pipeline.
    fn error(message: &str) -> () = bridge::scoptile_error(Module(raw), c_text(&format!("scoptile: {message}")).as_ptr());
}

impl Module {
    /// Whether the linker is going to optimise it again, and may then inline across modules.
    pub fn is_for_lto(self) -> bool {
        ["EnableSplitLTOUnit", "ThinLTO", "UnifiedLTO"].into_iter().any(|flag| self.has_flag(flag))
    }

    pub fn scalar(self, ty: Type) -> Scalar {
        match (ty.kind(), ty.integer_width()) {
            (_, Some(bits @ (1 | 8 | 16 | 32 | 64))) => Scalar::Integer(bits),
            (LLVMTypeKind::LLVMFloatTypeKind, _) => Scalar::Float(32),
            (LLVMTypeKind::LLVMDoubleTypeKind, _) => Scalar::Float(64),
            (LLVMTypeKind::LLVMVoidTypeKind, _) => Scalar::Other(8),
            _ => Scalar::Other(8 * self.allocated_size(ty) as u32),
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the name is valid for its length.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

getters! { Function(raw):
    fn warning(message: &str) -> () = bridge::scoptile_warning(Function(raw), c_text(&format!("scoptile: {message}")).as_ptr());
    fn module() -> Module = Module(LLVMGetGlobalParent(raw));
    fn is_declaration() -> bool = LLVMIsDeclaration(raw) != 0;
    /// Whether the module may drop the function once every call is inlined.
    fn is_discardable() -> bool = matches!(LLVMGetLinkage(raw),
        LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage | LLVMLinkage::LLVMLinkOnceODRLinkage);
    /// Whether the body is only there to be inlined.
    fn is_available_externally() -> bool = LLVMGetLinkage(raw) == LLVMLinkage::LLVMAvailableExternallyLinkage;
    /// Whether debug information has a variable or an argument of this name.
    fn declares(name: &str) -> bool = bridge::scoptile_declares(Function(raw), c_text(name).as_ptr());
    fn has_profile_counts() -> bool = bridge::scoptile_has_profile_counts(Function(raw));
    fn has_debug_information() -> bool = !LLVMGetSubprogram(raw).is_null();
    fn parameters() -> Vec<Value> = (0..LLVMCountParams(raw)).map(|index| Value(LLVMGetParam(raw, index))).collect();
    fn blocks() -> Vec<Block> = {
        let present = |block: LLVMBasicBlockRef| (!block.is_null()).then_some(Block(block));
        successors(present(LLVMGetFirstBasicBlock(raw)), |last| present(LLVMGetNextBasicBlock(last.0))).collect()
    };
    fn has_attribute(name: &str) -> bool = !LLVMGetEnumAttributeAtIndex(raw, LLVMAttributeFunctionIndex, attribute_kind(name)).is_null();
    fn parameter_has_attribute(index: usize, name: &str) -> bool = !LLVMGetEnumAttributeAtIndex(raw, index as u32 + 1, attribute_kind(name)).is_null();
    /// Promises that no copy of this pointer outlives the call, and with `only_reads` that nothing is written through it.
    fn keeps_no_pointer(index: usize, only_reads: bool) -> () = bridge::scoptile_keeps_no_pointer(Function(raw), index as u32, only_reads);
    fn remove_attribute(name: &str) -> () = LLVMRemoveEnumAttributeAtIndex(raw, LLVMAttributeFunctionIndex, attribute_kind(name));
    fn add_attribute(name: &str) -> () = LLVMAddAttributeAtIndex(raw, LLVMAttributeFunctionIndex,
        LLVMCreateEnumAttribute(Function(raw).module().context(), attribute_kind(name), 0));
    /// The value of a string attribute, such as `target-cpu`.
    fn setting(key: &str) -> Option<String> = {
        let found = LLVMGetStringAttributeAtIndex(raw, LLVMAttributeFunctionIndex, key.as_ptr().cast(), key.len() as u32);
        (!found.is_null()).then(|| counted_text(|length| LLVMGetStringAttributeValue(found, length)))
    };
    fn add_setting(key: &str, text: &str) -> () = LLVMAddTargetDependentFunctionAttr(raw, c_text(key).as_ptr(), c_text(text).as_ptr());
    /// The keys of its string attributes.
    fn settings() -> Vec<String> = {
        let mut attributes = vec![std::ptr::null_mut(); LLVMGetAttributeCountAtIndex(raw, LLVMAttributeFunctionIndex) as usize];
        LLVMGetAttributesAtIndex(raw, LLVMAttributeFunctionIndex, attributes.as_mut_ptr());
        let strings = attributes.into_iter().filter(|attribute| LLVMIsStringAttribute(*attribute) != 0);
        strings.map(|attribute| counted_text(|length| LLVMGetStringAttributeKind(attribute, length))).collect()
    };
    /// Takes over the attribute `name` with its value, if `source` has it.
    fn inherit_attribute(source: Function, name: &str) -> () = {
        let found = LLVMGetEnumAttributeAtIndex(source.0, LLVMAttributeFunctionIndex, attribute_kind(name));
        if !found.is_null() {
            LLVMAddAttributeAtIndex(raw, LLVMAttributeFunctionIndex, found);
        }
    };
    /// `feature` is written as in `+sse2`.
    fn has_feature(feature: &str) -> bool = bridge::scoptile_has_feature(Function(raw), c_text(feature).as_ptr());
    fn calling_convention() -> u32 = LLVMGetFunctionCallConv(raw);
    fn section() -> Option<String> = {
        let name = LLVMGetSection(raw);
        (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned()).filter(|name| !name.is_empty())
    };
    fn set_section(name: &str) -> () = LLVMSetSection(raw, c_text(name).as_ptr());
    /// While the log is on, LLVM prints what is wrong.
    fn verifies() -> bool = {
        use llvm_sys::analysis::{LLVMVerifierFailureAction::*, LLVMVerifyFunction};
        let action = if log::log_enabled!(log::Level::Debug) { LLVMPrintMessageAction } else { LLVMReturnStatusAction };
        LLVMVerifyFunction(raw, action) == 0
    };
    fn text() -> String = owned_text(LLVMPrintValueToString(raw));
}

impl Function {
    /// The local values without a name, which LLVM prints as `%0`, `%1` and so on.
    pub fn numbered_values(self) -> impl Iterator<Item = Value> {
        let with_instructions = |block: Block| once(block.as_value()).chain(block.instructions());
        let in_body = self.blocks().into_iter().flat_map(with_instructions);
        let is_numbered = |local: &Value| {
            !local.has_name() && local.ty().kind() != LLVMTypeKind::LLVMVoidTypeKind
        };
        self.parameters().into_iter().chain(in_body).filter(is_numbered)
    }

    pub fn as_value(self) -> Value {
        Value(self.0)
    }

    pub fn name(self) -> String {
        self.as_value().name()
    }

    /// The first instruction that is no `alloca`.
    pub fn first_after_locals(self) -> Value {
        let entry = self.blocks()[0];
        let mut instructions = entry.instructions().into_iter();
        instructions.find(|first| !first.is(Opcode::LLVMAlloca)).unwrap_or(entry.terminator())
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().into_iter().flat_map(Block::instructions)
    }

    /// The function itself, and all that call it, directly or not.
    pub fn with_callers(self) -> Vec<Function> {
        let (mut found, mut seen, mut done) = (vec![self], HashSet::from([self]), 0);
        while let Some(callee) = found.get(done).copied() {
            let callers = callee.call_sites().filter_map(Value::owner);
            found.extend(callers.filter(|caller| seen.insert(*caller)));
            done += 1;
        }
        found
    }

    /// The instructions that use the function.
    pub fn call_sites(self) -> impl Iterator<Item = Value> {
        self.as_value().users().into_iter().filter(|user| user.opcode().is_some())
    }
}

/// A path that leads to the file from the working directory. Front ends split it in many ways.
fn source_path(directory: &str, name: &str) -> String {
    let path = std::path::Path::new(directory).join(name);
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(&path).to_string_lossy().into_owned()
}

getters! { Metadata(raw):
    /// For a scope: its file.
    fn scope_path() -> String = match LLVMDIScopeGetFile(raw) {
        file if file.is_null() => String::new(),
        file => source_path(&counted_text(|length| LLVMDIFileGetDirectory(file, length)), &counted_text(|length| LLVMDIFileGetFilename(file, length))),
    };
    /// For a debug location, as are the methods below: its line, or 0 if it is null or names none.
    fn line() -> u32 = if raw.is_null() { 0 } else { LLVMDILocationGetLine(raw) };
    fn column() -> u32 = if raw.is_null() { 0 } else { LLVMDILocationGetColumn(raw) };
    fn inlined_at() -> Option<Metadata> = Metadata(raw).present().and_then(|_| Metadata(LLVMDILocationGetInlinedAt(raw)).present());
    fn location() -> Option<Location> = (Metadata(raw).line() != 0).then(|| Location {
        file: Metadata(LLVMDILocationGetScope(raw)).scope_path(),
        line: Metadata(raw).line(),
        column: Metadata(raw).column(),
    });
}

impl Metadata {
    /// `None` for null.
    pub fn present(self) -> Option<Metadata> {
        (!self.0.is_null()).then_some(self)
    }
}
