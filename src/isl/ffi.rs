//! How Rust values cross into isl, and the macros that declare objects and their methods.
//!
//! isl-rs builds and links isl and owns the context. Its objects cannot be cloned and treat null as
//! fatal, which a budget makes routine, so the object wrappers are declared here.

use super::{Ctx, Dim, Error, Result};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

pub type Ptr = *mut c_void;

/// An argument of an isl function.
pub trait Arg: Sized {
    type Raw;
    /// Passes the argument to a parameter that isl only borrows, marked `__isl_keep` in its
    /// headers.
    fn lend(self) -> Self::Raw;
    /// Passes it to a parameter that isl consumes, marked `__isl_take`. An object hands over a new
    /// reference, so the Rust value stays usable.
    fn give(self) -> Self::Raw {
        self.lend()
    }
}

/// The result of an isl function.
pub trait Ret {
    type Raw;
    /// # Safety
    /// `raw` is what an isl function of this result type has just returned.
    unsafe fn adopt(raw: Self::Raw) -> Self;
}

macro_rules! plain_arguments {
    ($($rust:ty => $raw:ty),*) => {$(
        impl Arg for $rust {
            type Raw = $raw;
            fn lend(self) -> $raw {
                self as $raw
            }
        }
    )*};
}
plain_arguments!(usize => c_uint, i32 => c_int, Dim => c_int);

impl Arg for &Ctx {
    type Raw = Ptr;
    fn lend(self) -> Ptr {
        self.raw()
    }
}

impl Arg for &CStr {
    type Raw = *const c_char;
    fn lend(self) -> *const c_char {
        self.as_ptr()
    }
}

impl Ret for Result<bool> {
    type Raw = c_int;
    unsafe fn adopt(raw: c_int) -> Self {
        if raw < 0 { Err(Error) } else { Ok(raw != 0) }
    }
}

impl Ret for Result<usize> {
    type Raw = c_int;
    unsafe fn adopt(raw: c_int) -> Self {
        usize::try_from(raw).map_err(|_| Error)
    }
}

/// A string that isl still owns, such as a name. It is copied.
impl Ret for Result<String> {
    type Raw = *const c_char;
    unsafe fn adopt(raw: *const c_char) -> Self {
        if raw.is_null() {
            return Err(Error);
        }
        // SAFETY: isl returns null or a terminated string that outlives this call.
        Ok(unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned())
    }
}

/// Declares a reference-counted isl type, which may be null.
macro_rules! object {
    ($(#[$doc:meta])* $name:ident, $copy:ident, $free:ident $(, $to_str:ident)?) => {
        $(#[$doc])*
        pub struct $name(pub(super) $crate::isl::ffi::Ptr);

        const _: () = {
            use $crate::isl::ffi::{Arg, Ptr, Ret};
            unsafe extern "C" {
                fn $copy(object: Ptr) -> Ptr;
                fn $free(object: Ptr) -> Ptr;
            }
            impl Clone for $name {
                fn clone(&self) -> Self {
                    Self(self.give())
                }
            }
            impl Drop for $name {
                fn drop(&mut self) {
                    // SAFETY: the wrapper owns one reference, and isl accepts null.
                    unsafe { $free(self.0) };
                }
            }
            impl Arg for &$name {
                type Raw = Ptr;
                fn lend(self) -> Ptr {
                    self.0
                }
                fn give(self) -> Ptr {
                    // SAFETY: the object is live or null, and isl accepts null.
                    unsafe { $copy(self.0) }
                }
            }
            impl Ret for $name {
                type Raw = Ptr;
                unsafe fn adopt(raw: Ptr) -> Self {
                    Self(raw)
                }
            }
            $(
                unsafe extern "C" {
                    fn $to_str(object: Ptr) -> *mut std::ffi::c_char;
                    fn free(memory: Ptr);
                }
                impl std::fmt::Display for $name {
                    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        // SAFETY: isl returns null or a string from malloc, which we then own.
                        let text = unsafe {
                            let raw = $to_str(self.0);
                            let text = <$crate::isl::Result<String>>::adopt(raw);
                            free(raw.cast());
                            text
                        };
                        f.write_str(text.as_deref().unwrap_or("<isl error>"))
                    }
                }
                impl std::fmt::Debug for $name {
                    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        std::fmt::Display::fmt(self, f)
                    }
                }
            )?
        };
    };
}

/// Declares methods, one per line. Under `give` go the isl functions that consume all their object
/// arguments, and under `lend` those that only borrow them.
macro_rules! methods {
    ($owner:ident, $mode:ident:
     $($visibility:vis fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty = $symbol:ident;)*) => {
        impl $owner {$(
            #[doc = concat!("`", stringify!($symbol), "`")]
            #[must_use = "isl objects are immutable"]
            $visibility fn $name(&self $(, $arg: $type)*) -> $ret {
                use $crate::isl::ffi::{Arg, Ptr, Ret};
                // The declaration sits inside the method so that its types follow the signature.
                #[allow(clashing_extern_declarations)]
                unsafe extern "C" {
                    fn $symbol(this: Ptr $(, $arg: <$type as Arg>::Raw)*) -> <$ret as Ret>::Raw;
                }
                // SAFETY: the signature and ownership match isl's header, and isl accepts null.
                unsafe { <$ret as Ret>::adopt($symbol(self.$mode() $(, $arg.$mode())*)) }
            }
        )*}
    };
}

pub(super) use {methods, object};
