//! What each command promises, seen from a shell.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::process::{self, Folder};
use crate::{files, root};

macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<Trial> {
            let trial = |name: &str, test: fn(&Folder)| Trial::test(format!("commands/{name}"), move || {
                test(&Folder::new());
                Ok(())
            });
            vec![$(trial(stringify!($test), $test)),*]
        }
    };
}

trials![
    a_new_project_needs_no_paths,
    dependencies_see_their_own_modules,
    a_mistake_in_the_manifest_has_its_line,
    a_built_program_stands_alone,
    building_replaces_only_an_ordinary_file,
    a_script_gets_all_its_arguments,
    a_test_is_found_however_it_is_laid_out,
    a_slip_gets_one_line,
    help_shows_the_card_and_examples,
    check_can_deny_warnings_and_speak_json,
    reports_show_bytecode_and_checks,
    a_failed_test_shows_its_output_and_how_to_repeat_it,
    a_livelock_ends_with_a_report_and_a_seed,
    seeds_find_a_race_and_shrink_it,
    a_pipeline_has_one_schedule_that_matters,
    a_token_that_does_not_fit_says_so,
    traces_join_each_send_to_its_receive,
    the_profile_names_the_busy_function,
    benchmark_programs_print_what_they_state,
];

/// Two threads send, and the test wrongly counts on their order.
const RACE: &str = r#"
fn give(v: u64, mut tx: Tx[u64]) !{io, block} {
    tx.send(v).unwrap();
    tx.close();
}

fn main(sys: Sys) -> u8 !{io, block} {
    let (tx, mut rx) = sys.chan(2);
    let first = sys.spawn(give, 1, tx.share());
    let second = sys.spawn(give, 2, tx);
    let got = (rx.recv(60_000), rx.recv(60_000));
    first.join();
    second.join();
    rx.close();
    (got.0 == Recv::Msg(2)) as u8
}

test in_order(sim: Sim) {
    sim.out.println("sending");
    assert main(sim.sys()) == 0;
}
"#;

fn replay_command(report: &str) -> &str {
    report.split_once("replay: kola ").unwrap().1.lines().next().unwrap()
}

fn a_new_project_needs_no_paths(folder: &Folder) {
    folder.kola("new app").exits(0);
    folder.kola("new app").exits(1).reports("already exists");
    folder.write("app/deep/notes.txt", "");
    let inside =
        |words| process::run(folder.command(words).current_dir(folder.path().join("app/deep")), "").exits(0);
    inside("run").prints("Hello, world!\n");
    inside("test").prints("1 passed, 0 failed");
    inside("check --deny-warnings");
    inside("fmt --check");
    inside("build").prints("`app`");
}

fn with_a_dependency(folder: &Folder) -> &Folder {
    let main = "use name;\nuse util;\nuse util::text::pad;\n\nfn main(sys: Sys) !{io, alloc(heap)} {\n    \
        sys.out.println(f\"{name::NAME} {util::name()} {sys.env.args()} {sys.tasks.workers()}\");\n    \
        pad(sys.env.args().len);\n}\n";
    folder
        .write("app/kola.toml", "\u{feff}[dependencies]\r\nutil = { path = \"../util\" }")
        .write("app/main.kl", main)
        .write("app/name.kl", "pub const NAME: &str = \"app\";")
        .write("util/kola.toml", "")
        .write("util/lib.kl", "use name::NAME;\npub fn name() -> &static str { NAME }")
        .write("util/name.kl", "pub const NAME: &str = \"util\";")
        .write("util/text.kl", "pub fn pad(n: usize) -> usize {\n    2 - n\n}")
}

fn dependencies_see_their_own_modules(folder: &Folder) {
    with_a_dependency(folder)
        .kola("run app --workers 1 -- --sim")
        .exits(0)
        .prints("app util [\"--sim\"] 1\n");
}

