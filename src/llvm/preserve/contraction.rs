//! Predicts which multiplies and adds the plain build fuses, so that a fast version rounds alike.
//!
//! A fused multiply-add rounds once where the two operations round twice. The IR only permits
//! fusing, and LLVM decides late, from what its loop passes have left:
//!
//! - `llvm.fmuladd`, which clang writes for `a * b + c`, is fused unless both factors have become
//!   constants, or the vectoriser has split it for a sum that must stay in order.
//! - An `fadd` and an `fmul` with the flag `contract`, as flang writes them, are fused if they end up
//!   in one block and nothing else uses the product.
//!
//! A fast version has other loops, so it cannot leave that decision to LLVM. Where the plain build's
//! choice is certain, extraction and emission fix the same one. Where it is not, [`Forecast::check`]
//! refuses the region. Code with `reassoc` may round in any way, and is not looked at.

use super::constants::{Callers, Constants, may_be_peeled, may_be_unrolled};
use super::shapes::Shapes;
use crate::llvm::bindings::{Analyses, Block, Builder, Function, Loop, Opcode, Value};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::classify::effects::{calls_namesake, is_square_root};
use crate::llvm::detect::Region;
use crate::llvm::host::platform::Architecture;
use crate::scop::{Reason, Rejection, Rounding};
use itertools::Itertools;
use llvm_sys::LLVMTypeKind::{LLVMDoubleTypeKind, LLVMFloatTypeKind, LLVMVectorTypeKind};
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

/// `first * second + addend`, with one rounding.
#[derive(Clone, Copy, Debug)]
pub struct Fused {
    /// The two factors and the addend.
    pub operands: [Value; 3],
    pub negates_product: bool,
    pub negates_addend: bool,
}

/// Whether the operation may be fused on this CPU, and is not free to round in any way.
fn may_contract(operation: Value, analyses: Analyses) -> bool {
    let has_instruction =
        |function: Function| analyses.has_fused_multiply_add(function, operation.ty());
    (operation.allows_contraction() || operation.is_intrinsic("fmuladd"))
        && !operation.allows_reassociation()
        && operation.owner().is_some_and(has_instruction)
}

fn is_sum(value: Value, analyses: Analyses) -> bool {
    (value.is(Opcode::LLVMFAdd) || value.is(Opcode::LLVMFSub)) && may_contract(value, analyses)
}

fn is_product(value: Value, analyses: Analyses) -> bool {
    value.is(Opcode::LLVMFMul) && may_contract(value, analyses)
}

/// The product that `term` is, and whether it is negated.
fn as_product(term: Value, analyses: Analyses) -> Option<(Value, bool)> {
    let is_negated = term.is(Opcode::LLVMFNeg);
    let inner = if is_negated { term.operand(0) } else { term };
    is_product(inner, analyses).then_some((inner, is_negated))
}

/// Whether the back end is known to fuse this type wherever the CPU has the instruction. The back
/// end for 32-bit Arm does not on CPUs where fusing is slow. PowerPC cannot fuse `long double`,
/// whatever its cost model says.
fn has_known_policy(operation: Value) -> bool {
    use Architecture::*;
    let architecture = operation.owner().and_then(|function| Architecture::of(function.module()));
    let ty = operation.ty();
    let element = if ty.kind() == LLVMVectorTypeKind { ty.element() } else { ty };
    matches!(architecture, Some(X86_64 | X86 | AArch64 | RiscV64 | RiscV32 | SystemZ | PowerPc))
        && matches!(element.kind(), LLVMFloatTypeKind | LLVMDoubleTypeKind)
}

/// The fused operation that the plain build makes of `sum`, provided that [`Forecast::check`]
/// accepts the region. `None` where the back end's policy is unknown: an `llvm.fmuladd` is then
/// copied as it is, and the back end treats the copy as it would the original.
pub fn certainly_fused(sum: Value, analyses: Analyses) -> Option<Fused> {
    fused(sum, analyses).filter(|_| has_known_policy(sum))
}

