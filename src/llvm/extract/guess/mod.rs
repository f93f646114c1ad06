//! Guesses: what is usually so in programs, though the IR does not prove it.
//!
//! The rest of extraction states facts. Where the facts are not affine, it asks the guesses. A guess that
//! answers also records an assumption, which the guard tests. So a wrong guess costs the fast version,
//! and never a result.
//!
//! To add one, write a file here that implements one or two methods of [`Guess`], and list it in [`all`].

mod contiguous_descriptors;
mod equal_columns;
mod large_members;
mod named_quotients;
mod nonempty_loops;
mod single_wrap;
mod swapped_buffers;
mod unit_scales;
mod whole_chunks;
mod work_members;

use super::Extractor;
use super::accesses::PointerUse;
use super::bases::Address;
use super::expressions::ExprReader;
use crate::llvm::bindings::{Block, Scev, Value};
use crate::scev::{Condition, Expr, Invalid, InvariantId, Polynomial, Translator};
use crate::scop::{Access, Rejection};
use std::rc::Rc;

/// The guesses that one extraction may make, in the order in which they are asked. They hold what they
/// have guessed so far, so each extraction needs a new list.
pub struct Guesses(Rc<[Box<dyn Guess>]>);

fn all() -> Vec<Box<dyn Guess>> {
    vec![
        Box::new(swapped_buffers::SwappedBuffers::default()),
        Box::new(nonempty_loops::NonemptyLoops),
        Box::new(unit_scales::UnitScales::default()),
        Box::new(single_wrap::SingleWrap),
        Box::new(whole_chunks::WholeChunks),
        Box::new(equal_columns::EqualColumns),
        Box::new(large_members::LargeMembers),
        Box::new(contiguous_descriptors::ContiguousDescriptors),
    ]
}

impl Guesses {
    /// All but those with these names. [`IrMap::guesses`](super::IrMap::guesses) has the names that an
    /// earlier extraction used.
    pub fn without(names: &[&str]) -> Self {
        Guesses(all().into_iter().filter(|guess| !names.contains(&guess.name())).collect())
    }

    pub fn all() -> Self {
        Self::without(&[])
    }

    /// All, and the one that finds work arrays. Scripts and JSCoP files name whole objects, and so go without it.
    pub fn with_work_arrays() -> Self {
        let mut guesses = all();
        guesses.push(Box::new(work_members::WorkMembers));
        Guesses(guesses.into())
    }

    /// All, and those that only the optimiser wants. Printers, scripts and JSCoP files show the source's own
    /// parameters.
    pub fn for_speed() -> Self {
        let mut guesses = all();
        guesses.push(Box::new(work_members::WorkMembers));
        guesses.push(Box::new(named_quotients::NamedQuotients));
        Guesses(guesses.into())
    }

    pub(super) fn configured(&self, mut translator: Translator) -> Translator {
        self.0.iter().for_each(|guess| guess.configure(&mut translator));
        translator
    }
}

/// Each method is a point at which extraction asks. `None` leaves the matter to the next guess, and in
/// the end to the facts.
#[allow(unused_variables)]
pub(super) trait Guess {
    fn name(&self) -> &'static str;

    /// Sets how expressions are translated, before any is.
    fn configure(&self, translator: &mut Translator) {}

    /// What to use in place of an invariant, whose own expression is `leaf`.
    fn invariant(
        &self,
        reader: &mut ExprReader,
        id: InvariantId,
        leaf: &Expr,
    ) -> Option<Result<Expr, Invalid>> {
        None
    }

    /// An expression for a value of `width` bits that varies, and that ScalarEvolution does not see through.
    fn opaque_value(
        &self,
        reader: &mut ExprReader,
        value: Value,
        width: u32,
    ) -> Option<Result<Expr, Invalid>> {
        None
    }

    /// Other factors for a product.
    fn product(&self, reader: &mut ExprReader, factors: &[Expr]) -> Option<Vec<Expr>> {
        None
    }

    /// The unsigned quotient of `length` and `step`, rounded up.
    fn rounded_up(
        &self,
        reader: &mut ExprReader,
        length: &Expr,
        step: &Expr,
    ) -> Option<Result<Expr, Invalid>> {
        None
    }

    /// The unsigned minimum of `operands`, which were read from `sources`.
    fn minimum(
        &self,
        reader: &mut ExprReader,
        sources: &[Scev],
        operands: &[Expr],
    ) -> Option<Result<Expr, Invalid>> {
        None
    }

    /// An affine condition for an edge whose own is not.
    fn branch(&self, extractor: &mut Extractor, edge: &Edge) -> Option<Result<Condition, Invalid>> {
        None
    }

    /// The address at `offset` from a pointer `root` that varies, as used in the block `at`.
    fn varying_pointer(
        &self,
        extractor: &mut Extractor,
        root: Value,
        offset: Scev,
        at: Block,
    ) -> Option<Address> {
        None
    }

    /// For a pointer into an invariant object: the start of a part that is to be an array of its own, and
    /// the offset from there back to the object's start.
    fn member(
        &self,
        extractor: &mut Extractor,
        pointer: Value,
        at: Block,
    ) -> Option<(InvariantId, Expr)> {
        None
    }

    /// Like [`Guess::member`], for what only all `uses` of the region together suggest. It changes their addresses.
    fn members(&self, extractor: &mut Extractor, uses: &mut [PointerUse]) -> Option<()> {
        None
    }

    /// May rewrite the offsets of all accesses to one array, of which `first` is the first.
    fn offsets(
        &self,
        extractor: &mut Extractor,
        first: &PointerUse,
        offsets: &mut [Polynomial],
    ) -> Option<Result<(), Invalid>> {
        None
    }

    /// Refuses the region if its accesses contradict an earlier answer in a way that no guard would see.
    fn confirm(&self, accesses: &[(Value, Access)]) -> Result<(), Rejection> {
        Ok(())
    }
}

/// An edge whose condition scales a counter by a run-time value.
pub(super) struct Edge<'a> {
    pub from: Block,
    pub to: Block,
    pub condition: &'a Condition,
    /// Whether some edge from the same block leaves a loop.
    pub may_exit: bool,
}

impl Extractor<'_> {
    /// The first answer that a guess gives to `question`.
    pub(super) fn guess<T>(
        &mut self,
        mut question: impl FnMut(&dyn Guess, &mut Self) -> Option<T>,
    ) -> Option<T> {
        let guesses = self.guesses.0.clone();
        let (name, answer) =
            guesses.iter().find_map(|guess| Some((guess.name(), question(&**guess, self)?)))?;
        self.ir_map.guesses.insert(name);
        Some(answer)
    }

    pub(super) fn confirm_guesses(&self, accesses: &[(Value, Access)]) -> Result<(), Rejection> {
        self.guesses.0.iter().try_for_each(|guess| guess.confirm(accesses))
    }
}

impl ExprReader<'_, '_> {
    /// Like [`Extractor::guess`], in the middle of an expression.
    pub(super) fn guess<T>(
        &mut self,
        mut question: impl FnMut(&dyn Guess, &mut Self) -> Option<T>,
    ) -> Option<T> {
        let guesses = self.extractor.guesses.0.clone();
        let (name, answer) =
            guesses.iter().find_map(|guess| Some((guess.name(), question(&**guess, self)?)))?;
        self.extractor.ir_map.guesses.insert(name);
        Some(answer)
    }
}
