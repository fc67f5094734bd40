//! Constants and array lengths, worked out at compile time.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::sync::Arc;

use super::tree::{BinaryOp, Expr, ExprId, ExprKind, UnaryOp};
use super::written::{Elided, Reader, Scope};
use super::*;
use crate::front::deep;
use crate::front::syntax::ast;

type Outcome = Result<Value, Box<Diagnostic>>;

impl Types {
    /// A constant's type and value, or `None` if it has a mistake. A cycle is reported at `used_at`.
    pub fn constant(&self, id: ConstId, used_at: Span) -> Option<&(Ty, Arc<Value>)> {
        let constant = &self.consts[id.index()];
        let (started, cell) = &self.declared.constants[id.index()];
        if started.replace(true) && cell.get().is_none() {
            self.report(Diagnostic::error(
                1,
                used_at,
                format!("the constant `{}` depends on itself", constant.head.name.name),
            ));
            return None;
        }
        let evaluate = || {
            let mut scope = Scope::new(constant.head.module);
            scope.self_ty =
                constant.owner.map(|owner| self.impl_ty(owner)).filter(|&ty| !self.has_params(ty));
            let written = &constant.ast.ty;
            let ty = Reader::new(self, &mut scope, Elided::Is(Region::Static)).ty(written);
            if !self.is_plain(ty) {
                let message =
                    format!("a constant is plain data, and `{}` is not", self.display(ty, &scope.generics));
                let help = if self.is_lang(ty, Lang::String) {
                    "write `&str`"
                } else {
                    "use an array, or a function that builds the value"
                };
                self.report(Diagnostic::error(1, written.span, message).help(help));
                return None;
            }
            Some((ty, Arc::new(self.evaluate(scope, &constant.ast.value, ty)?)))
        };
        declare::once(cell, evaluate).as_ref()
    }

    pub(super) fn array_len(&self, module: ModuleId, owner: Option<Ty>, len: &ast::Expr) -> Option<u64> {
        if let ast::ExprKind::Literal(ast::Literal::Int(len, None | Some(IntTy::Usize))) = len.kind {
            return Some(len);
        }
        if !self.declared.lengths_under_way.borrow_mut().insert(len.span) {
            self.report(Diagnostic::error(3, len.span, "this length depends on itself"));
            return None;
        }
        let scope = Scope { self_ty: owner, ..Scope::new(module) };
        let value = self.evaluate(scope, len, Ty::USIZE);
        self.declared.lengths_under_way.borrow_mut().remove(&len.span);
        if let Some(Value::Int(len)) = value { Some(len as u64) } else { None }
    }

    fn evaluate(&self, scope: Scope, written: &ast::Expr, ty: Ty) -> Option<Value> {
        let (exprs, root) = self.check_constant(scope, written, ty)?;
        Evaluator { types: self, exprs: &exprs }.value(root).map_err(|error| self.report(*error)).ok()
    }
}

struct Evaluator<'a> {
    types: &'a Types,
    exprs: &'a [Expr],
}

fn trap(span: Span, why: &str) -> Box<Diagnostic> {
    Diagnostic::error(4, span, format!("this constant cannot be worked out: {why}")).into()
}

fn not_constant(span: Span) -> Box<Diagnostic> {
    let error = Diagnostic::error(1, span, "a constant is made of literals, operators and other constants");
    error.help("compute this value in a function instead").into()
}

