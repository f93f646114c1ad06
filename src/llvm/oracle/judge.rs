//! Compares one logged run with the model.
//!
//! With the parameters fixed to those of the run, each logged access must touch the bytes that its
//! relation names. Each write must also lie in its statement's domain, come in the order of the
//! source's schedule, and be made as often as the statement has instances.

use super::probes::{Event, Probed, Run};
use crate::isl::{Dim, Map, PwAff, Set};
use crate::scop::{Access, AccessKind, Array, ArrayId, Assumption, Base, Claim, Scop, Stride};
use itertools::Itertools;

/// isl counts a domain line by line, which takes too long past this many points.
const MAX_COUNTED: i64 = 1 << 20;

/// The model for the parameters of one run.
struct Judge<'a> {
    scop: &'a Scop,
    run: &'a Run,
    parameters: Set,
}

fn require(holds: crate::isl::Result<bool>, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds.unwrap() { Ok(()) } else { Err(fault()) }
}

/// The number of accesses that were compared. It is 0 for a run that the guard would keep from
/// the fast version, since the model says nothing about that.
pub fn judge(probed: &Probed, run: &Run) -> Result<usize, String> {
    let scop = &probed.scop;
    let mut parameters = scop.ctx.everything();
    for parameter in &scop.parameters {
        // What the original never computes does not matter, and the guard takes zero for it too.
        let value = parameter
            .expr
            .wrapping_value(&|id| run.values.get(&id).copied().unwrap_or(0), &[])
            .unwrap_or(0);
        let variable = parameters.parameter(&scop.ctx.id(&parameter.name));
        parameters = variable.eq(&parameters.constant(&scop.ctx.val(value)));
    }
    let judge = Judge { scop, run, parameters };
    judge.compare(probed).map_err(|fault| {
        format!("in {} at %{}, for {}: {fault}", scop.function, scop.region.0, judge.parameters)
    })
}

