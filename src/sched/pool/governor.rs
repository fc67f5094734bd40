//! Decides whether the pool should use one worker or all.
//!
//! Threads that compute get all workers, and a load that one worker can carry gets one. Threads that mostly talk, to each
//! other or to sockets, may gain or lose by more; so now and then the governor tries the other width for a moment, and
//! keeps it if enough more operations get done. Each trial that fails puts the next off for longer.

use super::super::pulse::TICK;
use crate::world::Time;

/// How long each width is measured for.
const WINDOW: Time = 2 * TICK;

/// A lone worker that averages longer than this between operations is doing work that others could share.
const WORTH_SHARING: Time = 400;

/// Among several, a worker that averages longer than this is computing, and not just waiting for cache lines.
const COMPUTING: Time = 5_000;

/// The pause between trials grows from this, until they cost about a hundredth of the time.
const SHORTEST_PAUSE: Time = 8 * TICK;
const PAUSE_PER_LOSS: f64 = 100.0 * WINDOW as f64;

/// All workers must be this much faster than one to be worth their processor time.
const MARGIN: f64 = 1.5;

/// A trial of all workers is cut short if they manage less than this share of what one did.
const HOPELESS: f64 = 0.8;

/// The share of its time above which a worker counts as saturated, and the total below which one worker will do.
const SATURATED: f64 = 0.9;
const LIGHT: f64 = 0.7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Narrow,
    Wide,
}

/// What a worker did between two ticks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub since: Time,
    pub until: Time,
    pub idle: Time,
    /// Switch points passed, waits, and threads ended.
    pub operations: u64,
    /// Whether threads were waiting for a worker at the end.
    pub backlog: bool,
    /// The same, leaving out one that was just handed something.
    pub queued: bool,
    /// Threads wait for sockets, so the time may go to system calls, and the pace be set by their peers.
    pub serving: bool,
}

impl Sample {
    pub fn busy(&self) -> Time {
        (self.until - self.since).saturating_sub(self.idle)
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    span: Time,
    busy: Time,
    operations: u64,
}

pub struct Governor {
    width: Width,
    window_start: Time,
    tallies: Box<[Tally]>,
    queued: bool,
    computing: bool,
    /// The latest sample had few operations.
    quiet: bool,
    /// The best rate of operations in one sample.
    peak: f64,
    /// During a trial, the rate of operations at the other width.
    rival: Option<f64>,
    next_trial: Time,
    pause: Time,
}

impl Governor {
    pub fn new(workers: usize) -> Governor {
        Governor {
            width: Width::Narrow,
            window_start: 0,
            tallies: vec![Tally::default(); workers].into(),
            queued: false,
            computing: false,
            quiet: true,
            peak: 0.0,
            rival: None,
            next_trial: 0,
            pause: SHORTEST_PAUSE,
        }
    }

    /// Takes a worker's latest sample, and gives the width that the pool should have.
    pub fn consider(&mut self, worker: usize, sample: Sample) -> Width {
        let (now, span, busy) = (sample.until, sample.until - sample.since, sample.busy());
        let slower_than = |each: Time| busy > TICK / 2 && busy > sample.operations * each;
        let worth_sharing = if sample.serving { COMPUTING } else { WORTH_SHARING };
        // One slow sample after a fast one may only mean that the operating system took the core away.
        let was_quiet = std::mem::replace(&mut self.quiet, span > sample.operations * worth_sharing);
        if self.width == Width::Narrow && slower_than(worth_sharing) && was_quiet && sample.backlog {
            match self.rival.take() {
                Some(_) => self.put_off_trial(now, 0.5),
                None => (self.next_trial, self.pause) = (now, SHORTEST_PAUSE),
            }
            self.begin_window(Width::Wide, now);
        } else if sample.since + TICK / 2 >= self.window_start {
            let tally = &mut self.tallies[worker];
            *tally = Tally {
                span: tally.span + span,
                busy: tally.busy + busy,
                operations: tally.operations + sample.operations,
            };
            self.peak = self.peak.max(sample.operations as f64 / span.max(TICK) as f64);
            self.queued |= sample.queued;
            self.computing |= slower_than(COMPUTING);
            // Workers that get in each other's way show it at once, and every tick of it is costly.
            let at_best = sample.operations as f64 * self.tallies.len() as f64 / span.max(1) as f64;
            let hopeless = self.width == Width::Wide
                && busy > TICK / 2
                && self.rival.is_some_and(|rival| at_best < rival * HOPELESS);
            if hopeless || now >= self.window_start + WINDOW {
                let width = self.judge(now);
                self.begin_window(width, now);
            }
        }
        self.width
    }

