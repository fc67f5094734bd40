//! The generics, fields and signatures of items, each worked out when it is first asked for.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::written::{Elided, Meaning, Reader, Scope};
use super::*;
use crate::front::deep;
use crate::front::resolve::{AliasId, ImplId, declared_twice, index_by_name, nearest};
use crate::front::syntax::ast::{self, GenericKind, Ident, ReceiverKind, Symbol};

/// A value that may turn out to depend on itself, with whether it has been started on.
pub(super) type Guarded<T> = (Cell<bool>, OnceCell<T>);

/// An enum's variants with one field, by the struct or enum that the field is, if it is one.
type Wrappers = FxHashMap<Option<AdtId>, Vec<u32>>;
type Constant = (Ty, Arc<Value>);
type UncheckedBound = (Ty, Bounds, Span, AdtId, Generics);

pub(super) struct Declared {
    adt_scopes: Vec<OnceCell<Box<Scope>>>,
    variants: Vec<OnceCell<Vec<Variant>>>,
    wrappers: RefCell<FxHashMap<AdtId, Wrappers>>,
    impl_scopes: Vec<OnceCell<Scope>>,
    signatures: Vec<OnceCell<Box<(Signature, Scope)>>>,
    aliases: Vec<Guarded<(Generics, Ty)>>,
    pub constants: Vec<Guarded<Option<Constant>>>,
    /// The functions that constants name, and where.
    pub named_in_constants: RefCell<Vec<(Arc<Callee>, Span)>>,
    pub lengths_under_way: RefCell<FxHashSet<Span>>,
    pub missing: RefCell<FxHashSet<(ModuleId, Symbol)>>,
    /// Bounds on the arguments of written types, which cannot be checked while fields are being read.
    pub unchecked_bounds: RefCell<Vec<UncheckedBound>>,
}

impl Declared {
    pub fn new(items: &Items) -> Declared {
        Declared {
            adt_scopes: vec![OnceCell::new(); items.adts.len()],
            variants: vec![OnceCell::new(); items.adts.len()],
            wrappers: RefCell::default(),
            impl_scopes: vec![OnceCell::new(); items.impls.len()],
            signatures: vec![OnceCell::new(); items.functions.len()],
            aliases: vec![Default::default(); items.aliases.len()],
            constants: vec![Default::default(); items.consts.len()],
            named_in_constants: RefCell::default(),
            lengths_under_way: RefCell::default(),
            missing: RefCell::default(),
            unchecked_bounds: RefCell::default(),
        }
    }
}

/// As `get_or_init`, but an array's length may lead `make` back here; it reports that cycle itself.
pub(super) fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = deep(make);
        cell.get_or_init(|| value)
    })
}

fn declare_relation(generics: &mut Generics, written: &ast::Generic) {
    let position = |name: Ident| generics.types.iter().position(|param| param.name == name.name);
    let index = |arg: &ast::Type| match &arg.kind {
        ast::TypeKind::Path(path) => path.as_name().and_then(position),
        _ => None,
    };
    let index = |arg| index(arg).expect("a relation of std names type parameters");
    let relation =
        written.bounds.iter().find_map(|bound| match (bound.name.name.as_str(), &bound.args[..]) {
            ("Array", [item]) => Some(Relation::Array { item: index(item) }),
            ("Key", [key]) => Some(Relation::Key { key: index(key) }),
            ("Entry", [context, result]) => {
                Some(Relation::Entry { context: index(context), result: index(result) })
            }
            _ => None,
        });
    if let Some(own) = relation.and_then(|_| position(written.name)) {
        generics.types[own].relation = relation;
    }
}

impl Types {
    fn declare_generics(&self, scope: &mut Scope, written: &[ast::Generic]) {
        for generic in written {
            let name = generic.name;
            if let Some((first, _)) = scope.find(name.name) {
                self.report(declared_twice(name, first.span));
            }
            let generics = &mut scope.generics;
            let meaning = match generic.kind {
                GenericKind::Type => {
                    let bounds = generic
                        .bounds
                        .iter()
                        .fold(Bounds::NONE, |all, bound| all | self.bound(scope.module, bound));
                    generics.types.push(TypeParam { name: name.name, bounds, relation: None });
                    Meaning::Type(
                        self.intern(TyKind::Param { index: generics.types.len() as u32 - 1, bounds }),
                    )
                }
                GenericKind::Region => {
                    if let Some(bound) = generic.bounds.first() {
                        let error = Diagnostic::error(
                            3,
                            bound.name.span,
                            format!("the region `{}` takes no bounds", name.name),
                        );
                        self.report(error.help("a type parameter's name starts with a capital"));
                    }
                    generics.regions.push(name.name);
                    Meaning::Region(Region::Param(generics.regions.len() as u32 - 1))
                }
                GenericKind::Effect if generics.rows.len() == u16::BITS as usize => {
                    self.report(Diagnostic::error(
                        15,
                        name.span,
                        "an item may have at most 16 effect variables",
                    ));
                    Meaning::Row(0)
                }
                GenericKind::Effect => {
                    generics.rows.push(name.name);
                    Meaning::Row(1 << (generics.rows.len() - 1))
                }
            };
            scope.names.push((name, meaning));
        }
        if self.module(scope.module).is_std {
            written.iter().for_each(|generic| declare_relation(&mut scope.generics, generic));
        }
    }

