//! Runs a loop on the OpenMP run-time.
//!
//! The loop is outlined into a worker function. Threads take its iterations one at a time and in order,
//! as under `schedule(dynamic, 1)`:
//!
//! ```text
//! for (i = 0; i < n; i++)   =>   GOMP_parallel(worker, &shared);
//!   body(i);
//!                                worker(shared):
//!                                  while ((i = atomic_fetch_add(&shared->taken, 1)) < shared->n)
//!                                    body(i);
//! ```

use super::scratch::Owner;
use super::system::keeping_errno;
use super::{Emitter, Key, Transfer};
use crate::ast::{For, Stretch};
use crate::llvm::bindings::{Opcode::*, Value};
use crate::llvm::host::platform::Architecture;
use itertools::Itertools;

/// The size of each field of the record that the threads share. It has room for a value of any type
/// that the guard may have loaded.
const FIELD_BYTES: i64 = 64;

/// The field in which a worker reports `errno`. Field 0 counts the iterations that have been taken, and
/// fields 1 and 2 hold the caller's floating-point mode.
const ERRNO: usize = 3;
/// The index of the first field that passes a value to the worker.
const FIRST_VALUE: usize = 4;

impl Emitter<'_> {
    /// Calls a function of the OpenMP run-time that takes nothing and returns an `int`.
    pub(super) fn query_openmp(&self, function: &str) -> Value {
        let b = &self.b;
        let answer = keeping_errno(b, || b.call_external(function, b.module.integer(32), &[]));
        b.resize(answer, b.word(), true)
    }

    fn shared_field(&self, shared: Value, index: usize) -> Value {
        self.b.offset(shared, self.b.int(FIELD_BYTES * index as i64))
    }

    pub(super) fn threaded_loop(&self, this: &For) {
        let b = &self.b;
        let threads_pay = self.condition(&self.nest.program.threads_pay);
        if let Some(stretch) = &this.stretch {
            self.define_name(&stretch.length, self.stretched_step(this, stretch, threads_pay));
        }
        let defined = self.defined.borrow().clone().into_iter().collect_vec();
        let widest = defined.iter().map(|(_, value)| b.module.allocated_size(value.ty())).max();
        assert!(widest <= Some(FIELD_BYTES), "a value is too large to pass to a thread");
        let shared = b.slot(FIELD_BYTES * (FIRST_VALUE + defined.len()) as i64, FIELD_BYTES as u32);
        b.store(b.size(0), shared, 8);
        for (index, register) in (1..).zip(self.float_mode()) {
            b.store(register, self.shared_field(shared, index), 8);
        }
        let worker = self.helper_for_loops("worker", b.void(), &[b.pointer()]);
        let received = worker.b.function.parameters()[0];
        let mut passed = vec![];
        for (index, (key, value)) in (FIRST_VALUE..).zip(defined) {
            if value.is_constant() {
                worker.set(key, value);
                continue;
            }
            let transfer = Transfer::in_memory(value);
            let sent =
                worker.b.load(transfer.ty(b, value), worker.shared_field(received, index), 8);
            let in_worker = transfer.receive(&worker.b, sent, value.ty());
            passed.push((index, transfer, value, in_worker));
            worker.set(key, in_worker);
        }
        worker.worker_body(this, received);
        // Only what the worker uses is passed, since a buffer whose address escapes can no longer live
        // in registers.
        passed.retain(|(.., in_worker)| !in_worker.users().is_empty());
        for (index, transfer, value, _) in passed {
            b.store(transfer.send(b, value), self.shared_field(shared, index), 8);
        }
        // A team size of 0 leaves the choice to the run-time, which may then start more threads than
        // `omp_get_max_threads` said. So the size is given wherever each thread has a buffer.
        let int = b.module.integer(32);
        let max_threads = self.defined.borrow().get(&Key::Threads).copied();
        let max_threads = max_threads.map_or(int.zero(), |threads| b.resize(threads, int, true));
        let team = b.select(threads_pay, max_threads, int.constant(1));
        let arguments = [self.thread_entry(&worker), shared, team, int.zero()];
        self.collecting_errno(self.shared_field(shared, ERRNO), || {
            keeping_errno(b, || b.call_external("GOMP_parallel", b.void(), &arguments));
        });
    }

    fn stretched_step(&self, this: &For, stretch: &Stretch, threads_pay: Value) -> Value {
        let (b, step) = (&self.b, self.integer(&this.step));
        let threads = b.select(threads_pay, self.query_openmp("omp_get_max_threads"), b.int(1));
        let iterations = b.binary(LLVMMul, threads, b.int(stretch.iterations_per_thread));
        let span = b.binary(LLVMSub, self.integer(&stretch.last), self.integer(&this.first));
        let span = b.intrinsic("smax", &[span, b.int(0)]);
        let steps = b.binary(LLVMUDiv, span, b.binary(LLVMMul, step, iterations));
        b.binary(LLVMMul, step, b.binary(LLVMAdd, steps, b.int(1)))
    }

    /// Defines the callback that runs the worker in the caller's floating-point mode, and returns its
    /// address. It is a separate function because LLVM moves arithmetic across a change of mode, but not
    /// out of a call.
    fn thread_entry(&self, worker: &Emitter<'_>) -> Value {
        let entry = self.helper("thread", self.b.void(), &[self.b.pointer()]);
        let (b, shared) = (&entry.b, entry.b.function.parameters()[0]);
        let saved_mode = entry.float_mode();
        let load = |(index, register): (usize, &Value)| {
            b.load(register.ty(), entry.shared_field(shared, index), 8)
        };
        entry.set_float_mode(&(1..).zip(&saved_mode).map(load).collect_vec());
        b.call(worker.b.function, &[shared]);
        entry.set_float_mode(&saved_mode);
        b.finish(None);
        entry.add_debug_info();
        match b.function.setting("ptrauth-calls") {
            Some(_) => b.signed_address(b.function),
            None => b.function.as_value(),
        }
    }

    /// Reads the rounding mode and, where the CPU has them, the switches that flush denormals and trap.
    fn float_mode(&self) -> Vec<Value> {
        let (b, int) = (&self.b, self.b.module.integer(32));
        let rounding = || b.call_external("llvm.get.rounding", int, &[]);
        match self.context.platform.architecture {
            Architecture::AArch64 => vec![b.call_external("llvm.aarch64.get.fpcr", b.word(), &[])],
            Architecture::SystemZ => vec![b.call_external("llvm.s390.efpc", int, &[])],
            x86 if x86.is_x86() && self.context.user.has_feature("+sse") => {
                let slot = b.slot(4, 4);
                b.call_external("llvm.x86.sse.stmxcsr", b.void(), &[slot]);
                vec![rounding(), b.load(int, slot, 4)]
            }
            _ if self.context.platform.can_share_float_mode() => vec![rounding()],
            _ => vec![],
        }
    }

    /// Sets the mode to what [`Self::float_mode`] has read.
    fn set_float_mode(&self, registers: &[Value]) {
        let b = &self.b;
        let setter = match self.context.platform.architecture {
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

    /// Writes the body of the worker. The record at `shared` starts with the count of iterations taken so far.
    fn worker_body(&self, this: &For, shared: Value) {
        let b = &self.b;
        self.stack_buffers(Owner::Thread);
        let thread = self.query_openmp("omp_get_thread_num");
        // In scratch memory, the threads' copies of a buffer follow each other.
        for (index, buffer) in self.buffers() {
            if buffer.per_thread && buffer.slot_bytes.is_none() {
                let offset = b.binary(LLVMMul, thread, self.padded_bytes(buffer));
                self.set(Key::Buffer(index), b.offset(self.get(&Key::Buffer(index)), offset));
            }
        }
        let stretched = |stretch: &Stretch| self.get(&Key::Name(stretch.length.clone()));
        let step = this.stretch.as_deref().map_or_else(|| self.integer(&this.step), stretched);
        let first = self.integer(&this.first);
        let next = || {
            let number = b.resize(b.fetch_add(shared, b.size(1)), b.word(), false);
            b.binary(LLVMAdd, first, b.binary(LLVMMul, step, number))
        };
        self.reporting_errno(self.shared_field(shared, ERRNO), || {
            b.repeat(
                next(),
                |value| self.enter_iteration(this, value),
                |_| {
                    self.tree(&this.body, None);
                    next()
                },
            );
        });
        b.finish(None);
        self.add_debug_info();
    }
}
