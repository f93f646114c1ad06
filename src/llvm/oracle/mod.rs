//! Tests the model against what programs really do, and against Polly's.
//!
//! `probes` adds calls to each C program under `kernels/`, by which `log.c` logs the loads and
//! stores of its SCoPs. `judge` then compares that log with the model. `polly` compares the model
//! with the one that Polly exports, and `guesses` tests extraction with and without each guess.

mod guesses;
mod judge;
#[cfg(feature = "llvm-22")]
mod polly;
mod probes;

use crate::check::check;
use crate::isl::Dim;
use crate::llvm::{Analysis, EmitError};
use crate::scop::Statement;
use crate::transform::Plan;
use inkwell::context::Context;
use inkwell::module::Module;
use itertools::Itertools;
use judge::judge;
use probes::{Probed, Run};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// One of LLVM's programs, in the version that this crate is built for.
fn tool(name: &str) -> Command {
    Command::new(format!("{name}-{}", env!("SCOPTILE_LLVM_MAJOR")))
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

fn programs(folder: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(format!("{ROOT}/kernels/{folder}"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
        .sorted()
        .collect()
}

/// Writes the program's bitcode into `folder`, with its helpers inlined, and after `passes`.
fn unoptimised_ir(program: &Path, folder: &Path, passes: &str) -> PathBuf {
    let ir = folder.join("program.bc");
    let flags =
        ["-O2", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names", "-emit-llvm", "-c"];
    run(tool("clang").args(flags).arg(format!("-I{ROOT}/kernels")).arg(program).arg("-o").arg(&ir));
    let passes = format!(
        "-passes=inferattrs,function(lower-expect,simplifycfg,sroa),cgscc(inline),function({passes})"
    );
    run(tool("opt").arg(passes).arg(&ir).arg("-o").arg(&ir));
    ir
}

/// Runs a program, and returns its SCoPs and what they did.
fn observed(program: &Path) -> (Vec<Probed>, Vec<Run>) {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::create());
    let (ir, log) =
        (unoptimised_ir(program, folder.path(), "early-cse"), folder.path().join("log"));
    let module = Module::parse_bitcode_from_path(&ir, &context).unwrap();
    let probed = probes::instrument(&context, &module);
    module.verify().unwrap();
    assert!(module.write_bitcode_to_path(&ir));
    let support = [format!("{ROOT}/kernels/harness.c"), format!("{ROOT}/src/llvm/oracle/log.c")];
    run(tool("clang")
        .arg(&ir)
        .args(support)
        .args(["-lm", "-o", "logging"])
        .current_dir(folder.path()));
    fs::write(&log, "").unwrap();
    run(Command::new(folder.path().join("logging")).env("ORACLE_LOG", &log).env_remove("SIZE"));
    (probed, probes::read_log(&fs::read_to_string(log).unwrap()))
}

/// Compares the model with a run of each program in `folder`. So that the test cannot pass idly, at
/// least `least` programs must have a run that meets the model's assumptions.
fn agrees_on(folder: &str, least: usize) {
    let (mut judged, mut faults) = (0, vec![]);
    for program in programs(folder) {
        let (probed, runs) = observed(&program);
        match runs.iter().map(|run| judge(&probed[run.scop], run)).sum::<Result<usize, _>>() {
            Ok(accesses) => {
                println!(
                    "{}: {} SCoPs, {} runs, {accesses} accesses",
                    program.display(),
                    probed.len(),
                    runs.len()
                );
                judged += usize::from(accesses > 0);
            }
            Err(fault) => faults.push(format!("{}: {fault}", program.display())),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(judged >= least, "only {judged} programs were compared");
}

#[test]
fn the_model_is_true_of_the_classic_kernels() {
    agrees_on("classic", 26);
}

#[test]
fn the_model_is_true_of_the_everyday_kernels() {
    agrees_on("everyday", 12);
}

#[test]
fn the_model_is_true_of_the_neutral_kernels() {
    agrees_on("neutral", 5);
}

#[test]
fn the_model_is_true_of_the_traps() {
    agrees_on("traps", 38);
}

#[test]
fn a_falsified_model_is_caught() {
    let (probed, runs) = observed(Path::new(&format!("{ROOT}/kernels/classic/gemm.c")));
    let run = runs.iter().find(|run| probed[run.scop].scop.depth() == 3).unwrap();
    let caught = |falsify: &dyn Fn(&mut Statement), fault: &str| {
        let mut wrong = probed[run.scop].clone();
        falsify(wrong.scop.statements.last_mut().unwrap());
        let verdict = judge(&wrong, run);
        assert!(verdict.as_ref().is_err_and(|why| why.contains(fault)), "{verdict:?}");
    };
    let ctx = &probed[run.scop].scop.ctx;
    let shift = |statement: &mut Statement| {
        let relation = &mut statement.accesses[0].relation;
        let array = relation.tuple_name(Dim::Out).unwrap();
        *relation =
            relation.apply_range(&ctx.map(&format!("{{ {array}[i, j] -> {array}[i, j + 1] }}")));
    };
    caught(&shift, "touches");
    caught(
        &|statement| statement.domain = statement.domain.lower_bound(Dim::Out, 2, 1),
        "outside the domain",
    );
    let earlier = |statement: &Statement| {
        ctx.map(&format!("{{ {0}[i, j, 0] -> {0}[i, j, -1] }}", statement.name))
    };
    caught(
        &|statement| {
            statement.domain = statement.domain.union(&statement.domain.apply(&earlier(statement)))
        },
        "instances",
    );
    caught(&|statement| statement.loops[0].0 += 9, "too early");
}

#[test]
fn the_library_emits_plans_for_its_own_scops_only() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::create());
    let ir = unoptimised_ir(
        Path::new(&format!("{ROOT}/kernels/classic/transpose.c")),
        folder.path(),
        "early-cse",
    );
    let output = || {
        run(tool("clang")
            .arg(&ir)
            .arg(format!("{ROOT}/kernels/harness.c"))
            .args(["-lm", "-o", "program"])
            .current_dir(folder.path()));
        Command::new(folder.path().join("program")).output().unwrap().stdout
    };
    let (expected, module) = (output(), Module::parse_bitcode_from_path(&ir, &context).unwrap());
    let analyse =
        || Analysis::of_function(module.get_function("transpose").unwrap(), None).unwrap();
    let (analysis, before) = (analyse(), module.to_string());
    let mut plan = Plan::new(analysis.scops().next().unwrap()).unwrap();
    let backwards = |statement: &Statement| {
        statement.domain.map_by(&[statement.counter(1).neg(), statement.counter(0)])
    };
    plan.reorder(&plan.scop().statements.iter().map(backwards).collect_vec()).unwrap();
    let plans = [check(plan).unwrap()];
    assert!(matches!(analyse().emit(&plans), Err(EmitError::WrongScop)));
    assert_eq!(module.to_string(), before);
    analysis.emit(&plans).unwrap();
    assert!(
        module.get_function("transpose.scoptile.fast").is_some()
            && module.write_bitcode_to_path(&ir)
    );
    assert!(!expected.is_empty() && output() == expected);
}