/// `sum` as a fused operation, if it is an `llvm.fmuladd`, or if it adds a product of the same
/// block that nothing else uses.
fn fused(sum: Value, analyses: Analyses) -> Option<Fused> {
    if sum.is_intrinsic("fmuladd") && may_contract(sum, analyses) {
        let operands = [0, 1, 2].map(|index| sum.operand(index));
        return Some(Fused { operands, negates_product: false, negates_addend: false });
    }
    let terms = is_sum(sum, analyses).then(|| [sum.operand(0), sum.operand(1)])?;
    (0..2).find_map(|position| {
        let (product, is_negated) = as_product(terms[position], analyses)?;
        let is_private = product.users().len() == 1 && terms[position].users().len() == 1;
        let subtracts = sum.is(Opcode::LLVMFSub);
        (is_private && product.block() == sum.block()).then(|| Fused {
            operands: [product.operand(0), product.operand(1), terms[1 - position]],
            negates_product: is_negated != (subtracts && position == 1),
            negates_addend: subtracts && position == 0,
        })
    })
}

/// Whether `value` is a product that the plain build rounds, and that a fast version's back end
/// might fuse with a sum: directly, or after it has forwarded a store to a load.
pub fn must_be_rounded(value: Value, analyses: Analyses) -> bool {
    let only_scales = |user: &Value| {
        user.is(Opcode::LLVMFMul) || user.is(Opcode::LLVMFDiv) || user.is(Opcode::LLVMFCmp)
    };
    let is_factor =
        |user: &Value| fused(*user, analyses).is_some_and(|sum| sum.operands[2] != value);
    is_product(value, analyses)
        && !value.users().iter().all(|user| only_scales(user) || is_factor(user))
}

/// Whether inlining the function may change how it rounds. A fast version makes a function larger,
/// so it has to wait until the inliner has taken the decisions of the plain build.
pub fn depends_on_inlining(function: Function, analyses: Analyses) -> bool {
    if function.has_attribute("noinline") || function.call_sites().next().is_none() {
        return false;
    }
    let [inlined, alone] = [Callers::MayInline, Callers::Settled]
        .map(|callers| Constants::new(function, analyses, callers));
    let mut in_loops = function.instructions().filter(|instruction| {
        instruction.block().is_some_and(|block| analyses.loop_of(block).is_some())
    });
    in_loops.any(|operation| {
        folding_doubt(operation, &inlined, analyses).is_some()
            && folding_doubt(operation, &alone, analyses).is_none()
    })
}

/// Whether [`pin_rounding`] can make the operation round as it does now, whatever inlining reveals of its operands.
pub fn can_pin_rounding(operation: Value, analyses: Analyses) -> bool {
    let has_ordered_sums =
        || operation.owner().is_some_and(|function| analyses.has_ordered_reductions(function));
    match operation.is_intrinsic("fmuladd") {
        _ if operation.allows_reassociation() => true,
        // The helper's own pipeline may still fold two factors that it knows.
        true => {
            let folds = |function| {
                let constants = Constants::new(function, analyses, Callers::Settled);
                folding_doubt(operation, &constants, analyses).is_some()
            };
            has_known_policy(operation)
                && !has_ordered_sums()
                && !operation.owner().is_some_and(folds)
        }
        false => {
            !is_folded_differently(operation, analyses)
                && !is_sum(operation, analyses)
                && !is_product(operation, analyses)
        }
    }
}

/// Whether it is a call for which LLVM may find another number at compile time than the library does, as for `sinf`.
fn is_folded_differently(call: Value, analyses: Analyses) -> bool {
    let is_exact = is_square_root(call)
        || ["fma", "fabs", "copysign", "floor", "ceil", "trunc", "round", "rint"]
            .iter()
            .any(|name| call.is_intrinsic(name));
    let is_known = || call.callee_name().starts_with("llvm.") || analyses.is_library_call(call);
    call.is(Opcode::LLVMCall) && call.ty().holds_floats() && !is_exact && is_known()
}

