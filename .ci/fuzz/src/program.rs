//! Any text gets diagnostics or compiles. What compiles frees all it allocates, and behaves alike however it is run.

use std::time::Duration;

use kola::bytecode::ir::Root;
use kola::bytecode::lower::Wanted;
use kola::tools::compile;
use kola::tools::project::MAIN;
use kola::vm::{self, Executable};
use kola::{Ending, Native, Outcome};

use crate::{counting, simulated};

pub fn program(input: &[u8]) {
    let Ok(source) = str::from_utf8(input) else { return };
    vm::heap::stop_recycling();
    compile::on_a_big_stack(|| {
        let Some(usual) = build(source, true, Native::Off) else { return };
        let expected = behaviour(&usual, true);
        // Either way costs several times what the rest does, so most inputs get neither.
        let other = match input.len() % 8 {
            0 => build(source, true, Native::Always),
            1 | 2 => build(source, false, Native::Off),
            _ => None,
        };
        if let Some(expected) = expected
            && let Some(found) = other.and_then(|other| behaviour(&other, false))
        {
            assert_eq!(expected, found);
        }
    });
}

fn build(source: &str, optimise: bool, native: Native) -> Option<Executable> {
    let compiled = compile::program(&[MAIN.to_owned()], &[(MAIN, source)], Wanted::All, optimise);
    // Rendering the errors is part of what is tested.
    Some(Executable::new(compiled.map_err(|error| error.to_string()).ok()?.program, native))
}

/// How `main` and each test end, and what they print; `None` if one runs out of time, stack or heap.
fn behaviour(executable: &Executable, seeks_leaks: bool) -> Option<Vec<(String, String)>> {
    let program = executable.program();
    let roots = program.main().into_iter().chain(program.tests().iter().map(|test| test.root));
    let run =
        |root: Root| vm::run::run(executable, root, simulated(Vec::new(), Some(Duration::from_millis(30))));
    let observe = |root| {
        let Outcome { ending, output, .. } = run(root);
        let ending = match ending {
            Ending::Exit(code) => code.to_string(),
            Ending::Trap { message, .. } if !message.contains("stack") && !message.contains("memory") => {
                message
            }
            _ => return None,
        };
        assert!(!seeks_leaks || counting::leaks(|| drop(run(root))).is_none(), "it leaks");
        Some((ending, output))
    };
    roots.map(observe).collect()
}