    fn bound(&self, module: ModuleId, written: &ast::Segment) -> Bounds {
        let (name, in_std) = (written.name, self.module(module).is_std);
        match name.name.as_str() {
            "Entry" if in_std => Bounds::PLAIN,
            "Array" | "Key" if in_std => Bounds::NONE,
            "Data" | "Plain" | "Send" if !written.args.is_empty() => {
                self.refuse_args(written);
                Bounds::NONE
            }
            "Data" => Bounds::DATA,
            "Plain" => Bounds::PLAIN,
            "Send" => Bounds::SEND,
            "Int" if in_std => Bounds::INT,
            "Float" if in_std => Bounds::FLOAT,
            other => {
                let error = Diagnostic::error(3, name.span, format!("there is no bound `{other}`"))
                    .note("the bounds are `Data`, `Plain` and `Send`");
                self.report(match nearest(other, ["Data", "Plain", "Send"]) {
                    Some(near) => error.suggest(name.span, near),
                    None => error.help(habits::for_bound(other)),
                });
                if other == "Copy" { Bounds::PLAIN } else { Bounds::DATA }
            }
        }
    }

    fn adt_scope(&self, id: AdtId) -> &Scope {
        once::<Box<_>>(&self.declared.adt_scopes[id.index()], || {
            let adt = self.adt(id);
            let mut scope = Scope::new(adt.head.module);
            self.declare_generics(&mut scope, &adt.generics);
            let mut args = Args::default();
            for (_, meaning) in &scope.names {
                match *meaning {
                    Meaning::Type(ty) => args.types.push(ty),
                    Meaning::Region(region) => args.regions.push(region),
                    Meaning::Row(params) => args.rows.push(Row { params, ..Row::default() }),
                }
            }
            scope.self_ty = Some(self.intern(TyKind::Adt(id, args)));
            Box::new(scope)
        })
    }

    pub fn adt_generics(&self, adt: AdtId) -> &Generics {
        &self.adt_scope(adt).generics
    }

    /// A struct or enum applied to its own parameters.
    pub fn adt_self_ty(&self, adt: AdtId) -> Ty {
        self.adt_scope(adt).self_ty.unwrap_or(Ty::ERROR)
    }

    /// A struct has exactly one.
    pub fn variants(&self, adt: AdtId) -> &[Variant] {
        once::<Vec<_>>(&self.declared.variants[adt.index()], || {
            let mut scope = self.adt_scope(adt).clone();
            let adt = self.adt(adt);
            let mut read = |ty| Reader::new(self, &mut scope, Elided::RefusedInItem).ty(ty);
            let mut variants = Vec::with_capacity(adt.variants.len());
            for variant in &adt.variants {
                let mut field_by_name = FxHashMap::default();
                let (form, fields) = match &variant.payload {
                    ast::Payload::Unit => (Form::Unit, Vec::new()),
                    ast::Payload::Tuple(types) => {
                        let fields = types.iter().enumerate().map(|(index, ty)| Field {
                            name: Symbol::new(itoa::Buffer::new().format(index)),
                            span: ty.span,
                            public: true,
                            ty: read(ty),
                        });
                        (Form::Tuple, fields.collect())
                    }
                    ast::Payload::Struct(fields) => {
                        let names = fields.iter().map(|field| field.name);
                        field_by_name = index_by_name(names, &mut self.diagnostics.borrow_mut());
                        let fields = fields.iter().map(|field| Field {
                            name: field.name.name,
                            span: field.name.span,
                            public: field.public || adt.is_enum,
                            ty: read(&field.ty),
                        });
                        (Form::Named, fields.collect())
                    }
                };
                variants.push(Variant {
                    name: variant.name.name,
                    span: variant.name.span,
                    form,
                    fields,
                    field_by_name,
                });
            }
            variants
        })
    }