/// Replaces each `llvm.fmuladd` of the builder's function by what the back end would make of it.
pub fn pin_rounding(b: &Builder, analyses: Analyses) {
    let sums = b
        .function
        .instructions()
        .filter(|sum| sum.is_intrinsic("fmuladd") && !sum.allows_reassociation());
    for sum in sums.collect_vec() {
        b.insert_before(sum);
        let [first, second, addend] = [0, 1, 2].map(|index| sum.operand(index));
        let pinned = match may_contract(sum, analyses) {
            true => b.intrinsic("fma", &[first, second, addend]),
            false => b.binary(Opcode::LLVMFAdd, b.binary(Opcode::LLVMFMul, first, second), addend),
        };
        b.replace(sum, pinned);
    }
}

/// Why the operation would round differently once some operands are constants, as they may become.
fn folding_doubt(operation: Value, constants: &Constants, analyses: Analyses) -> Option<Rounding> {
    if operation.allows_reassociation() {
        return None;
    }
    let folds = |operand: &Value| constants.may_become_constant(*operand);
    let folds_later = |operand: &Value| !operand.is_constant() && folds(operand);
    if is_power(operation) {
        return operation.arguments().iter().any(folds_later).then_some(Rounding::ConstantPower);
    }
    let Some(Fused { operands: [first, second, _], .. }) = fused(operation, analyses) else {
        // Constant folding rounds once, even for a CPU that has no such instruction.
        let is_folded =
            operation.is_intrinsic("fmuladd") && operation.arguments().iter().all(folds);
        return is_folded.then_some(Rounding::ConstantFactors);
    };
    // A product with a power of two is exact. The shift leaves the mantissa, which is 0 for those.
    let is_exact =
        |factor: &Value| factor.float().is_some_and(|number| number.to_bits() << 12 == 0);
    let both_fold = [first, second].iter().all(|factor| !is_exact(factor) && folds(factor));
    // If `alpha` turns out to be 1, `c + a * b * alpha` fuses `a * b` instead.
    let uncovers_product = is_sum(operation, analyses)
        && [(first, second), (second, first)]
            .iter()
            .any(|(scale, rest)| as_product(*rest, analyses).is_some() && folds_later(scale));
    (both_fold || uncovers_product).then_some(Rounding::ConstantFactors)
}

/// LLVM rewrites a power whose base or exponent is a constant, such as `pow(x, 2)` to `x * x`.
fn is_power(call: Value) -> bool {
    call.is_intrinsic("pow")
        || call.is_intrinsic("powi")
        || call.is(Opcode::LLVMCall) && matches!(&*call.callee_name(), "pow" | "powf" | "powl")
}

/// Tells whether the plain build's rounding can be known, for the regions of one function.
pub struct Forecast {
    function: Function,
    analyses: Analyses,
    constants: Constants,
    /// For each object, the stores of products into it.
    stored_products: OnceCell<HashMap<Value, Vec<Value>>>,
    uses_x87: OnceCell<bool>,
}

impl Forecast {
    pub fn new(copy: &PrivateCopy) -> Self {
        let (function, analyses) = (copy.function, copy.analyses);
        Forecast {
            function,
            analyses,
            constants: Constants::new(function, analyses, Callers::Settled),
            stored_products: OnceCell::new(),
            uses_x87: OnceCell::new(),
        }
    }

    pub fn check(&self, region: &Region) -> Result<(), Rejection> {
        // The x87 rounds a value whenever it is spilled, and adding a guard and a call changes the
        // spills of the whole function.
        if *self.uses_x87.get_or_init(|| uses_x87(self.function)) {
            return Err(Reason::Rounding(Rounding::X87).into());
        }
        let mut shapes = Shapes::default();
        // A call of a fast version keeps LLVM from hoisting loads out of the loops around it, and so may
        // change what it fuses in their bodies.
        let around = region.parent.into_iter().flat_map(Loop::ancestry).collect_vec();
        let is_beside =
            |block: &Block| self.merging_loops(*block).iter().any(|inner| around.contains(inner));
        let beside =
            around.last().into_iter().flat_map(|outermost| outermost.blocks()).filter(is_beside);
        let sums = beside.flat_map(Block::instructions).filter(|sum| is_sum(*sum, self.analyses));
        region.instructions().chain(sums).try_for_each(|instruction| {
            self.doubt(instruction, &mut shapes)
                .map_or(Ok(()), |why| Err(Reason::Rounding(why).at(instruction.location())))
        })
    }

