//! Where things stand in the source, and what it calls them, from debug information.
//!
//! The answers go into messages and scripts. They decide no automatic transformation, so that `-g`
//! changes no code.

use super::analyses::Loop;
use super::bridge;
use super::ir::{Function, Metadata, Module, Opcode, Value, c_text, owned_text};
use crate::scop::Location;
use itertools::Itertools;
use scoptile_formats::record::is_library;
use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

/// How many pointers are followed back in search of a name.
const MAX_INDIRECTION: usize = 4;

/// A variable of the user's, or a member of one.
struct Variable {
    name: String,
    /// False if the value is only a part of the variable, such as the length of a slice.
    is_whole: bool,
}

/// Parses the lines that `describe` in `bridge/analysis.cpp` writes. The variables of an inlined
/// function are sorted after those of its caller.
fn variables(lines: &str) -> Vec<Variable> {
    let fields = lines.lines().filter_map(|line| line.splitn(4, '\t').collect_tuple());
    fields
        .filter(|(_, _, name, file)| !name.is_empty() && !is_library(file))
        .sorted_by_key(|(inlined, ..)| inlined.parse::<u32>().ok())
        .map(|(_, whole, name, _)| Variable {
            name: name.trim_start_matches("this.").to_owned(),
            is_whole: whole == "1",
        })
        .collect()
}

impl Metadata {
    /// The place in each function that the code is inlined through, from the outermost in.
    fn frames(self) -> Vec<Metadata> {
        let mut frames = std::iter::successors(self.present(), |at| at.inlined_at()).collect_vec();
        frames.reverse();
        frames
    }

    fn is_in_users_code(self) -> bool {
        self.location().is_some_and(|at| !is_library(&at.file))
    }

    /// The innermost frame in the user's code. For an inlined library function, that is its call.
    fn seen_by_user(self) -> Option<Metadata> {
        self.frames().into_iter().rfind(|frame| frame.is_in_users_code())
    }

    pub fn users_location(self) -> Option<Location> {
        self.seen_by_user().unwrap_or(self).location()
    }
}

impl Loop {
    /// Where the loop starts. A library's loop that runs the user's code, as `for_each` does, is
    /// placed in the user's file.
    pub fn debug_location(self) -> Metadata {
        if !self.header().function().has_debug_information() {
            return Metadata(std::ptr::null_mut());
        }
        let start = self.stated_start().or_else(|| self.first_branch()).or_else(|| self.end());
        let start = start.unwrap_or(self.header().terminator().debug_location());
        if start.is_in_users_code() {
            return start;
        }
        let mut actions = self.instructions().filter(|instruction| {
            instruction.is(Opcode::LLVMStore)
                || instruction.is(Opcode::LLVMBr)
                || instruction.is(Opcode::LLVMCall)
        });
        let action = actions.find(|instruction| instruction.debug_location().is_in_users_code());
        let in_closure = |action: Value| {
            action.debug_location().frames().into_iter().find(|frame| frame.is_in_users_code())
        };
        let place = action.and_then(|action| start.seen_by_user().or_else(|| in_closure(action)));
        // LLVM drops the line of code that it merges. The next line that is known stands in for it.
        let nearest = || {
            let blocks = self.header().function().blocks().into_iter();
            let later = blocks.skip_while(|block| *block != self.header());
            let mut code = later.flat_map(|block| block.instructions());
            code.find_map(|instruction| instruction.debug_location().seen_by_user())
        };
        place.or_else(|| start.location().is_none().then(nearest)?).unwrap_or(start)
    }

    /// The last line of the loop's code, in the function that its [start](Loop::debug_location) is in.
    pub fn last_line(self) -> u32 {
        let start = self.debug_location();
        let Some(file) = start.location().map(|at| at.file) else { return 0 };
        let frames = self.instructions().flat_map(|code| code.debug_location().frames());
        let beside = frames.filter(|frame| frame.inlined_at() == start.inlined_at());
        let places = beside.filter_map(Metadata::location).filter(|at| at.file == file);
        places.map(|at| at.line).fold(start.line(), u32::max)
    }

