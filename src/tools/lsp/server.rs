//! The protocol: messages in, answers and diagnostics out.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::error::Error as AnyError;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types as lsp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::analysis::Analysis;
use super::position::{offset, position, range};
use super::workspace::{Buffer, Buffers, path_of, unit_of};
use super::{complete, outline};
use crate::front::{Diagnostic, FileId, Sources, Span, syntax};
use crate::tools::error::Error;
use crate::tools::fmt;

/// How long after a change the check waits, so that a completion asked for with it is answered first.
const PAUSE: Duration = Duration::from_millis(5);

type Answer = Result<Value, (ErrorCode, String)>;

#[derive(Default)]
struct Server {
    buffers: Buffers,
    /// By unit. Any change forgets them all.
    analyses: HashMap<PathBuf, Result<Analysis, Error>>,
    /// What the editor now shows.
    published: BTreeMap<PathBuf, Vec<lsp::Diagnostic>>,
    is_stale: bool,
}

pub fn serve(connection: Connection) -> Result<(), Box<dyn AnyError>> {
    connection.initialize(json!({
        // Each change sends the whole text.
        "textDocumentSync": { "openClose": true, "change": 1, "save": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "renameProvider": { "prepareProvider": true },
        "completionProvider": { "triggerCharacters": [".", ":"] },
        "documentSymbolProvider": true,
        "documentFormattingProvider": true,
        "codeActionProvider": { "codeActionKinds": ["quickfix"] },
    }))?;
    let mut server = Server::default();
    loop {
        let message = match server.is_stale.then(|| connection.receiver.recv_timeout(PAUSE)) {
            Some(Ok(message)) => Ok(message),
            _ => {
                server.publish(&connection)?;
                connection.receiver.recv()
            }
        };
        match message {
            Ok(Message::Request(request)) if connection.handle_shutdown(&request)? => return Ok(()),
            Ok(Message::Request(Request { id, method, params })) => {
                let response = match server.answer(&method, params) {
                    Ok(result) => Response::new_ok(id, result),
                    Err((code, message)) => Response::new_err(id, code as i32, message),
                };
                // If the answer took a check, its diagnostics come free.
                if !server.analyses.is_empty() {
                    server.publish(&connection)?;
                }
                connection.sender.send(response.into())?;
            }
            Ok(Message::Notification(notification)) if notification.method == "exit" => break,
            Ok(Message::Notification(notification)) => drop(server.take_note(notification)),
            Ok(Message::Response(_)) => {}
            Err(_) => break,
        }
    }
    Err("the editor left without asking the server to shut down".into())
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, (ErrorCode, String)> {
    T::deserialize(value).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))
}

fn refusal(why: String) -> (ErrorCode, String) {
    (ErrorCode::RequestFailed, why)
}

