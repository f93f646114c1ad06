//! The first two stages: detection finds the regions, and extraction builds a SCoP of each.

use crate::check::check_widening;
use crate::isl::Ctx;
use crate::llvm::bindings::Loop;
use crate::llvm::budget::Account;
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::classify::effects::is_held_back_by_errno;
use crate::llvm::detect::control_flow::ControlFlow;
use crate::llvm::detect::{Detected, Region, detect, detect_inside};
use crate::llvm::extract::{Guesses, IrMap, extract, limit_length, summarise};
use crate::optimize::{LEAST_WORK, Widening};
use crate::scop::{Observed, Reason, Rejection, Scop};
use crate::target::{Extension, Target};
use scoptile_formats::options::Options;

/// A SCoP, with the IR that it stands for.
pub struct Model {
    pub ir_map: IrMap,
    pub scop: Scop,
}

/// A region has no model if it is too shallow or too small to be worth one.
pub type Regions = Vec<Detected<Option<Model>>>;

/// Models the regions of one function.
///
/// A region that one of the two tests refuses is split, so that the loops inside it still get their turn.
pub struct Modeller<'a> {
    pub copy: &'a PrivateCopy,
    /// How many loops must lie inside each other for a region to be modelled, unless `errno` holds one back.
    pub least_depth: usize,
    pub guesses: fn() -> Guesses,
    pub accepts_region: &'a dyn Fn(&Region) -> Result<(), Rejection>,
    pub accepts_scop: fn(&Scop) -> Result<(), Rejection>,
    pub observed: &'a dyn Fn(&Region) -> Observed,
    /// If set, a nest that is too long for a SCoP gets a summary, provided that its lanes pay on this target.
    pub widens_for: Option<(&'a Target, &'a Options)>,
}

impl<'a> Modeller<'a> {
    /// Takes every region that can be modelled, single loops too.
    pub fn of_all(copy: &'a PrivateCopy) -> Self {
        Modeller {
            copy,
            least_depth: 1,
            guesses: Guesses::all,
            accepts_region: &|_| Ok(()),
            accepts_scop: |_| Ok(()),
            observed: &|_| Observed::default(),
            widens_for: None,
        }
    }

    /// Like [`Modeller::of_all`], where a work array that is declared in a loop, or is a member of a struct, is an
    /// array like any other. The copy's arrays move out of their loops for that.
    pub fn with_work_arrays(copy: &'a PrivateCopy) -> Self {
        copy.hoist_scoped_arrays();
        Modeller { guesses: Guesses::with_work_arrays, ..Modeller::of_all(copy) }
    }

    /// The largest regions, in source order.
    pub fn regions(&self, account: &Account) -> Regions {
        let flow = ControlFlow::of(self.copy);
        detect(&flow, |region| self.model(&flow, region, account))
    }

    /// The single nests inside a region that was too costly as a whole.
    pub fn parts_of(&self, whole: &Region, account: &Account) -> Regions {
        let flow = ControlFlow::of(self.copy);
        detect_inside(&flow, whole, |region| self.model(&flow, region, account))
    }

    fn model(
        &self,
        flow: &ControlFlow,
        region: &Region,
        account: &Account,
    ) -> Result<Option<Model>, Rejection> {
        let is_held_back = |inner: &Loop| is_held_back_by_errno(self.copy.analyses, *inner);
        if region.depth() < self.least_depth && !region.loops.iter().any(is_held_back) {
            region.require_reducible(flow)?;
            let is_long = region.parent.is_some() && limit_length(flow, region).is_err();
            return Ok(is_long.then(|| self.summary(flow, region, account)).flatten());
        }
        if self.least_depth > 1 && self.is_tiny(region) {
            return Ok(None);
        }
        (self.accepts_region)(region)?;
        let ctx = Ctx::new(0);
        let extracted = account.spend(&ctx, 1.0, false, || {
            let (scop, ir_map) =
                extract(flow, region, &self.copy.original.name(), &ctx, (self.guesses)())?;
            let scop = Scop { observed: (self.observed)(region), ..scop };
            (self.accepts_scop)(&scop).map(|()| Model { ir_map, scop })
        });
        match extracted {
            Err(why @ Rejection { reason: Reason::Limit { .. }, .. }) => {
                self.summary(flow, region, account).map(Some).ok_or(why)
            }
            model => model.map(Some),
        }
    }

    /// The summary of a nest, if its outermost loop can run in lanes and gains by that. If not, the loops inside
    /// it are to get their turn.
    fn summary(&self, flow: &ControlFlow, region: &Region, account: &Account) -> Option<Model> {
        let ((target, options), ctx) = (self.widens_for?, Ctx::new(0));
        (self.accepts_region)(region).ok()?;
        let summarised = account.spend(&ctx, 1.0, false, || {
            let (scop, ir_map) = summarise(flow, region, &self.copy.original.name(), &ctx)?;
            (self.accepts_scop)(&scop)?;
            let valid = Scop { context: scop.valid_context()?, ..scop.clone() };
            let summary = scop.summary.as_ref().ok_or(Reason::TooComplex)?;
            if let Err(why) = check_widening(&valid, summary) {
                log::debug!("no lanes: {why}");
                return Ok(None);
            }
            let usual = target.with(Extension::Avx2).unwrap_or(target.clone());
            Ok(Widening::of(&scop, summary, &usual, options)?.map(|_| Model { ir_map, scop }))
        });
        summarised.inspect_err(|why| log::debug!("no summary: {why}")).ok()?
    }

    /// Whether constant trip counts keep every statement below the size from which any plan pays.
    fn is_tiny(&self, region: &Region) -> bool {
        let evolution = self.copy.analyses.evolution(self.copy.function);
        region.loops.iter().all(|inner| {
            let around = inner.ancestry().take(region.depth_of(*inner));
            let work: f64 =
                around.map(|outer| f64::from(evolution.constant_trip_count(outer))).product();
            // An unknown count is 0.
            (1.0..LEAST_WORK as f64).contains(&work)
        })
    }
}
