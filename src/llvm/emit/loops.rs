//! Writes the program's tree of loops and branches, and tells LLVM which loops it may still vectorise
//! and unroll.

use super::register_block::UnrolledCopy;
use super::{Emitter, Key};
use crate::ast::{For, Hints, Tree, UnrollHint};
use crate::isl::AstExpr;
use crate::llvm::bindings::{Metadata, Opcode, Value};
use crate::scop::Scop;

/// What LLVM's loop passes may do to a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Freedom {
    /// A plain innermost loop, which they may vectorise and unroll.
    Full,
    /// An innermost loop in a full register block without vectors. They may vectorise it, but not
    /// unroll it: the block's copies fill the pipeline already, and more code only costs build time.
    Vectorise,
    /// A plain innermost loop that was priced as a scalar one. They may only unroll it.
    Unroll,
    /// An innermost loop in a full register block with vectors. They may unroll it only if its trip
    /// count is a constant.
    UnrollIfConstant,
    /// An outer, cold or masked loop, or one around a register block. It stays as it is.
    None,
}

impl Freedom {
    /// `copies` are those of the register block around the loop.
    fn of(this: &For, copies: Option<&[UnrolledCopy<'_>]>, scop: &Scop) -> Self {
        let is_scalar = this.style.scalar || skips_hazard(this, scop);
        let has_vectors = copies.is_some_and(|copies| copies[0].vector.is_some())
            || this.body.any(&|tree| matches!(tree, Tree::Lanes(_)));
        let is_masked = copies.is_some_and(|copies| copies[0].mask.is_some());
        match (copies, has_vectors) {
            _ if !is_innermost(this) || is_masked => Freedom::None,
            (Some(_), true) => Freedom::UnrollIfConstant,
            (None, true) => Freedom::None,
            _ if this.style.cold => Freedom::None,
            (Some(_), false) if is_scalar => Freedom::None,
            (None, false) if is_scalar => Freedom::Unroll,
            (Some(_), false) => Freedom::Vectorise,
            (None, false) => Freedom::Full,
        }
    }

    fn may_vectorise(self) -> bool {
        matches!(self, Freedom::Full | Freedom::Vectorise)
    }
}

/// Whether a test of the loop's counter skips a division or the like in some iterations. LLVM's vectoriser would make
/// it in all lanes, on the zeros that a masked load leaves.
fn skips_hazard(this: &For, scop: &Scop) -> bool {
    let has_hazard =
        |tree: &Tree| matches!(tree, Tree::Run(run) if scop[run.routine.statement].has_hazard());
    this.body.any(&|tree| {
        matches!(tree, Tree::If(test, ..) if test.names().contains(&this.variable.as_str()))
            && tree.any(&has_hazard)
    })
}

fn is_innermost(this: &For) -> bool {
    !this.body.any(&|tree| matches!(tree, Tree::For(_)))
}

impl Emitter<'_> {
    /// Writes `tree`. Inside a register block, each statement is written once for each of `copies`.
    pub(super) fn tree(&self, tree: &Tree, copies: Option<&[UnrolledCopy<'_>]>) {
        match tree {
            Tree::Block(parts) => self.sequence(parts, copies),
            Tree::For(this) if this.style.threads => self.threaded_loop(this),
            Tree::For(this)
                if let Some(skip) = this.skip(self.nest.scop).filter(|_| copies.is_none()) =>
            {
                self.scoped(|| {
                    let is_entered = self.enter_iteration(this, self.integer(&this.first));
                    let run_if_held = || {
                        let holds = self.always_holds(&skip.test, None);
                        self.if_else(holds, || self.serial_loop(&skip.unconditional, None), || ());
                    };
                    self.if_else(is_entered, run_if_held, || ());
                })
            }
            Tree::For(this) => self.serial_loop(this, copies),
            Tree::If(test, then, otherwise) => self.if_else(
                self.condition(test),
                || self.tree(then, copies),
                || self.tree(otherwise, copies),
            ),
            Tree::Lanes(block) => match block.full {
                AstExpr::Int(full) => self.register_block(block, full == 0),
                _ => self.if_else(
                    self.condition(&block.full),
                    || self.register_block(block, false),
                    || self.register_block(block, true),
                ),
            },
            Tree::TestedAhead(parts) => self.test_ahead(parts, copies),
            Tree::Widened(widened) => self.widened(widened),
            Tree::Run(run) => self.runs(&[run], copies),
        }
    }

    /// Runs `scan`, which tests a condition for all instances. Then runs `then` if it held for all,
    /// and `otherwise` if not.
    fn test_ahead(&self, [scan, then, otherwise]: &[Tree; 3], copies: Option<&[UnrolledCopy<'_>]>) {
        let always_held = self.always_holds(scan, copies);
        self.if_else(always_held, || self.tree(then, copies), || self.tree(otherwise, copies));
    }

    fn always_holds(&self, scan: &Tree, copies: Option<&[UnrolledCopy<'_>]>) -> Value {
        let b = &self.b;
        let flag = b.slot(1, 1);
        b.store(b.truth(true), flag, 1);
        self.scoped(|| {
            self.set(Key::ConditionHeld, flag);
            self.tree(scan, copies);
        });
        b.load(b.truth(true).ty(), flag, 1)
    }

    pub(super) fn if_else(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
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
        let before = self.defined.borrow().clone();
        inner();
        self.defined.replace(before);
    }

    /// Gives the loop's variable this `value`, and returns whether the loop runs another iteration.
    pub(super) fn enter_iteration(&self, this: &For, value: Value) -> Value {
        self.define_name(&this.variable, value);
        self.condition(&this.test)
    }

    fn serial_loop(&self, this: &For, copies: Option<&[UnrolledCopy<'_>]>) {
        let (b, freedom) = (&self.b, Freedom::of(this, copies, self.nest.scop));
        let is_parallel =
            freedom.may_vectorise() && self.nest.program.may_mark_parallel(this, self.nest.scop);
        let access_group = is_parallel.then(|| b.distinct_node(&[], false));
        self.access_group.set(access_group);
        self.diagonals.replace(copies.and_then(|copies| self.diagonals(this, copies)));
        let continues = |value| {
            // The outer loops of a scan stop as soon as its condition has failed.
            let flag = self.defined.borrow().get(&Key::ConditionHeld).copied();
            let flag = flag.filter(|_| !is_innermost(this));
            let held_so_far = flag.map(|flag| b.load(b.truth(true).ty(), flag, 1));
            let in_range = self.enter_iteration(this, value);
            held_so_far.map_or(in_range, |held| b.binary(Opcode::LLVMAnd, in_range, held))
        };
        let body = |value| {
            self.tree(&this.body, copies);
            self.age_diagonals();
            b.exact(Opcode::LLVMAdd, value, self.integer(&this.step))
        };
        self.scoped(|| {
            let back_edge = b.repeat(self.integer(&this.first), continues, body);
            b.attach(
                back_edge,
                "llvm.loop",
                self.loop_metadata(freedom, this.style.hints, access_group),
            );
        });
        self.diagonals.take();
        self.access_group.set(None);
    }

    /// The `llvm.loop` node that holds LLVM to `freedom`, and declares the accesses of `access_group`
    /// independent across iterations. It also passes on what a script has `asked` for.
    fn loop_metadata(
        &self,
        freedom: Freedom,
        asked: Hints,
        access_group: Option<Metadata>,
    ) -> Metadata {
        let b = &self.b;
        let set = |name, bits, value| {
            b.hint(name, &[b.as_metadata(b.module.integer(bits).constant(value))])
        };
        let set_to_one = |name| set(name, 32, 1);
        let mut hints = vec![];
        if let Some(group) = access_group {
            hints.push(b.hint("llvm.loop.parallel_accesses", &[group]));
            // Only here, since LLVM takes this hint as leave to reorder a floating-point sum.
            hints.extend(asked.vectorise.then(|| set("llvm.loop.vectorize.enable", 1, -1)));
        }
        if !freedom.may_vectorise() {
            hints.push(set_to_one("llvm.loop.isvectorized"));
        }
        if let Some(unroll) = asked.unroll {
            hints.push(match unroll {
                UnrollHint::Enable => b.hint("llvm.loop.unroll.enable", &[]),
                UnrollHint::By(factor) => set("llvm.loop.unroll.count", 32, factor.into()),
            });
        } else if !matches!(freedom, Freedom::Full | Freedom::Unroll) {
            let no_unrolling = match freedom {
                Freedom::UnrollIfConstant => "llvm.loop.unroll.runtime.disable",
                _ => "llvm.loop.unroll.disable",
            };
            hints.push(b.hint(no_unrolling, &[]));
            hints.push(set_to_one("llvm.loop.interleave.count"));
        }
        b.distinct_node(&hints, true)
    }
}
