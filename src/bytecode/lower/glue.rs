//! Picks the code that frees, copies, compares, hashes, formats, encodes or decodes a type.
//!
//! That code is kola: `std/glue.kl` tells how it is arranged. Only the walk over a record's fields
//! is written here.

use std::sync::Arc;

use super::value::{At, Datum, Writer};
use super::{Job, Mode};
use crate::bytecode::ir::{Block, Cond, Kind, Value};
use crate::front::types::tree::BinaryOp;
use crate::front::types::{self, Callee, Form, Lang, Ty, TyKind, Tys};

#[derive(Clone, Copy)]
pub(super) struct Operation {
    module: &'static str,
    /// The method of a std type that replaces the module's function.
    hook: &'static str,
    /// How many of the arguments are values of the type.
    pub subjects: usize,
}

impl Operation {
    pub const EQUALS: Operation = Operation { module: "glue::equals", hook: "equals", subjects: 2 };
    pub const ORDER: Operation = Operation { module: "glue::order", hook: "compare", subjects: 2 };
    pub const DIGEST: Operation = Operation { module: "glue::digest", hook: "digest", subjects: 1 };
    pub const FORMAT: Operation = Operation { module: "glue::format", hook: "format", subjects: 1 };
    pub const DUPLICATE: Operation = Operation { module: "glue::duplicate", hook: "duplicate", subjects: 1 };
    pub const ENCODE: Operation = Operation { module: "json::encode", hook: "write_json", subjects: 1 };
    pub const DECODE: Operation = Operation { module: "json::decode", hook: "read_json", subjects: 1 };
}

impl Writer<'_, '_> {
    fn hook(&self, ty: Ty, name: &str) -> Option<Callee> {
        let is_hook = |function| self.types.is_std(function) && !self.types.function(function).head.public;
        self.types
            .method(ty, name)
            .filter(|hook| matches!(self.types.kind(ty), TyKind::Adt(..)) && is_hook(hook.function))
    }

    pub fn by_shape(&mut self, operation: Operation, ty: Ty, arguments: &[Datum]) -> Datum {
        let show = if operation.hook == "format" { self.types.show(ty) } else { None };
        if let Some(hook) = show.or_else(|| self.hook(ty, operation.hook)) {
            return self.call(hook, arguments);
        }
        let inner = self.inner_ty(ty);
        let choices: &[(&str, &[Ty])] = match (self.types.kind(ty), self.lang(ty)) {
            (TyKind::Int(_), _) => &[("int", &[ty])],
            (TyKind::Float(_), _) => &[("float", &[ty])],
            (TyKind::Bool, _) => &[("boolean", &[]), ("int", &[Ty::U8])],
            (TyKind::Char, _) => &[("character", &[]), ("int", &[Ty::U32])],
            (TyKind::Fn(_), _) => &[("function", &[]), ("int", &[Ty::U64])],
            (TyKind::Never, _) => &[("never", &[]), ("record", &[ty])],
            (TyKind::Str, _) => &[("text", &[]), ("items", &[Ty::U8])],
            (TyKind::Slice(_), _) => &[("items", &[inner])],
            (TyKind::Array(..), _) => &[("array", &[ty, inner])],
            (_, Some(Lang::Vec)) => &[("vec", &[inner])],
            (_, Some(Lang::Box)) => &[("boxed", &[inner])],
            _ => &[("record", &[ty])],
        };
        let found = choices.iter().find_map(|&(shape, types)| {
            Some(Callee {
                function: self.types.find_lang_fn(&format!("{}::{shape}", operation.module))?,
                types: types.into(),
            })
        });
        self.call(found.expect("std has glue for each shape that the checker admits"), arguments)
    }

    fn is_pointer(&self, ty: Ty) -> bool {
        matches!(self.types.kind(ty), TyKind::Ref(..)) || self.lang(ty) == Some(Lang::Box)
    }

    pub fn behind_pointers(&self, mut ty: Ty) -> Ty {
        while self.is_pointer(ty) {
            ty = self.inner_ty(ty);
        }
        ty
    }

    /// A value as the operations that only read see it.
    fn view(&mut self, mut value: Datum) -> Datum {
        while self.is_pointer(value.ty) {
            value = self.pointee(&value);
        }
        let ty = match (self.types.kind(value.ty), self.lang(value.ty)) {
            (_, Some(Lang::String)) => Ty::STR,
            (TyKind::Array(..), _) | (_, Some(Lang::Vec)) => self.types.slice(self.inner_ty(value.ty)),
            _ => return value,
        };
        let (start, len) = self.run(&value);
        Datum { ty, at: At::Run { start, len } }
    }