    /// A location at a successor of the loop's blocks. For a loop that the compiler made, only the
    /// code after it has one.
    fn end(self) -> Option<Metadata> {
        let next = self.blocks().into_iter().flat_map(|block| block.successors());
        next.map(|block| block.terminator().debug_location()).find(|at| at.line() != 0)
    }

    fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().into_iter().flat_map(|block| block.instructions())
    }

    /// Only clang records where a loop starts. For other front ends, this takes the branch with the
    /// earliest line, in the innermost inlined function that holds the whole loop.
    fn first_branch(self) -> Option<Metadata> {
        let placed = self
            .instructions()
            .filter(|instruction| {
                !instruction.is(Opcode::LLVMPHI) && instruction.debug_location().line() != 0
            })
            .map(|instruction| {
                (instruction.next().is_none(), instruction.debug_location().frames())
            })
            .collect_vec();
        let first = &placed.first()?.1;
        let shared_calls = |frames: &[Metadata]| {
            let calls = frames[..frames.len() - 1].iter().zip(first);
            calls.take_while(|(call, first_call)| call == first_call).count()
        };
        let depth = placed.iter().map(|(_, frames)| shared_calls(frames)).min()?;
        placed
            .iter()
            .map(|(is_branch, frames)| (!is_branch, frames[depth]))
            .min_by_key(|(is_other, at)| (at.line() == 0, *is_other, at.line(), at.column()))
            .map(|(_, at)| at)
    }
}

impl Value {
    pub fn location(self) -> Option<Location> {
        self.debug_location().users_location()
    }

    /// The local variables that get a value just before this instruction, each with that value.
    pub fn variables_set_before(self) -> Vec<(String, Value)> {
        unsafe extern "C" fn push(list: *mut c_void, name: *const c_char, assigned: Value) {
            // SAFETY: the bridge passes back the list below, and a string that outlives this call.
            let (list, name) =
                unsafe { (&mut *list.cast::<Vec<(String, Value)>>(), CStr::from_ptr(name)) };
            list.push((name.to_string_lossy().into_owned(), assigned));
        }
        let mut found: Vec<(String, Value)> = vec![];
        if self.opcode().is_some() {
            // SAFETY: the instruction is live, and `push` gets the list that it expects.
            unsafe { bridge::scoptile_debug_values(self, (&raw mut found).cast(), push) };
        }
        found
    }

    /// The bridge's lines for the variables that hold this value.
    fn holders(self) -> String {
        // SAFETY: the value is live.
        owned_text(unsafe { bridge::scoptile_variables_holding(self) })
    }

    /// The variables that hold the value, and those that it is loaded from.
    fn variables_and_places(self) -> impl Iterator<Item = Variable> {
        // SAFETY: the value is live.
        let places = owned_text(unsafe { bridge::scoptile_variables_loaded(self) });
        variables(&(self.holders() + &places)).into_iter()
    }

    /// A name that stands for exactly this value.
    pub fn variable_name(self) -> Option<String> {
        self.variables_and_places().find(|variable| variable.is_whole).map(|variable| variable.name)
    }

    /// All that the source may call the value, the likeliest first.
    pub fn source_names(self) -> Vec<String> {
        // A global, and an argument in Fortran, is loaded from a place that has the name.
        let place = self
            .is(Opcode::LLVMLoad)
            .then(|| self.operand(0))
            .filter(|place| place.opcode().is_none());
        let names = [self].into_iter().chain(place).flat_map(|value| {
            variables(&value.holders())
                .into_iter()
                .map(|variable| variable.name)
                .chain([value.name()])
        });
        names.filter(|name| name.starts_with(|letter: char| !letter.is_ascii_digit())).collect()
    }

    /// This pointer, the object that it is loaded from, and so on.
    fn owners(self) -> impl Iterator<Item = Value> {
        let owner = |pointer: &Value| {
            pointer.is(Opcode::LLVMLoad).then(|| pointer.operand(0).underlying_object())
        };
        std::iter::successors(Some(self), owner).take(MAX_INDIRECTION)
    }

    fn owning_variable(self) -> Option<String> {
        let variable = self.owners().find_map(|pointer| pointer.variables_and_places().next());
        variable.map(|variable| variable.name)
    }

