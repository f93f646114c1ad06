use std::path::PathBuf;

use scoptile_formats::options::{Options, TABLE, escape_path};

fn parse(list: &str) -> Options {
    let mut options = Options::default();
    options.apply(list).unwrap();
    options
}

fn refusal(list: &str) -> String {
    Options::default().apply(list).unwrap_err().to_string()
}

#[test]
fn every_example_sets_something() {
    let unset = format!("{:?}", Options::default());
    for spec in TABLE {
        assert_ne!(format!("{:?}", parse(spec.example)), unset, "{}", spec.name);
    }
}

#[test]
fn both_separators_and_stray_space_are_accepted() {
    let options = parse(" force, l1-cache = 48K ;;l3-cache=2M;trace\r\n");
    assert!(options.force && options.trace && !options.parallel);
    assert_eq!(options.l1_cache, Some(48 * 1024));
    assert_eq!(options.l3_cache, Some(2 * 1024 * 1024));
}

#[test]
fn the_later_source_wins_and_a_bad_one_changes_nothing() {
    let mut options = parse("force;budget=5");
    options.apply("").unwrap();
    options.apply("force=off;budget=7").unwrap();
    options.apply("budget=9;nonsense").unwrap_err();
    assert_eq!((options.force, options.budget), (false, Some(7)));
}

#[test]
fn separators_inside_a_pattern_belong_to_it() {
    let options = parse(r"only=^a{1,2}$|f\(int\, int\)|[(,;]x,force;skip=(b,c)");
    assert!(options.force);
    for name in ["aa", "f(int, int)", ";x"] {
        assert!(options.selects("_Z", name), "{name}");
    }
    assert!(!options.selects("aaa", "aaa"));
    assert!(!options.selects("aa", "b,c"));
}

#[test]
fn an_escaped_path_comes_back_whole() {
    let path = r"/tmp/a,b;c (d\/é\";
    let options = parse(&format!("report={};force", escape_path(path)));
    assert_eq!(options.report, Some(PathBuf::from(path)));
    assert!(options.force);
}

#[test]
fn errors_name_the_option_and_the_way_out() {
    for (list, expected) in [
        ("tilesize=4", "'tilesize'; the nearest valid one is 'tile-"),
        ("--FORCE", "the nearest valid one is 'force'"),
        ("budget", "'budget' needs a value"),
        ("budget=-1", "'-1' for option 'budget'"),
        ("tile-sizes=0x4", "from 1 to 1048576"),
        ("tile-sizes=4x", "'4x' for option 'tile-sizes'"),
        ("vector-bits=100", "power of two"),
        ("l2-cache=99999999999999999M", "from 1K to 1024M"),
        ("only=(", "for option 'only'"),
        ("force=maybe", "'on' or 'off'"),
    ] {
        assert!(refusal(list).contains(expected), "{}", refusal(list));
    }
}

#[test]
fn the_manual_lists_exactly_the_options_that_exist() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/options.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let (_, reference) = manual.split_once("## Reference").unwrap();
    let rows = reference.lines().filter_map(|line| line.strip_prefix("| `"));
    let mut listed: Vec<_> = rows.filter_map(|row| row.split('`').next()).collect();
    let mut existing: Vec<_> = TABLE.iter().map(|spec| spec.usage()).collect();
    listed.sort();
    existing.sort();
    assert_eq!(listed, existing);
}
