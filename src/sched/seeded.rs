//! One thread at a time, in an order that depends only on the world's decisions and answers.
//!
//! In a simulation every switch point is a fresh choice. In the real world choices come in *streaks*, during which the
//! running thread goes on and, when it waits, the thread most recently readied follows. Streaks lengthen as a run does,
//! so a short program is shuffled thoroughly and a long one stays in the cache.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashSet;

use super::pulse::TICK;
use super::slab::Ref;
use super::thread::Thread;
use super::worker::{Halt, QUICK_TURNS, Runnable, Worker};
use crate::world::{NEVER, Pick, Turn};

/// The longest streak, in switch points.
const LONGEST_STREAK: u64 = 2048;

/// A streak is at most this fraction of the switch points so far.
const STREAK_RAMP: u64 = 32;

/// Real timers can fall due faster than their threads run, so this many in a row let another thread have a turn.
const DEADLINES_IN_A_ROW: u32 = 64;

#[derive(Default)]
pub struct Seeded {
    runnable: Vec<Ref<Thread>>,
    /// Threads that run before the others, in this order: their deadlines have passed, or their host has crashed.
    urgent: VecDeque<Ref<Thread>>,
    urgent_in_a_row: u32,
    /// Whether the last thread to run yielded, and so is last in `runnable`, and whether it had polled in vain.
    yielded: Option<(u64, bool)>,
    /// The threads that have polled in vain since anything else happened.
    polled_once: FxHashSet<u64>,
    /// Those that have twice. They sit out until something happens, or time passes.
    polled_twice: Vec<Ref<Thread>>,
    /// The loop itself, and no thread, is waking threads.
    between_steps: bool,
    switch_points: u64,
    early_timeouts: bool,
    switches_left: u64,
    ids: Vec<u64>,
}

impl Seeded {
    pub fn new(early_timeouts: bool, max_switches: u64) -> Seeded {
        Seeded { early_timeouts, switches_left: max_switches, between_steps: true, ..Seeded::default() }
    }

    #[inline]
    pub fn extend(&mut self, thread: Option<Ref<Thread>>) {
        if let Some(thread) = thread {
            self.runnable.push(thread);
        }
    }

    pub fn yielded(&mut self, thread: Ref<Thread>, vain: bool) {
        if !vain {
            self.forget_polls();
        }
        self.yielded = Some((thread.id(), vain));
        if vain && !self.polled_once.insert(thread.id()) {
            self.polled_twice.push(thread);
        } else {
            self.runnable.push(thread);
        }
    }

    /// How many threads wait to run because their deadlines have passed.
    pub fn overdue(&self) -> usize {
        self.urgent.len()
    }

    pub fn lift_budget(&mut self) {
        self.switches_left = u64::MAX;
    }

    #[inline]
    fn take_urgent(&mut self, simulated: bool) -> Option<Ref<Thread>> {
        let may_hurry = simulated || self.urgent_in_a_row < DEADLINES_IN_A_ROW || self.runnable.is_empty();
        let thread = self.urgent.pop_front_if(|_| may_hurry)?;
        self.urgent_in_a_row = self.urgent_in_a_row.saturating_add(1);
        Some(thread)
    }

    fn forget_polls(&mut self) {
        if !self.polled_once.is_empty() {
            self.polled_once.clear();
            self.runnable.append(&mut self.polled_twice);
        }
    }
}

impl Worker {
    #[inline(always)]
    fn seeded(&mut self) -> &mut Seeded {
        match &mut self.runnable {
            Runnable::Seeded(seeded) => seeded,
            Runnable::Pool(_) => unreachable!("only the seeded loop comes here"),
        }
    }

    #[inline(always)]
    pub(super) fn next_seeded(&mut self) -> Result<Ref<Thread>, Halt> {
        let handoff = self.handoff.take();
        let undisturbed = self.streak > 0 && self.preempted.is_none() && !self.preempt.load(Relaxed);
        let seeded = self.seeded();
        seeded.extend(handoff);
        let streaking = undisturbed && seeded.yielded.is_none() && seeded.urgent.is_empty();
        let thread = match streaking.then(|| seeded.runnable.pop()).flatten() {
            Some(thread) => thread,
            None => self.choose()?,
        };
        self.quick_turns = if self.seeded().urgent.is_empty() { QUICK_TURNS } else { 0 };
        Ok(thread)
    }

