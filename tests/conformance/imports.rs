//! Imports run one way, as `docs/architecture.md` draws them.

use libtest_mimic::Failed;

use crate::{files, root};

/// Each folder of `src` and the others that it may name.
const LAYERS: [(&str, &[&str]); 5] = [
    ("front", &[]),
    ("world", &[]),
    ("bytecode", &["front"]),
    ("sched", &["world"]),
    ("vm", &["bytecode", "sched", "world"]),
];

pub fn run_one_way() -> Result<(), Failed> {
    let mut faults = Vec::new();
    for (layer, allowed) in LAYERS {
        for path in files(&root().join("src").join(layer), "rs") {
            let text = std::fs::read_to_string(&path)?;
            for (line, number) in
                text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with("//"))
            {
                for rest in line.split("crate::").skip(1) {
                    // A group, `crate::{…}`, gives an empty name and is refused: it would hide what it imports.
                    let name =
                        rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
                    if name != layer && !allowed.contains(&name) {
                        faults.push(format!("{}:{number}: {}", path.display(), line.trim()));
                    }
                }
            }
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}
