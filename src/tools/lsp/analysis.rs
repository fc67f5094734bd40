//! A checked project, indexed by place.

use std::path::{Path, PathBuf};

use super::workspace::std_home;
use crate::front::resolve::{AdtId, AliasId, ConstId, Def, ModuleId, Syntax};
use crate::front::syntax::ast::{Docs, Generic};
use crate::front::types::tree::Body;
use crate::front::types::{Mention, Target, Types};
use crate::front::{Checked, Diagnostic, FileId, Sources, Span};
use crate::tools::doc::signature;

pub struct Analysis {
    pub types: Types,
    pub diagnostics: Vec<Diagnostic>,
    pub bodies: Vec<Body>,
    /// Uses and declarations, in the order of their places.
    pub mentions: Vec<Mention>,
    pub root: PathBuf,
}

impl Analysis {
    pub fn new(checked: Checked, root: PathBuf) -> Analysis {
        let Checked { types, diagnostics, bodies, mut mentions, .. } = checked;
        declarations(&types, &bodies, &mut |span, target| mentions.push(Mention { span, target }));
        // The checker also mentions what it calls on a program's behalf, at spans that are not names.
        let is_name = |text: &str| {
            !text.is_empty() && text.trim_start_matches("r#").chars().all(unicode_ident::is_xid_continue)
        };
        mentions.retain(|it| it.target != Target::Item(Def::Error) && is_name(types.sources.text(it.span)));
        mentions.sort_by_key(|mention| (mention.span, matches!(mention.target, Target::Local(_))));
        mentions.dedup_by(|a, b| a.span == b.span && a.target == b.target);
        Analysis { types, diagnostics, bodies, mentions, root }
    }

    pub fn sources(&self) -> &Sources {
        &self.types.sources
    }

    pub fn path(&self, file: FileId) -> PathBuf {
        let name = Path::new(&self.sources()[file].name);
        if self.is_std(file) { std_home().join(name) } else { name.into() }
    }

    /// Only std's files have names that are not whole paths.
    pub fn is_std(&self, file: FileId) -> bool {
        Path::new(&self.sources()[file].name).is_relative()
    }

    pub fn file(&self, path: &Path) -> Option<FileId> {
        let name = path.strip_prefix(std_home()).unwrap_or(path);
        self.sources().iter().find(|(_, file)| Path::new(&file.name) == name).map(|(id, _)| id)
    }

    pub fn module(&self, file: FileId) -> Option<ModuleId> {
        self.types.modules.iter().position(|module| module.file == file).map(ModuleId::new)
    }

    /// Of the field and the variable in a shorthand, the variable.
    pub fn mention_at(&self, cursor: Span) -> Option<Mention> {
        let before =
            self.mentions.partition_point(|it| (it.span.file, it.span.start) <= (cursor.file, cursor.start));
        self.mentions[..before].last().copied().filter(|mention| covers(mention.span, cursor))
    }

    pub fn mentions_of(&self, target: Target) -> impl Iterator<Item = Span> {
        self.mentions.iter().filter(move |mention| mention.target == target).map(|mention| mention.span)
    }

    /// The innermost function around a place.
    pub fn body_at(&self, place: Span) -> Option<&Body> {
        let whole = |body: &Body| self.types.function(body.function).head.span;
        self.bodies.iter().filter(|body| covers(whole(body), place)).max_by_key(|body| whole(body).start)
    }

    pub fn declaration(&self, target: Target) -> Option<(Span, Docs)> {
        match target {
            Target::Item(def) => self.types.declaration(def),
            Target::Local(span) => Some((span, None)),
            Target::Field { adt, variant, index } => {
                let field =
                    signature::fields(&self.types.adt(adt).variants[variant as usize]).get(index as usize)?;
                Some((field.name.span, field.docs))
            }
        }
    }
}

pub fn covers(outer: Span, inner: Span) -> bool {
    outer.file == inner.file && outer.start <= inner.start && inner.end <= outer.end
}

fn declarations(types: &Types, bodies: &[Body], add: &mut impl FnMut(Span, Target)) {
    let functions = types.function_ids().map(Def::Fn);
    let consts = (0..types.consts.len()).map(|index| Def::Const(ConstId::new(index)));
    let aliases = (0..types.aliases.len()).map(|index| Def::Alias(AliasId::new(index)));
    let adts = (0..types.adts.len()).map(AdtId::new);
    for def in functions.chain(consts).chain(aliases).chain(adts.clone().map(Def::Adt)) {
        types.head(def).into_iter().for_each(|head| add(head.name.span, Target::Item(def)));
    }
    for adt in adts {
        for (variant, declared) in (0..).zip(&types.adt(adt).variants) {
            if types.adt(adt).is_enum {
                add(declared.name.span, Target::Item(Def::Variant(adt, variant)));
            }
            for (index, field) in (0..).zip(signature::fields(declared)) {
                add(field.name.span, Target::Field { adt, variant, index });
            }
        }
    }
    for import in types.modules.iter().flat_map(|module| &module.imports) {
        for name in import.ast.path.last().into_iter().chain([&import.ast.name]) {
            add(name.span, Target::Item(import.def));
        }
    }
    let read = types.functions.iter().filter(|it| matches!(it.ast, Syntax::Read(_)));
    let generics = (read.map(|it| &it.ast.generics))
        .chain(types.adts.iter().map(|it| &it.generics))
        .chain(types.aliases.iter().map(|it| &it.ast.generics))
        .chain(types.impls.iter().map(|it| &it.generics));
    let generics = generics.flatten().map(|Generic { name, .. }| name.span);
    let locals = bodies.iter().flat_map(|body| &body.locals).filter(|local| !local.name.is_empty());
    for span in generics.chain(locals.map(|local| local.span)) {
        add(span, Target::Local(span));
    }
}
