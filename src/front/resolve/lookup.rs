//! Looking names up, and what to say when one is not there.

use std::sync::atomic::Ordering::Relaxed;

use super::imports::{internal_module, missing_std_module};
use super::load::is_internal;
use super::*;
use crate::front::Span;
use crate::front::syntax::ast::Ident;
use crate::front::syntax::token::Kind;

/// Modules and types have names apart from those of functions, constants and variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Type,
    Value,
}

impl Namespace {
    pub fn other(self) -> Namespace {
        match self {
            Namespace::Type => Namespace::Value,
            Namespace::Value => Namespace::Type,
        }
    }
}

/// Why a module or an enum gives nothing for a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    Missing,
    Private,
}

impl Module {
    /// What one of its names stands for. It counts as a use of an import.
    fn used(&self, binding: &Binding) -> Def {
        if let Some(import) = binding.import {
            self.imports[import].used.store(true, Relaxed);
        }
        binding.def
    }
}

impl Items {
    /// What a lone name stands for at its place in `module`. It counts as a use of an import.
    pub fn lookup(&self, module: ModuleId, name: Ident, namespace: Namespace) -> Option<Def> {
        let module = self.module(module);
        let key = (name.name, namespace);
        if let Some(binding) = module.scopes_at(name.span.start).find_map(|names| names.get(&key)) {
            return Some(module.used(binding));
        }
        let in_prelude = self.prelude.and_then(|prelude| self.module(prelude).names.get(&key));
        if let Some(binding) = in_prelude.filter(|binding| binding.public) {
            if let Def::Adt(adt) = binding.def {
                module.named_prelude().insert(self.adt(adt).head.module);
            }
            return Some(binding.def);
        }
        (namespace == Namespace::Type && name.name == "std").then_some(Def::Std)
    }

    /// What `parent::name` stands for, where `parent` is a module or an enum.
    pub fn child(
        &self,
        from: ModuleId,
        parent: Def,
        name: Ident,
        namespace: Namespace,
    ) -> Result<Def, Absent> {
        match parent {
            Def::Error => Ok(Def::Error),
            Def::Std => match self.std_by_name.get(&name.name).filter(|_| namespace == Namespace::Type) {
                Some(_) if is_internal(&name.name) && !self.module(from).is_std => Err(Absent::Private),
                Some(&module) => Ok(Def::Module(module)),
                None => Err(Absent::Missing),
            },
            Def::Module(id) => {
                let module = self.module(id);
                match module.names.get(&(name.name, namespace)) {
                    Some(binding) if self.sees(from, id, binding.public) => Ok(module.used(binding)),
                    Some(_) => Err(Absent::Private),
                    None if module.damaged => Ok(Def::Error),
                    None => Err(Absent::Missing),
                }
            }
            Def::Adt(id) if namespace == Namespace::Value => {
                let index = self.adt(id).variant_by_name.get(&name.name).ok_or(Absent::Missing)?;
                Ok(Def::Variant(id, *index))
            }
            _ => Err(Absent::Missing),
        }
    }

    /// The error for a `child` that is absent.
    pub fn missing_child(&self, from: ModuleId, parent: Def, name: Ident) -> Diagnostic {
        let error = |message| Diagnostic::error(1, name.span, message);
        let (error, near) = match parent {
            Def::Std if is_internal(&name.name) => {
                return internal_module(&name.name, name.span);
            }
            Def::Std => return missing_std_module(name),
            Def::Module(id) => {
                let module = self.module(id);
                let binding = [Namespace::Value, Namespace::Type]
                    .iter()
                    .find_map(|&n| module.names.get(&(name.name, n)));
                if let Some(binding) = binding.filter(|binding| !self.sees(from, id, binding.public)) {
                    if binding.import.is_none() {
                        return self.private(name, self.noun(binding.def), id, binding.span);
                    }
                    return error(format!("`{}` only imports `{}`", module.path, name.name))
                        .help("import it from the module that declares it");
                }
                let visible = module.names.iter().filter(|(_, binding)| self.sees(from, id, binding.public));
                let near = nearest(&name.name, visible.map(|((name, _), _)| name.as_str()));
                (error(format!("cannot find `{}` in `{}`", name.name, module.path)), near)
            }
            Def::Adt(id) if self.adt(id).is_enum => {
                let near = nearest(
                    &name.name,
                    self.adt(id).variants.iter().map(|variant| variant.name.name.as_str()),
                );
                (error(format!("`{}` has no variant `{}`", self.adt(id).name(), name.name)), near)
            }
            _ => (error("only a module or an enum has names to import".to_string()), None),
        };
        match near {
            Some(near) => error.suggest(name.span, near),
            None => error,
        }
    }

