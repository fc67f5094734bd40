//! `kola lsp`, over its standard streams.

use std::collections::HashMap;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

struct Editor {
    server: Child,
    from_server: BufReader<ChildStdout>,
    folder: tempfile::TempDir,
    texts: HashMap<String, String>,
    shown: HashMap<String, Value>,
}

impl Editor {
    /// Writes the files into a new project, and opens none.
    fn start(files: &[(&str, &str)]) -> Editor {
        let folder = tempfile::Builder::new().prefix("кола lsp").tempdir().unwrap();
        for (name, text) in [("kola.toml", "")].iter().chain(files) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut command = Command::new(env!("CARGO_BIN_EXE_kola"));
        command.arg("lsp").env("XDG_CACHE_HOME", folder.path().join(".cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let from_server = BufReader::new(server.stdout.take().unwrap());
        let texts = files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
        let mut editor = Editor { server, from_server, folder, texts, shown: HashMap::new() };
        let greeting = editor.request("initialize", json!({ "capabilities": {} })).unwrap();
        assert_eq!(greeting["capabilities"]["hoverProvider"], true);
        editor.notify("initialized", json!({}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        url::Url::from_file_path(self.folder.path().canonicalize().unwrap().join(name)).unwrap().into()
    }

    fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params))
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
    }

    fn read(&mut self) -> Option<Result<Value, String>> {
        match Message::read(&mut self.from_server).unwrap().expect("the server is alive") {
            Message::Response(response) => {
                let response = json!(response);
                Some(
                    response["error"]["message"]
                        .as_str()
                        .map_or(Ok(response["result"].clone()), |why| Err(why.into())),
                )
            }
            Message::Notification(Notification { params, .. }) => {
                self.shown.insert(params["uri"].as_str().unwrap().into(), params["diagnostics"].clone());
                None
            }
            Message::Request(_) => None,
        }
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        Message::from(Request::new(1.into(), method.into(), params))
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
        std::iter::repeat_with(|| self.read()).flatten().next().unwrap()
    }

    fn type_in(&mut self, name: &str, text: &str) {
        let document = json!({ "uri": self.uri(name), "version": 1, "languageId": "kola", "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
        );
        self.texts.insert(name.into(), text.into());
    }

    /// The file's diagnostics, of which there must be this many.
    fn diagnostics(&mut self, name: &str, count: usize) -> Value {
        let uri = self.uri(name);
        // Diagnostics are published before any answer that needs a check.
        self.ask("documentHighlight", "main.kl", "‸", json!({})).unwrap();
        assert_eq!(self.shown[&uri].as_array().unwrap().len(), count, "{}", self.shown[&uri]);
        self.shown[&uri].clone()
    }

    /// Asks about the place that `‸` marks in a piece of the file.
    fn ask(&mut self, method: &str, name: &str, place: &str, mut params: Value) -> Result<Value, String> {
        let text = &self.texts[name];
        let before = &text[..text.find(&place.replace('‸', "")).expect(place) + place.find('‸').unwrap()];
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({ "line": before.matches('\n').count(), "character": column });
        params["textDocument"] = json!({ "uri": self.uri(name) });
        (params["range"], params["position"]) =
            (json!({ "start": position, "end": position }), position.clone());
        self.request(&format!("textDocument/{method}"), params)
    }

    fn hover(&mut self, place: &str) -> String {
        self.ask("hover", "main.kl", place, json!({})).unwrap()["contents"]["value"]
            .as_str()
            .expect(place)
            .into()
    }

    fn rename(&mut self, place: &str, new: &str) -> Result<(), String> {
        self.ask("rename", "main.kl", place, json!({ "newName": new })).map(|edit| self.apply(&edit))
    }

    fn apply(&mut self, edit: &Value) {
        for (name, mut text) in self.texts.clone() {
            let Some(edits) = edit["changes"][self.uri(&name)].as_array() else { continue };
            for edit in edits.iter().rev() {
                let range = offset(&text, &edit["range"]["start"])..offset(&text, &edit["range"]["end"]);
                text.replace_range(range, edit["newText"].as_str().unwrap());
            }
            self.type_in(&name, &text);
        }
    }

    /// The name of a location's file, and its line with `‸` at the start of its range.
    fn line_at(&self, location: &Value) -> String {
        let path: PathBuf =
            url::Url::parse(location["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap();
        let mut text = std::fs::read_to_string(&path).unwrap();
        text.insert(offset(&text, &location["range"]["start"]), '‸');
        let line = text.lines().find(|line| line.contains('‸')).unwrap();
        format!("{}: {}", path.file_name().unwrap().display(), line.trim())
    }

    /// What is offered at the `‸` of a file's new text.
    fn completions(&mut self, text: &str) -> Vec<String> {
        self.type_in("main.kl", &text.replace('‸', ""));
        let items = self.ask("completion", "main.kl", text, json!({})).unwrap();
        items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap().into()).collect()
    }

    fn quit(mut self) {
        self.request("shutdown", Value::Null).unwrap();
        self.notify("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
    }
}

fn offset(text: &str, position: &Value) -> usize {
    let number = |name: &str| position[name].as_u64().unwrap() as usize;
    let start: usize = text.split_inclusive('\n').take(number("line")).map(str::len).sum();
    let units: Vec<u16> = text[start..].encode_utf16().take(number("character")).collect();
    start + String::from_utf16(&units).unwrap().len()
}

const SHAPES: &str = "// Shapes.

/// A place.
pub struct Point {
    /// Across.
    pub x: i64,
    secret: u8,
}

pub enum Shape { Dot(Point), Blank }

/// Makes a point.
pub fn at(x: i64) -> Point { Point { x, secret: 0 } }

impl Point {
    /// How far out it is.
    pub fn norm(&self) -> i64 !{io} { self.x }
    fn hidden(&self) {}
}
";

const MAIN: &str = r#"use shapes;
use shapes::Point;

fn main(sys: Sys) !{io, alloc(heap)} {
    let (_smile, point) = ("😀é", shapes::at(3));
    let Point { mut x, .. } = point;
    x += 1;
    let mut all = Vec::new();
    all.push(point.norm());
    sys.out.println(f"😀 {point.x} {x} {all.len}");
}
"#;

fn editor() -> Editor {
    let mut editor = Editor::start(&[("main.kl", MAIN), ("shapes.kl", SHAPES)]);
    editor.type_in("main.kl", MAIN);
    editor
}

#[test]
fn diagnostics_follow_the_buffers() {
    let mut editor = editor();
    editor.diagnostics("main.kl", 0);
    editor.type_in("main.kl", &MAIN.replace("{point.x}", "{piont.x}"));
    let error = editor.diagnostics("main.kl", 1)[0].clone();
    assert_eq!(
        error["range"],
        json!({ "start": { "line": 9, "character": 26 }, "end": { "line": 9, "character": 31 } })
    );
    assert!(error["code"] == "card §1" && error["message"].as_str().unwrap().contains("`point`"), "{error}");

    editor.type_in("main.kl", MAIN);
    editor.type_in("shapes.kl", &SHAPES.replace("pub fn at", "fn at"));
    assert_eq!(
        editor.diagnostics("main.kl", 1)[0]["relatedInformation"][0]["location"]["uri"],
        editor.uri("shapes.kl")
    );
    editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri("shapes.kl") } }));
    editor.diagnostics("main.kl", 0);

