//! Guesses that an array with a descriptor, such as Fortran's of assumed shape, is contiguous.
//!
//! ```text
//! base + i * d.stride[0] + j * d.stride[1]  =>  base + i * 8 + j * d.stride[1], assuming d.stride[0] == 8
//! ```

use super::Guess;
use crate::llvm::bindings::Opcode;
use crate::llvm::extract::accesses::PointerUse;
use crate::llvm::extract::assumptions::Demand;
use crate::llvm::extract::{Extractor, InvariantSource};
use crate::scev::{Atom, Invalid, Kind, Polynomial, Requirement, RequirementKind};
use crate::scop::AssumptionKind;
use itertools::Itertools;

pub(super) struct ContiguousDescriptors;

impl Guess for ContiguousDescriptors {
    fn name(&self) -> &'static str {
        "contiguous descriptors"
    }

    /// Where every counter steps by a stride that is loaded from a field, the stride in the first of those
    /// fields is taken to be the size of an element.
    fn offsets(
        &self,
        extractor: &mut Extractor,
        first: &PointerUse,
        offsets: &mut [Polynomial],
    ) -> Option<Result<(), Invalid>> {
        let size = i128::from(extractor.module.stored_size(first.ty));
        let strides = offsets.iter().flat_map(|offset| offset.strides().into_values());
        let fields =
            strides.map(|stride| field_of(extractor, &stride)).collect::<Option<Vec<_>>>()?;
        let (_, unit) = fields.into_iter().min().filter(|_| size > 1)?;
        let value = Polynomial::atom(unit);
        let substituted = offsets.iter_mut().try_for_each(|offset| {
            let (steps, rest) = offset.divide(&value)?;
            *offset = rest.add(&steps.scale(size)?)?;
            Ok(())
        });
        let requirement =
            Requirement { kind: RequirementKind::Divisible, value, low: size, high: size };
        let start = extractor.region.first();
        extractor.assume(
            AssumptionKind::Stride,
            start,
            first.instruction,
            Demand::Meet(requirement),
        );
        Some(substituted)
    }
}

/// If a stride is plus or minus a parameter that is loaded from a struct: the field's offset, and the parameter.
fn field_of(extractor: &Extractor, stride: &Polynomial) -> Option<(i128, Atom)> {
    let (&[atom @ Atom::Parameter(index)], 1 | -1) = stride.terms().exactly_one().ok()? else {
        return None;
    };
    let Kind::Unknown(leaf) = &*extractor.translator.parameters[index].expr.kind else {
        return None;
    };
    let (InvariantSource::Inside(load) | InvariantSource::Outside(load)) =
        extractor.source(leaf.id)
    else {
        return None;
    };
    let evolution = extractor.evolution;
    let address = evolution.of(load.is(Opcode::LLVMLoad).then(|| load.operand(0))?, None)?;
    Some((evolution.parts(evolution.pointer_offset(address)).leaf?.integer()?, atom))
}
