//! How arguments and results travel.
//!
//! A small value goes as its pieces and any other by address, to be copied by the callee before it
//! does anything else. A result too big for registers is written, just before the return, through
//! a first hidden argument. Freeing code takes its trail last.

use smallvec::SmallVec;

use super::value::{At, Datum, Writer};
use super::{Job, Lowering, Mode};
use crate::bytecode::ir::{
    self, Builder, Extern, FuncId, Kind, MAX_PARAMS, MAX_RESULTS, Op, Origin, Value, Values,
};
use crate::bytecode::layout::Layouts;
use crate::front::types::{Callee, Ty, TyKind, Tys};

type Kinds = SmallVec<Kind, 8>;

/// How a function of these types is called.
pub(super) struct Convention {
    params: Tys,
    result: Ty,
    /// For each parameter, the registers that it takes; `None` if it goes by address.
    by_value: Vec<Option<Kinds>>,
    /// The parameters from this one on are in one block of memory, since registers ran out.
    overflow: usize,
    results: Option<Kinds>,
    trail: bool,
}

impl Convention {
    pub fn new(layouts: &Layouts, params: Tys, result: Ty, mode: Mode) -> Convention {
        let kinds = |ty| {
            Some(layouts.of(ty).pieces.as_ref()?.iter().map(|piece| piece.scalar.kind()).collect::<Kinds>())
        };
        let by_value: Vec<_> = params.iter().map(|&ty| kinds(ty)).collect();
        // The result's address, the block, the trail and an indirect callee may each need a word.
        let mut words = 4;
        let fitting = by_value.iter().take_while(|kinds| {
            words += kinds.as_ref().map_or(1, Kinds::len);
            words <= MAX_PARAMS
        });
        let overflow = fitting.count();
        let results = kinds(result).filter(|kinds| kinds.len() <= MAX_RESULTS);
        Convention { params, result, by_value, overflow, results, trail: mode == Mode::Freeing }
    }

    fn words(&self) -> Kinds {
        let mut words = Kinds::new();
        words.extend(self.results.is_none().then_some(Kind::Int));
        for kinds in &self.by_value[..self.overflow] {
            words.extend_from_slice_copy(kinds.as_deref().unwrap_or(&[Kind::Int]));
        }
        words.extend((self.overflow < self.params.len()).then_some(Kind::Int));
        words.extend(self.trail.then_some(Kind::Int));
        words
    }
}

impl<'a, 't> Writer<'a, 't> {
    /// Starts a function, and gives its arguments.
    pub fn open(
        cx: &'a mut Lowering<'t>,
        id: FuncId,
        name: String,
        origin: Origin,
        mode: Mode,
        how: &Convention,
    ) -> (Self, Vec<Datum>) {
        let mut ir = Builder::new(id, name, origin, &how.words(), how.results.as_deref().unwrap_or_default());
        let mut words = ir.block_params(ir::Function::ENTRY).into_iter();
        let mut next = || words.next().expect("the convention counted this word");
        let result_address = how.results.is_none().then(&mut next);
        let mut arguments: Vec<Datum> = (how.params.iter().zip(&how.by_value).take(how.overflow))
            .map(|(&ty, kinds)| match kinds {
                Some(kinds) => Datum { ty, at: At::Values(kinds.iter().map(|_| next()).collect()) },
                None => Datum::memory(ty, next()),
            })
            .collect();
        let block = (how.overflow < how.params.len()).then(&mut next);
        let trail = if how.trail { next() } else { ir.int(0) };
        let mut writer = Writer { types: cx.types, cx, ir, mode, trail, result_address };
        if let Some(block) = block {
            let block = Datum::memory(writer.overflow_ty(how), block);
            arguments
                .extend((0..how.params.len() - how.overflow).map(|index| writer.field(&block, 0, index)));
        }
        (writer, arguments)
    }

    fn overflow_ty(&self, how: &Convention) -> Ty {
        self.types.tuple(&how.params[how.overflow..])
    }

    pub fn give_back(&mut self, result: &Datum) {
        let mut words = Values::new();
        match self.result_address {
            Some(address) => self.store(&Datum::memory(result.ty, address), result),
            None => words = self.read(result),
        }
        self.ir.ret(&words);
    }

