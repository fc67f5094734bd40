//! `cargo bench`: runs the programs of `benches/programs` beside their twins in Go, Tokio and Lua.
//!
//! Contenders take turns, every output is checked, and each figure is the median of its rounds.
//! The tables go to standard output as Markdown.

mod chart;
mod contender;
mod load;
mod measure;
mod table;
mod toolchain;
mod workload;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use contender::{Contender, Contenders};
use load::Load;
use measure::Sample;
use table::{Row, Table};
use workload::{Case, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(after_help = "Example: cargo bench -- pingpong fanin --mode parallel,single --rounds 5")]
struct Options {
    /// Workloads or groups to run, or `check` and `explore` for the tools [default: all]
    names: Vec<String>,
    /// The comparisons to make [default: all that apply]
    #[arg(long, value_delimiter = ',')]
    mode: Vec<Mode>,
    /// Runs of each contender
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Worker threads in the parallel comparisons
    #[arg(long, default_value_t = 2)]
    workers: usize,
    /// Use the small sizes, which only check the outputs
    #[arg(long)]
    small: bool,
    /// Leave the peers out
    #[arg(long)]
    alone: bool,
    /// The kola binary [default: the one cargo built]
    #[arg(long, env = "KOLA")]
    kola: Option<PathBuf>,
    /// A Go peer that is already built
    #[arg(long, env = "KOLA_GO_PEER")]
    go_peer: Option<PathBuf>,
    /// A Tokio peer that is already built
    #[arg(long, env = "KOLA_TOKIO_PEER")]
    tokio_peer: Option<PathBuf>,
    /// Where to draw the chart, when the whole concurrency group is run beside its peers
    #[arg(long, default_value = "docs/concurrency.svg")]
    chart: PathBuf,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|wanted| wanted == name)
    }
}

/// One way to set kola against rivals.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Mode {
    /// `--parallel` against Go and Tokio on as many threads
    Parallel,
    /// One worker against Go and Tokio on one thread
    Single,
    /// Plain `kola run` against Go and Tokio on one thread
    Seeded,
    /// Several workers against one
    Scaling,
    /// Plain `kola run` against Go on one thread
    Native,
    /// `--native off` against Lua
    Interpreted,
    /// `--parallel` against redis-server
    Redis,
}

impl Mode {
    fn of_group(group: &str) -> &'static [Mode] {
        match group {
            "concurrency" => &[Mode::Parallel, Mode::Single, Mode::Seeded, Mode::Scaling],
            "scaling" => &[Mode::Parallel, Mode::Scaling],
            "compute" => &[Mode::Native, Mode::Interpreted],
            "programs" => &[Mode::Native],
            "kv" => &[Mode::Redis],
            _ => &[Mode::Parallel],
        }
    }

    /// kola first, then its rivals.
    fn contenders(self, workers: usize) -> Vec<Contender> {
        use Contender::*;
        match self {
            Mode::Parallel => vec![Pool(workers), Go(workers), Tokio(workers)],
            Mode::Single => vec![Pool(1), Go(1), Tokio(1)],
            Mode::Seeded => vec![Seeded, Go(1), Tokio(1)],
            Mode::Scaling => vec![Pool(workers), Pool(1)],
            Mode::Native => vec![Seeded, Go(1)],
            Mode::Interpreted => vec![Interpreter, Lua],
            Mode::Redis => vec![Pool(workers), Redis],
        }
    }

    fn cases(self, workload: &Workload, small: bool) -> &[Case] {
        match self {
            _ if small => &workload.small,
            Mode::Interpreted => &workload.interpreted,
            _ => &workload.runs,
        }
    }
}

type Tables = BTreeMap<(String, Mode), Table>;

fn main() -> ExitCode {
    match compare(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Whether every workload ran and printed what it should.
fn compare(options: &Options) -> Result<bool> {
    let workloads = workload::load("benches/programs".as_ref())?;
    let known = |name: &str| {
        toolchain::NAMES.contains(&name) || workloads.iter().any(|w| w.name == name || w.group == name)
    };
    if let Some(name) = options.names.iter().find(|name| !known(name)) {
        return Err(format!("no workload or group is named `{name}`").into());
    }

    let contenders = Contenders::new(options)?;
    let mut tables = Tables::new();
    let mut sound = true;
    for workload in workloads.iter().filter(|w| options.selects(&w.name) || options.selects(&w.group)) {
        if let Err(error) = run_workload(options, &contenders, workload, &mut tables) {
            eprintln!("error: {}: {error}", workload.name);
            sound = false;
        }
    }
    for ((group, mode), table) in &tables {
        let mode = mode.to_possible_value().expect("no mode is hidden");
        println!("## {group}, {}\n\n{table}", mode.get_name());
    }
    let headline = tables.get(&("concurrency".to_owned(), Mode::Parallel));
    if let Some(table) = headline.filter(|table| table.has_rivals())
        && sound
        && options.selects("concurrency")
        && !options.small
    {
        std::fs::write(&options.chart, chart::draw(table, options.workers))?;
        eprintln!("drew {}", options.chart.display());
    }
    toolchain::run(options, &contenders.kola)?;
    Ok(sound)
}

fn run_workload(options: &Options, all: &Contenders, workload: &Workload, tables: &mut Tables) -> Result<()> {
    // Modes that use the same case share its runs.
    let mut cases: Vec<(&Case, Vec<Mode>)> = Vec::new();
    for &mode in Mode::of_group(&workload.group) {
        if !options.mode.is_empty() && !options.mode.contains(&mode) {
            continue;
        }
        for case in mode.cases(workload, options.small) {
            match cases.iter_mut().find(|(known, _)| *known == case) {
                Some((_, modes)) => modes.push(mode),
                None => cases.push((case, vec![mode])),
            }
        }
    }
    for (case, modes) in cases {
        let label = workload.label(case);
        eprintln!("{label}");
        let entered = modes.iter().flat_map(|mode| mode.contenders(options.workers));
        let medians = race(options, all, workload, case, entered)?;
        for mode in modes {
            let ran = mode.contenders(options.workers).into_iter();
            let samples = ran.filter_map(|who| Some((who, *medians.get(&who)?))).collect();
            let row = Row {
                label: label.clone(),
                figure: case.load.map_or(workload.figure, Load::figure),
                samples,
            };
            tables.entry((workload.group.clone(), mode)).or_default().rows.push(row);
        }
    }
    Ok(())
}

/// Runs the contenders in turn, round after round, and gives the median of each that has the workload.
fn race(
    options: &Options,
    all: &Contenders,
    workload: &Workload,
    case: &Case,
    entered: impl Iterator<Item = Contender>,
) -> Result<BTreeMap<Contender, Sample>> {
    let mut samples: BTreeMap<_, Vec<Sample>> =
        entered.filter(|who| who.is_kola() || !options.alone).map(|who| (who, Vec::new())).collect();
    // Where the workload states no output, the contenders must agree with each other.
    let mut wanted = case.output.clone();
    for _ in 0..options.rounds {
        for (&who, samples) in &mut samples {
            let Some((sample, output)) = all.run(who, workload, case).map_err(|e| format!("{who}: {e}"))?
            else {
                continue;
            };
            let wanted = wanted.get_or_insert_with(|| output.clone());
            if output != *wanted {
                return Err(format!("{who} printed `{output}`, not `{wanted}`").into());
            }
            samples.push(sample);
        }
    }
    Ok(samples.into_iter().filter_map(|(who, samples)| Some((who, Sample::median(&samples)?))).collect())
}