    /// Applies an operation that only reads its subjects.
    pub fn inspect(&mut self, operation: Operation, subjects: Vec<Datum>, rest: &[Datum]) -> Datum {
        let subjects: Vec<Datum> = subjects.into_iter().map(|subject| self.view(subject)).collect();
        let ty = subjects[0].ty;
        if operation.hook == "equals" && self.cx.layouts.scalar(ty).is_some() {
            return self.binary(BinaryOp::Eq, &subjects[0], &subjects[1]);
        }
        let mut arguments: Vec<Datum> = subjects.iter().map(|subject| self.lend(subject)).collect();
        arguments.extend_from_slice(rest);
        self.by_shape(operation, ty, &arguments)
    }

    pub fn compare(&mut self, op: BinaryOp, left: Datum, right: Datum) -> Datum {
        let (left, right) = (self.view(left), self.view(right));
        if self.cx.layouts.scalar(left.ty).is_some() {
            return self.binary(op, &left, &right);
        }
        match op {
            BinaryOp::Eq | BinaryOp::Ne => {
                let equal = match self.layout(left.ty).variants.iter().all(Vec::is_empty)
                    && self.is_record(left.ty)
                {
                    true => {
                        let [left, right] =
                            [left, right].map(|side| Datum::values(Ty::U64, &[self.variant_of(&side)]));
                        self.binary(BinaryOp::Eq, &left, &right)
                    }
                    false => self.inspect(Operation::EQUALS, vec![left, right], &[]),
                };
                if op == BinaryOp::Eq { equal } else { self.not(&equal) }
            }
            // Putting the lesser side first leaves "unordered", which is 2, failing both tests.
            _ => {
                let sides = if matches!(op, BinaryOp::Lt | BinaryOp::Le) {
                    vec![left, right]
                } else {
                    vec![right, left]
                };
                let (ieee, zero) = (self.number(Ty::BOOL, 1), self.number(Ty::I64, 0));
                let order = self.inspect(Operation::ORDER, sides, &[ieee]);
                self.binary(
                    if matches!(op, BinaryOp::Lt | BinaryOp::Gt) { BinaryOp::Lt } else { BinaryOp::Le },
                    &order,
                    &zero,
                )
            }
        }
    }

    fn is_record(&self, ty: Ty) -> bool {
        matches!(self.types.kind(ty), TyKind::Adt(..) | TyKind::Tuple(_))
    }

    pub fn duplicate(&mut self, value: &Datum) -> Datum {
        if self.types.is_plain(value.ty) {
            return value.clone();
        }
        if let Some(part) = self.only_field(value, "duplicate") {
            let copy = self.duplicate(&part);
            return self.build(value.ty, 0, &[copy]);
        }
        let lent = self.lend(value);
        self.by_shape(Operation::DUPLICATE, value.ty, &[lent])
    }

    /// The field of a mere wrapper, such as `String`, which needs no glue of its own.
    fn only_field(&mut self, value: &Datum, hook: &str) -> Option<Datum> {
        let single = matches!(&self.layout(value.ty).variants[..], [fields] if fields.len() == 1);
        let special = self.lang(value.ty) == Some(Lang::Box) || self.hook(value.ty, hook).is_some();
        (single && !special).then(|| self.field(value, 0, 0))
    }

    /// Calls freeing code, which never stops.
    fn call_freeing(&mut self, job: Job, arguments: &[Datum]) {
        let cleanup = self.ir.cleanup.take();
        self.call_job(job, arguments);
        self.ir.cleanup = cleanup;
    }

    fn free_by(&mut self, path: &str, ty: Ty, arguments: &[Datum]) {
        let callee = Callee { function: self.types.lang_fn(path), types: Tys::from([ty]) };
        self.call_freeing(Job::Body(callee, Mode::Freeing), arguments);
    }

    /// `run` is an address and a count.
    pub fn free_items(&mut self, item: Ty, run: &[Datum]) {
        if self.layout(item).needs_free {
            self.free_by("glue::free::items", item, run);
        }
    }

    pub fn free(&mut self, value: &Datum) {
        if !self.layout(value.ty).needs_free {
            return;
        }
        let (lent, inner) = (self.lend(value), self.inner_ty(value.ty));
        match (self.types.kind(value.ty), self.lang(value.ty)) {
            (TyKind::Array(_, len), _) => {
                let len = self.number(Ty::USIZE, *len);
                self.free_items(inner, &[lent, len]);
            }
            (_, Some(Lang::Vec)) => self.free_by("glue::free::vec", inner, &[lent]),
            (_, Some(Lang::Box)) => self.free_by("glue::free::boxed", inner, &[lent]),
            (TyKind::Adt(id, _), _) if self.cx.is_recursive(*id) => {
                self.free_by("glue::free::recursive", value.ty, &[lent])
            }
            _ => self.free_record(value),
        }
    }

    pub fn free_record(&mut self, value: &Datum) {
        if let Some(part) = self.only_field(value, "free") {
            return self.free(&part);
        }
        let job = match self.hook(value.ty, "free") {
            Some(hook) => Job::Body(hook, Mode::Freeing),
            None => Job::FreeFields(value.ty),
        };
        let lent = self.lend(value);
        self.call_freeing(job, &[lent]);
    }

