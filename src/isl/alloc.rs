//! Speeds isl up by replacing its `calloc` with `malloc` and a fill.
//!
//! isl gets most of its short-lived objects from `calloc`. Before version 2.41, glibc's `calloc`
//! does not take blocks from the thread's cache of freed ones. That cache then stays full, and both
//! `calloc` and `free` take their slow paths. The linker's `--wrap` option sends isl's calls here
//! instead.

use super::ffi::Ptr;

// The symbol is hidden because another library in the host process may wrap its own copy of isl.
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
