//! Runs a loop on the OpenMP run-time. Threads take its iterations one at a time, in order.

use super::system::keeping_errno;
use super::{Emitter, Key, Transfer};
use crate::ast::For;
use crate::llvm::bindings::{Opcode::*, Value};
use crate::llvm::host::platform::Architecture;
use itertools::Itertools;

/// Room for one value of any type that the guard may have loaded.
const FIELD: i64 = 64;

/// The first field counts the iterations that have been taken, and the next two hold the caller's
/// floating-point mode.
const FIRST_VALUE: usize = 3;

impl Emitter<'_> {
    pub(super) fn ask_openmp(&self, question: &str) -> Value {
        let b = &self.b;
        let answer = keeping_errno(b, || b.call_external(question, b.module.integer(32), &[]));
        b.resize(answer, b.word(), true)
    }

    fn field(&self, shared: Value, index: usize) -> Value {
        self.b.offset(shared, self.b.int(FIELD * index as i64))
    }

    pub(super) fn threaded_loop(&self, each: &For) {
        let b = &self.b;
        let known = self.known.borrow().clone().into_iter().collect_vec();
        let widest = known.iter().map(|(_, value)| b.module.allocated_size(value.ty())).max();
        assert!(widest <= Some(FIELD), "a value is too large to pass to a thread");
        let shared = b.slot(FIELD * (FIRST_VALUE + known.len()) as i64, FIELD as u32);
        b.store(b.size(0), shared, 8);
        for (index, register) in (1..).zip(self.float_mode()) {
            b.store(register, self.field(shared, index), 8);
        }
        let worker = self.helper("worker", b.void(), &[b.pointer()]);
        let received = worker.b.function.parameters()[0];
        let mut passed = vec![];
        for (index, (key, value)) in (FIRST_VALUE..).zip(known) {
            if value.is_constant() {
                worker.set(key, value);
                continue;
            }
            let transfer = Transfer::in_memory(value);
            let sent = worker.b.load(transfer.ty(b, value), worker.field(received, index), 8);
            let copy = transfer.receive(&worker.b, sent, value.ty());
            passed.push((index, transfer, value, copy));
            worker.set(key, copy);
        }
        worker.work(each, received);
        // A buffer whose address is handed on can no longer live in registers.
        passed.retain(|(.., copy)| !copy.users().is_empty());
        for (index, transfer, value, _) in passed {
            b.store(transfer.send(b, value), self.field(shared, index), 8);
        }
        // Left to itself, as 0 asks, the run-time may start more threads than it said it would.
        let int = b.module.integer(32);
        let most = self.known.borrow().get(&Key::Threads).copied();
        let most = most.map_or(int.zero(), |threads| b.resize(threads, int, true));
        let team = b.select(self.condition(&self.nest.program.threads_pay), most, int.constant(1));
        let arguments = [self.thread_entry(&worker), shared, team, int.zero()];
        keeping_errno(b, || b.call_external("GOMP_parallel", b.void(), &arguments));
    }

    /// The callback that runs the worker in the caller's floating-point mode. It is a function apart
    /// because LLVM moves arithmetic across a change of mode, but not out of a call.
    fn thread_entry(&self, worker: &Emitter<'_>) -> Value {
        let entry = self.helper("thread", self.b.void(), &[self.b.pointer()]);
        let (b, shared) = (&entry.b, entry.b.function.parameters()[0]);
        let own = entry.float_mode();
        let load = |(index, register): (usize, &Value)| {
            b.load(register.ty(), entry.field(shared, index), 8)
        };
        entry.set_float_mode(&(1..).zip(&own).map(load).collect_vec());
        b.call(worker.b.function, &[shared]);
        entry.set_float_mode(&own);
        b.finish(None);
        entry.seal();
        match b.function.setting("ptrauth-calls") {
            Some(_) => b.signed_address(b.function),
            None => b.function.as_value(),
        }
    }

    /// The rounding mode and, where the CPU has them, the switches that flush denormals and trap.
    fn float_mode(&self) -> Vec<Value> {
        let (b, int) = (&self.b, self.b.module.integer(32));
        let rounding = || b.call_external("llvm.get.rounding", int, &[]);
        match self.host.platform.architecture {
            Architecture::AArch64 => vec![b.call_external("llvm.aarch64.get.fpcr", b.word(), &[])],
            Architecture::SystemZ => vec![b.call_external("llvm.s390.efpc", int, &[])],
            x86 if x86.is_x86() && self.host.user.has_feature("+sse") => {
                let slot = b.slot(4, 4);
                b.call_external("llvm.x86.sse.stmxcsr", b.void(), &[slot]);
                vec![rounding(), b.load(int, slot, 4)]
            }
            _ if self.host.platform.can_share_float_mode() => vec![rounding()],
            _ => vec![],
        }
    }

    fn set_float_mode(&self, registers: &[Value]) {
        let b = &self.b;
        let setter = match self.host.platform.architecture {
            Architecture::AArch64 => "llvm.aarch64.set.fpcr",
            Architecture::SystemZ => "llvm.s390.sfpc",
            _ => "llvm.set.rounding",
        };
        registers.first().inspect(|mode| _ = b.call_external(setter, b.void(), &[**mode]));
        if let Some(mxcsr) = registers.get(1) {
            let slot = b.slot(4, 4);
            b.store(*mxcsr, slot, 4);
            b.call_external("llvm.x86.sse.ldmxcsr", b.void(), &[slot]);
        }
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
            .filter(|(_, buffer)| buffer.per_thread && buffer.slot_bytes.is_none())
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
        let next = || {
            let number = b.resize(b.fetch_add(taken, b.size(1)), b.word(), false);
            b.binary(LLVMAdd, first, b.binary(LLVMMul, step, number))
        };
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
