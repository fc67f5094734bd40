//! Sockets, files, processes and TLS, through the `kola` command: one suite in both worlds, and the examples for real.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use tempfile::TempDir;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

const SCHEDULERS: [&[&str]; 2] = [&["--seed", "1"], &["--parallel", "--workers", "2"]];

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn kola(folder: &TempDir, verb: &str, flags: &[&str], file: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kola"));
    command.current_dir(folder).arg(verb).args(flags).arg(file);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn limited(command: &mut Command, resource: Resource, most: u64) -> &mut Command {
    let limit = Rlimit { current: Some(most), maximum: Some(most) };
    // SAFETY: `setrlimit` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, limit)?)) }
}

/// A running `kola`, which is killed when the test ends.
struct Running {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
}

impl Running {
    fn start(command: &mut Command) -> Running {
        let mut child = command.spawn().unwrap();
        Running { stdout: child.stdout.take().map(BufReader::new), child }
    }

    fn run(folder: &TempDir, flags: &[&str], file: &str, args: &[&str]) -> Running {
        Running::start(kola(folder, "run", flags, &source(file)).arg("--").args(args))
    }

    fn line(&mut self) -> String {
        line(self.stdout.as_mut().unwrap())
    }

    /// Where a server says that it listens.
    fn address(&mut self) -> String {
        let line = self.line();
        line.strip_prefix("listening on ").unwrap_or_else(|| panic!("{:?}", self.finish())).to_owned()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The exit code, the rest of standard output, and standard error.
    fn finish(&mut self) -> (Option<i32>, String, String) {
        let stdout = self.stdout.take().map(|pipe| thread::spawn(|| std::io::read_to_string(pipe).unwrap()));
        let stderr = self.child.stderr.take().unwrap();
        let stderr = thread::spawn(|| std::io::read_to_string(stderr).unwrap());
        eventually(|| self.child.try_wait().unwrap().is_some());
        let stdout = stdout.map(|reader| reader.join().unwrap()).unwrap_or_default();
        (self.child.wait().unwrap().code(), stdout, stderr.join().unwrap())
    }

    fn succeed(&mut self) -> String {
        let (code, stdout, stderr) = self.finish();
        assert_eq!((code, stderr.as_str()), (Some(0), ""), "{stdout}");
        stdout
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ended_already = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn eventually(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "it hangs");
        thread::sleep(Duration::from_millis(5));
    }
}

fn line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    reader.read_line(&mut line).unwrap();
    line.trim_end().to_owned()
}

fn connect(address: &str) -> BufReader<TcpStream> {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    BufReader::new(stream)
}

fn ask(stream: &mut BufReader<TcpStream>, request: &str) -> String {
    stream.get_mut().write_all(format!("{request}\r\n").as_bytes()).unwrap();
    line(stream)
}

fn folder() -> TempDir {
    TempDir::new().unwrap()
}

fn simulate(path: &Path, seeds: &str) {
    let report = Running::start(&mut kola(&folder(), "test", &["--seeds", seeds], path)).succeed();
    assert!(report.contains("... ok") && report.contains(" 0 failed"), "{report}");
}

fn in_both_worlds(suite: &Path) {
    simulate(suite, "3");
    for flags in SCHEDULERS {
        Running::start(&mut kola(&folder(), "run", flags, suite)).succeed();
    }
}

/// Runs one of the programs in `process.kl` under each scheduler.
fn with_process(name: &str, check: impl Fn(&mut Running, &Path)) {
    for flags in SCHEDULERS {
        let folder = folder();
        check(&mut Running::run(&folder, flags, "tests/world/process.kl", &[name]), folder.path());
    }
}

#[test]
fn sockets_behave_alike_in_both_worlds() {
    in_both_worlds(&source("tests/world/sockets.kl"));
}

#[test]
fn sockets_work_on_one_worker_and_on_many() {
    for workers in ["1", "64"] {
        Running::run(&folder(), &["--parallel", "--workers", workers], "tests/world/sockets.kl", &[])
            .succeed();
    }
}

#[test]
fn files_behave_alike_in_both_worlds() {
    in_both_worlds(&source("tests/world/files.kl"));
}

#[test]
fn tls_behaves_alike_in_both_worlds() {
    let project = folder();
    let mut module = String::new();
    for prefix in ["", "OTHER_"] {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::new(["localhost".to_owned()]).unwrap();
        params.distinguished_name.push(rcgen::DnType::CommonName, format!("{prefix}server"));
        module += &format!(
            "pub const {prefix}CERTIFICATE: &static str = {:?};\n",
            params.self_signed(&key).unwrap().pem()
        );
        module += &format!("pub const {prefix}KEY: &static str = {:?};\n", key.serialize_pem());
    }
    fs::write(project.path().join("certificates.kl"), module).unwrap();
    for name in ["check.kl", "secure.kl"] {
        fs::copy(source("tests/world").join(name), project.path().join(name)).unwrap();
    }
    in_both_worlds(&project.path().join("secure.kl"));
}

#[test]
fn the_simulator_keeps_its_promises() {
    simulate(&source("tests/world/simulation.kl"), "5");
}

#[test]
fn a_seed_gives_one_trace_in_every_process() {
    let trace = |seed| {
        Running::run(&folder(), &["--sim", "--seed", seed], "tests/world/simulation.kl", &[]).succeed()
    };
    let first = trace("7");
    assert_eq!(first, trace("7"));
    assert_ne!(first, trace("8"));
}

#[test]
fn timers_and_sockets_go_on_while_every_worker_computes() {
    with_process("busy", |program, _| assert_eq!(program.succeed(), "through\n"));
}

#[test]
fn a_short_sleep_cuts_a_long_poll_short() {
    // A sleep that failed to would last an hour. Side by side, since each run sleeps for ten seconds.
    let folder = folder();
    for mut program in
        SCHEDULERS.map(|flags| Running::run(&folder, flags, "tests/world/process.kl", &["sleeps"]))
    {
        assert_eq!(program.succeed(), "");
    }
}

#[test]
fn a_pipe_opened_by_name_stalls_only_its_own_thread() {
    with_process("fifo", |program, _| assert_eq!(program.succeed(), "through\n"));
}

#[test]
fn a_stopped_thread_leaves_no_wait_behind_to_hide_a_deadlock() {
    with_process("stopped", |program, _| {
        let (code, _, report) = program.finish();
        assert!(code == Some(101) && report.starts_with("trap: deadlock"), "{report}");
    });
}

#[test]
fn reading_all_of_an_endless_source_stops_at_the_heap_limit() {
    for name in ["hoard input", "hoard file"] {
        let folder = folder();
        let mut command = kola(&folder, "run", &["--max-heap", "1000000"], &source("tests/world/process.kl"));
        let (code, _, report) =
            Running::start(command.args(["--", name]).stdin(fs::File::open("/dev/zero").unwrap())).finish();
        assert!(code == Some(101) && report.contains("--max-heap"), "{report}");
    }
}

#[test]
fn a_silent_input_does_not_hold_up_the_exit() {
    with_process("impatient", |program, _| {
        let _open = program.child.stdin.take();
        assert_eq!(program.succeed(), "TimedOut\n");
    });
}

#[test]
fn an_input_read_that_timed_out_loses_no_bytes() {
    with_process("patient", |program, _| {
        let mut input = program.child.stdin.take().unwrap();
        input.write_all(b"first half, ").unwrap();
        assert_eq!(program.line(), "TimedOut");
        input.write_all(b"second half\n").unwrap();
        assert_eq!(program.succeed(), "first half, second half\n");
    });
}

#[test]
fn a_closed_output_ends_the_program_quietly_after_its_cleanup() {
    with_process("print", |program, folder| {
        assert_eq!(program.line(), "again");
        program.stdout = None;
        assert_eq!(program.finish(), (Some(141), String::new(), String::new()));
        assert!(!folder.join("scratch").exists());
    });
}

#[test]
fn a_guard_holds_a_signal_back_until_it_is_restored() {
    with_process("guard", |program, _| {
        assert_eq!(program.line(), "holding");
        program.signal(Signal::TERM);
        assert_eq!(program.finish(), (Some(143), "finished the step\n".into(), String::new()));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_cancelled_child_does_not_outlive_the_program() {
    with_process("orphan", |program, folder| {
        program.succeed();
        let pid = fs::read_to_string(folder.join("pid")).unwrap();
        // In a container, nobody may be there to reap it.
        eventually(|| {
            fs::read_to_string(format!("/proc/{}/stat", pid.trim())).map_or(true, |stat| stat.contains(") Z"))
        });
    });
}

#[test]
fn a_server_out_of_descriptors_keeps_its_connections_and_accepts_again() {
    for flags in SCHEDULERS {
        let folder = folder();
        let mut command = kola(&folder, "run", flags, &source("tests/world/process.kl"));
        let mut server = Running::start(limited(&mut command, Resource::Nofile, 32).args(["--", "serve"]));
        let address = server.address();
        let mut crowd: Vec<_> = (0..60).map(|_| connect(&address)).collect();
        assert_eq!(ask(&mut crowd[0], "still here"), "still here");
        let mut last = crowd.pop().unwrap();
        last.get_mut().write_all(b"my turn\n").unwrap();
        last.get_ref().set_read_timeout(Some(Duration::from_millis(100))).unwrap();
        assert!(last.read(&mut [0]).is_err(), "the limit was never reached");
        drop(crowd);
        last.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
        assert_eq!(line(&mut last), "my turn");
    }
}

#[test]
fn a_rename_that_finds_no_descriptor_changes_nothing() {
    let folder = folder();
    let mut command = kola(&folder, "run", &[], &source("tests/world/process.kl"));
    limited(&mut command, Resource::Nofile, 32).args(["--", "rename"]);
    assert_eq!(Running::start(&mut command).succeed(), "failed: true, moved: false\n");
}

#[test]
fn a_write_past_the_limit_on_files_is_an_error() {
    let folder = folder();
    let mut command = kola(&folder, "run", &[], &source("tests/world/process.kl"));
    limited(&mut command, Resource::Fsize, 1000).args(["--", "overfill"]);
    assert_eq!(Running::start(&mut command).succeed(), "TooLarge\n");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_that_the_system_refuses_is_a_trap() {
    let hoards = ["threads", "timers", "stacks", "channels", "messages", "sleepers"].into_iter();
    let usual = hoards.clone().zip(SCHEDULERS.iter().cycle()).zip(std::iter::repeat((Resource::As, 400)));
    let limits = [(Resource::As, 290), (Resource::Data, 400), (Resource::As, 620)];
    let others = hoards.zip(SCHEDULERS.iter().rev().cycle()).zip(limits.into_iter().cycle());
    for ((what, flags), (resource, mebibytes)) in usual.chain(others) {
        let folder = folder();
        let mut command = kola(&folder, "run", flags, &source("tests/world/memory.kl"));
        limited(&mut command, resource, mebibytes << 20).args(["--", what, "2"]);
        let (code, contained, report) = Running::start(&mut command).finish();
        assert!(code == Some(101) && report.starts_with("trap: out of memory"), "{what}: {report}");
        assert_eq!(contained, "Trapped\n".repeat(2), "{what}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_reserve_comes_back_after_each_trap() {
    let folder = folder();
    let mut command = kola(&folder, "run", &["--workers", "2"], &source("tests/world/memory.kl"));
    limited(&mut command, Resource::As, 120 << 20).args(["--", "stacks", "40"]);
    let (code, contained, report) = Running::start(&mut command).finish();
    assert_eq!((code, contained), (Some(101), "Trapped\n".repeat(40)), "{report}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_starts_under_any_fair_limit_on_memory() {
    let folder = folder();
    for mebibytes in (96..400).step_by(16).chain((1040..1300).step_by(20)) {
        let flags = ["--workers", "4"];
        let mut command = kola(&folder, "run", &flags, &source("examples/pipeline.kl"));
        Running::start(limited(&mut command, Resource::As, mebibytes << 20)).succeed();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn large_blocks_give_all_their_address_space_back() {
    let folder = folder();
    let mut command = kola(&folder, "run", &[], &source("tests/world/process.kl"));
    Running::start(limited(&mut command, Resource::As, 200 << 20).args(["--", "churn"])).succeed();
}

#[test]
fn the_examples_pass_their_simulations() {
    simulate(&source("examples/chat"), "3");
    simulate(&source("examples/wordcount"), "3");
    simulate(&source("examples/kv"), "20");
}

#[test]
fn kv_loses_no_acknowledged_write_when_killed() {
    for flags in SCHEDULERS {
        let folder = folder();
        let mut acknowledged = 0;
        for signal in [Signal::KILL, Signal::KILL, Signal::TERM] {
            let mut server =
                Running::run(&folder, flags, "examples/kv/main.kl", &["127.0.0.1:0", "data.log"]);
            let mut client = connect(&server.address());
            for _ in 0..20 {
                let count: u64 = ask(&mut client, "INCR n")[1..].parse().unwrap();
                assert!(count > acknowledged);
                acknowledged = count;
            }
            client.get_mut().write_all("INCR n\r\n".repeat(100).as_bytes()).unwrap();
            server.signal(signal);
            assert_eq!(server.finish().0, (signal == Signal::TERM).then_some(0));
            let late = client.lines().map_while(Result::ok).filter_map(|line| line.get(1..)?.parse().ok());
            acknowledged = late.fold(acknowledged, u64::max);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn kv_goes_on_with_a_torn_log_when_a_new_one_does_not_fit() {
    let folder = folder();
    let (log, draft) = (folder.path().join("data.log"), folder.path().join("data.log.new"));
    for count in 1..=3 {
        let mut server = Running::run(&folder, &[], "examples/kv/main.kl", &["127.0.0.1:0", "data.log"]);
        assert_eq!(ask(&mut connect(&server.address()), "INCR n"), format!(":{count}"));
        server.signal(Signal::TERM);
        server.succeed();
        std::fs::File::options().append(true).open(&log).unwrap().write_all(b"torn").unwrap();
        std::os::unix::fs::symlink("/dev/full", &draft).unwrap();
    }
}

#[test]
fn kv_outlasts_a_rewrite_that_finds_no_descriptor() {
    let folder = folder();
    let mut command = kola(&folder, "run", &[], &source("examples/kv/main.kl"));
    limited(&mut command, Resource::Nofile, 32).args(["--", "127.0.0.1:0", "data.log"]);
    let mut server = Running::start(&mut command);
    let address = server.address();
    let mut client = connect(&address);
    let mut outgrow_the_log = || {
        let value = "v".repeat(1 << 20);
        for _ in 0..18 {
            let set = format!("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n${}\r\n{value}\r\n", value.len());
            client.get_mut().write_all(set.as_bytes()).unwrap();
            assert_eq!(line(&mut client), "+OK");
        }
        folder.path().join("data.log").metadata().unwrap().len() >> 20
    };
    assert_eq!(ask(&mut connect(&address), "PING"), "+PONG");
    let crowd: Vec<_> = (0..40).map(|_| connect(&address)).collect();
    assert_eq!(outgrow_the_log(), 18);
    drop(crowd);
    assert!(outgrow_the_log() < 18);
}

#[test]
fn chat_relays_guests_and_the_operator() {
    for flags in SCHEDULERS {
        let folder = folder();
        let mut server = Running::run(&folder, flags, "examples/chat/main.kl", &["127.0.0.1:0"]);
        let mut guest = connect(&server.address());
        let mut next =
            || std::iter::repeat_with(|| line(&mut guest)).find(|line| !line.ends_with(" here")).unwrap();
        assert_eq!(next(), "* guest 1 joined");
        server.child.stdin.as_mut().unwrap().write_all(b"welcome\n").unwrap();
        assert_eq!(next(), "! welcome");
        server.signal(Signal::INT);
        assert_eq!(next(), "* the room is closing");
        assert_eq!(server.finish().0, Some(130));
    }
}

#[test]
fn wordcount_counts_a_real_tree_and_follows_no_link() {
    let folder = folder();
    fs::create_dir_all(folder.path().join("tree/deep")).unwrap();
    fs::write(folder.path().join("tree/a"), "To be, or not").unwrap();
    fs::write(folder.path().join("tree/deep/b"), "to BE\nto").unwrap();
    std::os::unix::fs::symlink("..", folder.path().join("tree/deep/loop")).unwrap();
    for flags in SCHEDULERS {
        let report = Running::run(&folder, flags, "examples/wordcount/main.kl", &["tree"]).succeed();
        assert_eq!(
            report,
            "       3 to\n       2 be\n       1 not\n       1 or\n       7 words, 4 different\n"
        );
    }
}
