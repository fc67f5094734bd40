//! The Trace Event Format that Perfetto reads, written as the events come.
//!
//! A run is a process and a kola thread is a track. A simulated step takes no time, so there each
//! event is drawn a microsecond after the last, unless the virtual clock is further on.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Instant;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::Event;

/// A stretch of a track that has not ended yet: running, or waiting for something.
struct Slice {
    start: u64,
    name: String,
    category: &'static str,
    args: Value,
}

/// One run. Its times are nanoseconds.
#[derive(Default)]
struct Run {
    id: u64,
    /// When its first event came.
    start: Option<Instant>,
    time: u64,
    is_simulated: bool,
    open: FxHashMap<u64, Slice>,
    /// By channel, the arrows of the messages on their way.
    in_flight: FxHashMap<u64, VecDeque<u64>>,
    /// The world's events name no thread, and come only where one runs at a time.
    latest_thread: u64,
}

pub struct Chrome<W> {
    out: W,
    /// The first failure to write, kept for `finish`.
    error: Option<io::Error>,
    written: u64,
    limit: u64,
    run: Run,
}

impl<W: Write> Chrome<W> {
    /// Stops listening once it has written `limit` events.
    pub fn new(mut out: W, limit: u64) -> io::Result<Chrome<W>> {
        out.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
        Ok(Chrome { out, error: None, written: 0, limit, run: Run::default() })
    }

    pub fn begin_run(&mut self, title: &str) {
        self.end_slices();
        self.run = Run { id: self.run.id + 1, ..Run::default() };
        self.write(0, json!({ "ph": "M", "name": "process_name", "args": { "name": title } }));
        self.name(0, "main");
    }

    pub fn finish(&mut self, ending: &str) -> io::Result<()> {
        let is_cut_short = self.written >= self.limit;
        self.end_slices();
        self.limit = 0;
        self.error.take().map_or(Ok(()), Err)?;
        write!(self.out, "\n],\"cutShort\":{is_cut_short}}}{ending}")?;
        self.out.flush()
    }

    pub fn add(&mut self, event: Event) {
        if self.written >= self.limit {
            return;
        }
        let Event { kind, thread, object, worker, victim, now, text, place } = event;
        self.tick(now);
        let thread = thread.unwrap_or(self.run.latest_thread);
        match kind.as_str() {
            "run" => {
                self.run.latest_thread = thread;
                let args = now.map_or(json!({ "worker": worker }), |now| json!({ "virtual ns": now }));
                self.begin_slice(thread, "run".to_owned(), "run", args);
            }
            "stop" => {
                if let Some(slice) = self.run.open.get_mut(&thread).filter(|_| !place.is_empty()) {
                    slice.args["until"] = json!(place);
                }
                match text.as_str() {
                    "yield" | "preempted" => self.end_slice(thread),
                    "end" | "trap" => {
                        self.mark(thread, &text, json!({ "place": place }));
                        self.end_slice(thread);
                    }
                    _ => self.begin_slice(thread, format!("wait: {text}"), "wait", json!({ "place": place })),
                }
            }
            "spawn" => {
                self.name(object, &text);
                self.mark(thread, "spawn", json!({ "thread": object, "entry": text }));
            }
            "name" => self.name(thread, &text),
            "send" | "recv" => self.message(thread, &kind, object),
            "close" => self.mark(thread, "close", json!({ "channel": object, "end": text })),
            "join" | "cancel" => self.mark(thread, &kind, json!({ "thread": object })),
            "steal" => self.mark(thread, "steal", json!({ "by worker": worker, "from worker": victim })),
            "io" => self.mark(thread, &text, json!({})),
            _ => self.mark(thread, &kind, json!({})),
        }
    }

    fn tick(&mut self, virtual_time: Option<u64>) {
        let run = &mut self.run;
        run.is_simulated |= virtual_time.is_some();
        run.time = if run.is_simulated {
            run.time.saturating_add(1000).max(virtual_time.unwrap_or(0))
        } else {
            run.start.get_or_insert_with(Instant::now).elapsed().as_nanos() as u64
        };
    }

    /// Channels are first in, first out, so a receive ends the arrow of the oldest send.
    fn message(&mut self, thread: u64, kind: &str, channel: u64) {
        self.mark(thread, kind, json!({ "channel": channel }));
        let arrows = self.run.in_flight.entry(channel).or_default();
        let (phase, arrow) = if kind == "send" {
            arrows.push_back(self.written);
            ("s", Some(self.written))
        } else {
            ("f", arrows.pop_front())
        };
        if arrows.is_empty() {
            self.run.in_flight.remove(&channel);
        }
        if let Some(id) = arrow {
            let ts = micros(self.run.time);
            self.write(
                thread,
                json!({ "ph": phase, "bp": "e", "cat": "message", "name": "message", "id": id, "ts": ts }),
            );
        }
    }

    fn name(&mut self, thread: u64, name: &str) {
        self.write(
            thread,
            json!({ "ph": "M", "name": "thread_name", "args": { "name": format!("{name} #{thread}") } }),
        );
    }

    fn mark(&mut self, thread: u64, name: &str, args: Value) {
        let ts = micros(self.run.time);
        self.write(
            thread,
            json!({ "ph": "i", "s": "t", "cat": "event", "name": name, "ts": ts, "args": args }),
        );
    }

    fn begin_slice(&mut self, thread: u64, name: String, category: &'static str, args: Value) {
        self.end_slice(thread);
        self.run.open.insert(thread, Slice { start: self.run.time, name, category, args });
    }

    fn end_slice(&mut self, thread: u64) {
        if let Some(Slice { start, name, category, args }) = self.run.open.remove(&thread) {
            let (ts, dur) = (micros(start), micros(self.run.time - start));
            self.write(
                thread,
                json!({ "ph": "X", "cat": category, "name": name, "ts": ts, "dur": dur, "args": args }),
            );
        }
    }

    fn end_slices(&mut self) {
        let mut threads: Vec<u64> = self.run.open.keys().copied().collect();
        threads.sort_unstable();
        threads.into_iter().for_each(|thread| self.end_slice(thread));
    }

    fn write(&mut self, thread: u64, mut event: Value) {
        // Perfetto takes a thread 0 to be the kernel's idle task.
        (event["pid"], event["tid"]) = (json!(self.run.id), json!(thread + 1));
        let separator = if self.written == 0 { "\n" } else { ",\n" };
        self.written += 1;
        // A name must not be able to end the page's script.
        let line = event.to_string().replace('<', "\\u003c");
        if self.error.is_none() {
            self.error = write!(self.out, "{separator}{line}").err();
        }
    }
}

fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1000.0
}
