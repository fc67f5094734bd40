//! The `extern fn`s of `std/raw.kl` that are expanded in place.

use super::glue::Operation;
use super::value::{At, Datum, Writer};
use crate::bytecode::ir::{IntOp, Kind, Op, Scalar, UnaryOp, Values};
use crate::front::types::{Class, Lang, Ty, TyKind};

impl Writer<'_, '_> {
    /// Gives `None` if the name is that of a built-in instead.
    pub fn intrinsic(&mut self, name: &str, types: &[Ty], arguments: &[Datum], result: Ty) -> Option<Datum> {
        if let Some(fact) = self.fact(name, types) {
            return Some(self.number(result, fact));
        }
        (self.on_memory(name, types, arguments, result))
            .or_else(|| self.on_numbers(name, arguments, result))
            .or_else(|| self.on_structure(name, types, arguments, result))
    }

    fn fact(&mut self, name: &str, types: &[Ty]) -> Option<u64> {
        let ty = *types.first()?;
        let kind = self.types.kind(ty);
        let holds = match name {
            "size_of" => return Some(self.layout(ty).size.into()),
            "type_id" => return Some(ty.index() as u64),
            "array_len" => return Some(if let TyKind::Array(_, len) = kind { *len } else { 0 }),
            "same_type" => ty == types[1],
            "needs_free" => self.layout(ty).needs_free,
            "is_resource" => self.types.class(ty) == Class::Resource,
            "is_plain" => self.types.is_plain(ty),
            "is_signed" => self
                .cx
                .layouts
                .scalar(ty)
                .is_some_and(|scalar| scalar.is_signed() || scalar.kind() != Kind::Int),
            "is_enum" => matches!(kind, TyKind::Adt(id, _) if self.types.adt(*id).is_enum),
            "is_struct" => matches!(kind, TyKind::Adt(id, _) if !self.types.adt(*id).is_enum),
            "is_option" => self.lang(ty) == Some(Lang::Option),
            "is_bits" => matches!(kind, TyKind::Int(_) | TyKind::Bool | TyKind::Char),
            "is_number" => {
                matches!(self.types.kind(self.behind_pointers(ty)), TyKind::Int(_) | TyKind::Float(_))
            }
            "is_text" => {
                let ty = self.behind_pointers(ty);
                ty == Ty::STR || self.lang(ty) == Some(Lang::String)
            }
            "holds_float" => self.cx.reaches([ty], |kind| matches!(kind, TyKind::Float(_))),
            _ => return None,
        };
        Some(holds.into())
    }

    fn words(&mut self, arguments: &[Datum]) -> Values {
        arguments.iter().flat_map(|argument| self.read(argument)).collect()
    }

    fn on_memory(&mut self, name: &str, types: &[Ty], arguments: &[Datum], result: Ty) -> Option<Datum> {
        let mut words = Values::new();
        match name {
            "address" | "inside" | "lend" | "lend_mut" | "slice" | "slice_mut" | "text" | "bytes"
            | "code_of" => {
                words = self.words(arguments);
            }
            "items" => words.push(self.word(&arguments[0])),
            "transmute" => return Some(self.reinterpret(&arguments[0], result)),
            "uninit" => return Some(self.temporary(result)),
            "read" => return Some(self.pointee(&arguments[0])),
            "write" => {
                let place = self.pointee(&arguments[0]);
                self.store(&place, &arguments[1]);
            }
            "offset" => {
                let given = self.words(arguments);
                words.push(self.advance(given[0], types[0], given[1]));
            }
            "copy" => {
                let given = self.words(arguments);
                let bytes = self.bytes_of(types[0], given[2]);
                self.ir.emit(Op::Copy, &[given[1], given[0], bytes], &[]);
            }
            "alloc" => {
                let given = self.words(arguments);
                words = self.ir.emit(Op::Alloc, &given, &[Kind::Int]);
            }
            "dealloc" => {
                let given = self.words(arguments);
                self.ir.emit(Op::Free, &given, &[]);
            }
            "forget" => {}
            "apply" => {
                let count = self.layout(arguments[1].ty).variants[0].len();
                let fields: Vec<Datum> =
                    (0..count).map(|index| self.field(&arguments[1], 0, index)).collect();
                return Some(self.call_value(&arguments[0], &fields));
            }
            _ => return None,
        }
        Some(Datum { ty: result, at: At::Values(words) })
    }

