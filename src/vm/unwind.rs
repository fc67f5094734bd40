//! Ends a stopped fiber, releasing all that its frames own.

use std::ptr::NonNull;

use super::fiber::{Fiber, Link};
use super::{Cx, Stop};
use crate::bytecode::ir::{Constant, FuncId, Site, Slot, Value};
use crate::bytecode::isa::Pc;
use crate::bytecode::{Program, StopPoint};

impl Cx {
    /// Releases what each frame owns, innermost first, and gives up the fiber's segments. A fiber
    /// that has not begun owns nothing.
    ///
    /// # Safety
    /// The fiber is of this program and has stopped, and no fiber is running on this `Cx`.
    pub unsafe fn unwind(&mut self, mut fiber: NonNull<Fiber>) {
        let image = self.image.clone();
        let program = &image.program;
        // SAFETY: as the caller promises.
        let fiber = unsafe { fiber.as_mut() };
        for Link { pc, fp } in fiber.frames() {
            let Some(stop) = program.stop_at(pc as Pc) else { continue };
            let Some(site) = &program.inst(stop).site else { continue };
            let frame = StoppedFrame { program, stop, site, fp };
            for link in program.function(stop.function).cleanup_list(site.cleanup) {
                // SAFETY: the site's cleanup names live values of the frame, and a flag is a slot's first byte.
                unsafe {
                    if link.flag.is_none_or(|flag| frame.with_slot(flag, |flag| *flag != 0)) {
                        frame.with_slot(link.slot, |at| {
                            self.call(link.release, &[at as u64 + u64::from(link.offset)])
                        });
                    }
                }
            }
        }
        fiber.top = Link::EXIT;
        fiber.pending = None;
        while fiber.pop_segment(&mut self.spares) {}
    }

    /// Runs a function that only releases values, on a fiber of its own, to its end.
    ///
    /// # Safety
    /// The arguments are the function's, and no fiber is running on this `Cx`.
    pub unsafe fn call(&mut self, function: FuncId, args: &[u64]) {
        let bytes = Fiber::bytes_for(self.program(), &[function]);
        let mut memory: smallvec::SmallVec<u64, 64> = std::iter::repeat_n(0, bytes / 8).collect();
        let was_lenient = std::mem::replace(&mut self.heap.is_lenient, true);
        // SAFETY: the memory stays in place until the fiber has ended.
        unsafe {
            let fiber = Fiber::init(memory.as_mut_ptr().cast(), bytes, self.program(), function, args);
            loop {
                match self.resume(fiber) {
                    Stop::Returned => break,
                    Stop::Yielded | Stop::Interrupted => {}
                    Stop::Parked => unreachable!("releasing a value never waits"),
                    // Even the reserve ran out. The rest of the value is lost, but its thread can still end.
                    Stop::Trapped => {
                        self.take_trap();
                        break self.unwind(fiber);
                    }
                }
            }
        }
        self.heap.is_lenient = was_lenient;
    }
}

struct StoppedFrame<'a> {
    program: &'a Program,
    stop: StopPoint,
    site: &'a Site,
    fp: *mut u64,
}

impl StoppedFrame<'_> {
    /// Gives the address of a slot's contents, putting them together if it was split into values.
    fn with_slot<R>(&self, slot: Slot, use_it: impl FnOnce(*mut u8) -> R) -> R {
        if let Some(offset) = self.program.layouts[self.stop.function].slots[slot] {
            return use_it(self.fp.wrapping_byte_add(offset as usize).cast());
        }
        let mut words = vec![0u64; self.program.function(self.stop.function).slots[slot] as usize / 8];
        for held in self.site.held.iter().filter(|held| held.slot == slot) {
            let word = &mut words[held.offset as usize / 8];
            *word = held.scalar.insert(*word, self.read(held.value), held.offset as u8 % 8);
        }
        use_it(words.as_mut_ptr().cast())
    }

    fn read(&self, value: Value) -> u64 {
        let layout = &self.program.layouts[self.stop.function];
        match self.program.function(self.stop.function).constant_of(value) {
            // SAFETY: a held value is in its register wherever the thread stops.
            None => unsafe { *self.fp.add(layout.regs[value].0.into()) },
            Some(Constant::Bits(bits)) => bits,
            Some(Constant::Slot(slot, at)) => self.fp as u64 + u64::from(layout.slot_offset(slot, at)),
            Some(Constant::Data(data)) => self.program.data_address(data),
            Some(Constant::Func(function)) => function.as_u32().into(),
        }
    }
}
