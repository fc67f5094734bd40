//! Valid programs, damaged token by token.

use kola::front::FileId;
use kola::front::syntax::lexer;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::corpus::{parse, valid_files};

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
