//! Any JSCoP file gives a checked plan, or is refused with a message.

#![no_main]

use scoptile::{ast, jscop};

/// Random bytes seldom get past the comparison with the SCoP, so the input also stands in for each
/// text that a user may edit.
const EDITABLE: [&str; 3] = ["\"context\": \"", "\"schedule\": \"", "\"relation\": \""];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let scop = scoptile_readers::nest();
    let own = jscop::export(&scop).expect("the budget is enough for that");
    let edited = |key: &str| {
        let start = own.rfind(key).expect("every file has the key") + key.len();
        let end = start + own[start..].find('"').expect("the text ends");
        [&own[..start], text, &own[end..]].concat()
    };
    for file in EDITABLE.map(edited).iter().map(String::as_str).chain([text]) {
        scop.ctx.renew(100_000);
        match jscop::import(&scop, file) {
            Ok(plan) => _ = ast::lower(&plan),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
});
