//! Random expressions and places.
//!
//! An expression moves no variable and changes none that is not plain, so it fits anywhere.

use crate::program::{Generator, Variable};
use crate::types::{INTS, Int, Type, USIZE, list};

/// A path from a variable.
pub struct Place {
    pub text: String,
    pub ty: Type,
    /// It lies in a plain variable, or behind a reference to one, so it may be lent any number of times.
    pub loose: bool,
}

impl Generator {
    /// A random part of a random variable.
    pub fn place(&mut self, writable: bool) -> Option<Place> {
        let choices: Vec<Variable> =
            self.scope.iter().filter(|variable| variable.mutable || !writable).cloned().collect();
        let Variable { text, ty, .. } = choices.get(self.below(choices.len().max(1)))?.clone();
        let mut place = Place { text, loose: ty.is_plain(), ty };
        while self.chance(70) {
            let text = &place.text;
            (place.text, place.ty) = match &place.ty {
                Type::Tuple(fields) | Type::Struct(_, fields) => {
                    let index = self.below(fields.len());
                    let prefix = if matches!(place.ty, Type::Struct(..)) { "f" } else { "" };
                    (format!("{text}.{prefix}{index}"), fields[index].clone())
                }
                Type::Array(item, len) => {
                    (format!("{text}[{}]", self.index(&len.to_string())), (**item).clone())
                }
                Type::Vec(item) => {
                    (format!("{text}[{}]", self.index(&format!("{text}.len"))), (**item).clone())
                }
                Type::Boxed(item) => (format!("(*{text})"), (**item).clone()),
                _ => break,
            };
        }
        Some(place)
    }

    /// Nearly always below `len`.
    fn index(&mut self, len: &str) -> String {
        let integers: Vec<_> =
            self.scope.iter().filter(|variable| matches!(variable.ty, Type::Int(_))).cloned().collect();
        if integers.is_empty() || self.chance(25) {
            return "0".into();
        }
        let source = self.pick(&integers).text;
        if self.risk() { format!("{source} as% usize & 3") } else { format!("{source} as% usize % {len}") }
    }

    pub fn place_where(&mut self, writable: bool, fits: impl Fn(&Place) -> bool) -> Option<Place> {
        (0..16).find_map(|_| self.place(writable).filter(&fits))
    }

    pub fn expression(&mut self, ty: &Type, depth: u32) -> String {
        self.cost += self.repeats;
        if (depth == 0 || self.chance(25))
            && self.chance(85)
            && let Some(place) = self.place_where(false, |place| place.ty == *ty)
        {
            return if ty.is_plain() { place.text } else { format!("copy_of(&{})", place.text) };
        }
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let special = match self.below(16) {
            0 | 1 => self.call(ty, depth),
            2 => {
                let (condition, then, otherwise) = (
                    self.expression(&Type::Bool, depth),
                    self.expression(ty, depth),
                    self.expression(ty, depth),
                );
                Some(format!("(if {condition} {{ {then} }} else {{ {otherwise} }})"))
            }
            3 => {
                let option = self.expression(&Type::Option(Box::new(ty.clone())), depth);
                Some(format!("or_else[{ty}]({option}, {})", self.expression(ty, depth)))
            }
            _ => None,
        };
        special.unwrap_or_else(|| match ty {
            Type::Int(int) => self.integer(*int, depth),
            Type::Float(name) => self.float(name, depth),
            Type::Bool => self.condition(depth),
            _ => self.fresh(ty, depth),
        })
    }

    /// Too many literals would leave the optimiser nothing to do but fold them.
    fn leaf(&mut self, ty: &Type) -> String {
        match (
            self.place_where(false, |place| matches!(place.ty, Type::Int(_))).filter(|_| self.chance(50)),
            ty,
        ) {
            (Some(place), Type::Int(_)) => format!("({} as% {ty})", place.text),
            (Some(place), Type::Float(_)) => format!("({} as {ty})", place.text),
            (Some(place), Type::Bool) => format!("({} & 2 == 0)", place.text),
            _ => self.fresh(ty, 0),
        }
    }

    fn expressions(&mut self, types: &[Type], depth: u32) -> Vec<String> {
        types.iter().map(|ty| self.expression(ty, depth)).collect()
    }