    fn on_numbers(&mut self, name: &str, arguments: &[Datum], result: Ty) -> Option<Datum> {
        let op = match name {
            "overflowing_add" => return Some(self.overflowing(IntOp::Add, arguments, result)),
            "overflowing_sub" => return Some(self.overflowing(IntOp::Sub, arguments, result)),
            "overflowing_mul" => return Some(self.overflowing(IntOp::Mul, arguments, result)),
            "mul_high" => Op::Int(IntOp::MulHigh, Scalar::U64),
            "rotate_left" => Op::Int(IntOp::Rotate, self.scalar(result)),
            "count_ones" => Op::Unary(UnaryOp::CountOnes),
            "leading_zeros" => Op::Unary(UnaryOp::LeadingZeros),
            "trailing_zeros" => Op::Unary(UnaryOp::TrailingZeros),
            "swap_bytes" => Op::Unary(UnaryOp::SwapBytes),
            "sqrt" => Op::Unary(UnaryOp::Sqrt),
            "floor" => Op::Unary(UnaryOp::Floor),
            "ceil" => Op::Unary(UnaryOp::Ceil),
            "truncate" => Op::Unary(UnaryOp::Truncate),
            "float_abs" => Op::Unary(UnaryOp::Abs),
            _ => return None,
        };
        let (words, kind) = (self.words(arguments), self.scalar(result).kind());
        Some(Datum::values(result, &[self.ir.value(op, &words, kind)]))
    }

    fn overflowing(&mut self, op: IntOp, arguments: &[Datum], result: Ty) -> Datum {
        let (scalar, words) = (self.scalar(arguments[0].ty), self.words(arguments));
        let both =
            [Op::Int(op, scalar), Op::Overflows(op, scalar)].map(|op| self.ir.value(op, &words, Kind::Int));
        Datum::values(result, &both)
    }

    fn on_structure(&mut self, name: &str, types: &[Ty], arguments: &[Datum], result: Ty) -> Option<Datum> {
        let operation = match name {
            "equals" => Operation::EQUALS,
            "order" => Operation::ORDER,
            "digest" => Operation::DIGEST,
            "format" => Operation::FORMAT,
            "encode" => Operation::ENCODE,
            _ => return self.on_parts(name, types, arguments, result),
        };
        let subjects = arguments[..operation.subjects].iter().map(|lent| self.pointee(lent)).collect();
        Some(self.inspect(operation, subjects, &arguments[operation.subjects..]))
    }

    fn on_parts(&mut self, name: &str, types: &[Ty], arguments: &[Datum], result: Ty) -> Option<Datum> {
        match name {
            "duplicate" => {
                let value = self.pointee(&arguments[0]);
                return Some(self.duplicate(&value));
            }
            "decode" => return Some(self.by_shape(Operation::DECODE, types[0], arguments)),
            "variants" => return Some(self.variant_table(types[0], result)),
            "variant_of" => {
                let value = self.pointee(&arguments[0]);
                return Some(Datum::values(result, &[self.variant_of(&value)]));
            }
            "each_field" => return Some(self.visit_fields(types[0], &arguments[0], &arguments[1])),
            "trail" => return Some(Datum::values(result, &[self.trail])),
            "set_variant" => {
                let (value, variant) = (self.pointee(&arguments[0]), self.word(&arguments[1]));
                self.set_variant(&value, variant);
            }
            "free_at" => self.free_items(types[0], arguments),
            "free_one" => {
                let value = self.pointee(&arguments[0]);
                self.free(&value);
            }
            "free_fields" => {
                let (value, trail) = (self.pointee(&arguments[0]), self.word(&arguments[1]));
                let own = std::mem::replace(&mut self.trail, trail);
                self.free_record(&value);
                self.trail = own;
            }
            _ => return None,
        }
        Some(Datum::unit())
    }
}
