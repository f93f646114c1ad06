//! Emits hand-built plans for small C functions, runs the generated code, and compares its results
//! with the source's.

use itertools::Itertools;
use scoptile::check::check;
use scoptile::llvm::Analysis;
use scoptile::llvm::inkwell::{context::Context, module::Module, values::BasicValue};
use scoptile::scop::{Op, Scop, StatementId};
use scoptile::transform::{Indices, Lane, Node, Pack, Plan, Strip};
use scoptile_link as _;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Every kernel has this signature. Its arrays have rows of 32 elements.
const SIGNATURE: &str = "void kernel(long n, double A[][32], double B[][32], double C[][32])";

/// Runs the kernel and the source on equal data, for each size from 1 to 13. It compares all memory, so
/// a store by an inactive lane is seen too. For each size it prints which version ran: `f` for the fast
/// one and `o` for the original loops. An argument makes `B` start that many elements after `A`.
const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef void Kernel(long, void *, void *, void *);
Kernel kernel, source;
int fast_runs;
static double got[3 * 1024], expected[3 * 1024];
int main(int argc, char **argv) {
  long b = argc > 1 ? atol(argv[1]) : 1024;
  for (long n = 1; n <= 13; n++) {
    for (int at = 0; at < 3 * 1024; at++) got[at] = expected[at] = at * 37 % 101 - 50;
    fast_runs = 0;
    kernel(n, got, got + b, got + 2048);
    source(n, expected, expected + b, expected + 2048);
    for (int at = 0; at < 3 * 1024; at++)
      if (memcmp(&got[at], &expected[at], sizeof(double))) {
        fprintf(stderr, "n = %ld: element %d is %g, not %g\n", n, at, got[at], expected[at]);
        return 1;
      }
    putchar(fast_runs ? 'f' : 'o');
  }
}
"#;

const ALWAYS_FAST: &str = "fffffffffffff";
const STATEMENT: StatementId = StatementId(0);

/// Runs a command that must succeed, and returns its output.
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{errors}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

fn clang(folder: &Path, arguments: &str) {
    let name = if cfg!(feature = "llvm-19") { "clang-19" } else { "clang-22" };
    run(Command::new(name).args(arguments.split(' ')).current_dir(folder));
}

/// Adds a store to the driver's `fast_runs` where the fast version has succeeded. Without it, a guard
/// that never passes would pass every test.
fn report_fast_runs<'c>(context: &'c Context, module: &Module<'c>) {
    let fast = module.get_function("kernel.scoptile.fast").expect("there is a fast version");
    let user = fast.as_global_value().as_pointer_value().get_first_use().unwrap().get_user();
    let call = user.into_int_value();
    let builder = context.create_builder();
    builder.position_before(&call.as_instruction().unwrap().get_next_instruction().unwrap());
    let flag = module.add_global(context.i32_type(), None, "fast_runs");
    let succeeded = builder.build_int_z_extend(call, context.i32_type(), "").unwrap();
    builder.build_store(flag.as_pointer_value(), succeeded).unwrap();
}

/// A kernel with a fast version, linked with the driver.
struct Built {
    folder: tempfile::TempDir,
    /// The IR of the module, as it was emitted.
    ir: String,
}

impl Built {
    /// Compiles `loops`, which must hold one statement, and emits them in the order that `order` builds.
    fn new(loops: &str, order: impl FnOnce(&Scop) -> Node) -> Self {
        let (folder, context) = (tempfile::tempdir().unwrap(), Context::create());
        let path = folder.path();
        fs::write(path.join("kernel.c"), format!("{SIGNATURE} {{ {loops} }}")).unwrap();
        fs::write(path.join("driver.c"), DRIVER).unwrap();
        clang(
            path,
            "-O2 -Xclang -disable-llvm-passes -fno-discard-value-names -emit-llvm -c kernel.c -o kernel.bc",
        );
        let module = Module::parse_bitcode_from_path(path.join("kernel.bc"), &context).unwrap();

        let analysis = Analysis::of_function(module.get_function("kernel").unwrap(), None).unwrap();
        let mut plan = Plan::new(analysis.scops().next().expect("the loops are a SCoP")).unwrap();
        assert_eq!(plan.scop().statements.len(), 1);
        plan.root = order(plan.scop());
        analysis.emit(&[check(plan).unwrap()]).unwrap();
        module.verify().unwrap();
        let ir = module.to_string();

        report_fast_runs(&context, &module);
        assert!(module.write_bitcode_to_path(path.join("kernel.bc")));
        clang(path, "-O0 -Dkernel=source -c kernel.c -o source.o");
        clang(path, "-O2 kernel.bc source.o driver.c -o program");
        Built { folder, ir }
    }

    /// Fails unless the results are the source's. Returns which version ran for each size.
    fn versions(&self, arguments: &[&str]) -> String {
        run(Command::new(self.folder.path().join("program")).args(arguments))
    }

    /// The results are right, they come from the fast version, and its IR has each of `fragments`.
    #[track_caller]
    fn check(&self, fragments: &[&str]) {
        assert_eq!(self.versions(&[]), ALWAYS_FAST);
        for fragment in fragments {
            assert!(self.ir.contains(fragment), "no `{fragment}` in:\n{}", self.ir);
        }
    }
}

/// The depths of the source's loops.
const I: usize = 0;
const J: usize = 1;
const K: usize = 2;

fn index(scop: &Scop, depth: usize) -> Indices {
    [(STATEMENT, scop[STATEMENT].counter(depth))].into()
}

