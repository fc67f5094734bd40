//! Direct answers to what Rust and Go programmers write by habit.

use super::{Parsed, Parser};
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;
use crate::front::{Diagnostic, Span};

const NO_ASYNC: (&str, &str) = (
    "kola has no `async` or `await`",
    "just call the function: any function with the effect `block` may wait, and `sys.spawn(f, …)` starts a thread",
);
const NO_CLOSURES: (&str, &str) = (
    "kola has no closures",
    "write a top-level `fn` and pass its name; hand it what it needs as arguments, as in `sys.spawn(work, a, b)`",
);
const NO_TRAITS: (&str, &str) = (
    "kola has no traits or interfaces",
    "cloning, comparing, hashing and formatting are built in; for the rest use an enum and `match`, or pass a function",
);
const NO_UNSAFE: (&str, &str) = ("kola has no `unsafe`", "remove it; every program is checked in full");
const NO_GLOBALS: (&str, &str) = (
    "kola has no global variables",
    "write `const NAME: Type = …;`, or make the value in `main` and pass it on",
);
const NO_ARROW: (&str, &str) =
    ("kola has no `<-`", "send with `tx.send(value)`, and receive with `rx.recv(timeout_ms)` or `rx.take()`");

fn habit(span: Span, (message, help): (&str, &str)) -> Diagnostic {
    Diagnostic::error(1, span, message).help(help)
}

fn item_habit(word: &str) -> Option<(&'static str, &'static str)> {
    Some(match word {
        "func" | "def" | "function" => ("a function starts with `fn`", "write `fn name(a: A) -> R { … }`"),
        "trait" | "interface" => NO_TRAITS,
        "static" | "var" | "let" => NO_GLOBALS,
        "mod" | "package" => {
            ("a module needs no declaration", "each file is one: `use store::wal;` loads `store/wal.kl`")
        }
        "import" => ("an import starts with `use`", "write `use std::log;`"),
        "class" => ("kola has no classes", "declare a `struct`, and its methods in an `impl`"),
        "macro_rules" => ("kola has no macros", "write a function, generic if need be"),
        _ => return None,
    })
}

fn macro_help(name: &str) -> &'static str {
    match name {
        "println" | "print" => {
            "write `sys.out.println(f\"x is {x}\")`, or `log::info(…)` after `use std::log;`"
        }
        "eprintln" | "eprint" => "write `sys.err.println(f\"x is {x}\")`, or `dbg(x)` while debugging",
        "format" => "write an f-string: `f\"x is {x}\"`",
        "write" | "writeln" => "append an f-string: `out.push_str(f\"x is {x}\")`",
        "vec" => "write `Vec::from([a, b, c])`, `Vec::filled(value, n)` or `Vec::new()`",
        "panic" | "unreachable" | "todo" | "unimplemented" => "write `trap(\"why\")`",
        "assert_eq" | "debug_assert_eq" => "write `assert a == b;`, which shows both sides when it fails",
        "assert_ne" | "debug_assert_ne" => "write `assert a != b;`, which shows both sides when it fails",
        "debug_assert" => "write `assert cond;`",
        "matches" => "write `if let PATTERN = value { … }`, or a `match`",
        "select" => "a `Poller` waits on several channels and sockets",
        _ => "call a function, without the `!`",
    }
}

