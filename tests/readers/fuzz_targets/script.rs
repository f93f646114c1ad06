//! Any script is applied to a nest, or refused with a message that names its line.

#![no_main]

use scoptile::scop::LoopId;
use scoptile::script::{Script, Surroundings};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let script = match Script::parse("input", text) {
        Ok(script) => script,
        Err(message) => return assert!(message.starts_with("input:")),
    };
    let names = vec![vec!["n".to_owned()], vec!["m".to_owned()]];
    let surroundings = Surroundings { names, ..Surroundings::default() };
    for section in script.sections.iter().take(2) {
        let scop = scoptile_readers::nest();
        if let Err(fault) = script.apply(section, &[LoopId(0)], &scop, &surroundings).result {
            assert!(script.describe(&fault).starts_with("input:"));
        }
    }
});
