//! Random programs that are well typed, always end, and print all that they compute.
//!
//! Each statement has its own lines, so that a failing program can be cut down by line.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::expressions::variant;
use crate::types::{INTS, Type, USIZE, list};

pub const EFFECTS: &str = "!{io, block, alloc(heap)}";

const HELPERS: &str = "\
fn same[T](value: T) -> T { value }
fn none[T]() -> Option[T] { None }
fn copy_of[T: Data](value: &T) -> T !{alloc(heap)} { value.clone() }
fn or_else[T: Data](option: Option[T], other: T) -> T { match option { Some(value) => value, None => other } }
fn describe[T: Data](value: T) -> String !{alloc(heap)} { f\"{value}\" }
fn tame(x: f64) -> f64 { if x > -1.0 && x < 127.9 { x } else { 3.5 } }
fn relay[T: Data + Send](mut tx: Tx[T], value: T) !{io, block} { let _ = tx.send(value); tx.close(); }
fn by_channel[T: Data + Send](sys: Sys, value: T) -> T !{io, block} {
    let (tx, mut rx) = sys.chan[T](1);
    let sender = sys.spawn(relay[T], tx, value);
    let Recv::Msg(message) = rx.recv(60000) else { trap(\"lost\") };
    rx.close();
    sender.join();
    message
}
";

#[derive(Clone)]
pub struct Variable {
    /// Its name, or for a reference what it points to.
    pub text: String,
    pub ty: Type,
    pub mutable: bool,
    /// How many loops stand around its declaration, if it may be moved.
    movable_within: Option<u32>,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// After the `Sys` and the depth of recursion: each type, and whether it is lent by `&mut`.
    pub parameters: Vec<(Type, bool)>,
    pub result: Type,
    pub recursion: usize,
    pub cost: usize,
}

pub struct Generator {
    random: ChaCha8Rng,
    text: String,
    indent: usize,
    names: usize,
    /// The few types of this program, so that variables often fit what is wanted.
    types: Vec<Type>,
    /// Per thousand, how often an operation is left free to trap.
    pub daring: usize,
    pub functions: Vec<Function>,
    pub scope: Vec<Variable>,
    result: Type,
    loops: u32,
    /// How many times the code being written runs in one call.
    pub repeats: usize,
    /// Roughly how many expressions one call of this function evaluates.
    pub cost: usize,
}

pub fn generate(seed: u64) -> String {
    let mut generator = Generator {
        random: ChaCha8Rng::seed_from_u64(seed),
        text: HELPERS.into(),
        indent: 0,
        names: 0,
        types: Vec::new(),
        daring: 0,
        functions: Vec::new(),
        scope: Vec::new(),
        result: Type::Bool,
        loops: 0,
        repeats: 1,
        cost: 0,
    };
    generator.daring = generator.pick(&[0, 10, 40, 150]);
    generator.declare_types();
    // Most are small, since many small programs find more than a few large ones in the same time.
    let size = generator.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3]);
    (0..=generator.below(size + 1)).for_each(|_| generator.function(size));
    generator.main();
    generator.text
}

impl Generator {
    pub const BUDGET: usize = 10_000;

    pub fn word(&mut self) -> u64 {
        self.random.next_u64()
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound as u64) as usize
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn risk(&mut self) -> bool {
        self.below(1000) < self.daring
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn any_type(&mut self) -> Type {
        self.pick(&self.types.clone())
    }

    pub fn scalar(&mut self) -> Type {
        let scalars = self.types.iter().filter(|ty| matches!(ty, Type::Int(_) | Type::Float(_)));
        self.pick(&scalars.cloned().collect::<Vec<_>>())
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.indent -= usize::from(line.starts_with('}'));
        self.text += &format!("{}{line}\n", "    ".repeat(self.indent));
        self.indent += usize::from(
            line.trim_start_matches('}').matches('{').count()
                > line.trim_start_matches('}').matches('}').count(),
        );
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("_v{}", self.names)
    }

    pub fn bind(&mut self, text: &str, ty: &Type, mutable: bool) {
        let movable_within = (!ty.is_plain()).then_some(self.loops);
        self.scope.push(Variable { text: text.into(), ty: ty.clone(), mutable, movable_within });
    }

    fn some_types(&mut self, least: usize, most: usize) -> Vec<Type> {
        let light: Vec<Type> = self.types.iter().filter(|ty| ty.weight() <= 6).cloned().collect();
        (0..least + self.below(most - least + 1)).map(|_| self.pick(&light)).collect()
    }

    fn declare_types(&mut self) {
        self.types = (0..4).map(|_| Type::Int(self.pick(&INTS))).collect();
        let float = Type::Float(self.pick(&["f32", "f64"]));
        self.types.extend([float, Type::Bool]);
        for id in 0..self.below(7) {
            let item = Box::new(self.some_types(1, 1).remove(0));
            let ty = match self.below(10) {
                0 => Type::Text,
                1 => Type::Tuple(self.some_types(2, 3)),
                2 if item.is_plain() => Type::Array(item, self.pick(&[1, 2, 3, 4, 9, 20])),
                2 => Type::Array(item, 2),
                3 => Type::Vec(item),
                4 => Type::Boxed(item),
                5 => Type::Option(item),
                6 | 7 => {
                    let fields = self.some_types(1, 5);
                    self.line(format!(
                        "struct S{id} {{ {} }}",
                        list(fields.iter().enumerate().map(|(i, ty)| format!("f{i}: {ty}")))
                    ));
                    Type::Struct(id, fields)
                }
                _ => {
                    let variants: Vec<_> = (0..1 + self.below(4)).map(|_| self.some_types(0, 2)).collect();
                    self.line(format!(
                        "enum E{id} {{ {} }}",
                        list(variants.iter().enumerate().map(|(i, fields)| variant(i, fields.clone())))
                    ));
                    Type::Enum(id, variants)
                }
            };
            self.types.push(ty);
        }
    }

    fn function(&mut self, size: usize) {
        let (name, result) = (format!("f{}", self.functions.len()), self.any_type());
        (self.scope, self.cost, self.result) = (Vec::new(), 0, result.clone());
        self.bind("depth", &Type::Int(USIZE), false);
        let (mut parameters, mut written, mut passed_on) = (Vec::new(), String::new(), String::new());
        let shared = self.any_type();
        for _ in 0..self.below(5) {
            let (name, ty) = (self.name(), if self.chance(50) { shared.clone() } else { self.any_type() });
            let lent = ty.is_plain() && self.chance(40);
            written += &if lent { format!(", {name}: &mut {ty}") } else { format!(", mut {name}: {ty}") };
            passed_on += &if lent { format!(", {name}") } else { format!(", copy_of(&{name})") };
            self.bind(&if lent { format!("(*{name})") } else { name }, &ty, true);
            parameters.push((ty, lent));
        }
        self.line(format!("fn {name}(sys: Sys, depth: usize{written}) -> {result} {EFFECTS} {{"));
        let recursion = if self.chance(25) { 1 + self.below(4) } else { 0 };
        if recursion > 0 {
            self.line(format!(
                "if depth > 0 {{ sys.out.println(describe({name}(sys, depth - 1{passed_on}))); }}"
            ));
        }
        (0..2 + self.below(3)).for_each(|_| self.declaration());
        (0..2 + self.below(2 * size + 1)).for_each(|_| self.statement(size as u32));
        self.print(0);
        let value = self.expression(&result, 2);
        self.line(value);
        self.line("}");
        self.functions.push(Function {
            name,
            parameters,
            result,
            recursion,
            cost: self.cost * (recursion + 1),
        });
    }

    /// Runs each case in a thread that contains its trap, and shows what became of its sender.
    fn main(&mut self) {
        let functions = self.functions.clone();
        for (case, function) in functions.iter().enumerate() {
            (self.scope, self.cost) = (Vec::new(), 0);
            self.line(format!("fn case{case}(sys: Sys, tx: Tx[u8]) {EFFECTS} {{"));
            for (ty, _) in &function.parameters {
                self.declare(ty);
            }
            if let Some(call) = self.call(&function.result, 1) {
                self.line(format!("sys.out.println(describe({call}));"));
            }
            self.print(0);
            self.line("tx.close();");
            self.line("}");
        }
        self.line(format!("pub fn main(sys: Sys) {EFFECTS} {{"));
        for case in 0..functions.len() {
            self.line(format!("{{ let (tx, rx) = sys.chan[u8](1); let end = sys.isolate(case{case}, sys, tx).join(); sys.out.println(f\"{{end}} {{rx.broken()}}\"); rx.close(); }}"));
        }
        self.line("}");
    }

    /// Prints the variables from this one on.
    pub fn print(&mut self, first: usize) {
        let holes = list(self.scope.iter().skip(first).map(|variable| format!("{{{}}}", variable.text)));
        self.cost += self.repeats * 10;
        self.line(format!("sys.out.println(f\"{holes}\");"));
    }

    fn declare(&mut self, ty: &Type) {
        let (name, value) = (self.name(), self.expression(ty, 2));
        self.line(format!("let mut {name}: {ty} = {value};"));
        self.bind(&name, ty, true);
    }

    fn declaration(&mut self) {
        let ty = self.any_type();
        self.declare(&ty);
    }

    /// Writes the statements of a block in which `bindings` are visible.
    fn block(&mut self, bindings: &[(String, Type)], depth: u32) {
        let outer: Vec<String> = self.scope.iter().map(|variable| variable.text.clone()).collect();
        bindings.iter().for_each(|(name, ty)| self.bind(name, ty, false));
        (0..1 + self.below(3)).for_each(|_| self.statement(depth));
        let kept = self.scope.iter().filter(|variable| outer.contains(&variable.text)).count();
        if self.repeats < 8 && kept < self.scope.len() {
            self.print(kept);
        }
        self.scope.truncate(kept);
    }

    fn statement(&mut self, depth: u32) {
        match self.below(if depth == 0 { 12 } else { 23 }) {
            0 | 1 => self.declaration(),
            2..=6 => self.assignment(),
            7 => self.alias(),
            8 => self.move_out(),
            9 => self.change_collection(),
            10 => self.leave(),
            11 => {
                let ty = self.any_type();
                if let Some(call) = self.call(&ty, 1) {
                    self.line(format!("let _ = {call};"));
                }
            }
            12..=14 => {
                let condition = self.condition(2);
                self.line(format!("if {condition} {{"));
                self.block(&[], depth - 1);
                if self.chance(50) {
                    self.line("} else {");
                    self.block(&[], depth - 1);
                }
                self.line("}");
            }
            15 | 16 => self.repetition(depth - 1),
            17 | 18 if self.repeats < 30 => self.sweep(),
            19 if self.repeats < 30 => self.elementwise(),
            20 if self.repeats < 30 => self.recurrence(),
            _ => self.choice(depth - 1),
        }
    }

    fn assignment(&mut self) {
        let Some(place) = self.place(true) else { return };
        let op = match place.ty {
            Type::Int(_) if self.risk() => self.pick(&["+=", "-=", "*=", "/="]),
            Type::Int(_) => self.pick(&["=", "+%=", "+%=", "-%=", "*%=", "^="]),
            Type::Float(_) => self.pick(&["=", "+=", "*="]),
            _ => "=",
        };
        let value = self.expression(&place.ty, 3);
        self.line(format!("{} {op} {value};", place.text));
    }

    /// A second name for a plain place, or for one of two.
    fn alias(&mut self) {
        let Some(place) = self.place_where(true, |place| place.loose) else { return };
        let (name, mut target) = (self.name(), format!("&mut {}", place.text));
        if let Some(other) =
            self.place_where(true, |other| other.loose && other.ty == place.ty && other.text != place.text)
        {
            target = format!("if {} {{ {target} }} else {{ &mut {} }}", self.condition(1), other.text);
        }
        self.line(format!("let {name} = {target};"));
        self.bind(&format!("(*{name})"), &place.ty, true);
    }

    /// Moves a variable, which inside a branch leaves it to be freed on the other paths.
    fn move_out(&mut self) {
        let Some(index) = self.scope.iter().rposition(|variable| variable.movable_within == Some(self.loops))
        else {
            return;
        };
        let (old, name) = (self.scope.remove(index), self.name());
        let way = if self.repeats < 8 && self.chance(40) { "by_channel(sys, " } else { "same(" };
        self.line(format!("let mut {name} = {way}{});", old.text));
        self.bind(&name, &old.ty, true);
    }

    fn change_collection(&mut self) {
        let Some(place) =
            self.place_where(true, |place| matches!(place.ty, Type::Vec(_) | Type::Option(_) | Type::Text))
        else {
            return;
        };
        let (text, name) = (place.text, self.name());
        match &place.ty {
            Type::Vec(item) if self.chance(60) => {
                let value = self.expression(item, 2);
                self.line(format!(
                    "{{ let {name}: {item} = {value}; if {text}.len < 12 {{ {text}.push({name}); }} }}"
                ));
            }
            Type::Vec(_) if self.chance(50) => {
                self.line(format!("if {text}.len > 1 {{ let _ = {text}.pop(); }}"))
            }
            Type::Vec(_) => {
                let method = self.pick(&["sort", "reverse"]);
                self.line(format!("{text}.{method}();"));
            }
            Type::Text => self.line(format!("if {text}.len < 40 {{ {text}.push('é'); }}")),
            _ => self.line(format!("let _ = {text}.take();")),
        }
    }

    fn leave(&mut self) {
        let (first, second) = (self.condition(1), self.condition(1));
        let exit = match self.below(4) {
            _ if self.risk() => format!("trap(\"at line {}\")", self.text.lines().count() + 1),
            0 => format!("return {}", self.expression(&self.result.clone(), 1)),
            1 if self.loops > 0 => "break".into(),
            _ if self.loops > 0 => "continue".into(),
            _ => return self.line(format!("defer sys.out.println(\"leaving {}\");", self.names)),
        };
        self.line(format!("if {first} && {second} {{ {exit}; }}"));
    }

    fn repetition(&mut self, depth: u32) {
        let (name, int) = (self.name(), self.pick(&INTS));
        let count = if self.repeats == 1 && self.chance(30) { 100 } else { 1 + self.below(5) };
        let first = self.pick(&[0, 0, int.least(), int.most() - count as i128]);
        let (from, to) = (int.literal(first), int.literal(first + count as i128));
        let mut ty = Type::Int(int);
        let head = match (
            self.below(6),
            self.place_where(false, |place| matches!(place.ty, Type::Vec(_) | Type::Array(..))),
        ) {
            (0, _) => format!("for {name} in {from}..={to} {{"),
            (1, _) => format!("for {name} in ({from}..{to}).rev() {{"),
            (2, _) => format!("let mut {name} = {from}; while {name} < {to} {{ {name} += 1; {{"),
            (3 | 4, Some(place)) if self.repeats < 30 => {
                let (Type::Vec(item) | Type::Array(item, _)) = place.ty else {
                    unreachable!("it was chosen so")
                };
                ty = *item;
                format!("for {name} in copy_of(&{}) {{", place.text)
            }
            _ => format!("for {name} in {from}..{to} {{"),
        };
        let end = if head.contains("while") { "} }" } else { "}" };
        self.line(head);
        (self.loops, self.repeats) = (self.loops + 1, self.repeats * count);
        self.block(&[(name, ty)], depth);
        (self.loops, self.repeats) = (self.loops - 1, self.repeats / count);
        self.line(end);
    }

    fn choice(&mut self, depth: u32) {
        let sums: Vec<Type> =
            self.types.iter().filter(|ty| matches!(ty, Type::Enum(..) | Type::Option(_))).cloned().collect();
        let ty =
            if sums.is_empty() || self.chance(30) { Type::Int(self.pick(&INTS)) } else { self.pick(&sums) };
        let subject = self.expression(&ty, 2);
        let mut arms: Vec<(String, Vec<(String, Type)>)> = Vec::new();
        match &ty {
            Type::Enum(_, variants) => {
                for (index, fields) in variants.iter().enumerate() {
                    let bindings: Vec<_> = fields.iter().map(|field| (self.name(), field.clone())).collect();
                    let names = bindings.iter().map(|(name, _)| name).collect();
                    arms.push((format!("{ty}::{}", variant(index, names)), bindings));
                }
            }
            Type::Option(item) => {
                let name = self.name();
                arms = vec![
                    (format!("Some({name})"), vec![(name, (**item).clone())]),
                    ("None".into(), Vec::new()),
                ];
            }
            _ => {
                let patterns = [
                    "0".into(),
                    "1 | 7".into(),
                    "2..=5".into(),
                    format!("_ if {}", self.condition(1)),
                    "_".to_string(),
                ];
                arms.extend(patterns.map(|pattern| (pattern, Vec::new())));
            }
        }
        self.line(format!("match same({subject}) {{"));
        for (pattern, bindings) in arms {
            self.line(format!("{pattern} => {{"));
            self.block(&bindings, depth.min(1));
            self.line("}");
        }
        self.line("}");
    }
}
