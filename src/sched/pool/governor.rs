//! Decides whether the pool should use one worker or all.
//!
//! Threads that compute get all workers, and a load that one worker can carry gets one. Threads that mostly talk may gain
//! or lose by more, depending on who talks to whom; so now and then the governor tries the other width for a moment, and
//! keeps it if more operations get done. Each trial that fails puts the next off for longer.

use super::super::pulse::TICK;
use crate::world::Time;

/// How long each width is measured for.
const WINDOW: Time = 2 * TICK;

/// A worker that averages longer than this between operations is computing.
const COMPUTING: Time = 1_500;

/// Bounds on the pause between trials.
const SHORTEST_PAUSE: Time = 8 * TICK;
const LONGEST_PAUSE: Time = 512 * TICK;

/// All workers must be this much faster than one to be worth their processor time.
const MARGIN: f64 = 1.15;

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
    /// Switch points passed, and waits.
    pub operations: u64,
    /// Whether threads were waiting for a worker at the end.
    pub backlog: bool,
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
    backlog: bool,
    computing: bool,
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
            backlog: false,
            computing: false,
            rival: None,
            next_trial: 0,
            pause: SHORTEST_PAUSE,
        }
    }

    /// Takes a worker's latest sample, and gives the width that the pool should have.
    pub fn consider(&mut self, worker: usize, sample: Sample) -> Width {
        let (now, span, busy) = (sample.until, sample.until - sample.since, sample.busy());
        let computing = busy > TICK / 2 && busy > sample.operations * COMPUTING;
        if self.width == Width::Narrow && computing && sample.backlog {
            self.rival = None;
            self.begin_window(Width::Wide, now);
        } else if sample.since + TICK / 2 >= self.window_start {
            let tally = &mut self.tallies[worker];
            *tally = Tally {
                span: tally.span + span,
                busy: tally.busy + busy,
                operations: tally.operations + sample.operations,
            };
            self.backlog |= sample.backlog;
            self.computing |= computing;
            if now >= self.window_start + WINDOW {
                let width = self.judge(now);
                self.begin_window(width, now);
            }
        }
        self.width
    }

    fn begin_window(&mut self, width: Width, now: Time) {
        (self.width, self.window_start, self.backlog, self.computing) = (width, now, false, false);
        self.tallies.fill(Tally::default());
    }

    fn judge(&mut self, now: Time) -> Width {
        let per_time = |part: fn(&Tally) -> u64| -> f64 {
            self.tallies.iter().map(|tally| part(tally) as f64 / tally.span.max(TICK) as f64).sum()
        };
        let (load, rate) = (per_time(|tally| tally.busy), per_time(|tally| tally.operations));
        if let Some(rival) = self.rival.take() {
            let (narrow, wide) = if self.width == Width::Wide { (rival, rate) } else { (rate, rival) };
            let winner = if self.computing || wide > narrow * MARGIN { Width::Wide } else { Width::Narrow };
            self.pause =
                if winner == self.width { SHORTEST_PAUSE } else { (self.pause * 4).min(LONGEST_PAUSE) };
            self.next_trial = now + self.pause;
            return winner;
        }
        let (other, promising) = match self.width {
            Width::Wide if load < LIGHT => return Width::Narrow,
            Width::Wide => (Width::Narrow, !self.computing),
            Width::Narrow => (Width::Wide, load > SATURATED && self.backlog),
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
    fn wide_ticks(narrow_operations: u64, wide_operations_each: u64) -> usize {
        let mut governor = Governor::new(2);
        let mut tick = |index: u64| {
            let sample = |operations| Sample {
                since: index * TICK,
                until: (index + 1) * TICK,
                idle: 0,
                operations,
                backlog: true,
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
        assert_eq!(wide_ticks(10, 10), 2000);
    }

    #[test]
    fn talkers_that_slow_each_other_stay_on_one_worker() {
        assert!(wide_ticks(100_000, 20_000) < 30);
    }

    #[test]
    fn talkers_that_scale_get_every_worker() {
        assert!(wide_ticks(100_000, 80_000) > 1970);
    }
}
