//! What there is to look up: the modules of std and of a project, with their items.

use rustc_hash::FxHashMap;

use super::signature;
use crate::front::Sources;
use crate::front::resolve::{Def, Impl, Items, ModuleId, Namespace, std_modules};
use crate::front::syntax::ast::{Docs, TypeKind};
use crate::front::syntax::doc_text;

/// A module, an item, or a member of a type.
#[derive(Default)]
pub struct Entry {
    /// A module's is its whole path.
    pub name: String,
    pub signature: String,
    pub docs: String,
    /// The `impl` that a method stands in.
    pub context: String,
    pub is_type: bool,
    pub is_in_prelude: bool,
    pub members: Vec<Entry>,
}

/// The built-in types that have no one name, as the reference calls them.
const INTEGERS: &str = "integers";
const FLOATS: &str = "floats";
const SLICES: &str = "slices";

impl Entry {
    /// The first sentence of its docs.
    pub fn summary(&self) -> String {
        let paragraph = self.docs.split("\n\n").next().unwrap_or_default().replace('\n', " ");
        paragraph.split_inclusive(". ").next().unwrap_or_default().trim_end().into()
    }
}

/// The type whose methods this one also has.
pub fn lends_methods(name: &str) -> Option<&'static str> {
    match name {
        "Vec" | "slice" | "array" => Some(SLICES),
        "String" => Some("str"),
        "u8" | "u16" | "u32" | "u64" | "usize" | "i8" | "i16" | "i32" | "i64" | "isize" => Some(INTEGERS),
        "f32" | "f64" => Some(FLOATS),
        _ => None,
    }
}

pub fn modules(items: &Items, sources: &Sources) -> Vec<Entry> {
    let mut collector = Collector { items, sources, impls: FxHashMap::default(), built_in: Vec::new() };
    for block in &items.impls {
        collector.file_under_its_type(block);
    }
    let public = std_modules();
    let mut modules = Vec::new();
    for id in (0..items.modules.len()).map(ModuleId::new) {
        let module = items.module(id);
        if !module.is_std || public.iter().any(|name| module.path.strip_prefix("std::") == Some(name)) {
            modules.push(collector.module(id));
        }
    }
    modules.retain(|module| !module.members.is_empty());
    modules.sort_by_key(|module| (module.name.starts_with("std::"), module.name.clone()));
    modules
}

struct Collector<'a> {
    items: &'a Items,
    sources: &'a Sources,
    impls: FxHashMap<Def, Vec<&'a Impl>>,
    built_in: Vec<(String, Vec<&'a Impl>)>,
}

impl<'a> Collector<'a> {
    fn file_under_its_type(&mut self, block: &'a Impl) {
        let name = match &block.ty.kind {
            TypeKind::Path(path) => {
                let first = self.items.lookup(block.module, path.segments[0].name, Namespace::Type);
                let def = path.segments[1..].iter().fold(first, |parent, segment| {
                    self.items.child(block.module, parent?, segment.name, Namespace::Type).ok()
                });
                if let Some(def @ Def::Adt(_)) = def {
                    return self.impls.entry(def).or_default().push(block);
                }
                let bound = |name: &str| {
                    block.generics.iter().flat_map(|it| &it.bounds).any(|it| it.name.name == name)
                };
                match path.segments[0].name.name.as_str() {
                    _ if bound("Int") => INTEGERS,
                    _ if bound("Float") => FLOATS,
                    name => name,
                }
            }
            _ => SLICES,
        };
        match self.built_in.iter_mut().find(|(known, _)| known == name) {
            Some((_, blocks)) => blocks.push(block),
            None => self.built_in.push((name.into(), vec![block])),
        }
    }

    fn module(&self, id: ModuleId) -> Entry {
        let with_private = self.items.roots.contains(&id);
        let module = self.items.module(id);
        let own = module.names.values().filter(|it| it.public || (with_private && it.import.is_none()));
        let mut bindings: Vec<_> = own.filter(|binding| self.items.head(binding.def).is_some()).collect();
        bindings.sort_by_key(|binding| binding.span);

        let is_here = |block: &Impl| self.items.module(block.module).public_path() == module.path;
        let built_in =
            self.built_in.iter().filter(|(_, blocks)| is_here(blocks[0])).map(|(name, blocks)| Entry {
                name: name.clone(),
                signature: name.clone(),
                docs: "Built into the language.".into(),
                is_type: true,
                members: self.methods(blocks, false),
                ..Entry::default()
            });
        let members = bindings.iter().map(|binding| self.item(binding.def, with_private));
        Entry {
            signature: format!("use {}", module.path),
            name: module.path.clone(),
            docs: signature::module_docs(&self.sources[module.file].text),
            members: members.chain(built_in.filter(|ty| !ty.members.is_empty())).collect(),
            ..Entry::default()
        }
    }

    fn entry(&self, name: &str, signature: String, docs: Docs) -> Entry {
        Entry { name: name.into(), signature, docs: doc_text(self.sources, docs), ..Entry::default() }
    }

    fn item(&self, def: Def, with_private: bool) -> Entry {
        let head = self.items.head(def).expect("only items are listed");
        let mut entry = self.entry(&head.name.name, signature::of(self.items, self.sources, def), head.docs);
        entry.is_type = matches!(def, Def::Adt(_) | Def::Alias(_));
        let namespace = if entry.is_type { Namespace::Type } else { Namespace::Value };
        entry.is_in_prelude =
            self.items.std_item(&format!("prelude::{}", entry.name), namespace) == Some(def);
        let Def::Adt(adt) = def else { return entry };

        let adt = self.items.adt(adt);
        let part = |name: &str, span, docs| self.entry(name, signature::one_line(self.sources, span), docs);
        if adt.is_enum {
            entry.members.extend(adt.variants.iter().map(|it| part(&it.name.name, it.span, it.docs)));
        } else {
            let fields = signature::fields(&adt.variants[0]).iter().filter(|it| it.public || with_private);
            entry.members.extend(fields.map(|it| part(&it.name.name, it.span, it.docs)));
        }
        let mut blocks = self.impls.get(&def).cloned().unwrap_or_default();
        blocks.sort_by_key(|block| block.module != head.module);
        entry.members.extend(self.methods(&blocks, with_private));
        entry
    }

    fn methods(&self, blocks: &[&Impl], with_private: bool) -> Vec<Entry> {
        let is_listed = |def| self.items.head(def).is_some_and(|head| head.public || with_private);
        let members = blocks.iter().flat_map(|block| block.members.iter().map(move |&(_, def)| (block, def)));
        let method = |(block, def)| Entry {
            context: signature::of_impl(self.sources, block),
            ..self.item(def, false)
        };
        members.filter(|&(_, def)| is_listed(def)).map(|(block, def)| method((*block, def))).collect()
    }
}
