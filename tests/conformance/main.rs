//! The conformance suite. `README.md` gives the format of a case.

mod imports;

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files under `folder` with this extension, in order.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

fn main() {
    let trials = vec![Trial::test("imports_run_one_way", imports::run_one_way)];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
