//! `kola build`, and the start of what it builds.
//!
//! A built executable is a copy of this one, followed by the program's source, the length of that,
//! and a mark. It compiles the source each time it starts, as `kola run` does, so it needs no linker
//! and its backtraces keep their lines. Only the copy reads the source, so the format needs no version.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args as _, FromArgMatches};
use serde::{Deserialize, Serialize};

use super::error::Error;
use super::project::{self, MAIN, Project, Unit};
use super::run::{Tuning, execute};
use super::{answer, compile, refuse};
use crate::bytecode::lower::Wanted;
use crate::front::{Loader, SourceText};
use crate::vm::run::{Mode, Settings};

const MARK: [u8; 8] = *b"\0kolaapp";
const TRAILER_BYTES: i64 = 16;

/// Writes a program as one executable that needs nothing else
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kola build server.kl -o server && KOLA_WORKERS=4 ./server --port 8080\n\n\
    The executable runs on the parallel pool and gives all its arguments to the program. It reads\n\
    KOLA_WORKERS, KOLA_MAX_HEAP, KOLA_NATIVE, KOLA_GRACE, KOLA_STATS, KOLA_PROFILE and KOLA_TRACE,\n\
    which mean what the flags of `kola run` do, and KOLA_LOG.\n\
    Do not `strip` it: that removes the program."
)]
pub struct Args {
    /// Where to write it [default: the name of the file, or of the project]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The file, or a folder with a main.kl [default: the project]
    file: Option<PathBuf>,
}

/// All that the front end asked of a project's loader, with the answers.
#[derive(Default, Serialize, Deserialize)]
pub struct Bundle {
    main: String,
    /// By importer, then by path.
    keys: BTreeMap<String, BTreeMap<String, String>>,
    /// Names and texts, by key.
    files: BTreeMap<String, (String, String)>,
}

impl Loader for Bundle {
    fn key(&self, path: &str, importer: &str) -> String {
        self.keys[importer][path].clone()
    }

    fn path<'a>(&self, key: &'a str) -> &'a str {
        project::split_key(key).1
    }

    fn load(&self, key: &str) -> io::Result<SourceText> {
        let (name, text) = self.files.get(key).ok_or(io::ErrorKind::NotFound)?;
        Ok(SourceText { name: name.clone(), bytes: text.as_bytes().to_vec() })
    }
}

struct Recording<'a> {
    project: &'a Project,
    bundle: RefCell<Bundle>,
}

impl Loader for Recording<'_> {
    fn key(&self, path: &str, importer: &str) -> String {
        let key = self.project.key(path, importer);
        self.bundle
            .borrow_mut()
            .keys
            .entry(importer.to_owned())
            .or_default()
            .insert(path.to_owned(), key.clone());
        key
    }

    fn path<'a>(&self, key: &'a str) -> &'a str {
        project::split_key(key).1
    }

    fn load(&self, key: &str) -> io::Result<SourceText> {
        let source = self.project.load(key)?;
        let text = String::from_utf8_lossy(&source.bytes).into_owned();
        self.bundle.borrow_mut().files.insert(key.to_owned(), (self.project.portable_name(key), text));
        Ok(source)
    }
}

pub fn build(args: Args) -> Result<ExitCode, Error> {
    let file = project::main_file(args.file.as_deref())?;
    let Unit { project, keys } = Unit::of(&file)?;
    let recording = Recording { project: &project, bundle: RefCell::default() };
    compile::program(&keys, &recording, Wanted::Main, true)?.warn();
    let bundle = Bundle { main: keys[0].clone(), ..recording.bundle.into_inner() };

    let output = args.output.unwrap_or_else(|| {
        let name = if file.ends_with(MAIN) { project.name().into() } else { file.with_extension("") };
        name.file_name().unwrap_or("main".as_ref()).into()
    });
    let is_source = |key: &String| output.canonicalize().is_ok_and(|path| path == project.path_of(key));
    let refusal = |what| Err(format!("`{}` is {what}; name another with -o", output.display()).into());
    if super::names_source(&output) || bundle.files.keys().any(is_source) {
        return refusal("a source file");
    }
    // Writing replaces what is there, and must not put a file in the place of `/dev/null`.
    if output.metadata().is_ok_and(|found| !found.is_file()) {
        return refusal("a folder, a device or a pipe");
    }
    write(&bundle, &output).map_err(|error| Error::io("write", &output, &error))?;
    answer(&format!("Built `{}`.\n", output.display()))
}

/// Replaces `output` at once, which works even while the old one is running.
fn write(bundle: &Bundle, output: &Path) -> io::Result<()> {
    let output = std::path::absolute(output)?;
    let folder = output.parent().unwrap_or(&output);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(folder)?;
    io::copy(&mut File::open(std::env::current_exe()?)?, file.as_file_mut())?;
    let source = serde_json::to_vec(bundle)?;
    file.write_all(&[&source[..], &(source.len() as u64).to_le_bytes(), &MARK].concat())?;
    file.persist(output)?;
    Ok(())
}

/// The program inside this executable, if `kola build` wrote it.
pub fn own() -> Option<Bundle> {
    let mut file = File::open(std::env::current_exe().ok()?).ok()?;
    let end = file.seek(SeekFrom::End(-TRAILER_BYTES)).ok()?;
    let (mut length, mut mark) = ([0; 8], [0; 8]);
    file.read_exact(&mut length).and_then(|()| file.read_exact(&mut mark)).ok().filter(|()| mark == MARK)?;
    let length = u64::from_le_bytes(length);
    file.seek(SeekFrom::Start(end.checked_sub(length)?)).ok()?;
    serde_json::from_reader(io::BufReader::new(file.take(length))).ok()
}

pub fn run(bundle: &Bundle) -> Result<ExitCode, Error> {
    let tuning = match tuning_from_environment() {
        Ok(tuning) => tuning,
        Err(error) => return Ok(refuse(&error)),
    };
    let text = |word: std::ffi::OsString| {
        word.into_string().map_err(|word| format!("the argument {word:?} is not UTF-8"))
    };
    let args = std::env::args_os().skip(1).map(text).collect::<Result<_, _>>()?;
    let program = compile::program(std::slice::from_ref(&bundle.main), bundle, Wanted::Main, true)?.program;
    execute(program, &tuning, Settings { mode: Mode::Parallel, args, ..Settings::default() })
}

/// Each flag, such as `--max-heap`, from its variable, `KOLA_MAX_HEAP`. One that is empty counts as unset.
fn tuning_from_environment() -> Result<Tuning, clap::Error> {
    let command = Tuning::augment_args(clap::Command::new("kola")).mut_args(|flag| {
        let variable: &str = format!("KOLA_{}", flag.get_id().as_str().to_uppercase()).leak();
        let is_set = std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        if is_set { flag.env(variable).value_name(variable) } else { flag }
    });
    Tuning::from_arg_matches(&command.try_get_matches_from(["kola"])?)
}