impl Judge<'_> {
    /// `set` for the parameters of the run.
    fn fixed(&self, set: &Set) -> Set {
        set.intersect_params(&self.parameters).project_out_all_params()
    }

    /// The value of a stride in this run.
    fn number(&self, stride: &Stride) -> i128 {
        let value = |factor: &PwAff| {
            i128::from(factor.intersect_params(&self.parameters).max_val().integer().unwrap())
        };
        stride
            .terms
            .iter()
            .map(|(coefficient, factors)| factors.iter().map(value).product::<i128>() * coefficient)
            .sum()
    }

    /// `constant + Σ stride × function` on `space`.
    fn sum<'s>(
        &self,
        space: &Set,
        constant: i128,
        terms: impl Iterator<Item = (&'s Stride, PwAff)>,
    ) -> PwAff {
        let ctx = &self.scop.ctx;
        terms.fold(space.constant(&ctx.val(constant)), |sum, (stride, function)| {
            sum.add(&function.scale(&ctx.val(self.number(stride))))
        })
    }

    /// The integers from `first` to `last`, both included.
    fn span(&self, first: i128, last: i128) -> Set {
        self.scop.ctx.set(&format!("{{ [byte] : {first} <= byte <= {last} }}"))
    }

    fn holds(&self, assumption: &Assumption) -> bool {
        match &assumption.claim {
            Claim::Avoid(set) => set.is_disjoint(&self.parameters).unwrap(),
            Claim::Within { terms, domain, low, high } => {
                let sum = self.sum(
                    domain,
                    0,
                    terms.iter().map(|(stride, function)| (stride, function.clone())),
                );
                self.fixed(&domain.values(&sum)).is_subset(&self.span(*low, *high)).unwrap()
            }
            // Each access is compared by its own subscripts, so it does not matter here whether
            // other subscripts name the same bytes.
            Claim::Distinct(_) => true,
            Claim::Equal { length, .. } => !self.run.changed.contains(length),
        }
    }

    /// The addresses of the bytes of some elements, behind the pointer `root`.
    fn bytes(&self, array: &Array, elements: &Set, root: i128) -> Set {
        let (elements, first) = (self.fixed(elements), array.pointer_subscripts());
        let terms = array
            .strides
            .iter()
            .zip(first..)
            .map(|(stride, at)| (stride, elements.space().variable(at)));
        let starts = elements.values(&self.sum(&elements, root, terms));
        starts.apply(&self.scop.ctx.map(&format!(
            "{{ [start] -> [byte] : start <= byte < start + {} }}",
            array.element_bytes
        )))
    }

    /// The bytes of the elements that `elements_of` picks from each array that has a single
    /// pointer.
    fn footprint(&self, elements_of: impl Fn(usize, &Array) -> Vec<Set>) -> Set {
        let mut bytes = self.span(0, -1);
        for (index, array) in self.scop.arrays.iter().enumerate() {
            if let Base::Pointer(id) = array.base
                && let Some(root) = self.run.values.get(&id)
            {
                bytes = elements_of(index, array).iter().fold(bytes, |bytes, elements| {
                    bytes.union(&self.bytes(array, elements, *root))
                });
            }
        }
        bytes
    }

    /// Whether the guard would let this run into the fast version: the assumptions hold, and nothing
    /// writes the `hoisted` bytes.
    fn passes_guard(&self, hoisted: &Set) -> bool {
        let written = |index, _: &Array| {
            let accesses = self.scop.accesses_to(ArrayId(index)).map(|(_, access)| access);
            let writes = accesses.filter(|access| access.writes() && access.subscripts.is_some());
            writes.map(|access| access.relation.range()).collect()
        };
        self.scop.assumptions.iter().all(|assumption| self.holds(assumption))
            && (hoisted.is_empty().unwrap()
                || hoisted.is_disjoint(&self.footprint(written)).unwrap())
    }

    fn compare(&self, probed: &Probed) -> Result<usize, String> {
        let scop = self.scop;
        let hoisted = self.footprint(|_, array| {
            array.hoisted.iter().map(|access| access.relation.range()).collect()
        });
        if !self.passes_guard(&hoisted) {
            return Ok(0);
        }
        require(self.parameters.is_subset(&scop.context), || {
            "the parameters lie outside the context".to_owned()
        })?;
        require(Ok(self.run.finished), || "the SCoP is left early".to_owned())?;
        let (schedules, mut latest) = (scop.source_schedules().unwrap(), None::<Set>);
        for event in self.run.events.iter().sorted_by_key(|event| event.sequence) {
            let site = &probed.sites[event.site];
            let at =
                |fault: String| format!("{} in iteration {:?} {fault}", site.text, event.counters);
            if site.accesses.is_empty() {
                let covered = Ok(!site.writes && self.touched(event).is_subset(&hoisted).unwrap());
                require(covered, || at("is in no statement, and is not hoisted".to_owned()))?;
            }
            for &(id, index) in &site.accesses {
                let fix = |set: Set, (depth, count): (usize, &i64)| {
                    set.fix_val(Dim::Out, depth, &scop.ctx.val(*count))
                };
                let instances = event
                    .counters
                    .iter()
                    .enumerate()
                    .fold(scop[id].domain.intersect_params(&self.parameters), fix);
                // A statement that uses a loaded value need not run wherever the load does.
                if instances.is_empty().unwrap() {
                    require(Ok(!site.writes), || {
                        at(format!("lies outside the domain of {}", scop[id].name))
                    })?;
                    continue;
                }
                self.compare_address(event, &scop[id].accesses[index], &instances).map_err(at)?;
                if site.writes {
                    let time = self.fixed(&instances.apply(&schedules[id.0]));
                    let in_order =
                        |earlier: Set| Map::is_subset(&earlier.to(&time), &time.space().lex_lt());
                    require(latest.replace(time.clone()).map_or(Ok(true), in_order), || {
                        at(format!("has the time {time}, which is too early"))
                    })?;
                }
            }
        }
        self.compare_counts(probed)?;
        Ok(self.run.events.len())
    }

    fn touched(&self, event: &Event) -> Set {
        self.span(event.address.into(), i128::from(event.address) + i128::from(event.size) - 1)
    }

    fn compare_address(
        &self,
        event: &Event,
        access: &Access,
        instances: &Set,
    ) -> Result<(), String> {
        let (array, elements) = (&self.scop[access.array], instances.apply(&access.relation));
        require(
            Ok(event.size == 0 || instances.is_subset(&access.relation.domain()).unwrap()),
            || "is missing from its relation".to_owned(),
        )?;
        let row = || self.fixed(&elements).dim_min_val(0).integer().unwrap();
        let root = match array.base {
            _ if event.size == 0 => 0,
            Base::Pointer(id) => self.run.values[&id],
            Base::Swapped(both) => self.run.values[&both[row() as usize]],
            Base::Rows { table, offset, stride } => {
                require(
                    Ok(self.run.values[&table] + i128::from(offset + stride * row())
                        == event.slot.into()),
                    || "takes another row".to_owned(),
                )?;
                event.root.into()
            }
            _ => unreachable!("only arrays in memory have addresses"),
        };
        let (modelled, touched) = (self.bytes(array, &elements, root), self.touched(event));
        let agree = if access.subscripts.is_some() {
            touched.is_equal(&modelled)
        } else {
            touched.is_subset(&modelled)
        };
        require(agree, || {
            format!("touches {touched}, but {} is at {modelled}", self.fixed(&elements))
        })
    }

    /// A certain write is made once in each instance, and any other at most once.
    fn compare_counts(&self, probed: &Probed) -> Result<(), String> {
        for (number, site) in probed.sites.iter().enumerate().filter(|(_, site)| site.writes) {
            let made = self.run.counts.get(&number).copied().unwrap_or(0);
            for &(id, index) in site.accesses.iter().filter(|_| made <= MAX_COUNTED) {
                let statement = &self.scop[id];
                let certain = statement.accesses[index].kind == AccessKind::MustWrite
                    || statement.cases == [[]];
                let count = self.fixed(&statement.domain).point_count().integer().unwrap();
                require(Ok(made == count || !certain && made < count), || {
                    format!(
                        "{} has {count} instances, but {} is made {made} times",
                        statement.name, site.text
                    )
                })?;
            }
        }
        Ok(())
    }
}
