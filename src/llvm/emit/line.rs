//! Writes the code by which a program prints a line of words and numbers as it exits.

use super::system;
use crate::llvm::bindings::{Builder, Opcode::*, Predicate::*, Value, Variable};
use crate::llvm::host::platform::Platform;
use std::path::Path;

/// The most bytes that a number takes, with its sign and a space.
pub(super) const NUMBER_BYTES: usize = 22;

/// The line is built backwards, since division yields a number's last digit first. That calls nothing like
/// `printf`: the program may have its own function of that name, or no C library.
pub(super) struct Line<'b> {
    b: &'b Builder,
    end: Value,
    start: Variable<'b>,
}

impl<'b> Line<'b> {
    pub fn new(b: &'b Builder, capacity: usize) -> Self {
        let capacity = capacity as i64 + 1;
        let end = b.offset(b.slot(capacity, 1), b.int(capacity));
        let line = Line { b, end, start: b.variable(end) };
        line.prepend_text("\n");
        line
    }

    fn prepend_byte(&self, byte: Value) {
        self.start.set(self.b.offset(self.start.get(), self.b.int(-1)));
        self.b.store(byte, self.start.get(), 1);
    }

    pub fn prepend_text(&self, text: &str) {
        let b = self.b;
        let (bytes, remaining) = (b.text(text), b.variable(b.int(text.len() as i64)));
        let copy_one = || {
            remaining.add(-1);
            self.prepend_byte(b.load(b.module.integer(8), b.offset(bytes, remaining.get()), 1));
        };
        b.while_loop(|| b.is_nonzero(remaining.get()), copy_one);
    }

    /// `number` is unsigned, and as wide as a pointer.
    pub fn prepend_number(&self, number: Value) {
        let b = self.b;
        let (rest, end) = (b.variable(number), self.start.get());
        let has_digits = || {
            b.binary(LLVMOr, b.is_nonzero(rest.get()), b.compare(LLVMIntEQ, self.start.get(), end))
        };
        b.while_loop(has_digits, || {
            let digit =
                b.binary(LLVMAdd, b.binary(LLVMURem, rest.get(), b.size(10)), b.size(b'0'.into()));
            self.prepend_byte(b.resize(digit, b.module.integer(8), false));
            rest.set(b.binary(LLVMUDiv, rest.get(), b.size(10)));
        });
    }

    pub fn prepend_signed(&self, number: Value) {
        let b = self.b;
        self.prepend_number(b.intrinsic("abs", &[number, b.truth(false)]));
        b.only_if(b.compare(LLVMIntSLT, number, b.size(0)), || self.prepend_text("-"));
    }

    /// Appends the line to `file`, or writes it to standard error.
    pub fn print(self, platform: Platform, file: Option<&Path>) {
        let (b, start) = (self.b, self.start.get());
        let length = b.binary(LLVMSub, b.address_of(self.end), b.address_of(start));
        let Some(file) = file else { return system::print(b, platform, start, length) };
        let path = b.text(&file.to_string_lossy());
        let stream = b.call_external("fopen", b.pointer(), &[path, b.text("a")]);
        b.only_if(b.is_nonzero(stream), || {
            b.call_external("fwrite", b.size_type(), &[start, b.size(1), length, stream]);
            b.call_external("fclose", b.module.integer(32), &[stream]);
        });
    }
}
