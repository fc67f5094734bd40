//! `kola test`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstream::adapter::strip_str;
use clap::builder::styling::{AnsiColor, Style};

use super::error::Error;
use super::explore::{self, Finding, Token, story};
use super::project::{self, Unit};
use super::trace::Trace;
use super::trial::{Conditions, Failure, Subject, Trial, Verdict};
use super::{compile, print, units, warn};
use crate::bytecode::ir::Test;
use crate::bytecode::lower::Wanted;
use crate::front::FileId;
use crate::front::syntax::lexer;
use crate::front::syntax::token::Kind;
use crate::vm::{Executable, Native};

const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();

/// Runs tests, each in a simulated world of its own
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kola test --explore --filter shutdown")]
#[command(group(clap::ArgGroup::new("search").args(["seeds", "explore"])))]
pub struct Args {
    /// Run only the tests whose names contain this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Decides the order of threads and all that the simulation draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Run each test under this many seeds, from --seed up, with varied strategies
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: Option<u64>,
    /// Search the schedules of each test systematically
    #[arg(long)]
    explore: bool,
    /// How long to search each test [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = units::duration, requires = "explore")]
    budget: Option<Duration>,
    /// In a search, also let deadlines pass while other threads could run, as they do under load
    #[arg(long, requires = "search")]
    early_timeouts: bool,
    /// Repeat the one run that a search reported
    #[arg(long, value_name = "TOKEN", conflicts_with_all = ["search", "seed", "max_switches", "max_heap"])]
    replay: Option<Token>,
    /// When to compile functions to machine code
    #[arg(long, value_enum, value_name = "WHEN", default_value_t)]
    native: Native,
    /// Fail a run that allocates more than this, such as 64M
    #[arg(long, value_name = "SIZE", value_parser = units::bytes)]
    max_heap: Option<u64>,
    /// Fail a run that switches threads more often than this [default: 50000000]
    #[arg(long, value_name = "N")]
    max_switches: Option<u64>,
    /// Fail a run that takes longer than this in real time
    #[arg(long, value_name = "SECONDS", value_parser = units::duration, default_value = "60")]
    timeout: Duration,
    /// Write what the threads did as a Chrome trace, or as a page if FILE ends in .html
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    compiler: compile::Flags,
    /// Files or folders [default: the project]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let mut files = project::source_files(&args.paths)?;
    files.retain(|file| args.paths.contains(file) || may_hold_tests(file));
    let compile =
        |unit: &Unit| args.compiler.compile(unit, Wanted::Tests).map(|it| Executable::new(it, args.native));
    let executables = Unit::group(&files)?.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
    let mut tests = Vec::new();
    for executable in &executables {
        let selected = executable.program().tests().iter().filter(|test| args.selects(test));
        tests.extend(selected.map(|test| (executable, test)));
    }
    if tests.is_empty() && args.replay.is_some() {
        return Err("the token does not fit this program: its test is not here, or has been renamed"
            .to_owned()
            .into());
    }

    if let Some(text) = args.filter.as_ref().filter(|_| tests.is_empty()) {
        warn(&format!("warning: no test has `{text}` in its name\n"));
    }

    let log_level = super::run::log_level();
    let runner = Runner { args: &args, trace: args.trace.as_deref().map(Trace::create).transpose()? };
    let conditions = args.replay.as_ref().map_or_else(|| args.conditions(), |token| token.conditions);
    let (mut failed, mut heading) = (0, "");
    for &(executable, test) in &tests {
        let file = &executable.program().sources()[test.span.file].name;
        if files.len() > 1 && std::mem::replace(&mut heading, file) != file {
            print(&format!("{file}\n"))?;
        }
        print(&format!("test {} ... ", test.name))?;
        let subject =
            Subject { executable, test, conditions, max_time: args.timeout, log_level: log_level.as_deref() };
        match runner.judge(subject, file) {
            Ok(remark) => print(&format!("{GOOD}ok{GOOD:#}{remark}\n"))?,
            Err(account) => {
                failed += 1;
                print(&format!("{BAD}FAILED{BAD:#}\n{}\n", indented(&account)))?;
            }
        }
    }
    runner.trace.map(Trace::finish).transpose()?;
    print(&format!("{} passed, {failed} failed\n", tests.len() - failed))?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

/// Spares a folder's other files, which may be modules that make sense only when imported.
fn may_hold_tests(file: &Path) -> bool {
    let Ok(text) = std::fs::read_to_string(file) else { return true };
    let text = text.trim_start_matches('\u{feff}');
    lexer::lex(FileId(0), text).tokens.array_windows().any(|[word, name]| {
        &text[word.start as usize..word.end as usize] == "test" && name.kind == Kind::Name
    })
}

impl Args {
    fn selects(&self, test: &Test) -> bool {
        self.filter.as_ref().is_none_or(|text| test.name.contains(text))
            && self.replay.as_ref().is_none_or(|token| token.test == explore::name_digest(&test.name))
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            early_timeouts: self.early_timeouts,
            max_switches: self.max_switches,
            max_heap: self.max_heap,
        }
    }
}

