//! Searches the schedules of a test for one that fails, and shrinks it to a token that replays it.
//!
//! There is no second scheduler: each strategy is a `Guide` that answers the seeded loop's questions.

mod races;
mod random;
mod script;
mod shrink;
pub mod story;
mod systematic;
#[cfg(test)]
mod tests;
mod token;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::trial::{Subject, Trial, Verdict};
use crate::world::Guide;
use random::Random;
use script::{Follower, Recorder};
use systematic::{MOST_EARLY_TIMEOUTS, Progress, Rules, Systematic};
use token::Schedule;
pub use token::{Token, name_digest};

/// How long the systematic search runs alone, so that a small test gets the same answer every time.
const HEAD_START: Duration = Duration::from_millis(100);
const WORKER_STACK_BYTES: usize = 8 << 20;

pub struct Finding {
    /// One sentence, without a capital or a full stop.
    pub summary: String,
    pub failure: Option<Token>,
}

/// Runs the test under each seed, and reports the lowest that fails.
pub fn try_seeds(subject: Subject, first: u64, count: u64) -> Finding {
    let mut trial = Trial::new(subject);
    let hunt = match Hunt::new(&mut trial, first, count, ProgressBar::new(count)) {
        Ok(hunt) => hunt,
        Err(endless) => return endless,
    };
    std::thread::scope(|scope| {
        hunt.start_helpers(scope, cores().min(count as usize).saturating_sub(1));
        while hunt.try_next(&mut trial) {}
    });
    match hunt.failing_seed() {
        Some(seed) => {
            hunt.report(&mut trial, seed, Random::new(seed, hunt.length), format!("found at seed {seed}"))
        }
        None => Finding { summary: counted(count, "seed"), failure: None },
    }
}

/// Searches systematically on one core and at random on the others, until all is covered or the time is up.
pub fn explore(subject: Subject, seed: u64, budget: Duration) -> Finding {
    let start = Instant::now();
    let mut trial = Trial::new(subject);
    let style = ProgressStyle::with_template("{spinner} {human_pos} schedules in {elapsed}")
        .expect("a valid template");
    let hunt = match Hunt::new(&mut trial, seed, u64::MAX, ProgressBar::no_length().with_style(style)) {
        Ok(hunt) => hunt,
        Err(endless) => return endless,
    };
    let mut search = Systematic::new(Rules::under(subject.conditions));
    let (mut progress, mut failed) = (Progress::Unfinished, false);
    let mut systematic_runs = 0;

    let search = std::thread::scope(|scope| {
        let mut helpers = None;
        loop {
            if progress == Progress::Unfinished {
                let verdict;
                (verdict, search) = trial.guided(seed, search);
                systematic_runs += 1;
                hunt.bar.inc(1);
                failed = matches!(verdict, Verdict::Failed(_));
                if !failed {
                    progress = search.advance(matches!(verdict, Verdict::Abandoned));
                }
            }
            let is_covered = progress == Progress::Covered && !search.drew;
            if failed || is_covered || hunt.failing_seed().is_some() || start.elapsed() >= budget {
                break;
            }
            if helpers.is_none() && start.elapsed() > HEAD_START.min(budget / 10) {
                helpers = Some(hunt.start_helpers(scope, cores() - 1));
            }
            if progress != Progress::Unfinished || helpers == Some(0) {
                hunt.try_next(&mut trial);
            }
        }
        hunt.stop.store(true, Relaxed);
        search
    });

    let schedules = counted(hunt.bar.position(), "schedule");
    let found = format!("found after {schedules}");
    if failed {
        let mut search = search;
        search.rewind();
        return hunt.report(&mut trial, seed, search, found);
    }
    if let Some(seed) = hunt.failing_seed() {
        return hunt.report(&mut trial, seed, Random::new(seed, hunt.length), found);
    }
    let mut covered = "covered every schedule".to_owned();
    if subject.conditions.early_timeouts {
        covered += &format!(" with up to {MOST_EARLY_TIMEOUTS} early timeouts");
    }
    let summary = match progress {
        Progress::Unfinished | Progress::TooLarge => format!("ran out of budget after {schedules}"),
        _ if search.drew => format!("ran out of budget after {schedules}; {covered} for seed {seed} alone"),
        _ => format!("{covered}, in {}", counted(systematic_runs, "run")),
    };
    Finding { summary, failure: None }
}