impl Evaluator<'_> {
    fn value(&self, expr: ExprId) -> Outcome {
        deep(|| self.compute(&self.exprs[expr.index()]))
    }

    fn holds(&self, expr: ExprId) -> Result<bool, Box<Diagnostic>> {
        Ok(self.value(expr)? == Value::Bool(true))
    }

    fn compute(&self, expr: &Expr) -> Outcome {
        let (ty, span) = (self.types.kind(expr.ty), expr.span);
        Ok(match &expr.kind {
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Block { stmts, tail: Some(tail) } if stmts.is_empty() => self.value(*tail)?,
            ExprKind::Tuple(items) | ExprKind::Array(items) => Value::Fields {
                variant: 0,
                fields: items.iter().map(|&item| self.value(item)).collect::<Result<_, _>>()?,
            },
            ExprKind::Repeat(item) if let TyKind::Array(_, len) = ty => {
                Value::Repeat(Arc::new(self.value(*item)?), *len)
            }
            ExprKind::Construct { variant, fields, base } => {
                let mut values = match base.map(|base| self.value(base)).transpose()? {
                    Some(Value::Fields { fields, .. }) => fields.to_vec(),
                    _ => vec![Value::Bool(false); fields.len()],
                };
                for &(index, field) in fields {
                    values[index as usize] = self.value(field)?;
                }
                Value::Fields { variant: *variant, fields: values.into() }
            }
            ExprKind::Ref { mutability: Mutability::Mutable, .. } => {
                return Err(Diagnostic::error(6, span, "a constant holds no `&mut`").into());
            }
            // Text and bytes stand both for the view and for what it points to.
            ExprKind::Ref { place, .. } => {
                match (self.value(*place)?, self.types.kind(self.exprs[place.index()].ty)) {
                    (view @ (Value::Text(_) | Value::Bytes(_)), TyKind::Str | TyKind::Slice(_)) => view,
                    (value, _) => Value::Ref(Arc::new(value)),
                }
            }
            ExprKind::Deref(pointer) => match self.value(*pointer)? {
                Value::Ref(value) => (*value).clone(),
                view => view,
            },
            ExprKind::Contents(whole) => match self.value(*whole)? {
                Value::Text(text) => Value::Bytes(text.as_bytes().into()),
                items => items,
            },
            ExprKind::Field { base, index } => {
                part(&self.value(*base)?, *index as usize).ok_or_else(|| not_constant(span))?
            }
            ExprKind::Index { base, index } => {
                let Value::Int(index) = self.value(*index)? else { return Err(not_constant(span)) };
                part(&self.value(*base)?, index as usize).ok_or_else(|| trap(span, "index out of bounds"))?
            }
            ExprKind::Len(whole) => Value::Int(match self.value(*whole)? {
                Value::Text(text) => text.len() as i128,
                Value::Bytes(bytes) => bytes.len() as i128,
                Value::Fields { fields, .. } => fields.len() as i128,
                Value::Repeat(_, len) => len.into(),
                _ => return Err(not_constant(span)),
            }),
            ExprKind::And(left, right) => Value::Bool(self.holds(*left)? && self.holds(*right)?),
            ExprKind::Or(left, right) => Value::Bool(self.holds(*left)? || self.holds(*right)?),
            ExprKind::If { condition, then, otherwise: Some(otherwise) } => {
                self.value(if self.holds(*condition)? { *then } else { *otherwise })?
            }
            ExprKind::Unary(op, operand) => match (op, self.value(*operand)?, ty) {
                (UnaryOp::Neg, Value::Float(value), _) => Value::Float(-value),
                (UnaryOp::Neg, Value::Int(value), TyKind::Int(int)) => checked(*int, Some(-value), span)?,
                (UnaryOp::Not, Value::Int(value), TyKind::Int(int)) => Value::Int(int.wrap(!value)),
                (_, value, _) => Value::Bool(value == Value::Bool(false)),
            },
            ExprKind::Binary(op, left, right) => {
                binary(*op, self.value(*left)?, self.value(*right)?, ty, span)?
            }
            // Functions are ordered by numbers that only the compiled program has.
            &ExprKind::Compare(op, left, right)
                if matches!(op, BinaryOp::Eq | BinaryOp::Ne)
                    || !self.types.holds_function(self.exprs[left.index()].ty) =>
            {
                binary(op, self.value(left)?, self.value(right)?, ty, span)?
            }
            ExprKind::Cast { value, wrapping } => cast(self.value(*value)?, ty, *wrapping, span)?,
            _ => return Err(not_constant(span)),
        })
    }
}

fn checked(int: IntTy, value: Option<i128>, span: Span) -> Outcome {
    value
        .filter(|&value| int.holds(value))
        .map(Value::Int)
        .ok_or_else(|| trap(span, &format!("overflow in `{}`", int.name())))
}

fn rounded(value: f64, ty: &TyKind) -> Value {
    Value::Float(if *ty == TyKind::Float(FloatTy::F32) { f64::from(value as f32) } else { value })
}

/// A field or an item.
fn part(whole: &Value, index: usize) -> Option<Value> {
    match whole {
        Value::Fields { fields, .. } => fields.get(index).cloned(),
        Value::Repeat(item, len) => ((index as u64) < *len).then(|| (**item).clone()),
        Value::Bytes(bytes) => bytes.get(index).map(|&byte| Value::Int(byte.into())),
        _ => None,
    }
}

