//! Writes the tree of loops, and the two versions of each register block.

use super::statement::Instance;
use super::{Emitter, Key};
use crate::ast::{AccessPattern, For, LaneBlock, LaneShape, Place, PromotedElement, Storage, Tree};
use crate::isl::{AstExpr, AstOp};
use crate::llvm::bindings::{Metadata, Opcode, Predicate::LLVMIntNE, Value};
use crate::scop::Base;
use itertools::Itertools;

/// One of the copies that a block makes of each statement.
#[derive(Clone, Default)]
pub(super) struct Copy<'a> {
    pub index: usize,
    /// How far each counter is from the first lane's.
    pub offsets: Vec<i64>,
    /// For a vector: how many lanes it has, and the step from one to the next.
    pub vector: Option<(i64, &'a [i64])>,
    /// Its number among the unrolled lanes, and those lanes.
    pub row: Option<(i64, &'a LaneShape)>,
    /// Which lanes are active, unless all are.
    pub mask: Option<Value>,
    /// Whether any lane of its row is, unless all are.
    pub row_is_active: Option<Value>,
    /// Which of its lanes are active in some row, if the active lanes of the block form a rectangle.
    pub column_is_active: Option<Value>,
}

impl Copy<'_> {
    /// Whether the unrolled lanes of the block find different elements at the place.
    pub fn moves_with_rows(&self, place: &Place) -> bool {
        let directions = self.row.iter().flat_map(|(_, rows)| rows.direction.iter());
        directions.positions(|step| *step != 0).any(|depth| {
            let counter = AstExpr::counter(depth).to_string();
            place.subscripts.iter().any(|subscript| subscript.names().contains(&counter.as_str()))
        })
    }
}

/// Whether `active` is a conjunction of tests that each concern the rows or the columns alone.
fn is_rectangle(active: &AstExpr) -> bool {
    match active {
        AstExpr::Op(AstOp::And, parts) => parts.iter().all(is_rectangle),
        test => {
            !(0..2).all(|lane| test.names().contains(&AstExpr::counter(lane).to_string().as_str()))
        }
    }
}

