//! What a fast version must not disturb in the program around it, though no dependence says so: the
//! last bits of floating-point results, and the size of the stack frame.

mod constants;
pub mod contraction;
pub mod lifetimes;
mod shapes;

pub use constants::may_be_unrolled;

use crate::llvm::bindings::{Analyses, Function, Opcode};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::Region;
use crate::scop::Rejection;
use constants::{Callers, Constants};
use contraction::Forecast;
use scoptile_formats::options::{Contract, Options};

/// Whether inlining may give the function's loops a few iterations, which LLVM would unroll. A fast version makes
/// the function larger, and the inliner might then pass it over. Unrolling also decides which products meet which sums.
pub fn may_get_short_loops(function: Function, analyses: Analyses) -> bool {
    Constants::new(function, analyses, Callers::MayInline).receives_small_integer()
}

/// Refuses the regions of one function whose fast version would change rounding or grow the frame.
pub struct Preservation {
    /// `None` if the option `contract` allows results to differ in their last bits.
    rounding: Option<Forecast>,
}

impl Preservation {
    pub fn new(copy: &PrivateCopy, options: &Options) -> Self {
        Preservation { rounding: (options.contract == Contract::Same).then(|| Forecast::new(copy)) }
    }

    pub fn allows(&self, region: &Region) -> Result<(), Rejection> {
        self.rounding.iter().try_for_each(|forecast| forecast.check(region))?;
        Ok(lifetimes::keeps_frame(region)?)
    }

    /// Whether every version of an allowed region gives the same bits. Only then may timing choose between
    /// them, since a program must give the same output on every run.
    pub fn fixes_all_bits(&self, region: &Region) -> bool {
        region.instructions().all(|operation| {
            let computes = operation.ty().holds_floats() || operation.is(Opcode::LLVMFCmp);
            !computes || self.rounding.is_some() && !operation.has_relaxed_bits()
        })
    }
}
