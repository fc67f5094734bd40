//! Binds each `use` to what it names, and finds those that nothing uses.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::items::ImportStart;
use super::load::is_internal;
use super::*;
use crate::front::Span;
use crate::front::syntax::ast::Ident;

struct Binder<'a> {
    items: &'a mut Items,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// The imports that would give a module a name, until that name is first asked for.
    waiting: FxHashMap<(ModuleId, Symbol), SmallVec<usize, 1>>,
}

pub(super) fn bind(items: &mut Items, diagnostics: &mut Vec<Diagnostic>) {
    let mut waiting: FxHashMap<_, SmallVec<_, _>> = FxHashMap::default();
    for (id, module) in (0..).map(ModuleId).zip(&items.modules) {
        for (index, import) in module.imports.iter().enumerate() {
            waiting.entry((id, import.ast.name.name)).or_default().push(index);
        }
    }
    let mut binder = Binder { items, diagnostics, waiting };
    // Std goes first, so that the prelude is whole when `use Option::Some` needs it.
    for is_std in [true, false] {
        for module in (0..binder.items.modules.len()).map(ModuleId::new) {
            if binder.items.module(module).is_std == is_std {
                (0..binder.items.module(module).imports.len()).for_each(|index| binder.bind(module, index));
            }
        }
        if is_std {
            binder.add_variants_to_prelude();
        }
    }
}

impl Binder<'_> {
    fn add_variants_to_prelude(&mut self) {
        let Some(prelude) = self.items.prelude else { return };
        let is_open = |(_, adt): &(usize, &Adt)| matches!(adt.lang, Some(Lang::Option | Lang::Result));
        for (id, adt) in self.items.adts.iter().enumerate().filter(is_open) {
            for (index, variant) in (0..).zip(&adt.variants) {
                let def = Def::Variant(AdtId::new(id), index);
                let binding = Binding { def, public: true, span: variant.name.span, import: None };
                self.items.modules[prelude.index()]
                    .names
                    .insert((variant.name.name, Namespace::Value), binding);
            }
        }
    }

    /// Binds the imports that would give `module` this name.
    fn bind_name(&mut self, module: ModuleId, name: Symbol) {
        for index in self.waiting.remove(&(module, name)).unwrap_or_default() {
            self.bind(module, index);
        }
    }

    fn bind(&mut self, module: ModuleId, index: usize) {
        let import = &mut self.items.modules[module.index()].imports[index];
        if std::mem::replace(&mut import.bound, true) {
            return;
        }
        let (path, name, start) = (import.ast.path.clone(), import.ast.name, import.start);
        let (public, within) = (import.public, import.within);
        let mut steps = Vec::new();
        let found = self.follow(module, &path, start, &mut steps).unwrap_or_else(|error| {
            self.diagnostics.push(*error);
            [Some(Def::Error); 2]
        });
        let module = &mut self.items.modules[module.index()];
        module.imports[index].steps = steps;
        for (namespace, def) in [Namespace::Type, Namespace::Value].into_iter().zip(found) {
            if let Some(def) = def {
                module.imports[index].def = def;
                let binding = Binding { def, public, span: name.span, import: Some(index) };
                module.declare((name.name, namespace), binding, within, self.diagnostics);
            }
        }
    }

    /// What a path names as a type and as a value.
    fn follow(
        &mut self,
        from: ModuleId,
        path: &[Ident],
        start: ImportStart,
        steps: &mut Vec<(Span, Def)>,
    ) -> Result<[Option<Def>; 2], Box<Diagnostic>> {
        let (first, rest) = match start {
            ImportStart::Failed => return Ok([Some(Def::Error); 2]),
            ImportStart::Module(module, len) => {
                let inner = self.items.module(module).path.strip_prefix("std::").unwrap_or_default();
                if !self.items.module(from).is_std && is_internal(&inner.replace("::", "/")) {
                    let span = path[0].span.to(path[len - 1].span);
                    return Err(internal_module(inner, span).into());
                }
                (Def::Module(module), &path[len..])
            }
            ImportStart::Missing => {
                self.bind_name(from, path[0].name);
                match self.items.lookup(from, path[0], Namespace::Type) {
                    Some(def) if def != Def::Std && path.len() > 1 => (def, &path[1..]),
                    _ => return Err(missing_module(path).into()),
                }
            }
        };
        let mut found = [Some(first), None];
        steps.push((path[path.len() - rest.len() - 1].span, first));
        for &name in rest {
            let Some(parent) = found[0] else {
                return Err(
                    Diagnostic::error(1, name.span, "only a module or an enum has names to import").into()
                );
            };
            if let Def::Module(module) = parent {
                crate::front::deep(|| self.bind_name(module, name.name));
            }
            let [as_type, as_value] = [Namespace::Type, Namespace::Value]
                .map(|namespace| self.items.child(from, parent, name, namespace));
            found = [as_type.ok(), as_value.ok()];
            let def = found[0].or(found[1]).ok_or_else(|| self.items.missing_child(from, parent, name))?;
            steps.push((name.span, def));
        }
        Ok(found)
    }
}

