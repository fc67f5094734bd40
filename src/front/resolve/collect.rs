//! Moves one file's items into the tables.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::items::ImportStart;
use super::*;
use crate::front::Span;
use crate::front::syntax::ast::{self, Ident, ItemKind};

struct Collector<'a> {
    items: &'a mut Items,
    module: ModuleId,
    text: &'a Arc<str>,
    tests: FxHashMap<Symbol, Span>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

pub(super) fn collect(
    items: &mut Items,
    module: ModuleId,
    file: ast::File,
    text: &Arc<str>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut collector = Collector { items, module, text, tests: FxHashMap::default(), diagnostics };
    for item in file.items {
        collector.item(item, None);
    }
    for (block, item) in file.inner_items {
        collector.item(item, Some(block));
    }
}

pub fn declared_twice(name: Ident, first: Span) -> Diagnostic {
    let (first, second) = (first.min(name.span), first.max(name.span));
    Diagnostic::error(1, second, format!("`{}` is declared twice", name.name))
        .label(first, "first declared here")
        .help("rename or remove one of them")
}

/// The position of each name in a list. One that is repeated is reported.
pub fn index_by_name(
    names: impl Iterator<Item = Ident>,
    diagnostics: &mut Vec<Diagnostic>,
) -> FxHashMap<Symbol, u32> {
    let (mut positions, mut spans) = (FxHashMap::default(), SmallVec::<Span, 8>::new());
    for (index, name) in (0u32..).zip(names) {
        spans.push(name.span);
        let first = *positions.entry(name.name).or_insert(index);
        if first != index {
            diagnostics.push(declared_twice(name, spans[first as usize]));
        }
    }
    positions
}

impl Module {
    pub(super) fn declare(
        &mut self,
        key: (Symbol, Namespace),
        binding: Binding,
        within: Option<Span>,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let names = within.map_or(&mut self.names, |block| self.inner_names.entry(block.start).or_default());
        match names.entry(key) {
            Entry::Vacant(free) => _ = free.insert(binding),
            Entry::Occupied(mut first) if first.get().def == Def::Error => _ = first.insert(binding),
            Entry::Occupied(first) if binding.def != Def::Error => {
                diagnostics.push(declared_twice(Ident { name: key.0, span: binding.span }, first.get().span));
            }
            Entry::Occupied(_) => {}
        }
    }
}

impl Collector<'_> {
    fn item(&mut self, item: ast::Item, within: Option<Span>) {
        let (name, public) = (item.name(), item.public);
        let def = self.enter(item, None, within);
        let (Some(name), Some(def)) = (name, def) else { return };
        let namespaces: &[Namespace] = match def {
            Def::Fn(_) | Def::Const(_) => &[Namespace::Value],
            Def::Error => &[Namespace::Type, Namespace::Value],
            _ => &[Namespace::Type],
        };
        for &namespace in namespaces {
            let binding = Binding { def, public, span: name.span, import: None };
            self.items.modules[self.module.index()].declare(
                (name.name, namespace),
                binding,
                within,
                self.diagnostics,
            );
        }
    }

    /// Adds an item to its table, and gives what its name stands for.
    fn enter(&mut self, item: ast::Item, owner: Option<ImplId>, within: Option<Span>) -> Option<Def> {
        let module = self.module;
        let head = |name| Head { name, module, public: item.public, docs: item.docs, span: item.span };
        match item.kind {
            ItemKind::Fn(ast) => {
                if ast.body.is_none() && !ast.damaged && !self.items.module(module).is_std {
                    let error = Diagnostic::error(1, ast.name.span, "only std may declare an `extern fn`");
                    self.diagnostics.push(error.help("give the function a body"));
                }
                Some(self.function(head(ast.name), owner, None, Syntax::Read(ast)))
            }
            ItemKind::Unread(name) => {
                let unread = Syntax::Unread(self.text.clone(), item.span, Default::default());
                Some(self.function(head(name), owner, None, unread))
            }
            ItemKind::Test { function: ast, traps } => {
                if let Some(first) = self.tests.insert(ast.name.name, ast.name.span) {
                    self.diagnostics.push(declared_twice(ast.name, first));
                }
                let test = Some(Test { traps: traps.map(|(text, _)| text) });
                self.function(head(ast.name), owner, test, Syntax::Read(ast));
                None
            }
            ItemKind::Struct(ast::Struct { resource, name, generics, fields }) => {
                let only = ast::Variant {
                    docs: item.docs,
                    name,
                    payload: ast::Payload::Struct(fields),
                    span: item.span,
                };
                Some(self.adt(head(name), false, resource, generics, vec![only]))
            }
            ItemKind::Enum(ast::Enum { name, generics, variants }) => {
                Some(self.adt(head(name), true, false, generics, variants))
            }
            ItemKind::Const(ast) => {
                self.items.consts.push(Const { head: head(ast.name), owner, ast });
                Some(Def::Const(ConstId::new(self.items.consts.len() - 1)))
            }
            ItemKind::Alias(ast) => {
                self.items.aliases.push(Alias { head: head(ast.name), ast });
                Some(Def::Alias(AliasId::new(self.items.aliases.len() - 1)))
            }
            ItemKind::Impl(ast::Impl { generics, ty, items }) => {
                let id = ImplId::new(self.items.impls.len());
                let member = |item: ast::Item| item.name().zip(self.enter(item, Some(id), None));
                let members = items.into_iter().filter_map(member).collect();
                self.items.impls.push(Impl { module, generics, ty, members });
                None
            }
            ItemKind::Use(tree) => {
                let module = &mut self.items.modules[module.index()];
                if item.public && !module.is_std {
                    let error = Diagnostic::error(1, item.span, "an import cannot be `pub`");
                    self.diagnostics
                        .push(error.help("import the item from its own module wherever it is needed"));
                }
                module.imports.extend(tree.imports().into_iter().map(|ast| Import {
                    ast,
                    public: item.public,
                    within,
                    start: ImportStart::Missing,
                    bound: false,
                    used: false.into(),
                    def: Def::Error,
                    steps: Vec::new(),
                }));
                None
            }
            ItemKind::Error(_) => Some(Def::Error),
        }
    }

    fn function(&mut self, head: Head, owner: Option<ImplId>, test: Option<Test>, ast: Syntax) -> Def {
        self.items.functions.push(Function { head, owner, test, ast });
        Def::Fn(FnId::new(self.items.functions.len() - 1))
    }

    fn adt(
        &mut self,
        head: Head,
        is_enum: bool,
        is_resource: bool,
        generics: Vec<ast::Generic>,
        variants: Vec<ast::Variant>,
    ) -> Def {
        let names = variants.iter().filter(|_| is_enum).map(|variant| variant.name);
        let variant_by_name = index_by_name(names, self.diagnostics);
        let lang = Lang::of(self.items.module(self.module), &head.name.name);
        self.items.adts.push(Adt { head, is_enum, is_resource, lang, generics, variants, variant_by_name });
        Def::Adt(AdtId::new(self.items.adts.len() - 1))
    }
}
