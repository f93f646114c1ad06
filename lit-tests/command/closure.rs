// A library's loop that runs a closure shows in the closure, and not in what that calls.
// REQUIRES: rustc
// RUN: %scoptile explain %s | FileCheck %s --implicit-check-not="-->"

unsafe extern "C" {
    safe fn show(value: f64);
}

fn visit(value: f64) {
    show(value)
}

#[unsafe(no_mangle)]
pub fn all(values: &[f64]) {
    // CHECK-COUNT-1: --> {{.*}}closure.rs:[[@LINE+1]]:
    values.iter().for_each(|value| visit(*value));
}
