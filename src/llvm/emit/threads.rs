//! Runs a loop on the OpenMP run-time. Threads take its iterations one at a time, in order.

use super::{Emitter, Key};
use crate::ast::For;
use crate::llvm::ir::{Opcode::*, Value};
use itertools::Itertools;

/// Room for one value of any type that the guard may have loaded.
const FIELD: i64 = 64;

impl Emitter<'_> {
    pub(super) fn ask_openmp(&self, question: &str) -> Value {
        let answer = self
            .keeping_errno(|| self.b.call_external(question, self.b.module.integer(32), &[], None));
        self.b.resize(answer, self.b.word(), true)
    }

    pub(super) fn threaded_loop(&self, each: &For) {
        let b = &self.b;
        let known = self.known.borrow().clone().into_iter().collect_vec();
        let field = |emitter: &Emitter<'_>, shared: Value, index: usize| {
            emitter.b.offset(shared, b.int(FIELD * (1 + index as i64)))
        };
        let widest = known.iter().map(|(_, value)| b.module.allocated_size(value.ty())).max();
        assert!(widest <= Some(FIELD), "a value is too large to pass to a thread");
        // The first field counts the iterations that have been taken.
        let shared = b.slot(FIELD * (1 + known.len() as i64), FIELD as u32);
        b.store(b.int(0), shared, 8);
        let worker = self.helper("worker", b.void(), &[b.pointer()]);
        let received = worker.b.function.parameters()[0];
        let mut passed = vec![];
        for (index, (key, mut value)) in known.into_iter().enumerate() {
            if !value.is_constant() {
                let own = worker.b.load(value.ty(), field(&worker, received, index), 8);
                passed.push((index, std::mem::replace(&mut value, own), own));
            }
            worker.set(key, value);
        }
        worker.work(each, received);
        // A buffer whose address is handed on can no longer live in registers.
        for (index, value, _) in passed.into_iter().filter(|(.., own)| !own.users().is_empty()) {
            b.store(value, field(self, shared, index), 8);
        }
        // Left to itself, as 0 asks, the run-time may start more threads than it said it would.
        let int = b.module.integer(32);
        let most = self.known.borrow().get(&Key::Threads).copied();
        let most = most.map_or(int.zero(), |threads| b.resize(threads, int, true));
        let team = b.select(self.condition(&self.nest.program.threads_pay), most, int.constant(1));
        self.keeping_errno(|| {
            b.call_external(
                "GOMP_parallel",
                b.void(),
                &[worker.b.function.as_value(), shared, team, int.zero()],
                None,
            )
        });
    }

    fn work(&self, each: &For, taken: Value) {
        let b = &self.b;
        self.stack_buffers(true);
        let thread = self.ask_openmp("omp_get_thread_num");
        for (index, buffer) in self
            .nest
            .program
            .buffers
            .iter()
            .enumerate()
            .filter(|(_, buffer)| buffer.per_thread && buffer.stack_size().is_none())
        {
            self.set(
                Key::Buffer(index),
                b.offset(
                    self.get(&Key::Buffer(index)),
                    b.binary(LLVMMul, thread, self.room(buffer)),
                ),
            );
        }
        let (first, step) = (self.integer(&each.first), self.integer(&each.step));
        let next =
            || b.binary(LLVMAdd, first, b.binary(LLVMMul, step, b.fetch_add(taken, b.int(1))));
        b.repeat(
            next(),
            |value| self.goes_on(each, value),
            |_| {
                self.tree(&each.body, None);
                next()
            },
        );
        b.finish(None);
        self.seal();
    }
}
