//! `scoptile tune`: times other schedules for the hot nests, and keeps the winners in the profile.
//!
//! One build holds several candidates for each of several nests. A run uses the same number in all nests, and each
//! nest keeps its own time. So a *round* takes one build, and a few runs for each number.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

use anstream::println;
use anyhow::Result;
use scoptile_formats::counts::{CANDIDATE_VARIABLE, Key};
use scoptile_formats::profile::{Candidate, Profile};

use super::output::Outputs;
use super::try_out::{has_contents, require_same, try_out};
use super::{Build, Commands, Project};
use crate::tally::counted;

const NESTS_PER_ROUND: usize = 4;
const LEAST_SHARE: f64 = 0.01;
/// A nest is done after so many rounds in a row without a winner.
const IDLE_ROUNDS: usize = 2;
/// A winner is timed so often, and so is the schedule that it replaces.
const TIMINGS: usize = 5;
/// It must be this much faster, both in its best run and in its median one.
const MARGIN: f64 = 1.03;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    commands: Commands,
    /// The profile to improve. If there is none yet, it is recorded first
    #[arg(long, value_name = "FILE")]
    profile: PathBuf,
    /// The limit on all builds and runs together
    #[arg(long, value_name = "N", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

struct Tuner<'a> {
    project: Project<'a>,
    profile: Profile,
    started: Instant,
    seconds: f64,
    /// The longest build so far, and the longest run of the present choices.
    build_seconds: f64,
    run_seconds: f64,
    /// What the program prints with the present choices.
    outputs: Outputs,
    /// How many candidates have been built, and how many of them timed.
    built: usize,
    timed: usize,
}

/// The ticks that one nest has taken, by the number of the candidate. 0 is the present choice.
#[derive(Default)]
struct Timings(BTreeMap<usize, Vec<f64>>);

impl Timings {
    /// The best and the median timing.
    fn of(&self, number: usize) -> Option<[f64; 2]> {
        let mut ticks = self.0.get(&number)?.clone();
        ticks.sort_by(f64::total_cmp);
        Some([ticks[0], ticks[ticks.len() / 2]]).filter(|_| ticks[0] > 0.0)
    }

    /// The candidates that have beaten the present choice so far, the fastest first, each with its gain.
    fn leaders(&self) -> Vec<(usize, f64)> {
        let gain = |number: &usize| {
            let (present, own) = (self.of(0)?, self.of(*number)?);
            Some((*number, f64::min(present[0] / own[0], present[1] / own[1])))
        };
        let mut leaders: Vec<_> =
            self.0.keys().filter_map(gain).filter(|(_, gain)| *gain > 1.0).collect();
        leaders.sort_by(|first, second| second.1.total_cmp(&first.1));
        leaders
    }

    fn winner(&self) -> Option<(usize, f64)> {
        let is_confirmed =
            |(number, gain): &(usize, f64)| *gain >= MARGIN && self.0[number].len() >= TIMINGS;
        self.leaders().into_iter().find(is_confirmed)
    }
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let (started, project, file) =
        (Instant::now(), Project::new(&arguments.commands)?, &arguments.profile);
    if !has_contents(file) {
        try_out(&project, Some(file), None)?;
        println!();
    }
    let mut tuner = Tuner {
        project,
        profile: Profile::read(file)?,
        started,
        seconds: arguments.seconds.into(),
        build_seconds: 0.0,
        run_seconds: 0.0,
        outputs: Outputs::default(),
        built: 0,
        timed: 0,
    };
    let winners = tuner.tune(|profile| Ok(profile.write(file)?));
    tuner.project.build_plain()?;
    let winners = winners?;
    if tuner.run_seconds > 0.0 {
        let mut plain = Outputs::default();
        for _ in 0..2 {
            plain.push(tuner.project.run_plain(|_| {})?.stdout);
        }
        require_same(plain.compare(&tuner.outputs))?;
    }
    match winners {
        0 if tuner.built == 0 => println!(
            "There was no schedule to time: no hot nest has a model, all have been tried, or the code has changed \
             since `scoptile try` recorded the profile."
        ),
        0 if tuner.timed == 0 => {
            println!("The time was up before any schedule was timed: raise --seconds.")
        }
        0 => println!(
            "None of the {} that were timed beats the present choice.",
            counted(tuner.timed, "schedule")
        ),
        _ => println!(
            "'{}' holds the winners. Give a build the option profile=FILE to use them.",
            file.display()
        ),
    }
    Ok(true)
}

