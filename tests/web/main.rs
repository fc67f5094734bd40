//! `std::http` on real loopback sockets, against other programs. A test whose peer is not
//! installed says so and passes.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A server that we started, which ends with the test.
struct Server {
    child: Child,
    port: u16,
}

impl Server {
    /// The port is the first number that the server prints by itself.
    fn start(command: &mut Command) -> Server {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Server { child, port: 0 };
        let mut line = String::new();
        BufReader::new(server.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        server.port =
            line.split_whitespace().find_map(|word| word.parse().ok()).expect("the server prints its port");
        server
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn kola(program: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kola"));
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/web").join(program);
    command.args(["run", "--parallel"]).arg(file).arg("--");
    command
}

fn curl() -> Command {
    let mut command = Command::new("curl");
    command.args(["--disable", "--silent", "--show-error", "--noproxy", "*", "--max-time", "60"]);
    command
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn is_missing(program: &str) -> bool {
    let missing = Command::new(program).arg("--version").output().is_err();
    if missing {
        eprintln!("skipped: {program} is not installed");
    }
    missing
}

#[test]
fn curl_keeps_its_connection_across_a_trap_and_uploads_in_chunks() {
    if is_missing("curl") {
        return;
    }
    let server = Server::start(&mut kola("echo.kl"));
    let urls = ["/a", "/trap", "/b"].map(|path| server.url(path));
    let answers = output(curl().args(["--write-out", "|%{http_code} %{num_connects}\n"]).args(urls));
    assert_eq!(answers, "GET /a |200 1\nInternal Server Error|500 0\nGET /b |200 0\n");
    assert_eq!(output(curl().args(["--http1.0", "--data", "old", &server.url("/")])), "POST / old");

    let body = "0123456789".repeat(300_000);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &body).unwrap();
    let mut upload = curl();
    upload.args(["-H", "Transfer-Encoding: chunked", "-H", "Expect: 100-continue", "--upload-file"]);
    assert!(output(upload.arg(file.path()).arg(server.url("/up"))) == format!("PUT /up {body}"));
}

#[test]
fn python_is_served() {
    if is_missing("python3") {
        return;
    }
    let server = Server::start(&mut kola("echo.kl"));
    let script = "
import http.client, sys
conn = http.client.HTTPConnection('127.0.0.1', int(sys.argv[1]), timeout=60)
for method, body in [('HEAD', None), ('POST', b'whole'), ('PUT', iter([b'in ', b'chunks']))]:
    conn.request(method, '/p', body)
    response = conn.getresponse()
    print(response.status, response.getheader('content-length'), response.read())
";
    let answers = output(Command::new("python3").args(["-c", script, &server.port.to_string()]));
    assert_eq!(answers, "200 8 b''\n200 13 b'POST /p whole'\n200 16 b'PUT /p in chunks'\n");
}

#[test]
fn the_client_follows_a_redirect_from_python() {
    if is_missing("python3") {
        return;
    }
    let site = tempfile::tempdir().unwrap();
    std::fs::create_dir(site.path().join("a b")).unwrap();
    std::fs::write(site.path().join("a b/index.html"), "привет").unwrap();
    let serve = ["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"];
    let server = Server::start(Command::new("python3").args(serve).current_dir(&site));
    assert_eq!(output(kola("fetch.kl").arg(server.url("/a b"))), "200 привет\n".repeat(2));
}

#[test]
fn https_works_both_ways_and_only_with_a_trusted_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let [ours, key, other] = ["ours.pem", "key.pem", "other.pem"].map(|name| folder.path().join(name));
    let [made, unrelated] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    std::fs::write(&ours, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    std::fs::write(&other, unrelated.cert.pem()).unwrap();

    let server = Server::start(kola("echo.kl").args([&ours, &key]));
    let url = server.url("/safe").replace("http:", "https:");
    assert_eq!(output(kola("fetch.kl").arg(&url).arg(&other)), "Denied\n".repeat(2));
    assert_eq!(output(kola("fetch.kl").arg(&url).arg(&ours)), "200 GET /safe \n".repeat(2));
    if !is_missing("curl") {
        assert_eq!(output(curl().arg("--cacert").arg(&ours).arg(&url)), "GET /safe ");
    }
}
