//! What a body does, against what its row allows (§8).

use super::infer::Subrow;
use super::*;

#[derive(Clone, Copy)]
pub(super) enum Cause {
    Call(FnId),
    /// A call of a function value.
    Value,
    Syntax(&'static str),
    /// An allocation in this region parameter.
    Arena(u32),
}

pub(super) struct EffectUse {
    row: Row,
    span: Span,
    cause: Cause,
}

/// The row with its unknown part filled in.
pub(super) fn settled(row: Row, values: &[Row]) -> Row {
    union(Row { var: 0, ..row }, values[row.var as usize])
}

fn union(a: Row, b: Row) -> Row {
    Row { effects: a.effects | b.effects, params: a.params | b.params, var: 0 }
}

/// What the known part of `a` has and that of `b` has not.
fn beyond(a: Row, b: Row) -> Row {
    Row { effects: a.effects.without(b.effects), params: a.params & !b.params, var: 0 }
}

impl Checker<'_> {
    /// Notes that the code at `span` has these effects.
    pub(super) fn perform(&mut self, row: Row, span: Span, cause: Cause) {
        let Some(signature) = self.signature() else { return };
        if self.freestanding
            || !signature.exempt && (row.var != 0 || beyond(row, signature.row) != Row::default())
        {
            self.effect_uses.push(EffectUse { row, span, cause });
        }
    }

    pub(super) fn allocate_in(&mut self, region: u32, span: Span) {
        if self.signature().is_some_and(|signature| !signature.arenas.contains(&region)) {
            self.effect_uses.push(EffectUse { row: Row::default(), span, cause: Cause::Arena(region) });
        }
    }

    /// The least value of each unknown row, by its number.
    pub(super) fn solve_rows(&mut self) -> Vec<Row> {
        let subrows = std::mem::take(&mut self.infer.subrows);
        let mut values = vec![Row::default(); self.infer.row_vars as usize + 1];
        if subrows.is_empty() {
            return values;
        }
        let mut feeds = vec![Vec::new(); values.len()];
        let mut work: Vec<&Subrow> = subrows.iter().filter(|subrow| subrow.wide.var != 0).collect();
        work.iter().for_each(|&subrow| feeds[subrow.narrow.var as usize].push(subrow));
        while let Some(&Subrow { narrow, wide, .. }) = work.pop() {
            let more = beyond(settled(narrow, &values), settled(wide, &values));
            if more != Row::default() {
                values[wide.var as usize] = union(values[wide.var as usize], more);
                work.extend(&feeds[wide.var as usize]);
            }
        }
        for Subrow { narrow, wide, span } in subrows {
            let (narrow, wide) = (settled(narrow, &values), settled(wide, &values));
            if beyond(narrow, wide) != Row::default() {
                let message = format!(
                    "this function may do {}, which the type expected here does not allow",
                    self.listed(beyond(narrow, wide), &[])
                );
                let error = Diagnostic::error(8, span, message)
                    .note("a function converts to a wider row, never to a narrower one");
                let wider = self.row_text(union(narrow, wide), &[]);
                self.report(error.help(format!(
                    "give the expected type the row `{wider}`, or pass the row through with `[effect e]`"
                )));
            }
        }
        values
    }

    fn listed(&self, row: Row, arenas: &[u32]) -> String {
        format!("`{}`", self.types.row_entries(row, arenas, &self.scope.generics).join(", "))
    }

    fn row_text(&self, row: Row, arenas: &[u32]) -> String {
        format!("!{{{}}}", self.types.row_entries(row, arenas, &self.scope.generics).join(", "))
    }

    fn cause_text(&self, cause: Cause, span: Span) -> String {
        match cause {
            Cause::Call(function) => format!("the call of `{}`", self.types.function(function).name()),
            Cause::Value => format!("the call of `{}`", self.quote(span)),
            Cause::Syntax(what) => what.to_string(),
            Cause::Arena(_) => "this allocation".to_string(),
        }
    }

    /// Reports each missing effect once, where it is first needed.
    pub(super) fn check_effects(&mut self, values: &[Row]) {
        let Some((function, signature)) = self.function.zip(self.signature()) else { return };
        let mut uses = std::mem::take(&mut self.effect_uses);
        uses.sort_by_key(|used| used.span.start);
        let (mut row, mut arenas) = (signature.row, signature.arenas.clone());
        let mut errors = Vec::new();
        for EffectUse { row: needed, span, cause } in uses {
            let needed = settled(needed, values);
            let hosted = Row::of(needed.effects.without(Effects::HW));
            if self.freestanding && hosted != Row::default() {
                let message = format!(
                    "{} needs {}, which freestanding code cannot have",
                    self.cause_text(cause, span),
                    self.listed(hosted, &[])
                );
                self.report(
                    Diagnostic::error(15, span, message)
                        .note("`--freestanding` means no scheduler and no heap; regions are allowed"),
                );
                continue;
            }
            let missing = beyond(needed, row);
            let region = match cause {
                Cause::Arena(region) if !arenas.contains(&region) => vec![region],
                _ if missing == Row::default() || signature.exempt => continue,
                _ => Vec::new(),
            };
            let name = self.types.function(function).name();
            let message = format!(
                "{} needs {}, which `{name}` does not declare",
                self.cause_text(cause, span),
                self.listed(missing, &region)
            );
            errors.push(Diagnostic::error(8, span, message));
            row = union(row, missing);
            arenas.extend(region);
        }
        let ast = &self.types.function(function).ast;
        for error in errors {
            let text = self.row_text(row, &arenas);
            let (label, at, replacement) = match &ast.row {
                Some(written) => ((written.span, "its row"), written.span, text.clone()),
                None => {
                    // A row just after a function type would be that type's.
                    let is_bare_function = |result: &&ast::Type| {
                        matches!(result.kind, ast::TypeKind::Fn { .. })
                            && result.span.end == ast.signature.end
                    };
                    let (at, kept) = match ast.result.as_ref().filter(is_bare_function) {
                        Some(result) => (result.span, format!("({})", self.types.sources.text(result.span))),
                        None => (ast.signature.after(), String::new()),
                    };
                    ((ast.name.span, "it has no row, which means `!{}`"), at, format!("{kept} {text}"))
                }
            };
            self.report(error.label(label.0, label.1).help(format!("write the row `{text}`")).fix(
                format!("Write the row `{text}`"),
                at,
                replacement,
            ));
        }
    }
}