    /// After a trial that lost this share of the work.
    fn put_off_trial(&mut self, now: Time, loss: f64) {
        self.pause = (self.pause * 3).min(2 * SHORTEST_PAUSE + (loss * PAUSE_PER_LOSS) as Time);
        self.next_trial = now + self.pause;
    }

    fn begin_window(&mut self, width: Width, now: Time) {
        (self.width, self.window_start, self.queued, self.computing) = (width, now, false, false);
        self.peak = 0.0;
        self.tallies.fill(Tally::default());
    }

    fn judge(&mut self, now: Time) -> Width {
        let per_time = |part: fn(&Tally) -> u64| -> f64 {
            self.tallies.iter().map(|tally| part(tally) as f64 / tally.span.max(TICK) as f64).sum()
        };
        let load = per_time(|tally| tally.busy);
        // A lone worker is judged by its best tick, so that a hiccup does not make contention look good.
        let rate = if self.width == Width::Narrow { self.peak } else { per_time(|tally| tally.operations) };
        if let Some(rival) = self.rival.take() {
            let (narrow, wide) = if self.width == Width::Wide { (rival, rate) } else { (rate, rival) };
            let winner = if self.computing || wide > narrow * MARGIN { Width::Wide } else { Width::Narrow };
            if winner == self.width {
                (self.next_trial, self.pause) = (now + SHORTEST_PAUSE, SHORTEST_PAUSE);
            } else {
                // More workers that only keep level have wasted their processor time.
                let needed = if winner == Width::Narrow { rival * MARGIN } else { rival };
                self.put_off_trial(now, 1.0 - rate / needed.max(f64::MIN_POSITIVE));
            }
            return winner;
        }
        let (other, promising) = match self.width {
            Width::Wide if load < LIGHT => return Width::Narrow,
            Width::Wide => (Width::Narrow, !self.computing),
            Width::Narrow => (Width::Wide, load > SATURATED && self.queued),
        };
        if promising && now >= self.next_trial {
            self.rival = Some(rate);
            return other;
        }
        self.width
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs two saturated workers for two seconds, and gives the number of ticks spent wide.
    fn wide_ticks(narrow_operations: u64, wide_operations_each: u64, serving: bool) -> usize {
        let mut governor = Governor::new(2);
        let mut tick = |index: u64| {
            let sample = |operations| Sample {
                since: index * TICK,
                until: (index + 1) * TICK,
                idle: 0,
                operations,
                backlog: true,
                queued: true,
                serving,
            };
            match governor.width {
                Width::Narrow => governor.consider(0, sample(narrow_operations)),
                Width::Wide => {
                    governor.consider(1, sample(wide_operations_each));
                    governor.consider(0, sample(wide_operations_each))
                }
            }
        };
        (0..2000).filter(|&index| tick(index) == Width::Wide).count()
    }

    #[test]
    fn computing_threads_get_every_worker_at_once() {
        assert_eq!(wide_ticks(10, 10, true), 2000);
    }

    #[test]
    fn talkers_that_slow_each_other_stay_on_one_worker() {
        assert!(wide_ticks(100_000, 20_000, false) < 40);
    }

    #[test]
    fn talkers_that_scale_get_every_worker() {
        assert!(wide_ticks(100_000, 80_000, false) > 1950);
    }

    #[test]
    fn a_server_gets_more_workers_only_if_they_answer_more() {
        assert!(wide_ticks(600, 320, true) < 120);
        assert!(wide_ticks(600, 550, true) > 1900);
    }
}
