//! The native tier: hot code is compiled from its IR by Cranelift.
//!
//! Native functions keep values in machine registers and call each other on the worker's stack.
//! Each also has a VM frame, which holds its slots, and to which it spills when the thread stops.
//! A stopped frame is the same in both tiers, so either may go on from it. Resuming a thread and
//! leaving the interpreter in a hot loop are one thing: running the function compiled from that place.
//!
//! Code is written, then made executable and no longer writable, then published. If any step
//! fails, nothing is published and the interpreter carries on.

mod arithmetic;
mod compiler;
mod nests;
mod packs;
mod paths;
mod runtime;
mod translate;

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;

use cranelift_entity::EntityRef;
use crossbeam_channel::Sender;

use super::Cx;
use super::executable::{Image, Native};
use crate::bytecode::Program;
use crate::bytecode::ir::FuncId;
use crate::bytecode::isa::Pc;
use compiler::Compiler;

/// One in this many calls and polls is sampled, on average.
const SAMPLE_PERIOD: u32 = 61;
/// Going on from a resume in the interpreter costs about as much as this many of those.
const RESUME_WEIGHT: u32 = 4;
/// A place is compiled after this many samples, and one more for every few instructions of its
/// function. A program that ends sooner never starts the compiler.
const HOT_SAMPLES: u32 = 20;
const INSTRUCTIONS_PER_SAMPLE: u32 = 16;
/// The heat of a place that has been handed to the compiler.
const QUEUED: u32 = u32::MAX;

/// While the compiler has work, a worker offers it its core once in this many samples, or some 50 µs.
const SAMPLES_PER_YIELD: u32 = 128;

/// A way into a function.
#[derive(Clone, Copy, Debug)]
enum Entry {
    Call(FuncId),
    /// With a frame that is new, or has stopped at this pc.
    Resume(Pc),
}

#[derive(Clone, Copy)]
pub(super) struct Code(NonNull<u8>);

#[derive(Default)]
struct Door {
    code: AtomicPtr<u8>,
    /// Workers race to count; a lost sample does no harm.
    heat: AtomicU32,
}

/// A program's native code, and the means to make more.
pub(super) struct Tier {
    mode: Native,
    calls: Box<[Door]>,
    resumes: Box<[Door]>,
    /// Made on first use, so that a short program never pays for it. `None` if there is no back end.
    compiler: OnceLock<Option<Mutex<Compiler>>>,
    /// Calls native code from Rust. It is set before any code is published.
    trampoline: AtomicPtr<u8>,
    /// How many entries the background compiler has yet to finish.
    backlog: AtomicU32,
    stopping: AtomicBool,
    background: Mutex<Option<(Sender<Entry>, JoinHandle<()>)>>,
}

impl Tier {
    pub fn new(program: &Program, mode: Native) -> Tier {
        let doors = |count| (0..count).map(|_| Door::default()).collect();
        Tier {
            mode,
            calls: doors(program.routines.len()),
            resumes: doors(program.code.len()),
            compiler: OnceLock::new(),
            trampoline: AtomicPtr::new(ptr::null_mut()),
            backlog: AtomicU32::new(0),
            stopping: AtomicBool::new(false),
            background: Mutex::new(None),
        }
    }

    #[inline(always)]
    fn door(&self, entry: Entry) -> &Door {
        match entry {
            Entry::Call(function) => &self.calls[function.index()],
            Entry::Resume(pc) => &self.resumes[pc as usize],
        }
    }

    #[inline(always)]
    fn code(&self, entry: Entry) -> Option<Code> {
        NonNull::new(self.door(entry).code.load(Acquire)).map(Code)
    }

    /// Waits for the background compiler, which holds the image alive.
    pub fn stop(&self) {
        if let Some((queue, thread)) = self.background.lock().unwrap_or_else(PoisonError::into_inner).take() {
            self.stopping.store(true, Relaxed);
            drop(queue);
            _ = thread.join();
        }
    }
}