    /// A literal, or a value built from its parts.
    fn fresh(&mut self, ty: &Type, depth: u32) -> String {
        match ty {
            Type::Int(int) => self.int_literal(*int),
            Type::Float(name) => format!(
                "({}{name})",
                self.pick(&["0.0", "-0.0", "1.0", "-2.5", "0.1", "255.5", "3e9", "1e30", "-1e-30"])
            ),
            Type::Bool => self.chance(50).to_string(),
            Type::Text if depth > 0 => {
                let ty = self.scalar();
                format!("describe({})", self.expression(&ty, depth))
            }
            Type::Text => format!(
                "String::from({:?})",
                self.pick(&["", "a", "kola", "яд", "somewhat longer than sixteen bytes"])
            ),
            Type::Tuple(fields) => format!("({})", list(self.expressions(fields, depth))),
            Type::Array(item, len) if item.is_plain() && (*len > 4 || self.chance(30)) => {
                format!("[{}; {len}]", self.expression(item, depth))
            }
            Type::Array(item, len) => {
                format!("[{}]", list(self.expressions(&vec![(**item).clone(); *len], depth)))
            }
            Type::Vec(item) => {
                let items = vec![(**item).clone(); 1 + self.below(3)];
                format!("Vec::from([{}])", list(self.expressions(&items, depth)))
            }
            Type::Boxed(item) => format!("Box::new({})", self.expression(item, depth)),
            Type::Option(item) if self.chance(30) => format!("none[{item}]()"),
            Type::Option(item) => format!("Some({})", self.expression(item, depth)),
            Type::Struct(_, fields) => {
                let values = self.expressions(fields, depth).into_iter().enumerate();
                format!("({ty} {{ {} }})", list(values.map(|(index, value)| format!("f{index}: {value}"))))
            }
            Type::Enum(_, variants) => {
                let index = self.below(variants.len());
                format!("{ty}::{}", variant(index, self.expressions(&variants[index], depth)))
            }
        }
    }

    pub fn int_literal(&mut self, int: Int) -> String {
        let value = match self.below(8) {
            0 => int.least() + self.below(2) as i128,
            1 => int.most() - self.below(2) as i128,
            2 => 1 << self.below(int.bits as usize - 1),
            3 => int.least() + i128::from(self.word()) % (1 << int.bits),
            4 if int.signed => -(self.below(9) as i128),
            _ => self.below(12) as i128,
        };
        int.literal(value)
    }

    /// An operand within `0..=mask`, unless this is one of the rare chances to trap.
    fn small(&mut self, int: Int, mask: i128, depth: u32) -> String {
        let value = self.expression(&Type::Int(int), depth);
        match self.below(4) {
            _ if self.risk() => value,
            0 if !int.signed && mask < int.most() => format!("({value} % {})", int.literal(mask + 1)),
            1 => format!("{value}.clamp({}, {})", int.literal(0), int.literal(mask)),
            _ => format!("({value} & {})", int.literal(mask)),
        }
    }

    fn integer(&mut self, int: Int, depth: u32) -> String {
        let (ty, other) = (Type::Int(int), self.pick(&INTS));
        match self.below(16) {
            0..=3 => format!(
                "({} {} {})",
                self.expression(&ty, depth),
                self.pick(&["+%", "-%", "*%", "&", "|", "^"]),
                self.expression(&ty, depth)
            ),
            4 => format!(
                "({} + {})",
                self.small(int, int.most() >> 1, depth),
                self.small(int, int.most() >> 1, depth)
            ),
            5 => format!(
                "({} * {})",
                self.small(int, (1 << (int.bits / 2 - 1)) - 1, depth),
                self.small(int, 7, depth)
            ),
            6 => format!(
                "(({} | {}) - {})",
                self.small(int, 127, depth),
                int.literal(64),
                self.small(int, 63, depth)
            ),
            7 => {
                let divisor = match self.below(3) {
                    0 => format!("({} | {})", self.small(int, 127, depth), int.literal(1)),
                    1 if int.signed => int.literal(self.pick(&[-2, -3, -8, -128])),
                    _ if self.risk() => self.expression(&ty, depth),
                    _ => int.literal(self.pick(&[1, 2, 3, 7, 10, 16, 64, 127])),
                };
                format!("({} {} {divisor})", self.expression(&ty, depth), self.pick(&["/", "%"]))
            }
            8 => format!(
                "({} {} {})",
                self.expression(&ty, depth),
                self.pick(&["<<", ">>"]),
                self.small(other, i128::from(int.bits) - 1, depth)
            ),
            9 | 10 => format!("({} as% {ty})", self.expression(&Type::Int(other), depth)),
            11 => format!("({} as {ty})", self.small(other, int.most().min(other.most()), depth)),
            12 => {
                let float = self.pick(&["f32", "f64"]);
                let value = self.expression(&Type::Float(float), depth);
                if self.risk() {
                    format!("({value} as {ty})")
                } else {
                    format!("(tame({value} as f64) as {ty})")
                }
            }
            13 => match self.below(3) {
                0 => format!("({} as {ty})", self.condition(depth)),
                1 if int.signed => format!("(-{})", self.small(int, int.most(), depth)),
                _ => format!("(!{})", self.expression(&ty, depth)),
            },
            14 => match self.place_where(false, |place| matches!(place.ty, Type::Vec(_) | Type::Text)) {
                Some(place) => format!("({}.len as% {ty})", place.text),
                None => format!(
                    "({}.{}() as% {ty})",
                    self.expression(&Type::Int(other), depth),
                    self.pick(&["count_ones", "leading_zeros", "trailing_zeros"])
                ),
            },
            _ if self.chance(25) => {
                let (value, way) = (self.expression(&ty, depth), self.pick(&["left", "right"]));
                format!("{value}.rotate_{way}({} as% u32)", self.expression(&Type::Int(other), depth))
            }
            _ => {
                let method = self.pick(&["min", "max", "saturating_add", "saturating_sub", "saturating_mul"]);
                format!("{}.{method}({})", self.expression(&ty, depth), self.expression(&ty, depth))
            }
        }
    }