fn missing_module(path: &[Ident]) -> Diagnostic {
    match path {
        [std, name, ..] if std.name == "std" => missing_std_module(*name),
        [first, _, ..] if ["crate", "super", "self"].contains(&first.name.as_str()) => {
            Diagnostic::error(1, first.span, format!("a path cannot start with `{}`", first.name))
                .help("paths start at the project's root: `use store::wal;` loads `store/wal.kl`")
        }
        _ => {
            let folders = path.iter().skip(1).take_while(|name| !name.name.is_capitalised()).count() + 1;
            let names: Vec<&str> = path[..folders].iter().map(|name| name.name.as_str()).collect();
            let span = path[0].span.to(path[folders - 1].span);
            let error = Diagnostic::error(1, span, format!("cannot find the module `{}`", names.join("::")));
            if std_modules().iter().any(|name| name == names[0]) {
                return error.help(format!("std has one: `use std::{};`", names.join("::")));
            }
            error.note(format!("there is no `{}.kl` in the project's root", names.join("/"))).help(
                "the root is the nearest folder upward that holds `kola.toml`, else the folder of the file being run",
            )
        }
    }
}

pub(super) fn internal_module(name: &str, span: Span) -> Diagnostic {
    let error = Diagnostic::error(1, span, format!("`std::{name}` is private to std"));
    if name == "fmt" {
        error.help("f-strings format every type, and a method `show` overrides how")
    } else {
        error
    }
}

pub(super) fn missing_std_module(name: Ident) -> Diagnostic {
    let error = Diagnostic::error(1, name.span, format!("std has no module `{}`", name.name));
    let modules = std_modules();
    match name.name.as_str() {
        "collections" => {
            error.help("`Map`, `Set` and `Deque` are in the prelude, and `Heap` is in `std::heap`")
        }
        "sync" => error.help("threads share no memory: send values through a channel from `sys.chan(cap)`"),
        "time" => {
            error.help("time comes from the capability `sys.clock`, and durations are `u64` milliseconds")
        }
        "env" => error.help("arguments and variables come from the capability `sys.env`"),
        _ => match nearest(&name.name, modules.iter().map(String::as_str)) {
            Some(near) => error.suggest(name.span, near),
            None => error,
        },
    }
}

impl Items {
    /// Call it once all of a module's code has been checked.
    pub fn unused_imports(&self, module: ModuleId) -> impl Iterator<Item = Diagnostic> {
        let module = self.module(module);
        // These import modules just to have them loaded.
        let only_loads = module.is_std && ["std::prelude", "std::glue"].contains(&module.path.as_str());
        let counts = move |import: &Import| match import.def {
            Def::Module(_) if only_loads => true,
            Def::Module(imported) => {
                let path = &self.module(imported).path;
                module.named_prelude().iter().any(|&home| self.module(home).public_path() == path)
            }
            def => def == Def::Error,
        };
        let unused = module.imports.iter().filter(move |import| {
            !import.used.load(Relaxed)
                && !import.public
                && !counts(import)
                && !import.ast.name.name.starts_with('_')
        });
        unused.map(|import| {
            let name = import.ast.name;
            Diagnostic::warning(1, name.span, format!("unused import `{}`", name.name)).help("remove it")
        })
    }
}
