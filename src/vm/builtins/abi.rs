//! How both tiers call a built-in.
//!
//! The caller puts the arguments in consecutive words of its frame, and the built-in leaves its
//! results over them. A built-in is written as a typed Rust function of a [`Cx`] and its arguments,
//! and listed with `builtins![…]`. Its types must be those of its `extern fn` in `std`; that is the
//! argument for every `unsafe` block here, and binding checks that the numbers of words agree.

use crate::vm::{Cx, Trap};

/// How a built-in, or a function in either tier, ended.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Yield,
    Park,
    /// The trap is in the `Cx`.
    Trap,
    /// A check failed, and the `Cx` has the values it compared.
    Fault,
    /// A poll saw the interrupt flag.
    Interrupted,
    /// Native code has come to its end, at the poll before `Cx::pc`. Its frame goes on from that poll.
    Handover,
}

pub type BuiltinFn = unsafe extern "C" fn(&mut Cx, *mut u64) -> Status;

pub struct Builtin {
    pub name: &'static str,
    pub call: BuiltinFn,
    /// The words that it takes and returns.
    pub shape: (usize, usize),
}

/// The result of a built-in that may stop its thread.
pub enum Flow<T> {
    Done(T),
    /// Done, and the scheduler may now switch threads.
    Yield(T),
    /// Parks, and gives this value once the thread is resumed.
    Wait(T),
    /// Parks. When the thread is resumed, this runs on the same arguments and decides in its turn.
    /// `builtin!(f)` makes one.
    Park(BuiltinFn),
    Trap(Trap),
}

/// The [`BuiltinFn`] for a typed function.
macro_rules! builtin {
    ($function:path) => {{
        #[inline(never)]
        unsafe extern "C" fn call(cx: &mut $crate::vm::Cx, words: *mut u64) -> $crate::vm::builtins::Status {
            // SAFETY: the caller passes the words of the `extern fn` that this is bound to.
            unsafe { $crate::vm::builtins::Handler::call($function, cx, words) }
        }
        call as $crate::vm::builtins::BuiltinFn
    }};
}

/// A table of typed functions, each bound to the `extern fn` of its name.
macro_rules! builtins {
    ($($function:ident),* $(,)?) => {
        &[$($crate::vm::builtins::Builtin::new(stringify!($function), &$function, builtin!($function))),*]
    };
}

impl Builtin {
    pub const fn new<F: Handler<Args>, Args>(name: &'static str, _function: &F, call: BuiltinFn) -> Builtin {
        Builtin { name, call, shape: F::SHAPE }
    }
}

/// A type that is passed as one word. Implement it for a handle or a fieldless enum.
pub trait Word: Sized {
    /// # Safety
    /// The word holds a valid `Self`.
    unsafe fn from_word(word: u64) -> Self;
    fn into_word(self) -> u64;
}

