//! Lays out the buffers of private copies and packed values.

use super::lower::{Lowering, Scope};
use super::{Buffer, Step, Storage, Tree};
use crate::isl::expr::bounds;
use crate::isl::{AstExpr, AstOp, Linear, Set};
use crate::scop::{ArrayId, Reason, Rejection};
use crate::transform::{Instances, Local, Pack};
use itertools::Itertools;

/// A buffer up to this size gets a stack slot of its own, where LLVM can keep it in registers.
const MAX_SLOT_BYTES: i64 = 2048;
/// All such slots together leave room on the stack for small instances of the other buffers.
const MAX_BYTES_IN_SLOTS: i64 = 8192;

type Range = (AstExpr, AstExpr);

#[derive(Clone)]
pub(super) struct LocalBuffer {
    pub array: ArrayId,
    pub storage: Storage,
    /// Each subscript, with its least value.
    pub subscripts: Vec<(Linear, AstExpr)>,
}

#[derive(Clone)]
pub(super) struct PackBuffer<'p> {
    pub pack: &'p Pack,
    pub buffer: usize,
    /// The least value of each axis. For a panel, the first is the least number of a strip.
    pub origins: Vec<AstExpr>,
}

impl Lowering<'_> {
    /// `values` in all iterations of the loops around.
    fn in_any_iteration(&self, values: &Set) -> Result<Set, Rejection> {
        let mut global = values.clone();
        for name in values.parameter_names()? {
            if self.scop.parameters.iter().all(|parameter| parameter.name != name) {
                global = global.project_out_param(&self.scop.ctx.id(&name));
            }
        }
        Ok(global)
    }

    /// The range of each axis of a buffer. A small instance does not fill a whole tile, so the first
    /// `fitted` axes of a large buffer end where the instance does.
    fn ranges(
        &mut self,
        axes: &[Set],
        fitted: usize,
        element: i64,
    ) -> Result<Vec<Range>, Rejection> {
        let mut ranges =
            axes.iter().map(|axis| self.extent(axis)).collect::<Result<Vec<_>, _>>()?;
        let length = |(low, high): &Range| high.clone() - low.clone() + 1.into();
        let bytes = ranges.iter().map(length).fold(element.into(), |all: AstExpr, more| all * more);
        if matches!(bytes, AstExpr::Int(bytes) if bytes <= MAX_SLOT_BYTES.into()) {
            return Ok(ranges);
        }
        for ((_, high), axis) in ranges.iter_mut().zip(axes).take(fitted) {
            if matches!(high, AstExpr::Int(_))
                && let Some((_, own)) = bounds(&self.in_any_iteration(axis)?, &self.scop.context)?
            {
                *high = self.define(own);
            }
        }
        Ok(ranges)
    }

    /// The least and the greatest of `values`, in any iteration of the loops around.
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
        // Rows of such a length would all start in the same few sets of the cache.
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

    pub(super) fn with_local<'p>(
        &mut self,
        local: &Local,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Scope<'p>, Rejection> {
        let scop = self.scop;
        // A scalar's load is not guarded, so it needs room even where its value is not used.
        let users = scop.accesses_to(local.array).filter_map(|(id, access)| {
            Some(instances.get(&id)?.map_by(access.subscripts.as_ref()?).range())
        });
        let elements =
            users.reduce(|all, more| all.union(&more)).ok_or(Reason::NoEffect)?.coalesce();
        let axes = (local.subscripts.iter())
            .map(|subscript| elements.values(&subscript.to_pw_aff(&scop.ctx, &elements.space())))
            .collect_vec();
        // A constant row length keeps the addresses in the inner loops simple.
        let fitted = if scope.lanes.is_some() { 0 } else { axes.len().saturating_sub(1) };
        let ranges = self.ranges(&axes, fitted, scop[local.array].element)?;
        let storage = if scope.lanes.is_some() {
            self.registers += 1;
            Storage::Register(self.registers)
        } else {
            Storage::Buffer(self.add_buffer(scop[local.array].element, &ranges, scope))
        };
        let mut inner = scope.clone();
        let subscripts =
            local.subscripts.iter().cloned().zip(ranges.into_iter().map(|(low, _)| low)).collect();
        inner.locals.push(LocalBuffer { array: local.array, storage, subscripts });
        Ok(inner)
    }

    pub(super) fn pack<'p>(
        &mut self,
        pack: &'p Pack,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let Some(own) = instances.get(&pack.statement) else {
            return self.node(&pack.body, instances, scope);
        };
        let element = self.scop[pack.statement].body[pack.value].scalar.bytes();
        let axes = pack.axes.iter().map(|axis| own.values(axis)).collect_vec();
        // The rows of a panel are its lanes, which come below.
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
            pack.fillers(own, scope.plain_loops.iter().map(|index| &index[&pack.statement]));
        let fill = self.node(
            &pack.fill,
            &Instances::from([(pack.statement, fillers)]),
            &Scope { filling: true, ..inner.clone() },
        )?;
        Ok(Tree::Block(vec![fill, self.node(&pack.body, instances, &inner)?]))
    }
}
