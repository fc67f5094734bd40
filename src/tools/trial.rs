//! One run of one test, in a fresh simulated world, and its verdict.

use std::any::Any;
use std::time::Duration;

use crate::bytecode::ir::Test;
use crate::vm::Executable;
use crate::vm::run::{Ending, Mode, Runtime, Settings};
use crate::world::{Decisions, Guide};

/// A few seconds' worth, and far more than a test that ends needs.
pub const MAX_SWITCHES: u64 = 50_000_000;

/// What decides a run, besides the program, the seed and the schedule.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    pub early_timeouts: bool,
    /// [`MAX_SWITCHES`] if there is none.
    pub max_switches: Option<u64>,
    pub max_heap: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub executable: &'a Executable,
    pub test: &'a Test,
    pub conditions: Conditions,
    pub max_time: Duration,
    pub log_level: Option<&'a str>,
}

pub enum Verdict {
    Passed,
    /// The guide ended the run early.
    Abandoned,
    Failed(Failure),
}

pub struct Failure {
    /// What the test printed and logged.
    pub output: String,
    pub report: String,
}

impl Failure {
    /// Whether both look like one bug. Numbers are left out, since they vary with the schedule.
    pub fn is_like(&self, other: &Failure) -> bool {
        self.gist().eq(other.gist())
    }

    fn gist(&self) -> impl Iterator<Item = char> {
        self.report.chars().take_while(|&c| c != '\n').filter(|c| !c.is_ascii_digit())
    }
}

/// Runs a test again and again on one OS thread, reusing what it can.
pub struct Trial<'a> {
    pub subject: Subject<'a>,
    runtime: Runtime<'a>,
}

impl<'a> Trial<'a> {
    pub fn new(subject: Subject<'a>) -> Trial<'a> {
        Trial { subject, runtime: Runtime::new(subject.executable) }
    }

    pub fn seeded(&mut self, seed: u64) -> Verdict {
        self.run(Decisions::seeded(seed)).0
    }

    /// Hands the guide back, with whatever it has learnt.
    pub fn guided<G: Guide>(&mut self, seed: u64, guide: G) -> (Verdict, G) {
        let (verdict, guide) = self.run(Decisions::guided(seed, Box::new(guide)));
        let guide: Box<dyn Any> = guide.expect("a run gives its guide back");
        (verdict, *guide.downcast().expect("and the same one"))
    }

    fn run(&mut self, decisions: Decisions) -> (Verdict, Option<Box<dyn Guide>>) {
        let Subject { test, conditions, max_time, log_level, .. } = self.subject;
        let settings = Settings {
            mode: Mode::Simulated,
            decisions,
            capture: true,
            log_level: log_level.map(str::to_owned),
            early_timeouts: conditions.early_timeouts,
            max_switches: Some(conditions.max_switches.unwrap_or(MAX_SWITCHES)),
            max_heap: conditions.max_heap,
            max_time: Some(max_time),
            ..Settings::default()
        };
        let outcome = self.runtime.run(test.root, settings);
        let report = match (&outcome.ending, &test.traps) {
            (Ending::Abandoned, _) => return (Verdict::Abandoned, outcome.guide),
            (Ending::Exit(_), None) => None,
            (Ending::Exit(_), Some(text)) => {
                Some(format!("the test ended without a trap that says {text:?}"))
            }
            (Ending::Trap { message, .. }, Some(text)) if message.contains(text) => None,
            (Ending::Trap { report, .. }, Some(text)) => {
                Some(format!("{}\nthe trap was meant to say {text:?}", report.trim_end()))
            }
            (Ending::Failed(error), _) => Some(format!("error: {error}")),
            (ending, _) => Some(ending.report().unwrap_or_default().to_owned()),
        };
        let failure = report.map(|report| Failure { output: outcome.output, report });
        (failure.map_or(Verdict::Passed, Verdict::Failed), outcome.guide)
    }
}
