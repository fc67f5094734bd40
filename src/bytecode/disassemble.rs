//! Bytecode as text.

use std::fmt::Write;

use super::Program;
use super::ir::Function;
use super::isa::{Instr, Pc};

impl Program {
    /// Lists the functions that `wanted` accepts. Those that were inlined everywhere have no code.
    pub fn disassemble(&self, wanted: impl Fn(&Function) -> bool) -> String {
        let mut text = String::new();
        for (id, routine) in &self.routines {
            if !self.code_of(id).is_empty() && wanted(self.function(id)) {
                _ = writeln!(
                    text,
                    "fn {}  ({id}, frame of {} bytes)",
                    self.function(id).name,
                    routine.frame_bytes
                );
                for pc in self.code_of(id) {
                    let line = format!(
                        "{:6}  {:60} {}",
                        pc - routine.start,
                        self.spell(pc, routine.start),
                        self.note(pc)
                    );
                    _ = writeln!(text, "{}", line.trim_end());
                }
                text.push('\n');
            }
        }
        text
    }

    /// An instruction as `Name field=value …`, with a jump's target counted from `start`.
    fn spell(&self, pc: Pc, start: Pc) -> String {
        let mut instr = self.code[pc as usize];
        if let Some(to) = instr.jump_mut() {
            *to += (pc + 1 - start) as i32;
        }
        format!("{instr:?}").replace(": ", "=").replace(['{', '}', ','], "").replace("  ", " ")
    }

    /// What an instruction calls, and where in the source it can stop.
    fn note(&self, pc: Pc) -> String {
        let callee = match self.code[pc as usize] {
            Instr::Call { function, .. } => format!("{} at ", self.function(function).name),
            Instr::Builtin { builtin, .. } => format!("{} at ", self.module.externs[builtin].name),
            _ => String::new(),
        };
        let place = self.locations(pc + 1).last().map(|location| self.sources().place(location.span));
        place.map_or(String::new(), |place| format!("; {callee}{place}"))
    }
}