fn a_mistake_in_the_manifest_has_its_line(folder: &Folder) {
    for (line, message) in [
        ("util = { path = \"nowhere\" }", "no kola.toml in `nowhere`"),
        ("util = { git = \"x\" }", "unknown field `git`"),
        ("util = \"1.0\"", "a table such as"),
        ("my-util = { path = \".\" }", "cannot name a dependency"),
        ("util = {{", "error"),
        ("util\u{a0}= { path = \".\" }", "U+00A0 is not a space"),
    ] {
        folder.write("main.kl", "fn main() {}").write("kola.toml", &format!("[dependencies]\n{line}\n"));
        folder.kola("run").exits(1).reports(message).reports("kola.toml:2:");
    }
}

fn a_built_program_stands_alone(folder: &Folder) {
    with_a_dependency(folder).kola("build app -o app/main.kl").exits(1).reports("source file");
    folder.kola("build app -o out/server").exits(0);
    for source in ["app", "util"] {
        std::fs::remove_dir_all(folder.path().join(source)).unwrap();
    }
    let run = |args: &[&str], variable: &str, value: &str| {
        process::run(Command::new(folder.path().join("out/server")).args(args).env(variable, value), "")
    };
    run(&["--help", "--"], "KOLA_WORKERS", "3").exits(0).prints("app util [\"--help\", \"--\"] 3\n");
    run(&["a", "b", "c"], "KOLA_STATS", "1")
        .exits(101)
        .reports("overflow")
        .reports(" util/text.kl:2")
        .reports("switches");
    run(&[], "KOLA_MAX_HEAP", "lots").exits(2).reports("KOLA_MAX_HEAP");
}

fn building_replaces_only_an_ordinary_file(folder: &Folder) {
    folder.write("main.kl", "fn main() {}").write("kola.toml", "").write("unused.kl", "");
    std::os::unix::net::UnixListener::bind(folder.path().join("socket")).unwrap();
    for output in ["kola.toml", "unused.kl", "socket", "."] {
        folder.kola(&format!("build -o {output}")).exits(1).reports("name another");
    }
}