    /// Why it is uncertain how the plain build rounds this instruction. `None` if it is certain.
    fn doubt(&self, instruction: Value, shapes: &mut Shapes) -> Option<Rounding> {
        let analyses = self.analyses;
        if instruction.is(Opcode::LLVMCall)
            && !instruction.allows_reassociation()
            && analyses.has_vector_library_form(instruction)
        {
            return Some(Rounding::VectorLibrary);
        }
        if calls_namesake(instruction) {
            return Some(Rounding::Namesake);
        }
        let fused = fused(instruction, analyses);
        if is_sum(instruction, analyses)
            && let Some(why) = self.doubt_about_sum(instruction, fused.as_ref(), shapes)
        {
            return Some(why);
        }
        if let Some(why) = folding_doubt(instruction, &self.constants, analyses) {
            return Some(why);
        }
        let fused = fused?;
        (analyses.has_ordered_reductions(self.function)
            && self.accumulates(instruction, fused.operands[2]))
        .then_some(Rounding::OrderedReduction)
    }

    fn doubt_about_sum(
        &self,
        sum: Value,
        fused: Option<&Fused>,
        shapes: &mut Shapes,
    ) -> Option<Rounding> {
        let block = sum.block()?;
        let Some(fused) = fused else {
            let nearby =
                sum.arguments().into_iter().find_map(|term| self.nearby_product(term, sum))?;
            let is_beside = nearby.block() == Some(block) && nearby.users().len() > 1;
            return Some(if is_beside {
                Rounding::SharedProduct
            } else {
                Rounding::DistantProduct
            });
        };
        if !has_known_policy(sum) {
            return Some(Rounding::UnknownPolicy);
        }
        let [first, second, addend] = fused.operands;
        if self.nearby_product(addend, sum).is_some() {
            return Some(Rounding::TwoProducts);
        }
        let varies = |around: Loop| self.varies(first, around) || self.varies(second, around);
        if !self.merging_loops(block).into_iter().all(varies) {
            return Some(Rounding::HoistedProduct);
        }
        // The copy of a peeled iteration lands in the loop around, where its product may be invariant.
        let peeled = self.lasting_loop(block).filter(|inner| may_be_peeled(*inner, self.analyses));
        if peeled.and_then(Loop::parent).is_some_and(|outer| !varies(outer)) {
            return Some(Rounding::HoistedProduct);
        }
        if self.lasting_loop(block).is_some_and(|inner| self.walks_both_ways(inner)) {
            return Some(Rounding::DistantProduct);
        }
        let product = sum.arguments().into_iter().find(|term| *term != addend)?;
        let (product, _) = as_product(product, self.analyses)?;
        let earlier = self::fused(addend, self.analyses);
        let may_pair = earlier.is_some_and(|earlier| self.load_neighbours(fused, &earlier));
        (may_pair || self.has_similar_product(product, block, shapes))
            .then_some(Rounding::SimilarProducts)
    }

    /// The loops around `block` from the inside out, up to the first that is sure to stay a loop.
    /// Unrolling may put copies of `block` from all their iterations side by side.
    fn merging_loops(&self, block: Block) -> Vec<Loop> {
        let around = self.analyses.loop_of(block).into_iter().flat_map(Loop::ancestry);
        around.take_while_inclusive(|inner| may_be_unrolled(*inner, self.analyses)).collect()
    }

    /// The innermost loop around `block` that is sure to stay a loop.
    fn lasting_loop(&self, block: Block) -> Option<Loop> {
        self.merging_loops(block).pop().filter(|last| !may_be_unrolled(*last, self.analyses))
    }