    /// Arguments beyond the convention's parameters are dropped, so glue takes only those it needs.
    fn invoke(&mut self, op: Op, function: Option<Value>, how: &Convention, arguments: &[Datum]) -> Datum {
        let mut words: Values = function.into_iter().collect();
        let result = how.results.is_none().then(|| self.temporary(how.result));
        words.extend(result.as_ref().map(|result| self.address(result)));
        for ((argument, &ty), kinds) in
            arguments.iter().zip(&how.params).zip(&how.by_value).take(how.overflow)
        {
            let argument = if argument.ty == Ty::NEVER { &self.anything(ty) } else { argument };
            match kinds {
                Some(_) => words.extend(self.read(argument)),
                None => words.push(self.address(argument)),
            }
        }
        if how.overflow < how.params.len() {
            let block = self.temporary(self.overflow_ty(how));
            self.build_in(&block, 0, &arguments[how.overflow..]);
            words.push(self.address(&block));
        }
        words.extend(how.trail.then_some(self.trail));
        let results = self.ir.emit(op, &words, how.results.as_deref().unwrap_or_default());
        result.unwrap_or(Datum { ty: how.result, at: At::Values(results) })
    }

    pub fn call_job(&mut self, job: Job, arguments: &[Datum]) -> Datum {
        let (id, how) = self.cx.request(job, self.ir.span);
        self.invoke(Op::Call(id), None, &how, arguments)
    }

    pub fn call(&mut self, callee: Callee, arguments: &[Datum]) -> Datum {
        let function = self.types.function(callee.function);
        if !function.is_extern() {
            let mode = if self.mode == Mode::Freeing { Mode::Freeing } else { Mode::Ordinary };
            return self.call_job(Job::Body(callee, mode), arguments);
        }
        let result = self.types.instantiate(self.types.signature(callee.function).result, &callee.types);
        let is_raw = self.cx.module_path(callee.function) == "std::raw";
        let expanded =
            is_raw.then(|| self.intrinsic(function.name(), &callee.types, arguments, result)).flatten();
        expanded.unwrap_or_else(|| self.call_builtin(function.name(), arguments, result))
    }

    /// Calls a function of std by its path.
    pub fn call_std(&mut self, path: &str, types: &[Ty], arguments: &[Datum]) -> Datum {
        self.call(Callee { function: self.types.lang_fn(path), types: types.into() }, arguments)
    }

    pub fn call_value(&mut self, function: &Datum, arguments: &[Datum]) -> Datum {
        let TyKind::Fn(ty) = self.types.kind(function.ty) else { unreachable!("only functions are called") };
        let how = Convention::new(&self.cx.layouts, ty.params.clone(), ty.result, Mode::Ordinary);
        let function = self.word(function);
        self.invoke(Op::CallIndirect, Some(function), &how, arguments)
    }

    /// Whether a built-in sees this as one word although it is several pieces, or part of one.
    fn is_packed(&self, ty: Ty) -> bool {
        let layout = self.layout(ty);
        (1..=8).contains(&layout.size) && layout.pieces.as_ref().is_some_and(|pieces| pieces.len() > 1)
    }

    pub fn call_builtin(&mut self, name: &str, arguments: &[Datum], result: Ty) -> Datum {
        let mut words = Values::new();
        for argument in arguments {
            let argument =
                if self.is_packed(argument.ty) { &self.reinterpret(argument, Ty::U64) } else { argument };
            words.extend(self.read(argument));
        }
        let is_tuple = matches!(self.types.kind(result), TyKind::Tuple(_));
        let parts: Tys =
            if is_tuple { self.types.kind(result).parts().collect() } else { [result][..].into() };
        let sent: Tys = parts.iter().map(|&ty| if self.is_packed(ty) { Ty::U64 } else { ty }).collect();
        let layouts: Vec<_> = sent.iter().map(|&ty| self.layout(ty)).collect();
        let kinds: Kinds = layouts
            .iter()
            .flat_map(|layout| layout.pieces.iter().flatten())
            .map(|piece| piece.scalar.kind())
            .collect();
        let id = self.cx.builtin(Extern { name: name.into(), params: words.len(), results: kinds.len() });
        let mut results = self.ir.emit(Op::Builtin(id), &words, &kinds).into_iter();
        let mut parts: Vec<Datum> = (parts.iter().zip(sent).zip(layouts))
            .map(|((&ty, sent), layout)| {
                let values =
                    results.by_ref().take(layout.pieces.as_ref().map_or(0, |pieces| pieces.len())).collect();
                let part = Datum { ty: sent, at: At::Values(values) };
                if sent == ty { part } else { self.reinterpret(&part, ty) }
            })
            .collect();
        if is_tuple { self.build(result, 0, &parts) } else { parts.remove(0) }
    }
}