impl Tuner<'_> {
    /// Whether so many builds and runs fit into the limit, with the plain ones that come last.
    fn has_time_for(&self, builds: usize, runs: usize) -> bool {
        let needed =
            (builds + 1) as f64 * self.build_seconds + (runs + 4) as f64 * self.run_seconds;
        self.started.elapsed().as_secs_f64() + needed < self.seconds
    }

    /// Calls `save` after each round. Returns the number of winners.
    fn tune(&mut self, save: impl Fn(&Profile) -> Result<()>) -> Result<usize> {
        let hot = self.profile.nests.iter().filter(|nest| nest.share >= LEAST_SHARE);
        let modelled = hot.flat_map(|nest| {
            let called = nest.copies.iter().filter(|copy| !copy.calls.is_empty());
            called.filter_map(|copy| {
                Some((
                    (copy.function.clone(), copy.region.clone()?),
                    format!("{}:{}", nest.file, nest.line),
                    0,
                ))
            })
        });
        let mut waiting: Vec<(Key, String, usize)> = modelled.collect();
        // The baselines are timed once in each call of `tune`, since the program may now get other data.
        let (mut winners, mut baselines) = (0, BTreeSet::new());
        for round in 1.. {
            if waiting.is_empty() || round > 1 && !self.has_time_for(1, 3 * TIMINGS) {
                break;
            }
            let chosen: Vec<_> = waiting.drain(..waiting.len().min(NESTS_PER_ROUND)).collect();
            let candidates = self.build(round, chosen.iter().map(|(key, ..)| key))?;
            let timings = self.time(round, &candidates)?;
            for (key, place, idle) in chosen {
                let (Some(built), Some(timings)) = (candidates.get(&key), timings.get(&key)) else {
                    continue;
                };
                let Some(entry) = self.profile.region_mut(&key.0, &key.1) else { continue };
                self.built += built.len();
                baselines.extend(
                    built.iter().filter(|each| each.schedule.is_string()).map(Candidate::name),
                );
                self.timed += timings.0.len() - 1;
                // A leader that time ran out on gets another chance.
                let leaders = timings.leaders();
                let is_open = |number: &usize| {
                    leaders.first().is_some_and(|leader| leader.0 == *number)
                        && timings.0[number].len() < TIMINGS
                };
                let timed = timings.0.keys().filter(|number| !is_open(number));
                entry.tried.extend(
                    timed
                        .filter_map(|number| built.get(number.checked_sub(1)?))
                        .map(Candidate::name),
                );
                let winner = timings
                    .winner()
                    .and_then(|(number, gain)| Some((built.get(number - 1)?, gain)));
                if let Some((candidate, gain)) = winner {
                    let what = match candidate.schedule.as_str() {
                        Some("original") => "the original loops are",
                        Some("unprofiled") => "the choice without a profile is",
                        _ => "found a schedule that is",
                    };
                    println!("{place}: {what} {gain:.2} times as fast");
                    (entry.tuned, winners) = (Some(candidate.clone()), winners + 1);
                }
                let idle = if winner.is_some() { 0 } else { idle + 1 };
                waiting.extend((idle < IDLE_ROUNDS).then_some((key, place, idle)));
            }
            let mut saved = self.profile.clone();
            for copy in saved.nests.iter_mut().flat_map(|nest| &mut nest.copies) {
                copy.tried.retain(|name| !baselines.contains(name));
            }
            save(&saved)?;
        }
        Ok(winners)
    }

    /// Returns the candidates that each of the `regions` has got, if any.
    fn build<'k>(
        &mut self,
        round: usize,
        regions: impl Iterator<Item = &'k Key>,
    ) -> Result<BTreeMap<Key, Vec<Candidate>>> {
        let project = &self.project;
        self.profile.write(&project.file("profile"))?;
        let codes: Vec<&str> = regions.map(|(_, code)| code.as_str()).collect();
        let [profile, counts] = ["profile", "counts"].map(|name| project.option(name, name));
        let options = format!("{profile};{counts};candidates={}", codes.join("+"));
        let Build { seconds, modules } =
            project.build_with(&format!("building the candidates of round {round}"), &options)?;
        self.build_seconds = self.build_seconds.max(seconds);
        let records = modules
            .into_iter()
            .flat_map(|module| module.nests)
            .filter(|nest| !nest.candidates.is_empty());
        Ok(records
            .filter_map(|nest| Some(((nest.function, nest.shape?.region?), nest.candidates)))
            .collect())
    }

    /// Times each number once, and then again and again those that lead in some nest.
    fn time(
        &mut self,
        round: usize,
        candidates: &BTreeMap<Key, Vec<Candidate>>,
    ) -> Result<BTreeMap<Key, Timings>> {
        let mut timings = BTreeMap::<Key, Timings>::new();
        let Some(most) = candidates.values().map(Vec::len).max() else { return Ok(timings) };
        let (mut numbers, mut others) = ((0..=most).collect::<BTreeSet<_>>(), Outputs::default());
        for pass in 1..=TIMINGS {
            for &number in &numbers {
                if self.outputs.count() > 0 && !self.has_time_for(0, 1) {
                    break;
                }
                let purpose = format!("timing candidate {number} of round {round}");
                let (finished, counts) = self.project.run(&purpose, |command| {
                    _ = command.env(CANDIDATE_VARIABLE, number.to_string())
                })?;
                if number == 0 {
                    self.run_seconds = self.run_seconds.max(finished.wall_seconds);
                }
                if number == 0 { &mut self.outputs } else { &mut others }.push(finished.stdout);
                for (key, runs) in counts.runs {
                    if candidates.get(&key).is_some_and(|built| number <= built.len()) {
                        timings
                            .entry(key)
                            .or_default()
                            .0
                            .entry(number)
                            .or_default()
                            .push(runs.ticks as f64);
                    }
                }
            }
            let kept = if pass == 1 { 3 } else { 2 };
            let leaders = timings.values().flat_map(|nest| nest.leaders().into_iter().take(kept));
            numbers = leaders.map(|(number, _)| number).chain([0]).collect();
            // Two runs of the present choices show which lines of the output vary by themselves.
            if numbers.len() == 1 && pass > 1 {
                break;
            }
        }
        if self.outputs.count() > 1 {
            require_same(self.outputs.compare(&others))?;
        }
        Ok(timings)
    }
}

#[cfg(test)]
mod tests {
    use super::Timings;

    #[test]
    fn a_winner_must_be_faster_by_a_margin_in_its_best_and_its_median_run() {
        let winner = |ticks: &[f64]| {
            Timings([(0, vec![100.0, 104.0, 101.0, 150.0, 100.0]), (1, ticks.to_vec())].into())
                .winner()
        };
        assert_eq!(winner(&[80.0, 80.0, 200.0, 80.0, 81.0]), Some((1, 1.25)));
        assert_eq!(winner(&[80.0, 80.0]), None);
        assert_eq!(winner(&[99.0; 5]), None);
        assert_eq!(winner(&[60.0, 105.0, 104.0, 103.0, 102.0]), None);
        assert_eq!(winner(&[0.0; 5]), None);
    }
}
