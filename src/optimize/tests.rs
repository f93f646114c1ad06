//! The optimiser's parts, on SCoPs from text. `benches/model` tests the model against real code and timings.

use super::model::{Feature, Model};
use super::select::{Row, Table};
use super::sizes::Workload;
use super::*;
use crate::check::check;
use crate::target::Machine;

const PRODUCT: &str =
    "S: i j k: 0 <= i < n and 0 <= j < m and 0 <= k < p: C[i, j] += A[i, k] B[k, j]";

fn machine(vector_bits: u32) -> Target {
    let machine = Machine {
        is_x86_64: true,
        vector_bits,
        vector_registers: 16,
        can_map_memory: true,
        ..Machine::default()
    };
    Target::new(&machine, &Options::default())
}

/// The indices of a plan's loops and lanes, from the outside in.
fn outline(plan: &Plan) -> String {
    fn walk(node: &crate::transform::Node) -> String {
        let own = match node {
            crate::transform::Node::Loop(this) => {
                format!("{} {:?}", this.index.values().format(" "), this.strip)
            }
            crate::transform::Node::Lanes(block) => {
                block.lanes.iter().map(|lane| lane.strip.size).join(" x ")
            }
            _ => String::new(),
        };
        format!("{own}({})", node.children().into_iter().map(walk).format(", "))
    }
    walk(&plan.root)
}

#[test]
fn a_stored_schedule_gives_the_same_legal_plan_again() {
    let (target, options) = (machine(256), Options::default());
    let [scop, again] = [(); 2].map(|()| Scop::sample("n m p", PRODUCT));
    let [ranking, later] =
        [&scop, &again].map(|scop| Ranking::new(scop, &target, &options).unwrap());
    let schedules = ranking.schedules();
    assert!(schedules.len() > 2, "there is a second choice");
    for schedule in schedules {
        let stored: Schedule =
            serde_json::from_str(&serde_json::to_string(&schedule).unwrap()).unwrap();
        let (plan, replayed) = (ranking.apply(&schedule).unwrap(), later.apply(&stored).unwrap());
        assert_eq!((outline(&plan), &plan.steps), (outline(&replayed), &replayed.steps));
        check(replayed).unwrap();
    }
}

#[test]
fn a_schedule_for_other_loops_is_refused() {
    let (target, options) = (machine(256), Options::default());
    let scop = Scop::sample("n m p", PRODUCT);
    let ranking = Ranking::new(&scop, &target, &options).unwrap();
    for order in [vec![0, 1], vec![0, 1, 1], vec![0, 1, 3]] {
        assert!(matches!(ranking.apply(&Schedule::Nest(Recipe::plain(order))), Err(Misfit::Shape)));
    }
}

#[test]
fn the_next_schedule_stands_in_for_one_that_is_refused() {
    let (target, options) = (machine(256), Options::default());
    let scop = Scop::sample("n m p", PRODUCT);
    let ranking = Ranking::new(&scop, &target, &options).unwrap();
    let mut offered = vec![];
    let chosen = choose_versions(&ranking, &options, false, usize::MAX, |plan| {
        offered.push(plan.steps.clone());
        if offered.len() == 1 { Err(Reason::Budget.into()) } else { Ok(plan.steps) }
    });
    assert_eq!(chosen.unwrap().versions.unwrap()[0], offered[1]);
    assert_ne!(offered[0], offered[1]);
}

#[test]
fn the_order_of_the_sources_loops_does_not_change_the_best_time() {
    let (target, options) = (machine(256), Options::default());
    let best_cycles = |counters: &str| {
        let scop = Scop::sample("n m p", &PRODUCT.replace("i j k:", &format!("{counters}:")));
        let ranking = Ranking::new(&scop, &target, &options).unwrap();
        ranking.source_cycles() / ranking.speed_ups()[0]
    };
    let all = ["i j k", "i k j", "j k i", "k i j"].map(best_cycles);
    let (least, most) = all.into_iter().minmax().into_option().unwrap();
    assert!(most < 1.15 * least, "{all:?}");
}

#[test]
fn a_block_counts_its_loads_and_its_edges() {
    let (target, options) = (machine(256), Options::default());
    let scop = Scop::sample("n m p", PRODUCT);
    let ranking = Ranking::new(&scop, &target, &options).unwrap();
    let (unrolled, vector) =
        (Some(Block { dim: 0, count: 4, width: 1 }), Some(Block { dim: 1, count: 8, width: 4 }));
    let block = ranking
        .adopt(&Schedule::Nest(Recipe { unrolled, vector, inner: vec![2], ..Recipe::default() }))
        .unwrap();
    let count = |values: [f64; 3], feature: Feature| {
        let workload =
            Workload { values: values.into(), rate: 1.0, weight: 1.0, is_observed: false };
        let features = ranking.model.features(&block, &ranking.sizes.scope(&workload, &target));
        features
            .loops
            .iter()
            .chain([&features.rest])
            .map(|counts| counts[feature])
            .sum::<f64>()
            .round()
    };
    // 2 x 2 blocks of 10 steps, each with two vectors of `B` and four values of `A`.
    let even = [8.0, 16.0, 10.0];
    assert_eq!(
        [Feature::VectorLoad, Feature::ScalarLoad, Feature::MaskedEntry]
            .map(|feature| count(even, feature)),
        [80.0, 160.0, 0.0]
    );
    // One more column adds one vector to each of the two strips of rows.
    let odd = [8.0, 17.0, 10.0];
    assert_eq!(
        [Feature::VectorLoad, Feature::MaskedEntry].map(|feature| count(odd, feature)),
        [100.0, 2.0]
    );
}

