//! Built-ins that try shortcuts first. Each shortcut is a function of its own, which jumps to the next if it fails.

use crate::vm::Cx;
use crate::vm::builtins::{BuiltinFn, Results, Status};

pub enum Tried<T> {
    Done(T),
    /// This built-in takes over, with the same arguments.
    Instead(BuiltinFn),
}

impl<T: Results> Results for Tried<T> {
    const WORDS: usize = T::WORDS;

    #[inline(always)]
    unsafe fn write(self, cx: &mut Cx, words: *mut u64) -> Status {
        // SAFETY: there is room for the results, and until they are written the words hold the arguments.
        unsafe {
            match self {
                Tried::Done(results) => results.write(cx, words),
                Tried::Instead(builtin) => builtin(cx, words),
            }
        }
    }
}

/// `shortcut!(name(cx, argument: Type) -> Results, whole, first, second)` defines the built-in `name`. It gives the
/// value of the first shortcut that is `Some`, and otherwise calls `whole`, which takes and gives the same words.
macro_rules! shortcut {
    ($name:ident($cx:ident $(, $arg:ident: $type:ty)*) -> $results:ty, $whole:ident, $only:expr) => {
        #[inline(always)]
        fn $name($cx: &mut Cx $(, $arg: $type)*) -> Tried<$results> {
            match $only {
                Some(results) => Tried::Done(results),
                None => Tried::Instead(builtin!($whole)),
            }
        }
    };
    ($name:ident($cx:ident $(, $arg:ident: $type:ty)*) -> $results:ty, $whole:ident, $first:expr, $second:expr) => {
        #[inline(always)]
        fn $name($cx: &mut Cx $(, $arg: $type)*) -> Tried<$results> {
            shortcut!(second($cx $(, $arg: $type)*) -> $results, $whole, $second);
            shortcut!(first($cx $(, $arg: $type)*) -> $results, second, $first);
            first($cx $(, $arg)*)
        }
    };
}
pub(super) use shortcut;