    /// The variants of an enum, in order, that have one field which might be of the type `held`.
    pub(super) fn wrappers(&self, adt: AdtId, held: Ty) -> Vec<u32> {
        let all = (0..).zip(self.variants(adt));
        let singles = all.filter(|(_, variant)| variant.fields.len() == 1);
        let Some(held) = self.as_adt(held) else { return singles.map(|(index, _)| index).collect() };
        let mut known = self.declared.wrappers.borrow_mut();
        let by_field = known.entry(adt).or_insert_with(|| {
            let mut by_field: FxHashMap<_, Vec<u32>> = FxHashMap::default();
            singles.for_each(|(index, variant)| {
                by_field.entry(self.as_adt(variant.fields[0].ty)).or_default().push(index)
            });
            by_field
        });
        let mut found: Vec<u32> =
            [Some(held), None].iter().filter_map(|key| by_field.get(key)).flatten().copied().collect();
        found.sort_unstable();
        found
    }

    /// `None` if the alias stands for itself, which is reported at `used_at`.
    pub(super) fn alias(&self, id: AliasId, used_at: Span) -> Option<&(Generics, Ty)> {
        let alias = &self.aliases[id.index()];
        let (started, cell) = &self.declared.aliases[id.index()];
        if started.replace(true) && cell.get().is_none() {
            let error = Diagnostic::error(
                3,
                used_at,
                format!("the alias `{}` stands for itself", alias.head.name.name),
            );
            self.report(error.help("a recursive type is a struct or an enum"));
            return None;
        }
        Some(once(cell, || {
            let mut scope = Scope::new(alias.head.module);
            self.declare_generics(&mut scope, &alias.ast.generics);
            let ty = Reader { in_alias: true, ..Reader::new(self, &mut scope, Elided::RefusedInItem) }
                .any_ty(&alias.ast.ty);
            (scope.generics, ty)
        }))
    }

    pub(super) fn impl_scope(&self, id: ImplId) -> &Scope {
        once(&self.declared.impl_scopes[id.index()], || {
            let block = &self.impls[id.index()];
            let mut scope = Scope::new(block.module);
            self.declare_generics(&mut scope, &block.generics);
            scope.self_ty = Some(Reader::new(self, &mut scope, Elided::NewParam).any_ty(&block.ty));
            scope
        })
    }

    pub fn signature(&self, function: FnId) -> &Signature {
        &self.declared_fn(function).0
    }

    pub(super) fn declared_fn(&self, id: FnId) -> &(Signature, Scope) {
        once::<Box<_>>(&self.declared.signatures[id.index()], || {
            let function = self.function(id);
            let ast = &function.ast;
            let mut scope = match function.owner {
                Some(owner) => self.impl_scope(owner).clone(),
                None => Scope::new(function.head.module),
            };
            let (impl_types, self_ty) = (scope.generics.types.len(), scope.self_ty);
            self.declare_generics(&mut scope, &ast.generics);
            let mut reader = Reader::new(self, &mut scope, Elided::NewParam);
            let mut params = Vec::with_capacity(ast.params.len() + usize::from(ast.receiver.is_some()));
            params.extend(ast.receiver.as_ref().map(|receiver| self.receiver(&mut reader, receiver)));
            let lent_receiver = reader.met.first().copied();
            params.extend(ast.params.iter().map(|param| reader.ty(&param.ty)));
            if let Some(region) = lent_receiver {
                reader.met = few([region]);
            } else if params.iter().any(|&param| param.has_error()) {
                reader.met = few([Region::Erased]);
            }
            reader.elide_in_result();
            let result = ast.result.as_ref().map_or(Ty::UNIT, |result| reader.ty(result));
            let mut full = reader.row(ast.row.as_ref());
            if function.test.is_some() {
                full.row = Row::of(Effects::ALL);
            }
            let signature = Signature {
                generics: scope.generics.clone(),
                impl_types,
                params,
                result,
                row: full.row,
                arenas: full.arenas,
                exempt: full.exempt,
                self_ty,
            };
            Box::new((signature, scope))
        })
    }

    fn receiver(&self, reader: &mut Reader, receiver: &ast::Receiver) -> Ty {
        let Some(owner) = reader.scope.self_ty else {
            let error = Diagnostic::error(1, receiver.span, "only a method takes `self`");
            self.report(error.help("put the function in an `impl` of its type"));
            return Ty::ERROR;
        };
        let mutability = match receiver.kind {
            ReceiverKind::Value | ReceiverKind::MutValue => return owner,
            ReceiverKind::Ref => Mutability::Shared,
            ReceiverKind::RefMut => Mutability::Mutable,
        };
        let region = reader.region(receiver.region, receiver.span);
        reader.intern(TyKind::Ref(region, mutability, owner))
    }

    pub(super) fn require_later(&self, scope: &Scope, ty: Ty, bounds: Bounds, span: Span, adt: AdtId) {
        // Std's methods repeat the bounds that they need, so generic code may name its types freely.
        let lenient = self.is_std_adt(adt) && self.has_params(ty);
        if !self.module(scope.module).is_std && !lenient {
            self.declared.unchecked_bounds.borrow_mut().push((ty, bounds, span, adt, scope.generics.clone()));
        }
    }
}
