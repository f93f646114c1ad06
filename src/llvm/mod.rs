//! Everything that knows LLVM: the passes, detection, extraction, emission and remarks.

mod analyses;
mod bridge;
mod copy;
mod detect;
mod directed;
mod driver;
mod effects;
mod emit;
mod entry;
mod extract;
mod flow;
mod ir;
mod printers;
mod remark;
mod session;
