//! Swaps the two outermost loops of each SCoP where the checker allows it, and prints the new IR.
//!
//!     clang -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm examples/rows.c
//!     cargo run --release --features link-llvm --example schedule rows.ll

use scoptile::check::check;
use scoptile::isl::Map;
use scoptile::llvm::Analysis;
use scoptile::llvm::inkwell::{context::Context, memory_buffer::MemoryBuffer};
use scoptile::scop::Statement;
use scoptile::transform::Plan;
use std::{env, error::Error, path::Path};

/// The statement's counters as its time, the second first. Equal times keep the source's order.
fn swapped(statement: &Statement) -> Map {
    let mut time: Vec<_> = (0..statement.depth()).map(|depth| statement.counter(depth)).collect();
    if time.len() > 1 {
        time.swap(0, 1);
    }
    statement.domain.map_by(&time)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: schedule FILE.ll")?;
    let context = Context::create();
    let module =
        context.create_module_from_ir(MemoryBuffer::create_from_file(Path::new(&path))?)?;
    module.verify()?;
    for analysis in Analysis::of_module(&module, None) {
        let mut plans = vec![];
        for scop in analysis.scops().filter(|scop| scop.depth() > 1) {
            let mut plan = Plan::new(scop)?;
            plan.reorder(&plan.scop().statements.iter().map(swapped).collect::<Vec<_>>())?;
            match check(plan) {
                Ok(checked) => {
                    eprintln!("{}: swapped", scop.function);
                    plans.push(checked);
                }
                Err(why) => eprintln!("{}: left alone, since {why}", scop.function),
            }
        }
        analysis.emit(&plans)?;
    }
    print!("{}", module.to_string());
    Ok(())
}
