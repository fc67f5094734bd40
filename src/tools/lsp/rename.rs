//! Renaming, which is refused when it would change what the program means.

use std::path::Path;

use super::analysis::Analysis;
use super::workspace::{Buffer, Buffers};
use crate::front::Span;
use crate::front::resolve::Def;
use crate::front::syntax::lexer;
use crate::front::syntax::token::Kind;
use crate::front::types::{Mention, Target};

/// In the order of their places.
pub type Edits = Vec<(Span, String)>;

impl Analysis {
    pub fn renamable(&self, cursor: Span) -> Result<Mention, String> {
        let mention = self.mention_at(cursor).ok_or("there is no name here")?;
        let name = self.sources().text(mention.span);
        let declared = self.declaration(mention.target).map(|(span, _)| span);
        // The `b` of `use a as b` is the user's own, whatever `a` is.
        let imports = self.module(cursor.file).map_or(&[][..], |module| &self.types.module(module).imports);
        let is_alias =
            imports.iter().any(|it| it.ast.name.name == name && it.ast.path.last() != Some(&it.ast.name));
        match (mention.target, declared) {
            _ if matches!(name, "self" | "Self") => Err(format!("`{name}` cannot be renamed")),
            (Target::Item(_), _) if is_alias => Ok(mention),
            (_, Some(span)) if self.is_std(span.file) => Err(format!("`{name}` belongs to std")),
            (Target::Item(Def::Module(_)), _) | (_, None) => Err("a module has the name of its file".into()),
            _ => Ok(mention),
        }
    }

    pub fn rename(&self, buffers: &Buffers, file: &Path, cursor: Span, new: &str) -> Result<Edits, String> {
        let Mention { span, target } = self.renamable(cursor)?;
        let old = self.sources().text(span);
        let is_name = matches!(&lexer::lex(span.file, new).tokens[..], [word, _]
            if word.kind == Kind::Name && (word.end - word.start) as usize == new.len());
        if !is_name || matches!(new, "self" | "Self") {
            return Err(format!("`{new}` is not a name that kola allows"));
        }
        let places = self.mentions_of(target).filter(|&place| self.sources().text(place) == old);
        let edits: Edits = places.map(|place| self.edit(place, target, new)).collect();

        let renamed =
            self.with_edits(buffers, &edits).analyse(file).map_err(|_| "the project cannot be read")?;
        let errors = |analysis: &Analysis| analysis.diagnostics.iter().filter(|it| it.is_error()).count();
        if errors(&renamed) > errors(self) {
            let error = renamed
                .diagnostics
                .iter()
                .find(|it| self.diagnostics.iter().all(|old| old.message != it.message));
            return Err(format!(
                "that would be an error: {}",
                error.unwrap_or(&renamed.diagnostics[0]).message
            ));
        }
        if renamed.bindings() != self.bindings() {
            return Err(format!("another `{new}` is in scope, and one would hide the other"));
        }
        Ok(edits)
    }

    /// A shorthand is both a field and a variable, and is written out when only one of them is renamed.
    fn edit(&self, place: Span, target: Target, new: &str) -> (Span, String) {
        let first = self.mentions.partition_point(|mention| mention.span < place);
        let here = || self.mentions[first..].iter().take_while(|mention| mention.span == place);
        if here().count() < 2 || !here().any(|mention| matches!(mention.target, Target::Field { .. })) {
            return (place, new.into());
        }
        let text = &self.sources()[place.file].text;
        let field_start = text[..place.start as usize].rfind(['{', ',']).map_or(0, |at| at + 1);
        let words = text[field_start..place.start as usize].lines().last().unwrap_or_default().trim_start();
        let mode = if words.starts_with("ref ") || words.starts_with("mut ") { words } else { "" };
        let old = &text[place.range()];
        let (field, variable) = if matches!(target, Target::Field { .. }) { (new, old) } else { (old, new) };
        (Span { start: place.start - mode.len() as u32, ..place }, format!("{field}: {mode}{variable}"))
    }

    fn with_edits(&self, buffers: &Buffers, edits: &Edits) -> Buffers {
        let mut edited = buffers.clone();
        for edits in edits.chunk_by(|a, b| a.0.file == b.0.file) {
            let file = edits[0].0.file;
            let (old, mut text, mut copied) = (&self.sources()[file].text, String::new(), 0);
            for (span, replacement) in edits {
                text = text + &old[copied..span.start as usize] + replacement;
                copied = span.end as usize;
            }
            let path = self.path(file);
            let buffer = buffers.uri_of(&path).map(|uri| Buffer { uri, text: text + &old[copied..] });
            edited.0.extend(buffer.map(|buffer| (path, buffer)));
        }
        edited
    }

    /// Which mentions mean the same thing, in terms that neither names nor places affect: for each, the
    /// number of the first with its target.
    fn bindings(&self) -> Vec<usize> {
        let mut first = rustc_hash::FxHashMap::default();
        let own = self.mentions.iter().filter(|mention| !self.is_std(mention.span.file));
        let declared = own.map(|mention| self.declaration(mention.target).map(|(span, _)| span));
        declared.enumerate().map(|(index, declared)| *first.entry(declared).or_insert(index)).collect()
    }
}
