//! Any list of options is applied, or refused with a message.

#![no_main]

use scoptile_formats::options::Options;

libfuzzer_sys::fuzz_target!(|list: &str| {
    let mut options = Options::default();
    match options.apply(list) {
        Ok(()) => _ = options.selects("_Z7productPd", "product(double*)"),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
