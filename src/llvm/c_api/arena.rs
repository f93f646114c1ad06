//! Owns what C is given pointers to.

use crate::llvm::bindings::c_text;
use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_char;
use std::fmt::Display;
use std::ptr::null;
use std::rc::Rc;

pub type Text = *const c_char;

/// Two fields of a struct in C: a count, and that many pointers.
#[repr(C)]
pub struct List<T> {
    count: usize,
    items: *const *const T,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        List { count: 0, items: std::ptr::dangling() }
    }
}

/// Its pointers stay valid until it is dropped.
#[derive(Default)]
pub struct Arena(RefCell<Vec<Rc<dyn Any>>>);

impl Arena {
    fn share<T: 'static>(&self, item: T) -> Rc<T> {
        let shared = Rc::new(item);
        self.0.borrow_mut().push(shared.clone());
        shared
    }

    pub fn keep<T: 'static>(&self, item: T) -> *const T {
        Rc::as_ptr(&self.share(item))
    }

    pub fn text(&self, text: impl Display) -> Text {
        self.share(c_text(&text.to_string())).as_ptr()
    }

    pub fn text_or_null(&self, text: Option<impl Display>) -> Text {
        text.map_or(null(), |text| self.text(text))
    }

    pub fn pointers<T: 'static>(&self, pointers: impl IntoIterator<Item = *const T>) -> List<T> {
        let pointers = self.share(Vec::from_iter(pointers));
        List { count: pointers.len(), items: pointers.as_ptr() }
    }

    pub fn list<T: 'static>(&self, items: impl IntoIterator<Item = T>) -> List<T> {
        self.pointers(items.into_iter().map(|item| self.keep(item)))
    }
}