#[test]
fn a_cpu_without_weights_takes_the_nearest() {
    let name = |bits| Model::new(&machine(bits)).weights.name.clone();
    assert_eq!([64, 128, 256, 512, 1024].map(name), ["sse2", "sse2", "avx2", "avx512", "avx512"]);
}

/// For `n` = 2, 32 and 1000: the candidate that runs, and whether it is the first choice of a trial.
/// `speed_ups` gives each candidate's gain at a size.
fn selected(may_try: bool, speed_ups: fn(f64) -> Vec<f64>) -> [Option<(usize, bool)>; 3] {
    let row = |power: i32| {
        let size = 1.2f64.powi(power).round();
        let ratios = speed_ups(size).into_iter().map(|gain| -gain.ln()).collect();
        Row {
            weight: 1.0,
            measures: vec![size],
            source_cycles: 1e4 * size,
            seldom: Vec::clone(&ratios),
            ratios,
        }
    };
    let count = speed_ups(1.0).len();
    let measures = vec![vec![AstExpr::Name("n".to_owned())]];
    let table = Table {
        rows: (0..45).map(row).collect(),
        measures,
        instructions: vec![10.0; count],
        tests_ahead: vec![false; count],
        error: 0.3,
        may_try,
    };
    let versions = table.select(&(0..count).collect_vec(), usize::MAX);
    [2, 32, 1000].map(|size| {
        let value = |expr: &AstExpr| expr.value(&|_| Some(size)).unwrap();
        let passing = versions.iter().filter(|version| value(&version.worthwhile) != 0);
        passing
            .map(|version| (version.candidate, value(&version.patience) > 0))
            .at_most_one()
            .ok()
            .unwrap()
    })
}

#[test]
fn each_version_gets_the_sizes_at_which_it_wins() {
    let two = |size: f64| vec![size / 20.0, if size < 8.0 { 0.3 } else { 4.0 }];
    assert_eq!(selected(false, two), [None, Some((1, true)), Some((0, true))]);
}

#[test]
fn a_gain_within_the_models_error_is_left_to_a_trial() {
    assert_eq!(selected(false, |_| vec![1.15]), [None; 3]);
    let unsure = |size: f64| vec![if size < 100.0 { 1.15 } else { 3.0 }];
    assert_eq!(selected(true, unsure)[1..], [Some((0, false)), Some((0, true))]);
    assert_eq!(selected(true, |_| vec![0.5]), [None; 3]);
}

#[test]
fn a_statement_on_the_border_does_not_shrink_its_nest() {
    let (target, options) = (machine(256), Options::default());
    let inside = "T: i j: 1 <= i < n and 1 <= j < m: D[i, j] = D[i, j - 1] D[i - 1, j] A[i, j]";
    let border = "S: i j: 1 <= i < n and j = 0: D[i, j] = D[i - 1, j] A[i, j]";
    let [alone, both] = [inside.to_owned(), format!("{border}\n{inside}")].map(|text| {
        Ranking::new(&Scop::sample("n m", &text), &target, &options).unwrap().source_cycles()
    });
    assert!(both >= alone, "{both} cycles for both, and {alone} for the inside alone");
}

#[test]
fn a_flattened_pair_of_short_loops_stays_two_dimensions() {
    let is_in_counters = |written: &str| {
        let reads = (0..4).map(|at| format!("T[i + 3j + {}]", 9 * at)).join(" ");
        let text = format!("S: j i: 0 <= j < n and 0 <= i < 3: {written} = {reads}");
        let view = &super::view::views(&Scop::sample("n", &text)).unwrap()[0];
        view.over_counters(&view.unit(1)).dims == [0, 1]
    };
    assert!(is_in_counters("B[j, i]"));
    assert!(!is_in_counters("B[i + 3j]"), "here the outer loop only counts tiles");
}

#[test]
fn a_column_of_short_pixels_misses_in_every_row() {
    let (target, options) = (machine(256), Options::default());
    let text = "S: y x c: 0 <= y < n and 0 <= x < m and 0 <= c < 3: B[y, x, c] = A[y, x, c]";
    let scop = Scop::sample("n m", text);
    let ranking = Ranking::new(&scop, &target, &options).unwrap();
    let [by_rows, by_columns] = [vec![0, 1, 2], vec![1, 0, 2]].map(|order| {
        let nest = ranking.adopt(&Schedule::Nest(Recipe::plain(order))).unwrap();
        ranking.model.features(&nest, &ranking.typical).rest[Feature::Run1]
    });
    assert!(by_columns > 10.0 * by_rows, "{by_columns} runs by columns, {by_rows} by rows");
}
