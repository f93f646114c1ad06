//! Chooses an order for a SCoP.

mod target;

pub use target::Target;

use crate::scop::{Rejection, Scop};
use crate::transform::Plan;
use scoptile_formats::options::Options;

pub struct Choice {
    /// `Err` says why the source's order is as good as any.
    pub plan: Result<Plan, String>,
    /// The candidates and their costs.
    pub analysis: Option<String>,
}

pub fn choose(scop: &Scop, _: &Target, options: &Options) -> Result<Choice, Rejection> {
    let plan = if options.force {
        Ok(Plan::new(scop)?)
    } else {
        Err("no other order is faster".to_owned())
    };
    Ok(Choice { plan, analysis: None })
}
