//! What one whole process costs.

use std::fs;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use crate::Result;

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

/// What a process that is still running has used.
pub struct Usage {
    pub cpu_seconds: f64,
    /// Resident now.
    pub mib: f64,
}

/// This needs Linux.
pub fn so_far(process: u32) -> Result<Usage> {
    let first_number = |text: &str| text.split_whitespace().next().unwrap_or_default().parse::<f64>();
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        nanoseconds += first_number(&fs::read_to_string(thread?.path().join("schedstat"))?)?;
    }
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = first_number(status.split_once("VmRSS:").unwrap_or_default().1)?;
    Ok(Usage { cpu_seconds: nanoseconds / 1e9, mib: kib / 1024.0 })
}

pub fn reap(child: Child, start: Instant) -> io::Result<(ExitStatus, Sample)> {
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
