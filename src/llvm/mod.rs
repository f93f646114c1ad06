//! Everything that knows LLVM: the passes, detection, extraction, emission and remarks.

mod agenda;
mod analyses;
mod api;
mod bridge;
mod budget;
mod constants;
mod contraction;
mod copy;
mod detect;
mod directed;
mod driver;
mod effects;
mod emit;
mod entry;
mod exchange;
mod extract;
mod flow;
mod inclusive;
mod ir;
mod lifetimes;
#[cfg(test)]
mod oracle;
mod platform;
mod prepare;
mod printers;
mod remark;
mod session;
mod source;
mod variants;

pub use api::{Analysis, EmitError};
pub use inkwell;