    #[inline(never)]
    fn choose(&mut self) -> Result<Ref<Thread>, Halt> {
        if let Some(thread) = self.next_of_a_crowd() {
            return Ok(thread);
        }
        if !self.naps.is_empty() {
            self.time_naps();
        }
        self.seeded().between_steps = true;
        self.heed_tick()?;
        // The tick is no switch point, so the thread that it stopped goes on.
        let thread = match self.preempted.take() {
            Some(thread) => thread,
            None => {
                let streaking = self.streak > 0;
                let seeded = self.seeded();
                seeded.switches_left = seeded.switches_left.checked_sub(1).ok_or(Halt::OutOfSwitches)?;
                if seeded.yielded.is_none() && !streaking {
                    seeded.forget_polls();
                }
                self.await_turn()?
            }
        };
        let seeded = self.seeded();
        (seeded.between_steps, seeded.yielded) = (false, None);
        Ok(thread)
    }

    /// While real timers have woken several threads, there is nothing to choose or to look at between them.
    fn next_of_a_crowd(&mut self) -> Option<Ref<Thread>> {
        let is_calm = !self.world().is_simulated() && self.preempted.is_none() && !self.preempt.load(Relaxed);
        let seeded = self.seeded();
        let is_crowd = seeded.urgent.len() > 1 && seeded.yielded.is_none() && seeded.polled_once.is_empty();
        if is_calm && is_crowd { seeded.take_urgent(false) } else { None }
    }

    fn heed_tick(&mut self) -> Result<(), Halt> {
        if !self.preempt.load(Relaxed) || !self.preempt.swap(false, Acquire) {
            return Ok(());
        }
        if self.shared.has_ended() {
            return Err(Halt::Ended);
        }
        if self.shared.is_alerted()
            && let Some(alert) = self.shared.take_alert()
        {
            return Err(Halt::Alert(alert));
        }
        if !self.world().is_simulated() {
            self.world().output.flush();
            if self.world().is_awaited() {
                self.poll_world(0);
            }
            // Ends the streak only if a timer is due, so that the order does not otherwise depend on the tick.
            if self.shared.timers[0].earliest() <= self.time() {
                self.gather_due();
            }
        }
        Ok(())
    }

    fn await_turn(&mut self) -> Result<Ref<Thread>, Halt> {
        loop {
            let now = self.recent_time();
            if self.world().next_event() <= now {
                self.poll_world(0);
                self.seeded().forget_polls();
            }
            self.gather_due();
            if let Some(thread) = self.pick()? {
                return Ok(thread);
            }
            self.let_time_pass()?;
        }
    }

    /// Fires timers until one readies a thread, and makes those that it readies urgent.
    fn gather_due(&mut self) {
        let now = self.recent_time();
        while self.seeded().urgent.is_empty() {
            let before = self.seeded().runnable.len();
            if !self.fire_timers_of(
                0,
                now,
                if self.world().is_simulated() { 1 } else { DEADLINES_IN_A_ROW as usize },
            ) {
                return;
            }
            let simulated = self.world().is_simulated();
            let seeded = self.seeded();
            if simulated {
                seeded.runnable[before..].sort_unstable_by_key(|thread| thread.id());
            }
            seeded.urgent.extend(seeded.runnable.drain(before..));
            seeded.forget_polls();
        }
    }

    /// Every thread waits, or polls in vain.
    fn let_time_pass(&mut self) -> Result<(), Halt> {
        let simulated = self.world().is_simulated();
        let deadline = self.next_deadline().map_or(NEVER, |(due, _)| due);
        let now = self.time();
        if !self.seeded().polled_twice.is_empty() {
            if simulated {
                self.jump_to(deadline.min(now.saturating_add(1_000_000)));
            }
        } else if deadline == NEVER && !self.shared.is_awaiting() {
            return Err(Halt::Deadlock);
        } else if simulated {
            self.jump_to(deadline);
        } else if deadline > now {
            self.shared.pulse.rest();
            self.poll_world(deadline.max(now + TICK / 4));
            self.shared.pulse.resume();
            self.time();
        }
        self.seeded().forget_polls();
        self.heed_tick()
    }

