//! The explorer finds each bug in `bugs/`, its token replays it, and the corrected twin is left in peace.
//!
//! A program's `// finds:` line is part of the report, and its `// flags:` line is added to the command.

use std::path::Path;

use libtest_mimic::Trial;

use crate::process::{self, Folder};
use crate::{files, name, root};

pub fn trials() -> impl Iterator<Item = Trial> {
    files(&root().join("tests/conformance/bugs"), "kl").into_iter().filter_map(|path| {
        let text = std::fs::read_to_string(&path).unwrap();
        let line = |key: &str| text.lines().find_map(|line| Some(line.strip_prefix(key)?.to_owned()));
        let (finds, flags) = (line("// finds: ")?, line("// flags: ").unwrap_or_default());
        Some(Trial::test(name(&path, "tests/conformance"), move || {
            is_found(&path, &finds, &flags);
            Ok(())
        }))
    })
}

fn is_found(path: &Path, finds: &str, flags: &str) {
    let folder = Folder::new();
    let test = |words: &str| process::run(folder.command(&format!("test {words}")).arg(path), "");
    // An unoptimised build on a busy machine gets more than the default budget.
    let found = test(&format!("--explore --budget 100 --filter buggy {flags}")).exits(1).prints(finds).stdout;
    let token = found.split_once("--replay ").unwrap().1.split(' ').next().unwrap();
    let story = found.split_once("\n\n").unwrap().1;
    test(&format!("--replay {token} --native always")).exits(1).prints(story);
    test(&format!("--explore --budget 0.3 --filter corrected {flags}")).exits(0).prints("1 passed, 0 failed");
}
