//! How the lanes of a vector reach memory. Pricing and lowering both ask here, and so cannot disagree.

/// Up to this stride, a vector is loaded as a longer one and shuffled.
const MAX_SHUFFLED_STRIDE: i64 = 4;

/// How an address moves from one lane of a vector to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessPattern {
    /// All lanes touch the same element, or there is no vector.
    Uniform,
    /// Each lane touches the value after that of the lane before, as in `A[j]`.
    Forwards,
    /// Like `Forwards`, in a buffer that has room for inactive lanes too, so that it needs no mask.
    Padded,
    /// Each lane touches the value before that of the lane before, as in `A[n - j]`.
    Backwards,
    /// Forwards by this small number of values, as in `A[2 * j]`.
    Strided(i64),
    /// The vector runs across rows while the unrolled lanes run along them, as in `A[j][i]` with
    /// `j` as the vector and `i` unrolled. Pieces of rows can be loaded and transposed.
    Transposed,
    /// Any other way. Each lane needs a load or store of its own.
    Scattered,
}

impl AccessPattern {
    /// `steps` has for each subscript its step from one lane to the next, if that is constant. The last
    /// subscript counts elements of `element_bytes`, and a lane accesses `value_bytes`.
    pub fn of(steps: &[Option<i64>], value_bytes: i64, element_bytes: i64) -> Self {
        let Some((last, outer)) = steps.split_last() else { return AccessPattern::Uniform };
        let bytes = last
            .filter(|_| outer.iter().all(|step| *step == Some(0)))
            .and_then(|step| step.checked_mul(element_bytes));
        let is_whole = |bytes: &i64| {
            *bytes == 0 || value_bytes % element_bytes == 0 && bytes % value_bytes == 0
        };
        match bytes.filter(is_whole).map(|bytes| bytes / value_bytes) {
            Some(0) => AccessPattern::Uniform,
            Some(1) => AccessPattern::Forwards,
            Some(-1) => AccessPattern::Backwards,
            Some(stride @ 2..=MAX_SHUFFLED_STRIDE) => AccessPattern::Strided(stride),
            _ => AccessPattern::Scattered,
        }
    }

    /// Whether one vector instruction reaches all lanes.
    pub fn is_contiguous(self) -> bool {
        !matches!(
            self,
            AccessPattern::Strided(_) | AccessPattern::Transposed | AccessPattern::Scattered
        )
    }
}

/// Whether a block of `rows` unrolled lanes, with vectors of `width`, can be transposed in
/// registers. The shuffles halve the block at each step, so `rows` must be a power of two that
/// divides `width`.
pub fn can_transpose(rows: i64, width: i64) -> bool {
    rows.count_ones() == 1 && width % rows == 0
}
