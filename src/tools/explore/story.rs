//! A failing schedule told step by step: which thread did what, where, and at what virtual time.

use rustc_hash::FxHashMap;

use super::token::{Schedule, Token};
use crate::front::Sources;
use crate::tools::trace::{self, Event};
use crate::tools::trial::{Trial, Verdict};

/// A long story keeps its opening, its ending, and this many lines before each preemption.
const OPENING: usize = 8;
const ENDING: usize = 32;
const LEAD_UP: usize = 3;
/// More than any run that can be written down has. A program that has changed since may have no end of them.
const MOST_EVENTS: usize = 1 << 20;
const MOST_DEEDS: usize = 4;
const MOST_QUOTED_CHARS: usize = 60;

#[derive(Default, PartialEq)]
struct Line {
    nanos: u64,
    thread: u64,
    place: String,
    deeds: Vec<String>,
    /// The thread could have gone on.
    yielded: bool,
}

#[derive(Default)]
struct Story {
    lines: Vec<Line>,
    names: FxHashMap<u64, String>,
    /// What befell threads while they waited, to be told when they next run.
    news: FxHashMap<u64, Vec<String>>,
    is_running: bool,
}

/// Replays a token and tells its story, which is empty for a run too long to have been written down.
pub fn tell(trial: &mut Trial, token: &Token) -> ((Verdict, bool), String) {
    if !matches!(token.schedule, Schedule::Scripted(_)) {
        return (super::replay(trial, token), String::new());
    }
    let mut story = Story::default();
    story.names.insert(0, "test".to_owned());
    let (ending, events) = trace::events_of(MOST_EVENTS, || super::replay(trial, token));
    let Some(events) = events else { return (ending, String::new()) };
    events.into_iter().for_each(|event| story.add(event));
    (ending, story.table(trial.subject.executable.program().sources()))
}

impl Story {
    fn name(&self, thread: u64) -> String {
        format!("{} #{thread}", self.names.get(&thread).map_or("thread", String::as_str))
    }

    fn add(&mut self, Event { kind, thread, object, now, text, place, .. }: Event) {
        let running = self.lines.last().filter(|_| self.is_running).map(|line| line.thread);
        let Some(thread) = thread.or(running) else { return };
        let deed = match kind.as_str() {
            "run" => return self.begin_line(thread, now.unwrap_or(0)),
            "stop" => return self.end_line(&text, place),
            "name" => return drop(self.names.insert(thread, text)),
            "spawn" => {
                self.names.insert(object, text);
                format!("starts {}", self.name(object))
            }
            "send" => format!("sends on channel {object}"),
            "recv" => format!("receives from channel {object}"),
            "close" => {
                format!("closes a {} of channel {object}", if text == "tx" { "sender" } else { "receiver" })
            }
            "join" => format!("joins {}", self.name(object)),
            "cancel" => format!("cancels {}", self.name(object)),
            "timeout" => "reaches its deadline".to_owned(),
            _ => text,
        };
        match self.lines.last_mut().filter(|_| running == Some(thread)) {
            Some(line) => line.deeds.push(deed),
            None => self.news.entry(thread).or_default().push(deed),
        }
    }

    fn begin_line(&mut self, thread: u64, nanos: u64) {
        self.is_running = true;
        // What ended its wait belongs to the place where it waited.
        if let Some(deeds) = self.news.remove(&thread) {
            let waited = self.lines.iter().rfind(|line| line.thread == thread);
            let place = waited.map(|line| line.place.clone()).unwrap_or_default();
            self.lines.push(Line { nanos, thread, place, deeds, yielded: false });
        }
        self.lines.push(Line { nanos, thread, ..Line::default() });
    }

    fn end_line(&mut self, why: &str, place: String) {
        self.is_running = false;
        let Some(line) = self.lines.last_mut() else { return };
        line.place = place;
        match why {
            "yield" => line.yielded = true,
            "poll" => {}
            // Only the limit on real time interrupts a simulated thread.
            "preempted" => line.deeds.push("is still computing".to_owned()),
            "end" => line.deeds.push("ends".to_owned()),
            "trap" => line.deeds.push("TRAPS".to_owned()),
            _ => line.deeds.push(format!("waits in {why}")),
        }
    }

    fn table(&self, sources: &Sources) -> String {
        let is_preempted = |index: usize| {
            let line = &self.lines[index];
            line.yielded && self.lines.get(index + 1).is_some_and(|next| next.thread != line.thread)
        };
        let count = self.lines.len();
        let is_told = |index: usize| {
            index < OPENING || index + ENDING >= count || (index..=index + LEAD_UP).any(is_preempted)
        };
        let mut rows = vec![["time", "thread", "place", "what happened", ""].map(str::to_owned)];
        let mut skipped = 0;
        for (index, line) in self.lines.iter().enumerate() {
            if !is_told(index) {
                skipped += 1;
                continue;
            }
            if skipped > 0 {
                rows.push(
                    ["", "", "", &format!("… {} steps …", std::mem::take(&mut skipped)), ""]
                        .map(str::to_owned),
                );
            }
            let mut deeds = summarise(&line.deeds);
            if is_preempted(index) {
                deeds.push("IS PREEMPTED".to_owned());
            } else if deeds.is_empty() {
                deeds.push(if line.yielded { "goes on" } else { "polls in vain" }.to_owned());
            }
            let time = format!("{} ms", line.nanos as f64 / 1e6);
            rows.push([
                time,
                self.name(line.thread),
                line.place.rsplit('/').next().unwrap_or_default().to_owned(),
                deeds.join(", "),
                quote(sources, &line.place),
            ]);
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let (time_width, thread_width, place_width, deed_width) =
            (width(0), width(1), width(2), width(3).min(44));
        let text = |[time, thread, place, deeds, code]: &[String; 5]| {
            let row = format!(
                "{time:>time_width$}  {thread:thread_width$}  {place:place_width$}  {deeds:deed_width$}  {code}"
            );
            format!("{}\n", row.trim_end())
        };
        rows.iter().map(text).collect::<String>() + "\n"
    }
}

/// The last few, since the last is the one at the line's place.
fn summarise(deeds: &[String]) -> Vec<String> {
    let mut distinct = deeds.to_vec();
    distinct.dedup();
    if distinct.len() > MOST_DEEDS {
        distinct.splice(..=distinct.len() - MOST_DEEDS, ["…".to_owned()]);
    }
    distinct
}

/// The code at `file:line`.
fn quote(sources: &Sources, place: &str) -> String {
    let code = place.rsplit_once(':').and_then(|(name, line)| {
        let (_, file) = sources.iter().find(|(_, file)| file.name == name)?;
        Some(file.line(line.parse::<usize>().ok()?.checked_sub(1)?).trim())
    });
    match code {
        Some(code) if code.chars().count() > MOST_QUOTED_CHARS => {
            format!("| {}…", code.chars().take(MOST_QUOTED_CHARS - 1).collect::<String>())
        }
        Some(code) => format!("| {code}"),
        None => String::new(),
    }
}
