//! The types that generated programs use.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Int(Int),
    Float(&'static str),
    Bool,
    Text,
    Tuple(Vec<Type>),
    Array(Box<Type>, usize),
    Vec(Box<Type>),
    Boxed(Box<Type>),
    Option(Box<Type>),
    Struct(usize, Vec<Type>),
    Enum(usize, Vec<Vec<Type>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Int {
    pub name: &'static str,
    pub bits: u32,
    pub signed: bool,
}

const fn int(name: &'static str, bits: u32) -> Int {
    Int { name, bits, signed: name.as_bytes()[0] == b'i' }
}

pub const USIZE: Int = int("usize", 64);
pub const INTS: [Int; 10] = [
    int("u8", 8),
    int("u16", 16),
    int("u32", 32),
    int("u64", 64),
    USIZE,
    int("i8", 8),
    int("i16", 16),
    int("i32", 32),
    int("i64", 64),
    int("isize", 64),
];

impl Int {
    pub fn least(self) -> i128 {
        if self.signed { -1 << (self.bits - 1) } else { 0 }
    }

    pub fn most(self) -> i128 {
        (1 << (self.bits - u32::from(self.signed))) - 1
    }

    pub fn literal(self, value: i128) -> String {
        if value < 0 { format!("({value}{})", self.name) } else { format!("{value}{}", self.name) }
    }
}

impl Type {
    pub fn is_plain(&self) -> bool {
        match self {
            Type::Int(_) | Type::Float(_) | Type::Bool => true,
            Type::Text | Type::Vec(_) | Type::Boxed(_) => false,
            Type::Array(item, _) | Type::Option(item) => item.is_plain(),
            Type::Tuple(fields) | Type::Struct(_, fields) => fields.iter().all(Type::is_plain),
            Type::Enum(_, variants) => variants.iter().flatten().all(Type::is_plain),
        }
    }

    /// How many scalars a typical value holds.
    pub fn weight(&self) -> usize {
        match self {
            Type::Int(_) | Type::Float(_) | Type::Bool | Type::Text => 1,
            Type::Array(item, len) => len * item.weight(),
            Type::Vec(item) => 2 * item.weight(),
            Type::Boxed(item) | Type::Option(item) => item.weight(),
            Type::Tuple(fields) | Type::Struct(_, fields) => fields.iter().map(Type::weight).sum(),
            Type::Enum(_, variants) => 1 + variants.iter().flatten().map(Type::weight).sum::<usize>(),
        }
    }
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Int(Int { name, .. }) | Type::Float(name) => write!(out, "{name}"),
            Type::Bool => write!(out, "bool"),
            Type::Text => write!(out, "String"),
            Type::Tuple(fields) => write!(out, "({})", list(fields)),
            Type::Array(item, len) => write!(out, "[{item}; {len}]"),
            Type::Vec(item) => write!(out, "Vec[{item}]"),
            Type::Boxed(item) => write!(out, "Box[{item}]"),
            Type::Option(item) => write!(out, "Option[{item}]"),
            Type::Struct(id, _) => write!(out, "S{id}"),
            Type::Enum(id, _) => write!(out, "E{id}"),
        }
    }
}
