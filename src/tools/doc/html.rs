//! The reference as static pages, which work from a folder with no server.

use std::io;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pulldown_cmark::{Event, Options, Parser, Tag};
use rustc_hash::FxHashMap;

use super::reference::{Entry, lends_methods};

const TEMPLATE: &str = include_str!("page.html");

struct Site<'a> {
    modules: &'a [Entry],
    /// The modules that declare a type of each name.
    homes: FxHashMap<&'a str, Vec<&'a Entry>>,
}

pub fn write(modules: &[Entry], folder: &Path) -> io::Result<()> {
    let mut site = Site { modules, homes: FxHashMap::default() };
    for module in modules {
        for ty in module.members.iter().filter(|item| item.is_type) {
            site.homes.entry(&ty.name).or_default().push(module);
        }
    }
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("index.html"), site.page("Reference", &site.index()))?;
    for module in modules {
        std::fs::write(folder.join(file_name(module)), site.page(&module.name, &site.module(module)))?;
    }
    Ok(())
}

/// The prefix keeps a module named `index` off the front page.
fn file_name(module: &Entry) -> String {
    format!("module.{}.html", module.name.replace("::", "."))
}

fn address(module: &Entry, anchor: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_');
    format!("{}#{}", utf8_percent_encode(&file_name(module), UNSAFE), utf8_percent_encode(anchor, UNSAFE))
}

fn to_html<'a>(events: impl IntoIterator<Item = Event<'a>>) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

fn escaped(text: &str) -> String {
    to_html([Event::Text(text.into())])
}

/// Markup in a doc comment stays text, and a link leads only to the web or within the site.
fn markdown(text: &str) -> String {
    to_html(Parser::new_ext(text, Options::ENABLE_TABLES).map(|mut event| {
        if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = &mut event
            && dest_url.contains(':')
            && !dest_url.starts_with("https://")
            && !dest_url.starts_with("http://")
        {
            *dest_url = "".into();
        }
        match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            event => event,
        }
    }))
}

impl Site<'_> {
    fn page(&self, title: &str, body: &str) -> String {
        let link =
            |module: &Entry| format!("<a href=\"{}\">{}</a>\n", address(module, ""), escaped(&module.name));
        let slots = [escaped(title), self.modules.iter().map(link).collect(), body.into(), String::new()];
        TEMPLATE.split("{{}}").zip(slots).map(|(fixed, slot)| format!("{fixed}{slot}")).collect()
    }

    /// Every name is on the front page, where the search box filters them.
    fn index(&self) -> String {
        let row = |module, anchor: &str, name: &str, entry: &Entry| {
            let hidden = if anchor.is_empty() { "" } else { " hidden" };
            let link = format!("<a href=\"{}\">{}</a>", address(module, anchor), escaped(name));
            format!("<tr{hidden}><td>{link}</td><td>{}</td></tr>\n", markdown(&entry.summary()))
        };
        let mut rows = String::new();
        for module in self.modules {
            rows += &row(module, "", &module.name, module);
            for item in &module.members {
                rows += &row(module, &item.name, &format!("{}::{}", module.name, item.name), item);
                for member in &item.members {
                    let name = format!("{}.{}", item.name, member.name);
                    rows += &row(module, &name, &name, member);
                }
            }
        }
        format!("<h1>Reference</h1>\n<table id=\"names\">\n{rows}</table>\n")
    }

    fn module(&self, module: &Entry) -> String {
        let mut html = format!("<h1>{}</h1>\n{}<p>", escaped(&module.name), markdown(&module.docs));
        for item in &module.members {
            html += &format!(
                "<a href=\"{}\"><code>{}</code></a> ",
                address(module, &item.name),
                escaped(&item.name)
            );
        }
        html += "</p>\n";
        for item in &module.members {
            html += &self.entry(module, "h2", &item.name, item);
            if item.is_in_prelude {
                html += "<p>It is in the prelude, and needs no <code>use</code>.</p>\n";
            }
            if let Some(lender) = lends_methods(&item.name).filter(|_| item.is_type) {
                html += &format!("<p>It also has the methods of {}.</p>\n", self.linked(module, lender));
            }
            let mut context = "";
            for member in &item.members {
                if std::mem::replace(&mut context, &member.context) != member.context {
                    html += &format!("<h3><code>{}</code></h3>\n", escaped(context));
                }
                let anchor = format!("{}.{}", item.name, member.name);
                html += &format!("<section>{}</section>\n", self.entry(module, "h4", &anchor, member));
            }
        }
        html
    }

    fn entry(&self, module: &Entry, tag: &str, anchor: &str, entry: &Entry) -> String {
        let signature = self.linked(module, &entry.signature);
        format!(
            "<{tag} id=\"{}\"><code>{signature}</code></{tag}>\n{}",
            escaped(anchor),
            markdown(&entry.docs)
        )
    }

    /// Links each type's name: to this module's type of that name, or else to the only other.
    fn linked(&self, module: &Entry, code: &str) -> String {
        let is_between_names = |c: char| !unicode_ident::is_xid_continue(c);
        let piece = |piece: &str| {
            let name = piece.trim_end_matches(is_between_names);
            let homes = self.homes.get(name).map_or(&[][..], |homes| homes);
            let home = homes.iter().find(|home| home.name == module.name || homes.len() == 1);
            match home {
                Some(home) => {
                    format!("<a href=\"{}\">{name}</a>{}", address(home, name), escaped(&piece[name.len()..]))
                }
                None => escaped(piece),
            }
        };
        code.split_inclusive(is_between_names).map(piece).collect()
    }
}
