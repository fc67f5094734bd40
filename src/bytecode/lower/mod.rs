//! From checked code to IR: one function for each instance that the roots reach.
//!
//! It is naive, and leaves inlining and the splitting of slots to the optimiser. It knows nothing of
//! how code is run.

mod arithmetic;
mod body;
mod call;
mod constant;
mod glue;
mod intrinsic;
mod value;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ir::{DataId, Extern, ExternId, FuncId, Function, Module, Origin, Root, Test};
use super::layout::Layouts;
use crate::front::flow::mir::Step;
use crate::front::types::{AdtId, Callee, FnId, FnTy, Mutability, Row, Ty, TyKind, Types, Tys, Value};
use crate::front::{Checked, Diagnostic, Span};
use call::Convention;
use value::{Datum, Writer};

/// How many times generic code may call for an instance at a deeper type (card §15).
const MAX_INSTANTIATION_DEPTH: u32 = 128;

/// Where the compiled program may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Main,
    Tests,
    /// Both, and every function of the user's that is not generic.
    All,
}

/// Compiles a program that has no errors. It fails only on a limit of the card's §15.
pub fn lower(checked: &Checked, wanted: Wanted) -> Result<Module, Box<Diagnostic>> {
    let types = &checked.types;
    let mut cx = Lowering::new(checked);
    if let Some(main) = checked.main.filter(|_| wanted != Wanted::Tests) {
        cx.module.main = Some(cx.root(main, "start::main"));
    }
    for &test in checked.tests.iter().filter(|_| wanted != Wanted::Main) {
        let (function, root) = (types.function(test), cx.root(test, "start::test"));
        let traps = function.test.as_ref().and_then(|test| test.traps.clone());
        cx.module.tests.push(Test {
            name: function.name().into(),
            span: function.head.name.span,
            traps,
            root,
        });
    }
    if wanted == Wanted::All {
        for function in types
            .function_ids()
            .filter(|&id| !types.is_std(id) && types.signature(id).generics.types.is_empty())
        {
            cx.request(Job::Body(Callee { function, types: Tys::new() }, Mode::Ordinary), Span::default());
        }
    }
    // Latest first, so that endless instantiation meets the limit by the shortest way.
    while let Some((id, job, cause)) = cx.pending.pop() {
        cx.cause = cause;
        cx.module.functions[id] = cx.write(id, job);
        if cx.layouts.too_large.get() {
            cx.refuse_size(cause.span);
        }
        if let Some(refusal) = cx.refusal {
            return Err(Box::new(refusal));
        }
    }
    Ok(Module { sources: types.sources.clone(), ..cx.module })
}

/// A function to be written.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Job {
    Body(Callee, Mode),
    /// Frees the fields of a struct, a tuple or an enum, given its address.
    FreeFields(Ty),
    /// Frees a value, or the part that these steps lead to, for a thread that was stopped, given its address.
    Release(Ty, Vec<(Step, Ty)>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    Ordinary,
    /// Called while a value is being freed: it never polls, and it passes on a trail.
    Freeing,
    /// Never polls, but is called as an ordinary function is.
    Unbroken,
}

/// Why a function is being written.
#[derive(Clone, Copy, Default)]
struct Cause {
    /// The latest call on the way to it that the user wrote.
    span: Span,
    /// Of the deepest type among its arguments.
    depth: u32,
    /// How many calls on the way to it made that depth grow.
    growths: u32,
}

struct Lowering<'t> {
    checked: &'t Checked,
    types: &'t Types,
    layouts: Layouts<'t>,
    module: Module,
    jobs: FxHashMap<Job, (FuncId, Rc<Convention>)>,
    pending: Vec<(FuncId, Job, Cause)>,
    cause: Cause,
    refusal: Option<Diagnostic>,
    builtins: FxHashMap<String, ExternId>,
    texts: FxHashMap<Box<[u8]>, DataId>,
    /// Each entry keeps its value alive, so that no other takes the address.
    constants: FxHashMap<(*const Value, Ty), (DataId, Arc<Value>)>,
    recursive: FxHashMap<AdtId, bool>,
}

impl<'t> Lowering<'t> {
    fn new(checked: &'t Checked) -> Self {
        Lowering {
            checked,
            types: &checked.types,
            layouts: Layouts::new(&checked.types),
            module: Module::default(),
            jobs: FxHashMap::default(),
            pending: Vec::new(),
            cause: Cause::default(),
            refusal: None,
            builtins: FxHashMap::default(),
            texts: FxHashMap::default(),
            constants: FxHashMap::default(),
            recursive: FxHashMap::default(),
        }
    }

    /// `start` takes the type of the entry, of its arguments and perhaps of its result.
    fn root(&mut self, function: FnId, start: &str) -> Root {
        let (types, span) = (self.types, self.types.function(function).head.name.span);
        let (entry, start) = (Callee { function, types: Tys::new() }, types.lang_fn(start));
        let (params, result) = self.signature(&entry);
        let context = types.tuple(&params);
        let all = [types.intern(TyKind::Fn(FnTy { params, result, row: Row::default() })), context, result];
        let start =
            Callee { function: start, types: all[..types.signature(start).generics.types.len()].into() };
        let [start, entry] =
            [start, entry].map(|callee| self.request(Job::Body(callee, Mode::Ordinary), span).0);
        Root { start, entry }
    }

    /// The types of the parameters, hidden arenas first, and of the result.
    fn signature(&self, callee: &Callee) -> (Tys, Ty) {
        let signature = self.types.signature(callee.function);
        let arenas = signature.arenas.iter().map(|_| Ty::USIZE);
        let instantiate = |&ty: &Ty| self.types.instantiate(ty, &callee.types);
        (arenas.chain(signature.params.iter().map(instantiate)).collect(), instantiate(&signature.result))
    }

