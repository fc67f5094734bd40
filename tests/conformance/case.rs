//! A case's header and marks, and whether a run of `kola` met them. `README.md` gives the format.

use std::path::{Path, PathBuf};

use crate::process::Ran;

#[derive(Default)]
pub struct Case {
    pub path: PathBuf,
    pub command: String,
    pub flags: Vec<String>,
    pub args: Vec<String>,
    pub stdin: String,
    stdout: Vec<String>,
    stderr: Vec<String>,
    exit: Option<i32>,
    marks: Vec<Mark>,
    tests: usize,
}

/// A diagnostic that a case expects.
#[derive(Debug)]
struct Mark {
    line: Option<usize>,
    level: String,
    sections: Vec<String>,
    text: String,
}

/// A diagnostic that `kola` gave.
#[derive(Debug)]
struct Found<'a> {
    level: &'a str,
    section: &'a str,
    message: &'a str,
    line: usize,
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

impl Case {
    /// `None` for a file without a header, which is a module of another case.
    pub fn read(path: &Path) -> Option<Case> {
        let text = std::fs::read_to_string(path).expect("a case is readable text");
        let text = text.trim_start_matches('\u{feff}');
        let mut header = text.lines().filter_map(|line| line.strip_prefix("//! "));
        let mut flags = words(header.next()?);
        let mut case = Case {
            path: path.to_owned(),
            command: flags.remove(0),
            flags,
            marks: text.lines().zip(1..).filter_map(|(line, number)| Mark::read(line, number)).collect(),
            tests: text.lines().filter(|line| line.starts_with("test ")).count(),
            ..Case::default()
        };
        for entry in header {
            let (key, value) = entry.split_once(':').unwrap_or((entry, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            match key {
                "stdout" => case.stdout.push(value.to_owned()),
                "stderr" => case.stderr.push(value.to_owned()),
                "stdin" => case.stdin += &format!("{value}\n"),
                "args" => case.args = words(value),
                "exit" => case.exit = Some(value.parse().expect("an exit code")),
                _ => panic!("{}: unknown header `{entry}`", path.display()),
            }
        }
        Some(case)
    }

    pub fn is_refused(&self) -> bool {
        self.marks.iter().any(|mark| mark.level == "error")
    }

    pub fn judge(&self, ran: &Ran) -> Result<(), String> {
        let Ran { code, stdout, stderr } = ran;
        let wanted = self.exit.unwrap_or(self.is_refused().into());
        if *code != Some(wanted) {
            return Err(format!("exit {code:?}, wanted {wanted}\n{stderr}{stdout}"));
        }
        if let Some(text) = self.stderr.iter().find(|text| !stderr.contains(*text)) {
            return Err(format!("stderr lacks {text:?}\n{stderr}"));
        }
        let summary = format!("{} passed, 0 failed", self.tests);
        match self.command.as_str() {
            "run" if !stdout.lines().eq(&self.stdout) => {
                Err(format!("printed\n{stdout}wanted {:#?}", self.stdout))
            }
            "test" if stdout.lines().last() != Some(&summary) => Err(format!("wanted {summary}\n{stdout}")),
            "check" => self.judge_diagnostics(stderr).map_err(|why| format!("{why}\n{stderr}")),
            _ => Ok(()),
        }
    }

    fn judge_diagnostics(&self, stderr: &str) -> Result<(), String> {
        let lines: Vec<&str> = stderr.lines().collect();
        let mut found: Vec<Found> =
            lines.windows(2).filter_map(|pair| Found::read(pair[0], pair[1])).collect();
        // Marks that name a line choose first.
        let (placed, loose): (Vec<_>, Vec<_>) = self.marks.iter().partition(|mark| mark.line.is_some());
        for mark in placed.into_iter().chain(loose) {
            let index =
                found.iter().position(|found| mark.accepts(found)).ok_or(format!("missing {mark:?}"))?;
            found.remove(index);
        }
        found.first().map_or(Ok(()), |extra| Err(format!("unexpected {extra:?}")))
    }
}

impl Mark {
    fn read(line: &str, number: usize) -> Option<Mark> {
        let (_, rest) = line.split_once("//~")?;
        let (line, rest) = rest.strip_prefix('?').map_or((Some(number), rest), |rest| (None, rest));
        let mut parts = rest.trim().splitn(3, ' ');
        Some(Mark {
            line,
            level: parts.next()?.to_owned(),
            sections: words(&parts.next()?.replace(['§', '/'], " ")),
            text: parts.next().unwrap_or_default().trim().to_owned(),
        })
    }

    fn accepts(&self, found: &Found) -> bool {
        self.line.is_none_or(|line| line == found.line)
            && self.level == found.level
            && self.sections.iter().any(|section| section == found.section)
            && found.message.contains(&self.text)
    }
}

impl<'a> Found<'a> {
    /// From `error[card §2]: message` and the `--> file:line:column` under it.
    fn read(title: &'a str, place: &str) -> Option<Found<'a>> {
        let (level, rest) = title.split_once("[card §")?;
        let (section, message) = rest.split_once("]: ")?;
        let line = place.trim_start().strip_prefix("--> ")?.rsplit(':').nth(1)?.parse().ok()?;
        Some(Found { level, section, message, line })
    }
}
