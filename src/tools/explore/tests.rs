//! The reduction loses nothing: on small programs it reaches the outcomes that a search without it does.

use std::collections::BTreeSet;
use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::systematic::{Progress, Rules, Systematic};
use crate::bytecode::lower::Wanted;
use crate::tools::compile;
use crate::tools::trial::{Conditions, Subject, Trial, Verdict};
use crate::vm::{Executable, Native};

/// Two threads each do the actions that a number's hexadecimal digits name, on two shared channels.
/// The test traps with all that they saw, which makes that its outcome.
const ACTORS: &str = r#"
use std::threads;

fn seen(got: Recv[u64]) -> u64 {
    match got { Recv::Msg(v) => v, Recv::Timeout => 90, Recv::Closed => 91 }
}

fn act(sim: Sim, me: u64, mut plan: u64, mut tx: Tx[u64], mut rx: Rx[u64]) -> Vec[u64] !{io, block, alloc(heap)} {
    let mut log = Vec::new();
    while plan > 0 {
        log.push(match plan % 16 {
            1 | 2 | 3 => tx.send(me).is_ok() as u64,
            4 | 5 => seen(rx.recv(threads::FOREVER)),
            6 => seen(rx.recv(5)),
            7 => seen(rx.recv(0)),
            8 => tx.try_put(me).is_ok() as u64,
            9 => match rx.take() { Ok(Some(v)) => v, Ok(None) => 91, Err(_) => 92 },
            10 => tx.put(me).is_ok() as u64,
            11 => sim.clock.now(),
            12 => { sim.clock.sleep(5); 0 }
            13 => { sim.out.print(f"{me}"); 0 }
            14 => match within 5 { rx.take()? } { Ok(Some(v)) => v, Ok(None) => 91, Err(_) => 92 },
            _ => { sim.out.print(f"{me}"); tx.send(me).is_ok() as u64 }
        });
        plan /= 16;
    }
    tx.close();
    rx.close();
    log
}

fn play(sim: Sim, first: u64, second: u64, cross: bool, cancel: bool) !{io, block, alloc(heap)} {
    let (tx, rx) = sim.chan(1);
    let (other_tx, other_rx) = if cross { sim.chan(1) } else { (tx.share(), rx.share()) };
    let child = sim.spawn(act, sim, 1, first, tx, other_rx);
    let mine = act(sim, 2, second, other_tx, rx);
    if cancel { child.cancel(); }
    let theirs = child.join();
    trap(f"{mine} {theirs} {sim.output()}");
}

fn give(v: u64, mut tx: Tx[u64]) !{io, block} {
    let _sent = tx.send(v);
    tx.close();
}

test three_threads(sim: Sim) {
    let (tx, mut rx) = sim.chan(1);
    let a = sim.spawn(give, 1, tx.share());
    let b = sim.spawn(give, 2, tx);
    let got = (seen(rx.recv(threads::FOREVER)), a.is_done());
    trap(f"{got} {b.is_done()}");
}
"#;

/// The first line of each report, and how many runs it took.
fn outcomes(subject: Subject, rules: Rules) -> (BTreeSet<String>, usize) {
    let (mut trial, mut search) = (Trial::new(subject), Systematic::new(rules));
    let mut outcomes = BTreeSet::new();
    for runs in 1.. {
        let verdict;
        (verdict, search) = trial.guided(0, search);
        if let Verdict::Failed(failure) = &verdict {
            outcomes.extend(failure.report.lines().next().map(str::to_owned));
        }
        match search.advance(matches!(verdict, Verdict::Abandoned)) {
            Progress::Unfinished => {}
            Progress::Covered => return (outcomes, runs),
            Progress::TooLarge => break,
        }
    }
    panic!("a small program is too large");
}

#[test]
fn reduction_reaches_every_outcome() {
    let programs = std::env::var("KOLA_EXPLORE_PROGRAMS").map_or(40, |count| count.parse().unwrap());
    let mut rng = ChaCha8Rng::seed_from_u64(9);
    let mut source = ACTORS.to_owned();
    for _ in 0..programs {
        let [first, second] = [(); 2].map(|()| (0..2).fold(0, |plan, _| plan * 16 + 1 + rng.next_u32() % 15));
        let [cross, cancel] = [2, 4].map(|one_in| rng.next_u32() % one_in == 0);
        let name = format!("plans_{first:x}_{second:x}_{cross}_{cancel}_{}", source.len());
        source += &format!("test {name}(sim: Sim) {{ play(sim, {first}, {second}, {cross}, {cancel}); }}\n");
    }
    let compiled =
        compile::program(&["t.kl".to_owned()], &[("t.kl", &*source)], Wanted::Tests, true).unwrap();
    let executable = Executable::new(compiled.program, Native::Off);

    let (mut reduced_runs, mut full_runs) = (0, 0);
    for (index, test) in executable.program().tests().iter().enumerate() {
        let conditions = Conditions { early_timeouts: index % 3 == 1, ..Conditions::default() };
        let subject = Subject {
            executable: &executable,
            test,
            conditions,
            max_time: Duration::from_secs(60),
            log_level: None,
        };
        let reduced =
            outcomes(subject, Rules { ends_conflict: conditions.early_timeouts, ..Rules::default() });
        let full = outcomes(subject, Rules { all_conflict: true, prints_conflict: true, ..Rules::default() });
        assert_eq!(reduced.0, full.0, "{} under {conditions:?}", test.name);
        reduced_runs += reduced.1;
        full_runs += full.1;
    }
    assert!(reduced_runs * 2 < full_runs, "{reduced_runs} runs with reduction, {full_runs} without");
}
