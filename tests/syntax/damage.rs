//! Valid programs, damaged token by token.

use kola::front::syntax::ast::{Item, ItemKind};
use kola::front::syntax::{self, lexer};
use kola::front::{Diagnostic, FileId, Options, Sources, render};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::corpus::{files, parse, valid_files};

/// Drops, doubles, swaps or replaces one token, or cuts the file short there.
fn damage(text: &str, random: &mut ChaCha8Rng) -> String {
    let tokens = lexer::lex(FileId(0), text).tokens;
    let mut pick = || {
        let at = random.random_range(0..tokens.len());
        let range = |at: usize| {
            tokens[at.min(tokens.len() - 1)].start as usize..tokens[at.min(tokens.len() - 1)].end as usize
        };
        (range(at), range(at + 1))
    };
    let ((this, next), (other, _)) = (pick(), pick());
    let (before, token, after) = (&text[..this.start], &text[this.clone()], &text[this.end..]);
    match random.random_range(0..12) {
        0..3 => format!("{before}{after}"),
        3 => format!("{before}{token} {token}{after}"),
        4 => format!("{before}{} {token}{}", &text[next.clone()], &text[next.end..]),
        5 => before.into(),
        6 | 7 => format!("{before}{} {token}{after}", &text[other]),
        _ => format!("{before}{}{after}", &text[other]),
    }
}

#[test]
fn damage_never_panics_the_parser_and_seldom_cascades() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (mut broken, mut cascades) = (0, 0);
    for (_, text) in valid_files().iter().filter(|(_, text)| text.len() < 4_000) {
        for _ in 0..12 {
            let damaged = damage(text, &mut random);
            let parsed = std::panic::catch_unwind(|| {
                let parsed = parse(&damaged);
                (parsed.errors.len(), parsed.messages())
            });
            let (count, _messages) = parsed.unwrap_or_else(|_| panic!("a panic on:\n{damaged}"));
            broken += usize::from(count > 0);
            cascades += usize::from(count > 1);
        }
    }
    assert!(broken > 1_000 && cascades * 20 < broken, "{cascades} of {broken} got more than one error");
}

/// The checker reads a file's outline first, and each body only later.
#[test]
fn an_outline_hides_no_syntax_error_and_invents_none() {
    fn read_bodies(items: &[Item], sources: &Sources, errors: &mut Vec<Diagnostic>) {
        for item in items {
            match &item.kind {
                ItemKind::Impl(block) => read_bodies(&block.items, sources, errors),
                ItemKind::Fn(function) if let (Some(body), true) = (&function.body, function.is_outline) => {
                    let (_, damaged) = syntax::parse_body(sources, body.span, errors);
                    assert!(!damaged || !errors.is_empty(), "{}", sources.text(body.span));
                }
                _ => {}
            }
        }
    }
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (_, text) in valid_files().iter().filter(|(_, text)| text.len() < 4_000) {
        for _ in 0..6 {
            let damaged = damage(text, &mut random);
            let (whole, mut errors) = (parse(&damaged), Vec::new());
            let outline = syntax::parse_outline(&whole.sources, whole.file, &mut errors);
            let inner: Vec<_> = outline.inner_items.into_iter().map(|(_, item)| item).collect();
            [outline.items, inner].iter().for_each(|items| read_bodies(items, &whole.sources, &mut errors));
            assert_eq!(errors.is_empty(), whole.errors.is_empty(), "{damaged}");
        }
    }
}

#[test]
fn damage_never_panics_the_checker() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let rounds = std::env::var("KOLA_DAMAGE_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut programs = files(&["tests/conformance"]);
    programs.retain(|(_, text)| text.len() < 2_500);
    let mut panics = Vec::new();
    for (path, text) in programs.iter().cycle().take(programs.len() * rounds) {
        // Most damage is a syntax error, which hides it from the later stages, so look for some that is not.
        let mut tries = std::iter::repeat_with(|| damage(text, &mut random)).take(8).collect::<Vec<_>>();
        let chosen = tries.iter().position(|damaged| damaged != text && parse(damaged).errors.is_empty());
        let damaged = tries.swap_remove(chosen.unwrap_or(0));
        let check = || {
            let options = Options { for_editor: true, ..Options::default() };
            let checked = kola::front::check(&["main.kl"], &[("main.kl", damaged.as_str())], options);
            checked
                .diagnostics
                .iter()
                .map(|one| render::text(checked.sources(), one, false))
                .collect::<String>()
        };
        if std::panic::catch_unwind(check).is_err() {
            let changed = damaged.lines().zip(text.lines()).find(|(new, old)| new != old);
            panics.push(format!("{}: {changed:?}", path.display()));
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
}