fn a_script_gets_all_its_arguments(folder: &Folder) {
    let source = "#!/usr/bin/env -S kola run --sim\n\
        fn main(sys: Sys) !{io, alloc(heap)} { sys.out.println(f\"{sys.env.args()}\"); }";
    let script = folder.write("script", source).path().join("script");
    std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    folder.kola("run --sim ./script --help -v -- x").exits(0).prints(r#"["--help", "-v", "--", "x"]"#);
    folder.kola("run ./script -- -v").exits(0).prints(r#"["-v"]"#);
}

fn a_test_is_found_however_it_is_laid_out(folder: &Folder) {
    let layouts =
        ["test\ta() {}", "/* c */ test b() {}", "pub fn f() {} test c() {}", "\u{feff}test\r\nd() {}"];
    for (number, text) in layouts.into_iter().enumerate() {
        folder.write(&format!("file_{number}.kl"), text);
    }
    folder.kola("test .").exits(0).prints("4 passed");
    folder.kola("test . --filter e").exits(0).reports("no test has `e`");
}

fn a_slip_gets_one_line(folder: &Folder) {
    folder.write("main.kl", "fn main() {}");
    for (words, message) in [
        ("run missing.kl", "cannot read `missing.kl`: no such file"),
        ("test no/where", "cannot read `no/where`"),
        ("run", "no kola.toml"),
        ("run --paralel main.kl", "--parallel"),
        ("run --sim --parallel main.kl", "cannot be used with"),
        ("run --workers 0 main.kl", "--workers"),
        ("run --max-heap 12Q main.kl", "expected a size"),
        ("run --trace main.kl main.kl", "write over the source"),
        ("test --budget 1 main.kl", "--explore"),
        ("test --replay k1AAAAB main.kl", "damaged"),
        ("help §99", "§1 to §15"),
    ] {
        let ran = folder.kola(words).reports(message);
        assert!(ran.code != Some(0) && ran.stderr.lines().count() == 1, "{words}: {}", ran.stderr);
    }
}

fn help_shows_the_card_and_examples(folder: &Folder) {
    folder.kola("help spec-card").exits(0).prints("## §1 ").prints("## §15 ");
    assert!(!folder.kola("help §1").exits(0).prints("Files, items and modules").stdout.contains("## §2"));
    folder.kola("--version").exits(0).prints(env!("CARGO_PKG_VERSION"));
    folder.kola("completions bash").exits(0).prints("--early-timeouts");
    let overview = folder.kola("--help").exits(0).stdout;
    let commands = overview.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    for command in commands.filter_map(|line| line.split_whitespace().next()) {
        folder.kola(&format!("{command} --help")).exits(0).prints("Example");
    }
}

fn check_can_deny_warnings_and_speak_json(folder: &Folder) {
    folder
        .write("a.kl", "fn main() {\n    let unused = 1;\n}")
        .kola("check a.kl")
        .exits(0)
        .reports("warning[card §1]");
    let line = folder.kola("check --deny-warnings --format json a.kl").exits(1).stderr;
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["line"], 2);
    folder.write("b.kl", "pub fn f() {}").kola("run b.kl").exits(1).reports("no `main`");
    let endless = "fn grow[T: Data](x: T) { grow((x, 1)); }\nfn main() { grow(1); }";
    folder.write("c.kl", endless).kola("check c.kl").exits(1).reports("error[card §15]");
}

fn reports_show_bytecode_and_checks(folder: &Folder) {
    folder.write("a.kl", "pub fn pick(xs: &[u8], i: usize) -> u8 {\n    xs[i]\n}");
    folder.kola("dis a.kl").exits(0).prints("pick");
    let crowded = include_str!("core/crowded_frames_free_each_value_once.kl");
    folder.write("crowded.kl", crowded).kola("dis crowded.kl").exits(0).prints("crowded.kl:");
    folder
        .kola("report checks a.kl")
        .exits(0)
        .prints("fn pick: 1 remaining")
        .prints("a.kl:2:5  index bounds");
}

fn a_failed_test_shows_its_output_and_how_to_repeat_it(folder: &Folder) {
    let tests = "test good() {}\ntest quiet() traps \"boom\" {}\ntest other() traps \"boom\" { trap(\"bang\"); }\n\
        test sums(sim: Sim) { sim.out.println(\"adding\"); assert 1 + 1 == 3; }";
    let ran = folder.write("a.kl", tests).kola("test a.kl --seed 7").exits(1).prints("test good ... ok\n");
    ran.prints("without a trap")
        .prints("meant to say \"boom\"")
        .prints("adding")
        .prints("1 passed, 3 failed\n");
    let report = folder.kola("test a.kl --seed 7 --filter sums").stdout;
    assert_eq!(folder.kola(replay_command(&report)).exits(1).stdout, report);
}

fn a_livelock_ends_with_a_report_and_a_seed(folder: &Folder) {
    folder.write("a.kl", "test spins() { loop { std::threads::yield_now(); } }\ntest computes() { loop {} }");
    folder
        .kola("test a.kl --filter spins --seed 5 --max-switches 1000")
        .exits(1)
        .prints("switches")
        .prints("--seed 5");
    let found = folder.kola("test a.kl --filter spins --explore --max-switches 30000").exits(1).stdout;
    folder.kola(replay_command(&found)).exits(1).prints("switches");
    folder.kola("test a.kl --filter computes --timeout 50ms").exits(1).prints("a.kl:2");
    let found = folder.kola("test a.kl --filter computes --explore --timeout 50ms").exits(1);
    found.prints("found in the first run").prints("is still computing");
}

fn seeds_find_a_race_and_shrink_it(folder: &Folder) {
    let found =
        folder.write("a.kl", RACE).kola("test --seeds 100 a.kl").exits(1).prints("shrunk to 0 preemptions");
    let found = found.prints("give #2").prints("a.kl:3").prints("sends on channel").prints("sending").stdout;
    assert_eq!(folder.kola("test --seeds 100 a.kl").stdout, found);
    folder.kola(replay_command(&found)).exits(1).prints("assertion failed");
}

fn a_pipeline_has_one_schedule_that_matters(folder: &Folder) {
    let source = "fn count(mut tx: Tx[u64]) !{io, block} { for i in 0..20 { tx.send(i).unwrap(); } tx.close(); }\n\
        test sums(sim: Sim) { let (tx, mut rx) = sim.chan(2); let t = sim.spawn(count, tx); let mut sum = 0;\n\
        while let Some(v) = rx.take()? { sum += v; } t.join(); rx.close(); assert sum == 190; }";
    folder
        .write("a.kl", source)
        .kola("test --explore a.kl")
        .exits(0)
        .prints("covered every schedule, in 1 run)");
}

fn a_token_that_does_not_fit_says_so(folder: &Folder) {
    let found = folder.write("a.kl", RACE).kola("test --explore a.kl").exits(1).stdout;
    let replay =
        |from: &str, to: &str| folder.write("a.kl", &RACE.replace(from, to)).kola(replay_command(&found));
    replay("== 0;", "<= 1;").exits(0).prints("1 passed");
    replay("assert main(sim.sys()) == 0;", "").exits(1).prints("no longer fits");
    replay("in_order", "renamed").exits(1).reports("does not fit");
}

fn traces_join_each_send_to_its_receive(folder: &Folder) {
    folder.write("a.kl", RACE);
    for words in ["run", "run --parallel", "run --sim", "test", "test --explore"] {
        folder.kola(&format!("{words} --trace t.json a.kl"));
        let trace: Value = serde_json::from_str(&folder.read("t.json")).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        let with = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
        assert_eq!([with("s").count(), with("f").count()], [2, 2], "{words}");
        for end in with("f") {
            let start = with("s").find(|start| start["id"] == end["id"]).unwrap();
            assert!(start["ts"].as_f64() <= end["ts"].as_f64() && start["tid"] != end["tid"], "{words}");
        }
        assert!(with("M").any(|event| event["args"]["name"] == "give #2"), "{words}");
        assert!(with("X").filter(|event| event["name"] == "run").count() >= 3, "{words}");
    }
    folder.write("b.kl", "fn main(sys: Sys) !{io} { std::threads::set_name(\"</script>\"); }");
    folder.kola("run --trace t.html b.kl").exits(0);
    let page = folder.read("t.html");
    assert!(page.contains("\\u003c/script> #0") && page.matches("</script>").count() == 2);
}

fn the_profile_names_the_busy_function(folder: &Folder) {
    let source = "fn fib(n: u64) -> u64 { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }\n\
        fn main(sys: Sys) !{io} { let start = sys.clock.now(); while sys.clock.now() - start < 300_000_000 { fib(20); } }";
    for flags in ["--native off", "--native always --parallel"] {
        let table = folder.write("a.kl", source).kola(&format!("run --profile {flags} a.kl")).exits(0).stderr;
        assert!(table.lines().nth(2).is_some_and(|row| row.ends_with(" fib")), "{table}");
    }
}

fn benchmark_programs_print_what_they_state(folder: &Folder) {
    for path in files(&root().join("benches/programs"), "kl") {
        let text = std::fs::read_to_string(&path).unwrap();
        for (args, output) in
            text.lines().filter_map(|line| line.strip_prefix("//! small: ")?.split_once(" => "))
        {
            let ran =
                process::run(folder.command("run --parallel").arg(&path).arg("--").args(args.split(' ')), "");
            assert_eq!(ran.exits(0).stdout.trim_end(), output);
        }
    }
}
