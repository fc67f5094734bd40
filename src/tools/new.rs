//! `kola new`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use super::answer;
use super::error::Error;
use super::project::{MAIN, MANIFEST};

const FIRST_PROGRAM: &str = r#"fn greet(name: String) -> String !{alloc(heap)} {
    f"Hello, {name}!"
}

fn main(sys: Sys) !{io, block, alloc(heap)} {
    let greeter = sys.spawn(greet, String::from("world"));
    sys.out.println(greeter.join());
}

test greets_the_world(sim: Sim) {
    main(sim.sys());
    assert sim.output() == "Hello, world!\n";
}
"#;

/// Makes a project with a main and a passing test
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kola new hello")]
pub struct Args {
    /// The project's folder, which must be new or empty
    name: PathBuf,
}

pub fn run(Args { name: folder }: Args) -> Result<ExitCode, Error> {
    let failed = |error| Error::io("create", &folder, &error);
    fs::create_dir_all(&folder).map_err(failed)?;
    if folder.read_dir().map_err(failed)?.flatten().any(|entry| entry.file_name() != ".git") {
        return Err(format!("`{}` already exists and is not empty", folder.display()).into());
    }
    let whole = folder.canonicalize().map_err(failed)?;
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    let manifest = format!(
        "name = {}\n\n[dependencies]\n# util = {{ path = \"../util\" }}\n",
        toml::Value::from(&*name)
    );
    fs::write(folder.join(MANIFEST), manifest).map_err(failed)?;
    fs::write(folder.join(MAIN), FIRST_PROGRAM).map_err(failed)?;
    answer(&format!("Made `{}`. Inside it, try `kola run` and `kola test`.\n", folder.display()))
}