    /// A product that may become the operand `term` of `sum`, once LLVM has resolved phis, selects and
    /// loads. That cannot happen if a loop that stays a loop separates the two, unless the sum can be
    /// hoisted out of it. A product that already is the operand counts wherever it stands.
    fn nearby_product(&self, term: Value, sum: Value) -> Option<Value> {
        if let Some((product, _)) = as_product(term, self.analyses) {
            return Some(product);
        }
        let around = self.analyses.loop_of(sum.block()?).into_iter().flat_map(Loop::ancestry);
        let lasting =
            around.filter(|outer| !may_be_unrolled(*outer, self.analyses)).map(Some).chain([None]);
        let may_leave = |outer: &Option<Loop>| {
            outer.is_some_and(|outer| !self.varies(sum, outer) && !self.is_rewritten(term, outer))
        };
        let levels = lasting.take_while_inclusive(may_leave).collect_vec();
        let is_near = |value: &Value| {
            value.block().is_some_and(|defining| levels.contains(&self.lasting_loop(defining)))
        };
        let (mut seen, mut waiting) = (HashSet::new(), vec![term]);
        while let Some(value) = waiting.pop() {
            if !is_near(&value) || !seen.insert(value) {
                continue;
            }
            match value.opcode()? {
                Opcode::LLVMFMul if is_product(value, self.analyses) => return Some(value),
                Opcode::LLVMFNeg | Opcode::LLVMPHI | Opcode::LLVMSelect => {
                    waiting.extend(
                        value.arguments().into_iter().filter(|input| input.ty() == term.ty()),
                    );
                }
                Opcode::LLVMLoad => {
                    let stores = self.stored_products().get(&value.operand(0).underlying_object());
                    let near = stores.into_iter().flatten().filter(|store| is_near(store));
                    waiting.extend(near.map(|store| store.operand(0)));
                }
                _ => {}
            }
        }
        None
    }

    /// Whether `term` is loaded from an element that the loop stores to, as an accumulator is.
    fn is_rewritten(&self, term: Value, around: Loop) -> bool {
        let stores_there =
            |store: Value| store.is(Opcode::LLVMStore) && store.operand(1) == term.operand(0);
        term.is(Opcode::LLVMLoad)
            && around.blocks().into_iter().flat_map(Block::instructions).any(stores_there)
    }

    /// Whether the loop walks some arrays backwards, and others not. The vectoriser then reverses lanes,
    /// and a reversal that ends up between a product and its sum keeps them apart.
    fn walks_both_ways(&self, inner: Loop) -> bool {
        let evolution = self.analyses.evolution(self.function);
        let goes_backwards = |address: Value| {
            let parts = evolution.parts(evolution.of(address, Some(inner))?);
            let step =
                evolution.parts(*parts.operands.get(1).filter(|_| parts.over == Some(inner))?);
            Some(matches!(step.leaf?.integer()?, -8..0))
        };
        let addresses =
            inner.blocks().into_iter().flat_map(Block::instructions).filter_map(|access| {
                match access.opcode()? {
                    Opcode::LLVMLoad => Some(access.operand(0)),
                    Opcode::LLVMStore => Some(access.operand(1)),
                    _ => None,
                }
            });
        let moving = addresses.filter(|address| self.varies(*address, inner));
        !moving.map(|address| goes_backwards(address) == Some(true)).all_equal()
    }

    fn stored_products(&self) -> &HashMap<Value, Vec<Value>> {
        self.stored_products.get_or_init(|| {
            let stores_product = |store: &Value| {
                store.is(Opcode::LLVMStore) && as_product(store.operand(0), self.analyses).is_some()
            };
            let stores = self.function.instructions().filter(stores_product);
            stores.into_group_map_by(|store| store.operand(1).underlying_object())
        })
    }

