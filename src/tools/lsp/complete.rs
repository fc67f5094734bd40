//! Completion. The line being typed is first made whole, so that the checker can say what is at the cursor.

use std::path::Path;

use lsp_types::{CompletionItem, CompletionItemKind as Icon, Documentation, MarkupContent, MarkupKind};

use super::analysis::{Analysis, covers};
use super::workspace::Buffers;
use crate::front::resolve::{Def, Lang, ModuleId, Namespace, std_modules};
use crate::front::syntax::ast::Ident;
use crate::front::syntax::token::{Kind, Token};
use crate::front::syntax::{self, lexer};
use crate::front::types::tree::{Body, ExprKind};
use crate::front::types::{Target, Ty, TyKind};
use crate::front::{FileId, Sources, Span};
use crate::tools::doc::signature;

/// Stands for the name being typed. It ends that name, so that half a name is never a keyword.
const PLACEHOLDER: &str = "_unfinished";
const KEYWORDS: &str = "alloc as assert break const continue defer else enum false fn for if impl in let loop match \
                        mut nursery pub ref region resource return shield struct test true type use while within";
const PRIMITIVES: &str = "bool char f32 f64 i8 i16 i32 i64 isize str u8 u16 u32 u64 usize";
const EFFECTS: &str = "io block alloc(heap) log hw";

pub fn complete(buffers: &Buffers, path: &Path, cursor: usize) -> Option<Vec<CompletionItem>> {
    let mut buffers = buffers.clone();
    let text = &mut buffers.0.get_mut(path)?.text;
    text.insert_str(cursor, PLACEHOLDER);
    let tokens = lexer::lex(FileId(0), text).tokens;
    let at = tokens.iter().position(|token| token.start as usize <= cursor && cursor < token.end as usize)?;
    if tokens[at].kind != Kind::Name {
        return None;
    }
    make_whole(text, &tokens, at);

    let analysis = buffers.analyse(path).ok()?;
    let file = analysis.file(path)?;
    let cursor = Span::new(file, tokens[at].start, tokens[at].start);
    let mut list = List { analysis: &analysis, module: analysis.module(file)?, cursor, items: Vec::new() };
    let before = &tokens[..at];
    let opener =
        before.iter().rposition(|it| matches!(it.kind, Kind::OpenBrace | Kind::CloseBrace | Kind::Semicolon));
    match before {
        [.., receiver, Token { kind: Kind::Dot, .. }] => list.members(receiver.end),
        _ if let Some([Token { kind: Kind::Bang, .. }, Token { kind: Kind::OpenBrace, .. }]) =
            opener.and_then(|opener| before[..=opener].last_chunk()) =>
        {
            list.words(EFFECTS, Icon::KEYWORD);
        }
        _ => list.names(before),
    }
    // Of two with one name, the first hides the other.
    list.items.sort_by(|a, b| a.label.cmp(&b.label));
    list.items.dedup_by(|a, b| a.label == b.label);
    list.items.retain(|item| !item.label.contains(PLACEHOLDER));
    Some(list.items)
}

/// Closes the brackets that the line leaves open, and ends it in whichever way leaves the fewest errors.
fn make_whole(text: &mut String, tokens: &[Token], at: usize) {
    let ends_statement =
        |token: &Token| matches!(token.kind, Kind::Semicolon | Kind::OpenBrace | Kind::CloseBrace);
    let first = tokens[..at].iter().rposition(ends_statement).unwrap_or(0);
    let last =
        at + tokens[at + 1..].iter().take_while(|token| !token.starts_line && !ends_statement(token)).count();
    let mut closers = String::new();
    for token in &tokens[first..=last] {
        match token.kind {
            Kind::OpenParen => closers.insert(0, ')'),
            Kind::OpenBracket => closers.insert(0, ']'),
            Kind::CloseParen | Kind::CloseBracket if !closers.is_empty() => drop(closers.remove(0)),
            _ => {}
        }
    }
    let (before, after) = text.split_at(tokens[last].end as usize);
    let mut best = (usize::MAX, String::new());
    let endings = ["", ";", " {}", ",", " => {}", "};"].map(|ending| format!("{closers}{ending}"));
    for ending in std::iter::once(String::new()).chain(endings) {
        let (mut sources, mut errors) = (Sources::default(), Vec::new());
        let whole = format!("{before}{ending}{after}");
        let file = sources.add("", &whole);
        syntax::parse(&sources, file, &mut errors);
        if errors.len() < best.0 {
            best = (errors.len(), whole);
        }
        if errors.is_empty() {
            break;
        }
    }
    *text = best.1;
}

struct List<'a> {
    analysis: &'a Analysis,
    module: ModuleId,
    /// The start of the name being typed.
    cursor: Span,
    items: Vec<CompletionItem>,
}

