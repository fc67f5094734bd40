//! The words of the language.

use super::ast::BinaryOp;

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    /// No other token stands before it on its line.
    pub starts_line: bool,
    pub start: u32,
    pub end: u32,
}

/// Words such as `test`, `region` and `within` are `Name`s, which the parser knows by what follows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Label,
    Number,
    /// With any `b` prefix.
    Char,
    /// With any `b` and `r` prefixes.
    Text,
    FormatOpen,
    FormatText,
    HoleOpen,
    /// From the colon up to the hole's closing brace.
    HoleSpec,
    HoleClose,
    FormatClose,

    As,
    AsWrapping,
    Assert,
    Break,
    Const,
    Continue,
    Defer,
    Else,
    Enum,
    Extern,
    False,
    Fn,
    For,
    If,
    Impl,
    In,
    Let,
    Loop,
    Match,
    Mut,
    Pub,
    Ref,
    Return,
    Struct,
    True,
    Type,
    Use,
    While,

    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    Comma,
    Semicolon,
    Colon,
    Colons,
    Dot,
    Dots,
    DotsEq,
    Arrow,
    FatArrow,
    Bang,
    Question,
    At,
    Hash,
    Underscore,
    Assign,
    Op(BinaryOp),
    OpAssign(BinaryOp),

    /// What an outline leaves out of a function.
    Body,
    /// Something that the lexer has already reported.
    Error,
    End,
}

impl Kind {
    pub const AMPERSAND: Kind = Kind::Op(BinaryOp::BitAnd);
    pub const AMPERSANDS: Kind = Kind::Op(BinaryOp::And);
    pub const BAR: Kind = Kind::Op(BinaryOp::BitOr);
    pub const BARS: Kind = Kind::Op(BinaryOp::Or);
    pub const GREATER: Kind = Kind::Op(BinaryOp::Gt);
    pub const LESS: Kind = Kind::Op(BinaryOp::Lt);
    pub const MINUS: Kind = Kind::Op(BinaryOp::Sub);
    pub const PLUS: Kind = Kind::Op(BinaryOp::Add);
    pub const STAR: Kind = Kind::Op(BinaryOp::Mul);

    #[inline]
    pub fn of_word(word: &[u8]) -> Kind {
        match word {
            b"_" => Kind::Underscore,
            b"as" => Kind::As,
            b"assert" => Kind::Assert,
            b"break" => Kind::Break,
            b"const" => Kind::Const,
            b"continue" => Kind::Continue,
            b"defer" => Kind::Defer,
            b"else" => Kind::Else,
            b"enum" => Kind::Enum,
            b"extern" => Kind::Extern,
            b"false" => Kind::False,
            b"fn" => Kind::Fn,
            b"for" => Kind::For,
            b"if" => Kind::If,
            b"impl" => Kind::Impl,
            b"in" => Kind::In,
            b"let" => Kind::Let,
            b"loop" => Kind::Loop,
            b"match" => Kind::Match,
            b"mut" => Kind::Mut,
            b"pub" => Kind::Pub,
            b"ref" => Kind::Ref,
            b"return" => Kind::Return,
            b"struct" => Kind::Struct,
            b"true" => Kind::True,
            b"type" => Kind::Type,
            b"use" => Kind::Use,
            b"while" => Kind::While,
            _ => Kind::Name,
        }
    }

    pub fn opens(self) -> bool {
        matches!(self, Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace)
    }

    pub fn closes(self) -> bool {
        matches!(self, Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace)
    }

    /// Whether it can begin nothing but an item.
    pub fn starts_item(self) -> bool {
        use Kind::*;
        matches!(self, Pub | Fn | Extern | Struct | Enum | Impl | Const | Type | Use)
    }
}
