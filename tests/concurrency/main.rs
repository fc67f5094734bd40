//! Threads, channels and cancellation under stress, on every scheduler.

mod signals;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use kola::sched::{Order, Parcel, Parent, Patience, Scheduler, Step, Waiting};
use kola::world::{Setup, World};
use kola::{Decisions, Ending, Mode, Native, Outcome, Program, Settings};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/concurrency").join(name)
}

fn compile(name: &str) -> Program {
    Program::from_file(path(name), Native::Auto).unwrap_or_else(|error| panic!("{error}"))
}

static SCENES: LazyLock<Program> = LazyLock::new(|| compile("scenes.kl"));
static CONSERVATION: LazyLock<Program> = LazyLock::new(|| compile("conservation.kl"));

/// The budget only turns a hang into a report.
fn on(mode: Mode) -> Settings {
    Settings { mode, capture: true, max_time: Some(Duration::from_secs(120)), ..Settings::default() }
}

fn pool(workers: usize) -> Settings {
    Settings { workers: NonZeroUsize::new(workers), ..on(Mode::Parallel) }
}

fn succeeds(program: &Program, args: &[&str], settings: Settings) -> Outcome {
    let how = format!("{args:?}, {:?}, {:?} workers", settings.mode, settings.workers);
    let outcome =
        program.run(Settings { args: args.iter().map(|&arg| arg.to_owned()).collect(), ..settings });
    let report = outcome.ending.report().unwrap_or_default();
    assert_eq!(outcome.ending.code(), 0, "{how}\n{report}{}", outcome.output);
    outcome
}

fn plays(scene: &str, max_heap: Option<u64>) {
    for settings in [on(Mode::Simulated), on(Mode::Seeded), pool(2)] {
        succeeds(&SCENES, &[scene], Settings { max_heap, ..settings });
    }
}

macro_rules! scenes {
    ($($scene:ident: $max_heap:expr,)*) => {$(
        #[test]
        fn $scene() {
            plays(stringify!($scene), $max_heap);
        }
    )*};
}

const SMALL_HEAP: Option<u64> = Some(1 << 20);

scenes! {
    short_threads_leave_nothing: SMALL_HEAP,
    traps_leak_nothing: SMALL_HEAP,
    a_relay_of_threads_leaves_no_ancestors: SMALL_HEAP,
    cancelling_a_deep_chain: None,
    cancelling_a_crowd: None,
    nested_channels_are_released: None,
    a_deep_value_is_sent_and_dropped: None,
    extreme_durations: None,
    short_sleeps_beside_a_long_one: None,
    a_crowd_of_sleepers_wakes_none_early: None,
}

#[test]
fn hogs_starve_no_one() {
    for workers in [1, 2, 64] {
        succeeds(&SCENES, &["hogs_starve_no_one"], pool(workers));
    }
}

#[test]
fn threads_count_against_the_heap_limit() {
    let args = vec!["cancelling_a_crowd".to_owned()];
    let outcome = SCENES.run(Settings { args, max_heap: SMALL_HEAP, ..on(Mode::Simulated) });
    assert!(matches!(&outcome.ending, Ending::Trap { message, .. } if message.contains("--max-heap")));
}

/// Gives how many coins were released by traps. The program checks each one.
fn conserves(seed: u64, rounds: u64, settings: Settings) -> u64 {
    let settings =
        Settings { decisions: Decisions::seeded(seed), log_level: Some("off".to_owned()), ..settings };
    let output = succeeds(&CONSERVATION, &[&seed.to_string(), &rounds.to_string()], settings).output;
    let counts: Vec<u64> = output.split_whitespace().map(|count| count.parse().unwrap()).collect();
    assert_eq!(counts[0] + counts[1], 16 * rounds);
    counts[1]
}

#[test]
fn every_resource_is_conserved_under_every_seed() {
    let released: u64 = (0..2000).map(|seed| conserves(seed, 1, on(Mode::Simulated))).sum();
    assert!(released > 100, "only {released} coins met a trap");
}

#[test]
fn every_resource_is_conserved_on_the_pool() {
    for workers in [1, 2, 8] {
        assert!(conserves(workers as u64, 1000, pool(workers)) > 0);
    }
}

#[test]
fn a_deadlock_says_who_waits_where_and_for_whom() {
    let source = "
        fn flood(mut tx: Tx[u64]) !{io, block} {
            loop { tx.send(1).unwrap(); }
        }

        fn main(sys: Sys) !{io, block} {
            let (tx, rx) = sys.chan(2);
            sys.spawn(flood, tx).join();
            rx.close();
        }";
    let program = Program::from_source(source, Native::Auto).unwrap();
    for settings in [on(Mode::Simulated), on(Mode::Seeded), pool(1), pool(8)] {
        insta::allow_duplicates! {
            insta::assert_snapshot!(program.run(settings).ending.report().unwrap(), @r"
            trap: deadlock: every thread is waiting, and nothing can wake one
            thread 0 (main): waiting in join for thread 1
                in main at main.kl:8:13
              thread 1 (flood): waiting in send for the 1 receiver(s) of channel 0, full with 2
                  in flood at main.kl:3:20
                  spawned at main.kl:8:13
            ");
        }
    }
}

#[test]
fn a_channel_fills_one_cache_line() {
    assert_eq!(size_of::<kola::sched::Channel>(), 64);
}

#[test]
fn timeouts_that_never_fire_leave_few_timers() {
    let order = Order::Seeded { early_timeouts: false, max_switches: u64::MAX };
    let mut worker = Scheduler::workers(World::simulated(Setup::default()), order).remove(0);
    let thread = worker.create(0).unwrap();
    worker.start(thread, Parent::Nobody, 0, false, false);
    let channel = worker.open_channel(1, 0, 0).unwrap();
    // Each deadline is earlier than the last, so that none can reuse a timer.
    for ms in (3_600_000..4_600_000).rev() {
        let patience = Patience { what: &Waiting { call: "recv", cancellable: false }, ms };
        let (mut inbox, mut message) = (Parcel::EMPTY, Parcel::FULL);
        // SAFETY: the messages have no bytes, and both operations are over by the end of the turn.
        let (inbox, message) = unsafe { (Parcel::at(&raw mut inbox), Parcel::at(&raw mut message)) };
        assert!(worker.next() == Ok(thread));
        assert_eq!(worker.receive(channel, inbox, patience), Step::Park);
        worker.parked();
        assert_ne!(worker.send(channel, message, patience).unwrap(), Step::Park);
    }
    assert!(worker.stored_timers() < 100, "{}", worker.stored_timers());
}
