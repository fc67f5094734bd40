//! A function body as a control-flow graph of places and statements. It is generic: its types mention
//! the function's type parameters, and regions in them mean nothing.
//!
//! In a finished body every block is reachable, each comes after all the blocks that jump to it except
//! by [`TerminatorKind::Repeat`], every free is a statement, and no [`Note`] is left.

use std::ops::Index;
use std::sync::Arc;

use crate::front::source::Span;
use crate::front::types::tree::{BinaryOp, Value};
use crate::front::types::{Callee, Ty};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident in $field:ident: $data:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Body {
            type Output = $data;

            #[inline]
            fn index(&self, id: $name) -> &$data {
                &self.$field[id.index()]
            }
        }
    )*};
}

ids! {
    /// A variable, parameter or temporary.
    Local in locals: LocalData;
    /// A path from a local. Equal paths have equal ids.
    Place in places: PlaceData;
    BlockId in blocks: Block;
    /// The head of a list of what a frame owns. Lists share their tails.
    CleanupId in cleanups: Cleanup;
}

impl Local {
    /// Holds the result at [`TerminatorKind::Return`].
    pub const RESULT: Local = Local(0);
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The result, then the parameters, then the rest.
    pub locals: Vec<LocalData>,
    /// Counts the hidden leading arena parameters too.
    pub parameters: usize,
    pub places: Vec<PlaceData>,
    /// The first is the entry, and nothing jumps to it.
    pub blocks: Vec<Block>,
    pub cleanups: Vec<Cleanup>,
    /// What the frame owns before its first statement: the parameters that are not plain.
    pub entry_cleanup: Option<CleanupId>,
}

#[derive(Clone, Debug)]
pub struct LocalData {
    pub ty: Ty,
    /// The whole local as a place.
    pub place: Place,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct PlaceData {
    /// Where the path starts.
    pub local: Local,
    /// The last step and the place that it starts from; `None` for the local itself.
    pub path: Option<(Place, Step)>,
    /// It is `[T]` or `str` only where the place is lent, measured or stepped from.
    pub ty: Ty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Through a reference.
    Deref,
    /// Into a `Box`.
    Unbox,
    /// A `Box[T]` as a `Box[Slot[T]]`, which owns the memory and not what is in it.
    Shell,
    /// Of a struct or tuple.
    Field(u32),
    /// A field of the variant that the enum is known to hold.
    Payload { variant: u32, field: u32 },
    /// The `[T]` of a `Vec` or array, the `str` of a `String`, or the `[u8]` of a `String` or `str`.
    Contents,
    /// Of an array, slice, `Vec` or `Deque`. Traps when out of bounds.
    Index(Local),
    /// Of an array or slice, known to be in bounds.
    Element(Local),
    /// Of a `[T]` or `str`; the bounds default to its ends. Traps when out of bounds or within a character.
    Range { from: Option<Local>, to: Option<Local> },
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub terminator: Terminator,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
    /// What to release if the thread is stopped here. For a call it leaves out the arguments, which the
    /// callee owns; otherwise it is what the frame owned before the statement.
    pub cleanup: Option<CleanupId>,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    /// Computes the value, then walks the place and stores, freeing nothing. The place may overlap an
    /// operand only in a `Use`, where they are then the same place, or when both are scalars.
    Assign(Place, Rvalue),
    /// Runs the free glue of the place's type, if the `bool` in `flag` is true or there is none.
    /// Only walking the place may stop the thread; the glue must not.
    Free {
        place: Place,
        flag: Option<Local>,
    },
    Note(Note),
}

/// What only the checks need to know.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// The local's scope ends.
    End(Local),
    /// The place is about to be assigned, so its old value must go.
    Replace(Place),
    /// Gives up a value whose parts have all been copied out or freed.
    Consume(Place),
    /// The `Option` is known to hold `None`.
    Emptied(Place),
}

#[derive(Clone, Debug)]
pub enum Operand {
    Copy(Place),
    /// At run time, the same as a copy.
    Move(Place),
    Constant(Constant, Ty),
}

#[derive(Clone, Debug)]
pub enum Constant {
    /// A `bool`, a `char`, or an integer extended to 64 bits as its type's sign asks.
    Int(u64),
    Float(f64),
    /// A `&str` or `&[u8]`.
    Bytes(Arc<[u8]>),
    Unit,
    Function(Arc<Callee>),
    /// The value of a `const` item that is none of the above.
    Value(Box<Value>),
}

