//! The analysis for passes in C and C++, as `packaging/scoptile.h` declares it.
//!
//! One call copies all its answers into plain structs. So no later call can fail, and the caller holds nothing
//! of isl or of the private copy.

mod arena;
mod describe;
mod structs;

use super::bindings::{Block, Function, Managers, Value};
use super::budget::{Account, contained};
use super::canonical::PrivateCopy;
use super::driver::Modeller;
use arena::{Arena, List};
use scoptile_formats::options::Options;
use std::ffi::{CStr, c_char};
use std::ptr::null;

/// C sees only the first field, whose address is that of the whole.
#[repr(C)]
struct Owned {
    analysis: structs::Analysis,
    arena: Arena,
}

/// # Safety
/// `function` is null or a live value. `options` is null or a terminated string.
#[unsafe(no_mangle)]
unsafe extern "C" fn scoptile_analyse(function: Value, options: *const c_char) -> Box<Owned> {
    // SAFETY: the caller passes a terminated string, if any.
    let options =
        (!options.is_null()).then(|| unsafe { CStr::from_ptr(options) }.to_string_lossy());
    let arena = Arena::default();
    let analysis =
        arguments(function, &options.unwrap_or_default()).and_then(|(function, options)| {
            contained(|| Ok(analyse(function, &options, &arena)))
                .map_err(|why| why.reason.to_string())
        });
    let analysis = analysis.unwrap_or_else(|error| structs::Analysis {
        error: arena.text(error),
        scops: List::default(),
        rejections: List::default(),
    });
    Box::new(Owned { analysis, arena })
}

#[unsafe(no_mangle)]
extern "C" fn scoptile_analysis_free(analysis: Option<Box<Owned>>) {
    drop(analysis);
}

fn arguments(function: Value, list: &str) -> Result<(Function, Options), String> {
    if function.0.is_null() {
        return Err("the function is null".to_owned());
    }
    let function = function.as_function().ok_or("the value is not a function")?;
    let obstacle = match () {
        _ if function.module().0.is_null() => Some("is in no module"),
        _ if function.is_declaration() || function.blocks().is_empty() => Some("has no body"),
        _ if !function.verifies() => Some("is not valid IR"),
        _ if function.blocks().into_iter().any(Block::address_is_taken) => {
            Some("takes the address of a label")
        }
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(format!("`{}` {obstacle}", function.name()));
    }
    let mut options = Options::default();
    options.apply(list).map_err(|error| error.to_string())?;
    Ok((function, options))
}

fn analyse(function: Function, options: &Options, arena: &Arena) -> structs::Analysis {
    let managers = Managers::new(None);
    // Each loop and each access must still be one of the caller's, so no loop is unrolled.
    let copy = PrivateCopy::with(function, managers.analyses, true);
    let account = Account::for_loops(&managers.analyses.loops(copy.function), options);
    let regions = Modeller::with_work_arrays(&copy).regions(&account);
    let (scops, rejections) = describe::regions(&regions, &copy, options, arena);
    structs::Analysis { error: null(), scops, rejections }
}
