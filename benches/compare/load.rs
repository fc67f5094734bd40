//! Servers are measured alone, each under the same client in another process.

use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Result;
use crate::contender::SCRATCH;
use crate::measure::{self, Ended, Figure, Sample};

/// A server's times are given for this many requests, so that seconds read as µs a request.
const REQUESTS: f64 = 1e6;

const CLIENTS: usize = 64;
const DURATION: Duration = Duration::from_secs(5);
const MESSAGE: [u8; 64] = [b'x'; 64];

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// wrk, with this many requests pipelined.
    Http(u32),
    /// redis-benchmark, likewise.
    Redis(u32),
    Echo,
    /// This many connections, which fall silent after one echo.
    Idle(u32),
}

/// What a client found.
enum Found {
    Requests(f64),
    Rest(Sample),
}

impl Load {
    pub fn parse(text: &str) -> Result<Load> {
        Ok(match text.split_once(' ').unwrap_or((text, "")) {
            ("wrk", depth) => Load::Http(depth.parse()?),
            ("echo", "") => Load::Echo,
            ("idle", count) => Load::Idle(count.parse()?),
            _ => return Err(format!("no load is named `{text}`").into()),
        })
    }

    pub fn figure(self) -> Figure {
        match self {
            Load::Http(_) | Load::Echo => Figure::Cpu,
            Load::Redis(_) => Figure::Wall,
            Load::Idle(_) => Figure::Memory,
        }
    }

    /// Starts a server, waits until it says that it listens on `port`, loads it and ends it.
    pub fn put_on(self, command: &mut Command, port: u16) -> Result<Ended> {
        let mut server = command.stdout(Stdio::piped()).spawn()?;
        let mut lines =
            BufReader::new(server.stdout.take().expect("piped")).lines().map_while(|line| line.ok());
        let listens =
            lines.any(|line| line.ends_with(&format!(":{port}")) || line.contains("Ready to accept"));
        let start = Instant::now();
        let found = listens.then(|| self.drive(port, server.id()));
        if listens {
            server.kill()?;
        }
        let (status, whole) = measure::reap(server, start)?;
        let (status, sample) = match found.transpose()? {
            None => (status, whole),
            Some(Found::Rest(sample)) => (ExitStatus::default(), sample),
            Some(Found::Requests(count)) => {
                let [wall_seconds, cpu_seconds] =
                    [whole.wall_seconds, whole.cpu_seconds].map(|s| s * REQUESTS / count);
                (ExitStatus::default(), Sample { wall_seconds, cpu_seconds, ..whole })
            }
        };
        Ok(Ended { status, sample, output: String::new() })
    }

    fn drive(self, port: u16, server: u32) -> Result<Found> {
        match self {
            Load::Http(depth) => wrk(port, depth).map(Found::Requests),
            Load::Redis(depth) => redis_benchmark(port, depth).map(Found::Requests),
            Load::Echo => echo(port).map(Found::Requests),
            Load::Idle(count) => idle(port, count, server).map(Found::Rest),
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Load::Http(depth) | Load::Redis(depth) => write!(f, "{depth} deep"),
            Load::Echo => write!(f, "busy"),
            Load::Idle(count) => write!(f, "{count} idle"),
        }
    }
}

fn report_of(client: &mut Command) -> Result<String> {
    let name = client.get_program().display().to_string();
    let output = client.output().map_err(|error| format!("cannot run `{name}`: {error}"))?;
    if !output.status.success() {
        return Err(format!("`{name}` failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn wrk(port: u16, depth: u32) -> Result<f64> {
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", &format!("-c{CLIENTS}"), &format!("-d{}s", DURATION.as_secs())]);
    if depth > 1 {
        let script = Path::new(SCRATCH).join("pipeline.lua");
        let init = format!("function init() batch = string.rep(wrk.format(), {depth}) end");
        std::fs::write(&script, format!("local batch\n{init}\nfunction request() return batch end\n"))?;
        wrk.arg("-s").arg(script);
    }
    let report = report_of(wrk.arg(format!("http://127.0.0.1:{port}/")))?;
    match report.lines().find_map(|line| line.split_once(" requests in ")) {
        Some((count, _)) if !report.contains("Non-2xx") && !report.contains("Socket errors") => {
            Ok(count.trim().parse()?)
        }
        _ => Err(format!("wrk met errors:\n{report}").into()),
    }
}

/// It exits with a failure at the first error that a server answers.
fn redis_benchmark(port: u16, depth: u32) -> Result<f64> {
    let each = 100_000 * depth;
    let options = format!("-h 127.0.0.1 -p {port} -t set,get -r 100000 -c {CLIENTS} -P {depth} -n {each} -q");
    report_of(Command::new("redis-benchmark").args(options.split(' ')))?;
    Ok(2.0 * f64::from(each))
}

/// A connection with one message on its way.
fn connect(port: u16) -> Result<TcpStream> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    stream.write_all(&MESSAGE)?;
    Ok(stream)
}

fn await_echo(stream: &mut TcpStream) -> Result<()> {
    let mut answer = [0; MESSAGE.len()];
    stream.read_exact(&mut answer)?;
    if answer == MESSAGE { Ok(()) } else { Err("the echo differs from the message".into()) }
}

fn echo(port: u16) -> Result<f64> {
    let mut streams = (0..CLIENTS).map(|_| connect(port)).collect::<Result<Vec<_>>>()?;
    let (start, mut count) = (Instant::now(), 0);
    while start.elapsed() < DURATION {
        for stream in &mut streams {
            await_echo(stream)?;
            stream.write_all(&MESSAGE)?;
        }
        count += CLIENTS;
    }
    Ok(count as f64)
}

/// The memory that the connections add to the server's, and the CPU time that it uses while they are silent.
fn idle(port: u16, count: u32, server: u32) -> Result<Sample> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let open = || connect(port).and_then(|mut stream| await_echo(&mut stream).map(|()| stream));
    let settled = || {
        std::thread::sleep(Duration::from_millis(200));
        measure::so_far(server)
    };
    // The first ones pay for what the server sets up once, such as compiled code.
    (0..1000).try_for_each(|_| open().map(drop))?;
    let before = settled()?;
    let _streams = (0..count).map(|_| open()).collect::<Result<Vec<_>>>()?;
    let opened = settled()?;
    std::thread::sleep(DURATION);
    let cpu_seconds = measure::so_far(server)?.cpu_seconds - opened.cpu_seconds;
    Ok(Sample { wall_seconds: DURATION.as_secs_f64(), cpu_seconds, peak_mib: opened.mib - before.mib })
}
