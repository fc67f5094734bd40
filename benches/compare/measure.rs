//! What one whole process costs.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use crate::Result;

/// A server's times are given for this many requests, so that seconds read as µs a request.
const REQUESTS: f64 = 1e6;

/// The figure that a workload is judged by.
#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    Wall,
    Cpu,
    Memory,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Sample {
    pub fn figure(&self, figure: Figure) -> f64 {
        match figure {
            Figure::Wall => self.wall_seconds,
            Figure::Cpu => self.cpu_seconds,
            Figure::Memory => self.peak_mib,
        }
    }

    /// The median of each figure.
    pub fn median(samples: &[Sample]) -> Option<Sample> {
        let of = |figure| {
            let mut values: Vec<f64> = samples.iter().map(|sample| sample.figure(figure)).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        Some(Sample {
            wall_seconds: of(Figure::Wall)?,
            cpu_seconds: of(Figure::Cpu)?,
            peak_mib: of(Figure::Memory)?,
        })
    }
}

pub struct Ended {
    pub status: ExitStatus,
    pub sample: Sample,
    pub output: String,
}

pub fn to_its_end(command: &mut Command) -> Result<Ended> {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut output = String::new();
    child.stdout.take().expect("piped").read_to_string(&mut output)?;
    let (status, sample) = reap(child, start)?;
    Ok(Ended { status, sample, output })
}

/// Starts a server, waits for its first line, loads it with wrk and ends it.
pub fn under_load(command: &mut Command, port: u16, depth: u32, scratch: &Path) -> Result<Ended> {
    let start = Instant::now();
    let mut server = command.stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(server.stdout.take().expect("piped")).lines();
    let load = lines.next().map(|_| wrk(port, depth, scratch));
    if load.is_some() {
        server.kill()?;
    }
    let (mut status, mut sample) = reap(server, start)?;
    if let Some(load) = load {
        let (requests, seconds) = load?;
        sample.wall_seconds = seconds * REQUESTS / requests;
        sample.cpu_seconds *= REQUESTS / requests;
        status = ExitStatus::default();
    }
    Ok(Ended { status, sample, output: String::new() })
}

/// The requests answered, and the seconds that took.
fn wrk(port: u16, depth: u32, scratch: &Path) -> Result<(f64, f64)> {
    const SECONDS: f64 = 5.0;
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", "-c64", &format!("-d{SECONDS}s"), &format!("http://127.0.0.1:{port}/")]);
    if depth > 1 {
        let script = scratch.join("pipeline.lua");
        let init = format!("function init() batch = string.rep(wrk.format(), {depth}) end");
        std::fs::write(&script, format!("local batch\n{init}\nfunction request() return batch end\n"))?;
        wrk.arg("-s").arg(script);
    }
    let report =
        String::from_utf8(wrk.output().map_err(|error| format!("cannot run `wrk`: {error}"))?.stdout)?;
    let count = report.lines().find_map(|line| line.split_once(" requests in "));
    match count {
        Some((count, _)) if !report.contains("Non-2xx") && !report.contains("Socket errors") => {
            Ok((count.trim().parse()?, SECONDS))
        }
        _ => Err(format!("wrk met errors:\n{report}").into()),
    }
}

fn reap(child: Child, start: Instant) -> io::Result<(ExitStatus, Sample)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and the child is ours and not yet reaped.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let units_per_mib = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };
    let sample = Sample {
        wall_seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / units_per_mib,
    };
    Ok((ExitStatus::from_raw(status), sample))
}
