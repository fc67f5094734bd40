//! All that is needed to repeat one run of a test, as a word to paste.
//!
//! It is a version, then URL-safe Base64 of variable-length numbers, the last of which is a check sum.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::script::{Choice, Departure, Moment, Script, fold};
use crate::tools::trial::{Conditions, Subject};

const VERSION: &str = "k1";

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    /// The [`name_digest`] of the test.
    pub test: u64,
    pub seed: u64,
    pub conditions: Conditions,
    pub schedule: Schedule,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    Scripted(Script),
    /// For a run too large to write down: what the seed's random strategy does, given this length.
    Random {
        length: u64,
    },
}

pub fn name_digest(name: &str) -> u64 {
    let digest = |start| name.bytes().map(u64::from).fold(start, fold);
    u64::from(digest(0)) << 12 ^ u64::from(digest(1))
}

fn check_sum(numbers: &[u64]) -> u64 {
    numbers.iter().copied().fold(0, fold).into()
}

impl Token {
    pub fn of(subject: Subject, seed: u64, schedule: Schedule) -> Token {
        Token { test: name_digest(&subject.test.name), seed, conditions: subject.conditions, schedule }
    }

    fn numbers(&self) -> Vec<u64> {
        let Conditions { early_timeouts, max_switches, max_heap } = self.conditions;
        let mut numbers = vec![self.test, self.seed, early_timeouts.into()];
        numbers
            .extend([max_switches, max_heap].map(|limit| limit.map_or(0, |limit| limit.saturating_add(1))));
        match &self.schedule {
            Schedule::Random { length } => numbers.push(*length),
            Schedule::Scripted(script) => {
                numbers.extend([script.turns, script.digest.into()]);
                for Departure { at, to } in &script.departures {
                    let to = if let Choice::Thread(thread) = to { thread + 1 } else { 0 };
                    numbers.extend([at.thread, at.steps.into(), to]);
                }
            }
        }
        numbers
    }

    fn from_numbers(numbers: &[u64]) -> Option<Token> {
        let (&[test, seed, early_timeouts, max_switches, max_heap], schedule) =
            numbers.split_first_chunk()?;
        let schedule = match schedule {
            &[length] => Schedule::Random { length: u32::try_from(length).ok()?.into() },
            [turns, digest, departures @ ..] => {
                let departure = |&[thread, steps, to]: &[u64; 3]| {
                    let to = to.checked_sub(1).map_or(Choice::Timeout, Choice::Thread);
                    Some(Departure { at: Moment { thread, steps: steps.try_into().ok()? }, to })
                };
                let departures = departures.as_chunks().0.iter().map(departure).collect::<Option<_>>()?;
                Schedule::Scripted(Script { departures, turns: *turns, digest: (*digest).try_into().ok()? })
            }
            [] => return None,
        };
        let (max_switches, max_heap) = (max_switches.checked_sub(1), max_heap.checked_sub(1));
        let conditions = Conditions { early_timeouts: early_timeouts != 0, max_switches, max_heap };
        Some(Token { test, seed, conditions, schedule })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut numbers = self.numbers();
        numbers.push(check_sum(&numbers));
        let mut bytes = Vec::new();
        for mut number in numbers {
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
        }
        write!(f, "{VERSION}{}", URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Token, &'static str> {
        let body = text.strip_prefix(VERSION).ok_or("it is no replay token, or one from a later kola")?;
        let bytes = URL_SAFE_NO_PAD.decode(body).unwrap_or_default();
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |high, byte| high << 7 | u64::from(byte & 0x7f));
        let numbers: Vec<u64> = bytes.split_inclusive(|&byte| byte < 0x80).map(number).collect();
        let checked = numbers.split_last().filter(|&(&sum, numbers)| sum == check_sum(numbers));
        checked
            .and_then(|(_, numbers)| Token::from_numbers(numbers))
            .ok_or("the token is damaged; copy all of it")
    }
}
