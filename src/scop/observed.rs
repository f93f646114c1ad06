//! What a profile has seen of a SCoP's calls. It guides the optimiser, and no proof relies on it.

use super::LoopId;

/// Empty without a profile.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Classes of calls that are alike in size, the heaviest first.
    pub calls: Vec<ObservedCalls>,
    /// How often conditions on data hold, from 0 to 1.
    pub rate: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct ObservedCalls {
    /// The longest run of each of the SCoP's loops.
    pub trips: Vec<f64>,
    /// The iterations of all these calls together.
    pub iterations: f64,
}

impl Observed {
    pub fn iterations(&self) -> f64 {
        self.calls.iter().map(|class| class.iterations).sum()
    }

    /// The classes that do enough of the work to be planned for.
    pub fn heavy_calls(&self) -> impl Iterator<Item = &ObservedCalls> + Clone {
        let least = self.iterations() / 100.0;
        self.calls.iter().filter(move |class| class.iterations >= least)
    }

    /// The loop's trip count, if it is the same in all heavy calls.
    pub fn fixed_trips(&self, of: LoopId) -> Option<f64> {
        let mut trips = self.heavy_calls().map(|class| class.trips[of.0]);
        trips.next().filter(|first| trips.all(|other| other == *first))
    }
}