fn strip(depth: usize, size: i64) -> Strip {
    Strip::new(format!("t{depth}"), size)
}

/// The statement in plain loops over the counters at `depths`, from the outermost in.
fn loops(scop: &Scop, depths: &[usize]) -> Node {
    let around = |body: Node, depth: &usize| body.inside(index(scop, *depth), None);
    depths.iter().rev().fold(Node::Statement(STATEMENT), around)
}

/// `body` in loops over strips, each with the depth of its counter and its size.
fn tiles(scop: &Scop, strips: &[(usize, i64)], body: Node) -> Node {
    strips.iter().rev().fold(body, |body, &(depth, size)| {
        body.inside(index(scop, depth), Some(strip(depth, size)))
    })
}

/// `body` in register blocks. Each dimension has the depth of its counter, its size, and its width if it
/// is a vector.
fn blocks(scop: &Scop, dimensions: &[(usize, i64, Option<i64>)], body: Node) -> Node {
    let lane = |&(depth, size, width): &(usize, i64, Option<i64>)| Lane {
        strip: strip(depth, size),
        index: index(scop, depth),
        direction: (0..scop.depth()).map(|counter| i64::from(counter == depth)).collect(),
        width,
    };
    let strips = dimensions.iter().map(|&(depth, size, _)| (depth, size)).collect_vec();
    tiles(scop, &strips, body.in_lanes(dimensions.iter().map(lane).collect()))
}

/// A square nest whose inner loop runs as vectors of 4.
fn vectorised(statement: &str) -> Built {
    Built::new(&square(statement), |scop| {
        blocks(scop, &[(J, 4, Some(4))], loops(scop, &[])).inside(index(scop, I), None)
    })
}

fn square(statement: &str) -> String {
    format!("for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) {statement}")
}

fn product() -> String {
    square("for (long k = 0; k < n; k++) A[i][j] += B[i][k] * C[k][j];")
}

#[test]
fn tiles_run_each_instance_once() {
    let triangle =
        "for (long i = 0; i < n; i++) for (long j = 0; j <= i; j++) A[i][j] += B[j][i] + i - j;";
    Built::new(triangle, |scop| tiles(scop, &[(J, 3), (I, 4)], loops(scop, &[J, I]))).check(&[]);
}

#[test]
fn a_register_block_masks_its_edges() {
    let order = |scop: &Scop| blocks(scop, &[(I, 3, None), (J, 8, Some(4))], loops(scop, &[K]));
    Built::new(&product(), order).check(&["llvm.fmuladd.v4f64", "llvm.masked.store.v4f64"]);
}

#[test]
fn a_register_block_without_vectors_branches_at_its_edges() {
    let order = |scop: &Scop| blocks(scop, &[(I, 2, None), (J, 3, None)], loops(scop, &[K]));
    Built::new(&product(), order).check(&[]);
}

#[test]
fn a_vector_that_runs_backwards_is_reversed() {
    let reversal = "<i32 3, i32 2, i32 1, i32 0>";
    vectorised("A[i][j] = B[i][20 - j] + j;").check(&[reversal]);
    vectorised("A[i][20 - j] = B[i][j] + j;").check(&[reversal]);
}

#[test]
fn a_strided_vector_is_loaded_whole_and_shuffled() {
    vectorised("A[i][j] = B[i][2 * j + 1];").check(&["load <7 x double>"]);
}

#[test]
fn a_strided_store_leaves_the_gaps_alone() {
    vectorised("A[i][2 * j] = B[i][j];").check(&["load <4 x double>"]);
}

#[test]
fn a_condition_on_data_becomes_a_mask() {
    vectorised("if (B[i][j] > 0) A[i][j] = C[i][j] / B[i][j];").check(&["fdiv <4 x double>"]);
}

#[test]
fn lanes_across_rows_are_transposed() {
    let order = |scop: &Scop| blocks(scop, &[(I, 4, None), (J, 4, Some(4))], loops(scop, &[]));
    Built::new(&square("A[i][j] = B[j][i];"), order).check(&["load <4 x double>"]);
}

#[test]
fn a_pack_is_filled_before_the_loops_that_read_it() {
    // The buffer holds a tile of `C[k][j]`, transposed.
    let order = |scop: &Scop| {
        let statement = &scop[STATEMENT];
        let loads_c = |op: &Op| matches!(op, Op::Load(access) if scop[statement.accesses[*access].array].source_name == "C");
        Node::Pack(Box::new(Pack {
            statement: STATEMENT,
            value: statement.body.iter().position(|operation| loads_c(&operation.op)).unwrap(),
            axes: vec![statement.counter(J), statement.counter(K)],
            unused: vec![statement.counter(I)],
            panel: None,
            fill: loops(scop, &[K, J]),
            body: loops(scop, &[I, J, K]),
            otherwise: None,
        }))
    };
    Built::new(&product(), |scop| tiles(scop, &[(J, 5), (K, 4)], order(scop))).check(&["alloca"]);
}

#[test]
fn the_guard_fails_on_overlapping_arrays() {
    let built = Built::new(&square("A[i][j] = B[j][i] + 1;"), |scop| loops(scop, &[J, I]));
    built.check(&[]);
    assert_eq!(built.versions(&["0"]), "ooooooooooooo");
    // Where `B` starts at row 4 of `A`, the two overlap from the fifth row on.
    assert_eq!(built.versions(&["128"]), "ffffooooooooo");
}
