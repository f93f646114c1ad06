//! scoptile as a library, for programs that hold their IR through inkwell.

use super::bindings::{Block, Function, Managers};
use super::budget::Account;
use super::canonical::PrivateCopy;
use super::detect::{Detected, Region};
use super::driver::{Chosen, FastVersion, Model, Modeller, Regions, install};
use super::host::target_of;
use crate::ast::lower;
use crate::check::CheckedPlan;
use crate::optimize::Target;
use crate::scop::{Rejection, Scop};
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::{AsValueRef, FunctionValue};
use itertools::Itertools;
use scoptile_formats::options::Options;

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
    found: Regions,
    pub(super) copy: PrivateCopy,
    managers: Managers<'a>,
    function: FunctionValue<'a>,
}

#[derive(Debug, thiserror::Error)]
pub enum EmitError {
    #[error("a plan is for no SCoP of this analysis, or two plans are for the same")]
    WrongScop,
    #[error(transparent)]
    Rejected(#[from] Rejection),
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
        let managers = Managers::new(machine);
        let copy = PrivateCopy::new(own, managers.analyses);
        let found = Modeller::of_all(&copy).regions(&Account::new(&Options::default()));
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
            Detected::Modelled(region, Some(model)) => Some((region, model)),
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
            Detected::Rejected(nest, why) => Some((nest.header().label(), why)),
            Detected::Modelled(..) => None,
        })
    }

    /// The machine, as [`choose`](crate::optimize::choose) wants it.
    pub fn target(&self, options: &Options) -> Target {
        target_of(self.copy.original, self.managers.analyses, options)
    }

    /// Puts each plan's loops in front of its SCoP's, behind a guard. On an error nothing changes.
    pub fn emit(self, plans: &[CheckedPlan]) -> Result<(), EmitError> {
        let mut chosen = vec![];
        for found in &self.found {
            let Detected::Modelled(region, Some(Model { scop, ir_map })) = found else { continue };
            let for_scop = plans.iter().filter(|plan| plan.scop().ctx.is(&scop.ctx));
            if let Some(plan) = for_scop.at_most_one().map_err(|_| EmitError::WrongScop)? {
                let fast = FastVersion { plan: plan.clone(), program: lower(plan)? };
                chosen.push(Chosen { region, ir_map, fast: vec![fast] });
            }
        }
        if chosen.len() < plans.len() {
            return Err(EmitError::WrongScop);
        }
        if !chosen.is_empty() {
            install(self.copy, &chosen, &Default::default())?;
        }
        Ok(())
    }
}
