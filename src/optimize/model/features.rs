//! What a schedule asks of the machine, as named counts. Nothing here has a price.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use strum::{EnumCount, IntoEnumIterator};

/// A part of the processor. Those before `Serial` work side by side, so the busiest sets the pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    LoadPorts,
    StorePorts,
    FloatUnits,
    /// All units that compute, the floating-point ones included.
    AllUnits,
    Decoder,
    Divider,
    /// The wait for a value that the step before computes.
    Latency,
    /// Time that nothing else hides.
    Serial,
    /// Cache misses, which overlap in part with everything else.
    Memory,
}

macro_rules! features {
    ($($resource:ident { $($(#[$doc:meta])* $name:ident,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, strum::EnumIter, strum::EnumString, strum::IntoStaticStr)]
        #[strum(serialize_all = "snake_case")]
        pub enum Feature { $($($(#[$doc])* $name,)*)* }

        impl Feature {
            /// Each feature, with the resource that it keeps busy.
            pub const RESOURCES: [(Feature, Resource); Feature::COUNT] =
                [$($((Feature::$name, Resource::$resource),)*)*];
        }
    };
}

features! {
    LoadPorts {
        ScalarLoad,
        /// A pointer or an invariant that has no register, and is loaded from the stack in every step.
        Reload,
        VectorLoad,
        /// A vector that spans two cache lines. Nothing says how the program's own arrays are aligned.
        SplitLoad,
    }
    StorePorts {
        ScalarStore,
        VectorStore,
        SplitStore,
        /// A vector store under a condition on data.
        MaskedStore,
    }
    FloatUnits {
        ScalarFloat,
        VectorFloat,
    }
    AllUnits {
        ScalarOperation,
        VectorOperation,
        /// Reverses, spreads or transposes the lanes of vectors.
        Shuffle,
        /// Moves one lane into or out of a vector, for an access whose lanes lie apart.
        LaneMove,
    }
    Decoder {
        Instruction,
    }
    Divider {
        /// A division or a square root.
        ScalarDivide,
        /// The same for two of the pieces in which the divider takes a vector.
        VectorDivide,
        /// A call of a function such as `exp`, or an integer division, for one lane.
        SlowOperation,
    }
    Latency {
        /// These count the operations on the longest chain from one step of a loop to the next.
        FloatLatency,
        IntegerLatency,
        DivideLatency,
        ChoiceLatency,
        /// A value that goes from one step to the next through memory.
        ForwardLatency,
    }
    Serial {
        /// Every instruction and every load once more: no unit is kept quite full while others are busy.
        Issue,
        LoadIssue,
        /// A vector access that lands in another row in every step.
        RowJump,
        /// The start and the mispredicted end of a loop.
        LoopEntry,
        /// The start of a loop that LLVM has vectorised, and its final sums.
        VectorLoopEntry,
        /// A test for overlap that LLVM puts in front of such a loop in the source.
        AliasTest,
        /// A register block with loops inside it, and one without.
        BlockEntry,
        BareBlock,
        /// A load and a store of a register that holds an element while a block runs.
        PromotedRegister,
        /// The start of a block that is only partly filled, with the tests that make its masks.
        MaskedEntry,
        /// An instruction of such a block, on top of its usual cost.
        MaskedInstruction,
        /// An access of such a block that the target has to make one lane at a time.
        MaskedLane,
        /// An instruction of the compact loops at the edges of blocks, on top of its usual cost.
        EdgeInstruction,
        /// An instance at the two ends of a skewed block, where its rows start and finish one by one.
        RampInstance,
        /// The start of the loops that fill a pack, and its share of finding memory.
        PackEntry,
        /// A value that is written to a pack, and an instruction that computes such values.
        PackedValue,
        PackInstruction,
        /// An access that walks a buffer against its layout.
        BufferStride,
        /// A line of an intermediate array that is not folded. The system has to provide it, and to clear it.
        FreshLine,
        /// A branch on data that goes the other way than predicted.
        Mispredict,
        /// A condition that is tested ahead of its loops.
        TestAhead,
        /// The call of a fast version, with the fixed part of its guard.
        GuardCall,
        /// A pair of arrays that the guard compares.
        GuardPair,
        /// A row behind a pointer that the guard looks at, and a step of sorting such rows.
        GuardRow,
        GuardSortStep,
        /// The start and the end of a team of threads.
        Fork,
    }
    Memory {
        /// Cache lines that miss the first, second and third cache.
        Line1,
        Line2,
        Line3,
        /// Those of them that are written, and so are transferred back as well.
        DirtyLine1,
        DirtyLine2,
        DirtyLine3,
        /// The starts of runs of missing lines. No prefetcher foresees one, and it often needs a new page.
        Run1,
        Run2,
        Run3,
        /// Lines of a pack that miss the first cache. They are read in order, and so arrive in time.
        PackedLine,
    }
}

/// One number for each feature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts([f64; Feature::COUNT]);

impl Default for Counts {
    fn default() -> Self {
        Counts([0.0; Feature::COUNT])
    }
}

impl Index<Feature> for Counts {
    type Output = f64;
    fn index(&self, feature: Feature) -> &f64 {
        &self.0[feature as usize]
    }
}

impl IndexMut<Feature> for Counts {
    fn index_mut(&mut self, feature: Feature) -> &mut f64 {
        &mut self.0[feature as usize]
    }
}

impl Counts {
    /// Adds `times` times `other`.
    pub fn add(&mut self, other: &Counts, times: f64) {
        self.0.iter_mut().zip(&other.0).for_each(|(count, more)| *count += times * more);
    }

    #[must_use]
    pub fn times(&self, times: f64) -> Counts {
        Counts(self.0.map(|count| count * times))
    }

    /// Counts instructions of one kind, with all that any instruction needs.
    pub fn add_instructions(&mut self, kind: Feature, count: f64) {
        self[kind] += count;
        self[Feature::Instruction] += count;
        self[Feature::Issue] += count;
        match kind {
            Feature::ScalarLoad | Feature::VectorLoad | Feature::Reload => {
                self[Feature::LoadIssue] += count
            }
            Feature::ScalarFloat => self[Feature::ScalarOperation] += count,
            Feature::VectorFloat => self[Feature::VectorOperation] += count,
            _ => {}
        }
    }

    /// The counts that are not zero.
    pub fn by_name(&self) -> BTreeMap<&'static str, f64> {
        let present = Feature::iter().filter(|feature| self[*feature] != 0.0);
        present.map(|feature| (feature.into(), self[feature])).collect()
    }
}

/// All that one run of a schedule does.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// One for each innermost loop. They run at different times, so their work does not overlap.
    pub loops: Vec<Counts>,
    /// What belongs to no innermost loop: misses, packs, outer loops and the guard.
    pub rest: Counts,
}
