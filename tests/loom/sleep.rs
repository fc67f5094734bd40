//! A whole pool of two workers runs scripted threads. A lost wake-up leaves both waiting, which loom reports, and a
//! worker that skipped a lock too soon races on a cell, which it reports too.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::races::{Frame, WAIT};
use super::slab::Ref;
use super::thread::{Fate, Parent, Thread};
use super::worker::{Alert, Halt, Order, Scheduler, Step, Worker};
use crate::explore;
use crate::world::World;

/// What a thread does each time that it runs. It ends after its last.
type Script = Vec<Box<dyn Fn(&mut Worker) -> Step>>;

const HOUR_MS: u64 = 3_600_000;

fn work(worker: &mut Worker, scripts: &RefCell<Vec<(Ref<Thread>, Script)>>, alerts: &Cell<usize>) -> Halt {
    loop {
        let thread = match worker.next() {
            Ok(thread) => thread,
            Err(Halt::Alert(_)) => {
                alerts.set(alerts.get() + 1);
                worker.tree();
                worker.cancel_all();
                continue;
            }
            Err(halt) => {
                worker.scheduler().end();
                return halt;
            }
        };
        let action = scripts.borrow_mut().iter_mut().find(|(owner, _)| *owner == thread).unwrap().1.pop();
        match action.map(|action| action(worker)) {
            Some(Step::Park) => worker.parked(),
            Some(_) => worker.yielded(),
            None => {
                worker.leave_tree();
                assert!(worker.finish(thread, Fate::Returned));
            }
        }
    }
}

/// Gives why each worker halted, and how many alerts they saw. The pool goes wide at its first tick.
fn run(scripts: impl FnOnce(&mut Worker) -> Vec<Script>) -> ([Halt; 2], usize) {
    let mut workers = Scheduler::workers(World::default(), Order::Pool(2));
    let (mut second, mut first) = (workers.pop().unwrap(), workers.pop().unwrap());
    let start = |mut script: Script| {
        let thread = first.create(0).unwrap();
        first.start(thread, Parent::Nobody, 0, false, false);
        script.reverse();
        (thread, script)
    };
    let scripts: Vec<_> = scripts(&mut second).into_iter().map(start).collect();
    let shared = Rc::new((RefCell::new(scripts), Cell::new(0)));
    first.time();
    first.shared.pulse.preempt_all();
    let theirs = shared.clone();
    let other = loom::thread::spawn(move || work(&mut second, &theirs.0, &theirs.1));
    ([work(&mut first, &shared.0, &shared.1), other.join().unwrap()], shared.1.get())
}

#[test]
fn no_hand_off_is_lost_between_workers_that_rest() {
    static STOLEN: AtomicBool = AtomicBool::new(false);
    explore(2, || {
        let (inbox, message) = (Frame::empty(), Frame::holding(7));
        let (to, from) = (inbox.parcel(), message.parcel());
        let (halts, _) = run(|worker| {
            let channel = worker.open_channel(1, 8, 0).unwrap();
            vec![
                vec![Box::new(move |worker| worker.receive(channel, to, WAIT))],
                vec![Box::new(move |worker| {
                    STOLEN.fetch_or(worker.index() == 1, Relaxed);
                    worker.send(channel, from, WAIT).unwrap()
                })],
            ]
        });
        assert_eq!((halts, inbox.message()), ([Halt::Ended; 2], Some(7)));
    });
    assert!(STOLEN.load(Relaxed), "the second worker never took part");
}

#[test]
fn an_earlier_timer_cuts_short_the_wait_for_a_later_one() {
    explore(2, || {
        let cancel = |worker: &mut Worker| {
            worker.cancel_all();
            Step::Go
        };
        let (halts, _) = run(|_| {
            vec![
                vec![Box::new(|worker| worker.sleep(WAIT.what, HOUR_MS))],
                vec![Box::new(|worker| worker.sleep(WAIT.what, 50)), Box::new(cancel)],
            ]
        });
        assert_eq!(halts, [Halt::Ended; 2]);
    });
}

#[test]
fn one_worker_reports_a_deadlock() {
    explore(2, || {
        let forever = || -> Script { vec![Box::new(|worker| worker.sleep(WAIT.what, u64::MAX))] };
        let (halts, _) = run(|_| vec![forever(), forever()]);
        assert!(matches!(halts, [Halt::Deadlock, Halt::Ended] | [Halt::Ended, Halt::Deadlock]), "{halts:?}");
    });
}

#[test]
fn an_alert_reaches_one_worker_while_the_other_sleeps() {
    explore(2, || {
        let alert = |worker: &mut Worker| {
            worker.scheduler().alert(Alert::Overtime);
            worker.sleep(WAIT.what, HOUR_MS)
        };
        let outcome =
            run(|_| vec![vec![Box::new(alert)], vec![Box::new(|worker| worker.sleep(WAIT.what, HOUR_MS))]]);
        assert_eq!(outcome, ([Halt::Ended; 2], 1));
    });
}