    /// The function that does a job, which the code at `span` needs.
    fn request(&mut self, job: Job, span: Span) -> (FuncId, Rc<Convention>) {
        if let Some(known) = self.jobs.get(&job) {
            return known.clone();
        }
        let pointer = |ty: &Ty| ([self.types.reference(Mutability::Mutable, *ty)][..].into(), Ty::UNIT);
        let ((params, result), mode, arguments) = match &job {
            Job::Body(callee, mode) => (self.signature(callee), *mode, &callee.types[..]),
            Job::FreeFields(ty) => (pointer(ty), Mode::Freeing, std::slice::from_ref(ty)),
            Job::Release(ty, _) => (pointer(ty), Mode::Unbroken, std::slice::from_ref(ty)),
        };
        let depth = arguments.iter().map(|&ty| self.types.depth(ty)).max().unwrap_or(0);
        let growths = self.cause.growths + u32::from(depth > self.cause.depth);
        let cause = Cause { span: self.blame(span), depth, growths };
        if depth.min(growths) > MAX_INSTANTIATION_DEPTH {
            let message = format!("generic instantiation is more than {MAX_INSTANTIATION_DEPTH} levels deep");
            let help = "each instance needs another at a larger type; let the recursion keep its types";
            self.refusal.get_or_insert(Diagnostic::error(15, cause.span, message).help(help));
        }
        let known = (
            self.module.functions.push(Function::default()),
            Rc::new(Convention::new(&self.layouts, params, result, mode)),
        );
        self.pending.push((known.0, job.clone(), cause));
        self.jobs.insert(job, known.clone());
        known
    }

    /// The place itself if the user wrote it, or else the call that led to it.
    fn blame(&self, span: Span) -> Span {
        let is_users = self.types.modules.iter().any(|module| module.file == span.file && !module.is_std);
        if is_users && span != Span::default() { span } else { self.cause.span }
    }

    fn refuse_size(&mut self, span: Span) {
        let refusal =
            Diagnostic::error(15, self.blame(span), "a value here would be larger than the limit of 1 GiB");
        self.refusal.get_or_insert(refusal.help("keep that much data in a `Vec`"));
    }

    fn write(&mut self, id: FuncId, job: Job) -> Function {
        let (checked, types, how) = (self.checked, self.types, self.jobs[&job].1.clone());
        let (name, origin, mode) = match &job {
            Job::Body(callee, mode) => {
                (types.function_name(callee.function), self.origin(callee.function), *mode)
            }
            Job::FreeFields(_) => ("free".into(), Origin::Generated, Mode::Freeing),
            Job::Release(..) => ("release".into(), Origin::Generated, Mode::Unbroken),
        };
        let (mut out, arguments) = Writer::open(self, id, name, origin, mode, &how);
        match job {
            Job::Body(callee, _) => {
                let function = types.function(callee.function);
                out.ir.span = function.head.name.span;
                if function.is_extern() {
                    let result = out.call(callee, &arguments);
                    out.give_back(&result);
                } else {
                    body::Instance::lower(&mut out, checked.mir(callee.function), &callee.types, &arguments);
                }
            }
            Job::FreeFields(_) => {
                let value = out.pointee(&arguments[0]);
                out.free_fields(&value);
                out.ir.ret(&[]);
            }
            Job::Release(_, path) => {
                let whole = out.pointee(&arguments[0]);
                let part = path.into_iter().fold(whole, |base, (step, ty)| match step {
                    Step::Unbox => out.pointee(&base),
                    Step::Field(index) => out.field(&base, 0, index as usize),
                    _ => Datum { ty, ..base },
                });
                out.free(&part);
                out.ir.ret(&[]);
            }
        }
        out.ir.finish()
    }

    fn module_path(&self, function: FnId) -> &'t str {
        &self.types.module(self.types.function(function).head.module).path
    }

    fn origin(&self, function: FnId) -> Origin {
        match self.types.is_std(function) {
            true if self.module_path(function).starts_with("std::glue") => Origin::Generated,
            true => Origin::Std,
            false => Origin::User,
        }
    }

    fn builtin(&mut self, builtin: Extern) -> ExternId {
        *self.builtins.entry(builtin.name.clone()).or_insert_with(|| self.module.externs.push(builtin))
    }

    fn text(&mut self, bytes: &[u8]) -> DataId {
        *self.texts.entry(bytes.into()).or_insert_with(|| self.module.data.push(bytes.into()))
    }

    /// Whether a type that passes the test is written in these, or in the declarations they lead to.
    fn reaches(&self, types: impl IntoIterator<Item = Ty>, test: impl Fn(&TyKind) -> bool) -> bool {
        let mut pending: Vec<Ty> = types.into_iter().collect();
        let mut seen = FxHashSet::default();
        while let Some(ty) = pending.pop() {
            let kind = self.types.kind(ty);
            if test(kind) {
                return true;
            }
            if seen.insert(ty) && !matches!(kind, TyKind::Fn(_)) {
                pending.extend(kind.parts());
                if let TyKind::Adt(id, _) = kind {
                    pending.extend(self.declared_fields(*id));
                }
            }
        }
        false
    }

    fn declared_fields(&self, id: AdtId) -> impl Iterator<Item = Ty> + use<'t> {
        self.types.variants(id).iter().flat_map(|variant| &variant.fields).map(|field| field.ty)
    }

    /// Every cycle of ownership passes through a type for which this holds.
    fn is_recursive(&mut self, id: AdtId) -> bool {
        if let Some(&known) = self.recursive.get(&id) {
            return known;
        }
        let found = self
            .reaches(self.declared_fields(id), |kind| matches!(kind, TyKind::Adt(other, _) if *other == id));
        self.recursive.insert(id, found);
        found
    }
}
