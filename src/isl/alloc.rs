//! Lets isl reuse the memory that it has just freed.
//!
//! isl gets most of its short-lived objects from `calloc`. Before version 2.41, glibc's `calloc` ignores the
//! thread's cache of freed blocks, so that cache stays full, and both it and `free` take their slow paths.
//! The linker's `--wrap` sends isl here instead.

use super::ffi::Ptr;

// Another library in the host may wrap its own isl.
std::arch::global_asm!(".hidden __wrap_isl_calloc_or_die");

unsafe extern "C" {
    fn isl_malloc_or_die(ctx: Ptr, bytes: usize) -> *mut u8;
}

/// # Safety
/// `ctx` is live or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_isl_calloc_or_die(ctx: Ptr, count: usize, size: usize) -> *mut u8 {
    // No allocator can grant the saturated size, so an overflow fails as it does in `calloc`.
    let bytes = count.saturating_mul(size);
    // SAFETY: by the contract. A block that is not null has that many bytes.
    unsafe {
        let block = isl_malloc_or_die(ctx, bytes);
        if !block.is_null() {
            block.write_bytes(0, bytes);
        }
        block
    }
}
