//! The steps `pragma` and `omp_for`, which say how a loop is to run.
//!
//! CHiLL writes a pragma's text in front of the loop, for the next compiler. Here there is no text, so
//! the pragmas that mean something to LLVM are understood, and become properties of the plan's loop.

use super::{Fragment, MAX_COPIES, Result, ScriptedNest};
use crate::transform::{Loop, UnrollHint};
use itertools::Itertools;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pragma {
    pub text: String,
    /// `None` if the text is not understood.
    pub request: Option<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Threads,
    Vectors,
    NoVectors,
    /// LLVM is told of every innermost loop whose iterations the checker has proved independent, so this
    /// asks for nothing more.
    Independence,
    Unroll(UnrollHint),
}

/// A pragma on the loop at `level` around statement `number`. As in CHiLL, both refer to the final nest.
#[derive(Clone, Debug)]
pub(super) struct Placed {
    number: i64,
    level: i64,
    pragma: Pragma,
}

impl Pragma {
    pub fn read(text: &str) -> Pragma {
        let words = text.split(|letter: char| letter.is_whitespace() || "()".contains(letter));
        let words = words.filter(|word| !word.is_empty()).collect_vec();
        let request = match words[..] {
            ["omp", "parallel", "for", ..] | ["omp", "for", ..] => Some(Request::Threads),
            ["simd"]
            | ["omp", "simd"]
            | ["vector", "always"]
            | ["clang", "loop", "vectorize", "enable"] => Some(Request::Vectors),
            ["novector"] | ["GCC", "novector"] | ["clang", "loop", "vectorize", "disable"] => {
                Some(Request::NoVectors)
            }
            ["ivdep"] | ["GCC", "ivdep"] => Some(Request::Independence),
            ["unroll"] | ["clang", "loop", "unroll", "enable"] => {
                Some(Request::Unroll(UnrollHint::Enable))
            }
            ["nounroll"] | ["clang", "loop", "unroll", "disable"] => {
                Some(Request::Unroll(UnrollHint::By(1)))
            }
            ["unroll", factor]
            | ["GCC", "unroll", factor]
            | ["clang", "loop", "unroll_count", factor] => {
                let factor = factor
                    .parse()
                    .ok()
                    .filter(|factor| (1..=MAX_COPIES).contains(&i64::from(*factor)));
                factor.map(|factor| Request::Unroll(UnrollHint::By(factor)))
            }
            _ => None,
        };
        Pragma { text: text.split_whitespace().join(" "), request }
    }

    pub fn asks_for_threads(&self) -> bool {
        self.request == Some(Request::Threads)
    }

    pub(super) fn apply(&self, to: &mut Loop) {
        match self.request {
            Some(Request::Threads) => to.threads = true,
            Some(Request::Vectors) => to.hints.vectorise = true,
            Some(Request::NoVectors) => to.scalar = true,
            Some(Request::Unroll(hint)) => to.hints.unroll = Some(hint),
            Some(Request::Independence) | None => {}
        }
    }
}

impl ScriptedNest {
    pub fn pragma(&mut self, number: i64, level: i64, pragma: &Pragma) -> Result<()> {
        self.anchor(number, level)?;
        self.pragmas.push(Placed { number, level, pragma: pragma.clone() });
        Ok(())
    }

    /// The pragmas on the loop at `level` around `fragment`.
    pub fn pragmas_on(&self, fragment: &Fragment, level: usize) -> impl Iterator<Item = &Pragma> {
        let is_on_loop = move |placed: &&Placed| {
            placed.level == level as i64
                && self
                    .anchor(placed.number, placed.level)
                    .is_ok_and(|(anchor, _)| anchor.shares(fragment, level))
        };
        self.pragmas.iter().filter(is_on_loop).map(|placed| &placed.pragma)
    }
}