    editor.type_in("main.kl", "fn main(");
    while editor.shown[&editor.uri("main.kl")] == json!([]) {
        editor.read();
    }

    std::fs::write(editor.folder.path().join("kola.toml"), "\nnmae = 1").unwrap();
    editor.type_in("main.kl", MAIN);
    assert_eq!(editor.diagnostics("kola.toml", 1)[0]["range"]["start"]["line"], 1);
    editor.quit();
}

#[test]
fn hover_shows_types_effects_and_docs() {
    let mut editor = editor();
    assert_eq!(
        editor.hover("point.no‸rm"),
        "```kola\nimpl Point\npub fn norm(&self) -> i64 !{io}\n```\n\nHow far out it is."
    );
    assert_eq!(editor.hover("{point.‸x}"), "```kola\npub x: i64\n```\n\nAcross.");
    assert_eq!(editor.hover("mut a‸ll"), "```kola\nmut all: Vec[i64]\n```");
    assert_eq!(editor.hover("all.l‸en"), "```kola\nusize\n```");
    assert_eq!(editor.hover("sha‸pes::at"), "```kola\nuse shapes\n```\n\nShapes.");
    assert!(editor.hover("all.‸push").contains("!{alloc(heap)}"));
    assert_eq!(editor.ask("hover", "main.kl", "Point;\n‸\n", json!({})), Ok(Value::Null));
    editor.quit();
}

