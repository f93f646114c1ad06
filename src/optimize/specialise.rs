//! Specialises a SCoP on a run-time step of 1, which puts the samples of a filter side by side.
//!
//! ```text
//! in[(y * step + dy) * pitch + x * step + dx]   =>   in[y + dy][x + dx], if step == 1
//! ```
//!
//! In one dimension, a step looks like the length of a row: `a[i * step + k]` may as well be a matrix. So a
//! parameter is taken for a step only if it scales two dimensions or more, by counters that also pick the
//! element of an output. In the example, `pitch` fails that test because of `dy`.
//!
//! The last stride of an n-dimensional view is such a step too.

use crate::isl::{self, AstExpr, AstOp, Dim, PwAff, Set, expr::condition};
use crate::scop::{ArrayId, Assumption, AssumptionKind, Base, Claim, Scop, StatementId, Stride};
use crate::transform::Plan;
use itertools::Itertools;

pub struct Specialised {
    pub scop: Scop,
    /// A test such as `step == 1`, which must come before the tests of the general versions.
    pub test: AstExpr,
    /// For a remark.
    pub step: String,
}

impl Specialised {
    /// Keeps a plan for this SCoP from running in any other case.
    pub fn restrict(&self, plan: &mut Plan) {
        plan.worthwhile.insert(0, self.test.clone());
        plan.steps.insert(0, self.step.clone());
    }

    /// The SCoP for these values of its parameters.
    pub(super) fn on(
        scop: &Scop,
        sizes: &Set,
        kind: AssumptionKind,
        step: String,
    ) -> isl::Result<Self> {
        let mut special = scop.clone();
        special.assumptions.push(Assumption {
            kind,
            location: None,
            claim: Claim::Avoid(sizes.complement()),
        });
        Ok(Specialised { scop: special, test: condition(sizes, &scop.context)?, step })
    }
}

/// A stride of one term: its coefficient, and the names of the parameters that it is multiplied by.
fn monomial(stride: &Stride) -> Option<(i128, Vec<String>)> {
    let [(coefficient, factors)] = &stride.terms[..] else { return None };
    let names = factors.iter().map(|factor| {
        let form = factor.linear().ok()?.filter(|form| form.constant == 0)?;
        form.parameters.into_iter().exactly_one().ok().filter(|(_, factor)| *factor == 1)
    });
    let names = names.map(|named| Some(named?.0)).collect::<Option<Vec<_>>>()?;
    Some((*coefficient, names.into_iter().sorted().collect()))
}

/// Each dimension of `array` whose stride has the factor `step`, with the one whose stride is the same
/// without it. `None` if one has no such partner.
fn partners(scop: &Scop, array: ArrayId, step: &String) -> Option<Vec<(usize, usize)>> {
    let strides = scop[array].strides.iter().map(monomial).collect::<Option<Vec<_>>>()?;
    let partner = |scaled: usize| {
        let (coefficient, names) = &strides[scaled];
        let rest = names.iter().filter(|name| *name != step).cloned().collect_vec();
        let plain =
            strides.iter().position(|stride| stride.0 == *coefficient && stride.1 == rest)?;
        Some((scaled, plain))
    };
    strides.iter().positions(|(_, names)| names.contains(step)).map(partner).collect()
}

/// Whether only such loops move this dimension of `array` as move a store to memory too.
fn follows_output(scop: &Scop, array: ArrayId, dimension: usize) -> bool {
    let loops_in = |id: StatementId, subscript: &PwAff| {
        let moves = |depth: &usize| subscript.involves_dims(Dim::In, *depth, 1) != Ok(false);
        (0..scop[id].depth()).filter(moves).map(|depth| scop[id].loops[depth]).collect_vec()
    };
    let stores = scop.statement_ids().filter_map(|id| Some((id, scop[id].write()?)));
    let in_memory = stores.filter(|(_, store)| scop[store.array].is_in_memory());
    let moving = in_memory.flat_map(|(id, store)| {
        store.subscripts.iter().flatten().flat_map(move |subscript| loops_in(id, subscript))
    });
    let moving = moving.collect_vec();
    let subscripts = scop
        .accesses_to(array)
        .filter_map(|(id, read)| Some((id, read.subscripts.as_ref()?.get(dimension)?)));
    subscripts
        .flat_map(|(id, subscript)| loops_in(id, subscript))
        .all(|around| moving.contains(&around))
}

/// Whether its dimensions can be merged with no effect on dependences or on hoisted loads.
fn is_plain_input(scop: &Scop, array: ArrayId) -> isl::Result<bool> {
    let mut accesses = scop.accesses_to(array).map(|(_, access)| {
        Ok(!access.writes() && access.subscripts.is_some() && access.relation.is_single_valued()?)
    });
    let is_whole = matches!(scop[array].base, Base::Pointer(_)) && scop[array].hoisted.is_empty();
    accesses.fold_ok(is_whole, |all, is_plain| all && is_plain)
}

/// The dimensions to merge in one array, as pairs from [`partners`].
type Merges = Vec<(ArrayId, Vec<(usize, usize)>)>;