impl Image {
    fn compile(&self, entry: Entry) {
        let tier = &self.native;
        let make = || {
            Compiler::new(&self.program)
                .inspect(|made| tier.trampoline.store(made.trampoline(), Release))
                .map(Mutex::new)
        };
        let Some(compiler) = tier.compiler.get_or_init(make) else { return };
        let mut compiler = compiler.lock().unwrap_or_else(PoisonError::into_inner);
        if tier.code(entry).is_none()
            && let Some(code) = compiler.compile(self, entry)
        {
            tier.door(entry).code.store(code.as_ptr(), Release);
        }
    }

    fn compile_in_background(self: &Arc<Self>, entry: Entry) {
        let mut background = self.native.background.lock().unwrap_or_else(PoisonError::into_inner);
        if background.is_none() {
            let (image, (queue, entries)) = (self.clone(), crossbeam_channel::unbounded());
            let work = move || {
                for entry in entries.iter().take_while(|_| !image.native.stopping.load(Relaxed)) {
                    image.compile(entry);
                    image.native.backlog.fetch_sub(1, Relaxed);
                }
            };
            *background = std::thread::Builder::new()
                .name("kola-compiler".into())
                .spawn(work)
                .ok()
                .map(|thread| (queue, thread));
        }
        if let Some((queue, _)) = &*background {
            self.native.backlog.fetch_add(1, Relaxed);
            _ = queue.send(entry);
        }
    }
}

impl Cx {
    #[inline(always)]
    pub(super) fn native_call(&mut self, function: FuncId) -> Option<Code> {
        self.native(Entry::Call(function), 1)
    }

    #[inline(always)]
    pub(super) fn native_loop(&mut self, pc: Pc) -> Option<Code> {
        self.native(Entry::Resume(pc), 1)
    }

    #[inline(always)]
    pub(super) fn native_resume(&mut self, pc: Pc) -> Option<Code> {
        self.native(Entry::Resume(pc), RESUME_WEIGHT)
    }

    /// The code for an entry. If there is none, the visit counts towards making some.
    #[inline(always)]
    fn native(&mut self, entry: Entry, weight: u32) -> Option<Code> {
        self.image.native.code(entry).or_else(|| {
            self.countdown = self.countdown.saturating_sub(weight);
            if self.countdown == 0 { self.sample(entry) } else { None }
        })
    }

    #[cold]
    #[inline(never)]
    fn sample(&mut self, entry: Entry) -> Option<Code> {
        let (image, tier) = (&self.image, &self.image.native);
        let (door, heat) = (tier.door(entry), tier.door(entry).heat.load(Relaxed));
        match tier.mode {
            Native::Off => self.countdown = u32::MAX,
            Native::Always => {
                self.countdown = 1;
                if heat != QUEUED {
                    image.compile(entry);
                    door.heat.store(QUEUED, Relaxed);
                }
            }
            Native::Auto => {
                // A fixed period could keep step with a loop, and never see some of its places.
                self.countdown = SAMPLE_PERIOD / 2 + heat % SAMPLE_PERIOD;
                let size = || image.program.code_of(entry.function(&image.program)).len() as u32;
                if heat < HOT_SAMPLES || heat - HOT_SAMPLES < size() / INSTRUCTIONS_PER_SAMPLE {
                    door.heat.store(heat + 1, Relaxed);
                } else if heat != QUEUED && door.heat.swap(QUEUED, Relaxed) != QUEUED {
                    image.compile_in_background(entry);
                } else if tier.backlog.load(Relaxed) > 0 {
                    // Beside workers that fill every core, the compiler would wait milliseconds for its turn.
                    self.samples_in_vain = self.samples_in_vain.wrapping_add(1);
                    if self.samples_in_vain.is_multiple_of(SAMPLES_PER_YIELD) {
                        std::thread::yield_now();
                    }
                }
            }
        }
        tier.code(entry)
    }
}

impl Entry {
    fn function(self, program: &Program) -> FuncId {
        match self {
            Entry::Call(function) => function,
            Entry::Resume(pc) => program.function_at(pc),
        }
    }
}
