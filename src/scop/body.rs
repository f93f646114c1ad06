//! What a statement computes, in enough detail to cost it and to run it on vectors.
//!
//! A body is a list of operations without control flow. Operations name each other by their
//! indices, and a branch on data becomes a *predicate* on the operations below it (if-conversion).
//!
//! ```text
//! if (A[i] != 0)            0: load A[i]
//!     B[i] = 1 / A[i];      1: invariant 0.0
//!                           2: compare 0, 1
//!                           3: invariant 1.0
//!                           4: divide 3, 0     predicate 2
//!                           5: store 4, B[i]   predicate 2
//! ```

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
    /// Like `Serial`, but it runs only under a condition that hardly ever holds.
    Rare,
}

/// What an [`Operation`] does. An access is named by its index in [`Statement::accesses`].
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
    /// Reads through this access. If the access has no subscripts, the operand is its address.
    Load(usize),
    /// Writes the first operand through this access. If the access has no subscripts, the second
    /// operand is its address.
    Store(usize),
    /// The address at which this access starts, as an argument for a call.
    Address(usize),
    /// The second operand if the first is true, and otherwise the third.
    Select,
    /// Whether the two operands are equal, as for a case of a `switch`.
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
    /// The index of an earlier operation. This one runs only where that one is true, and elsewhere
    /// its value is arbitrary.
    pub predicate: Option<usize>,
    /// A value of the IR that gives the source location, and the type of the result or of what is
    /// stored.
    pub value: ValueId,
    pub scalar: Scalar,
    /// Set if a chain of this operation may be evaluated in any order.
    pub associative: Option<Associative>,
}

impl Operation {
    /// Whether it is a `sqrt` that may set `errno`, in a SCoP whose calls all set it to the same
    /// value.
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

    /// The operations that it depends on: its operands and its predicate.
    pub fn inputs(&self) -> impl Iterator<Item = usize> + Clone {
        self.operands.iter().copied().chain(self.predicate)
    }

    pub fn access(&self) -> Option<usize> {
        match self.op {
            Op::Load(access) | Op::Store(access) | Op::Address(access) => Some(access),
            _ => None,
        }
    }
}

/// A condition: the index of an operation that gives a truth value, and the value that it must
/// give.
pub type Literal = (usize, bool);

/// The conditions under which the users of an operation need its value.
#[derive(Clone, Default)]
struct Uses {
    /// What they all have in common.
    common: Vec<Literal>,
    /// The least number that one of them has. If `common` has as many, it is exactly when the value is needed.
    fewest: usize,
}

impl Statement {
    /// Whether a value that the statement loads goes into the address of an access to `array`.
    pub fn has_subscript_from_data(&self, array: ArrayId) -> bool {
        let addresses = self.body.iter().filter_map(|operation| match operation.op {
            Op::Load(access) if self.accesses[access].array == array => operation.operands.first(),
            Op::Store(access) if self.accesses[access].array == array => operation.operands.get(1),
            _ => None,
        });
        let mut sources = addresses.flat_map(|address| self.slice(*address));
        sources.any(|index| matches!(self.body[index].op, Op::Load(_)))
    }

    /// For each operation, conditions that hold wherever `root` depends on its value. In
    /// `y = x != 0 ? 1 / x : 0`, the division has the condition `x != 0`.
    fn conditions_of_use(&self, root: usize) -> Vec<Vec<Literal>> {
        self.uses(root)
            .into_iter()
            .map(|uses| uses.map(|uses| uses.common).unwrap_or_default())
            .collect()
    }

