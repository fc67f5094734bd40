//! Signals, sent to a child process.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

const SCHEDULERS: [&str; 2] = ["--seed=0", "--parallel"];

struct Running {
    child: Child,
    out: BufReader<ChildStdout>,
    err: BufReader<ChildStderr>,
}

impl Running {
    /// Starts a scene of `signals.kl`, and waits until it is ready.
    fn start(flags: &[&str], scene: &str) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kola"));
        command.arg("run").args(flags).arg(super::path("signals.kl")).args(["--", scene]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (out, err) =
            (BufReader::new(child.stdout.take().unwrap()), BufReader::new(child.stderr.take().unwrap()));
        let mut running = Running { child, out, err };
        let mut line = String::new();
        running.out.read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        running
    }

    fn send(self, signal: Signal) -> Running {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// The exit code, and the rest of each stream.
    fn end(mut self) -> (i32, String, String) {
        let (mut out, mut err) = (String::new(), String::new());
        self.out.read_to_string(&mut out).unwrap();
        self.err.read_to_string(&mut err).unwrap();
        (self.child.wait().unwrap().code().unwrap(), out, err)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _already_gone = self.child.kill();
    }
}

#[test]
fn a_program_that_cannot_notice_ends_at_once() {
    for scheduler in SCHEDULERS {
        let (code, _, err) = Running::start(&[scheduler], "unaware").send(Signal::INT).end();
        assert_eq!((code, err.as_str()), (130, ""));
    }
}

#[test]
fn a_signal_cancels_main_and_the_exit_is_quiet() {
    for scheduler in SCHEDULERS {
        let ended = Running::start(&[scheduler], "graceful").send(Signal::TERM).end();
        assert_eq!(ended, (143, "cleaned up\n".repeat(5), String::new()));
        let ended = Running::start(&[scheduler], "computing").send(Signal::INT).end();
        assert_eq!(ended, (130, String::new(), String::new()));
    }
}

#[test]
fn a_stuck_nursery_is_listed_with_its_first_failure() {
    let after_the_grace = Running::start(&["--parallel", "--grace=0.05"], "stuck").send(Signal::TERM).end();
    let after_two_signals = Running::start(&[], "stuck").send(Signal::INT).send(Signal::TERM).end();
    for (code, _, report) in [after_the_grace, after_two_signals] {
        assert!(code == 143 || code == 130, "{code}");
        for part in
            ["first failure: \"disk full\"", "(\"stubborn\"), cancelled: waiting in sleep", "in ignore_it at"]
        {
            assert!(report.contains(part), "{report}");
        }
    }
}

#[test]
fn a_reader_that_has_stalled_does_not_keep_the_cleanup_from_running() {
    for scheduler in SCHEDULERS {
        let mut running = Running::start(&[scheduler, "--grace=2"], "unheard").send(Signal::TERM);
        assert_eq!(running.child.wait().unwrap().code(), Some(143));
        assert_eq!(running.end().2, "cleaned up\n");
    }
}

#[test]
fn a_slow_reader_gets_everything_and_one_that_gets_less_is_a_failure() {
    let mut running = Running::start(&["--grace=6"], "farewell").send(Signal::TERM);
    let mut bytes = 0;
    while let count @ 1.. = running.out.read(&mut [0; 8192]).unwrap() {
        bytes += count;
        std::thread::sleep(std::time::Duration::from_millis(90));
    }
    assert_eq!((running.end().0, bytes), (0, 40_000 * "farewell\n".len()));

    let mut running = Running::start(&["--grace=2"], "farewell").send(Signal::TERM);
    assert_eq!(running.child.wait().unwrap().code(), Some(141));
}

#[test]
fn a_guard_holds_the_signal_back() {
    for scheduler in SCHEDULERS {
        let ended = Running::start(&[scheduler], "guarded").send(Signal::INT).end();
        assert_eq!(ended, (130, "cancelled while held: false\n".to_owned(), String::new()));
    }
}

#[test]
fn sigquit_lists_the_threads_in_groups_and_the_program_goes_on() {
    for scheduler in SCHEDULERS {
        let mut running = Running::start(&[scheduler], "graceful").send(Signal::QUIT);
        let mut report = String::new();
        while !report.contains("spawned at") {
            assert_ne!(running.err.read_line(&mut report).unwrap(), 0, "{report}");
        }
        for part in
            ["thread 0 (main): waiting in nursery", "5 threads 1, 2, 3, 4, … (serve): waiting in pause"]
        {
            assert!(report.contains(part), "{report}");
        }
        assert_eq!(running.send(Signal::TERM).end().0, 143);
    }
}
