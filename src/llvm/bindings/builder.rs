//! Writes instructions.
//!
//! The builder is always placed in a block of a live function, and callers pass operands of the
//! types that each instruction requires. That is the one condition of every `unsafe` block here.

use super::bridge;
use super::ir::{Block, Function, Metadata, Module, Opcode, Type, Value, c_text};
pub use llvm_sys::LLVMIntPredicate as Predicate;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{
    LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMLinkage, LLVMRealPredicate, LLVMTypeKind,
};
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();
/// The system's symbols are declared under this prefix, so that none is taken for a user's symbol of
/// the same name. `copy.cpp` removes it.
const EXTERNAL_PREFIX: &str = "scoptile.external.";

pub struct Builder {
    raw: LLVMBuilderRef,
    pub module: Module,
    pub function: Function,
}

/// Declares methods that are calls into LLVM with the builder and its context.
macro_rules! builds {
    ($this:ident, $b:ident, $context:ident: $($(#[$doc:meta])* fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty = $body:expr;)*) => {
        impl Builder {$(
            $(#[$doc])*
            pub fn $name(&self $(, $arg: $type)*) -> $ret {
                #[allow(unused_variables)]
                let ($this, $b, $context) = (self, self.raw, self.module.context());
                // SAFETY: see the module's comment.
                unsafe { $body }
            }
        )*}
    };
}

/// LLVM's C API takes arrays as mutable, and only reads them.
fn array<T, Raw>(items: &[T]) -> *mut Raw {
    items.as_ptr().cast_mut().cast()
}

builds! { this, b, context:
    fn pointer() -> Type = Type(LLVMPointerTypeInContext(context, 0));
    /// The type `float`.
    fn single() -> Type = Type(LLVMFloatTypeInContext(context));
    fn void() -> Type = Type(LLVMVoidTypeInContext(context));
    fn structure(fields: &[Type]) -> Type = Type(LLVMStructTypeInContext(context, array(fields), fields.len() as u32, 0));
    fn vector(element: Type, lanes: i64) -> Type = Type(LLVMVectorType(element.0, lanes as u32));
    fn lanes_of(value: Value) -> Option<i64> = (value.ty().kind() == LLVMTypeKind::LLVMVectorTypeKind).then(|| LLVMGetVectorSize(value.ty().0).into());
    fn constant_vector(elements: &[Value]) -> Value = Value(LLVMConstVector(array(elements), elements.len() as u32));
    fn wide_constant(ty: Type, value: i128) -> Value = Value(LLVMConstIntOfArbitraryPrecision(ty.0, 2, [value as u64, (value >> 64) as u64].as_ptr()));
    /// A floating-point constant, in each lane if `ty` is a vector.
    fn float(ty: Type, value: f64) -> Value = Value(LLVMConstReal(ty.0, value));
    fn text(text: &str) -> Value = Value(LLVMBuildGlobalString(b, c_text(text).as_ptr(), c"scoptile.text".as_ptr()));
    /// An internal array of counters, all zero.
    fn counters(count: usize) -> Value = {
        let ty = LLVMArrayType2(this.size_type().0, count as u64);
        let global = LLVMAddGlobal(this.module.0, ty, c"scoptile.counts".as_ptr());
        LLVMSetInitializer(global, LLVMConstNull(ty));
        LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
        LLVMSetAlignment(global, 8);
        Value(global)
    };
    /// An array of zeros, as wide as pointers, of which the linker keeps one for all modules.
    fn shared_table(name: &str, count: i64) -> Value = this.module.variable(name).unwrap_or_else(|| {
        let ty = LLVMArrayType2(this.size_type().0, count as u64);
        let global = LLVMAddGlobal(this.module.0, ty, c_text(name).as_ptr());
        LLVMSetInitializer(global, LLVMConstNull(ty));
        LLVMSetLinkage(global, LLVMLinkage::LLVMLinkOnceODRLinkage);
        LLVMSetVisibility(global, llvm_sys::LLVMVisibility::LLVMHiddenVisibility);
        LLVMSetAlignment(global, 64);
        Value(global)
    });
    /// Adds an internal function with an empty entry block.
    fn define(name: &str, result: Type, parameters: &[Type]) -> Function = {
        let added = LLVMAddFunction(this.module.0, c_text(name).as_ptr(), LLVMFunctionType(result.0, array(parameters), parameters.len() as u32, 0));
        LLVMSetLinkage(added, LLVMLinkage::LLVMInternalLinkage);
        LLVMAppendBasicBlockInContext(context, added, UNNAMED);
        Function(added)
    };
    fn call(callee: Function, arguments: &[Value]) -> Value =
        Value(LLVMBuildCall2(b, LLVMGlobalGetValueType(callee.0), callee.0, array(arguments), arguments.len() as u32, UNNAMED));
    /// Calls a function of the system's libraries, or an intrinsic of one target.
    fn call_external(name: &str, result: Type, arguments: &[Value]) -> Value = {
        let (is_intrinsic, signature) = (name.starts_with("llvm."), this.signature(result, arguments));
        let name = if is_intrinsic { name.to_owned() } else { format!("{EXTERNAL_PREFIX}{name}") };
        let callee = this.module.function(&name).map_or_else(|| LLVMAddFunction(this.module.0, c_text(&name).as_ptr(), signature.0), |known| known.0);
        let call = Value(LLVMBuildCall2(b, signature.0, callee, array(arguments), arguments.len() as u32, UNNAMED));
        if !is_intrinsic {
            bridge::scoptile_extend_ints(call);
        }
        call
    };
    /// Inline assembly that has a side effect.
    fn assembly(text: &str, constraints: &str, result: Type, operands: &[Value]) -> Value = {
        let (signature, dialect) = (this.signature(result, operands), llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
        let code = LLVMGetInlineAsm(signature.0, text.as_ptr().cast(), text.len(), constraints.as_ptr().cast(), constraints.len(), 1, 0, dialect, 0);
        Value(LLVMBuildCall2(b, signature.0, code, array(operands), operands.len() as u32, UNNAMED))
    };
    fn signature(result: Type, arguments: &[Value]) -> Type = {
        let types: Vec<Type> = arguments.iter().map(|argument| argument.ty()).collect();
        Type(LLVMFunctionType(result.0, array(&types), types.len() as u32, 0))
    };
    /// A function's address as C code expects it under pointer authentication: signed with the
    /// first instruction key, and no discriminator.
    fn signed_address(function: Function) -> Value =
        Value(LLVMConstantPtrAuth(function.0, this.c_int(0).0, this.int(0).0, this.pointer().zero().0));
    /// Calls the intrinsic `llvm.NAME` for the type of its first argument.
    fn intrinsic(name: &str, arguments: &[Value]) -> Value = {
        let name = format!("llvm.{name}");
        let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
        this.call(Function(LLVMGetIntrinsicDeclaration(this.module.0, id, array(&[arguments[0].ty()]), 1)), arguments)
    };

    fn block() -> Block = Block(LLVMAppendBasicBlockInContext(context, this.function.0, UNNAMED));
    fn current() -> Block = Block(LLVMGetInsertBlock(b));
    fn enter(block: Block) -> () = LLVMPositionBuilderAtEnd(b, block.0);
    /// Sets the debug location of the instructions that follow.
    fn locate(location: Metadata) -> () = LLVMSetCurrentDebugLocation2(b, location.0);
    fn jump(target: Block) -> Value = Value(LLVMBuildBr(b, target.0));
    fn branch(condition: Value, then: Block, otherwise: Block) -> Value = Value(LLVMBuildCondBr(b, condition.0, then.0, otherwise.0));
    /// Returns from the function.
    fn finish(result: Option<Value>) -> Value = Value(result.map_or_else(|| LLVMBuildRetVoid(b), |result| LLVMBuildRet(b, result.0)));
    fn erase(instruction: Value) -> () = LLVMInstructionEraseFromParent(instruction.0);
    /// Gives every user of `old` the value `new`, and erases `old`.
    fn replace(old: Value, new: Value) -> () = {
        LLVMReplaceAllUsesWith(old.0, new.0);
        this.erase(old);
    };
    fn set_operand(user: Value, index: u32, new: Value) -> () = LLVMSetOperand(user.0, index, new.0);
    fn replace_operand(user: Value, old: Value, new: Value) -> () =
        (0..user.operand_count()).filter(|index| user.operand(*index) == old).for_each(|index| LLVMSetOperand(user.0, index, new.0));
    fn insert_before(instruction: Value) -> () = LLVMPositionBuilderBefore(b, instruction.0);
    /// A store like `model`, with its metadata, of another value.
    fn clone_store(model: Value, value: Value) -> () = {
        let store = LLVMInstructionClone(model.0);
        LLVMSetOperand(store, 0, value.0);
        LLVMInsertIntoBuilder(b, store);
    };
    fn phi(ty: Type) -> Value = Value(LLVMBuildPhi(b, ty.0, UNNAMED));
    fn add_incoming(phi: Value, value: Value, from: Block) -> () = LLVMAddIncoming(phi.0, array(&[value]), array(&[from]), 1);

    /// Room in the function's frame.
    fn slot(bytes: i64, alignment: u32) -> Value = {
        let entry = Builder::new(this.function);
        let first = Block(LLVMGetFirstBasicBlock(this.function.0));
        LLVMPositionBuilderBeforeDbgRecords(entry.raw, first.0, LLVMGetFirstInstruction(first.0));
        let slot = LLVMBuildAlloca(entry.raw, LLVMArrayType2(this.module.integer(8).0, bytes as u64), UNNAMED);
        LLVMSetAlignment(slot, alignment);
        Value(slot)
    };
    fn load(ty: Type, address: Value, alignment: u32) -> Value = {
        let load = LLVMBuildLoad2(b, ty.0, address.0, UNNAMED);
        LLVMSetAlignment(load, alignment);
        Value(load)
    };
    fn store(value: Value, address: Value, alignment: u32) -> Value = {
        let store = LLVMBuildStore(b, value.0, address.0);
        LLVMSetAlignment(store, alignment);
        Value(store)
    };
    fn memset(address: Value, byte: Value, bytes: Value) -> Value = Value(LLVMBuildMemSet(b, address.0, byte.0, bytes.0, 1));
    /// A 64-bit load that may race with [`Builder::store_shared`], and orders nothing.
    fn load_shared(address: Value) -> Value = {
        let load = this.load(this.word(), address, 8);
        LLVMSetOrdering(load.0, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic);
        load
    };
    fn store_shared(value: Value, address: Value) -> () =
        LLVMSetOrdering(this.store(value, address, 8).0, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic);
    /// The processor's time stamp.
    fn clock() -> Value = {
        let name = "llvm.readcyclecounter";
        let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
        this.call(Function(LLVMGetIntrinsicDeclaration(this.module.0, id, std::ptr::null_mut(), 0)), &[])
    };
    fn masked_load(ty: Type, address: Value, alignment: u32, mask: Value) -> Value = bridge::scoptile_build_masked_load(b, ty, address, alignment, mask);
    fn masked_store(value: Value, address: Value, alignment: u32, mask: Value) -> Value = bridge::scoptile_build_masked_store(b, value, address, alignment, mask);
    fn fetch_add(address: Value, amount: Value) -> Value =
        Value(LLVMBuildAtomicRMW(b, LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd, address.0, amount.0, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic, 0));
    /// Stores `value` and returns what was there, in one step that orders the accesses around it.
    fn exchange(address: Value, value: Value) -> Value =
        Value(LLVMBuildAtomicRMW(b, LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg, address.0, value.0, LLVMAtomicOrdering::LLVMAtomicOrderingAcquireRelease, 0));
    /// `address` plus `count` values of type `step`.
    fn advance(address: Value, step: Type, count: Value) -> Value = Value(LLVMBuildGEP2(b, step.0, address.0, array(&[count]), 1, UNNAMED));

    fn binary(op: Opcode, left: Value, right: Value) -> Value = Value(LLVMBuildBinOp(b, op, left.0, right.0, UNNAMED));
    /// An addition, subtraction or multiplication that is known not to overflow.
    fn exact(op: Opcode, left: Value, right: Value) -> Value = Value(match op {
        Opcode::LLVMAdd => LLVMBuildNSWAdd(b, left.0, right.0, UNNAMED),
        Opcode::LLVMSub => LLVMBuildNSWSub(b, left.0, right.0, UNNAMED),
        _ => LLVMBuildNSWMul(b, left.0, right.0, UNNAMED),
    });
    fn negate(float: Value) -> Value = Value(LLVMBuildFNeg(b, float.0, UNNAMED));
    fn not(value: Value) -> Value = Value(LLVMBuildNot(b, value.0, UNNAMED));
    fn compare(predicate: Predicate, left: Value, right: Value) -> Value = Value(LLVMBuildICmp(b, predicate, left.0, right.0, UNNAMED));
    fn is_negative(float: Value) -> Value = Value(LLVMBuildFCmp(b, LLVMRealPredicate::LLVMRealOLT, float.0, float.ty().zero().0, UNNAMED));
    fn select(condition: Value, then: Value, otherwise: Value) -> Value = Value(LLVMBuildSelect(b, condition.0, then.0, otherwise.0, UNNAMED));
    fn cast(op: Opcode, value: Value, ty: Type) -> Value = Value(LLVMBuildCast(b, op, value.0, ty.0, UNNAMED));
    fn resize(value: Value, ty: Type, signed: bool) -> Value = Value(LLVMBuildIntCast2(b, value.0, ty.0, signed.into(), UNNAMED));
    fn freeze(value: Value) -> Value = Value(LLVMBuildFreeze(b, value.0, UNNAMED));
    fn field(pair: Value, index: u32) -> Value = Value(LLVMBuildExtractValue(b, pair.0, index, UNNAMED));
    fn with_field(pair: Value, index: u32, value: Value) -> Value = Value(LLVMBuildInsertValue(b, pair.0, value.0, index, UNNAMED));
    fn lane_at(vector: Value, index: Value) -> Value = Value(LLVMBuildExtractElement(b, vector.0, index.0, UNNAMED));

    fn with_lane(vector: Value, index: i64, value: Value) -> Value = Value(LLVMBuildInsertElement(b, vector.0, value.0, this.int(index).0, UNNAMED));
    fn shuffle(vector: Value, picks: &[i64]) -> Value = this.shuffle_two(vector, Value(LLVMGetPoison(vector.ty().0)), picks);
    fn shuffle_two(first: Value, second: Value, picks: &[i64]) -> Value = {
        let picks: Vec<Value> = picks.iter().map(|pick| this.module.integer(32).constant(*pick)).collect();
        Value(LLVMBuildShuffleVector(b, first.0, second.0, this.constant_vector(&picks).0, UNNAMED))
    };
    /// A copy of the instruction `model` with other operands, on vectors of `lanes` if that is not
    /// 0. Without `keep_promises`, it loses the flags that can make its result poison, such as
    /// `nsw`.
    fn clone_instruction(model: Value, operands: &[Value], lanes: i64, keep_promises: bool) -> Value =
        bridge::scoptile_build_like(b, model, operands.as_ptr(), operands.len() as u32, lanes as u32, keep_promises);

    fn node(operands: &[Metadata]) -> Metadata = Metadata(LLVMMDNodeInContext2(context, array(operands), operands.len()));
    /// A node that is never merged with an equal one. With `names_itself`, it is its own first
    /// operand, as a loop's metadata must be.
    fn distinct_node(operands: &[Metadata], names_itself: bool) -> Metadata = bridge::scoptile_distinct_node(context, operands.as_ptr(), operands.len() as u32, names_itself);
    /// An entry of a loop's metadata.
    fn hint(name: &str, operands: &[Metadata]) -> Metadata =
        this.node(&[&[Metadata(LLVMMDStringInContext2(context, name.as_ptr().cast(), name.len()))], operands].concat());
    fn as_metadata(constant: Value) -> Metadata = Metadata(LLVMValueAsMetadata(constant.0));
    fn attach(instruction: Value, kind: &str, node: Metadata) -> () =
        LLVMSetMetadata(instruction.0, LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32), LLVMMetadataAsValue(context, node.0));

    /// Moves the instruction and the rest of its block to a new block, and returns that.
    fn split_before(instruction: Value) -> Block = bridge::scoptile_split_before(instruction);
    /// Gives each use of `old` either `old` or one of `new`, by the path taken. It adds the phis
    /// for that.
    fn merge_definitions(old: Value, new: &[Value]) -> () = bridge::scoptile_merge_definitions(old, new.as_ptr(), new.len() as u32);
    /// Gives this function debug information of its own, and moves the locations that it took from
    /// `source` there.
    fn adopt_locations(source: Function, line: u32) -> () = bridge::scoptile_adopt_locations(this.function, source, line);
    /// Ties a call to the Windows `catch` or clean-up that it is in. The back end deletes it
    /// otherwise.
    fn join_funclet(call: Value) -> () = bridge::scoptile_join_funclet(call);
    /// Adds the function to the module's global destructors.
    fn run_at_exit(function: Function) -> () = bridge::scoptile_run_at_exit(function);
}

impl Builder {
    /// A builder at the end of the function's entry block.
    pub fn new(function: Function) -> Self {
        let module = function.module();
        // SAFETY: the context is live, and the function has a body.
        let (raw, entry) = unsafe {
            (
                LLVMCreateBuilderInContext(module.context()),
                Block(LLVMGetFirstBasicBlock(function.0)),
            )
        };
        let builder = Builder { raw, module, function };
        builder.enter(entry);
        builder
    }

    /// The type of all loop arithmetic.
    pub fn word(&self) -> Type {
        self.module.integer(64)
    }

    pub fn int(&self, value: i64) -> Value {
        self.word().constant(value)
    }

    /// The integers that are as wide as a pointer.
    pub fn size_type(&self) -> Type {
        self.module.integer(self.module.pointer_bits())
    }

    pub fn size(&self, value: i64) -> Value {
        self.size_type().constant(value)
    }

    pub fn c_int(&self, value: i64) -> Value {
        self.module.integer(32).constant(value)
    }

    pub fn address_of(&self, pointer: Value) -> Value {
        self.cast(Opcode::LLVMPtrToInt, pointer, self.size_type())
    }

    pub fn is_nonzero(&self, value: Value) -> Value {
        self.compare(Predicate::LLVMIntNE, value, value.ty().zero())
    }

    pub fn truth(&self, value: bool) -> Value {
        self.module.integer(1).constant(-i64::from(value))
    }

    pub fn offset(&self, address: Value, bytes: Value) -> Value {
        self.advance(address, self.module.integer(8), bytes)
    }

    pub fn lane(&self, vector: Value, index: i64) -> Value {
        self.lane_at(vector, self.int(index))
    }

    /// `value` in each of `lanes`, unless it is a vector already.
    pub fn splat(&self, value: Value, lanes: i64) -> Value {
        if self.lanes_of(value).is_some() {
            return value;
        }
        self.shuffle(
            self.with_lane(self.vector(value.ty(), lanes).zero(), 0, value),
            &vec![0; lanes as usize],
        )
    }

    /// The values, all as vectors if any is one.
    pub fn alike<const N: usize>(&self, values: [Value; N]) -> [Value; N] {
        values
            .iter()
            .find_map(|value| self.lanes_of(*value))
            .map_or(values, |lanes| values.map(|value| self.splat(value, lanes)))
    }

    /// `element`, or a vector of it if `model` is one.
    pub fn shaped_like(&self, model: Value, element: Type) -> Type {
        self.lanes_of(model).map_or(element, |lanes| self.vector(element, lanes))
    }

    /// Whether any lane of the mask is set.
    pub fn any(&self, mask: Value) -> Value {
        if self.lanes_of(mask).is_some() {
            self.intrinsic("vector.reduce.or", &[mask])
        } else {
            mask
        }
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        // SAFETY: the builder is ours.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}
