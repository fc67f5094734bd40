//! A workload is a file in `benches/programs` whose `//!` lines say how to run it. See `WORKLOADS.md`.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::load::Load;
use crate::measure::Figure;

pub struct Workload {
    pub name: String,
    pub path: PathBuf,
    pub group: String,
    /// The name that the peers know it by.
    pub twin: String,
    pub figure: Figure,
    pub runs: Vec<Case>,
    pub interpreted: Vec<Case>,
    pub small: Vec<Case>,
    /// The Go peer's workload that prints this one's standard input.
    pub input: Option<String>,
}

#[derive(PartialEq)]
pub struct Case {
    pub args: Vec<String>,
    pub output: Option<String>,
    /// For a server.
    pub load: Option<Load>,
}

impl Case {
    fn parse(text: &str) -> Case {
        let (args, output) = match text.split_once("=>") {
            Some((args, output)) => (args, Some(output.trim().to_owned())),
            None => (text, None),
        };
        Case { args: args.split_whitespace().map(str::to_owned).collect(), output, load: None }
    }

    fn under(load: Load) -> Case {
        Case { load: Some(load), ..Case::parse("") }
    }
}

impl Workload {
    fn new(name: String, path: PathBuf) -> Workload {
        Workload {
            twin: name.clone(),
            name,
            path,
            group: String::new(),
            figure: Figure::Wall,
            runs: Vec::new(),
            interpreted: Vec::new(),
            small: Vec::new(),
            input: None,
        }
    }

    /// The one workload that is an example.
    fn kv() -> Workload {
        let runs = [1, 16].map(|depth| Case::under(Load::Redis(depth))).into();
        Workload { group: "kv".into(), runs, ..Workload::new("kv".into(), "examples/kv/main.kl".into()) }
    }

    fn read(path: PathBuf) -> Result<Workload> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let text = std::fs::read_to_string(&path)?;
        let mut workload = Workload::new(name, path);
        for line in text.lines().filter_map(|line| line.strip_prefix("//! ")) {
            match line.split_once(": ").unwrap_or_default() {
                ("group", group) => workload.group = group.to_owned(),
                ("twin", twin) => workload.twin = twin.to_owned(),
                ("input", maker) => workload.input = Some(maker.to_owned()),
                ("figure", "cpu") => workload.figure = Figure::Cpu,
                ("figure", "memory") => workload.figure = Figure::Memory,
                ("run", case) => workload.runs.push(Case::parse(case)),
                ("interpreted", case) => workload.interpreted.push(Case::parse(case)),
                ("small", case) => workload.small.push(Case::parse(case)),
                ("load", load) => workload.runs.push(Case::under(Load::parse(load)?)),
                _ => return Err(format!("{}: cannot read `//! {line}`", workload.path.display()).into()),
            }
        }
        Ok(workload)
    }

    pub fn label(&self, case: &Case) -> String {
        match case.load {
            Some(load) => format!("{}, {load}", self.name),
            None if self.runs.len() > 1 => format!("{} {}", self.name, case.args.join(" ")),
            None => self.name.clone(),
        }
    }
}

/// The workloads in `folder`, by name. A file without a group is not one.
pub fn load(folder: &Path) -> Result<Vec<Workload>> {
    let mut workloads = vec![Workload::kv()];
    for entry in folder.read_dir().map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "kl") {
            workloads.push(Workload::read(path)?);
        }
    }
    workloads.retain(|workload| !workload.group.is_empty());
    workloads.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(workloads)
}
