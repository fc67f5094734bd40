//! Two or three workers, each in the middle of a thread, do one thing each at the same moment.

use loom::thread::spawn;

use super::channel::{Channel, Patience};
use super::lock::Access;
use super::parcel::Parcel;
use super::slab::Ref;
use super::thread::{Fate, Parent, Thread};
use super::wait::Waiting;
use super::worker::{Order, Scheduler, Step, Worker};
use crate::explore;
use crate::world::{NEVER, World};

pub const WAIT: Patience = Patience { what: &Waiting { call: "wait", cancellable: true }, ms: u64::MAX };
const TIMED: Patience = Patience { ms: 5, ..WAIT };
const AFTER_ANY_DEADLINE: u64 = NEVER - 1;

/// A frame's room for one number.
pub struct Frame(*mut [u64; 2]);

impl Frame {
    pub fn holding(message: u64) -> Frame {
        Frame(Box::into_raw(Box::new([Parcel::FULL, message])))
    }

    pub fn empty() -> Frame {
        Frame(Box::into_raw(Box::new([Parcel::EMPTY, 0])))
    }

    pub fn parcel(&self) -> Parcel {
        // SAFETY: the box has a state and one word, and every model's channel carries one word.
        unsafe { Parcel::at(self.0.cast()) }
    }

