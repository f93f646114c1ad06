//! Tests that extraction records each guess that it makes, and can be run again without it.

use super::unoptimised_ir;
use crate::isl::Ctx;
use crate::llvm::Analysis;
use crate::llvm::detect::control_flow::ControlFlow;
use crate::llvm::extract::{Guesses, extract};
use inkwell::context::Context;
use inkwell::module::Module;
use itertools::Itertools;
use std::fs;

/// What becomes of a region when the guess that it needs is left out.
enum Without {
    /// It is refused, for a reason that contains this text.
    Refused(&'static str),
    /// It still has a model, though not one that rests on the guess.
    Modelled,
}

/// Extracts the one region of the C function `kernel` with all guesses, and then without `guess`.
/// `evidence` is the text by which the printed model shows that it rests on the guess.
fn check(guess: &str, source: &str, evidence: &str, expected: Without) {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::create());
    let program = folder.path().join("kernel.c");
    fs::write(&program, source).unwrap();
    let ir = unoptimised_ir(&program, folder.path(), "early-cse");
    let module = Module::parse_bitcode_from_path(&ir, &context).unwrap();
    let analysis = Analysis::of_function(module.get_function("kernel").unwrap(), None).unwrap();
    let Ok((region, model)) = analysis.models().exactly_one() else {
        panic!("expected one SCoP; refused: {:?}", analysis.rejections().collect_vec());
    };
    let flow = ControlFlow::of(&analysis.copy);
    let retried = extract(&flow, region, "kernel", &Ctx::new(0), Guesses::without(&[guess]));

    let printed = model.scop.to_string();
    assert_eq!(model.ir_map.guesses.iter().copied().collect_vec(), [guess]);
    assert!(printed.contains(evidence), "`{evidence}` is missing from:\n{printed}");

    match (retried, expected) {
        (Err(why), Without::Refused(reason)) => assert!(why.to_string().contains(reason), "{why}"),
        (Err(why), Without::Modelled) => panic!("refused without the guess: {why}"),
        (Ok((scop, _)), Without::Refused(_)) => panic!("modelled without the guess:\n{scop}"),
        (Ok((scop, ir_map)), Without::Modelled) => {
            assert!(ir_map.guesses.is_empty(), "still guessed {:?}", ir_map.guesses);
            assert!(!scop.to_string().contains(evidence), "`{evidence}` is still in:\n{scop}");
        }
    }
}

#[test]
fn swapped_buffers() {
    let source = "
        void kernel(long steps, long n, double *from, double *to) {
          for (long t = 0; t < steps; t++) {
            for (long i = 1; i < n; i++) to[i] = from[i - 1] + from[i];
            double *old = from;
            from = to;
            to = old;
          }
        }";
    check("swapped buffers", source, "_rows[", Without::Refused("an array's address changes"));
}

#[test]
fn nonempty_loops() {
    let source = "
        void kernel(long rows, long n, long end, double *a) {
          for (long i = 0; i < rows; i++)
            if (i * n != end)
              for (long j = 0; j < n; j++) a[j] += 1;
        }";
    check("nonempty loops", source, "no check fails", Without::Modelled);
}

#[test]
fn unit_scales() {
    let source = "
        void kernel(long n, long stride, long pad, double *out, double *in) {
          for (long x = 0; x < n; x++)
            for (long k = 0; k < n; k++)
              if (x * stride + k >= pad) out[x] += in[k];
        }";
    check("unit scales", source, "stride >= 2 or stride <= 0", Without::Modelled);
}

#[test]
fn single_wrap() {
    let source = "
        void kernel(long n, long shift, double *restrict out, double *restrict in) {
          for (long i = 0; i < n; i++) out[i] = in[(i + shift) % n];
        }";
    check("single wrap", source, "shift > 2n", Without::Modelled);
}

#[test]
fn whole_chunks() {
    let source = "
        void kernel(long chunks, unsigned long n, unsigned long total, double *a) {
          for (long i = 0; i < chunks; i++) {
            unsigned long left = total - i * n, length = left < n ? left : n;
            for (unsigned long j = 0; j < length; j++) a[j] += 1;
          }
        }";
    check(
        "whole chunks",
        source,
        "no check fails",
        Without::Refused("exit condition is not affine"),
    );
}

#[test]
fn large_members() {
    let source = "
        struct fields { double u[1000], v[1000]; };
        void kernel(long n, struct fields *f) {
          for (long i = 0; i < n; i++) f->v[i] = f->u[i];
        }";
    check("large members", source, "Alias Groups (1)", Without::Modelled);
}

#[test]
fn contiguous_descriptors() {
    let source = "
        struct descriptor { char *base; long stride[2]; };
        void kernel(long n, struct descriptor *restrict d) {
          for (long j = 0; j < n; j++)
            for (long i = 0; i < n; i++)
              *(double *)(d->base + i * d->stride[0] + j * d->stride[1]) = 1;
        }";
    check("contiguous descriptors", source, "those of a contiguous array", Without::Modelled);
}