struct Runner<'a> {
    args: &'a Args,
    trace: Option<Trace>,
}

impl Runner<'_> {
    /// Gives a remark on a pass, or the account of a failure.
    fn judge(&self, subject: Subject, file: &str) -> Result<String, String> {
        let Args { seed, budget, .. } = *self.args;
        let Finding { summary, failure } = if let Some(token) = &self.args.replay {
            return self.replay(subject, token, file).map(|()| String::new());
        } else if let Some(count) = self.args.seeds {
            explore::try_seeds(subject, seed, count)
        } else if self.args.explore {
            explore::explore(subject, seed, budget.unwrap_or(Duration::from_secs(10)))
        } else {
            return self.run_once(subject, file).map(|()| String::new());
        };
        match failure {
            Some(token) => {
                let unrepeated = "It passed when run again, so it came close to its limit of real time.";
                let account = self.replay(subject, &token, file).err().unwrap_or(unrepeated.to_owned());
                Err(format!("{summary}\n\n{account}"))
            }
            None if self.trace.is_some() => self.run_once(subject, file).map(|()| format!(" ({summary})")),
            None => Ok(format!(" ({summary})")),
        }
    }

    fn traced<T>(&self, subject: Subject, run: impl FnOnce() -> T) -> T {
        match &self.trace {
            Some(trace) => trace.record_test(&subject.test.name, run),
            None => run(),
        }
    }

    fn run_once(&self, subject: Subject, file: &str) -> Result<(), String> {
        let Args { seed, max_heap, max_switches, .. } = *self.args;
        let Verdict::Failed(failure) = self.traced(subject, || Trial::new(subject).seeded(seed)) else {
            return Ok(());
        };
        let limits = [("max-heap", max_heap), ("max-switches", max_switches)];
        let limits: String =
            limits.iter().filter_map(|(flag, limit)| Some(format!(" --{flag} {}", (*limit)?))).collect();
        Err(account(&failure, &format!("--seed {seed}{limits} --filter {}", subject.test.name), file))
    }

    fn replay(&self, subject: Subject, token: &Token, file: &str) -> Result<(), String> {
        const MISFIT: &str = "The token no longer fits the program, whose threads now do other things.";
        let mut trial = Trial::new(subject);
        if self.trace.is_some() {
            self.traced(subject, || explore::replay(&mut trial, token));
        }
        let (ending, story) = story::tell(&mut trial, token);
        match ending {
            (Verdict::Failed(failure), fits) => {
                let note =
                    if fits { String::new() } else { format!("{MISFIT} The nearest schedule fails:\n\n") };
                Err(note + &story + &account(&failure, &format!("--replay {token}"), file))
            }
            (_, true) => Ok(()),
            (_, false) => Err(format!(
                "{MISFIT}\nThe nearest schedule passes; search again with `kola test --explore`."
            )),
        }
    }
}

fn account(failure: &Failure, flags: &str, file: &str) -> String {
    let output = match failure.output.trim_end() {
        "" => String::new(),
        output => format!("output:\n{}\n", indented(output)),
    };
    format!("{output}{}\n\nreplay: kola test {flags} {}", failure.report.trim_end(), shell_word(file))
}

fn indented(text: &str) -> String {
    let line =
        |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("  {}\n", strip_str(line)) };
    text.lines().map(line).collect()
}

/// A path as a shell, and then the command line, will read it back.
fn shell_word(path: &str) -> String {
    let path = if path.starts_with('-') { format!("./{path}") } else { path.to_owned() };
    let is_plain = path.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
