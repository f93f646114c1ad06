//! Guesses that the dividend of a quotient of parameters is not negative, and gives the quotient a name.
//! Bounds then have no division and no case for each sign, so that domains stay convex.
//!
//! ```text
//! for (y = k / 2; y < h - k / 2; y++)  =>  for (y = r; y < h - r; y++), assuming 0 <= k - 2 * r <= 1
//! ```

use super::Guess;
use crate::scev::Translator;

pub(super) struct NamedQuotients;

impl Guess for NamedQuotients {
    fn name(&self) -> &'static str {
        "named quotients"
    }

    fn configure(&self, translator: &mut Translator) {
        translator.names_quotients = true;
    }
}
