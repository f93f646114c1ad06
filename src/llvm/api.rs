//! scoptile as a library, for programs that hold their IR through inkwell.

use super::analyses::Analyses;
use super::bridge::{self, Opaque};
use super::budget::Account;
use super::copy::PrivateCopy;
use super::detect::{Found, Region};
use super::driver::{self, Model};
use super::emit::{Replacement, emit};
use super::ir::{Block, Function};
use crate::ast::{Program, lower};
use crate::check::CheckedPlan;
use crate::optimize::Target;
use crate::scop::{Rejection, Scop};
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::{AsValueRef, FunctionValue};
use itertools::Itertools;
use scoptile_formats::options::Options;
use std::ptr::null_mut;

/// The SCoPs of one function.
///
/// They are modelled on a private copy, so the function changes only in [`Analysis::emit`]. Until
/// then, leave it and the globals that it uses alone.
///
/// ```ignore
/// for analysis in Analysis::of_module(&module, None) {
///     let mut plans = vec![];
///     for scop in analysis.scops() {
///         let mut plan = Plan::new(scop)?;
///         plan.reorder(&[scop.ctx.map("{ Stmt_body[i, j] -> [j, i] }")])?;
///         plans.push(check(plan)?);
///     }
///     analysis.emit(&plans)?;
/// }
/// ```
pub struct Analysis<'a> {
    // Each field refers to those below it, and is dropped before them.
    found: Vec<Found<Option<Model>>>,
    pub(super) copy: PrivateCopy,
    managers: Managers,
    function: FunctionValue<'a>,
}

#[derive(Debug, thiserror::Error)]
pub enum EmitError {
    #[error("a plan is for no SCoP of this analysis, or two plans are for the same")]
    WrongScop,
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// What a host's pass manager would provide.
struct Managers(Opaque);

impl Drop for Managers {
    fn drop(&mut self) {
        // SAFETY: the managers are ours, and the copy that used them is gone.
        unsafe { bridge::scoptile_managers_free(self.0) }
    }
}

impl<'a> Analysis<'a> {
    /// `None` for a declaration, and for a function that takes the address of a block. Without a
    /// `machine`, [`Analysis::target`] knows nothing of the vector registers.
    pub fn of_function(
        function: FunctionValue<'a>,
        machine: Option<&'a TargetMachine>,
    ) -> Option<Self> {
        let own = Function(function.as_value_ref());
        if own.is_declaration() || own.blocks().into_iter().any(Block::address_is_taken) {
            return None;
        }
        let (machine, mut manager) =
            (machine.map_or(null_mut(), |machine| machine.as_mut_ptr().cast()), null_mut());
        // SAFETY: the machine is null or outlives the analysis. The bridge sets `manager`.
        let managers = Managers(unsafe { bridge::scoptile_managers_new(machine, &mut manager) });
        let copy = PrivateCopy::new(own, Analyses(manager));
        let account = Account::new(&Options::default());
        let found = driver::model(&copy, &own.name(), &account, 1, &|_| Ok(()), |_| Ok(()));
        Some(Analysis { found, copy, managers, function })
    }

    /// Analyses each function in turn, as the iterator reaches it.
    pub fn of_module(
        module: &'a Module<'_>,
        machine: Option<&'a TargetMachine>,
    ) -> impl Iterator<Item = Self> {
        // Collected first, so that the functions which `emit` adds are not among them.
        let functions: Vec<FunctionValue<'a>> = module.get_functions().collect();
        functions.into_iter().filter_map(move |function| Self::of_function(function, machine))
    }

    pub fn function(&self) -> FunctionValue<'a> {
        self.function
    }

    pub(super) fn models(&self) -> impl Iterator<Item = (&Region, &Model)> {
        self.found.iter().filter_map(|found| match found {
            Found::Modelled(region, Some(model)) => Some((region, model)),
            _ => None,
        })
    }

    /// In source order.
    pub fn scops(&self) -> impl Iterator<Item = &Scop> {
        self.models().map(|(_, model)| &model.scop)
    }

    /// The loops that are in no SCoP: the name of each one's header, and the reason.
    pub fn rejections(&self) -> impl Iterator<Item = (String, &Rejection)> {
        self.found.iter().filter_map(|found| match found {
            Found::Rejected(nest, why) => Some((nest.header().label(), why)),
            Found::Modelled(..) => None,
        })
    }

    /// The machine, as [`choose`](crate::optimize::choose) wants it.
    pub fn target(&self, options: &Options) -> Target {
        driver::target(Function(self.function.as_value_ref()), self.copy.analyses, options)
    }

    /// Puts each plan's loops in front of its SCoP's, behind a guard. On an error nothing changes.
    pub fn emit(mut self, plans: &[CheckedPlan]) -> Result<(), EmitError> {
        let programs = plans.iter().map(lower).collect::<Result<Vec<Program>, _>>()?;
        let mut nests = vec![];
        for found in &self.found {
            let Found::Modelled(region, Some(Model { scop, ties })) = found else { continue };
            let own = plans.iter().zip(&programs).filter(|(plan, _)| plan.scop().ctx.is(&scop.ctx));
            let own = own.at_most_one().map_err(|_| EmitError::WrongScop)?;
            nests.extend(own.map(|(plan, program)| Replacement {
                region,
                scop: plan.scop(),
                ties,
                program,
                trace: None,
            }));
        }
        if nests.len() < plans.len() {
            return Err(EmitError::WrongScop);
        }
        if !nests.is_empty() {
            let emitted = emit(&mut self.copy, &nests)?;
            self.keep();
            emitted.register();
        }
        Ok(())
    }

    /// Gives the function the copy's body.
    pub(super) fn keep(self) {
        self.copy.keep();
        drop(self.managers);
    }
}