    fn jump_to(&mut self, deadline: u64) {
        self.poll_world(deadline);
        if self.observed
            && let Some(guide) = self.world().decisions().guide()
        {
            guide.clock_jumped();
        }
    }

    fn pick(&mut self) -> Result<Option<Ref<Thread>>, Halt> {
        let (simulated, guided) = (self.world().is_simulated(), self.world().is_guided());
        let seeded = self.seeded();
        if let Some(thread) = seeded.take_urgent(simulated) {
            if guided && self.ask_guide(&[thread.id()], true, None) == Pick::Abandon {
                return Err(Halt::Abandoned);
            }
            if !simulated {
                self.gather_due();
            }
            return Ok(Some(thread));
        }
        seeded.urgent_in_a_row = 0;
        if seeded.runnable.is_empty() {
            return Ok(None);
        }
        let index = if guided { self.pick_guided()? } else { Some(self.draw(simulated)) };
        match index {
            Some(index) => Ok(Some(self.seeded().runnable.swap_remove(index))),
            None => self.await_turn().map(Some),
        }
    }

    fn draw(&mut self, simulated: bool) -> usize {
        let Runnable::Seeded(seeded) = &mut self.runnable else {
            unreachable!("only the seeded loop comes here")
        };
        let mut count = seeded.runnable.len();
        let polled = seeded.yielded.filter(|&(_, vain)| vain).map(|(id, _)| id);
        if polled.is_none() && self.streak > 0 {
            return count - 1;
        }
        if count > 1 && polled == Some(seeded.runnable[count - 1].id()) {
            count -= 1;
        }
        let mut decisions = self.shared.world.decisions();
        // Switches are budgeted one by one.
        if !simulated && seeded.switches_left > u64::MAX / 2 {
            let longest = (seeded.switch_points / STREAK_RAMP).min(LONGEST_STREAK);
            self.streak = decisions.thread(longest as usize) as i64;
            seeded.switch_points += self.streak as u64 + 1;
        }
        decisions.thread(count)
    }

    /// Gives an index into `runnable`, or `None` if the guide let a deadline pass instead.
    fn pick_guided(&mut self) -> Result<Option<usize>, Halt> {
        let timeout = if self.seeded().early_timeouts { self.next_deadline() } else { None };
        let seeded = self.seeded();
        let mut ids = std::mem::take(&mut seeded.ids);
        ids.clear();
        ids.extend(seeded.runnable.iter().map(|thread| thread.id()));
        let pick = self.ask_guide(&ids, false, timeout.map(|(_, thread)| thread));
        self.seeded().ids = ids;
        match (pick, timeout) {
            (Pick::Run(index), _) => Ok(Some(index)),
            (Pick::Timeout, Some((due, _))) => {
                while self.world().time() < due {
                    self.jump_to(due);
                }
                Ok(None)
            }
            (Pick::Timeout, None) | (Pick::Abandon, _) => Err(Halt::Abandoned),
        }
    }

    fn ask_guide(&mut self, runnable: &[u64], forced: bool, timeout: Option<u64>) -> Pick {
        let yielded = self.seeded().yielded;
        let previous = yielded.map(|(id, _)| id).filter(|id| runnable.contains(id));
        let turn = Turn { runnable, previous, vain: yielded.is_some_and(|(_, vain)| vain), forced, timeout };
        self.world().decisions().guide().map_or(Pick::Run(0), |guide| guide.pick(&turn))
    }

    #[cold]
    pub(super) fn tell_guide_of(&mut self, woken: Ref<Thread>) {
        if !self.seeded().between_steps
            && let Some(guide) = self.world().decisions().guide()
        {
            guide.woke(woken.id());
        }
    }

    /// Has the threads that were just stopped unwound before any other runs.
    pub(super) fn hasten_stopped(&mut self) {
        let handoff = self.handoff.take();
        let seeded = self.seeded();
        seeded.extend(handoff);
        seeded.forget_polls();
        let stopped = seeded.runnable.extract_if(.., |thread| thread.is_stopped());
        stopped.for_each(|thread| seeded.urgent.push_front(thread));
    }
}