/// As the operators compare two values of one type, however each is written.
fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => a.partial_cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Char(a), Value::Char(b)) => a.partial_cmp(b),
        (Value::Bool(a), Value::Bool(b)) => a.partial_cmp(b),
        (Value::Text(a), Value::Text(b)) => a.partial_cmp(b),
        (Value::Fn(a), Value::Fn(b)) => (a == b).then_some(Equal),
        (Value::Ref(a), _) => deep(|| order(a, right)),
        (_, Value::Ref(b)) => deep(|| order(left, b)),
        (Value::Fields { variant: a, .. }, Value::Fields { variant: b, .. }) if a != b => a.partial_cmp(b),
        (Value::Repeat(a, own @ 1..), Value::Repeat(b, other @ 1..)) => {
            Some(order(a, b)?.then(own.cmp(other)))
        }
        _ => {
            let mut index = 0;
            loop {
                match (part(left, index), part(right, index)) {
                    (Some(a), Some(b)) => match deep(|| order(&a, &b))? {
                        Equal => index += 1,
                        unequal => return Some(unequal),
                    },
                    (a, b) => return a.is_some().partial_cmp(&b.is_some()),
                }
            }
        }
    }
}

fn binary(op: BinaryOp, left: Value, right: Value, ty: &TyKind, span: Span) -> Outcome {
    use BinaryOp::*;
    let order = order(&left, &right);
    Ok(match (op, left, right, ty) {
        (Eq, ..) => Value::Bool(order == Some(Equal)),
        (Ne, ..) => Value::Bool(order != Some(Equal)),
        (Lt, ..) => Value::Bool(order == Some(Less)),
        (Le, ..) => Value::Bool(matches!(order, Some(Less | Equal))),
        (Gt, ..) => Value::Bool(order == Some(Greater)),
        (Ge, ..) => Value::Bool(matches!(order, Some(Greater | Equal))),
        (BitAnd, Value::Bool(a), Value::Bool(b), _) => Value::Bool(a & b),
        (BitOr, Value::Bool(a), Value::Bool(b), _) => Value::Bool(a | b),
        (BitXor, Value::Bool(a), Value::Bool(b), _) => Value::Bool(a ^ b),
        (Add, Value::Float(a), Value::Float(b), _) => rounded(a + b, ty),
        (Sub, Value::Float(a), Value::Float(b), _) => rounded(a - b, ty),
        (Mul, Value::Float(a), Value::Float(b), _) => rounded(a * b, ty),
        (Div, Value::Float(a), Value::Float(b), _) => rounded(a / b, ty),
        (Rem, Value::Float(a), Value::Float(b), _) => rounded(a % b, ty),
        (Div | Rem, _, Value::Int(0), _) => return Err(trap(span, "division by zero")),
        (_, Value::Int(a), Value::Int(b), &TyKind::Int(int)) => {
            let shift = Some(b).filter(|count| (0..int.bits().into()).contains(count));
            let value = match op {
                Add => Some(a + b),
                Sub => Some(a - b),
                Mul => a.checked_mul(b),
                Div => Some(a / b),
                Rem => int.holds(a / b).then_some(a % b),
                WrappingAdd => Some(int.wrap(a + b)),
                WrappingSub => Some(int.wrap(a - b)),
                WrappingMul => Some(int.wrap(a.wrapping_mul(b))),
                BitAnd => Some(a & b),
                BitOr => Some(a | b),
                BitXor => Some(a ^ b),
                Shl => shift.map(|count| int.wrap(a << count)),
                _ => shift.map(|count| a >> count),
            };
            checked(int, value, span)?
        }
        _ => return Err(not_constant(span)),
    })
}

fn cast(value: Value, to: &TyKind, wrapping: bool, span: Span) -> Outcome {
    Ok(match (value, to) {
        (Value::Int(value), TyKind::Int(int)) if wrapping => Value::Int(int.wrap(value)),
        (Value::Int(value), TyKind::Int(int)) => checked(*int, Some(value), span)?,
        (Value::Float(value), TyKind::Int(int)) => {
            checked(*int, (!value.is_nan()).then_some(value as i128), span)?
        }
        (Value::Char(value), TyKind::Int(int)) => checked(*int, Some(u32::from(value).into()), span)?,
        (Value::Bool(value), TyKind::Int(_)) => Value::Int(value.into()),
        (Value::Int(value), TyKind::Char) => Value::Char(char::from(value as u8)),
        (Value::Int(value), TyKind::Float(FloatTy::F32)) => Value::Float(f64::from(value as f32)),
        (Value::Int(value), _) => Value::Float(value as f64),
        (Value::Float(value), _) => rounded(value, to),
        (same, _) => same,
    })
}