    /// The array that the source declares at `offset` bytes from this pointer, as used in `function`. Unlike
    /// [`Value::array_name`], it looks into globals, and into the members of structs and common blocks.
    pub fn declared_array(self, offset: i64, function: Function) -> Option<String> {
        let is_fortran = function.module().is_fortran();
        let around = |pointer: Value, offset: i64| {
            // SAFETY: the value is a live pointer, and the function is live.
            variables(&owned_text(unsafe {
                bridge::scoptile_variables_around(pointer, offset, function, is_fortran)
            }))
        };
        let array = around(self, offset).into_iter().find(|variable| variable.is_whole);
        let place = || self.is(Opcode::LLVMLoad).then(|| self.operand(0));
        let found = array.or_else(|| around(place()?, 0).into_iter().next());
        found.map(|variable| variable.name).or_else(|| self.owning_variable())
    }

    /// For a load or a store from flang: the variable that it tells alias analysis about. Nothing else names a local
    /// allocatable array once its descriptor has been optimised away.
    pub fn accessed_fortran_variable(self) -> Option<String> {
        // SAFETY: the value is a live instruction.
        let ty = owned_text(unsafe { bridge::scoptile_accessed_type(self) });
        Some(ty.split_once("/_Q")?.1.rsplit_once('E')?.1.to_owned())
    }

    /// What to call the array at this address: its variable, or the one through which it is reached.
    pub fn array_name(self) -> String {
        // flang's symbol for a module's variable ends in `E` and its name.
        let of_module = |pointer: Value| {
            Some(pointer.name().strip_prefix("_QM")?.rsplit_once('E')?.1.to_owned())
        };
        (self.owning_variable())
            .or_else(|| self.owners().find_map(of_module))
            .or_else(|| self.source_names().into_iter().next())
            .unwrap_or_else(|| self.text().replace(['%', '@'], ""))
    }
}

impl Function {
    pub fn demangled_name(self) -> String {
        let symbol = self.name();
        if let Ok(rust) = rustc_demangle::try_demangle(&symbol) {
            return format!("{rust:#}");
        }
        // SAFETY: the text outlives the call.
        let by_llvm = || owned_text(unsafe { bridge::scoptile_demangle(c_text(&symbol).as_ptr()) });
        fortran_name(&symbol).unwrap_or_else(by_llvm)
    }

    /// Like the demangled name, but without the `_` that ends an external Fortran procedure's.
    pub fn source_name(self) -> String {
        let name = self.demangled_name();
        let is_fortran = self.module().is_fortran();
        name.strip_suffix('_').filter(|_| is_fortran).unwrap_or(&name).to_owned()
    }
}

/// flang writes `_Q`, then each enclosing unit and the procedure after a capital letter.
fn fortran_name(symbol: &str) -> Option<String> {
    let parts = symbol.strip_prefix("_Q")?.strip_prefix(['M', 'F', 'P', 'Q'])?;
    let parts = parts.split(|letter: char| letter.is_ascii_uppercase());
    Some(parts.filter(|part| !part.is_empty()).join("::"))
}

impl Module {
    fn is_fortran(self) -> bool {
        self.source_name() == "FIRModule"
    }

    /// flang and rustc do not name a module after its file, but their debug information does.
    pub fn source_file(self) -> String {
        let name = self.source_name();
        let unit = self.compile_unit_file().filter(|_| !Path::new(&name).exists());
        // rustc adds `/@/` and the name of the code generation unit.
        unit.and_then(|file| file.split("/@/").next().map(str::to_owned)).unwrap_or(name)
    }
}

#[cfg(test)]
mod tests {
    use super::fortran_name;

    #[test]
    fn fortran_symbols_read_as_in_the_source() {
        assert_eq!(fortran_name("_QMheatPstep_2").unwrap(), "heat::step_2");
        assert_eq!(fortran_name("_QMheatFstepPinner").unwrap(), "heat::step::inner");
        assert_eq!(fortran_name("_QFPinner").unwrap(), "inner");
        assert_eq!(fortran_name("_QQmain").unwrap(), "main");
        assert_eq!(fortran_name("_Quit"), None);
    }
}
