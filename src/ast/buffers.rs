//! Lays out the buffers of private copies and packed values.
//!
//! A buffer is allocated once, ahead of all loops, so each of its axes is as long as any iteration
//! needs.

use super::lower::{Lowering, Scope};
use super::{Buffer, Step, Storage, Tree};
use crate::isl::expr::bounds;
use crate::isl::{AstExpr, AstOp, Linear, Set};
use crate::scop::{ArrayId, Reason, Rejection, Scop, StatementId};
use crate::transform::{Instances, Local, Pack, Served};
use itertools::Itertools;

/// A buffer up to this size gets a stack slot of its own, where LLVM can keep it in registers.
const MAX_SLOT_BYTES: i64 = 2048;
/// The most that all such slots take together. It leaves room on the stack for the other buffers,
/// where the problem is small.
pub(super) const MAX_BYTES_IN_SLOTS: i64 = 8192;

/// A least and a greatest value.
type Range = (AstExpr, AstExpr);

/// Where the elements of an array are kept, below a `Local` or a `Cache`.
#[derive(Clone)]
pub(super) struct LocalBuffer {
    pub array: ArrayId,
    pub served: Served,
    pub storage: Storage,
    /// Each subscript as a function of the array's, with its least value.
    pub subscripts: Vec<(Linear, AstExpr)>,
}

impl Scope<'_> {
    /// The innermost buffer that an access of a statement goes to.
    pub(super) fn buffer_for(
        &self,
        scop: &Scop,
        id: StatementId,
        access: usize,
    ) -> Option<&LocalBuffer> {
        let array = scop[id].accesses[access].array;
        self.locals.iter().rfind(|local| local.array == array && local.served.contains(id, access))
    }
}

/// Where a packed value is kept.
#[derive(Clone)]
pub(super) struct PackBuffer<'p> {
    pub pack: &'p Pack,
    pub buffer: usize,
    /// The least value of each axis. For a panel, the first is the least number of a strip.
    pub origins: Vec<AstExpr>,
}