#[derive(Clone, Debug)]
pub enum Rvalue {
    Use(Operand),
    /// The place's address, with its length if it is a `[T]` or `str`.
    Borrow(Loan, Place),
    /// Arithmetic negation; traps on overflow.
    Negate(Operand),
    /// Of a `bool` or an integer.
    Not(Operand),
    /// On numbers, `bool` and `char` (or a type parameter bound by `Int` or `Float`).
    Binary(BinaryOp, Operand, Operand),
    /// A structural comparison of two places of one `Data` type, which may be `[T]` or `str`.
    Compare(BinaryOp, Place, Place),
    /// To the type of the destination.
    Cast {
        value: Operand,
        wrapping: bool,
    },
    /// A struct, tuple or array, by the type of the destination, with its parts in declared order.
    Aggregate(Vec<Operand>),
    Variant(u32, Vec<Operand>),
    /// The array that is the destination, filled with a plain value.
    Repeat(Operand),
    /// Of an array, slice, text or std collection.
    Len(Place),
    Call(Box<Call>),
    /// Turns the `Ptr[T]` of a fresh allocation into a `&mut T`, or with `len` into a `&mut [T]`.
    Placed {
        pointer: Local,
        len: Option<Local>,
        arena: Local,
    },
}

/// How a place is lent. All are alike at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loan {
    Shared,
    Mutable,
    /// A receiver that is shared while the arguments are computed, and lent mutably after them.
    Reserved,
    /// The mutable loan that follows the reservation held in the local.
    Activated(Local),
    /// An element that a `for` hands out only once, so that it overlaps no other.
    Each,
}

/// A call whose type is `!` is followed by [`TerminatorKind::Unreachable`].
#[derive(Clone, Debug)]
pub struct Call {
    pub function: Function,
    /// Walking these never traps. First come the callee's arenas, in the order of its region
    /// parameters; an arena has the type `&Arena` here, even where std declares it as `Ptr[Arena]`.
    pub arguments: Vec<Operand>,
}

#[derive(Clone, Debug)]
pub enum Function {
    Direct(Callee),
    Indirect(Operand),
}

#[derive(Clone, Debug, Default)]
pub struct Terminator {
    pub kind: TerminatorKind,
    pub span: Span,
    /// What to release if the thread is stopped here.
    pub cleanup: Option<CleanupId>,
}

#[derive(Clone, Debug, Default)]
pub enum TerminatorKind {
    Goto(BlockId),
    /// A loop's back edge.
    Repeat(BlockId),
    If {
        condition: Operand,
        then: BlockId,
        otherwise: BlockId,
    },
    /// On an enum's variant number, or on a `char` or integer written as in [`Constant::Int`].
    /// When the cases cover everything, the last of them is `otherwise`.
    Switch {
        place: Place,
        cases: Vec<(u64, BlockId)>,
        otherwise: BlockId,
    },
    Return,
    /// Traps: a guard changed the scrutinee, and the `match` ran out of arms.
    NoArm,
    #[default]
    Unreachable,
}

/// One thing that a frame owns, followed by what it came to own earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cleanup {
    /// A local, or a chain of `Field`, `Unbox` and `Shell` steps from one. A list has the shell of a box
    /// after whatever it has inside that box.
    pub place: Place,
    /// A `bool` that says whether the place is owned, where that depends on the path taken.
    pub flag: Option<Local>,
    pub next: Option<CleanupId>,
}

impl Body {
    pub fn operand_ty(&self, operand: &Operand) -> Ty {
        match *operand {
            Operand::Copy(place) | Operand::Move(place) => self[place].ty,
            Operand::Constant(_, ty) => ty,
        }
    }

    pub fn predecessors(&self) -> Vec<Vec<BlockId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (index, block) in (0..).zip(&self.blocks) {
            block
                .terminator
                .kind
                .successors()
                .for_each(|next| predecessors[next.index()].push(BlockId(index)));
        }
        predecessors
    }

    /// The steps of a place, last first, each with the place that it starts from.
    #[inline]
    pub fn steps(&self, place: Place) -> impl Iterator<Item = (Place, Step)> {
        std::iter::successors(self[place].path, |&(base, _)| self[base].path)
    }
}

impl TerminatorKind {
    #[inline]
    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        let (cases, first, second): (&[_], _, _) = match self {
            Self::Goto(target) | Self::Repeat(target) => (&[], Some(*target), None),
            Self::If { then, otherwise, .. } => (&[], Some(*then), Some(*otherwise)),
            Self::Switch { cases, otherwise, .. } => (cases, Some(*otherwise), None),
            Self::Return | Self::NoArm | Self::Unreachable => (&[], None, None),
        };
        cases.iter().map(|&(_, target)| target).chain(first).chain(second)
    }
}
