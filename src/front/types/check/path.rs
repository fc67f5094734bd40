//! What a path in an expression or a pattern stands for.

use super::super::written::{Prefix, primitive};
use super::*;

#[derive(Clone, Copy)]
pub(super) enum Named {
    Local(LocalId),
    /// `owner` is the type before the `::` of a method.
    Fn {
        function: FnId,
        owner: Option<Ty>,
    },
    Const(ConstId),
    Variant {
        ty: Ty,
        variant: u32,
    },
    Error,
}

impl Checker<'_> {
    pub(super) fn named(&mut self, path: &ast::Path) -> Named {
        let (last, before) = path.segments.split_last().expect("a path has a name");
        let name = last.name;
        if before.is_empty() {
            if let Some(&local) = self.variables.get(&name.name) {
                self.used[local.index()] = true;
                self.types.mention(name.span, Target::Local(self.locals[local.index()].span));
                return Named::Local(local);
            }
            return match self.types.lookup(self.scope.module, name, Namespace::Value) {
                Some(def) => self.named_def(def, last),
                None => self.unknown_value(name),
            };
        }
        let owner = &before[before.len() - 1];
        let ty = match self.reading(|reader| reader.prefix(before, true)) {
            Prefix::Def(parent @ (Def::Std | Def::Module(_) | Def::Error)) => {
                let from = self.scope.module;
                return match self.types.child(from, parent, name, Namespace::Value) {
                    Ok(def) => self.named_def(def, last),
                    Err(_) => self.not_named(match self.types.child(from, parent, name, Namespace::Type) {
                        Ok(def) => self.not_a_value(name, def),
                        Err(_) => self.types.missing_child(from, parent, name),
                    }),
                };
            }
            Prefix::Def(def) => self.reading(|reader| reader.instance(def, owner.name, &owner.args)),
            Prefix::Ty(ty) => ty,
        };
        self.associated(self.types.erase_regions(ty), name)
    }

    fn not_named(&mut self, error: Diagnostic) -> Named {
        self.report(error);
        Named::Error
    }

    pub(super) fn named_def(&mut self, def: Def, segment: &ast::Segment) -> Named {
        self.types.mention(segment.name.span, Target::Item(def));
        match def {
            Def::Fn(function) => Named::Fn { function, owner: None },
            Def::Const(constant) => Named::Const(constant),
            Def::Variant(adt, variant) => {
                let ty = self.reading(|reader| reader.instance(Def::Adt(adt), segment.name, &segment.args));
                Named::Variant { ty: self.types.erase_regions(ty), variant }
            }
            _ => {
                self.failed = true;
                Named::Error
            }
        }
    }

    /// What `Type::name` stands for.
    fn associated(&mut self, ty: Ty, name: Ident) -> Named {
        let adt = match self.kind(ty) {
            TyKind::Error => {
                self.failed = true;
                return Named::Error;
            }
            TyKind::Adt(adt, _) => Some(*adt),
            _ => None,
        };
        if let Some((adt, &variant)) =
            adt.and_then(|adt| Some((adt, self.types.adt(adt).variant_by_name.get(&name.name)?)))
        {
            self.types.mention(name.span, Target::Item(Def::Variant(adt, variant)));
            return Named::Variant { ty, variant };
        }
        let found = self.members(ty, name.name);
        if let Some(&member) = found.usable.first() {
            self.types.mention(name.span, Target::Item(member));
            return match member {
                Def::Fn(function) => Named::Fn { function, owner: Some(ty) },
                _ => self.named_def(member, &ast::Segment { name, args: Vec::new() }),
            };
        }
        if let Some(error) = self.unusable_member(&found, ty, name) {
            return self.not_named(error);
        }
        let is_enum = adt.is_some_and(|adt| self.types.adt(adt).is_enum);
        let noun = match (name.name.is_capitalised(), is_enum) {
            (true, true) => "variant",
            (true, false) => "constant",
            (false, _) => "function",
        };
        let error = Diagnostic::error(
            1,
            name.span,
            format!("`{}` has no {noun} `{}`", self.family_name(ty), name.name),
        );
        let variants = adt.into_iter().flat_map(|adt| self.types.adt(adt).variant_by_name.keys().copied());
        let members = self.types.members_of(ty, self.scope.module).map(|(name, _)| name);
        let error = match self.types.nearest(&name.name, variants.chain(members).map(Symbol::as_str)) {
            Some(near) => error.suggest(name.span, near),
            None if name.name == "from" && self.is_number(ty) => error.help("numbers convert with `as`"),
            None if noun == "function"
                && name.name == "new"
                && !is_enum
                && adt.is_some_and(|adt| self.may_build(adt)) =>
            {
                error.help(format!(
                    "build one with a literal, `{} {{ … }}`, or write `new` in its `impl`",
                    self.family_name(ty)
                ))
            }
            None => error,
        };
        self.not_named(error)
    }

    /// A type's name without its arguments.
    pub(super) fn family_name(&self, ty: Ty) -> String {
        match self.kind(ty) {
            TyKind::Adt(adt, _) => self.types.adt(*adt).name().to_string(),
            TyKind::Slice(_) | TyKind::Array(..) => "[T]".to_string(),
            _ => self.show(ty),
        }
    }

    fn not_a_value(&self, name: Ident, def: Def) -> Diagnostic {
        let message = format!("expected a value, found the {} `{}`", self.types.noun(def), name.name);
        let error = Diagnostic::error(1, name.span, message);
        match def {
            Def::Adt(adt) if self.types.adt(adt).is_enum => {
                error.help(format!("name a variant: `{}::…`", name.name))
            }
            Def::Adt(adt) if self.may_build(adt) => error.help(format!(
                "build one as `{0} {{ field: value }}`, or call a function as `{0}::name(…)`",
                name.name
            )),
            _ => error.help(format!("its functions are reached with `::`, as in `{}::name(…)`", name.name)),
        }
    }

    fn unknown_value(&mut self, name: Ident) -> Named {
        let (types, module) = (self.types, self.scope.module);
        let may_be_unread = self.unread.iter().any(|&span| types.sources.text(span).contains(&*name.name));
        // Later uses in this block are the same mistake.
        let stand_in = self.local(name, Ty::ERROR, true);
        self.failed = true;
        let error = match types.lookup(module, name, Namespace::Type) {
            _ if may_be_unread || types.module(module).damaged => return Named::Error,
            Some(Def::Error) => return Named::Error,
            Some(def) if def != Def::Std => self.not_a_value(name, def),
            _ if primitive(&name.name).is_some() => {
                Diagnostic::error(1, name.span, format!("expected a value, found the type `{}`", name.name))
                    .help(format!(
                        "convert with `x as {0}`, and reach its constants as `{0}::MAX`",
                        name.name
                    ))
            }
            _ => self.explain_unknown(
                Diagnostic::error(1, name.span, format!("cannot find `{}` here", name.name)),
                name,
            ),
        };
        self.bring_into_scope(stand_in);
        let needs_import = error.fixes.iter().any(|fix| fix.replacement.starts_with("use "));
        if needs_import && !types.is_newly_missing(module, name.name) {
            return Named::Error;
        }
        self.not_named(error)
    }

    fn explain_unknown(&self, error: Diagnostic, name: Ident) -> Diagnostic {
        let (types, module) = (self.types, self.scope.module);
        if let Some(owner) = self.scope.self_ty {
            let has_self = self.variables.contains_key(&Symbol::new("self"));
            let has_field = types.as_adt(owner).is_some_and(|adt| self.field_named(adt, name.name).is_some());
            let method = types.members_named(owner, name.name).next();
            let takes_self = matches!(method, Some(Def::Fn(method)) if types.function(method).has_receiver());
            if has_self && (has_field || takes_self) {
                return error.suggest(name.span, &format!("self.{}", name.name));
            } else if method.is_some() {
                return error.suggest(name.span, &format!("Self::{}", name.name));
            }
        }
        if !types.may_search_names() {
            return error;
        }
        let in_scope = || types.names_in_scope(module, name.span.start);
        let has_variant =
            |def| matches!(def, Def::Adt(adt) if types.adt(adt).variant_by_name.contains_key(&name.name));
        if let Some(owner) = in_scope().filter(|(.., def)| has_variant(*def)).map(|(owner, ..)| owner).min() {
            return error.suggest(name.span, &format!("{owner}::{}", name.name));
        }
        if let Some(gone) =
            self.locals.iter().rev().skip(1).find(|local| local.name == name.name && local.ty != Ty::ERROR)
        {
            return error
                .label(gone.span, "a variable of this name is declared here, but is not in scope")
                .help("declare it before the block, in a scope that covers both places");
        }
        let items = in_scope().filter(|(_, space, _)| *space == Namespace::Value).map(|(name, ..)| name);
        let near = nearest(&name.name, self.variables.keys().copied().chain(items).map(Symbol::as_str));
        match (habits::for_value(&name.name), near) {
            (Some(advice), _) => error.help(advice),
            (_, Some(near)) => error.suggest(name.span, near),
            _ => match types.import_for(module, name.name, Namespace::Value) {
                Some(path) => types.suggest_import(error, module, &path),
                None => error,
            },
        }
    }

    pub(super) fn constant(&mut self, id: ConstId, span: Span) -> ExprId {
        let Some((ty, value)) = self.types.constant(id, span) else { return self.poison(span) };
        let ty = self.types.erase_regions(*ty);
        if !matches!(**value, Value::Fields { .. } | Value::Repeat(..)) {
            return self.literal((**value).clone(), ty, span);
        }
        let address =
            self.literal(Value::Ref(value.clone()), self.types.reference(Mutability::Shared, ty), span);
        self.node(ExprKind::Deref(address), ty, span)
    }
}