    /// The error for using something that `owner` keeps to itself.
    pub fn private(&self, name: Ident, noun: &str, owner: ModuleId, declared: Span) -> Diagnostic {
        let owner = self.module(owner);
        let error = Diagnostic::error(
            1,
            name.span,
            format!("the {noun} `{}` is private to `{}`", name.name, owner.public_path()),
        );
        if owner.is_std {
            return error;
        }
        error.label(declared, "declared here without `pub`").help("mark it `pub` to use it from another file")
    }

    /// The items that a lone name at `at` could stand for.
    pub fn names_in_scope(
        &self,
        module: ModuleId,
        at: u32,
    ) -> impl Iterator<Item = (Symbol, Namespace, Def)> {
        let own = self.module(module).scopes_at(at).flatten();
        let prelude =
            self.prelude.iter().flat_map(|&id| &self.module(id).names).filter(|(_, binding)| binding.public);
        own.chain(prelude).map(|(&(name, namespace), binding)| (name, namespace, binding.def))
    }

    /// The path that a `use` could name to bring `name` into `module`.
    pub fn import_for(&self, module: ModuleId, name: Symbol, namespace: Namespace) -> Option<String> {
        let offers = |other: &&Module| {
            let hidden =
                other.path.strip_prefix("std::").is_some_and(|inner| is_internal(&inner.replace("::", "/")));
            let public = other.names.get(&(name, namespace)).is_some_and(|binding| binding.public);
            public && !hidden && other.file != self.module(module).file
        };
        if namespace == Namespace::Type {
            if std_modules().iter().any(|known| name == known.as_str()) {
                return Some(format!("std::{name}"));
            }
            let named = |other: &&Module| !other.is_std && other.path.rsplit("::").next() == Some(&name);
            if let Some(other) = self.modules.iter().find(named) {
                return Some(other.path.clone());
            }
        }
        let loaded = self.modules.iter().find(offers).map(|other| other.path.clone());
        let home = loaded.or_else(|| load::std_module_declaring(&name, namespace))?;
        Some(format!("{home}::{name}"))
    }

    /// The std item at a path such as `debug::dbg`, private or not.
    pub fn std_item(&self, path: &str, namespace: Namespace) -> Option<Def> {
        let (module, name) = path.rsplit_once("::")?;
        let module = self.module(*self.std_by_name.get(&Symbol::new(module))?);
        module.names.get(&(Symbol::new(name), namespace)).map(|binding| binding.def)
    }
}

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let folded = |text: &str| text.to_lowercase().replace('_', "");
    let wanted = folded(name);
    let allowed = (wanted.chars().count() + 1) / 3;
    let plausible =
        candidates.into_iter().filter(|other| *other != name && other.len().abs_diff(name.len()) <= 8);
    let scored = plausible.map(|other| (strsim::osa_distance(&wanted, &folded(other)), other));
    scored
        .filter(|(distance, _)| *distance <= allowed.min(wanted.chars().count().saturating_sub(2)))
        .min()
        .map(|(_, other)| other)
}

impl Diagnostic {
    /// Offers `name` in place of the text at `span`.
    pub fn suggest(self, span: Span, name: &str) -> Diagnostic {
        let name =
            if Kind::of_word(name.as_bytes()) == Kind::Name { name.to_owned() } else { format!("r#{name}") };
        self.help(format!("did you mean `{name}`?")).fix(format!("Change to `{name}`"), span, name)
    }
}

impl Items {
    pub fn main_of(&self, module: ModuleId) -> Option<FnId> {
        match self.module(module).names.get(&("main".into(), Namespace::Value))?.def {
            Def::Fn(function) => Some(function),
            _ => None,
        }
    }
}
