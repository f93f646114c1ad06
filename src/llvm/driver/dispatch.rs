//! Plans a SCoP for wider vectors than the build's CPU has, and puts the versions for all CPUs in one list.
//!
//! Most machines that run a portable build have AVX2. So that gets its turn at the budget first, and up to three
//! versions. If those gain much, older CPUs then get one, and AVX-512 gets one if the width has paid so far.

use crate::isl::AstExpr;
use crate::llvm::bindings::{Opcode, Value};
use crate::llvm::budget::Account;
use crate::llvm::detect::Region;
use crate::optimize::{Outlook, Versions};
use crate::scop::{Rejection, Scalar};
use crate::target::{Extension, Target};
use crate::transform::CPU_LEVEL;

/// A clone for AVX-512 is tried if the versions for half the width take at most this share of the time of the next
/// narrower code, and is kept if it does the same to them.
const WORTH_A_CLONE: f64 = 0.8;
/// The mean speed-up over all sizes from which a nest gets versions for the rarer CPUs too. Each costs as much to build
/// as the usual one. A product reaches this. A transposition, which gains only where both sides are long, does not.
const WORTH_OTHER_CPUS: f64 = 2.5;

/// What the optimiser is asked for, for one CPU.
pub(super) struct Request<'a> {
    pub target: &'a Target,
    pub most_versions: usize,
    /// When the versions may run, besides their own tests on sizes.
    pub test: AstExpr,
    /// If set, there is to be no version unless the best schedule takes fewer cycles at the typical workload.
    pub to_beat: Option<f64>,
}

/// The other CPUs get nothing of the `account` that so many `later` SCoPs of the same cost would need.
pub(super) fn for_all_cpus<T>(
    target: &Target,
    account: &Account,
    later: usize,
    plan_for: impl Fn(Request<'_>) -> Result<Versions<T>, Rejection>,
) -> Result<Versions<T>, Rejection> {
    let level = || AstExpr::Name(CPU_LEVEL.to_owned());
    let with = |extension: Extension| AstExpr::from(extension.level()).at_most(level());
    let request =
        |target, most_versions, test| Request { target, most_versions, test, to_beat: None };
    let [avx2, avx512] =
        [Extension::Avx2, Extension::Avx512].map(|extension| target.with(extension));
    let before = account.left();
    let usual = match &avx2 {
        Some(wider) => plan_for(request(wider, usize::MAX, with(Extension::Avx2)))?,
        None => plan_for(request(target, usize::MAX, AstExpr::TRUE))?,
    };
    let Versions { versions: Ok(mut versions), analysis, outlook: Some(outlook) } = usual else {
        return Ok(usual);
    };
    let Outlook { cycles, narrower_cycles, speed_up } = outlook;
    let cost = before - account.left();
    let can_afford =
        || speed_up >= WORTH_OTHER_CPUS && account.left() > cost * (1 + 2 * later as u64);
    if avx2.is_some() && can_afford() {
        let oldest = plan_for(request(target, 1, level().at_most(0.into())));
        versions.extend(oldest.into_iter().flat_map(|oldest| oldest.versions).flatten());
    }
    if let Some(widest) =
        avx512.as_ref().filter(|_| cycles < WORTH_A_CLONE * narrower_cycles && can_afford())
    {
        let clone = plan_for(Request {
            to_beat: Some(WORTH_A_CLONE * cycles),
            ..request(widest, 1, with(Extension::Avx512))
        });
        versions.splice(..0, clone.into_iter().flat_map(|clone| clone.versions).flatten());
    }
    Ok(Versions { versions: Ok(versions), analysis, outlook: Some(outlook) })
}

/// Whether the region may get clones. A call passes a wide vector in other registers once they exist.
pub(super) fn can_clone(region: &Region) -> bool {
    let module = region.first().function().module();
    let is_wide = |value: &Value| matches!(module.scalar(value.ty()), Scalar::Other(129..));
    let mut calls = region.instructions().filter(|call| call.is(Opcode::LLVMCall));
    !calls.any(|call| is_wide(&call) || call.arguments().iter().any(is_wide))
}
