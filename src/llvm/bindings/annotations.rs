//! Reads what clang's attribute `annotate` leaves in a module.

use super::ir::{Function, Module, Value};
use llvm_sys::core::{
    LLVMGetAsString, LLVMGetInitializer, LLVMIsAConstantDataArray, LLVMIsConstantString,
};

pub struct Annotation {
    /// `None` if it stands on a variable.
    pub function: Option<Function>,
    pub text: String,
    pub file: String,
    pub line: i128,
}

impl Module {
    /// Each entry of the table holds the symbol, the text, the file and the line.
    pub fn annotations(self) -> Vec<Annotation> {
        let read = |entry: Value| {
            let [symbol, text, file, line, ..] = entry.constant_parts()[..] else { return None };
            Some(Annotation {
                function: symbol.as_function(),
                text: text.initialiser()?.c_string()?,
                file: file.initialiser()?.c_string()?,
                line: line.integer()?,
            })
        };
        let table = self.variable("llvm.global.annotations").and_then(Value::initialiser);
        table.map(Value::constant_parts).unwrap_or_default().into_iter().filter_map(read).collect()
    }
}

impl Value {
    fn constant_parts(self) -> Vec<Value> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }

    fn initialiser(self) -> Option<Value> {
        // SAFETY: the value is a live global variable.
        let raw = self.is_global_variable().then(|| unsafe { LLVMGetInitializer(self.0) })?;
        (!raw.is_null()).then_some(Value(raw))
    }

    fn c_string(self) -> Option<String> {
        // SAFETY: the value is live, and is asked for its bytes only if it is an array of them. LLVM owns those.
        let bytes = unsafe {
            if LLVMIsAConstantDataArray(self.0).is_null() || LLVMIsConstantString(self.0) == 0 {
                return None;
            }
            let mut length = 0;
            let start = LLVMGetAsString(self.0, &mut length);
            std::slice::from_raw_parts(start.cast::<u8>(), length)
        };
        Some(String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned())
    }
}
