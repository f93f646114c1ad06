//! Lists the SCoPs of a file of IR, with their parallel loops and private arrays.
//!
//!     clang -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm examples/rows.c
//!     cargo run --release --features link-llvm --example analyse rows.ll

use scoptile::analysis::{dependences, parallelism, private_arrays};
use scoptile::llvm::Analysis;
use scoptile::llvm::inkwell::{context::Context, memory_buffer::MemoryBuffer};
use std::{env, error::Error, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: analyse FILE.ll")?;
    let context = Context::create();
    let module =
        context.create_module_from_ir(MemoryBuffer::create_from_file(Path::new(&path))?)?;
    module.verify()?;
    for analysis in Analysis::of_module(&module, None) {
        for (header, why) in analysis.rejections() {
            println!("loop %{header} is in no SCoP: {why}");
        }
        for scop in analysis.scops() {
            println!("SCoP in {}", scop.function);
            for statement in &scop.statements {
                println!("  {}", statement.domain);
            }
            let dependences = dependences(scop)?;
            for each in scop.loop_ids() {
                let carried = parallelism(scop, &dependences, each)?;
                println!("  loop %{} {}", scop[each].name, carried.text(scop));
            }
            for found in private_arrays(scop)?.iter().filter(|found| found.verdict.is_ok()) {
                let (array, within) = (&scop[found.array].source_name, &scop[found.within].name);
                println!(
                    "  {array} is private to %{within}, whose iterations define {}",
                    found.def
                );
            }
        }
    }
    Ok(())
}
