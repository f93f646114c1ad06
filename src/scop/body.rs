//! What a statement computes, in enough detail to cost it and to run it on vectors.

use super::{ArrayId, Associative, Statement};
use crate::isl::Set;
use crate::scev::InvariantId;
use std::collections::BTreeMap;

/// A value of the IR. Only the layer that knows LLVM can look it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(pub usize);

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Integer(u32),
    Float(u32),
    /// A type that cannot be a vector's element, with its size in bits.
    Other(u32),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        let (Scalar::Integer(bits) | Scalar::Float(bits) | Scalar::Other(bits)) = self;
        bits
    }

    /// The room that a value takes in an array.
    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).next_power_of_two().into()
    }
}

/// The kinds of computation that differ in cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpClass {
    Simple,
    /// A minimum, a maximum or a select.
    Choice,
    Multiply,
    /// Floating-point arithmetic, a fused multiply-add included.
    Float,
    /// Floating-point division, or a square root.
    Divide,
    /// It has no vector form, and runs lane by lane.
    Serial,
    /// Like `Serial`, under a condition that hardly ever holds.
    Rare,
}

#[derive(Clone, Debug)]
pub enum Op {
    Invariant(InvariantId),
    /// The operand plus `step` times the counter at `depth`.
    Induction {
        depth: usize,
        step: i64,
    },
    /// Whether the instance lies in the set.
    Within(Set),
    /// Makes the access with this index. One without subscripts has its address as the operand.
    Load(usize),
    /// Stores the first operand. An access without subscripts has its address as the second.
    Store(usize),
    /// The address at which the access with this index starts.
    Address(usize),
    Select,
    Equal,
    /// Does what the instruction [`Operation::value`] does.
    Compute(OpClass),
    /// Like `Compute`, for a call that may set `errno`.
    Library(OpClass),
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub op: Op,
    /// Indices of earlier operations.
    pub operands: Vec<usize>,
    /// The operation runs only where this earlier one is true. Elsewhere its value is arbitrary.
    pub guard: Option<usize>,
    /// A value of the result's type, or the stored type, with the source location to keep.
    pub value: ValueId,
    pub scalar: Scalar,
    /// Set if a chain of this operation may be evaluated in any order.
    pub associative: Option<Associative>,
}

impl Operation {
    /// Whether it is a `sqrt` that sets `errno`, to the value that all other calls of the SCoP would.
    pub fn is_library_root(&self) -> bool {
        matches!(self.op, Op::Library(OpClass::Divide))
    }

    /// Whether its first operand chooses between the other two.
    fn is_select(&self) -> bool {
        matches!(self.op, Op::Select | Op::Compute(OpClass::Choice)) && self.operands.len() == 3
    }

    /// Whether it is a floating-point division or a square root.
    pub fn is_division(&self) -> bool {
        matches!(self.op, Op::Compute(OpClass::Divide) | Op::Library(OpClass::Divide))
    }

    pub fn inputs(&self) -> impl Iterator<Item = usize> + Clone {
        self.operands.iter().copied().chain(self.guard)
    }

    pub fn access(&self) -> Option<usize> {
        match self.op {
            Op::Load(access) | Op::Store(access) | Op::Address(access) => Some(access),
            _ => None,
        }
    }
}

/// An operation that gives a truth value, and the value that it has to give.
pub type Literal = (usize, bool);