impl Emitter<'_> {
    /// `copies` are those of the block around the tree.
    pub(super) fn tree(&self, tree: &Tree, copies: Option<&[Copy<'_>]>) {
        match tree {
            Tree::Block(all) => all.iter().for_each(|each| self.tree(each, copies)),
            Tree::For(each) if each.style.threads => self.threaded_loop(each),
            Tree::For(each) => self.serial_loop(each, copies),
            Tree::If(test, then, otherwise) => self.either(
                self.condition(test),
                || self.tree(then, copies),
                || self.tree(otherwise, copies),
            ),
            Tree::Lanes(block) => match block.full {
                AstExpr::Int(full) => self.lanes(block, full == 0),
                _ => self.either(
                    self.condition(&block.full),
                    || self.lanes(block, false),
                    || self.lanes(block, true),
                ),
            },
            Tree::Tested(parts) => {
                let (b, [scan, then, otherwise]) = (&self.b, &**parts);
                let always = b.slot(1, 1);
                b.store(b.truth(true), always, 1);
                self.scoped(|| {
                    self.set(Key::Always, always);
                    self.tree(scan, copies);
                });
                let promoted = b.load(b.truth(true).ty(), always, 1);
                self.either(promoted, || self.tree(then, copies), || self.tree(otherwise, copies));
            }
            Tree::Run(run) => {
                let counters =
                    run.counters.iter().map(|counter| self.integer(counter)).collect_vec();
                for copy in copies.unwrap_or(&[Copy::default()]) {
                    self.run(&run.routine, &Instance::new(self, &counters, copy));
                }
            }
        }
    }

    fn either(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let b = &self.b;
        let (first, second, after) = (b.block(), b.block(), b.block());
        b.branch(condition, first, second);
        b.enter(first);
        self.scoped(then);
        b.jump(after);
        b.enter(second);
        self.scoped(otherwise);
        b.jump(after);
        b.enter(after);
    }

    /// Forgets the names that `inner` defines, since they do not dominate what follows.
    fn scoped(&self, inner: impl FnOnce()) {
        let before = self.known.borrow().clone();
        inner();
        self.known.replace(before);
    }

    pub(super) fn goes_on(&self, each: &For, value: Value) -> Value {
        self.name(&each.variable, value);
        self.condition(&each.test)
    }

    fn serial_loop(&self, each: &For, copies: Option<&[Copy<'_>]>) {
        let b = &self.b;
        let has_vectors = copies.is_some_and(|copies| copies[0].vector.is_some())
            || each.body.any(&|tree| matches!(tree, Tree::Lanes(_)));
        let is_masked = copies.is_some_and(|copies| copies[0].mask.is_some());
        let is_innermost = !each.body.any(&|tree| matches!(tree, Tree::For(_)));
        let left_to_llvm = is_innermost && !has_vectors && !each.style.cold && !is_masked;
        let is_parallel = left_to_llvm && self.nest.program.may_call_parallel(each, self.nest.scop);
        let group = is_parallel.then(|| b.distinct_node(&[], false));
        self.group.set(group);
        self.scoped(|| {
            let back = b.repeat(
                self.integer(&each.first),
                |value| {
                    // A test can stop at the first row in which its condition fails.
                    let always =
                        self.known.borrow().get(&Key::Always).copied().filter(|_| !is_innermost);
                    let so_far = always.map(|always| b.load(b.truth(true).ty(), always, 1));
                    so_far.into_iter().fold(self.goes_on(each, value), |own, more| {
                        b.binary(Opcode::LLVMAnd, own, more)
                    })
                },
                |value| {
                    self.tree(&each.body, copies);
                    b.exact(Opcode::LLVMAdd, value, self.integer(&each.step))
                },
            );
            let number = |name: &str, value: i64| {
                b.hint(name, &[b.as_metadata(b.module.integer(32).constant(value))])
            };
            let mut hints: Vec<Metadata> = group
                .map(|group| b.hint("llvm.loop.parallel_accesses", &[group]))
                .into_iter()
                .collect();
            if !left_to_llvm {
                hints.push(number("llvm.loop.isvectorized", 1));
            }
            // A block's own copies fill the pipeline already, and more code only costs build time.
            if !left_to_llvm || copies.is_some() {
                let is_kernel = is_innermost && copies.is_some() && has_vectors && !is_masked;
                hints.push(b.hint(
                    if is_kernel {
                        "llvm.loop.unroll.runtime.disable"
                    } else {
                        "llvm.loop.unroll.disable"
                    },
                    &[],
                ));
                hints.push(number("llvm.loop.interleave.count", 1));
            }
            b.attach(back, "llvm.loop", b.distinct_node(&hints, true));
        });
        self.group.set(None);
    }

    fn lanes(&self, block: &LaneBlock, masked: bool) {
        let b = &self.b;
        let numbers = block
            .lanes
            .iter()
            .map(|lane| (0..lane.count).step_by(lane.width.unwrap_or(1) as usize))
            .multi_cartesian_product();
        let vector =
            block.lanes.last().and_then(|lane| Some((lane.width?, lane.direction.as_slice())));
        let copy = |(index, numbers): (usize, Vec<i64>)| {
            for (position, (number, lane)) in numbers.iter().zip(&block.lanes).enumerate() {
                let all = |width| {
                    b.constant_vector(
                        &(0..width).map(|within| b.int(number + within)).collect_vec(),
                    )
                };
                self.set(
                    Key::Name(AstExpr::counter(position).to_string()),
                    lane.width.map_or(b.int(*number), all),
                );
            }
            let offset = |depth: usize| {
                block
                    .lanes
                    .iter()
                    .zip(&numbers)
                    .map(|(lane, number)| lane.direction[depth] * number)
                    .sum()
            };
            Copy {
                index,
                offsets: (0..block.lanes[0].direction.len()).map(offset).collect(),
                vector,
                row: Some((numbers[0], &block.lanes[0])),
                mask: masked.then(|| self.condition(&block.active)),
                row_is_active: None,
                column_is_active: None,
            }
        };
        let mut copies = numbers.enumerate().map(copy).collect_vec();
        let vectors = block.lanes.last().and_then(|lane| Some(lane.count / lane.width?));
        for row in copies.chunks_mut(vectors.unwrap_or(1) as usize) {
            let any = |mask: Value| if b.lanes_of(mask).is_some() { b.any(mask) } else { mask };
            let each = row.iter().filter_map(|copy| copy.mask.map(any));
            let is_active = each.reduce(|all, more| b.binary(Opcode::LLVMOr, all, more));
            row.iter_mut().for_each(|copy| copy.row_is_active = is_active);
        }
        if let Some(vectors) =
            vectors.filter(|_| block.lanes.len() == 2 && is_rectangle(&block.active))
        {
            for first in 0..vectors as usize {
                let column = || (first..copies.len()).step_by(vectors as usize);
                let masks = column().filter_map(|index| copies[index].mask);
                let is_active = masks.reduce(|all, more| b.binary(Opcode::LLVMOr, all, more));
                column()
                    .collect_vec()
                    .into_iter()
                    .for_each(|index| copies[index].column_is_active = is_active);
            }
        }
        // Each version has slots of its own, so that neither keeps the other's values alive.
        self.registers.borrow_mut().clear();
        let starts = block
            .promoted
            .iter()
            .cartesian_product(&copies)
            .map(|(promoted, copy)| self.fetch(promoted, copy))
            .collect_vec();
        if !masked {
            block
                .promoted
                .iter()
                .cartesian_product(&copies)
                .for_each(|(promoted, copy)| self.prefetch(block, promoted, copy));
        }
        self.tree(&block.body, Some(&copies));
        for ((promoted, copy), start) in
            block.promoted.iter().cartesian_product(&copies).zip(starts)
        {
            self.write_back(promoted, copy, start);
        }
    }

    fn held_instance<'c>(
        &self,
        promoted: &PromotedElement,
        copy: &'c Copy<'c>,
    ) -> (Instance<'c>, Value, Place) {
        let counters = promoted.counters.iter().map(|counter| self.integer(counter)).collect_vec();
        let store = self.nest.scop[promoted.writer].body.last().expect("a statement has an effect");
        let register = Place {
            storage: Storage::Register(promoted.register),
            subscripts: vec![],
            pattern: AccessPattern::Still,
        };
        (Instance::new(self, &counters, copy), self.nest.ir_map.value(store.value), register)
    }

    fn fetch(&self, promoted: &PromotedElement, copy: &Copy<'_>) -> Value {
        let (instance, model, register) = self.held_instance(promoted, copy);
        let value = self
            .masked(copy.mask, |mask| Some(self.read(&promoted.place, model, &instance, mask)))
            .expect("a load has a value");
        self.write(&register, model, value, &instance, None);
        value
    }

    /// A block cannot start before its accumulators are loaded, and they lie in rows of their own, where
    /// no prefetcher looks. So each block asks for those of the next.
    fn prefetch(&self, block: &LaneBlock, promoted: &PromotedElement, copy: &Copy<'_>) {
        let Storage::Array(array) = promoted.place.storage else { return };
        let ([rows, _], Base::Pointer(_)) = (&block.lanes[..], &self.nest.scop[array].base) else {
            return;
        };
        let offsets =
            copy.offsets.iter().zip(&rows.direction).map(|(own, step)| own + step * rows.count);
        let next = Copy { offsets: offsets.collect(), ..copy.clone() };
        if ![AccessPattern::Scattered, AccessPattern::Across].contains(&promoted.place.pattern)
            && promoted.place.subscripts.iter().all(AstExpr::is_linear)
        {
            let (b, (instance, ..)) = (&self.b, self.held_instance(promoted, &next));
            let [for_writing, second_cache, data] =
                [1, 2, 1].map(|flag| b.module.integer(32).constant(flag));
            b.intrinsic(
                "prefetch",
                &[
                    self.address(&promoted.place, &instance, 0, None),
                    for_writing,
                    second_cache,
                    data,
                ],
            );
        }
    }

    fn write_back(&self, promoted: &PromotedElement, copy: &Copy<'_>, start: Value) {
        let (b, (instance, model, register)) = (&self.b, self.held_instance(promoted, copy));
        let value = self.read(&register, model, &instance, None);
        let changed = promoted.conditional.then(|| {
            let scalar = self.nest.scop[promoted.writer]
                .body
                .last()
                .expect("a statement has an effect")
                .scalar;
            let bits = |each: Value| {
                b.cast(
                    Opcode::LLVMBitCast,
                    each,
                    b.shaped_like(each, b.module.integer(scalar.bits())),
                )
            };
            b.freeze(b.compare(LLVMIntNE, bits(value), bits(start)))
        });
        self.masked(self.both(copy.mask, changed), |mask| {
            self.write(&promoted.place, model, value, &instance, mask);
            None
        });
    }
}
