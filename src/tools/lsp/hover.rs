//! What a hover shows.

use super::analysis::{Analysis, covers};
use crate::front::Span;
use crate::front::resolve::Def;
use crate::front::syntax::doc_text;
use crate::front::types::tree::Body;
use crate::front::types::{Target, Ty};
use crate::tools::doc::signature;

impl Analysis {
    /// Markdown about what is at the cursor, and where that is.
    pub fn hover(&self, cursor: Span) -> Option<(String, Span)> {
        let (code, docs, span) = match self.mention_at(cursor) {
            Some(mention) => (self.declared_as(mention.target)?, self.docs(mention.target), mention.span),
            None => {
                let body = self.body_at(cursor)?;
                let around =
                    body.exprs.iter().filter(|expr| covers(expr.span, cursor) && expr.ty != Ty::ERROR);
                let expr = around.min_by_key(|expr| expr.span.range().len())?;
                let is_small = !self.sources().text(expr.span).contains('\n');
                is_small.then(|| (self.type_in(body, expr.ty), String::new(), expr.span))?
            }
        };
        Some((format!("```kola\n{code}\n```\n\n{docs}").trim_end().into(), span))
    }

    pub fn type_in(&self, body: &Body, ty: Ty) -> String {
        self.types.display(ty, &self.types.signature(body.function).generics)
    }

    pub fn docs(&self, target: Target) -> String {
        match target {
            Target::Item(Def::Module(module)) => {
                signature::module_docs(&self.sources()[self.types.module(module).file].text)
            }
            _ => doc_text(self.sources(), self.declaration(target).and_then(|(_, docs)| docs)),
        }
    }

    fn declared_as(&self, target: Target) -> Option<String> {
        let (types, sources) = (&self.types, self.sources());
        let line = |span| signature::one_line(sources, span);
        Some(match target {
            Target::Item(def) => {
                let own = signature::of(types, sources, def);
                match def {
                    Def::Fn(function) => match types.function(function).owner {
                        Some(owner) => {
                            format!("{}\n{own}", signature::of_impl(sources, &types.impls[owner.index()]))
                        }
                        None => own,
                    },
                    Def::Variant(adt, _) => format!("{}::{own}", types.adt(adt).name()),
                    Def::Adt(id) => {
                        let adt = types.adt(id);
                        let is_std = types.module(adt.head.module).is_std;
                        let fields =
                            adt.variants.iter().flat_map(signature::fields).filter(|it| it.public || !is_std);
                        let parts: String = match adt.is_enum {
                            true => {
                                adt.variants.iter().map(|it| format!("    {},\n", line(it.span))).collect()
                            }
                            false => fields.map(|it| format!("    {},\n", line(it.span))).collect(),
                        };
                        if parts.is_empty() { own } else { format!("{own} {{\n{parts}}}") }
                    }
                    _ => own,
                }
            }
            Target::Field { adt, variant, index } => {
                line(signature::fields(&types.adt(adt).variants[variant as usize]).get(index as usize)?.span)
            }
            Target::Local(span) => {
                let body = self.body_at(span);
                match body.and_then(|body| Some((body, body.locals.iter().find(|local| local.span == span)?)))
                {
                    Some((body, local)) => {
                        let mutable = if local.mutable { "mut " } else { "" };
                        format!("{mutable}{}: {}", sources.text(span), self.type_in(body, local.ty))
                    }
                    None => sources.text(span).into(),
                }
            }
        })
    }
}
