//! The layout of items, types and patterns.

use pretty::DocAllocator;

use super::INDENT;
use super::printer::{Doc, Printer, Shape};
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;

impl<'a> Printer<'a> {
    pub fn items(&mut self, items: &[Item]) -> Doc<'a> {
        let mut doc = self.nil();
        for (index, item) in items.iter().enumerate() {
            doc = doc + self.arena.hardline() + self.before_entry(index == 0) + self.item(item);
        }
        doc + self.after_entries(items.is_empty())
    }

    pub fn item(&mut self, item: &Item) -> Doc<'a> {
        let doc = match item.kind {
            ItemKind::Impl(_) => self.token(),
            _ => self.word_if(Kind::Pub) + self.word_if(Kind::Extern) + self.word(),
        };
        match &item.kind {
            ItemKind::Fn(function) => doc + self.function(function, false),
            ItemKind::Test { function, traps } => doc + self.function(function, traps.is_some()),
            ItemKind::Struct(item) => {
                let head = doc + self.word_if(Kind::Struct) + self.token() + self.generics(&item.generics);
                head + " " + self.each(Shape::Braced, &item.fields, Self::field)
            }
            ItemKind::Enum(item) => {
                let head = doc + self.token() + self.generics(&item.generics);
                head + " " + self.each(Shape::Braced, &item.variants, Self::variant)
            }
            ItemKind::Impl(item) => doc + self.impl_item(item),
            ItemKind::Const(item) => {
                let head = doc + self.token() + self.word() + self.ty(&item.ty);
                head + self.infix() + self.expr(&item.value) + self.token()
            }
            ItemKind::Alias(item) => {
                let head = doc + self.token() + self.generics(&item.generics);
                head + self.infix() + self.ty(&item.ty) + self.token()
            }
            ItemKind::Use(tree) => doc + self.use_tree(tree) + self.token(),
            ItemKind::Unread(_) | ItemKind::Error(_) => {
                unreachable!("only a file that was read whole is formatted")
            }
        }
    }

    fn impl_item(&mut self, item: &Impl) -> Doc<'a> {
        let has_generics = self.peek(0).start < item.ty.span.start;
        let generics = if has_generics { self.generics(&item.generics) } else { self.nil() };
        let head = generics + " " + self.ty(&item.ty) + " " + self.token();
        if item.items.is_empty() && !self.has_comments() {
            return head + self.token();
        }
        head + self.items(&item.items).nest(INDENT) + self.arena.hardline() + self.token()
    }

    fn function(&mut self, function: &Function, traps: bool) -> Doc<'a> {
        let name = self.token() + self.generics(&function.generics);
        let receivers = usize::from(function.receiver.is_some());
        let params = self.list(Shape::Open, receivers + function.params.len(), |p, index| {
            match (index.checked_sub(receivers), &function.receiver) {
                (Some(index), _) => {
                    let param = &function.params[index];
                    p.pattern(&param.pattern) + p.word() + p.ty(&param.ty)
                }
                (None, receiver) => {
                    let ampersand = if p.is(Kind::AMPERSAND) { p.token() } else { p.nil() };
                    let has_region = receiver.as_ref().is_some_and(|receiver| receiver.region.is_some());
                    ampersand + if has_region { p.word() } else { p.nil() } + p.word_if(Kind::Mut) + p.token()
                }
            }
        });
        let mut head = name + params + self.result_and_row(function.result.as_ref(), &function.row);
        if traps {
            head = head + self.infix() + self.token();
        }
        match &function.body {
            Some(body) => (head + " " + self.block(body)).group(),
            None => head + self.token(),
        }
    }

    fn result_and_row(&mut self, result: Option<&Type>, row: &Option<Row>) -> Doc<'a> {
        let mut doc = self.nil();
        if let Some(result) = result {
            doc = self.infix() + self.ty(result);
        }
        if let Some(row) = row {
            let effect =
                |p: &mut Self, effect: &Effect| p.tokens(if effect.argument.is_some() { 4 } else { 1 });
            doc = doc + " " + self.token() + self.each(Shape::Tight, &row.effects, effect);
        }
        doc
    }

    fn generics(&mut self, generics: &[Generic]) -> Doc<'a> {
        if !self.is(Kind::OpenBracket) {
            return self.nil();
        }
        self.each(Shape::Tight, generics, |p, generic| {
            let mut doc = if generic.kind == GenericKind::Effect { p.word() } else { p.nil() } + p.token();
            for (index, bound) in generic.bounds.iter().enumerate() {
                doc = doc + if index == 0 { p.word() } else { p.infix() } + p.token();
                if p.is(Kind::OpenBracket) {
                    doc += p.each(Shape::Tight, &bound.args, Self::ty);
                }
            }
            doc
        })
    }

    fn field(&mut self, field: &Field) -> Doc<'a> {
        self.word_if(Kind::Pub) + self.token() + self.word() + self.ty(&field.ty)
    }

    fn variant(&mut self, variant: &Variant) -> Doc<'a> {
        let name = self.token();
        match &variant.payload {
            Payload::Unit => name,
            Payload::Tuple(types) => name + self.each(Shape::Open, types, Self::ty),
            Payload::Struct(fields) => name + " " + self.each(Shape::Braced, fields, Self::field),
        }
    }

    fn use_tree(&mut self, tree: &Use) -> Doc<'a> {
        let path = self.tokens(tree.path.len() * 2 - 1);
        match &tree.tail {
            UseTail::Name => path,
            UseTail::As(_) => path + self.infix() + self.token(),
            UseTail::Group(trees) => path + self.token() + self.each(Shape::Filled, trees, Self::use_tree),
        }
    }

    pub fn path(&mut self, path: &Path) -> Doc<'a> {
        let mut doc = self.nil();
        for (index, segment) in path.segments.iter().enumerate() {
            doc += self.tokens(if index == 0 { 1 } else { 2 });
            if self.is(Kind::OpenBracket) && self.peek(0).start < path.span.end {
                doc += self.each(Shape::Tight, &segment.args, Self::ty);
            }
        }
        doc
    }

    pub fn ty(&mut self, ty: &Type) -> Doc<'a> {
        let is_extra = |p: &Self| match &ty.kind {
            TypeKind::Tuple(items) => p.opens_before_tuple(items.first().map(|first| first.span.start)),
            _ => true,
        };
        self.parenthesised(is_extra, |p| match &ty.kind {
            TypeKind::Path(path) => p.path(path),
            TypeKind::Ref { region, target, .. } => {
                let start = p.ampersand() + if region.is_some() { p.word() } else { p.nil() };
                start + p.word_if(Kind::Mut) + p.ty(target)
            }
            TypeKind::Slice(item) => p.token() + p.ty(item) + p.closing_bracket(),
            TypeKind::Array(item, len) => p.token() + p.ty(item) + p.word() + p.expr(len) + p.token(),
            TypeKind::Tuple(items) => p.tuple(Shape::Tight, items, Self::ty),
            TypeKind::Fn { params, result, row } => {
                p.token() + p.each(Shape::Tight, params, Self::ty) + p.result_and_row(result.as_deref(), row)
            }
            TypeKind::Never | TypeKind::Infer | TypeKind::Error => p.token(),
        })
    }

    fn closing_bracket(&mut self) -> Doc<'a> {
        self.skip(Kind::Comma);
        self.token()
    }

    /// Whether the `(` at the cursor is not the tuple's own, given where its first item starts.
    fn opens_before_tuple(&self, first: Option<u32>) -> bool {
        self.peek(1).kind == Kind::OpenParen && first.is_none_or(|first| self.peek(1).start < first)
    }

    pub fn pattern(&mut self, pattern: &Pattern) -> Doc<'a> {
        let is_extra = |p: &Self| match &pattern.kind {
            PatternKind::Tuple(items) => p.opens_before_tuple(items.first().map(|first| first.span.start)),
            PatternKind::Or(choices) => p.peek(0).start < choices[0].span.start,
            _ => true,
        };
        self.parenthesised(is_extra, |p| match &pattern.kind {
            PatternKind::Wild | PatternKind::Rest | PatternKind::Error => p.token(),
            PatternKind::Name { inner, .. } => {
                let name = p.word_if(Kind::Ref) + p.word_if(Kind::Mut) + p.token();
                inner.iter().fold(name, |name, inner| name + p.infix() + p.pattern(inner))
            }
            PatternKind::Literal { negative, .. } => p.tokens(1 + usize::from(*negative)),
            PatternKind::Range { start, end, .. } => p.range(start.as_deref(), end.as_deref(), Self::pattern),
            PatternKind::Path(path) => p.path(path),
            PatternKind::Variant(path, items) => p.path(path) + p.each(Shape::Open, items, Self::pattern),
            PatternKind::Struct { path, fields, rest } => {
                let field = |p: &mut Self, index: usize| match fields.get(index) {
                    Some(field) if p.peek(1).kind == Kind::Colon => {
                        p.token() + p.word() + p.pattern(&field.pattern)
                    }
                    Some(field) => p.pattern(&field.pattern),
                    None => p.token(),
                };
                p.path(path) + " " + p.list(Shape::Braced, fields.len() + usize::from(*rest), field)
            }
            PatternKind::Tuple(items) => p.tuple(Shape::Open, items, Self::pattern),
            PatternKind::Slice(items) => p.each(Shape::Open, items, Self::pattern),
            PatternKind::Ref { inner, .. } => p.ampersand() + p.word_if(Kind::Mut) + p.pattern(inner),
            PatternKind::Or(choices) => {
                let first = p.pattern(&choices[0]);
                let choice = |doc, choice| doc + p.arena.line() + p.word() + p.pattern(choice);
                choices[1..].iter().fold(first, choice).group()
            }
        })
    }

    pub fn range<T>(
        &mut self,
        start: Option<&T>,
        end: Option<&T>,
        bound: fn(&mut Self, &T) -> Doc<'a>,
    ) -> Doc<'a> {
        let start = start.map_or(self.nil(), |start| bound(self, start));
        start + self.token() + end.map_or(self.nil(), |end| bound(self, end))
    }
}