    /// Whether `value` is computed from a phi in the header of `around`, so that no pass can hoist it. A
    /// quotient such as `i / 2` does not count, since unrolled iterations can share it.
    fn varies(&self, value: Value, around: Loop) -> bool {
        use Opcode::*;
        let (mut seen, mut waiting) = (HashSet::new(), vec![value]);
        while let Some(next) = waiting.pop() {
            let Some(block) = next.block().filter(|block| self.analyses.contains(around, *block))
            else {
                continue;
            };
            if next.is(LLVMPHI) && block == around.header() {
                return true;
            }
            let divides = matches!(
                next.opcode(),
                Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem | LLVMAShr | LLVMLShr | LLVMAnd)
            );
            waiting.extend(
                next.arguments().into_iter().filter(|input| !divides && seen.insert(*input)),
            );
        }
        false
    }

    /// Whether a nearby product differs from this one only in the elements that it loads. LLVM may
    /// then not fuse it: `w * a[i + 1]` can be reused as the next iteration's `w * a[i]`, or the
    /// two can be computed in one vector.
    fn has_similar_product(&self, product: Value, block: Block, shapes: &mut Shapes) -> bool {
        let loops = self.merging_loops(block);
        // Unrolling would put such products side by side.
        if loops.iter().any(|inner| may_be_unrolled(*inner, self.analyses)) {
            return true;
        }
        let shape = shapes.of(product);
        let near = loops.last().map_or_else(|| vec![block], |lasting| lasting.blocks());
        let mut others = near.into_iter().flat_map(Block::instructions);
        others.any(|other| {
            other != product && other.is(Opcode::LLVMFMul) && shapes.of(other) == shape
        })
    }

    /// Whether two products have factors that lie side by side in memory. In `c + x * b[0] + y * b[1]`, the
    /// SLP vectoriser may compute both products in one vector.
    fn load_neighbours(&self, first: &Fused, second: &Fused) -> bool {
        let module = self.function.module();
        let addresses = |sum: &Fused| {
            let loads = sum.operands[..2].iter().filter(|factor| factor.is(Opcode::LLVMLoad));
            loads.map(|load| load.operand(0).without_constant_offsets(module)).collect_vec()
        };
        let bytes = module.stored_size(first.operands[0].ty()) as u128;
        let mut pairs = addresses(first).into_iter().cartesian_product(addresses(second));
        pairs.any(|((base, offset), (other, beside))| {
            base == other && offset.abs_diff(beside) == bytes
        })
    }

    /// Whether `sum` may be the one step of a reduction in a loop that the vectoriser sees.
    fn accumulates(&self, sum: Value, addend: Value) -> bool {
        let loops = sum.block().map(|block| self.merging_loops(block)).unwrap_or_default();
        let is_carried = |around: &Loop| match addend.opcode() {
            Some(Opcode::LLVMPHI) => addend.block() == Some(around.header()),
            // LICM keeps such an element in a register.
            Some(Opcode::LLVMLoad) => {
                let writes_back = |user: &Value| {
                    user.is(Opcode::LLVMStore)
                        && user.operand(1).underlying_object()
                            == addend.operand(0).underlying_object()
                };
                !self.varies(addend.operand(0), *around) && sum.users().iter().any(writes_back)
            }
            _ => false,
        };
        loops.iter().any(is_carried)
    }
}

/// Whether the function computes with `float` or `double` in the x87's wider registers.
fn uses_x87(function: Function) -> bool {
    use Opcode::*;
    if !Architecture::of(function.module()).is_some_and(Architecture::is_x86) {
        return false;
    }
    let rounds = |operation: Value| {
        let is_arithmetic = operation.is_intrinsic("fmuladd")
            || operation.is_intrinsic("sqrt")
            || matches!(
                operation.opcode(),
                Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMSIToFP | LLVMUIToFP)
            );
        is_arithmetic
            && matches!(operation.ty().kind(), LLVMFloatTypeKind | LLVMDoubleTypeKind)
            && !operation.allows_reassociation()
    };
    function.instructions().any(rounds)
        && !function.has_feature("+sse2")
        && function.has_feature("+x87")
}