#[test]
fn definitions_and_references_cross_files() {
    let mut editor = editor();
    let mut definition = |place| {
        let location = editor.ask("definition", "main.kl", place, json!({})).unwrap();
        editor.line_at(&location)
    };
    assert_eq!(definition("😀 {po‸int"), "main.kl: let (_smile, ‸point) = (\"😀é\", shapes::at(3));");
    assert_eq!(
        definition("shapes::‸at"),
        "shapes.kl: pub fn ‸at(x: i64) -> Point { Point { x, secret: 0 } }"
    );
    assert_eq!(definition("use shapes::Po‸int"), "shapes.kl: pub struct ‸Point {");
    assert!(definition("all.‸push").starts_with("vec.kl: pub fn ‸push("));

    let context = json!({ "context": { "includeDeclaration": false } });
    let found = editor.ask("references", "main.kl", "{point.‸x}", context).unwrap();
    let lines: Vec<_> = found.as_array().unwrap().iter().map(|location| editor.line_at(location)).collect();
    let expected = ["mut ‸x, ..", "{point.‸x}", "Point { ‸x, secret", "self.‸x"];
    assert!(
        lines.len() == 4 && lines.iter().zip(expected).all(|(line, part)| line.contains(part)),
        "{lines:#?}"
    );
    editor.quit();
}

#[test]
fn rename_keeps_the_meaning_or_refuses() {
    let mut editor = editor();
    assert!(editor.rename("all.‸push", "add").unwrap_err().contains("belongs to std"));
    assert!(editor.rename("mut ‸all", "let").unwrap_err().contains("not a name"));
    assert!(editor.rename("{point.‸x}", "secret").unwrap_err().contains("would be an error"));
    assert!(editor.rename("mut ‸all", "x").unwrap_err().contains("would hide"));

    editor.rename("{point.‸x}", "поперёк").unwrap();
    editor.rename("shapes::Po‸int", "Place").unwrap();
    editor.rename("{‸x}", "y").unwrap();
    editor.diagnostics("main.kl", 0);
    assert!(editor.texts["main.kl"].contains("let Place { поперёк: mut y, .. } = point;\n    y += 1;"));
    assert!(editor.texts["main.kl"].contains("😀 {point.поперёк} {y}"));
    assert!(
        editor.texts["shapes.kl"].contains("pub fn at(x: i64) -> Place { Place { поперёк: x, secret: 0 } }")
    );
    editor.quit();
}