macro_rules! words {
    ($([$($generics:tt)*] $type:ty, |$word:ident| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl<$($generics)*> Word for $type {
            #[inline(always)]
            unsafe fn from_word($word: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn into_word(self) -> u64 {
                let $value = self;
                $into
            }
        }
    )*};
    ($($integer:ty),*) => { words! { $([] $integer, |word| word as Self, |value| value as u64;)* } };
}

words!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

words! {
    [] bool, |word| word != 0, |value| value.into();
    [] char, |word| char::from_u32(word as u32).unwrap_or_default(), |value| value.into();
    [] f32, |word| f32::from_bits(word as u32), |value| value.to_bits().into();
    [] f64, |word| f64::from_bits(word), |value| value.to_bits();
    [T] *const T, |word| word as Self, |value| value as u64;
    [T] *mut T, |word| word as Self, |value| value as u64;
    // SAFETY: a kola reference points at a live value.
    [T] &T, |word| unsafe { &*(word as *const T) }, |value| std::ptr::from_ref(value) as u64;
    // SAFETY: as above, and `std` passes no second reference to the same place.
    [T] &mut T, |word| unsafe { &mut *(word as *mut T) }, |value| std::ptr::from_mut(value) as u64;
}

/// A `&[u8]` or `&mut [u8]` that another argument may overlap, since plain data may be aliased.
#[derive(Clone, Copy)]
pub struct Bytes {
    pub ptr: *mut u8,
    pub len: usize,
}

pub trait Arg {
    const WORDS: usize;

    /// # Safety
    /// The words hold a valid `Self`.
    unsafe fn read(words: *const u64) -> Self;
}

impl<T: Word> Arg for T {
    const WORDS: usize = 1;

    #[inline(always)]
    unsafe fn read(words: *const u64) -> T {
        // SAFETY: as the caller promises.
        unsafe { T::from_word(*words) }
    }
}

macro_rules! views {
    ($([$($generics:tt)*] $type:ty, |$ptr:ident, $len:ident| $make:expr;)*) => {$(
        impl<$($generics)*> Arg for $type {
            const WORDS: usize = 2;

            #[inline(always)]
            unsafe fn read(words: *const u64) -> Self {
                // SAFETY: a kola slice is the address, never null, of its live items and their count.
                // Text is UTF-8. Slices that may overlap while one is written are taken as `Bytes`.
                unsafe {
                    let ($ptr, $len) = (*words as *mut u8, *words.add(1) as usize);
                    $make
                }
            }
        }
    )*};
}

views! {
    [] Bytes, |ptr, len| Bytes { ptr, len };
    [T] &[T], |ptr, len| std::slice::from_raw_parts(ptr.cast(), len);
    [T] &mut [T], |ptr, len| std::slice::from_raw_parts_mut(ptr.cast(), len);
    [] &str, |ptr, len| str::from_utf8_unchecked(std::slice::from_raw_parts(ptr, len));
}

/// What a built-in may return: nothing, a word or a tuple of words, bare or in a `Flow` or `Result`.
pub trait Results {
    const WORDS: usize;

    /// # Safety
    /// There is room for the words.
    unsafe fn write(self, cx: &mut Cx, words: *mut u64) -> Status;
}

impl<T: Word> Results for T {
    const WORDS: usize = 1;

    #[inline(always)]
    unsafe fn write(self, cx: &mut Cx, words: *mut u64) -> Status {
        // SAFETY: as the caller promises.
        unsafe { (self,).write(cx, words) }
    }
}

impl<T: Results> Results for Flow<T> {
    const WORDS: usize = T::WORDS;

    #[inline(always)]
    unsafe fn write(self, cx: &mut Cx, words: *mut u64) -> Status {
        match self {
            // SAFETY: as the caller promises.
            Flow::Done(value) => unsafe { value.write(cx, words) },
            Flow::Yield(value) => {
                // SAFETY: as the caller promises.
                unsafe { value.write(cx, words) };
                Status::Yield
            }
            Flow::Wait(value) => {
                // SAFETY: as the caller promises.
                unsafe { value.write(cx, words) };
                Status::Park
            }
            Flow::Park(then) => cx.park(then),
            Flow::Trap(trap) => cx.raise(trap),
        }
    }
}

impl<T: Results> Results for Result<T, Trap> {
    const WORDS: usize = T::WORDS;

    #[inline(always)]
    unsafe fn write(self, cx: &mut Cx, words: *mut u64) -> Status {
        match self {
            // SAFETY: as the caller promises.
            Ok(value) => unsafe { value.write(cx, words) },
            Err(trap) => cx.raise(trap),
        }
    }
}

/// A typed function that can serve as a built-in.
pub trait Handler<Args> {
    const SHAPE: (usize, usize);

    /// # Safety
    /// `words` holds its arguments, and has room for its results.
    unsafe fn call(self, cx: &mut Cx, words: *mut u64) -> Status;
}

macro_rules! arities {
    ($(($($name:ident)*))*) => {$(
        #[allow(non_snake_case, unused_variables, unused_mut, unused_unsafe, unused_assignments)]
        impl<$($name: Word),*> Results for ($($name,)*) {
            const WORDS: usize = 0 $(+ <$name as Arg>::WORDS)*;

            #[inline(always)]
            unsafe fn write(self, _: &mut Cx, mut words: *mut u64) -> Status {
                let ($($name,)*) = self;
                // SAFETY: as the caller promises.
                unsafe { $(*words = $name.into_word(); words = words.add(1);)* }
                Status::Done
            }
        }

        #[allow(non_snake_case, unused_variables, unused_mut, unused_assignments)]
        impl<Function, R, $($name: Arg),*> Handler<($($name,)*)> for Function
        where
            Function: FnOnce(&mut Cx, $($name),*) -> R,
            R: Results,
        {
            const SHAPE: (usize, usize) = (0 $(+ $name::WORDS)*, R::WORDS);

            #[inline(always)]
            unsafe fn call(self, cx: &mut Cx, words: *mut u64) -> Status {
                let mut next = words;
                // SAFETY: as the caller promises.
                unsafe {
                    $(let $name = $name::read(next); next = next.add($name::WORDS);)*
                    self(cx, $($name),*).write(cx, words)
                }
            }
        }
    )*};
}

arities!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));
