//! Safe wrappers for isl, the integer set library. No other module calls isl directly.
//!
//! isl answers a failure, a spent budget included, with a null object, and passes null on through
//! every later operation. These wrappers do the same: building an object never fails, and asking a
//! question about one returns a [`Result`]. Objects are immutable, and parameters are identified by
//! name.
//!
//! A few of isl's terms appear throughout scoptile:
//!
//! - A *piece* is one convex part of a set (a [`BasicSet`]), or one case of a piecewise-affine
//!   function (a [`PwAff`]). To *coalesce* is to merge pieces.
//! - A *division* (`div`) is an existential variable, such as `floor(i / 4)`.
//! - The *gist* of a set in a context is the set without the constraints that the context implies.
//! - A `plain_` test looks only at how an object is written. It is fast, but may miss a true
//!   answer.
//! - The *budget* is a limit on the operations that isl counts: allocations and simplex pivots.

mod affine;
mod alloc;
mod ast;
mod bindings;
mod coalesce;
pub mod expr;
mod ffi;
mod large;
mod meter;
mod point;
mod schedule;

pub use affine::{Constraint, Linear};
pub use ast::{AstBuild, AstExpr, AstNode, AstOp};
pub use bindings::*;
pub use schedule::{Band, Flow, Schedule, outermost_band};

use std::rc::Rc;

/// isl failed. [`Ctx::budget_spent`] tells a spent budget from any other cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("isl reported an error")]
pub struct Error;

pub type Result<T> = std::result::Result<T, Error>;

/// A kind of dimension, numbered as `isl_dim_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Dim {
    Param = 1,
    In = 2,
    /// The dimensions of a set, and the output of a map.
    Out = 3,
    Div = 4,
}

/// An isl context. Clones share it. Drop its objects first, or isl leaks it.
#[derive(Clone)]
pub struct Ctx(Rc<isl_rs::Context>);

impl Ctx {
    /// A context that allows `budget` operations; 0 means no limit.
    pub fn new(budget: u64) -> Self {
        let context = isl_rs::Context::alloc();
        let ctx = Ctx(Rc::new(context));
        ctx.renew(budget);
        ctx.configure();
        ctx
    }

    /// Whether any operation has failed. Results obtained since then must be thrown away.
    pub fn failed(&self) -> bool {
        self.0.last_error() != isl_rs::Error::None_
    }

    /// Forgets an earlier failure and allows `budget` more operations.
    pub fn renew(&self, budget: u64) {
        self.0.reset_error();
        self.0.reset_operations();
        self.charge_long_numbers_here();
        self.0.set_max_operations(budget);
    }

    /// The budget that was last granted, or `None` if there is no limit.
    pub fn budget(&self) -> Option<u64> {
        Some(self.0.get_max_operations()).filter(|budget| *budget != 0)
    }

    /// Whether no operation is left.
    pub fn budget_spent(&self) -> bool {
        // A later error may have replaced isl's quota error, so test whether an allocation still
        // works.
        self.0.get_max_operations() != 0 && self.val(0).to_i64().is_err()
    }

    /// About how many of the allowed operations are used. After a failure, they all count as used.
    pub fn spent(&self) -> u64 {
        let allowed = self.0.get_max_operations();
        if self.failed() || allowed == 0 {
            return allowed;
        }
        // isl does not reveal its count, only whether a limit allows one more operation. So this
        // is a binary search over the limit.
        let (mut low, mut high) = (0, allowed);
        while high - low > 1 {
            let middle = low.midpoint(high);
            self.0.set_max_operations(middle);
            if self.budget_spent() {
                low = middle;
            } else {
                high = middle;
            }
        }
        self.0.set_max_operations(allowed);
        self.0.reset_error();
        high
    }

    /// Whether the two are clones of one context.
    pub fn is(&self, other: &Ctx) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    fn raw(&self) -> ffi::Ptr {
        self.0.ptr as ffi::Ptr
    }
}

impl std::fmt::Debug for Ctx {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Ctx")
    }
}
