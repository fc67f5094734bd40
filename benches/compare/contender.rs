//! Who runs a workload, and with which command. A peer is built when it is first needed.

use std::cell::OnceCell;
use std::fmt;
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::load::Load;
use crate::measure::{self, Sample};
use crate::workload::{Case, Workload};
use crate::{Options, Result};

/// Where built peers and generated inputs go.
pub const SCRATCH: &str = "target/compare";

/// How a Go or Tokio peer says that it lacks a workload.
const USAGE_ERROR: i32 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Pool(usize),
    Seeded,
    Interpreter,
    Go(usize),
    Tokio(usize),
    Lua,
    Redis,
}

impl Contender {
    pub fn is_kola(self) -> bool {
        matches!(self, Contender::Pool(_) | Contender::Seeded | Contender::Interpreter)
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Contender::Pool(workers) => write!(f, "kola ×{workers}"),
            Contender::Seeded => write!(f, "kola run"),
            Contender::Interpreter => write!(f, "kola, interpreted"),
            Contender::Go(threads) => write!(f, "Go ×{threads}"),
            Contender::Tokio(threads) => write!(f, "Tokio ×{threads}"),
            Contender::Lua => write!(f, "Lua 5.4"),
            Contender::Redis => write!(f, "redis-server"),
        }
    }
}

pub struct Contenders {
    pub kola: PathBuf,
    scratch: PathBuf,
    go: OnceCell<Option<PathBuf>>,
    tokio: OnceCell<Option<PathBuf>>,
    lua: OnceCell<Option<PathBuf>>,
    redis: OnceCell<Option<PathBuf>>,
}

impl Contenders {
    pub fn new(options: &Options) -> Result<Contenders> {
        let built = option_env!("CARGO_BIN_EXE_kola").map(PathBuf::from);
        let kola = options.kola.clone().or(built).ok_or("name a kola binary with --kola")?;
        let given =
            |path: &Option<PathBuf>| path.clone().map_or_else(OnceCell::new, |path| Some(path).into());
        std::fs::create_dir_all(SCRATCH)?;
        Ok(Contenders {
            kola,
            scratch: std::path::absolute(SCRATCH)?,
            go: given(&options.go_peer),
            tokio: given(&options.tokio_peer),
            lua: OnceCell::new(),
            redis: OnceCell::new(),
        })
    }

    /// One run and what it printed, or `None` if the contender is missing or lacks the workload.
    pub fn run(&self, who: Contender, workload: &Workload, case: &Case) -> Result<Option<(Sample, String)>> {
        let Some(mut command) = self.command(who, workload) else { return Ok(None) };
        command.args(&case.args).stdin(Stdio::null());
        if let Some(maker) = &workload.input {
            let Some(input) = self.input(maker, case)? else { return Ok(None) };
            command.stdin(input);
        }
        let ended = match case.load {
            None => measure::to_its_end(&mut command)?,
            Some(load) => {
                let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
                let takes_address = who.is_kola() && matches!(load, Load::Redis(_));
                load.put_on(
                    command.arg(if takes_address { format!("127.0.0.1:{port}") } else { port.to_string() }),
                    port,
                )?
            }
        };
        match ended.status.code() {
            Some(0) => Ok(Some((ended.sample, ended.output.trim_end().to_owned()))),
            Some(USAGE_ERROR) if !who.is_kola() => Ok(None),
            _ => Err(ended.status.to_string().into()),
        }
    }

    fn command(&self, who: Contender, workload: &Workload) -> Option<Command> {
        let kola = |flags: &[&str]| {
            let mut command = Command::new(&self.kola);
            command.arg("run").args(flags).arg(&workload.path).arg("--");
            command
        };
        let peer = |path: &Path, variable: &str, threads: usize| {
            let mut command = Command::new(path);
            command.arg(&workload.twin).env(variable, threads.to_string()).stderr(Stdio::null());
            command
        };
        Some(match who {
            Contender::Pool(workers) => kola(&["--parallel", "--workers", &workers.to_string()]),
            Contender::Seeded => kola(&[]),
            Contender::Interpreter => kola(&["--native", "off"]),
            Contender::Go(threads) => peer(self.go()?, "GOMAXPROCS", threads),
            Contender::Tokio(threads) => peer(self.tokio()?, "TOKIO_WORKER_THREADS", threads),
            Contender::Lua => {
                let script = PathBuf::from(format!("benches/peers/lua/{}.lua", workload.twin));
                let mut command = Command::new(self.lua().filter(|_| script.exists())?);
                command.arg(script);
                command
            }
            Contender::Redis => {
                let mut command = Command::new(self.redis()?);
                command.args(["--bind", "127.0.0.1", "--save", "", "--port"]);
                command
            }
        })
    }

    fn input(&self, maker: &str, case: &Case) -> Result<Option<File>> {
        let Some(go) = self.go() else { return Ok(None) };
        let path = self.scratch.join("input");
        if !Command::new(go).arg(maker).args(&case.args).stdout(File::create(&path)?).status()?.success() {
            return Err(format!("the Go peer cannot make the input `{maker}`").into());
        }
        Ok(Some(File::open(path)?))
    }

    fn go(&self) -> Option<&Path> {
        let build = || {
            let path = self.scratch.join("go-peer");
            prepare("Go", Command::new("go").args(["build", "-C", "benches/peers/go", "-o"]).arg(&path), path)
        };
        self.go.get_or_init(build).as_deref()
    }

    fn tokio(&self) -> Option<&Path> {
        let build = || {
            let target = self.scratch.join("tokio");
            let mut cargo = Command::new("cargo");
            cargo.args(["build", "--quiet", "--release", "--example", "peer", "--features", "mimalloc"]);
            cargo.args(["--manifest-path", "benches/peers/tokio/Cargo.toml", "--target-dir"]).arg(&target);
            prepare("Tokio", &mut cargo, target.join("release/examples/peer"))
        };
        self.tokio.get_or_init(build).as_deref()
    }

    fn lua(&self) -> Option<&Path> {
        self.lua.get_or_init(|| prepare("Lua", Command::new("lua5.4").arg("-v"), "lua5.4".into())).as_deref()
    }

    fn redis(&self) -> Option<&Path> {
        let find = || prepare("Redis", Command::new("redis-server").arg("-v"), "redis-server".into());
        self.redis.get_or_init(find).as_deref()
    }
}

/// Gives `binary` if `command`, which builds or tries it, succeeds.
fn prepare(peer: &str, command: &mut Command, binary: PathBuf) -> Option<PathBuf> {
    let program = command.get_program().display().to_string();
    match command.stdout(Stdio::null()).status() {
        Ok(status) if status.success() => return Some(binary),
        Ok(status) => eprintln!("skipping {peer}: `{program}` failed ({status})"),
        Err(error) => eprintln!("skipping {peer}: cannot run `{program}` ({error})"),
    }
    None
}
