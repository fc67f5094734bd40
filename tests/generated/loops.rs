//! Loops of the shapes that the optimiser and the native tier treat specially.

use super::program::Generator;
use super::types::{INTS, Type, USIZE};

impl Generator {
    /// Counted loops over views of a new `Vec`, whose indexes lie near its ends and now and then past them.
    pub fn sweep(&mut self) {
        let (int, [items, view, i, j, total]) = (self.pick(&INTS), [(); 5].map(|()| self.name()));
        let hot = self.repeats == 1 && self.cost < Self::BUDGET / 2 && self.chance(8);
        let (ty, least) = (Type::Int(int), if hot { 1500 } else { 4 });
        let (filler, len) = (self.expression(&ty, 1), self.expression(&Type::Int(USIZE), 1));
        self.line(format!("let mut {items}: Vec[{ty}] = Vec::filled({filler}, {least} + {len} % 7);"));
        let (part, [before, after]) = (self.pick(&["..", "1..", "..4"]), [(); 2].map(|()| self.below(3)));
        self.line(format!("let {view} = &mut {items}[{part}];"));
        self.line(format!("let mut {total}: {ty} = 1;"));
        let end = format!("{view}.len - {after}");
        let head = match self.below(4) {
            0 => format!("for {i} in ({before}..{end}).rev() {{"),
            1 => format!("for {i} in {before}..={end} - 1 {{"),
            2 => format!(
                "let mut {i}: usize = {before}; while {i} + {after} < {view}.len {{ defer {i} += {};",
                1 + self.below(2)
            ),
            _ => format!("for {i} in {before}..{end} {{"),
        };
        self.line(head);
        let inner = match self.below(if hot { 2 } else { 4 }) {
            0 => format!("{i}..={i}"),
            1 => format!("0usize..{}", 1 + self.below(3)),
            2 => format!("{before}..{i}"),
            _ => format!("{i}..{view}.len"),
        };
        self.line(format!("for {j} in {inner} {{"));
        let outer = self.scope.len();
        [&i, &j].into_iter().for_each(|counter| self.bind(counter, &Type::Int(USIZE), false));
        self.bind(&total, &ty, false);
        let times = if hot { 3000 } else { 30 };
        self.repeats *= times;
        for _ in 0..1 + self.below(2) {
            let [to, from] = [(); 2].map(|()| {
                let slack = usize::from(self.chance(self.daring / 5));
                match self.below(5) {
                    0 => format!("{i} + {}", after + slack),
                    1 => format!("{i} - {}", before + slack),
                    2 => format!("{view}.len - {} - {j}", 1 - slack),
                    3 => format!("({i} + {j}) / 2 + {slack}"),
                    _ => j.clone(),
                }
            });
            let value = self.expression(&ty, 1);
            self.line(format!("{view}[{to}] = {view}[{from}] +% {value} +% {i} as% {ty};"));
            self.line(format!("if {view}[{to}] > {total} {{ {total} +%= {view}[{from}]; }} else {{ {total} ^= {j} as% {ty}; }}"));
        }
        self.repeats /= times;
        self.scope.truncate(outer);
        self.line("}");
        self.line("}");
        self.line(format!("sys.out.println(f\"{{{total}}} {{&{items}[..4]}}\");"));
        self.bind(&total, &ty, true);
    }

    /// The same arithmetic on each element of views that may overlap.
    pub fn elementwise(&mut self) {
        let (ty, [items, to, from, i, factor]) = (self.scalar(), [(); 5].map(|()| self.name()));
        let is_float = matches!(ty, Type::Float(_));
        let (operators, convert) = if is_float {
            (&["+", "-", "*", "/"][..], "as")
        } else {
            (&["+%", "-%", "*%", "&", "|", "^"][..], "as%")
        };
        let [filler, value] = [(); 2].map(|()| self.expression(&ty, 1));
        self.line(format!("let mut {items}: Vec[{ty}] = Vec::filled({filler}, 48);"));
        self.line(format!("let {factor}: {ty} = {value};"));
        self.line(format!(
            "for {i} in 0usize..48 {{ {items}[{i}] = {items}[{i}] {} {i} {convert} {ty}; }}",
            operators[0]
        ));
        for view in [&to, &from] {
            let start = self.expression(&Type::Int(USIZE), 1);
            self.line(format!("let {view} = &mut {items}[{start} % 20..];"));
        }
        let [a, b] = [(); 2].map(|()| match self.below(5) {
            0 => factor.clone(),
            1 => format!("{to}[{i}]"),
            2 => format!("{}[{i} + {}]", self.pick(&[&to, &from]), self.below(3)),
            _ => format!("{from}[{i}]"),
        });
        let (first, second, ahead) =
            (self.pick(operators), self.pick(operators), self.pick(&["", "", " + 2"]));
        let end = if self.risk() { 40 } else { 8 + self.below(19) };
        self.line(format!(
            "for {i} in 0usize..{end} {{ {to}[{i}{ahead}] = ({a} {first} {factor}) {second} {b}; }}"
        ));
        self.line(format!("sys.out.println(f\"{{{items}}}\");"));
        self.cost += self.repeats * 200;
    }

    /// A variable that some turns keep small, and arithmetic whose checks follow from that.
    pub fn recurrence(&mut self) {
        let (int, [state, total]) = (self.pick(&INTS), [(); 2].map(|()| self.name()));
        let ty = Type::Int(int);
        let constant = |this: &mut Self| {
            int.literal(1 + ((i128::from(this.word()) % int.most()) >> this.below(int.bits as usize)))
        };
        let first = if self.chance(70) { constant(self) } else { self.expression(&ty, 1) };
        self.line(format!("let mut {state}: {ty} = {first};"));
        self.line(format!("let mut {total}: {ty} = 0;"));
        self.line("for _ in 0..9 {");
        for _ in 0..1 + self.below(2) {
            let (condition, other) = (self.condition(1), self.expression(&ty, 1));
            let next = match self.below(5) {
                0 => constant(self),
                1 => format!("({state} +% {other}) & {}", constant(self)),
                2 => format!(
                    "{state} {} 1",
                    if self.risk() { self.pick(&["+", "-"]) } else { self.pick(&["+%", "-%"]) }
                ),
                _ => format!("({state} *% {} +% {other}) % {}", constant(self), constant(self)),
            };
            self.line(format!("if {condition} || {total} % 3 == 0 {{ {state} = {next}; }}"));
        }
        let times = if self.risk() { "*" } else { "*%" };
        let (factor, divide, divisor) = (constant(self), self.pick(&["/", "%"]), constant(self));
        self.line(format!(
            "{total} +%= {state} {times} {factor} {divide} {divisor} +% {state} {divide} {divisor};"
        ));
        self.line("}");
        self.line(format!("sys.out.println(f\"{{{state}}} {{{total}}}\");"));
        self.cost += self.repeats * 100;
    }
}