/// Runs what a token describes. Also gives whether the program still went that way.
pub fn replay(trial: &mut Trial, token: &Token) -> (Verdict, bool) {
    match &token.schedule {
        &Schedule::Random { length } => (trial.guided(token.seed, Random::new(token.seed, length)).0, true),
        Schedule::Scripted(script) => {
            let guide = Recorder::of_first(script.turns, Follower::new(&script.departures));
            let (verdict, recorder) = trial.guided(token.seed, guide);
            (verdict, recorder.script == *script)
        }
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Random schedules, one for each seed, shared out among OS threads.
struct Hunt<'a> {
    subject: Subject<'a>,
    /// How many choices the plain schedule has.
    length: u64,
    first_seed: u64,
    count: u64,
    taken: AtomicU64,
    /// How many seeds come before the first that is known to fail, or else `count`.
    limit: AtomicU64,
    stop: AtomicBool,
    /// It counts the runs, and draws itself only on a terminal.
    bar: ProgressBar,
}

impl<'a> Hunt<'a> {
    /// If even the plain schedule runs out of time, that is the finding, since each further run would take as long.
    fn new(
        trial: &mut Trial<'a>,
        first_seed: u64,
        count: u64,
        bar: ProgressBar,
    ) -> Result<Hunt<'a>, Finding> {
        let (subject, start) = (trial.subject, Instant::now());
        let (verdict, plain) = trial.guided(first_seed, Recorder::new(Follower::default()));
        if matches!(verdict, Verdict::Failed(_)) && start.elapsed() >= subject.max_time {
            let failure = Some(Token::of(subject, first_seed, Schedule::Scripted(plain.script)));
            return Err(Finding { summary: "found in the first run".to_owned(), failure });
        }
        Ok(Hunt {
            subject,
            length: plain.real_choices,
            first_seed,
            count,
            taken: 0.into(),
            limit: count.into(),
            stop: false.into(),
            bar: bar.with_finish(ProgressFinish::AndClear),
        })
    }

    /// Gives how many could be started.
    fn start_helpers<'scope>(
        &'scope self,
        scope: &'scope std::thread::Scope<'scope, '_>,
        count: usize,
    ) -> usize {
        let help = || {
            let mut trial = Trial::new(self.subject);
            while self.try_next(&mut trial) {}
        };
        let start = |_: &usize| {
            std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn_scoped(scope, help).is_ok()
        };
        (0..count).filter(start).count()
    }

    /// Whether there was a seed left to try.
    fn try_next(&self, trial: &mut Trial) -> bool {
        let take = |taken| (taken < self.limit.load(Relaxed) && !self.stop.load(Relaxed)).then(|| taken + 1);
        let Ok(index) = self.taken.try_update(Relaxed, Relaxed, take) else { return false };
        let seed = self.first_seed.wrapping_add(index);
        if let (Verdict::Failed(_), _) = trial.guided(seed, Random::new(seed, self.length)) {
            self.limit.fetch_min(index, Relaxed);
        }
        self.bar.inc(1);
        true
    }

    fn failing_seed(&self) -> Option<u64> {
        let index = self.limit.load(Relaxed);
        (index < self.count).then(|| self.first_seed.wrapping_add(index))
    }

    /// `guide` makes a failing run under `seed`. Only a random one can be too large to shrink.
    fn report(&self, trial: &mut Trial, seed: u64, guide: impl Guide, mut summary: String) -> Finding {
        self.bar.finish_and_clear();
        let schedule = match shrink::shrink(trial, seed, guide) {
            Some(shrunk) => {
                summary += &format!(", and shrunk to {}", counted(shrunk.preemptions.into(), "preemption"));
                Schedule::Scripted(shrunk.script)
            }
            None => Schedule::Random { length: self.length },
        };
        Finding { summary, failure: Some(Token::of(self.subject, seed, schedule)) }
    }
}