impl Statement {
    /// For each operation, conditions that hold wherever `root` depends on its value. In
    /// `y = x != 0 ? 1 / x : 0`, the division has the condition `x != 0`.
    fn conditions_of_use(&self, root: usize) -> Vec<Vec<Literal>> {
        let mut found: Vec<Option<Vec<Literal>>> = vec![None; self.body.len()];
        found[root] = Some(vec![]);
        for (index, user) in self.body.iter().enumerate().rev() {
            let Some(unguarded) = found[index].clone() else { continue };
            let guarded =
                [&unguarded[..], user.guard.map(|guard| (guard, true)).as_slice()].concat();
            let uses = user.operands.iter().enumerate().map(|(position, operand)| {
                let is_arm = user.is_select() && position > 0;
                let chosen = is_arm.then(|| (user.operands[0], position == 1));
                (*operand, [&guarded[..], chosen.as_slice()].concat())
            });
            for (input, conditions) in uses.chain(user.guard.map(|guard| (guard, unguarded))) {
                let common = found[input].get_or_insert_with(|| conditions.clone());
                common.retain(|literal| conditions.contains(literal));
            }
            found[index] = Some(guarded);
        }
        found.into_iter().map(Option::unwrap_or_default).collect()
    }

    /// Whether the operation converts a floating-point number to a type that may not hold it.
    fn narrows(&self, operation: &Operation) -> bool {
        let (Op::Compute(OpClass::Float), &[operand]) = (&operation.op, &operation.operands[..])
        else {
            return false;
        };
        match (self.body[operand].scalar, operation.scalar) {
            (Scalar::Float(_), Scalar::Integer(_)) => true,
            (Scalar::Float(from), Scalar::Float(to)) => to < from,
            _ => false,
        }
    }

    /// Whether some operation is of a kind that programs guard, since it may raise an exception.
    pub fn has_hazard(&self) -> bool {
        self.body.iter().any(|operation| operation.is_division() || self.narrows(operation))
    }

    /// The divisions, square roots and narrowing conversions that `root` needs only under some
    /// conditions. Elsewhere they must not see their real operands, which might raise an exception.
    pub fn conditional_hazards(&self, root: usize) -> BTreeMap<usize, Vec<Literal>> {
        if !self.has_hazard() {
            return BTreeMap::new();
        }
        let is_guard = |(test, _): &Literal| self.body.iter().any(|user| user.guard == Some(*test));
        let mut hazards = BTreeMap::new();
        for (index, mut conditions) in self.conditions_of_use(root).into_iter().enumerate() {
            // The back end may turn a select back into a branch around a division, but a conversion
            // that feeds a select is always made.
            let operation = &self.body[index];
            conditions.retain(|literal| {
                operation.is_division() || self.narrows(operation) && is_guard(literal)
            });
            if !conditions.is_empty() {
                hazards.insert(index, conditions);
            }
        }
        hazards
    }

    /// The operations that `root` is computed from, itself included, in order.
    pub fn slice(&self, root: usize) -> Vec<usize> {
        let mut needed = vec![false; root + 1];
        needed[root] = true;
        for index in (0..=root).rev() {
            if needed[index] {
                self.body[index].inputs().for_each(|input| needed[input] = true);
            }
        }
        (0..=root).filter(|index| needed[*index]).collect()
    }

    /// The operation that is the statement's effect, and the index of its access, if that is a store.
    pub fn store(&self) -> Option<(&Operation, usize)> {
        let last = self.body.last()?;
        if let Op::Store(access) = last.op { Some((last, access)) } else { None }
    }

    /// The operations that access `array`, each with the index of its access.
    pub fn operations_on(&self, array: ArrayId) -> impl Iterator<Item = (&Operation, usize)> {
        let accessing =
            self.body.iter().filter_map(|operation| Some((operation, operation.access()?)));
        accessing.filter(move |(_, access)| self.accesses[*access].array == array)
    }

    /// The operation that decides whether the statement has its effect.
    pub fn condition(&self) -> Option<usize> {
        self.body.last()?.guard
    }

    /// Whether the body can run on vectors of instances.
    pub fn has_vector_form(&self) -> bool {
        self.body.iter().all(|operation| {
            let addressed =
                operation.access().is_some_and(|access| self.accesses[access].subscripts.is_none());
            !addressed
                && !matches!(operation.scalar, Scalar::Other(_))
                && !matches!(operation.op, Op::Address(_))
        })
    }

    pub fn may_set_errno(&self) -> bool {
        self.body.iter().any(|operation| matches!(operation.op, Op::Library(_)))
    }
}
