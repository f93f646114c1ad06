//! The functions of the C++ bridge, in the order of their files.

use super::analyses::{Loop, Scev};
use super::ir::{Block, Function, Metadata, Module, Type, Value};
use llvm_sys::prelude::{LLVMBuilderRef, LLVMContextRef, LLVMValueRef};
use std::ffi::{c_char, c_void};

pub type Opaque = *mut c_void;

#[repr(C)]
pub struct ScevParts {
    pub kind: i32,
    pub width: u32,
    pub size: u32,
    pub no_signed_wrap: bool,
    pub leaf: LLVMValueRef,
    pub over: Option<Loop>,
    pub operands: *const Scev,
    pub operand_count: usize,
}

unsafe extern "C" {
    pub fn scoptile_register_passes(builder: Opaque);
    pub fn scoptile_managers_new(machine: Opaque, manager: &mut Opaque) -> Opaque;
    pub fn scoptile_managers_free(managers: Opaque);
    pub fn scoptile_run_pipeline(function: Function, manager: Opaque, text: *const c_char) -> bool;

    pub fn scoptile_has_profile_counts(function: Function) -> bool;
    pub fn scoptile_profile_count(block: Block, manager: Opaque) -> u64;
    pub fn scoptile_is_cold_count(module: Module, count: u64) -> bool;

    pub fn scoptile_forget(function: Function, manager: Opaque);
    pub fn scoptile_loop_of(block: Block, manager: Opaque) -> Option<Loop>;
    pub fn scoptile_loop_parent(inner: Loop) -> Option<Loop>;
    pub fn scoptile_loop_header(of: Loop) -> Block;
    pub fn scoptile_loop_blocks(of: Loop, count: &mut usize) -> *const Block;
    pub fn scoptile_loop_location(of: Loop) -> Metadata;
    pub fn scoptile_loop_has_tag(of: Loop, tag: *const c_char) -> bool;
    pub fn scoptile_address_is_taken(block: Block) -> bool;
    pub fn scoptile_dominates(first: Block, second: Block, manager: Opaque) -> bool;
    pub fn scoptile_evolution(function: Function, manager: Opaque) -> Opaque;
    pub fn scoptile_scev(evolution: Opaque, value: Value, scope: Option<Loop>) -> Option<Scev>;
    pub fn scoptile_scev_exit_count(evolution: Opaque, of: Loop, exiting: Block) -> Option<Scev>;
    pub fn scoptile_scev_counter(evolution: Opaque, of: Loop, ty: Type) -> Scev;
    pub fn scoptile_scev_pointer_base(evolution: Opaque, pointer: Scev) -> Scev;
    pub fn scoptile_scev_pointer_offset(evolution: Opaque, pointer: Scev) -> Scev;
    pub fn scoptile_constant_trip_count(evolution: Opaque, of: Loop) -> u32;
    pub fn scoptile_max_trip_count(evolution: Opaque, of: Loop) -> u32;
    pub fn scoptile_scev_parts(evolution: Opaque, scev: Scev, parts: *mut ScevParts);
    pub fn scoptile_scev_signed_range(
        evolution: Opaque,
        scev: Scev,
        least: *mut Value,
        most: *mut Value,
    );
    pub fn scoptile_scev_text(scev: Scev) -> *mut c_char;
    pub fn scoptile_constant_words(constant: Value, words: &mut [u64; 2]) -> bool;
    pub fn scoptile_case_value(switch: Value, index: u32) -> Value;
    pub fn scoptile_objects_may_alias(
        function: Function,
        manager: Opaque,
        first: Value,
        second: Value,
    ) -> bool;
    pub fn scoptile_may_clobber(writer: Value, load: Value, manager: Opaque) -> bool;
    pub fn scoptile_underlying_object(pointer: Value) -> Value;
    pub fn scoptile_is_identified_object(object: Value) -> bool;
    pub fn scoptile_is_speculatable(instruction: Value) -> bool;
    pub fn scoptile_touches_memory(instruction: Value) -> bool;
    pub fn scoptile_may_write(instruction: Value) -> bool;
    pub fn scoptile_always_continues(instruction: Value) -> bool;
    pub fn scoptile_is_convergent(call: Value) -> bool;
    pub fn scoptile_has_vector_form(call: Value) -> bool;
    pub fn scoptile_stays_scalar(call: Value, argument: u32) -> bool;
    pub fn scoptile_is_library_call(call: Value, manager: Opaque) -> bool;
    pub fn scoptile_may_derive_from_global(pointer: Value) -> bool;
    pub fn scoptile_local_bytes(local: Value) -> u64;
    pub fn scoptile_demangle(name: *const c_char) -> *mut c_char;
    pub fn scoptile_operand_text(value: Value) -> *mut c_char;
    pub fn scoptile_declares(function: Function, name: *const c_char) -> bool;
    pub fn scoptile_variables_holding(value: Value) -> *mut c_char;
    pub fn scoptile_variables_loaded(value: Value) -> *mut c_char;
    pub fn scoptile_debug_values(
        instruction: Value,
        list: *mut c_void,
        found: unsafe extern "C" fn(list: *mut c_void, name: *const c_char, assigned: Value),
    );
    pub fn scoptile_variables_around(
        pointer: Value,
        offset: i64,
        function: Function,
        is_fortran: bool,
    ) -> *mut c_char;
    pub fn scoptile_accessed_type(access: Value) -> *mut c_char;
    pub fn scoptile_remarks_wanted(function: Function) -> bool;
    pub fn scoptile_remark(
        function: Function,
        kind: i32,
        name: *const c_char,
        at: Metadata,
        text: *const c_char,
    );
    pub fn scoptile_strip_constant_offsets(
        pointer: Value,
        module: Module,
        bytes: &mut i64,
    ) -> Value;
    pub fn scoptile_warning(function: Function, text: *const c_char);
    pub fn scoptile_error(module: Module, text: *const c_char);

    pub fn scoptile_copy_new(function: Function, copy: &mut Function) -> Opaque;
    pub fn scoptile_copy_of(copy: Opaque, original: Value) -> LLVMValueRef;
    pub fn scoptile_copy_another(copy: Opaque, function: Function) -> Function;
    pub fn scoptile_can_inline(call: Value, callee: Function) -> bool;
    pub fn scoptile_inline(call: Value, clone: Function);
    pub fn scoptile_copy_keep(copy: Opaque);
    pub fn scoptile_copy_free(copy: Opaque);

    pub fn scoptile_scev_expand(evolution: Opaque, scev: Scev, before: Value) -> Value;
    pub fn scoptile_scev_is_ready(evolution: Opaque, scev: Scev, of: Loop, before: Value) -> bool;
    pub fn scoptile_copy_blocks(of: Loop, exiting: Block, manager: Opaque, copies: *mut Block);
    pub fn scoptile_unroll_fully(of: Loop, count: u32, manager: Opaque) -> bool;
    pub fn scoptile_tag_loop(of: Loop, tag: *const c_char, number: u32);
    pub fn scoptile_untag_loop(of: Loop, tag: *const c_char);
    pub fn scoptile_split_before(instruction: Value) -> Block;
    pub fn scoptile_merge_definitions(old: Value, new: *const Value, count: u32);
    pub fn scoptile_build_like(
        builder: LLVMBuilderRef,
        model: Value,
        operands: *const Value,
        count: u32,
        lanes: u32,
        keep_promises: bool,
    ) -> Value;
    pub fn scoptile_build_masked_load(
        builder: LLVMBuilderRef,
        ty: Type,
        address: Value,
        alignment: u32,
        mask: Value,
    ) -> Value;
    pub fn scoptile_build_masked_store(
        builder: LLVMBuilderRef,
        stored: Value,
        address: Value,
        alignment: u32,
        mask: Value,
    ) -> Value;
    pub fn scoptile_distinct_node(
        context: LLVMContextRef,
        operands: *const Metadata,
        count: u32,
        names_itself: bool,
    ) -> Metadata;
    pub fn scoptile_adopt_locations(new: Function, source: Function, line: u32);
    pub fn scoptile_extend_ints(call: Value);
    pub fn scoptile_join_funclet(call: Value);
    pub fn scoptile_keeps_no_pointer(function: Function, index: u32, only_reads: bool);
    pub fn scoptile_run_at_exit(function: Function);

    pub fn scoptile_vector_registers(
        function: Function,
        manager: Opaque,
        bits: &mut u32,
        count: &mut u32,
    );
    pub fn scoptile_has_feature(function: Function, feature: *const c_char) -> bool;
    pub fn scoptile_can_assemble(module: Module) -> bool;
    pub fn scoptile_has_fused_multiply_add(function: Function, manager: Opaque, ty: Type) -> bool;
    pub fn scoptile_has_ordered_reductions(function: Function, manager: Opaque) -> bool;
    pub fn scoptile_vectors_round_differently(function: Function, manager: Opaque) -> bool;
    pub fn scoptile_has_vector_library_form(call: Value, manager: Opaque) -> bool;
    pub fn scoptile_has_hosted_library(function: Function, manager: Opaque) -> bool;
}
