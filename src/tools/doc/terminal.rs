//! Finding an entry by name, and showing it as text.

use std::fmt::Write;

use super::reference::{Entry, lends_methods};
use crate::front::resolve::nearest;

/// An entry with the names that lead to it, such as `std`, `vec`, `Vec`, `push`.
struct Found<'a> {
    names: Vec<&'a str>,
    path: String,
    entry: &'a Entry,
}

fn everything(modules: &[Entry]) -> Vec<Found<'_>> {
    fn add<'a>(all: &mut Vec<Found<'a>>, entry: &'a Entry, mut names: Vec<&'a str>, path: String) {
        names.extend(entry.name.split("::"));
        all.push(Found { names: names.clone(), path: path.clone(), entry });
        for member in &entry.members {
            let joint = if entry.is_type { "." } else { "::" };
            add(all, member, names.clone(), format!("{path}{joint}{}", member.name));
        }
    }
    let mut all = Vec::new();
    modules.iter().for_each(|module| add(&mut all, module, Vec::new(), module.name.clone()));
    all
}

/// The page for `query`, or else why there is none.
pub fn look_up(modules: &[Entry], query: &str) -> Result<String, String> {
    let all = everything(modules);
    let names: Vec<&str> =
        query.trim_end_matches("()").split([':', '.']).filter(|it| !it.is_empty()).collect();
    let matching =
        |names: &[&str]| all.iter().filter(|found| found.names.ends_with(names)).collect::<Vec<_>>();
    let lent: Vec<&str> = match names[..] {
        [owner] => lends_methods(owner).into_iter().collect(),
        [.., owner, member] => lends_methods(owner).map_or(Vec::new(), |lender| vec![lender, member]),
        [] => Vec::new(),
    };
    let mut found = matching(&names);
    if found.is_empty() && !lent.is_empty() {
        found = matching(&lent);
    }
    // In `sys.out.println`, what comes before the method is a value, not a type.
    if found.is_empty() && query.contains('.') && query.starts_with(char::is_lowercase) {
        found = matching(&names[names.len() - 1..]);
    }
    // `Error` means the type, not each variant of that name, and `log` the module, not `f64.log`.
    let depth = |found: &Found| usize::from(found.path.contains('.'));
    let least = found.iter().map(|found| depth(found)).min();
    let others: Vec<&str> =
        found.extract_if(.., |found| Some(depth(found)) != least).map(|found| &*found.path).collect();
    if !found.is_empty() && !names.is_empty() {
        let also = (!others.is_empty()).then(|| format!("See also: {}\n", others.join(", ")));
        return Ok(found.iter().map(|found| page(found)).chain(also).collect::<Vec<_>>().join("\n"));
    }
    let (last, parents) = names.split_last().ok_or("there is no name to look up")?;
    let is_sibling = |found: &&Found| {
        let own = &found.names[..found.names.len() - 1];
        own.ends_with(parents) || lent.first().is_some_and(|lender| own.last() == Some(lender))
    };
    let near = nearest(last, all.iter().filter(is_sibling).filter_map(|found| found.names.last().copied()));
    Err(match near {
        Some(near) => {
            let (before, after) = query.rsplit_once(last).unwrap_or_default();
            format!("nothing is named `{query}`; did you mean `{before}{near}{after}`?")
        }
        None => format!("nothing is named `{query}`; `kola doc` lists the modules"),
    })
}

pub fn index(modules: &[Entry]) -> String {
    let width = modules.iter().map(|module| module.name.chars().count()).max().unwrap_or(0);
    let line =
        |module: &Entry| format!("{:width$}  {}", module.name, module.summary()).trim_end().to_owned() + "\n";
    modules.iter().map(line).collect()
}

fn page(Found { path, entry, .. }: &Found) -> String {
    let home = if entry.is_in_prelude { " (in the prelude)" } else { "" };
    let mut page = format!("{path}{home}\n\n");
    if !entry.context.is_empty() {
        page = page + &entry.context + "\n";
    }
    page = page + &entry.signature + "\n" + &indented(&entry.docs, 4);
    if let Some(lender) = lends_methods(&entry.name).filter(|_| entry.is_type) {
        let _ = writeln!(page, "    See also `kola doc {lender}`, whose methods it has too.");
    }
    let mut context = None;
    for member in &entry.members {
        if context.replace(&member.context) != Some(&member.context) {
            page = page + "\n" + &indented(&member.context, 0);
        }
        let indent = if entry.is_type { 4 } else { 0 };
        page = page + &indented(&member.signature, indent) + &indented(&member.summary(), indent + 4);
    }
    page
}

/// Control characters are dropped, since a doc comment must not drive the terminal.
fn indented(text: &str, indent: usize) -> String {
    let clean = |line: &str| line.replace(|c: char| c.is_control() && c != '\t', "");
    text.lines().map(|line| format!("{:indent$}{}", "", clean(line)).trim_end().to_owned() + "\n").collect()
}