    fn float(&mut self, name: &'static str, depth: u32) -> String {
        let ty = Type::Float(name);
        match self.below(6) {
            0 | 1 => {
                let from = if self.chance(70) {
                    Type::Int(self.pick(&INTS))
                } else {
                    Type::Float(self.pick(&["f32", "f64"]))
                };
                format!("({} as {name})", self.expression(&from, depth))
            }
            2 if self.chance(30) => format!("(-{})", self.expression(&ty, depth)),
            2 => {
                format!("{}.{}()", self.expression(&ty, depth), self.pick(&["sqrt", "floor", "ceil", "abs"]))
            }
            _ => format!(
                "({} {} {})",
                self.expression(&ty, depth),
                self.pick(&["+", "-", "*", "/", "+", "*", "%"]),
                self.expression(&ty, depth)
            ),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let (ty, op) = match self.below(8) {
            0 => return format!("(!{})", self.expression(&Type::Bool, depth)),
            1 | 2 => (Type::Bool, self.pick(&["&&", "||", "^"])),
            kind => (
                if kind == 3 { self.any_type() } else { self.scalar() },
                self.pick(&["==", "!=", "<", "<=", ">", ">="]),
            ),
        };
        format!("({} {op} {})", self.expression(&ty, depth), self.expression(&ty, depth))
    }

    /// A call of an earlier function that gives this type, if one can be afforded.
    pub fn call(&mut self, ty: &Type, depth: u32) -> Option<String> {
        let affordable = |cost: usize| self.cost + self.repeats * cost < Self::BUDGET;
        let choices: Vec<_> = self
            .functions
            .iter()
            .filter(|function| function.result == *ty && affordable(function.cost))
            .cloned()
            .collect();
        let function = choices.get(self.below(choices.len().max(1)))?;
        self.cost += self.repeats * function.cost;
        let mut arguments = vec!["sys".to_string(), USIZE.literal(function.recursion as i128)];
        for (ty, lent) in &function.parameters {
            arguments.push(
                match lent.then(|| self.place_where(true, |place| place.loose && place.ty == *ty)) {
                    Some(Some(place)) => format!("&mut {}", place.text),
                    Some(None) => format!("&mut same({})", self.expression(ty, depth)),
                    None => self.expression(ty, depth),
                },
            );
        }
        let (name, arguments) = (&function.name, list(arguments));
        let may_spawn = self.repeats < 8 && function.parameters.iter().all(|(_, lent)| !lent);
        Some(match self.below(4) {
            0 if may_spawn => format!("sys.spawn({name}, {arguments}).join()"),
            1 => format!("same({name})({arguments})"),
            _ => format!("{name}({arguments})"),
        })
    }
}

/// A variant, as it is declared, built or matched.
pub fn variant<T: ToString>(index: usize, fields: Vec<T>) -> String {
    if fields.is_empty() { format!("V{index}") } else { format!("V{index}({})", list(fields)) }
}
