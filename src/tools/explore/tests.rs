//! The reduction loses nothing. `KOLA_EXPLORE_PROGRAMS` sets how many random programs try to show otherwise.

use std::collections::BTreeSet;
use std::time::Duration;

use super::random::Random;
use super::systematic::{Progress, Rules, Systematic};
use crate::bytecode::lower::Wanted;
use crate::tools::compile;
use crate::tools::trial::{Conditions, Subject, Trial, Verdict};
use crate::vm::{Executable, Native};
use crate::world::Decisions;

/// How many actions `actors.kl` knows.
const ACTIONS: usize = 22;

/// Hands `check` random tests of so many threads, started in one of these ways, with two actions each.
fn for_each_program(threads: usize, starts: &[&str], mut check: impl FnMut(Subject)) {
    let count = std::env::var("KOLA_EXPLORE_PROGRAMS").map_or(24, |count| count.parse().unwrap());
    let mut dice = Decisions::seeded(threads as u64);
    let mut source = include_str!("actors.kl").to_owned();
    // A sleep touches nothing, yet under load it may end before the other thread has sent.
    source += "test sleeper(sim: Sim) { joined(sim, [6 * 32 + 1, 7 * 32 + 13], true, false); }\n";
    for number in 0..count {
        let plan = |_| (0..2).fold(0, |plan, _| plan * 32 + 1 + dice.thread(ACTIONS));
        let plans: Vec<usize> = (0..threads).map(plan).collect();
        let (start, cross, cancel) =
            (starts[dice.thread(starts.len())], dice.thread(2) == 0, dice.thread(4) == 0);
        source += &format!("test t{number}(sim: Sim) {{ {start}(sim, {plans:?}, {cross}, {cancel}); }}\n");
    }
    let compiled =
        compile::program(&["t.kl".to_owned()], &[("t.kl", &*source)], Wanted::Tests, true).unwrap();
    let executable = Executable::new(compiled.program, Native::Off);
    for (number, test) in executable.program().tests().iter().enumerate() {
        let conditions = Conditions { early_timeouts: number % 3 == 0, ..Conditions::default() };
        check(Subject {
            executable: &executable,
            test,
            conditions,
            max_time: Duration::from_secs(60),
            log_level: None,
        });
    }
}

fn describe(subject: Subject) -> String {
    let file = &subject.executable.program().sources()[subject.test.span.file];
    format!("{} under {:?}", file.line(file.line_index(subject.test.span.start)), subject.conditions)
}

fn outcome(verdict: &Verdict) -> Option<String> {
    let Verdict::Failed(failure) = verdict else { return None };
    failure.report.lines().next().map(str::to_owned)
}

/// Every outcome and the runs that took, or `None` past `most_runs`.
fn search(subject: Subject, rules: Rules, most_runs: usize) -> Option<(BTreeSet<String>, usize)> {
    let (mut trial, mut search) = (Trial::new(subject), Systematic::new(rules));
    let mut outcomes = BTreeSet::new();
    for runs in 1..=most_runs {
        let verdict;
        (verdict, search) = trial.guided(0, search);
        outcomes.extend(outcome(&verdict));
        if search.advance(matches!(verdict, Verdict::Abandoned)) == Progress::Covered {
            return Some((outcomes, runs));
        }
    }
    None
}

#[test]
fn reduction_reaches_the_outcomes_of_a_search_without_it() {
    let (mut reduced_runs, mut full_runs) = (0, 0);
    for_each_program(2, &["joined"], |subject| {
        let [reduced, full] = [false, true].map(|all_conflict| {
            search(subject, Rules { all_conflict, ..Rules::under(subject.conditions) }, 1_000_000).unwrap()
        });
        assert_eq!(reduced.0, full.0, "{}", describe(subject));
        reduced_runs += reduced.1;
        full_runs += full.1;
    });
    assert!(reduced_runs * 2 < full_runs, "{reduced_runs} runs with reduction, {full_runs} without");
}

/// With more threads, a search without reduction is out of reach.
#[test]
fn random_schedules_reach_no_outcome_that_reduction_misses() {
    let mut covered = 0;
    for_each_program(3, &["joined", "nursed"], |subject| {
        // A random schedule may take more early timeouts than the search does.
        let subject = Subject { conditions: Conditions::default(), ..subject };
        let Some((outcomes, _)) = search(subject, Rules::under(subject.conditions), 500) else { return };
        covered += 1;
        let mut trial = Trial::new(subject);
        for strategy in 0..200 {
            let outcome = outcome(&trial.guided(0, Random::new(strategy, 15)).0).unwrap();
            assert!(outcomes.contains(&outcome), "{} misses {outcome}", describe(subject));
        }
    });
    assert!(covered >= 5, "only {covered} programs were covered");
}