impl List<'_> {
    fn add(&mut self, label: &str, icon: Icon, detail: Option<String>, target: Option<Target>) {
        let docs = target.map(|target| self.analysis.docs(target)).filter(|docs| !docs.is_empty());
        let documentation = docs
            .map(|value| Documentation::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value }));
        self.items.push(CompletionItem {
            label: if matches!(Kind::of_word(label.as_bytes()), Kind::Name) || icon == Icon::KEYWORD {
                label.into()
            } else {
                format!("r#{label}")
            },
            kind: Some(icon),
            detail,
            documentation,
            ..Default::default()
        });
    }

    fn words(&mut self, words: &str, icon: Icon) {
        words.split_whitespace().for_each(|word| self.add(word, icon, None, None));
    }

    fn item(&mut self, name: &str, def: Def) {
        let types = &self.analysis.types;
        let icon = match def {
            Def::Std | Def::Module(_) => Icon::MODULE,
            Def::Fn(function) if types.function(function).has_receiver() => Icon::METHOD,
            Def::Fn(_) => Icon::FUNCTION,
            Def::Adt(adt) if types.adt(adt).is_enum => Icon::ENUM,
            Def::Adt(_) | Def::Alias(_) => Icon::STRUCT,
            Def::Variant(..) => Icon::ENUM_MEMBER,
            Def::Const(_) => Icon::CONSTANT,
            Def::Error => return,
        };
        self.add(name, icon, Some(signature::of(types, &types.sources, def)), Some(Target::Item(def)));
    }

    /// The fields and methods of the expression that ends at `end`, and of all that it looks through to.
    fn members(&mut self, end: u32) {
        let types = &self.analysis.types;
        let Some(body) = self.analysis.body_at(self.cursor) else { return };
        let typed = body.exprs.iter().filter(|expr| expr.span.end <= end && expr.ty != Ty::ERROR);
        let Some(receiver) = typed.min_by_key(|expr| (end - expr.span.end, expr.span.start)) else { return };
        if !types.sources.text(Span { end, ..receiver.span.after() }).chars().all(|c| c == ')') {
            return;
        }
        let inside = |&ty: &Ty| match (types.kind(ty), types.as_lang(ty)) {
            (TyKind::Ref(_, _, target), _) | (_, Some((Lang::Box, [target]))) => Some(*target),
            (TyKind::Array(item, _), _) | (_, Some((Lang::Vec, [item]))) => Some(types.slice(*item)),
            (_, Some((Lang::String, _))) => Some(types.intern(TyKind::Str)),
            _ => None,
        };
        for ty in std::iter::successors(Some(receiver.ty), inside) {
            self.fields(body, ty);
            for (name, def) in types.members_of(ty, self.module) {
                if matches!(def, Def::Fn(function) if types.function(function).has_receiver()) {
                    self.item(&name, def);
                }
            }
        }
        if types.satisfies(receiver.ty, crate::front::types::Bounds::DATA) {
            self.add("clone", Icon::METHOD, Some("fn clone(&self) -> Self".into()), None);
        }
    }

    fn fields(&mut self, body: &Body, ty: Ty) {
        let types = &self.analysis.types;
        match types.kind(ty) {
            TyKind::Tuple(items) => {
                for (index, &item) in items.iter().enumerate() {
                    self.add(&index.to_string(), Icon::FIELD, Some(self.analysis.type_in(body, item)), None);
                }
            }
            &TyKind::Adt(adt, _) if !types.adt(adt).is_enum => {
                let home = types.adt(adt).head.module;
                let fields = types.variants(adt)[0].fields.iter().zip(types.field_types(ty, 0));
                for (index, (field, ty)) in (0..).zip(fields) {
                    if types.sees(self.module, home, field.public) {
                        let target = Target::Field { adt, variant: 0, index };
                        self.add(
                            &field.name,
                            Icon::FIELD,
                            Some(self.analysis.type_in(body, ty)),
                            Some(target),
                        );
                    }
                }
            }
            _ => {}
        }
        if types.has_len(ty) {
            self.add("len", Icon::FIELD, Some("usize".into()), None);
        }
    }

    /// The names that may follow these tokens, which may end in the start of a path.
    fn names(&mut self, mut before: &[Token]) {
        let text = &self.analysis.sources()[self.cursor.file].text;
        let mut path = Vec::new();
        let in_list = |token: &&Token| matches!(token.kind, Kind::Name | Kind::Comma | Kind::As);
        if let [start @ .., colons, brace] =
            &before[..before.len() - before.iter().rev().take_while(in_list).count()]
            && (colons.kind, brace.kind) == (Kind::Colons, Kind::OpenBrace)
        {
            before = &before[..=start.len()];
        }
        while let [rest @ .., Token { kind: Kind::Colons, .. }] = before {
            // Type arguments change nothing about which members there are.
            let mut depth = 0;
            let name = rest.iter().rposition(|token| {
                depth +=
                    i32::from(token.kind == Kind::CloseBracket) - i32::from(token.kind == Kind::OpenBracket);
                depth == 0 && token.kind != Kind::OpenBracket
            });
            let Some(name) = name.filter(|&name| rest[name].kind == Kind::Name) else { return };
            let span = Span::new(self.cursor.file, rest[name].start, rest[name].end);
            path.insert(0, Ident { name: text[span.range()].into(), span });
            before = &rest[..name];
        }
        let is_import = before.last().is_some_and(|token| token.kind == Kind::Use);
        if is_import {
            self.files(&path);
        }
        match path.last() {
            Some(_) => self.children(&path),
            None if is_import => self.item("std", Def::Std),
            None => self.in_scope(),
        }
    }

    /// The modules and folders in the project's folder of this name.
    fn files(&mut self, path: &[Ident]) {
        let folder = path.iter().fold(self.analysis.root.clone(), |folder, name| folder.join(&*name.name));
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let name = name.strip_suffix(".kl").or(entry.path().is_dir().then_some(&name));
            if let Some(name) = name.filter(|name| name.chars().all(unicode_ident::is_xid_continue)) {
                self.add(name, Icon::MODULE, None, None);
            }
        }
    }

    fn children(&mut self, path: &[Ident]) {
        let types = &self.analysis.types;
        let written = path.iter().map(|name| name.name.as_str()).collect::<Vec<_>>().join("::");
        let in_scope =
            path[1..].iter().fold(types.lookup(self.module, path[0], Namespace::Type), |parent, &name| {
                types.child(self.module, parent?, name, Namespace::Type).ok()
            });
        let loaded = || types.modules.iter().position(|module| module.path == written).map(ModuleId::new);
        let ty = match in_scope.or_else(|| loaded().map(Def::Module)) {
            Some(Def::Std) => return self.words(&std_modules().join(" "), Icon::MODULE),
            Some(Def::Module(module)) => {
                for (&(name, _), binding) in &types.module(module).names {
                    if types.sees(self.module, module, binding.public) {
                        self.item(&name, binding.def);
                    }
                }
                return;
            }
            Some(Def::Adt(adt)) => Some(types.adt_self_ty(adt)),
            _ if written == "Self" => {
                self.analysis.body_at(self.cursor).and_then(|body| types.signature(body.function).self_ty)
            }
            _ => crate::front::types::primitive(&written),
        };
        let Some(ty) = ty else { return };
        if let TyKind::Adt(adt, _) = *types.kind(ty) {
            for (name, &index) in &types.adt(adt).variant_by_name {
                self.item(name, Def::Variant(adt, index));
            }
        }
        types.members_of(ty, self.module).for_each(|(name, def)| self.item(&name, def));
    }

    fn in_scope(&mut self) {
        if let Some(body) = self.analysis.body_at(self.cursor) {
            self.locals(body);
        }
        for (name, _, def) in self.analysis.types.names_in_scope(self.module, self.cursor.start) {
            self.item(&name, def);
        }
        self.words(PRIMITIVES, Icon::STRUCT);
        self.words(KEYWORDS, Icon::KEYWORD);
    }

    /// The variables declared before the cursor, but not in a scope that has ended; the latest first.
    fn locals(&mut self, body: &Body) {
        let mut ended = Vec::new();
        for expr in &body.exprs {
            match &expr.kind {
                ExprKind::Match { arms, .. } => {
                    ended.extend(arms.iter().map(|arm| body[arm.pat].span.to(body[arm.body].span)))
                }
                ExprKind::If { condition, then, .. } => {
                    ended.push(body[*condition].span.to(body[*then].span))
                }
                ExprKind::Block { .. }
                | ExprKind::While { .. }
                | ExprKind::For { .. }
                | ExprKind::Nursery { .. } => {
                    ended.push(expr.span);
                }
                _ => {}
            }
        }
        ended.retain(|scope| scope.end <= self.cursor.start);
        ended.sort_by_key(|scope| (scope.start, u32::MAX - scope.end));
        ended.dedup_by(|inner, outer| covers(*outer, *inner));
        for local in body.locals.iter().rev() {
            let scope = ended[..ended.partition_point(|scope| scope.start <= local.span.start)].last();
            let has_ended = scope.is_some_and(|&scope| covers(scope, local.span));
            if !local.name.is_empty() && local.span.end <= self.cursor.start && !has_ended {
                self.add(&local.name, Icon::VARIABLE, Some(self.analysis.type_in(body, local.ty)), None);
            }
        }
    }
}
