//! Follows docs/tour.md as a new user would, from an empty folder.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::corpus::kola;

#[test]
fn the_tour_does_what_it_says() {
    let empty = tempfile::tempdir().unwrap();
    assert_eq!(kola(empty.path(), &["new", "tally"], "").0, 0);
    let project = empty.path().join("tally");
    let succeed = |args: &[&str]| {
        let (code, output, errors) = kola(&project, args, "");
        assert_eq!((code, &*errors), (0, ""), "{args:?}: {output}");
        output
    };
    assert_eq!(succeed(&["run"]), "Hello, world!\n");

    let mut program = "";
    let blocks = include_str!("../../docs/tour.md").split("```").skip(1).step_by(2);
    for (language, text) in blocks.map(|block| block.split_once('\n').unwrap()) {
        match language {
            "kola" => {
                let name = text.lines().next().unwrap().strip_prefix("// ").unwrap_or("main.kl");
                std::fs::write(project.join(name), text).unwrap();
                succeed(&["fmt", "--check"]);
                program = text;
            }
            "text" if text.starts_with("error") => {
                std::fs::write(project.join("main.kl"), program.replace("    defer producer.join();\n", ""))
                    .unwrap();
                assert_eq!(kola(&project, &["check"], "").2.lines().next(), text.lines().next());
            }
            "text" => assert_eq!(succeed(&["run"]), text),
            _ => {}
        }
    }
    assert!(succeed(&["test", "--seed", "7"]).contains("1 passed, 0 failed"));
    succeed(&["build"]);

    let mut server =
        Command::new(project.join("tally")).arg("127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stdout.take().unwrap());
    let mut visit = |address: &mut String| -> std::io::Result<String> {
        if address.is_empty() {
            log.read_line(address)?;
        }
        let mut connection = TcpStream::connect(address.trim_start_matches("[info] listening on ").trim())?;
        connection.write_all(b"GET /home HTTP/1.1\r\nHost: tally\r\nConnection: close\r\n\r\n")?;
        let mut answer = String::new();
        connection.read_to_string(&mut answer).map(|_| answer)
    };
    let mut address = String::new();
    let answers = [visit(&mut address), visit(&mut address)];
    rustix::process::kill_process(rustix::process::Pid::from_child(&server), rustix::process::Signal::INT)
        .unwrap();
    assert!(server.wait().unwrap().code().is_some());
    for (count, answer) in (1..).zip(answers) {
        assert!(answer.unwrap().ends_with(&format!("\r\n\r\nvisit {count} to /home\n")));
    }
}
