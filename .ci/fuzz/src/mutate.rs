//! Edits kola source by tokens and statements. Few edits of its bytes would get past the parser.

use std::ops::Range;

use kola::front::FileId;
use kola::front::syntax::lexer;
use kola::front::syntax::token::{Kind, Token};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

// In each of these lists, `$` stands for what was there.
const NUMBERS: &str = "0|1|2|3|8|64|127|255|256|65536|2147483647|4294967296|9223372036854775807|\
    18446744073709551615|-1|-$|0.0|1e308|($ - 1)|($ << 31)";
const TYPES: &str = "u8|i8|u16|i32|u32|i64|u64|usize|f32|f64|bool|char|()|!|String|&str|Vec[$]|Box[$]|Option[$]|\
    ($, u8)|[$; 0]|[$; 3]|&$|&mut $|Tx[$]";
const TOKENS: &str = "|&$|&mut $|*$|mut $|ref $|ref mut $|$?|$.clone()|($)|{ $ }|_|$ @ _|$,|Some($)|Box::new($)|\
    ($, $).0|[$][0]|if true { $ } else { $ }|match $ { it => it }|loop { break $; }|dbg($)|{ return; }|trap(\"t\")|\
    $ /* c */|/* c */ $|$ // c\n|\n// c\n$|$\n\n|\n/// d\n$";
const STATEMENTS: &str = "|$ $|{ $ }|if true { $ }|if f\"\".len > 0 { $ }|for _ in 0..2 { $ }|loop { $ break; }|\
    defer { $ }|region q { $ }|shield { $ }|let _ = within 1 { $ };|$ return;|$ break;|$ continue;|$ trap(\"t\");|\
    $ assert f\"\".len > 0;|$ std::threads::yield_now();";

/// Replaces the `size` bytes in `data` by at most `max_size`, and gives their number.
pub fn source(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let random = &mut SmallRng::seed_from_u64(seed.into());
    let text = str::from_utf8(&data[..size]).ok().filter(|_| random.random_ratio(5, 6));
    match text.and_then(|text| edit(text, random)).filter(|edited| edited.len() <= max_size) {
        Some(edited) => {
            data[..edited.len()].copy_from_slice(edited.as_bytes());
            edited.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn edit(text: &str, random: &mut SmallRng) -> Option<String> {
    let tokens = lexer::lex(FileId(0), text).tokens;
    let single = |token: &Token| token.start as usize..token.end as usize;
    let of_kind =
        |wanted: &dyn Fn(&Token) -> bool| tokens.iter().filter(|it| wanted(it)).map(single).collect();
    let is_type = |token: &Token| TYPES.split('|').any(|name| name == &text[single(token)]);
    let kind = tokens.choose(random)?.kind;
    let (parts, forms): (Vec<_>, _) = match random.random_range(0..10) {
        0 => (of_kind(&|token| token.kind == Kind::Number), NUMBERS),
        1 => (of_kind(&is_type), TYPES),
        2 => (of_kind(&|token| matches!(token.kind, Kind::Op(_))), "+|-|*|/|%|+%|<<|>>|&|^|<|<=|==|!=|&&"),
        3 => (of_kind(&|token| token.kind == kind), TOKENS),
        4 | 5 => (of_kind(&|token| token.kind == Kind::Name), TOKENS),
        6 => (runs(&tokens, |first| tokens[first].kind.opens(), |last| last.kind.closes()), TOKENS),
        _ => {
            let starts = |first: usize| {
                first > 0
                    && matches!(tokens[first - 1].kind, Kind::Semicolon | Kind::OpenBrace | Kind::CloseBrace)
            };
            (
                runs(&tokens, starts, |last| matches!(last.kind, Kind::Semicolon | Kind::CloseBrace)),
                STATEMENTS,
            )
        }
    };
    let index = (0..parts.len()).choose(random)?;
    let part = parts[index].clone();
    // What stands nearby is likelier to be in scope.
    let other = &text[parts[index.saturating_sub(8)..parts.len().min(index + 8)].choose(random)?.clone()];
    let new = match random.random_range(0..4) {
        0 => other.to_owned(),
        1 if forms == STATEMENTS => format!("{other} {}", &text[part.clone()]),
        _ => forms.split('|').choose(random)?.replace('$', &text[part.clone()]),
    };
    Some([&text[..part.start], &new, &text[part.end..]].concat())
}

/// The text from each token that `starts` to the first that `ends` with all brackets closed.
fn runs(
    tokens: &[Token],
    starts: impl Fn(usize) -> bool,
    ends: impl Fn(&Token) -> bool,
) -> Vec<Range<usize>> {
    let run = |first: usize| {
        let mut depth = 0usize;
        for token in &tokens[first..] {
            depth = (depth + usize::from(token.kind.opens())).checked_sub(token.kind.closes().into())?;
            if depth == 0 && ends(token) {
                return Some(tokens[first].start as usize..token.end as usize);
            }
        }
        None
    };
    (0..tokens.len()).filter(|&first| starts(first)).filter_map(run).collect()
}
