//! What a thread keeps outside its frames: its context, its own values and its log tags.

use std::fmt::Write;
use std::sync::Arc;

use super::Code;
use crate::vm::Cx;
use crate::vm::builtins::Builtin;
use crate::vm::run::{Inherited, Kept, Level};
use crate::world::{Object, Stream};

pub const TABLE: &[Builtin] = builtins![context_get, context_set, local_get, local_add, log_line, log_tag];

fn own_inheritance(cx: &mut Cx) -> &mut Inherited {
    Arc::make_mut(cx.task().inherited.get_or_insert_default())
}

fn context_get(cx: &mut Cx, type_id: u64) -> u64 {
    cx.task().inherited.as_ref().and_then(|inherited| inherited.get(type_id)).map_or(0, |value| value.address)
}

/// Gives the address of the value that this replaces, if the caller must free it, or else 0.
fn context_set(cx: &mut Cx, type_id: u64, address: u64, Code(release): Code) -> u64 {
    own_inheritance(cx).set(Kept { type_id, address, release }).map_or(0, |old| old.address)
}

#[inline(always)]
fn local_get(cx: &mut Cx, type_id: u64) -> u64 {
    let locals = cx.task().own.as_ref().map_or(&[][..], |own| &own.values);
    locals.iter().find(|local| local.type_id == type_id).map_or(0, |local| local.address)
}

fn local_add(cx: &mut Cx, type_id: u64, address: u64, Code(release): Code) {
    cx.task().own.get_or_insert_default().values.push(Kept { type_id, address, release });
}

/// Appends `text` so that it can neither end the line nor steer a terminal.
fn push_escaped(line: &mut String, text: &str) {
    let mut rest = text;
    while let Some((at, found)) =
        rest.char_indices().find(|&(_, c)| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'))
    {
        let _ = write!(line, "{}{}", &rest[..at], found.escape_default());
        rest = &rest[at + found.len_utf8()..];
    }
    line.push_str(rest);
}

fn log_line(cx: &mut Cx, level: usize, text: &str) {
    let level = Level::ALL[level];
    if level < cx.run.log_level() {
        return;
    }
    let mut line = String::with_capacity(text.len());
    push_escaped(&mut line, text);
    if let Some(inherited) = &cx.task().inherited {
        inherited.write_tags(&mut line);
    }
    let stream = if level < Level::Warn { Stream::Out } else { Stream::Err };
    cx.run.sched.touch(Object::Output, false);
    cx.run
        .sched
        .world()
        .output
        .write(stream, &[b"[", level.name().as_bytes(), b"] ", line.as_bytes(), b"\n"]);
}

/// Appends a part of a tag, in quotes if it would otherwise read as more tags, or hide those after it.
fn push_quoted(line: &mut String, text: &str, is_ambiguous: bool) {
    if is_ambiguous || text.starts_with('"') {
        push_escaped(line, &format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")));
    } else {
        push_escaped(line, text);
    }
}

fn log_tag(cx: &mut Cx, key: &str, value: &str) {
    let has_gap = |text: &str| text.contains(|c: char| c.is_whitespace() && !c.is_control());
    let (mut prefix, mut escaped) = (String::from(" "), String::new());
    push_quoted(&mut prefix, key, key.contains('=') || has_gap(key));
    prefix.push('=');
    push_quoted(&mut escaped, value, value.contains('=') && has_gap(value));
    own_inheritance(cx).set_tag(prefix, escaped);
}
