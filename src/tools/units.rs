//! Sizes and durations as people type them in flags.

use std::time::Duration;

/// Such as `4096`, `64M` or `1.5GiB`. Every unit is a power of 1,024.
pub fn bytes(text: &str) -> Result<u64, &'static str> {
    let unit = |name: &str| match name.trim_end_matches('b').trim_end_matches('i') {
        "" => Some(1.0),
        prefix => ["k", "m", "g", "t"]
            .iter()
            .position(|&known| known == prefix)
            .map(|at| 1024f64.powi(at as i32 + 1)),
    };
    amount(text, unit).map(|bytes| bytes as u64).ok_or("expected a size such as 4096, 64M or 2GiB")
}

/// Seconds, unless a unit says otherwise.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    /// Longer than anyone waits, and short enough to add to any instant.
    const CENTURY: f64 = 3.2e9;
    let unit = |name: &str| match name {
        "ms" => Some(1e-3),
        "" | "s" => Some(1.0),
        "m" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    };
    let seconds = amount(text, unit).ok_or("expected seconds, or a time such as 500ms or 2m")?;
    Ok(Duration::from_secs_f64(seconds.min(CENTURY)))
}

fn amount(text: &str, unit: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let (number, name) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some(number.parse::<f64>().ok()? * unit(&name.trim().to_lowercase())?)
}