impl Server {
    /// A notification that makes no sense has nobody to be refused to, and is dropped.
    fn take_note(&mut self, Notification { method, params }: Notification) -> Option<()> {
        let document = &params["textDocument"];
        let text = match method.as_str() {
            "textDocument/didOpen" => Some(document["text"].as_str()?),
            "textDocument/didChange" => Some(params["contentChanges"].as_array()?.last()?["text"].as_str()?),
            "textDocument/didClose" => {
                self.buffers.0.remove(&path_of(&read(&document["uri"]).ok()?));
                None
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => None,
            _ => return None,
        };
        if let Some(text) = text {
            let uri = read(&document["uri"]).ok()?;
            let text = text.trim_start_matches('\u{feff}').into();
            self.buffers.0.insert(path_of(&uri), Buffer { uri, text });
        }
        self.analyses.clear();
        self.is_stale = true;
        Some(())
    }

    fn analyse(&mut self, file: &Path) -> PathBuf {
        let unit = unit_of(file);
        if let Entry::Vacant(slot) = self.analyses.entry(unit.clone()) {
            slot.insert(self.buffers.analyse(file));
        }
        unit
    }

    fn answer(&mut self, method: &str, params: Value) -> Answer {
        let unknown = || (ErrorCode::MethodNotFound, format!("kola has no `{method}`"));
        let name = method.strip_prefix("textDocument/").ok_or_else(unknown)?;
        let path = path_of(&read(&params["textDocument"]["uri"])?);
        if let "completion" | "documentSymbol" | "formatting" = name {
            return self.answer_from_text(name, &path, &params);
        }
        let unit = self.analyse(&path);
        let Ok(analysis) = &self.analyses[&unit] else { return Ok(Value::Null) };
        let Some(file) = analysis.file(&path) else { return Ok(Value::Null) };
        let sources = analysis.sources();
        let place = |position: &Value| {
            let at = offset(&sources[file], read(position)?);
            Ok(Span::new(file, at, at))
        };
        let cursor = || place(&params["position"]);
        let target = || Ok(analysis.mention_at(cursor()?).map(|mention| mention.target));
        let mentions = || Ok(target()?.into_iter().flat_map(|target| analysis.mentions_of(target)));
        let declaration =
            || Ok(target()?.and_then(|target| analysis.declaration(target)).map(|(span, _)| span));

        Ok(match name {
            "hover" => json!(analysis.hover(cursor()?).map(|(text, span)| {
                json!({ "contents": { "kind": "markdown", "value": text }, "range": range(sources, span) })
            })),
            "definition" => json!(declaration()?.and_then(|span| self.location(analysis, span))),
            "references" => {
                let left_out = declaration()?.filter(|_| params["context"]["includeDeclaration"] == false);
                let is_shown = |&span: &Span| {
                    Some(span) != left_out && analysis.is_std(span.file) == analysis.is_std(file)
                };
                json!(
                    mentions()?
                        .filter(is_shown)
                        .filter_map(|span| self.location(analysis, span))
                        .collect::<Vec<_>>()
                )
            }
            "documentHighlight" => mentions()?
                .filter(|span| span.file == file)
                .map(|span| json!({ "range": range(sources, span) }))
                .collect(),
            "prepareRename" => json!(range(sources, analysis.renamable(cursor()?).map_err(refusal)?.span)),
            "rename" => {
                let new: String = read(&params["newName"])?;
                self.workspace_edit(
                    analysis,
                    analysis.rename(&self.buffers, &path, cursor()?, &new).map_err(refusal)?,
                )
            }
            "codeAction" => self
                .quick_fixes(analysis, place(&params["range"]["start"])?.to(place(&params["range"]["end"])?)),
            _ => return Err(unknown()),
        })
    }

    /// The answers that need no checked project, or check one of their own.
    fn answer_from_text(&self, name: &str, path: &Path, params: &Value) -> Answer {
        let Some(buffer) = self.buffers.0.get(path) else { return Ok(Value::Null) };
        let mut sources = Sources::default();
        let file = sources.add("", &buffer.text);
        Ok(match name {
            "completion" => {
                let cursor = offset(&sources[file], read(&params["position"])?) as usize;
                let is_lone_colon =
                    buffer.text[..cursor].ends_with(':') && !buffer.text[..cursor].ends_with("::");
                json!(
                    (!is_lone_colon)
                        .then(|| complete::complete(&self.buffers, path, cursor))
                        .flatten()
                        .unwrap_or_default()
                )
            }
            "documentSymbol" => {
                json!(outline::symbols(&sources, &syntax::parse(&sources, file, &mut Vec::new()).items))
            }
            _ => match fmt::format(&sources, file) {
                Ok(text) if text == buffer.text => json!([]),
                Ok(text) => {
                    let end = position(&sources[file], sources[file].text.len() as u32);
                    json!([lsp::TextEdit::new(lsp::Range::new(lsp::Position::new(0, 0), end), text)])
                }
                Err(_) => Value::Null,
            },
        })
    }

    /// The fixes for each diagnostic on the lines of `selection`.
    fn quick_fixes(&self, analysis: &Analysis, selection: Span) -> Value {
        let source = &analysis.sources()[selection.file];
        let is_selected = |diagnostic: &&Diagnostic| {
            diagnostic.span.file == selection.file
                && source.line_index(diagnostic.span.start) <= source.line_index(selection.end)
                && source.line_index(diagnostic.span.end) >= source.line_index(selection.start)
        };
        let fixes = analysis
            .diagnostics
            .iter()
            .filter(is_selected)
            .flat_map(|it| it.fixes.iter().map(move |fix| (it, fix)));
        let action = |(diagnostic, fix): (&Diagnostic, &crate::front::diagnostic::Fix)| {
            json!({
                "title": fix.title,
                "kind": "quickfix",
                "diagnostics": [self.diagnostic(analysis, diagnostic)],
                "edit": self.workspace_edit(analysis, vec![(fix.span, fix.replacement.clone())]),
            })
        };
        fixes.map(action).collect()
    }

    fn workspace_edit(&self, analysis: &Analysis, edits: Vec<(Span, String)>) -> Value {
        let mut changes: BTreeMap<String, Vec<lsp::TextEdit>> = BTreeMap::new();
        for (span, text) in edits {
            if let Some(lsp::Location { uri, range }) = self.location(analysis, span) {
                changes.entry(uri.as_str().into()).or_default().push(lsp::TextEdit::new(range, text));
            }
        }
        json!({ "changes": changes })
    }

    fn location(&self, analysis: &Analysis, span: Span) -> Option<lsp::Location> {
        let path = analysis.path(span.file);
        let text = analysis.sources()[span.file].text.as_bytes();
        if analysis.is_std(span.file) && !std::fs::read(&path).is_ok_and(|on_disk| on_disk == text) {
            std::fs::create_dir_all(path.parent()?).and_then(|()| std::fs::write(&path, text)).ok()?;
        }
        Some(lsp::Location::new(self.buffers.uri_of(&path)?, range(analysis.sources(), span)))
    }

    fn diagnostic(&self, analysis: &Analysis, diagnostic: &Diagnostic) -> lsp::Diagnostic {
        let labels = diagnostic.labels.iter().filter(|label| label.span != diagnostic.span);
        let related = labels.filter_map(|label| {
            let location = self.location(analysis, label.span)?;
            Some(lsp::DiagnosticRelatedInformation { location, message: label.text.clone() })
        });
        lsp::Diagnostic {
            related_information: Some(related.collect()),
            ..plain_diagnostic(analysis.sources(), diagnostic)
        }
    }

    fn publish(&mut self, connection: &Connection) -> Result<(), Box<dyn AnyError>> {
        if std::mem::take(&mut self.is_stale) {
            for params in self.changed_diagnostics() {
                let note = Notification::new("textDocument/publishDiagnostics".into(), params);
                connection.sender.send(note.into())?;
            }
        }
        Ok(())
    }

    /// Checks every open file, and gives the lists that differ from those the editor has.
    fn changed_diagnostics(&mut self) -> Vec<lsp::PublishDiagnosticsParams> {
        let open: Vec<PathBuf> = self.buffers.0.keys().cloned().collect();
        let mut current: BTreeMap<_, Vec<lsp::Diagnostic>> =
            open.iter().map(|path| (path.clone(), Vec::new())).collect();
        let mut units: Vec<PathBuf> = open.iter().map(|path| self.analyse(path)).collect();
        units.sort();
        units.dedup();
        for unit in units {
            let mut add = |path: PathBuf, diagnostic| {
                let list = current.entry(path).or_default();
                if !list.contains(&diagnostic) {
                    list.push(diagnostic);
                }
            };
            match &self.analyses[&unit] {
                Ok(analysis) => {
                    for diagnostic in analysis.diagnostics.iter().filter(|it| !analysis.is_std(it.span.file))
                    {
                        add(analysis.path(diagnostic.span.file), self.diagnostic(analysis, diagnostic));
                    }
                }
                Err(Error::Diagnostics(sources, diagnostics)) => {
                    let manifest = std::path::absolute(&sources[FileId(0)].name).unwrap_or(unit);
                    diagnostics.iter().for_each(|it| add(manifest.clone(), plain_diagnostic(sources, it)));
                }
                Err(error) => {
                    add(unit, lsp::Diagnostic::new_simple(lsp::Range::default(), error.to_string()))
                }
            }
        }
        let old = std::mem::replace(&mut self.published, current);
        let cleared =
            old.keys().filter(|path| !self.published.contains_key(*path)).map(|path| (path, Vec::new()));
        let changed = self.published.iter().filter(|(path, list)| old.get(*path) != Some(list));
        let lists = cleared.chain(changed.map(|(path, list)| (path, list.clone())));
        lists
            .filter_map(|(path, list)| {
                Some(lsp::PublishDiagnosticsParams::new(self.buffers.uri_of(path)?, list, None))
            })
            .collect()
    }
}

fn plain_diagnostic(sources: &Sources, diagnostic: &Diagnostic) -> lsp::Diagnostic {
    let own = diagnostic
        .labels
        .iter()
        .filter(|label| label.span == diagnostic.span)
        .map(|label| label.text.clone());
    let notes = diagnostic.notes.iter().map(|note| format!("note: {note}"));
    let helps = diagnostic.helps.iter().map(|help| format!("help: {help}"));
    let lines: Vec<String> =
        [diagnostic.message.clone()].into_iter().chain(own).chain(notes).chain(helps).collect();
    lsp::Diagnostic {
        range: range(sources, diagnostic.span),
        severity: Some(if diagnostic.is_error() {
            lsp::DiagnosticSeverity::ERROR
        } else {
            lsp::DiagnosticSeverity::WARNING
        }),
        code: Some(lsp::NumberOrString::String(format!("card §{}", diagnostic.section))),
        source: Some("kola".into()),
        message: lines.join("\n"),
        ..lsp::Diagnostic::default()
    }
}