#[test]
fn unfinished_code_is_completed() {
    let mut editor = editor();
    let in_main = |line: &str| {
        let start =
            "use shapes;\nfn main(sys: Sys) {\n    if true { let gone = 1; }\n    let point = shapes::at(1);";
        format!("{start}\n    {line}\n    let later = 2;\n}}\n")
    };
    let lines = [
        "point.‸",
        "point.no‸",
        "let n = max(1, (&point).‸",
        "if 1 < point.‸",
        "f\"é {Box::new(point).‸}\";",
    ];
    for line in lines {
        assert_eq!(editor.completions(&in_main(line)), ["clone", "norm", "x"], "{line}");
    }
    assert_eq!(editor.completions(&in_main("shapes::‸")), ["Point", "Shape", "at"]);
    assert_eq!(editor.completions(&in_main("match 1 { shapes::Shape::‸ }")), ["Blank", "Dot"]);
    assert_eq!(editor.completions("use shapes::{at, ‸"), ["Point", "Shape", "at"]);
    assert!(editor.completions(&in_main("// point.‸")).is_empty());

    let cases = [
        (in_main("sys.‸"), "clock spawn", "Clock"),
        (in_main("sys.env.args().‸"), "push sort len", "new ptr"),
        (in_main("for word in \"a b\".‸"), "split len", "push"),
        (in_main("Vec[u8]::‸"), "new with_capacity", "Vec"),
        (in_main("u64::‸"), "MAX parse", "PI"),
        (in_main("let n = po‸"), "point sys shapes Vec u64 match", "gone later"),
        ("use std::‸".into(), "log net", "raw"),
        ("use std::log::‸".into(), "info", "log"),
        ("use ‸".into(), "std shapes", "Vec"),
        ("fn f() !{io, ‸} {}".into(), "block", "Vec"),
    ];
    for (text, present, absent) in cases {
        let offered = editor.completions(&text);
        let has = |name: &str| offered.iter().any(|offer| offer == name);
        assert!(present.split(' ').all(has) && !absent.split(' ').any(has), "{text}\n{offered:?}");
    }
    editor.quit();
}

#[test]
fn quick_fixes_add_a_missing_use_and_a_missing_effect() {
    let mut editor = editor();
    editor.type_in("main.kl", "// Greets.\n\n/// Starts.\nfn main() {\n    log::info(\"é\");\n}\n");
    for _ in 0..2 {
        editor.diagnostics("main.kl", 1);
        let actions = editor.ask("codeAction", "main.kl", "log::‸info", json!({})).unwrap();
        editor.apply(&actions[0]["edit"]);
    }
    editor.diagnostics("main.kl", 0);
    let text = &editor.texts["main.kl"];
    assert!(text.contains("use std::log;\n") && text.contains("/// Starts.\nfn main() !{log} {"), "{text}");
    editor.quit();
}

#[test]
fn outline_and_formatting_need_only_the_text() {
    let mut editor = editor();
    editor.type_in("shapes.kl", &format!("fn broken( {{}}\n{SHAPES}"));
    let outline = editor.ask("documentSymbol", "shapes.kl", "‸", json!({})).unwrap();
    let names =
        |symbols: &Value| Value::from_iter(symbols.as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(names(&outline), json!(["Point", "Shape", "at", "impl Point"]));
    assert_eq!(names(&outline[3]["children"]), json!(["norm", "hidden"]));
    assert_eq!(editor.ask("formatting", "shapes.kl", "‸", json!({})), Ok(Value::Null));

    editor.type_in("main.kl", "fn main( ){let _s=\"😀\";}");
    let edits = editor.ask("formatting", "main.kl", "‸", json!({})).unwrap();
    editor.apply(&json!({ "changes": { editor.uri("main.kl"): edits } }));
    assert_eq!(editor.texts["main.kl"], "fn main() { let _s = \"😀\"; }\n");
    editor.quit();
}

#[test]
fn no_request_at_any_place_of_a_half_typed_file_ends_the_server() {
    let mut editor = editor();
    for (end, _) in MAIN.char_indices().step_by(23) {
        editor.type_in("main.kl", &MAIN[..end]);
        for method in ["hover", "definition", "references", "completion", "prepareRename", "codeAction"] {
            let _answer_or_refusal = editor.ask(method, "main.kl", &format!("{}‸", &MAIN[..end]), json!({}));
        }
    }
    let beyond = json!({ "textDocument": { "uri": editor.uri("main.kl") }, "position": { "line": 99, "character": 99 } });
    assert!(editor.request("textDocument/hover", beyond).is_ok());
    assert!(editor.request("textDocument/hover", json!({ "textDocument": 7 })).is_err());
    editor.quit();
}
