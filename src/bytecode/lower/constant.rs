//! Constants, as IR values or read-only data.

use std::sync::Arc;

use super::value::{Datum, Writer};
use super::{Job, Mode};
use crate::bytecode::ir::{Constant, DataId, Kind, Pointer};
use crate::bytecode::layout::Tag;
use crate::front::deep;
use crate::front::types::{Callee, Ty, TyKind, Value};

/// The bytes of a constant, and the addresses that belong in them.
struct Image {
    bytes: Vec<u8>,
    pointers: Vec<(u32, Constant)>,
}

impl Image {
    fn put(&mut self, offset: u32, size: u32, bits: u64) {
        self.bytes[offset as usize..][..size as usize].copy_from_slice(&bits.to_le_bytes()[..size as usize]);
    }
}

pub(super) fn float_bits(ty: Ty, value: f64) -> u64 {
    if ty == Ty::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

impl Writer<'_, '_> {
    /// A `&str` or a `&[u8]`.
    pub fn bytes(&mut self, ty: Ty, bytes: &[u8]) -> Datum {
        let start = Constant::Data(self.cx.text(bytes));
        Datum::values(ty, &[self.ir.constant(Kind::Int, start), self.ir.int(bytes.len() as u64)])
    }

    pub fn function_value(&mut self, callee: Callee) -> Constant {
        let mode = if self.mode == Mode::Ordinary { Mode::Ordinary } else { Mode::Unbroken };
        Constant::Func(self.cx.request(Job::Body(callee, mode), self.ir.span).0)
    }

    pub fn constant(&mut self, ty: Ty, value: &Value) -> Datum {
        let Some(words) = self.words_of(ty, value) else {
            let data = Constant::Data(self.data(ty, value));
            return Datum::memory(ty, self.ir.constant(Kind::Int, data));
        };
        let kind = self.cx.layouts.scalar(ty).map_or(Kind::Int, |scalar| scalar.kind());
        Datum::values(ty, &words.into_iter().map(|word| self.ir.constant(kind, word)).collect::<Vec<_>>())
    }

    /// The words of a scalar or a reference.
    fn words_of(&mut self, ty: Ty, value: &Value) -> Option<Vec<Constant>> {
        let mut run =
            |bytes: &[u8]| vec![Constant::Data(self.cx.text(bytes)), Constant::Bits(bytes.len() as u64)];
        Some(match value {
            Value::Bool(value) => vec![Constant::Bits((*value).into())],
            Value::Char(value) => vec![Constant::Bits((*value).into())],
            Value::Int(value) => vec![Constant::Bits(*value as u64)],
            Value::Float(value) => vec![Constant::Bits(float_bits(ty, *value))],
            Value::Text(text) => run(text.as_bytes()),
            Value::Bytes(bytes) => run(bytes),
            Value::Fn(callee) => {
                let types = callee.types.iter().map(|&ty| self.types.instantiate(ty, &[])).collect();
                vec![self.function_value(Callee { function: callee.function, types })]
            }
            Value::Ref(target) => self.reference(self.inner_ty(ty), target),
            Value::Fields { .. } | Value::Repeat(..) => return None,
        })
    }

    fn reference(&mut self, mut ty: Ty, target: &Arc<Value>) -> Vec<Constant> {
        let len = match (self.types.kind(ty), &**target) {
            (TyKind::Slice(_), Value::Fields { fields, .. }) => Some(fields.len() as u64),
            (TyKind::Slice(_), Value::Repeat(_, count)) => Some(*count),
            _ => None,
        };
        if let Some(len) = len {
            ty = self.types.intern(TyKind::Array(self.inner_ty(ty), len));
        }
        let key = (Arc::as_ptr(target), ty);
        let data = match self.cx.constants.get(&key) {
            Some(&(data, _)) => data,
            None => self.data(ty, target),
        };
        self.cx.constants.insert(key, (data, target.clone()));
        [Constant::Data(data)].into_iter().chain(len.map(Constant::Bits)).collect()
    }

    fn data(&mut self, ty: Ty, value: &Value) -> DataId {
        let size = self.layout(ty).size;
        if self.cx.layouts.too_large.get() {
            return self.cx.text(&[]);
        }
        let mut image = Image { bytes: vec![0; size as usize], pointers: Vec::new() };
        self.draw(&mut image, 0, ty, value);
        let module = &mut self.cx.module;
        let holder = module.data.push(image.bytes);
        module.pointers.extend(image.pointers.into_iter().map(|(offset, target)| Pointer {
            holder,
            offset,
            target,
        }));
        holder
    }

    fn draw(&mut self, image: &mut Image, at: u32, ty: Ty, value: &Value) {
        let layout = self.layout(ty);
        if layout.size == 0 {
            return;
        }
        match (value, self.types.kind(ty)) {
            (Value::Repeat(item, _), &TyKind::Array(item_ty, len)) => {
                let (size, first_pointer) = (self.layout(item_ty).size, image.pointers.len());
                deep(|| self.draw(image, at, item_ty, item));
                let (first, pointers) =
                    (at as usize..(at + size) as usize, image.pointers[first_pointer..].to_vec());
                if pointers.is_empty() && image.bytes[first.clone()].iter().all(|&byte| byte == 0) {
                    return;
                }
                for step in (1..len as u32).map(|index| index * size) {
                    image.bytes.copy_within(first.clone(), (at + step) as usize);
                    image.pointers.extend(pointers.iter().map(|&(offset, target)| (offset + step, target)));
                }
            }
            (Value::Fields { fields, .. }, &TyKind::Array(item_ty, _)) => {
                let size = self.layout(item_ty).size;
                (0..)
                    .zip(fields.iter())
                    .for_each(|(index, item)| deep(|| self.draw(image, at + index * size, item_ty, item)));
            }
            (Value::Fields { variant, fields }, _) => {
                if let Tag::Number(scalar) = layout.tag {
                    image.put(at, scalar.bytes(), (*variant).into());
                }
                for (field, value) in layout.variants[*variant as usize].iter().zip(fields.iter()) {
                    deep(|| self.draw(image, at + field.offset, field.ty, value));
                }
            }
            _ => {
                let words = self.words_of(ty, value).expect("a constant has the shape of its type");
                for (piece, word) in layout.pieces.iter().flatten().zip(words) {
                    match word {
                        Constant::Bits(bits) => image.put(at + piece.offset, piece.scalar.bytes(), bits),
                        target => image.pointers.push((at + piece.offset, target)),
                    }
                }
            }
        }
    }
}
