//! A file's items, for the editor's outline.

use lsp_types::{DocumentSymbol, SymbolKind};

use super::position::range;
use crate::front::syntax::ast::{Item, ItemKind};
use crate::front::{Sources, Span};
use crate::tools::doc::signature::one_line;

pub fn symbols(sources: &Sources, items: &[Item]) -> Vec<DocumentSymbol> {
    items.iter().filter_map(|item| item_symbol(sources, item)).collect()
}

fn item_symbol(sources: &Sources, item: &Item) -> Option<DocumentSymbol> {
    let part = |kind, name, whole| symbol(sources, kind, name, whole, Some(whole), Vec::new());
    let (kind, detail, children) = match &item.kind {
        ItemKind::Fn(function) | ItemKind::Test { function, .. } => {
            let kind = if function.receiver.is_some() { SymbolKind::METHOD } else { SymbolKind::FUNCTION };
            (kind, Some(function.signature), Vec::new())
        }
        ItemKind::Struct(item) => {
            let fields = item.fields.iter().map(|field| part(SymbolKind::FIELD, field.name.span, field.span));
            (SymbolKind::STRUCT, None, fields.collect())
        }
        ItemKind::Enum(item) => {
            let variants =
                item.variants.iter().map(|it| part(SymbolKind::ENUM_MEMBER, it.name.span, it.span));
            (SymbolKind::ENUM, None, variants.collect())
        }
        ItemKind::Impl(block) => {
            let methods = symbols(sources, &block.items);
            let symbol = symbol(sources, SymbolKind::OBJECT, block.ty.span, item.span, None, methods);
            return Some(DocumentSymbol { name: format!("impl {}", symbol.name), ..symbol });
        }
        ItemKind::Const(constant) => (SymbolKind::CONSTANT, Some(constant.ty.span), Vec::new()),
        ItemKind::Alias(alias) => (SymbolKind::TYPE_PARAMETER, Some(alias.ty.span), Vec::new()),
        ItemKind::Use(_) | ItemKind::Unread(_) | ItemKind::Error(_) => return None,
    };
    Some(symbol(sources, kind, item.name()?.span, item.span, detail, children))
}

#[expect(deprecated, reason = "the struct cannot be built without its retired field")]
fn symbol(
    sources: &Sources,
    kind: SymbolKind,
    name: Span,
    whole: Span,
    detail: Option<Span>,
    children: Vec<DocumentSymbol>,
) -> DocumentSymbol {
    DocumentSymbol {
        name: one_line(sources, name),
        detail: detail.map(|span| one_line(sources, span)),
        kind,
        tags: None,
        deprecated: None,
        range: range(sources, whole),
        selection_range: range(sources, name),
        children: Some(children),
    }
}
