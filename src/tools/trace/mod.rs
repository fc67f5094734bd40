//! `--trace`: listens to the runtime's `tracing` events, and writes them as a Chrome trace or a page.

mod chrome;

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Metadata, Subscriber};

use super::error::Error;
use chrome::Chrome;

const PAGE: &str =
    concat!(include_str!("timeline.html"), "<script>\n", include_str!("timeline.js"), "</script>\n");
/// Where the page takes the trace.
const PLACEHOLDER: &str = "TRACE_GOES_HERE";
/// A browser holds a page's whole trace in memory.
const MOST_EVENTS_ON_A_PAGE: u64 = 400_000;

/// Something that the scheduler or the simulation did. Each kind fills the fields that it has.
#[derive(Default)]
pub struct Event {
    pub kind: String,
    pub thread: Option<u64>,
    /// The channel, or the thread that was spawned, joined or cancelled.
    pub object: u64,
    pub worker: u64,
    pub victim: u64,
    /// Virtual nanoseconds, when a simulated thread starts to run.
    pub now: Option<u64>,
    /// A thread's name, why it stopped, which end it closed, or what the world did.
    pub text: String,
    pub place: String,
}

impl Visit for Event {
    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "thread" => self.thread = Some(value),
            "worker" => self.worker = value,
            "victim" => self.victim = value,
            "now" => self.now = Some(value),
            _ => self.object = value,
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        value.clone_into(match field.name() {
            "kind" => &mut self.kind,
            "place" => &mut self.place,
            _ => &mut self.text,
        });
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

/// Hands each of the runtime's events to a function.
struct Listener<F>(F);

impl<F: Fn(Event) + 'static> Subscriber for Listener<F> {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == "kola"
    }

    fn event(&self, fields: &tracing::Event) {
        let mut event = Event::default();
        fields.record(&mut event);
        self.0(event);
    }

    // The runtime opens no spans.
    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// The result of a run that stays on this OS thread, and its events unless there were more than `most`.
pub fn events_of<T>(most: usize, run: impl FnOnce() -> T) -> (T, Option<Vec<Event>>) {
    let events = Arc::new(Mutex::new(Some(Vec::new())));
    let shared = events.clone();
    let keep = move |event| {
        let mut events = lock(&shared);
        match &mut *events {
            Some(events) if events.len() < most => events.push(event),
            _ => *events = None,
        }
    };
    (tracing::subscriber::with_default(Listener(keep), run), lock(&events).take())
}

/// A trace file being written.
pub struct Trace {
    path: PathBuf,
    chrome: Arc<Mutex<Chrome<BufWriter<File>>>>,
    ending: &'static str,
}

impl Trace {
    pub fn create(path: &Path) -> Result<Trace, Error> {
        // As when the trace's name is left out before the program's.
        if super::names_source(path) {
            return Err(format!("--trace would write over the source `{}`", path.display()).into());
        }
        let ((opening, ending), limit) = match path.extension().and_then(|extension| extension.to_str()) {
            Some("html" | "htm") => {
                (PAGE.split_once(PLACEHOLDER).expect("the page has it"), MOST_EVENTS_ON_A_PAGE)
            }
            _ => (("", "\n"), u64::MAX),
        };
        let open = || {
            let mut out = BufWriter::new(File::create(path)?);
            out.write_all(opening.as_bytes())?;
            Chrome::new(out, limit)
        };
        let chrome = open().map_err(|error: io::Error| Error::io("write", path, &error))?;
        Ok(Trace { path: path.to_owned(), chrome: Arc::new(Mutex::new(chrome)), ending })
    }

    fn listener(&self, title: &str) -> Dispatch {
        lock(&self.chrome).begin_run(title);
        let chrome = self.chrome.clone();
        Dispatch::new(Listener(move |event| lock(&chrome).add(event)))
    }

    /// Records all OS threads, from now on.
    pub fn record_process(&self) {
        tracing::dispatcher::set_global_default(self.listener("kola run")).expect("a process has one trace");
    }

    pub fn record_test<T>(&self, name: &str, run: impl FnOnce() -> T) -> T {
        tracing::dispatcher::with_default(&self.listener(&format!("test {name}")), run)
    }

    pub fn finish(self) -> Result<(), Error> {
        lock(&self.chrome).finish(self.ending).map_err(|error| Error::io("write", &self.path, &error))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}
