//! Writes `if`, `while` and assignable variables, so that emission need not handle blocks and phis.

use super::builder::Builder;
use super::ir::{Block, Opcode, Type, Value};

impl Builder {
    /// A new variable with the initial value `first`.
    pub fn variable(&self, first: Value) -> Variable<'_> {
        let slot = self.slot(self.module.allocated_size(first.ty()), 8);
        self.store(first, slot, 1);
        Variable { b: self, slot, ty: first.ty() }
    }

    /// Writes `if (condition) then()`. If `then` gives a value, the result is that value where the
    /// condition holds, and zero elsewhere.
    pub fn when(&self, condition: Value, then: impl FnOnce() -> Option<Value>) -> Option<Value> {
        let (before, inside, after) = (self.current(), self.block(), self.block());
        self.branch(condition, inside, after);
        self.enter(inside);
        let value = then().filter(|value| value.ty() != self.void());
        let last = self.current();
        self.jump(after);
        self.enter(after);
        value.map(|value| {
            let merged = self.phi(value.ty());
            self.add_incoming(merged, value, last);
            self.add_incoming(merged, value.ty().zero(), before);
            merged
        })
    }

    pub fn only_if(&self, condition: Value, then: impl FnOnce()) {
        self.when(condition, || {
            then();
            None
        });
    }

    /// A `while` loop for bookkeeping, which is not worth unrolling.
    pub fn while_loop(&self, goes_on: impl FnOnce() -> Value, body: impl FnOnce()) {
        let step = |unused| {
            body();
            unused
        };
        self.keep_rolled(self.repeat(self.truth(true), |_| goes_on(), step));
    }

    /// Keeps LLVM from unrolling or vectorising the loop with this back edge.
    pub fn keep_rolled(&self, back_edge: Value) {
        let vectorised = self.hint("llvm.loop.isvectorized", &[self.as_metadata(self.c_int(1))]);
        let hints = [self.hint("llvm.loop.unroll.disable", &[]), vectorised];
        self.attach(back_edge, "llvm.loop", self.distinct_node(&hints, true));
    }

    /// Tells LLVM which way the branch that ends `block` nearly always goes.
    pub fn expect(&self, block: Block, taken: bool) {
        let weight = |heavy: bool| {
            self.as_metadata(self.module.integer(32).constant(if heavy { 2000 } else { 1 }))
        };
        self.attach(
            block.terminator(),
            "prof",
            self.hint("branch_weights", &[weight(taken), weight(!taken)]),
        );
    }

    /// A loop whose variable starts at `first`. `body` returns its next value. Returns the back edge.
    pub fn repeat(
        &self,
        first: Value,
        goes_on: impl FnOnce(Value) -> Value,
        body: impl FnOnce(Value) -> Value,
    ) -> Value {
        let (before, header, inside) = (self.current(), self.block(), self.block());
        self.jump(header);
        self.enter(header);
        let variable = self.phi(first.ty());
        self.add_incoming(variable, first, before);
        let (condition, tested) = (goes_on(variable), self.current());
        self.enter(inside);
        let next = body(variable);
        self.add_incoming(variable, next, self.current());
        let (back, after) = (self.jump(header), self.block());
        self.enter(tested);
        self.branch(condition, inside, after);
        self.enter(after);
        back
    }
}

/// A value that can be assigned. It lies in a stack slot until SROA puts it in SSA form.
#[derive(Clone, Copy)]
pub struct Variable<'b> {
    b: &'b Builder,
    slot: Value,
    ty: Type,
}

impl Variable<'_> {
    pub fn get(self) -> Value {
        self.b.load(self.ty, self.slot, 1)
    }

    pub fn set(self, value: Value) {
        self.b.store(value, self.slot, 1);
    }

    pub fn add(self, amount: i64) {
        self.set(self.b.binary(Opcode::LLVMAdd, self.get(), self.ty.constant(amount)));
    }
}
