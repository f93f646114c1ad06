//! Recovers the source's assignments in some nests, which is what CHiLL numbers.
//!
//! A store is still in the IR. Of an assignment to a local variable, only a debug record is left.

use crate::llvm::bindings::{Block, Loop, Opcode, Value};
use crate::llvm::detect::Region;
use crate::llvm::extract::IrMap;
use crate::scop::Scop;
use crate::script::Assignment;
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

/// The assignments in and between `nests`, in source order. There are none unless debug information names
/// every loop's index, since the steps of an index do not count.
pub fn assignments(
    region: &Region,
    nests: &[Loop],
    scop: &Scop,
    ir_map: &IrMap,
) -> Vec<Assignment> {
    let indices = scop.loops.iter().map(|source_loop| source_loop.index.as_ref()?.name.as_ref());
    let in_nests: HashSet<Block> = nests.iter().flat_map(|nest| nest.blocks()).collect();
    let span = region.blocks.iter().positions(|block| in_nests.contains(block)).minmax();
    let (Some(indices), Some((first, last))) =
        (indices.collect::<Option<Vec<_>>>(), span.into_option())
    else {
        return vec![];
    };
    let stores: HashMap<Value, _> = scop
        .statement_ids()
        .filter(|id| scop[*id].write().is_some_and(|write| scop[write.array].is_in_memory()))
        .filter_map(|id| Some((ir_map.value(scop[id].body.last()?.value), id)))
        .collect();
    let mut records = Records {
        region,
        all: region
            .first()
            .function()
            .instructions()
            .flat_map(Value::variables_set_before)
            .collect(),
        latest: HashMap::new(),
    };
    let mut found = vec![];
    for block in &region.blocks[first..=last] {
        for instruction in block.instructions() {
            for (name, value) in instruction.variables_set_before().into_iter().unique() {
                if !indices.contains(&&name) && records.shows_assignment(*block, &name, value) {
                    found.push(Assignment::Scalar(name.clone()));
                }
                records.latest.insert(name, value);
            }
            found.extend(stores.get(&instruction).copied().map(Assignment::Store));
        }
    }
    found
}

/// The debug records that give values to variables.
struct Records<'a> {
    region: &'a Region,
    /// Those of the whole function.
    all: HashSet<(String, Value)>,
    /// For each variable, the last that the walk over the nests has passed.
    latest: HashMap<String, Value>,
}

impl Records<'_> {
    /// A phi that merges a variable's values has a record too, though it is no assignment. But LLVM deletes
    /// a block that only held `sum = 0`, with its record, and then only the phi's input tells of it.
    fn shows_assignment(&self, block: Block, name: &str, value: Value) -> bool {
        if !value.is(Opcode::LLVMPHI) || value.block() != Some(block) {
            return true;
        }
        let mut inputs = value.incoming().into_iter();
        let Some(headed) = self.region.loops.iter().find(|inner| inner.header() == block) else {
            return inputs.any(|(_, input)| !self.all.contains(&(name.to_owned(), input)));
        };
        let start =
            inputs.find(|(from, _)| !headed.blocks().contains(from)).map(|(_, input)| input);
        // A variable that the walk has not met yet was set inside the loop around, or else before the nests.
        self.latest.get(name).map_or(headed.parent().is_some(), |latest| Some(*latest) != start)
    }
}
