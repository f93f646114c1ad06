//! What a pass manager calls: the plugin's entry points, and the state of a pass over one module.

mod annotations;
mod eligibility;
mod entry;
mod session;