/// The first parameter that is the step of a filter, with the arrays that it samples.
fn filter_step(scop: &Scop) -> isl::Result<Option<(String, Merges)>> {
    for step in scop.parameters.iter().map(|parameter| &parameter.name) {
        let mut sampled = vec![];
        for array in scop.array_ids() {
            if let Some(pairs) = partners(scop, array, step).filter(|pairs| pairs.len() > 1)
                && pairs.iter().all(|(scaled, _)| follows_output(scop, array, *scaled))
                && is_plain_input(scop, array)?
            {
                sampled.push((array, pairs));
            }
        }
        if !sampled.is_empty() {
            return Ok(Some((step.clone(), sampled)));
        }
    }
    Ok(None)
}

/// For a view that keeps a stride for each of several axes in a struct: the stride in the last of those
/// fields, and its dimension. Row-major arrays have 1 there.
fn last_stride(scop: &Scop, array: ArrayId) -> isl::Result<Option<(String, usize)>> {
    let field = |stride: &Stride| {
        let (coefficient, names) = monomial(stride)?;
        let name = names.into_iter().exactly_one().ok()?;
        let parameter = scop.parameters.iter().find(|parameter| parameter.name == name)?;
        let source = parameter.expr.invariants().into_iter().exactly_one().ok()?;
        let counts_elements = coefficient == scop[array].element_bytes.into();
        Some((scop.invariants[source.0].field.filter(|_| counts_elements)?, name))
    };
    let Some((_, axes)) = scop[array].strides.split_last().filter(|(_, axes)| axes.len() > 1)
    else {
        return Ok(None);
    };
    let mut is_plain =
        matches!(scop[array].base, Base::Pointer(_)) && scop[array].hoisted.is_empty();
    for (_, access) in scop.accesses_to(array) {
        // The merge must not make two elements one, so nothing else may move within a row.
        let last = access.subscripts.as_ref().and_then(|subscripts| subscripts.last());
        let form = last.map(PwAff::linear).transpose()?.flatten();
        is_plain &= access.relation.is_single_valued()?
            && form.is_some_and(|form| {
                form.constant == 0
                    && form.parameters.is_empty()
                    && form.dims.iter().all(|factor| *factor == 0)
            });
    }
    let fields = axes.iter().map(field).collect::<Option<Vec<_>>>().filter(|_| is_plain);
    Ok(fields
        .and_then(|fields| fields.into_iter().zip(0..).max())
        .map(|((_, name), dimension)| (name, dimension)))
}

pub fn for_unit_step(scop: &Scop) -> isl::Result<Option<Specialised>> {
    let (mut steps, mut merges): (Vec<String>, Merges) =
        filter_step(scop)?.map(|(step, merges)| (vec![step], merges)).unwrap_or_default();
    let is_filter = !steps.is_empty();
    for array in scop.array_ids().filter(|_| !is_filter) {
        if let Some((stride, dimension)) = last_stride(scop, array)? {
            steps.push(stride);
            merges.push((array, vec![(dimension, scop[array].strides.len() - 1)]));
        }
    }
    if steps.is_empty() {
        return Ok(None);
    }
    let mut special = scop.clone();
    merges.into_iter().for_each(|(array, pairs)| merge_dimensions(&mut special, array, &pairs));
    let everything = scop.context.space().universe();
    for step in steps.iter().unique() {
        let is_one =
            everything.parameter(&scop.ctx.id(step)).eq(&everything.constant(&scop.ctx.val(1)));
        let claim = Claim::Avoid(is_one.complement());
        special.assumptions.push(Assumption {
            kind: AssumptionKind::Stride,
            location: None,
            claim,
        });
    }
    let tests = steps
        .into_iter()
        .unique()
        .map(|step| AstExpr::Op(AstOp::Eq, vec![AstExpr::Name(step), 1.into()]));
    Ok(Some(Specialised {
        scop: special,
        test: AstExpr::all(tests),
        step: "specialised on a step of 1".to_owned(),
    }))
}

/// Adds the first subscript of each pair to the second, and drops its dimension.
fn merge_dimensions(scop: &mut Scop, array: ArrayId, pairs: &[(usize, usize)]) {
    let name = scop.ctx.id(&scop[array].name);
    let accesses = scop.statements.iter_mut().flat_map(|statement| &mut statement.accesses);
    for access in accesses.filter(|access| access.array == array) {
        let Some(subscripts) = &mut access.subscripts else { continue };
        for (scaled, plain) in pairs {
            subscripts[*plain] = subscripts[*plain].add(&subscripts[*scaled]);
        }
        pairs.iter().rev().for_each(|(scaled, _)| drop(subscripts.remove(*scaled)));
        access.relation =
            access.relation.domain().map_by(&*subscripts).set_tuple_id(Dim::Out, &name);
    }
    pairs.iter().rev().for_each(|(scaled, _)| drop(scop.arrays[array.0].strides.remove(*scaled)));
    // The merged dimensions may overlap, which does no harm to an array that is only read.
    let is_written = scop.is_written(array);
    for assumption in &mut scop.assumptions {
        if !is_written && matches!(assumption.claim, Claim::Distinct(of) if of == array) {
            assumption.claim = Claim::Avoid(scop.context.space().empty());
        }
    }
}
