//! Charges the budget for work that isl does not count.
//!
//! isl counts a simplex pivot as one operation, however many rows its tableau has and however long
//! its numbers are. The cutting planes of an integer search make both grow without limit, and then
//! even a small budget lasts for hours.
//!
//! A pivot divides each row by its greatest common divisor. So the linker's `--wrap` option sends
//! two functions here: the one that normalises a row, and the one that finds the greatest common
//! divisor of long numbers. Each charges for its work and then calls the real function.

use super::Ctx;
use super::ffi::Ptr;
use std::cell::RefCell;
use std::ffi::{c_int, c_uint};
use std::rc::{Rc, Weak};

/// Numbers of up to this many bits cost nothing extra. That covers the limits of 64-bit types,
/// multiplied by small factors.
const FREE_BITS: i64 = 96;
/// Updating and reducing even a short row takes as long as this many usual operations.
const OPERATIONS_PER_ROW: c_uint = 2;
/// A pivot updates this many entries of a row in the time of a usual operation.
const ENTRIES_PER_OPERATION: c_uint = 16;

thread_local! {
    /// The context whose budget pays for long numbers. isl's numbers do not point to their context,
    /// so it has to be kept here.
    static PAYER: RefCell<Weak<isl_rs::Context>> = const { RefCell::new(Weak::new()) };
}

// A program that uses the Rust API may be linked without `--wrap`. The `__real_` symbols do not
// exist then, and are never called, so they are weak.
std::arch::global_asm!(".weak __real_isl_seq_normalize", ".weak __real_isl_impz_gcd");
// The symbols are hidden because another library in the host process may wrap its own copy of isl.
std::arch::global_asm!(".hidden __wrap_isl_seq_normalize", ".hidden __wrap_isl_impz_gcd");

unsafe extern "C" {
    fn __real_isl_seq_normalize(ctx: Ptr, row: Ptr, length: c_uint);
    fn __real_isl_impz_gcd(result: Ptr, first: Ptr, second: Ptr);
    fn isl_mp_int_count_bits(number: Ptr) -> c_int;
    fn isl_ctx_next_operation(ctx: Ptr) -> c_int;
}

impl Ctx {
    /// Makes this the context that pays for the thread's long numbers.
    pub(super) fn charge_long_numbers_here(&self) {
        PAYER.set(Rc::downgrade(&self.0));
    }
}

/// Counts `operations` against the budget, and stops early once that is spent.
///
/// # Safety
/// `ctx` is live.
unsafe fn charge(ctx: Ptr, operations: i64) {
    // SAFETY: by the contract. Once the budget is spent, isl's own next operation fails too.
    let _ = (0..operations).find(|_| unsafe { isl_ctx_next_operation(ctx) } < 0);
}

/// # Safety
/// As for `isl_seq_normalize`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_isl_seq_normalize(ctx: Ptr, row: Ptr, length: c_uint) {
    // SAFETY: the arguments are isl's own.
    unsafe {
        charge(ctx, (OPERATIONS_PER_ROW + length / ENTRIES_PER_OPERATION).into());
        __real_isl_seq_normalize(ctx, row, length);
    }
}

/// # Safety
/// As for `isl_impz_gcd`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_isl_impz_gcd(result: Ptr, first: Ptr, second: Ptr) {
    // SAFETY: the arguments are isl's own, and the payer is kept alive while it is charged.
    unsafe {
        let bits = i64::from(isl_mp_int_count_bits(first).max(isl_mp_int_count_bits(second)));
        if bits > FREE_BITS
            && let Ok(Some(payer)) = PAYER.try_with(|payer| payer.borrow().upgrade())
        {
            // isl's big-number library, imath, takes a step for each bit, and each step passes over
            // the whole number. So the cost is quadratic.
            charge(payer.ptr as Ptr, bits / 8 + bits * bits / 4096);
        }
        __real_isl_impz_gcd(result, first, second);
    }
}

#[cfg(test)]
mod tests {
    use crate::isl::Ctx;

    #[test]
    fn long_numbers_cost_more_and_keep_their_value() {
        let quotient = |digits: usize| {
            let (ctx, zeros) = (Ctx::new(1_000_000), "0".repeat(digits));
            let set = ctx.set(&format!("{{ [i] : 0 <= 6{zeros}i <= 45{zeros} }}"));
            (set.dim_max_val(0).to_i64().unwrap(), ctx.spent())
        };
        let (short, long) = (quotient(1), quotient(1000));
        assert_eq!((short.0, long.0), (Some(7), Some(7)));
        assert!(long.1 > short.1 + 2000, "{short:?} {long:?}");
    }
}