    /// Gives operations a predicate if their uses do not tell when the source makes them. `blocks` has the predicate of
    /// the block of each operation that may need one.
    ///
    /// In `if (c) { q = x / y; if (d) s += q; else s -= q; }`, no condition is common to both uses of `q`. Without
    /// the predicate `c`, the division would count as unconditional, and could raise a new exception.
    pub fn predicate_where_uses_differ(&mut self, blocks: &BTreeMap<usize, usize>) {
        // Users come first, since their predicates pass on to their operands.
        for (&index, &ran) in blocks.iter().rev() {
            let is_float = |input: &usize| matches!(self.body[*input].scalar, Scalar::Float(_));
            if self.body[index].predicate.is_none()
                && self.slice(index).iter().any(is_float)
                && let Some(Uses { common, fewest }) = &self.uses(self.body.len() - 1)[index]
                && common.len() < *fewest
                && !common.contains(&(ran, true))
            {
                self.body[index].predicate = Some(ran);
            }
        }
    }

    /// `None` for an operation that `root` does not depend on.
    fn uses(&self, root: usize) -> Vec<Option<Uses>> {
        let mut needed_when: Vec<Option<Uses>> = vec![None; self.body.len()];
        needed_when[root] = Some(Uses::default());
        // Users follow their inputs, so going backwards sees all uses of an operation before it.
        for (index, user) in self.body.iter().enumerate().rev() {
            let Some(Uses { common: mut unpredicated, fewest }) = needed_when[index].clone() else {
                continue;
            };
            // A call may set `errno` whether or not a choice takes its result.
            if matches!(user.op, Op::Library(_)) {
                unpredicated
                    .retain(|(test, wanted)| *wanted && self.body[root].predicate == Some(*test));
            }
            let mut predicated = unpredicated.clone();
            predicated.extend(user.predicate.map(|predicate| (predicate, true)));
            let mut add_use = |input: usize, conditions: Vec<Literal>| {
                let first = || Uses { common: conditions.clone(), fewest: usize::MAX };
                let uses = needed_when[input].get_or_insert_with(first);
                uses.common.retain(|literal| conditions.contains(literal));
                uses.fewest = uses.fewest.min(conditions.len());
            };
            for (position, operand) in user.operands.iter().enumerate() {
                let mut conditions = predicated.clone();
                if user.is_select() && position > 0 {
                    conditions.push((user.operands[0], position == 1));
                }
                add_use(*operand, conditions);
            }
            if let Some(predicate) = user.predicate {
                add_use(predicate, unpredicated);
            }
            needed_when[index] = Some(Uses { common: predicated, fewest });
        }
        needed_when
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

    fn is_branch(&self, (test, _): &Literal) -> bool {
        self.body.iter().any(|user| {
            user.predicate == Some(*test)
                || matches!(user.op, Op::Select) && user.operands[0] == *test
        })
    }

    /// For each operation, whether the source makes it only behind a branch on data. An arm of a `select`
    /// in the source is not: both are computed.
    pub fn behind_branch(&self) -> Vec<bool> {
        self.conditions_of_use(self.body.len() - 1)
            .iter()
            .map(|conditions| conditions.iter().any(|literal| self.is_branch(literal)))
            .collect()
    }

    /// For each operation, whether nothing uses it but the addresses of loads without subscripts.
    pub fn only_for_addresses(&self) -> Vec<bool> {
        let mut is_address = vec![true; self.body.len()];
        is_address[self.body.len() - 1] = false;
        for (index, user) in self.body.iter().enumerate().rev() {
            if !is_address[index] && !matches!(user.op, Op::Load(_)) {
                user.operands.iter().for_each(|operand| is_address[*operand] = false);
            }
            user.predicate.inspect(|test| is_address[*test] = false);
        }
        is_address
    }

    /// Whether the body has a *hazard*: a division, a square root or a narrowing conversion.
    /// Programs put these under conditions, since they may raise a floating-point exception.
    pub fn has_hazard(&self) -> bool {
        self.body.iter().any(|operation| operation.is_division() || self.narrows(operation))
    }

    /// Whether a hazard reads counters and no memory, as in `1.0 / (n - j)`.
    pub fn has_hazard_on_counters(&self) -> bool {
        self.body.iter().enumerate().any(|(index, operation)| {
            let reads = |is_source: fn(&Op) -> bool| {
                self.slice(index).iter().any(|input| is_source(&self.body[*input].op))
            };
            (operation.is_division() || self.narrows(operation))
                && reads(|op| matches!(op, Op::Induction { .. }))
                && !reads(|op| matches!(op, Op::Load(_)))
        })
    }

    /// The hazards that read nothing but invariants, as in `alpha / beta`.
    pub fn hazards_on_invariants(&self) -> impl Iterator<Item = usize> {
        let is_invariant =
            |input: usize| matches!(self.body[input].op, Op::Invariant(_) | Op::Compute(_));
        (0..self.body.len()).filter(move |index| {
            (self.body[*index].is_division() || self.narrows(&self.body[*index]))
                && self.slice(*index).into_iter().all(is_invariant)
        })
    }

    /// The hazards that `root` needs only under some conditions, each with those conditions. Where
    /// they do not hold, a hazard must get a harmless operand, or it might raise an exception that
    /// the source does not.
    pub fn conditional_hazards(&self, root: usize) -> BTreeMap<usize, Vec<Literal>> {
        if !self.has_hazard() {
            return BTreeMap::new();
        }
        let mut hazards = BTreeMap::new();
        for (index, mut conditions) in self.conditions_of_use(root).into_iter().enumerate() {
            // The back end may turn a select back into a branch around a division, so every
            // condition counts for a division. A conversion that feeds a select always runs in the
            // plain build too, so only real predicates count for it.
            let operation = &self.body[index];
            conditions.retain(|literal| {
                operation.is_division() || self.narrows(operation) && self.is_predicate(literal)
            });
            if !conditions.is_empty() {
                hazards.insert(index, conditions);
            }
        }
        hazards
    }

    fn is_predicate(&self, (test, _): &Literal) -> bool {
        self.body.iter().any(|user| user.predicate == Some(*test))
    }

    /// The computations that `root` needs only behind some branches, each with their conditions. In
    /// `if (d < HUGE) x = d + d`, the sum would overflow where the source does not make it.
    pub fn skippable_computations(&self, root: usize) -> BTreeMap<usize, Vec<Literal>> {
        let mut found: BTreeMap<_, _> =
            self.conditions_of_use(root).into_iter().enumerate().collect();
        found.retain(|index, conditions| {
            conditions.retain(|literal| self.is_branch(literal));
            let operation = &self.body[*index];
            let has_float =
                |operand: &usize| matches!(self.body[*operand].scalar, Scalar::Float(_));
            !conditions.is_empty()
                && matches!(operation.op, Op::Compute(_) | Op::Library(_) | Op::Select)
                && operation.operands.iter().any(has_float)
        });
        found
    }

    /// The backward slice of `root`: the operations that it is computed from, and itself, in order.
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

    /// Whether `part` holds wherever `test` does, as `a` does for `a ? b : false`. `is_false` knows that constant.
    pub fn is_conjunct(
        &self,
        part: usize,
        test: usize,
        is_false: &impl Fn(&Operation) -> bool,
    ) -> bool {
        match (&self.body[test].op, &self.body[test].operands[..]) {
            _ if part == test => true,
            (Op::Select, &[first, second, otherwise]) if is_false(&self.body[otherwise]) => {
                [first, second].into_iter().any(|side| self.is_conjunct(part, side, is_false))
            }
            _ => false,
        }
    }

    /// If the statement's effect is a store: that operation, and the index of its access.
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
        self.body.last()?.predicate
    }

    /// Whether the body can run on vectors of instances.
    pub fn has_vector_form(&self) -> bool {
        self.body.iter().all(|operation| {
            let is_indirect =
                operation.access().is_some_and(|access| self.accesses[access].subscripts.is_none());
            !is_indirect
                && !matches!(operation.scalar, Scalar::Other(_))
                && !matches!(operation.op, Op::Address(_))
        })
    }

    pub fn may_set_errno(&self) -> bool {
        self.body.iter().any(|operation| matches!(operation.op, Op::Library(_)))
    }
}