    /// The body of [`Job::FreeFields`].
    pub fn free_fields(&mut self, value: &Datum) {
        let layout = self.layout(value.ty);
        let owning: Vec<usize> = (0..layout.variants.len())
            .filter(|&variant| layout.variants[variant].iter().any(|field| self.layout(field.ty).needs_free))
            .collect();
        let (variant, done) = (self.variant_of(value), self.ir.new_block(&[]));
        for (variant, block) in self.fork(variant, &owning, done) {
            self.ir.switch_to(block);
            for index in 0..layout.variants[variant].len() {
                let field = self.field(value, variant, index);
                self.free(&field);
            }
            self.ir.jump(done, &[]);
        }
        self.ir.switch_to(done);
    }

    /// Goes on to a new block for each of these variants, and for any other to `otherwise`.
    fn fork(&mut self, variant: Value, variants: &[usize], otherwise: Block) -> Vec<(usize, Block)> {
        let known = self.ir.function().bits(variant);
        let possible = variants.iter().filter(|&&index| known.is_none_or(|known| known == index as u64));
        let arms: Vec<(usize, Block)> = possible.map(|&index| (index, self.ir.new_block(&[]))).collect();
        let cases: Vec<(u64, Block)> = arms.iter().map(|&(index, block)| (index as u64, block)).collect();
        self.switch(variant, &cases, otherwise);
        arms
    }

    /// A switch in its simplest form.
    pub fn switch(&mut self, value: Value, cases: &[(u64, Block)], otherwise: Block) {
        match (self.ir.function().bits(value), cases) {
            (Some(bits), _) => {
                self.ir.jump(cases.iter().find(|case| case.0 == bits).map_or(otherwise, |case| case.1), &[])
            }
            (_, []) => self.ir.jump(otherwise, &[]),
            (_, &[(case, block)]) => {
                let case = self.ir.int(case);
                let matches = self.test(Cond::Eq, value, case);
                self.ir.branch(matches, block, otherwise);
            }
            _ => self.ir.switch(value, cases, otherwise),
        }
    }

    /// Expands `raw::each_field`.
    pub fn visit_fields(&mut self, ty: Ty, variant: &Datum, visitor: &Datum) -> Datum {
        let layout = self.layout(ty);
        let method =
            self.types.method(self.inner_ty(visitor.ty), "field").expect("a visitor has a method `field`");
        let filled: Vec<usize> =
            (0..layout.variants.len()).filter(|&index| !layout.variants[index].is_empty()).collect();
        let variant = if layout.variants.len() == 1 { self.ir.int(0) } else { self.word(variant) };
        let (stopped, finished, end) =
            (self.ir.new_block(&[]), self.ir.new_block(&[]), self.ir.new_block(&[Kind::Int]));
        for (variant, block) in self.fork(variant, &filled, finished) {
            self.ir.switch_to(block);
            for (index, field) in layout.variants[variant].iter().enumerate() {
                let name = match self.types.kind(ty) {
                    TyKind::Adt(id, _) => &self.types.variants(*id)[variant].fields[index].name,
                    _ => "",
                };
                let arguments = [
                    visitor.clone(),
                    self.number(Ty::USIZE, field.offset.into()),
                    self.number(Ty::USIZE, index as u64),
                    self.bytes(self.reference_to(Ty::STR), name.as_bytes()),
                ];
                let mut callee = method.clone();
                callee.types.push(field.ty);
                let go_on = self.call(callee, &arguments);
                let (go_on, next) = (self.word(&go_on), self.ir.new_block(&[]));
                self.ir.branch(go_on, next, stopped);
                self.ir.switch_to(next);
            }
            self.ir.jump(finished, &[]);
        }
        for (block, all) in [(stopped, 0), (finished, 1)] {
            self.ir.switch_to(block);
            let all = self.ir.int(all);
            self.ir.jump(end, &[all]);
        }
        self.ir.switch_to(end);
        Datum::values(Ty::BOOL, &self.ir.block_params(end))
    }

    /// Expands `raw::variants`.
    pub fn variant_table(&mut self, ty: Ty, table: Ty) -> Datum {
        let row = |name: &str, fields: usize, named: bool| types::Value::Fields {
            variant: 0,
            fields: [
                types::Value::Text(name.into()),
                types::Value::Int(fields as i128),
                types::Value::Bool(named),
            ]
            .into(),
        };
        let fields: Arc<[types::Value]> = match self.types.kind(ty) {
            TyKind::Adt(id, _) => (self.types.variants(*id).iter())
                .map(|variant| row(&variant.name, variant.fields.len(), variant.form == Form::Named))
                .collect(),
            kind => [row("", kind.parts().count(), false)].into(),
        };
        self.constant(table, &types::Value::Ref(Arc::new(types::Value::Fields { variant: 0, fields })))
    }
}