impl Parser<'_> {
    // Items

    pub(super) fn skip_attributes(&mut self) {
        while self.is(Kind::Hash) {
            let open = 1 + usize::from(self.peek(1) == Kind::Bang);
            let Some(close) = self.closer(open).filter(|_| self.peek(open) == Kind::OpenBracket) else {
                return;
            };
            let help = match self.word(open + 1) {
                "derive" => "remove it: cloning, comparing, hashing and formatting need no deriving",
                "test" | "cfg" => "a test is an item of its own, in any file: `test name() { … }`",
                _ => "remove it",
            };
            let span = self.span().to(self.span_of(close));
            self.at += close + 1;
            self.report(habit(span, ("kola has no attributes", help)).fix("Remove it", span, ""));
        }
    }

    pub(super) fn visibility(&mut self) -> bool {
        let public = self.eat(Kind::Pub);
        if public && self.is(Kind::OpenParen) && self.peek(2) == Kind::CloseParen {
            let span = self.span().to(self.span_of(2));
            self.at += 3;
            let answer = ("`pub` takes no scope", "an item is `pub`, or private to its file");
            self.report_once(habit(span, answer).fix(
                "Write `pub`",
                span,
                if span.end == self.span().start { " " } else { "" },
            ));
        }
        public
    }

    pub(super) fn skip_modifiers(&mut self) {
        let answer = match self.word(0) {
            _ if self.peek(1) != Kind::Fn => return,
            "async" => NO_ASYNC,
            "unsafe" => NO_UNSAFE,
            "const" => {
                ("kola has no `const fn`", "a constant is made of literals, operators and other constants")
            }
            _ => return,
        };
        let span = self.bump().to(self.span().before());
        self.report(habit(span, answer).fix("Remove it", span, ""));
    }

    pub(super) fn at_foreign_item(&self) -> bool {
        let word = self.word(0);
        self.is(Kind::Hash) || word == "async" || (word != "let" && item_habit(word).is_some())
    }

    pub(super) fn foreign_item<T>(&mut self) -> Parsed<T> {
        let error = match item_habit(self.word(0)) {
            Some(answer) => habit(self.span(), answer),
            None if self.is(Kind::Hash) => {
                habit(self.span(), ("unexpected `#`", "a comment starts with `//`"))
            }
            None => Diagnostic { span: self.span(), ..self.expectation("an item") }
                .help("a file holds `fn`, `struct`, `enum`, `impl`, `const`, `type`, `use` and `test` items"),
        };
        self.fail_unless_lexical(error)
    }

    pub(super) fn report_trait(&mut self, span: Span) {
        let note = "a method `show(&self, out: &mut String)` changes how a type is formatted";
        self.report(habit(span, NO_TRAITS).note(note));
    }

    pub(super) fn refuse_where(&mut self) -> Parsed<()> {
        if !self.is_word("where") {
            return Ok(());
        }
        self.fail(habit(
            self.span(),
            ("kola has no `where`", "bounds go in the brackets: `[T: Data + Send]`"),
        ))
    }

    /// Refuses `fn f() T {` and `fn f() {io} {`.
    pub(super) fn refuse_bare_result(&mut self) -> Parsed<()> {
        self.refuse_where()?;
        let is_row =
            matches!(self.word(1), "io" | "block" | "alloc" | "log" | "hw") && self.is(Kind::OpenBrace);
        if is_row && self.closer(0).is_some_and(|close| self.peek(close + 1) == Kind::OpenBrace) {
            let error = habit(self.span(), ("a row of effects starts with `!`", "write `!{io, block}`"));
            return self.fail(error.fix("Add `!`", self.span().before(), "!"));
        }
        if matches!(self.kind(), Kind::Name | Kind::Colon | Kind::OpenParen) && !self.token(0).starts_line {
            let error = self.expectation("`->` or `{`").help("a result is written `fn name(…) -> Type`");
            return self.fail(error);
        }
        Ok(())
    }

    // Types

    /// Takes a region's name, or a lifetime in its place.
    pub(super) fn region_name(&mut self) -> Ident {
        if !self.is(Kind::Label) {
            return self.ident();
        }
        let (name, span) = (&self.word(0)[1..], self.bump());
        let region = if name == "_" { String::new() } else { name.to_lowercase() };
        let help = match &*region {
            "" => "write `&T`".to_owned(),
            "static" => "write `&static T`".to_owned(),
            _ => format!("write `&{region} T`, and declare it as in `fn first[{region}, T]`"),
        };
        let error = habit(span, ("a region's name has no `'`", &help));
        self.report_once(error.fix("Remove the `'`", span, region));
        Ident { name: Symbol::new(name), span }
    }

    pub(super) fn at_foreign_type(&self) -> bool {
        matches!(
            (self.word(0), self.peek(1)),
            ("dyn" | "chan", Kind::Name)
                | ("map", Kind::OpenBracket)
                | ("func" | "Fn" | "FnMut" | "FnOnce", Kind::OpenParen)
        )
    }

    pub(super) fn foreign_type<T>(&mut self) -> Parsed<T> {
        let help = match (self.word(0), self.peek(1)) {
            ("Fn" | "FnMut" | "FnOnce" | "func", _) => {
                "a function's type is written `fn(A, B) -> R !{effects}`"
            }
            ("dyn" | "impl", _) if self.word(1).starts_with("Fn") => {
                return self.fail(habit(self.span(), NO_CLOSURES));
            }
            ("dyn" | "impl", _) => return self.fail(habit(self.span(), NO_TRAITS)),
            ("chan", _) => "a channel has two ends, `Tx[T]` and `Rx[T]`",
            ("map", _) => "a map's type is written `Map[K, V]`",
            ("[", Kind::Number) => "an array's type is written `[T; N]`",
            ("[", _) => "write `Vec[T]` for a list that grows, or `&[T]` for a slice",
            ("*", _) => "kola has no pointers; write `&T`, `&mut T` or `Box[T]`",
            _ => return self.expected("a type"),
        };
        let error = self.expectation("a type").help(help);
        self.fail(error)
    }

    /// The `>` that closes the `<` that far ahead, if only what could be types stands between them.
    pub(super) fn angles_close(&self, open: usize) -> Option<usize> {
        let (mut angles, mut brackets) = (0, 0);
        for ahead in open..open + 64 {
            match self.peek(ahead) {
                Kind::LESS => angles += 1,
                Kind::GREATER | Kind::Op(BinaryOp::Ge) => angles -= 1,
                Kind::Op(BinaryOp::Shr) | Kind::OpAssign(BinaryOp::Shr) => angles -= 2,
                Kind::OpenParen | Kind::OpenBracket => brackets += 1,
                Kind::CloseParen | Kind::CloseBracket if brackets > 0 => brackets -= 1,
                Kind::Semicolon | Kind::Number if brackets > 0 => {}
                Kind::Name | Kind::Label | Kind::Comma | Kind::Colons | Kind::Underscore => {}
                Kind::AMPERSAND | Kind::Mut | Kind::Fn | Kind::Arrow => {}
                _ => return None,
            }
            if angles <= 0 {
                return (brackets == 0).then_some(ahead);
            }
        }
        None
    }

    /// Reads `<A, B>` as if it were `[A, B]`.
    pub(super) fn angle_list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let start = self.span();
        let answer =
            ("generics use square brackets", "write `Vec[u8]`, `fn first[T](…)` and `parse[u64](text)`");
        let mut error = habit(start, answer);
        let open = usize::from(self.is(Kind::Colons));
        if let Some(close) = self.angles_close(open) {
            error.span = start.to(self.span_of(close));
            let old = &self.text[error.span.range()];
            let new = old.replace("::<", "[").replace('<', "[").replace('>', "]").replace("-]", "->");
            error = error.clone().fix("Use square brackets", error.span, new);
        }
        self.report_once(error);
        self.nested(|p| {
            p.eat(Kind::Colons);
            p.bump();
            let mut items = vec![item(p)?];
            while p.eat(Kind::Comma) {
                items.push(item(p)?);
            }
            match p.kind() {
                Kind::Op(BinaryOp::Shr) => p.split(Kind::GREATER),
                Kind::Op(BinaryOp::Ge) => p.split(Kind::Assign),
                Kind::OpAssign(BinaryOp::Shr) => p.split(Kind::Op(BinaryOp::Ge)),
                _ => p.expect(Kind::GREATER, "`]`")?,
            }
            Ok(items)
        })
    }

    /// `::<T>`, or a `<T>` before `::` or `()`, after a name in an expression.
    pub(super) fn angle_arguments(&mut self) -> Parsed<Option<Vec<Type>>> {
        let found = match self.kind() {
            Kind::Colons => self.peek(1) == Kind::LESS,
            Kind::LESS => self.angles_close(0).is_some_and(|close| match self.peek(close + 1) {
                Kind::Colons => true,
                Kind::OpenParen => self.peek(close) == Kind::GREATER && close == 2,
                _ => false,
            }),
            _ => false,
        };
        if found { self.angle_list(Self::ty).map(Some) } else { Ok(None) }
    }

    // Statements

    pub(super) fn at_walrus(&self, ahead: usize) -> bool {
        self.peek(ahead) == Kind::Colon && self.peek(ahead + 1) == Kind::Assign
    }

    pub(super) fn report_walrus(&mut self, ahead: usize, help: &str) {
        self.report(habit(self.span_of(ahead).to(self.span_of(ahead + 1)), ("kola has no `:=`", help)));
    }

    /// A statement that starts with a name and is not kola.
    pub(super) fn foreign_statement(&mut self) -> Parsed<Option<StmtKind>> {
        if !matches!(self.peek(1), Kind::Name | Kind::Colon | Kind::Comma | Kind::OpenBrace) {
            return Ok(None);
        }
        let (first, start, word) = (self.at, self.span(), self.word(0));
        let names = (0..).step_by(2).take_while(|&at| self.peek(at + 1) == Kind::Comma).count() + 1;
        if self.at_walrus(names * 2 - 1) {
            let list = &self.text[start.to(self.span_of(names * 2 - 2)).range()];
            let list = if names > 1 { format!("({list})") } else { list.into() };
            let span = start.to(self.span_of(names * 2));
            let help = format!("write `let {list} = …;`, with `mut` before a name that will change");
            let error = habit(self.span_of(names * 2 - 1).to(span.after()), ("kola has no `:=`", &help));
            self.report(if names > 1 {
                error
            } else {
                error.fix("Write `let`", span, format!("let {list} ="))
            });
            let patterns = (0..names).map(|_| (self.mutable_binding(), self.bump()).0).collect();
            let pattern = Pattern { kind: PatternKind::Tuple(patterns), span: start };
            // What Go's right side means here is anyone's guess.
            self.failures += 1;
            self.recover(first);
            let value = Some(Expr { kind: ExprKind::Error, span });
            return Ok(Some(StmtKind::Let(Box::new(Let { pattern, ty: None, value, otherwise: None }))));
        }
        let answer = match (word, self.peek(1)) {
            _ if self.token(1).starts_line => return Ok(None),
            ("go", Kind::Name) => (
                "kola has no `go` statement",
                "`sys.spawn(f, a, b)` runs `f(a, b)` in a thread that you `join`; in a `nursery n in sys { … }`, write `n.start(f, a, b)`",
            ),
            ("var", Kind::Name) => {
                ("a variable is declared with `let`", "write `let mut name: Type = value;`")
            }
            ("switch", _) => ("kola has `match`, not `switch`", "write `match value { 1 => …, _ => … }`"),
            ("select", Kind::OpenBrace) => ("kola has no `select`", macro_help("select")),
            ("elif" | "elsif", _) => ("kola has no `elif`", "write `else if`"),
            ("static", Kind::Name) => NO_GLOBALS,
            ("func", Kind::Name) => NO_CLOSURES,
            (_, Kind::Colon) if matches!(self.peek(2), Kind::For | Kind::While | Kind::Loop) => {
                ("a label starts with `'`", "write `'outer: for …` and `break 'outer;`")
            }
            _ => return Ok(None),
        };
        self.fail(habit(start, answer))
    }

    fn mutable_binding(&mut self) -> Pattern {
        let name = self.ident();
        Pattern { kind: PatternKind::Name { name, binding: Binding::Mut, inner: None }, span: name.span }
    }

    pub(super) fn refuse_foreign_for(&mut self) -> Parsed<()> {
        let help = match (self.peek(1), self.peek(2)) {
            (Kind::OpenBrace, _) => "a loop without an end is `loop { … }`",
            (Kind::OpenParen, Kind::Let) | (Kind::Let, _) | (Kind::Name, Kind::Colon | Kind::Assign) => {
                "write `for i in 0..n { … }` or `for item in &items { … }`"
            }
            (Kind::Name | Kind::Underscore, Kind::Comma) => {
                "write `for item in &items`, `for i in 0..items.len` or `for (key, value) in &map`"
            }
            (Kind::Name, Kind::Op(op)) if op.is_comparison() => {
                "a loop with a condition is `while cond { … }`"
            }
            _ => return Ok(()),
        };
        self.fail(habit(self.span(), ("`for` is always `for pattern in source`", help)))
    }

    // Expressions

    pub(super) fn refuse_foreign_operator(&mut self) -> Parsed<()> {
        let doubled = self.is_joined(0) && self.peek(1) == self.kind();
        let ends = |ahead| {
            self.peek(ahead) == Kind::Semicolon || self.peek(ahead).closes() || self.token(ahead).starts_line
        };
        let answer = match self.kind() {
            Kind::PLUS if doubled => ("kola has no `++`", "write `x += 1`"),
            Kind::MINUS if doubled && ends(2) => ("kola has no `--`", "write `x -= 1`"),
            // `a <-1` is a comparison, but nobody writes one as `a <- b`.
            Kind::LESS if self.is_joined(0) && self.peek(1) == Kind::MINUS && !self.is_joined(1) => NO_ARROW,
            Kind::Op(BinaryOp::Eq | BinaryOp::Ne) if self.is_joined(0) && self.peek(1) == Kind::Assign => {
                ("kola has no `===` or `!==`", "write `==` or `!=`")
            }
            Kind::Colon if self.at_walrus(0) => {
                ("kola has no `:=`", "write `let name = value;` as a statement")
            }
            Kind::Name if self.word(0) == "and" => ("kola has no `and`", "write `&&`"),
            Kind::Name if self.word(0) == "or" => ("kola has no `or`", "write `||`"),
            _ => return Ok(()),
        };
        let span = if self.is(Kind::Name) { self.span() } else { self.span().to(self.span_of(1)) };
        self.fail(habit(span, answer))
    }

    pub(super) fn refuse_await(&mut self) -> Parsed<()> {
        if self.word(0) == "await" { self.fail(habit(self.span(), NO_ASYNC)) } else { Ok(()) }
    }

    /// An expression that starts with a name and is not kola.
    pub(super) fn foreign_name(&mut self) -> Parsed<Option<Expr>> {
        let (start, word) = (self.span(), self.word(0));
        let answer = match (self.peek(1), word) {
            (Kind::Bang, _) if self.peek(2).opens() && self.is_joined(0) => {
                let message = format!("kola has no macros, so there is no `{word}!`");
                self.report(habit(start.to(self.span_of(1)), (&message, macro_help(word))));
                let Some(close) = self.closer(2) else { return self.give_up() };
                self.at = (self.at + close + 1).min(self.tokens.len() - 1);
                self.failures += 1;
                return Ok(Some(Expr { kind: ExprKind::Error, span: self.since(start) }));
            }
            (Kind::BAR | Kind::BARS, "move") => NO_CLOSURES,
            (Kind::OpenParen, "func")
                if self.peek(2) == Kind::CloseParen && self.peek(3) == Kind::OpenBrace =>
            {
                if !self.structs_allowed {
                    return Ok(None);
                }
                NO_CLOSURES
            }
            (Kind::OpenBrace | Kind::Name, "async") | (Kind::Name, "await") if self.structs_allowed => {
                NO_ASYNC
            }
            (Kind::OpenBrace, "unsafe") if self.structs_allowed => NO_UNSAFE,
            (Kind::Name, "not") => ("kola has no `not`", "write `!`"),
            (Kind::OpenBrace, "nursery") if self.structs_allowed => {
                ("a nursery needs a name and a capability", "write `nursery n in sys { … }`")
            }
            _ => return Ok(None),
        };
        self.fail(habit(start, answer))
    }

    pub(super) fn foreign_expr<T>(&mut self) -> Parsed<T> {
        let answer = match self.kind() {
            Kind::BAR | Kind::BARS if self.tokens[self.at - 1].kind != Kind::CloseBrace => NO_CLOSURES,
            Kind::Fn if self.peek(1) == Kind::OpenParen => NO_CLOSURES,
            Kind::LESS if self.peek(1) == Kind::MINUS => NO_ARROW,
            Kind::Hash => ("unexpected `#`", "a comment starts with `//`"),
            Kind::Dot if self.peek(1) == Kind::Number => {
                ("a number starts with a digit", "write `0.5`, not `.5`")
            }
            Kind::Op(_) | Kind::As if self.tokens[self.at - 1].kind == Kind::CloseBrace => {
                let help = "the block before it ended the statement; put that expression in parentheses";
                let error = self.expectation("an expression").help(help);
                return self.fail(error);
            }
            _ => return self.expected("an expression"),
        };
        self.fail(habit(self.span(), answer))
    }
}
