//! Declarations as a reader wants them: on one line, without bodies or what is private.

use crate::front::resolve::{Def, Impl, Items};
use crate::front::syntax::ast::{Field, Generic, Payload, Variant};
use crate::front::syntax::lexer;
use crate::front::syntax::token::Kind;
use crate::front::{Sources, Span};

/// The tokens of a span with single spaces between them, and no trailing commas.
pub fn one_line(sources: &Sources, span: Span) -> String {
    let text = sources.text(span);
    let tokens = lexer::lex(span.file, text).tokens;
    let mut line = String::new();
    for (index, token) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1).filter(|next| next.kind != Kind::End);
        let closes_line = |kind| next.is_some_and(|next| next.starts_line && next.kind == kind);
        if token.kind != Kind::Comma || !(closes_line(Kind::CloseParen) || closes_line(Kind::CloseBrace)) {
            line += &text[token.start as usize..token.end as usize];
        }
        let hugs = token.kind == Kind::OpenParen || closes_line(Kind::CloseParen);
        if next.is_some_and(|next| next.start > token.end) && !hugs {
            line.push(' ');
        }
    }
    line
}

fn generics(sources: &Sources, generics: &[Generic]) -> String {
    match generics {
        [] => String::new(),
        [first, .., last] | [first @ last] => format!("[{}]", one_line(sources, first.span.to(last.span))),
    }
}

pub fn of_impl(sources: &Sources, block: &Impl) -> String {
    format!("impl{} {}", generics(sources, &block.generics), one_line(sources, block.ty.span))
}

pub fn fields(variant: &Variant) -> &[Field] {
    match &variant.payload {
        Payload::Struct(fields) => fields,
        Payload::Unit | Payload::Tuple(_) => &[],
    }
}

pub fn of(items: &Items, sources: &Sources, def: Def) -> String {
    let public = if items.head(def).is_some_and(|head| head.public) { "pub " } else { "" };
    match def {
        Def::Std => "std".into(),
        Def::Module(module) => format!("use {}", items.module(module).path),
        Def::Fn(function) => {
            // To its callers, an exempt function is one without effects.
            let signature = one_line(sources, items.function(function).ast.signature);
            format!("{public}{}", signature.trim_end_matches(" !{exempt}"))
        }
        Def::Adt(adt) => {
            let adt = items.adt(adt);
            let keyword = match (adt.is_enum, adt.is_resource) {
                (true, _) => "enum",
                (false, true) => "resource struct",
                (false, false) => "struct",
            };
            format!("{public}{keyword} {}{}", adt.name(), generics(sources, &adt.generics))
        }
        Def::Variant(adt, index) => one_line(sources, items.adt(adt).variants[index as usize].span),
        Def::Const(constant) => {
            let constant = &items.consts[constant.index()].ast;
            let value = one_line(sources, constant.value.span);
            let value = if value.len() > 60 { "…" } else { &value };
            format!("{public}const {}: {} = {value}", constant.name.name, one_line(sources, constant.ty.span))
        }
        Def::Alias(alias) => {
            one_line(sources, items.aliases[alias.index()].head.span).trim_end_matches(';').into()
        }
        Def::Error => String::new(),
    }
}

/// The `//!` lines that open a file, or else the first paragraph of a plain comment there.
pub fn module_docs(text: &str) -> String {
    let lines = text.lines().skip_while(|line| line.starts_with("#!"));
    let comment = lines.map_while(|line| line.strip_prefix("//").filter(|rest| !rest.starts_with('/')));
    let docs =
        comment.take_while(|line| !line.trim().is_empty()).map(|line| line.strip_prefix('!').unwrap_or(line));
    docs.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
