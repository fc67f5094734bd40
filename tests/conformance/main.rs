//! kola as its users meet it: the conformance cases, the tests of std and the examples, the manual's
//! examples, and the command line. `README.md` gives the format of a case.

mod bugs;
mod case;
mod commands;
mod counting;
mod imports;
mod memory;
mod process;

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};

use case::Case;
use process::Folder;

/// Between them: both schedulers, both tiers, and several seeds. Each costs a compilation, so there are few.
const RUNS: [&str; 3] = ["--native off", "--native always --seed 42", "--parallel"];
const TESTS: [&str; 2] = ["--native off", "--native always --seed 977"];
const TIERS: [&str; 2] = ["--native off", "--native always"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files under `folder` with this extension, in order.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().unwrap() {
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

/// Such as `core/floats`, for a path inside `folder`.
fn name(path: &Path, folder: &str) -> String {
    path.strip_prefix(root().join(folder)).unwrap().with_extension("").display().to_string()
}

/// Without `harness = false` in `Cargo.toml`, only this would run.
#[test]
fn the_suite_needs_its_own_main() {
    panic!("the conformance suite is not being run");
}

fn main() {
    if let Some(programs) = std::env::var_os(memory::PROGRAMS_VARIABLE) {
        return memory::measure(&programs);
    }
    let mut programs = Vec::new();
    let mut trials = vec![Trial::test("imports_run_one_way", imports::run_one_way)];
    for path in files(&root().join("tests/conformance"), "kl") {
        let Some(case) = Case::read(&path) else { continue };
        let name = name(&path, "tests/conformance");
        if case.command != "check" && !case.is_refused() {
            programs.push(path);
        }
        trials.push(Trial::test(name, move || conforms(&case)));
    }
    for path in ["tests/std", "examples"].iter().flat_map(|folder| files(&root().join(folder), "kl")) {
        if std::fs::read_to_string(&path).unwrap().contains("\ntest ") {
            programs.push(path.clone());
            trials.push(Trial::test(name(&path, ""), move || passes_its_tests(&path)));
        }
    }
    for path in files(&root().join("docs"), "md").into_iter().chain([root().join("README.md")]) {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        if text.contains("```kola\n") {
            trials.push(Trial::test(name(&path, ""), move || examples_compile(&text)));
        }
    }
    trials.extend(memory::trials(programs));
    trials.extend(bugs::trials());
    trials.extend(commands::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn conforms(case: &Case) -> Result<(), Failed> {
    let variations = match case.command.as_str() {
        "check" => &[""][..],
        _ if !case.flags.is_empty() => &TIERS,
        "run" => &RUNS,
        _ => &TESTS,
    };
    for variation in variations {
        let folder = Folder::new();
        let mut command = folder.command(&case.command);
        command.args(&case.flags).args(variation.split_whitespace()).arg(&case.path);
        if !case.args.is_empty() {
            command.arg("--").args(&case.args);
        }
        case.judge(&process::run(&mut command, &case.stdin)).map_err(|why| format!("[{variation}] {why}"))?;
    }
    Ok(())
}

fn passes_its_tests(path: &Path) -> Result<(), Failed> {
    for variation in TESTS {
        process::run(Folder::new().command(&format!("test {variation}")).arg(path), "").exits(0);
    }
    Ok(())
}

/// Each `kola` block is a whole file. One that starts with a comment such as `// store.kl` has that
/// name, so that others on the page can import it.
fn examples_compile(page: &str) -> Result<(), Failed> {
    let folder = Folder::new();
    for (number, rest) in page.split("```kola\n").enumerate().skip(1) {
        let code = rest.split("```").next().unwrap();
        let named = code.lines().next().and_then(|line| line.strip_prefix("// "));
        let named = named.filter(|name| name.ends_with(".kl") && !name.contains(' '));
        folder.write(named.unwrap_or(&format!("block_{number}.kl")), code);
    }
    folder.write("kola.toml", "").kola("check").exits(0);
    Ok(())
}
