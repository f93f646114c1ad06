//! Value numbering that ignores subscripts, so that `w * a[i]` and `w * a[i + 1]` get one number.

use crate::llvm::bindings::{Opcode, Value};
use itertools::Itertools;
use std::collections::HashMap;

/// Numbers expressions so that two get one number if they differ only in the subscripts of loads.
#[derive(Default)]
pub(super) struct Shapes {
    by_value: HashMap<Value, usize>,
    numbers: HashMap<Shape, usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Leaf(Value),
    LoadFrom(Value),
    Operation(u32, Vec<usize>),
}

impl Shapes {
    pub(super) fn of(&mut self, root: Value) -> usize {
        use Opcode::*;
        let mut waiting = vec![root];
        while let Some(&value) = waiting.last() {
            let shape = match value.opcode() {
                Some(LLVMLoad) => Shape::LoadFrom(value.operand(0).underlying_object()),
                Some(
                    opcode @ (LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFNeg | LLVMFPExt
                    | LLVMFPTrunc),
                ) => {
                    let operands = value.arguments();
                    if let Some(missing) =
                        operands.iter().find(|operand| !self.by_value.contains_key(operand))
                    {
                        waiting.push(*missing);
                        continue;
                    }
                    let numbers = operands.iter().map(|operand| self.by_value[operand]);
                    Shape::Operation(opcode as u32, numbers.sorted().collect())
                }
                _ => Shape::Leaf(value),
            };
            let next = self.numbers.len();
            self.by_value.insert(value, *self.numbers.entry(shape).or_insert(next));
            waiting.pop();
        }
        self.by_value[&root]
    }
}