impl Lowering<'_> {
    /// The union of `values` over all iterations of the loops around, whose variables are projected
    /// out.
    fn in_any_iteration(&self, values: &Set) -> Result<Set, Rejection> {
        let mut global = values.clone();
        for name in values.parameter_names()? {
            if self.scop.parameters.iter().all(|parameter| parameter.name != name) {
                global = global.project_out_param(&self.scop.ctx.id(&name));
            }
        }
        Ok(global)
    }

    /// The range of each axis of a buffer, given its values. A small problem does not fill a whole
    /// tile. So if the buffer is too large for a slot, those of the first `fitted` axes that have a
    /// constant end get one that depends on the parameters instead.
    fn ranges(
        &mut self,
        axes: &[Set],
        fitted: usize,
        element: i64,
    ) -> Result<Vec<Range>, Rejection> {
        let mut ranges =
            axes.iter().map(|axis| self.extent(axis)).collect::<Result<Vec<_>, _>>()?;
        let length = |(low, high): &Range| high.clone() - low.clone() + 1.into();
        let bytes =
            ranges.iter().map(length).fold(element.into(), |bytes: AstExpr, length| bytes * length);
        if matches!(bytes, AstExpr::Int(bytes) if bytes <= MAX_SLOT_BYTES.into()) {
            return Ok(ranges);
        }
        for ((_, high), axis) in ranges.iter_mut().zip(axes).take(fitted) {
            if matches!(high, AstExpr::Int(_))
                && let Some((_, fitted_high)) =
                    bounds(&self.in_any_iteration(axis)?, &self.scop.context)?
            {
                *high = self.define(fitted_high);
            }
        }
        Ok(ranges)
    }

    /// Bounds of `values` over all iterations of the loops around. They are constants if those are
    /// less than 2^16 apart, and otherwise depend on the parameters.
    pub(super) fn extent(&mut self, values: &Set) -> Result<Range, Rejection> {
        let global = self.in_any_iteration(values)?;
        let constant = global.project_out_all_params();
        let (least, most) = (constant.dim_min_val(0).to_i64()?, constant.dim_max_val(0).to_i64()?);
        if let Some((least, most)) =
            least.zip(most).filter(|(least, most)| most.abs_diff(*least) < 1 << 16)
        {
            return Ok((least.into(), most.into()));
        }
        let (low, high) = bounds(&global, &self.scop.context)?.ok_or(Reason::TooComplex)?;
        Ok((self.define(low), self.define(high)))
    }

    /// Has the guard compute `value` once.
    fn define(&mut self, value: AstExpr) -> AstExpr {
        if !matches!(value, AstExpr::Op(..)) {
            return value;
        }
        let name = format!("buffer.{}", self.definitions.len());
        self.definitions.push(Step::Let(name.clone(), value));
        AstExpr::Name(name)
    }

    /// Adds a buffer with these ranges of subscripts and elements of `element` bytes, and returns
    /// its index.
    pub(super) fn add_buffer(
        &mut self,
        element: i64,
        ranges: &[(AstExpr, AstExpr)],
        scope: &Scope<'_>,
    ) -> usize {
        let length = |(low, high): &(AstExpr, AstExpr)| {
            (high.clone() - low.clone() + 1.into()).with(AstOp::Max, 1.into())
        };
        let mut extents = ranges.iter().map(|range| self.define(length(range))).collect_vec();
        // Rows whose length is a multiple of 512 bytes would all start in the same few sets of the
        // cache, so they are padded by a cache line.
        if let [.., _, AstExpr::Int(row)] = &mut extents[..]
            && *row * i128::from(element) % 512 == 0
        {
            *row += i128::from(64 / element);
        }
        let mut buffer =
            Buffer { element, extents, per_thread: scope.on_threads, slot_bytes: None };
        let taken: i64 = self.buffers.iter().filter_map(|earlier| earlier.slot_bytes).sum();
        let room = MAX_SLOT_BYTES.min(MAX_BYTES_IN_SLOTS - taken);
        if let AstExpr::Int(bytes) = buffer.bytes() {
            buffer.slot_bytes = i64::try_from(bytes).ok().filter(|bytes| *bytes <= room);
        }
        self.buffers.push(buffer);
        self.buffers.len() - 1
    }

    /// Gives a temporary its buffer, or inside lanes its register, and returns the scope for the
    /// body.
    pub(super) fn with_local<'p>(
        &mut self,
        local: &Local,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Scope<'p>, Rejection> {
        let scop = self.scop;
        // The load of a scalar is not guarded, and so runs even where its value is not used. The
        // buffer needs room for that too, so this goes by the subscripts and not by the access's
        // relation.
        let users = scop.accesses_to(local.array).filter_map(|(id, access)| {
            Some(instances.get(&id)?.map_by(access.subscripts.as_ref()?).range())
        });
        let elements = users
            .reduce(|union, elements| union.union(&elements))
            .ok_or(Reason::NoEffect)?
            .coalesce();
        let axes = (local.subscripts.iter())
            .map(|subscript| elements.values(&subscript.to_pw_aff(&scop.ctx, &elements.space())))
            .collect_vec();
        // A constant row length keeps the addresses in the inner loops simple.
        let fitted = if scope.lanes.is_some() { 0 } else { axes.len().saturating_sub(1) };
        let mut ranges = self.ranges(&axes, fitted, scop[local.array].element_bytes)?;
        for (dimension, last) in scop[local.array].declared_ends() {
            ranges[dimension] = (0.into(), i64::from(last).into());
        }
        let storage = if scope.lanes.is_some() {
            self.registers += 1;
            Storage::Register(self.registers)
        } else {
            Storage::Buffer(self.add_buffer(scop[local.array].element_bytes, &ranges, scope))
        };
        let mut inner = scope.clone();
        let subscripts =
            local.subscripts.iter().cloned().zip(ranges.into_iter().map(|(low, _)| low)).collect();
        inner.locals.push(LocalBuffer {
            array: local.array,
            served: Served::All,
            storage,
            subscripts,
        });
        Ok(inner)
    }

    /// Lowers a pack: its buffer, the loops that fill it, and then the body.
    pub(super) fn pack<'p>(
        &mut self,
        pack: &'p Pack,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let Some(users) = instances.get(&pack.statement) else {
            return self.node(&pack.body, instances, scope);
        };
        let element = self.scop[pack.statement].body[pack.value].scalar.bytes();
        let axes = pack.axes.iter().map(|axis| users.values(axis)).collect_vec();
        // The last axis keeps a constant length. In a panel that is the lanes' axis, which is added
        // below.
        let fitted = axes.len().saturating_sub(pack.panel.is_none().into());
        let mut ranges = self.ranges(&axes, fitted, element)?;
        if let Some(panel) = &pack.panel {
            let ((low, high), size) = (ranges[0].clone(), AstExpr::from(panel.strip.size));
            // The first strip may start before the axis does.
            let first = (low - size.clone() + 1.into()).with(AstOp::FloorDiv, size.clone());
            ranges[0] = (self.define(first), high.with(AstOp::FloorDiv, size.clone()));
            ranges.push((0.into(), size - 1.into()));
        }
        let buffer = self.add_buffer(element, &ranges, scope);
        let mut inner = scope.clone();
        inner.packs.push(PackBuffer {
            pack,
            buffer,
            origins: ranges.into_iter().map(|(low, _)| low).collect(),
        });
        let fillers =
            pack.fillers(users, scope.plain_loops.iter().map(|index| &index[&pack.statement]));
        let fill = self.node(
            &pack.fill,
            &Instances::from([(pack.statement, fillers)]),
            &Scope { filling: true, ..inner.clone() },
        )?;
        Ok(Tree::Block(vec![fill, self.node(&pack.body, instances, &inner)?]))
    }
}