    pub fn message(&self) -> Option<u64> {
        // SAFETY: the box lives until `drop`, and loom runs one thread at a time.
        let [state, message] = unsafe { self.0.read() };
        (state & 1 == 1).then_some(message)
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // SAFETY: it came from a box.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

fn start(worker: &mut Worker, parent: Parent) -> Ref<Thread> {
    let thread = worker.create(0).unwrap();
    worker.start(thread, parent, 0, false, true).unwrap();
    assert!(worker.find_local() == Some(thread));
    thread
}

/// Workers that are all awake, each running a thread. They are boxed, since loom's stacks are small.
fn busy_workers<const COUNT: usize>() -> [Box<Worker>; COUNT] {
    let mut workers = Scheduler::workers(World::default(), Order::Pool(COUNT)).into_iter();
    std::array::from_fn(|_| {
        let mut worker = Box::new(workers.next().unwrap());
        worker.access = Access::Shared;
        worker.current = start(&mut worker, Parent::Nobody);
        worker
    })
}

fn settle(worker: &mut Worker, step: Step) -> bool {
    if step == Step::Park {
        worker.parked();
    }
    step == Step::Park
}

/// Has `worker` do `action` on an OS thread of its own. The result gives it back.
fn meanwhile(
    mut worker: Box<Worker>,
    action: impl FnOnce(&mut Worker) + 'static,
) -> impl FnOnce() -> Box<Worker> {
    let running = spawn(move || {
        action(&mut worker);
        worker
    });
    || running.join().unwrap()
}

/// Resumes every thread that is ready on any worker, and gives their ids.
fn resumed(workers: &mut [&mut Worker]) -> Vec<u64> {
    let mut ids = Vec::new();
    for worker in workers {
        while let Some(thread) = worker.find_local() {
            worker.end_wait(thread);
            ids.push(thread.id());
        }
    }
    ids.sort();
    ids
}

fn queued(channel: Ref<Channel>) -> usize {
    channel.census().0 as usize
}

#[test]
fn a_receiver_that_is_parking_is_woken_once_and_only_run_when_it_has_stopped() {
    explore(3, || {
        let [mut a, b] = busy_workers();
        let (channel, inbox, message) = (a.open_channel(1, 8, 0).unwrap(), Frame::empty(), Frame::holding(7));
        let (parcel, frames_saved) = (message.parcel(), std::rc::Rc::new(loom::cell::Cell::new(false)));
        let seen = frames_saved.clone();
        let b = meanwhile(b, move |b| {
            assert_eq!(b.send(channel, parcel, WAIT).unwrap(), Step::Go);
            assert!(resumed(&mut [b]).is_empty() || seen.get());
        });
        let step = a.receive(channel, inbox.parcel(), WAIT);
        frames_saved.set(true);
        settle(&mut a, step);
        assert!(resumed(&mut [&mut b(), &mut a]).is_empty());
        assert_eq!((inbox.message(), message.message(), queued(channel)), (Some(7), None, 0));
        assert!(a.current.waiting().is_none());
    });
}

#[test]
fn a_message_that_races_a_timeout_is_delivered_or_queued() {
    explore(3, || {
        let [mut a, b] = busy_workers();
        let (channel, inbox, message) = (a.open_channel(1, 8, 0).unwrap(), Frame::empty(), Frame::holding(7));
        let step = a.receive(channel, inbox.parcel(), TIMED);
        assert!(settle(&mut a, step));
        let parcel = message.parcel();
        let b = meanwhile(b, move |b| assert_eq!(b.send(channel, parcel, WAIT).unwrap(), Step::Go));
        a.fire_timers_of(0, AFTER_ANY_DEADLINE, 1);
        let mut woken = resumed(&mut [&mut a]);
        woken.extend(resumed(&mut [&mut b()]));
        assert_eq!(woken, [a.current.id()]);
        assert_eq!(inbox.message().iter().len() + queued(channel), 1);
    });
}

#[test]
fn a_wait_that_reuses_a_timer_keeps_its_deadline() {
    explore(3, || {
        let [mut a, b] = busy_workers();
        let (channel, inbox) = (a.open_channel(1, 8, 0).unwrap(), Frame::empty());
        let step = a.receive(channel, inbox.parcel(), TIMED);
        settle(&mut a, step);
        let _ = a.send(channel, Frame::holding(7).parcel(), WAIT).unwrap();
        assert_eq!(resumed(&mut [&mut a]).len(), 1);
        let b = meanwhile(b, |b| _ = b.next_deadline());
        let step = a.receive(channel, inbox.parcel(), TIMED);
        settle(&mut a, step);
        b();
        assert!(a.fire_timers_of(0, AFTER_ANY_DEADLINE, 1));
        assert_eq!(resumed(&mut [&mut a]).len(), 1);
    });
}

#[test]
fn cancellation_reaches_a_thread_that_is_opening_a_block_and_parking() {
    explore(3, || {
        let [mut a, b] = busy_workers();
        let (channel, inbox, victim) = (a.open_channel(1, 8, 0).unwrap(), Frame::empty(), a.current);
        let b = meanwhile(b, move |b| b.cancel_thread(victim));
        a.open_deadline(u64::MAX);
        let step = a.receive(channel, inbox.parcel(), WAIT);
        let parked = settle(&mut a, step);
        assert_eq!(resumed(&mut [&mut b(), &mut a]).len(), usize::from(parked));
        assert!(a.is_cancelled());
    });
}

#[test]
fn a_message_for_a_receiver_being_cancelled_goes_to_it_or_to_the_next() {
    explore(3, || {
        let [mut first, mut second, mut sender] = busy_workers();
        let (channel, inboxes) = (first.open_channel(1, 8, 0).unwrap(), [Frame::empty(), Frame::empty()]);
        for (worker, inbox) in [&mut first, &mut second].into_iter().zip(&inboxes) {
            let step = worker.receive(channel, inbox.parcel(), WAIT);
            assert!(settle(worker, step));
        }
        let first = meanwhile(first, |worker| {
            worker.cancel_thread(worker.current);
            resumed(&mut [worker]);
        });
        assert_eq!(sender.send(channel, Frame::holding(7).parcel(), WAIT).unwrap(), Step::Go);
        assert_eq!(resumed(&mut [&mut first(), &mut sender]).len(), 1);
        assert_eq!(inboxes.iter().filter_map(Frame::message).collect::<Vec<_>>(), [7]);
    });
}

#[test]
fn a_sender_being_cancelled_has_sent_or_keeps_its_message() {
    explore(3, || {
        let [mut a, mut b, c] = busy_workers();
        let (channel, inbox, message) = (a.open_channel(1, 8, 0).unwrap(), Frame::empty(), Frame::holding(7));
        let _ = a.send(channel, Frame::holding(1).parcel(), WAIT).unwrap();
        let step = a.send(channel, message.parcel(), WAIT).unwrap();
        assert!(settle(&mut a, step));
        let victim = a.current;
        let c = meanwhile(c, move |c| c.cancel_thread(victim));
        assert_eq!(b.receive(channel, inbox.parcel(), WAIT), Step::Go);
        assert_eq!(resumed(&mut [&mut c(), &mut b]), [victim.id()]);
        assert_eq!(message.message().iter().len() + queued(channel), 1);
    });
}

#[test]
fn closing_wakes_a_sender_that_is_parking() {
    explore(3, || {
        let [mut a, b] = busy_workers();
        let (channel, message) = (a.open_channel(1, 8, 0).unwrap(), Frame::holding(7));
        let _ = a.send(channel, Frame::holding(1).parcel(), WAIT).unwrap();
        let b = meanwhile(b, move |b| assert_eq!(b.close_receiver(channel, 0, true), 1));
        let step = a.send(channel, message.parcel(), WAIT).unwrap();
        let parked = settle(&mut a, step);
        assert_eq!(resumed(&mut [&mut b(), &mut a]).len(), usize::from(parked));
        assert_eq!(message.message(), Some(7));
    });
}

#[test]
fn a_join_that_races_the_end_is_woken_once() {
    explore(3, || {
        let [mut a, b] = busy_workers();
        let target = b.current;
        let b = meanwhile(b, move |b| {
            b.leave_tree();
            assert!(!b.finish(target, Fate::Returned));
        });
        let parked = a.join(target).is_none() && settle(&mut a, Step::Park);
        assert_eq!(resumed(&mut [&mut b(), &mut a]).len(), usize::from(parked));
        assert_eq!(a.join(target), Some(Fate::Returned));
    });
}

#[test]
fn exactly_one_side_releases_an_abandoned_result() {
    explore(3, || {
        let [mut a, mut b] = busy_workers();
        let target = b.current;
        let ending = spawn(move || {
            b.leave_tree();
            b.finish(target, Fate::Returned)
        });
        let released_here = a.abandon(target) != Fate::Running;
        assert_ne!(released_here, ending.join().unwrap());
    });
}

#[test]
fn cancellation_reaches_a_grandchild_whose_parent_is_ending() {
    explore(3, || {
        let [mut a, mut b] = busy_workers();
        b.current = start(&mut a, Parent::Here);
        let grandchild = start(&mut b, Parent::Here);
        let b = meanwhile(b, Worker::leave_tree);
        a.cancel_thread(a.current);
        b();
        assert!(grandchild.node().is_cancelled());
    });
}

#[test]
fn a_parent_and_its_child_can_end_at_once() {
    explore(3, || {
        let [mut a, mut b] = busy_workers();
        b.leave_tree();
        b.current = start(&mut a, Parent::Here);
        let b = meanwhile(b, Worker::leave_tree);
        a.leave_tree();
        b();
        assert!(a.shared.has_ended());
    });
}

/// A thief that ran only such threads would otherwise seem to compute, and hold the pool wide for good.
#[test]
fn a_thread_that_only_ends_counts_as_an_operation() {
    explore(1, || {
        let [mut a] = busy_workers();
        a.take_operations();
        assert!(!a.finish(a.current, Fate::Returned));
        assert_eq!(a.take_operations(), 1);
    });
}
