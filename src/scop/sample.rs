//! Builds small SCoPs from text, for tests.

use super::*;
use crate::scev::{Expr, Kind, Leaf};
use itertools::Itertools;

const PARAMETER_RANGE: (i128, i128) = (0, 1000);

impl Scop {
    /// A SCoP over `parameters`, such as `n m`, with one statement per line:
    ///
    /// `S: i j: 0 <= i < n and 0 <= j < m: C[i, j] += A[i, j] B[j]`
    ///
    /// Counters of one name belong to one loop. `+=` is a reduction, `?=` a write under a condition
    /// on data, and `!=` one under the opposite of that condition. `t[]` is a scalar.
    pub fn sample(parameters: &str, statements: &str) -> Scop {
        let ctx = Ctx::new(0);
        let names = parameters.split_whitespace().collect_vec();
        let parameter = |(index, name): (usize, &&str)| {
            let leaf =
                Leaf { id: InvariantId(index), text: format!("%{name}"), range: PARAMETER_RANGE };
            Parameter {
                name: name.to_string(),
                expr: Expr::new(64, Kind::Unknown(leaf)),
                range: PARAMETER_RANGE,
            }
        };
        let (prefix, (low, high)) = (format!("[{}] ->", names.join(", ")), PARAMETER_RANGE);
        let ranges = names.iter().map(|name| format!("{low} <= {name} <= {high}")).join(" and ");
        let mut scop = Scop {
            function: "sample".to_owned(),
            region: ("first".to_owned(), "last".to_owned()),
            location: None,
            parameters: names.iter().enumerate().map(parameter).collect(),
            invariants: vec![Invariant::default(); names.len()],
            arrays: vec![],
            loops: vec![],
            statements: vec![],
            context: ctx.set(&format!("{prefix} {{ : {ranges} }}")),
            assumptions: vec![],
            may_overlap: vec![],
            dead_afterwards: vec![],
            transient: vec![],
            observed: Default::default(),
            terms_of_chains: vec![],
            may_hold_errno: vec![],
            errno_order: BTreeMap::new(),
            operators: BTreeMap::new(),
            scalar_inputs: vec![],
            summary: None,
            ctx,
        };
        statements
            .lines()
            .filter(|line| !line.trim().is_empty())
            .for_each(|line| scop.add_statement(&prefix, line));
        assert!(!scop.ctx.failed(), "isl cannot read {statements}");
        scop
    }

    /// Parses `text`, such as `i + n`, as a function of the statement's counters.
    pub fn index(&self, id: StatementId, text: &str) -> PwAff {
        let parameters = self.parameters.iter().map(|parameter| &parameter.name).join(", ");
        let counters = self[id].loops.iter().map(|id| &self[*id].name).join(", ");
        self.ctx
            .pw_aff(&format!("[{parameters}] -> {{ {}[{counters}] -> [({text})] }}", self[id].name))
    }

    pub fn array_named(&self, name: &str) -> ArrayId {
        self.array_ids().find(|id| self[*id].source_name == name).expect("the array exists")
    }

    fn add_statement(&mut self, prefix: &str, line: &str) {
        let (name, counters, domain, body) =
            line.split(':').map(str::trim).collect_tuple().expect("a statement has four parts");
        let loops = self.loops_named(counters);
        let domain = self
            .ctx
            .set(&format!("{prefix} {{ {name}[{}] : {domain} }}", counters.replace(' ', ", ")));
        let (target, rest) = body.split_once(']').expect("a statement writes an array");
        let (operator, sources) = rest.trim().split_once('=').expect("a statement assigns");
        let arm = ["?", "!"].iter().position(|sign| *sign == operator).map(|taken| Arm {
            branch: 0,
            depth: 1,
            taken,
            ways: 2,
        });
        let (id, cases) = (StatementId(self.statements.len()), vec![Vec::from_iter(arm)]);
        self.statements.push(Statement {
            name: name.to_owned(),
            location: None,
            loops,
            domain,
            cases,
            accesses: vec![],
            body: vec![],
        });
        let reads = sources.split_terminator(']').chain((operator == "+").then_some(target));
        let mut accesses = reads.map(|text| self.access(id, text, AccessKind::Read)).collect_vec();
        let count = accesses.len();
        accesses.push(self.access(
            id,
            target,
            if arm.is_some() { AccessKind::MayWrite } else { AccessKind::MustWrite },
        ));
        let body = sample_body(count, operator == "+");
        (self.statements[id.0].accesses, self.statements[id.0].body) = (accesses, body);
    }

    /// The loops with these counters, from the outermost in. It declares those that are new.
    fn loops_named(&mut self, counters: &str) -> Vec<LoopId> {
        let mut loops = vec![];
        for counter in counters.split_whitespace() {
            loops.push(self.loop_ids().find(|id| self[*id].name == counter).unwrap_or_else(|| {
                self.loops.push(Loop {
                    overhead: Overhead::default(),
                    name: counter.to_owned(),
                    location: None,
                    parent: loops.last().copied(),
                    index: None,
                });
                LoopId(self.loops.len() - 1)
            }));
        }
        loops
    }

    /// Parses a reference without its closing bracket, such as `A[i, j`. It declares the array if
    /// that is new.
    fn access(&mut self, id: StatementId, text: &str, kind: AccessKind) -> Access {
        let (name, subscripts) = text.trim().split_once('[').expect("a reference has a bracket");
        let subscripts = subscripts
            .split_terminator(',')
            .map(|subscript| self.index(id, subscript))
            .collect_vec();
        if self.arrays.iter().all(|array| array.source_name != name) {
            let stride = |inner: usize| Stride {
                terms: vec![(8 << (12 * inner), vec![])],
                text: "4096".to_owned(),
                ratio: None,
            };
            self.invariants.push(Invariant::default());
            self.arrays.push(Array {
                name: format!("MemRef_{name}"),
                source_name: name.to_owned(),
                declared_name: None,
                base: if subscripts.is_empty() {
                    Base::Scalar
                } else {
                    Base::Pointer(InvariantId(self.invariants.len() - 1))
                },
                type_name: "double".to_owned(),
                element_bytes: 8,
                strides: (0..subscripts.len()).rev().map(stride).collect(),
                hoisted: vec![],
                data_offsets: vec![],
                flipped_bits: 0,
            });
        }
        let array = self.array_named(name);
        let relation = self[id]
            .domain
            .map_by(&subscripts)
            .set_tuple_id(Dim::Out, &self.ctx.id(&self[array].name));
        Access { array, kind, subscripts: Some(subscripts), relation, is_hoisted: false }
    }
}

/// A body that loads through the first `count` accesses, combines the values, and stores through the next.
fn sample_body(count: usize, is_sum: bool) -> Vec<Operation> {
    let operation = |op, operands| Operation {
        op,
        operands,
        predicate: None,
        value: ValueId(0),
        scalar: Scalar::Float(64),
        associative: None,
    };
    let mut body = (0..count).map(|index| operation(Op::Load(index), vec![])).collect_vec();
    body.push(Operation {
        associative: is_sum.then_some(Associative::Add),
        ..operation(Op::Compute(OpClass::Float), (0..count).collect())
    });
    body.push(operation(Op::Store(count), vec![count]));
    // The cost model counts operations of one value only once.
    body.iter_mut().zip(0..).for_each(|(operation, value)| operation.value = ValueId(value));
    body
}
