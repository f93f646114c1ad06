//! Canonicalisation: the private copy of a function, which is modelled in its place.
//!
//! The model needs loops in a simple form, and a function in which nothing is transformed must come out
//! of the compiler unchanged. So all rewriting happens on a copy in a scratch module. The copy replaces
//! the function only once it has a fast version, and its loops then are the fallback.

mod early_allocations;
mod fixed_arrays;
mod flat_loops;
mod for_speed;
mod inclusive_ranges;
mod merged_stores;
mod names;
mod originals;
mod scoped_arrays;
mod thawing;
mod tiny_loops;

pub use flat_loops::{loop_over_rows, may_walk_grid, skip_rows};
pub use for_speed::prepare_for_speed;

use crate::llvm::bindings::{Analyses, Function, ScratchModule, Value};
use std::collections::HashMap;

/// Loops are not rotated, and `indvars` is left out: the copy also becomes the fallback, which must
/// compile as the original would have.
const CANONICALISE: &str = "sroa,early-cse<memssa>,jump-threading,instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify";

/// A canonicalised clone of a function. Dropping it leaves the original and its module exactly as
/// they were.
pub struct PrivateCopy {
    module: ScratchModule,
    pub original: Function,
    /// The clone.
    pub function: Function,
    pub analyses: Analyses,
    /// Whether only the optimiser is going to see its models. Stored scripts and JSCoP files name regions,
    /// statements and accesses, so for them these must stay as they are.
    pub is_for_speed: bool,
    /// Functions of the scratch module, whose analyses must not outlive them.
    functions: Vec<Function>,
    /// For each instruction, the name of the input's block that it came from.
    pub origins: HashMap<Value, String>,
    /// The function's instruction for each clone, as they were before canonicalisation.
    cloned_from: HashMap<Value, Value>,
    /// The input's unnamed values, such as `%7`. Their counterparts have that number as a name for
    /// messages, and lose it again in [`PrivateCopy::keep`].
    numbered: Vec<Value>,
}

impl PrivateCopy {
    /// A copy with all the source's loops, apart from tiny ones over local arrays.
    pub fn new(original: Function, analyses: Analyses) -> Self {
        Self::with(original, analyses, false)
    }

    /// With `every_loop`, even tiny loops stay, since a script counts them.
    pub fn with(original: Function, analyses: Analyses, every_loop: bool) -> Self {
        let (module, function) = ScratchModule::with_clone_of(original);
        let mut copy = PrivateCopy {
            module,
            original,
            function,
            analyses,
            is_for_speed: false,
            functions: vec![function],
            origins: HashMap::new(),
            cloned_from: function.instructions().zip(original.instructions()).collect(),
            numbered: vec![],
        };
        analyses.run(function, CANONICALISE);
        inclusive_ranges::straighten_counters(function, analyses);
        analyses.invalidate(function);
        if !every_loop {
            copy.unroll_tiny_loops(false);
        }
        copy.separate_merged_stores();
        copy.restore_names();
        copy
    }

    /// Replaces each call by the body of its callee. `prepare` may change a clone of that first.
    pub fn inline(&mut self, calls: &[(Value, Function)], prepare: impl Fn(Function)) {
        self.analyses.invalidate(self.function);
        for (call, callee) in calls {
            self.module.inline(*call, *callee, |clone| {
                prepare(clone);
                self.analyses.invalidate(clone);
            });
        }
        self.analyses.run(self.function, CANONICALISE);
    }

    /// Registers a function that was added to the scratch module, so that its analyses are cleared
    /// with the copy's.
    pub fn register_function(&mut self, added: Function) {
        self.functions.push(added);
    }

    /// Gives the original the copy's body. This cannot fail.
    pub fn replace_original(mut self) {
        self.numbered
            .iter()
            .filter_map(|original| self.module.counterpart(*original))
            .for_each(|copied| copied.rename(""));
        self.functions
            .drain(..)
            .chain([self.original])
            .for_each(|function| self.analyses.invalidate(function));
        self.module.move_into_original();
    }
}

impl Drop for PrivateCopy {
    fn drop(&mut self) {
        self.functions.iter().for_each(|function| self.analyses.invalidate(*function));
    }
}
