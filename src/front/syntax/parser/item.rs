//! Items.

use super::{Parsed, Parser, Snug};
use crate::front::Diagnostic;
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    File,
    Impl,
    Block,
}

impl Parser<'_> {
    /// Up to the end of the file, or the brace that closes an `impl`.
    pub(super) fn items(&mut self, home: Home) -> Vec<Item> {
        let mut items = Vec::new();
        while !self.is(Kind::End) && (home == Home::File || !self.is(Kind::CloseBrace)) {
            self.item_errors = self.errors.len();
            let (start, first_error) = (self.at, self.errors.len());
            items.extend(self.item(home));
            if self.at == start {
                self.bump();
            }
            self.report_repairs(first_error);
        }
        items
    }

    pub(super) fn at_item(&self) -> bool {
        self.kind().starts_item() || (self.is_word("resource") && self.peek(1) == Kind::Struct)
    }

    pub(super) fn item(&mut self, home: Home) -> Option<Item> {
        self.begin();
        let docs = self.docs();
        self.skip_attributes();
        let (first, start) = (self.at, self.span());
        let public = self.visibility();
        self.skip_modifiers();
        let name = self.declared_name();
        let kind = match self.item_kind(home) {
            Ok(kind) => kind,
            Err(_) => {
                self.skip_item(first);
                self.damaged |= name.is_none();
                ItemKind::Error(name?)
            }
        };
        let span = self.since(start);
        if public && matches!(kind, ItemKind::Impl(_) | ItemKind::Test { .. }) {
            let error = Diagnostic::error(1, start, "this item cannot be `pub`");
            self.report(error.help("remove `pub`; a method has its own").fix("Remove `pub`", start, ""));
        }
        if home != Home::Block && self.is(Kind::Semicolon) {
            let span = self.bump();
            self.report(Diagnostic::error(1, span, "no `;` follows an item").fix("Remove `;`", span, ""));
        }
        if home == Home::Impl
            && !matches!(
                kind,
                ItemKind::Fn(_) | ItemKind::Unread(_) | ItemKind::Const(_) | ItemKind::Error(_)
            )
        {
            let error = Diagnostic::error(1, start, "an `impl` holds only functions and constants");
            self.report(error.help("move this item out of it"));
            self.damaged = true;
            return None;
        }
        Some(Item { docs, public, kind, span })
    }

    /// The name that the item at the cursor seems to declare, however broken the rest is.
    fn declared_name(&self) -> Option<Ident> {
        let ahead = 1 + usize::from(matches!(self.word(0), "extern" | "resource"));
        let declares = matches!(
            self.word(ahead - 1),
            "fn" | "struct" | "enum" | "const" | "type" | "func" | "trait" | "static" | "var" | "let"
        );
        let is_named = declares && self.peek(ahead) == Kind::Name;
        is_named.then(|| Ident { name: Symbol::new(self.word(ahead)), span: self.span_of(ahead) })
    }

    /// Skips a broken item, and whatever follows it that cannot start one.
    fn skip_item(&mut self, first: usize) {
        self.recover(first);
        let in_block = self.depth > 1 || self.is(Kind::CloseBrace);
        while !in_block && !self.at_item() && !self.at_foreign_item() && !self.is_word("test") {
            if matches!(self.kind(), Kind::End | Kind::CloseBrace) {
                break;
            }
            self.damaged = true;
            self.recover(self.at);
        }
    }

    fn item_kind(&mut self, home: Home) -> Parsed<ItemKind> {
        Ok(match self.kind() {
            Kind::Fn if self.peek(2) == Kind::Body && !self.word(2).starts_with('{') => {
                self.bump();
                let name = self.ident();
                self.bump();
                ItemKind::Unread(name)
            }
            Kind::Fn | Kind::Extern => ItemKind::Fn(self.function()?),
            Kind::Struct => ItemKind::Struct(self.struct_item(false)?),
            Kind::Enum => ItemKind::Enum(self.enum_item()?),
            Kind::Impl => ItemKind::Impl(self.impl_item()?),
            Kind::Const => ItemKind::Const(self.const_item()?),
            Kind::Type => ItemKind::Alias(self.alias()?),
            Kind::Use => {
                self.bump();
                let tree = self.use_tree()?;
                self.semicolon()?;
                ItemKind::Use(tree)
            }
            Kind::Name if self.word(0) == "resource" && self.peek(1) == Kind::Struct => {
                self.bump();
                ItemKind::Struct(self.struct_item(true)?)
            }
            Kind::Name if self.word(0) == "test" && home == Home::File => self.test()?,
            _ => return self.foreign_item(),
        })
    }

    pub(super) fn function(&mut self) -> Parsed<Box<Function>> {
        let is_extern = self.eat(Kind::Extern);
        let start = self.span();
        self.expect(Kind::Fn, "`fn`")?;
        let mut function = self.signature(start, "the function's name")?;
        if is_extern {
            self.semicolon()?;
        } else {
            self.refuse_bare_result()?;
            self.body(&mut function)?;
        }
        Ok(function)
    }

    fn test(&mut self) -> Parsed<ItemKind> {
        let start = self.bump();
        let mut function = self.signature(start, "the test's name")?;
        let extras = [
            function.generics.first().map(|generic| generic.span),
            function.receiver.take().map(|receiver| receiver.span),
            function.result.take().map(|result| result.span),
            function.row.take().map(|row| row.span),
        ];
        if let Some(span) = extras.into_iter().flatten().next() {
            let error = Diagnostic::error(14, span, "a test declares no generics, result or effects");
            self.report(error.help("it has every effect, and a `?` in it fails the test"));
        }
        let mut traps = None;
        if self.eat_word("traps") {
            let span = self.span();
            if !self.is(Kind::Text) {
                return self.expected("the text that the trap's message contains");
            }
            match self.literal()? {
                Literal::Text(text) => traps = Some((text, span)),
                _ => self.report(Diagnostic::error(1, span, "expected text, found bytes")),
            }
        }
        self.body(&mut function)?;
        Ok(ItemKind::Test { function, traps })
    }

    fn body(&mut self, function: &mut Function) -> Parsed<()> {
        if self.is(Kind::Body) {
            function.body = Some(Block { stmts: Vec::new(), tail: None, span: self.bump() });
            function.is_outline = true;
            return Ok(());
        }
        let failures = self.failures;
        let body = self.block()?;
        let repaired = self.repairs.front().is_some_and(|repair| repair.offset < self.span().start.max(1));
        function.damaged =
            self.failures > failures || repaired || self.is(Kind::End) && !self.repairs.is_empty();
        function.body = Some(body);
        Ok(())
    }

    fn signature(&mut self, start: crate::front::Span, what: &str) -> Parsed<Box<Function>> {
        let name = self.name(what)?;
        let generics = self.generics()?;
        if !self.is(Kind::OpenParen) {
            return self.expected("`(`");
        }
        let (mut receiver, mut params) = (None, Vec::new());
        self.list(Kind::CloseParen, |p| {
            match p.receiver()? {
                Some(found) if receiver.is_none() && params.is_empty() => receiver = Some(found),
                Some(found) => return p.fail(Diagnostic::error(1, found.span, "`self` must come first")),
                None => params.push_snugly(p.param()?),
            }
            Ok(())
        })?;
        let (result, row) = self.result_and_row()?;
        let signature = self.since(start);
        Ok(Box::new(Function {
            name,
            generics,
            receiver,
            params,
            result,
            row,
            signature,
            body: None,
            is_outline: false,
            damaged: false,
        }))
    }

    fn receiver(&mut self) -> Parsed<Option<Receiver>> {
        let is_ref = self.is(Kind::AMPERSAND);
        let mut ahead = usize::from(is_ref);
        let has_region = is_ref && matches!(self.peek(1), Kind::Name | Kind::Label) && self.word(1) != "self";
        ahead += usize::from(has_region);
        let mutable = self.peek(ahead) == Kind::Mut;
        if self.word(ahead + usize::from(mutable)) != "self" {
            return Ok(None);
        }
        let start = self.span();
        self.eat(Kind::AMPERSAND);
        let region = has_region.then(|| self.region_name());
        self.eat(Kind::Mut);
        let name = self.ident();
        if self.is(Kind::Colon) {
            let error = Diagnostic::error(1, self.span(), "`self` takes no type");
            return self.fail(error.help("write `self`, `mut self`, `&self` or `&mut self`"));
        }
        let kind = match (is_ref, mutable) {
            (false, false) => ReceiverKind::Value,
            (false, true) => ReceiverKind::MutValue,
            (true, false) => ReceiverKind::Ref,
            (true, true) => ReceiverKind::RefMut,
        };
        Ok(Some(Receiver { kind, region, name, span: self.since(start) }))
    }

    fn param(&mut self) -> Parsed<Param> {
        if self.is(Kind::Name) && self.peek(1) == Kind::OpenBracket && !self.is_joined(0) {
            self.bump();
            return self.missing_colon("a parameter");
        }
        let pattern = self.single_pattern()?;
        if !self.eat(Kind::Colon) {
            return self.missing_colon("a parameter");
        }
        Ok(Param { pattern, ty: self.ty()? })
    }

    fn missing_colon<T>(&mut self, what: &str) -> Parsed<T> {
        let error = self.expectation("`:`").help(format!("{what} is written `name: Type`"));
        self.fail_unless_lexical(error)
    }

    fn generics(&mut self) -> Parsed<Vec<Generic>> {
        match self.kind() {
            Kind::OpenBracket => self.list(Kind::CloseBracket, Self::generic),
            Kind::LESS => self.angle_list(Self::generic),
            _ => Ok(Vec::new()),
        }
    }

    fn generic(&mut self) -> Parsed<Generic> {
        let start = self.span();
        let is_effect = self.peek(1) == Kind::Name && self.eat_word("effect");
        let name = if self.is(Kind::Label) { self.region_name() } else { self.name("a generic parameter")? };
        let kind = match name.name.is_capitalised() {
            _ if is_effect => GenericKind::Effect,
            true => GenericKind::Type,
            false => GenericKind::Region,
        };
        let mut bounds = Vec::new();
        while self.eat(if bounds.is_empty() { Kind::Colon } else { Kind::PLUS }) {
            let name = self.name("a bound (`Data`, `Plain` or `Send`)")?;
            let args = if self.is(Kind::OpenBracket) {
                self.list(Kind::CloseBracket, Self::ty)?
            } else {
                Vec::new()
            };
            bounds.push_snugly(Segment { name, args });
        }
        Ok(Generic { kind, name, bounds, span: self.since(start) })
    }

    fn type_name(&mut self) -> Parsed<Ident> {
        let name = self.name("the type's name")?;
        if !name.name.is_capitalised() {
            let message = format!("the type name `{}` does not start with a capital", name.name);
            let help = "capitals tell types from regions, as in `fn first[r, T]`";
            self.report(Diagnostic::error(1, name.span, message).help(help));
        }
        Ok(name)
    }

    fn struct_item(&mut self, resource: bool) -> Parsed<Struct> {
        self.bump();
        let (name, generics) = (self.type_name()?, self.generics()?);
        if matches!(self.kind(), Kind::OpenParen | Kind::Semicolon) {
            let help = format!("write `struct {0} {{ value: T }}`, or `struct {0} {{}}` for none", name.name);
            return self
                .fail(Diagnostic::error(1, self.span(), "a struct has named fields in braces").help(help));
        }
        Ok(Struct { resource, name, generics, fields: self.braced(Self::field)? })
    }

    fn braced<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.refuse_where()?;
        if self.is(Kind::OpenBrace) { self.list(Kind::CloseBrace, item) } else { self.expected("`{`") }
    }

    fn field(&mut self) -> Parsed<Field> {
        let docs = self.docs();
        self.skip_attributes();
        let start = self.span();
        let public = self.visibility();
        let name = self.name("a field's name")?;
        if !self.eat(Kind::Colon) {
            return self.missing_colon("a field");
        }
        Ok(Field { docs, public, name, ty: self.ty()?, span: self.since(start) })
    }

    fn enum_item(&mut self) -> Parsed<Enum> {
        self.bump();
        let (name, generics) = (self.type_name()?, self.generics()?);
        Ok(Enum { name, generics, variants: self.braced(Self::variant)? })
    }

    fn variant(&mut self) -> Parsed<Variant> {
        let docs = self.docs();
        self.skip_attributes();
        let name = self.name("a variant's name")?;
        let payload = match self.kind() {
            Kind::OpenParen => Payload::Tuple(self.list(Kind::CloseParen, Self::ty)?),
            Kind::OpenBrace => Payload::Struct(self.braced(Self::field)?),
            Kind::Assign => {
                let error = Diagnostic::error(1, self.bump(), "a variant has no number");
                self.report_once(error.help("write a method that matches on the enum, or use constants"));
                self.expr()?;
                Payload::Unit
            }
            _ => Payload::Unit,
        };
        Ok(Variant { docs, name, payload, span: self.since(name.span) })
    }

    fn impl_item(&mut self) -> Parsed<Impl> {
        self.bump();
        // In `impl [u8] { … }` the brackets are the type.
        let is_slice = self.is(Kind::OpenBracket)
            && self.closer(0).is_some_and(|close| self.peek(close + 1) == Kind::OpenBrace);
        let generics = if is_slice { Vec::new() } else { self.generics()? };
        let mut ty = self.ty()?;
        if self.eat(Kind::For) {
            self.report_trait(ty.span);
            ty = self.ty()?;
        }
        self.refuse_where()?;
        self.expect(Kind::OpenBrace, "`{`")?;
        let items = self.nested(|p| Ok(p.items(Home::Impl)))?;
        self.eat(Kind::CloseBrace);
        Ok(Impl { generics, ty, items })
    }

    fn const_item(&mut self) -> Parsed<Const> {
        self.bump();
        let name = self.name("the constant's name")?;
        if !self.eat(Kind::Colon) {
            let error = self.expectation("`:`").help(format!("write `const {}: Type = …;`", name.name));
            return self.fail_unless_lexical(error);
        }
        let ty = self.ty()?;
        self.expect(Kind::Assign, "`=`")?;
        let failures = self.failures;
        let value = self.expr()?;
        self.semicolon()?;
        if self.failures > failures { self.give_up() } else { Ok(Const { name, ty, value }) }
    }

    fn alias(&mut self) -> Parsed<Alias> {
        let start = self.bump();
        if self.peek(1) == Kind::Struct {
            let help = format!("write `struct {} {{ field: Type }}`", self.word(0));
            return self
                .fail(Diagnostic::error(1, start, "`type` only gives a type another name").help(help));
        }
        let (name, generics) = (self.type_name()?, self.generics()?);
        self.expect(Kind::Assign, "`=`")?;
        let ty = self.ty()?;
        self.semicolon()?;
        Ok(Alias { name, generics, ty })
    }

    fn use_tree(&mut self) -> Parsed<Use> {
        let start = self.span();
        let mut path = vec![self.name("a module's name")?];
        while self.eat(Kind::Colons) {
            match self.kind() {
                Kind::OpenBrace => {
                    let tail = UseTail::Group(self.list(Kind::CloseBrace, Self::use_tree)?);
                    return Ok(Use { path, tail, span: self.since(start) });
                }
                Kind::STAR => {
                    let error = Diagnostic::error(1, self.span(), "kola has no `*` imports");
                    return self.fail(error.help("name what you need: `use module::{A, b};`"));
                }
                _ => path.push(self.name("a name to import")?),
            }
        }
        let tail = if self.eat(Kind::As) { UseTail::As(self.name("a new name")?) } else { UseTail::Name };
        Ok(Use { path, tail, span: self.since(start) })
    }
}
