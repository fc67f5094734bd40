//! `kola doc`.

use std::path::Path;

use crate::corpus::kola;

fn doc(folder: &Path, name: &str) -> String {
    let (code, page, errors) = kola(folder, &["doc", name], "");
    assert_eq!(code, 0, "{errors}");
    page
}

#[test]
fn every_public_item_of_std_has_a_doc_comment() {
    let mut missing = Vec::new();
    for module in kola::tools::doc::std_reference() {
        let methods = |item: &'_ kola::tools::doc::Entry| -> Vec<String> {
            let undocumented = item.members.iter().filter(|it| it.docs.is_empty() && !it.context.is_empty());
            undocumented.map(|method| format!("{}.{}", item.name, method.name)).collect()
        };
        missing.extend(module.docs.is_empty().then(|| module.name.clone()));
        for item in &module.members {
            missing.extend(item.docs.is_empty().then(|| format!("{}::{}", module.name, item.name)));
            missing.extend(methods(item));
        }
    }
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn std_is_found_by_the_names_that_programs_use() {
    let nowhere = tempfile::tempdir().unwrap();
    let cases = [
        ("Vec.push", "pub fn push(&mut self"),
        ("Vec::push", "pub fn push(&mut self"),
        ("Vec.sort", "pub fn sort(&mut self"),
        ("String.trim", "pub fn trim"),
        ("u64.pow", "pub fn pow("),
        ("log", "pub fn info("),
        ("std::log::info", "!{log}"),
        ("sys.out.println", "Output.println"),
        ("parse", "floats.parse"),
        ("Recv", "Timeout"),
        ("Sys", "pub clock: Clock"),
    ];
    for (name, expected) in cases {
        assert!(doc(nowhere.path(), name).contains(expected), "{name}");
    }
    let private = doc(nowhere.path(), "Vec") + &doc(nowhere.path(), "Error");
    assert!(!private.contains("Ptr[") && !private.contains("exempt"), "{private}");
    assert!(kola(nowhere.path(), &["doc"], "").1.contains("std::http"));
    let (code, _, error) = kola(nowhere.path(), &["doc", "Vec.psuh"], "");
    assert_eq!((code, &*error), (1, "error: nothing is named `Vec.psuh`; did you mean `Vec.push`?\n"));
    assert!(kola(nowhere.path(), &["doc", "String.trin"], "").2.ends_with("did you mean `String.trim`?\n"));
}

#[test]
fn a_project_is_documented_beside_std() {
    let project = tempfile::tempdir().unwrap();
    let at = |name: &str| project.path().join(name);
    std::fs::create_dir(at("store")).unwrap();
    std::fs::write(at("kola.toml"), "").unwrap();
    let source = "// The journal.\n\n/// A log. It is *safe*.\npub struct Wal { pub len: u64 }\nimpl Wal {\n    \
                  /// Adds <script>alert(1)</script> [x](javascript:alert(1)).\n    pub fn append(\n        &mut self,\n        \
                  line: &str,\n    ) -> Option[Wal] !{io} { None }\n}\n";
    std::fs::write(at("store/wal.kl"), source).unwrap();

    let expected = "store::wal\n\nuse store::wal\n    The journal.\n\npub struct Wal\n    A log.\n";
    assert_eq!(doc(project.path(), "wal"), expected);
    assert!(
        doc(project.path(), "Wal.append")
            .contains("impl Wal\npub fn append(&mut self, line: &str) -> Option[Wal] !{io}\n")
    );

    assert_eq!(kola(project.path(), &["doc", "--html", "site"], "").0, 0);
    let read = |name: &str| std::fs::read_to_string(at("site").join(name)).unwrap();
    let page = read("module.store.wal.html");
    assert!(
        page.contains("<em>safe</em>")
            && page.contains("&lt;script&gt;alert")
            && !page.contains("javascript:")
    );
    assert!(page.contains("<a href=\"module.std.option.html#Option\">Option</a>"));
    let index = read("index.html");
    assert!(
        index.contains("module.store.wal.html#Wal.append") && index.contains("module.std.vec.html#Vec.push")
    );
    let mut pages = std::collections::HashMap::new();
    for link in index.split("href=\"").skip(1).map(|rest| rest.split_once('"').unwrap().0) {
        let Some((file, anchor)) = link.split_once('#') else { continue };
        let page = pages.entry(file).or_insert_with(|| read(file));
        assert!(anchor.is_empty() || page.contains(&format!("id=\"{anchor}\"")), "{link}");
    }
}
