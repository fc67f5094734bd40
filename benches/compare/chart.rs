//! The README's chart: a bar for each workload's ratio.

use crate::table::Table;

const WIDTH: f64 = 720.0;
const LEFT: f64 = 130.0;
const RIGHT: f64 = 70.0;
const TOP: f64 = 64.0;
const PITCH: f64 = 26.0;

pub fn draw(table: &Table, workers: usize) -> String {
    let mut bars: Vec<_> = table.rows.iter().filter_map(|row| Some((row.title(), row.ratio()?))).collect();
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    let scale = (WIDTH - LEFT - RIGHT) / bars.first().map_or(1.0, |bar| bar.1.max(1.0));
    let bottom = TOP + PITCH * bars.len() as f64;
    let height = bottom + 32.0;
    let mean = table.geometric_mean().unwrap_or(1.0);
    let level = LEFT + scale;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="13" fill="#24292f">
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">kola against the better of Go and Tokio, on {workers} threads</text>
<text x="16" y="46" fill="#57606a">How many times less time, or memory where marked. Geometric mean: {mean:.1}×</text>
"##
    );
    for (index, (title, ratio)) in bars.iter().enumerate() {
        let y = TOP + PITCH * index as f64;
        let (length, baseline) = (ratio * scale, y + 14.0);
        let (title_x, ratio_x) = (LEFT - 8.0, LEFT + length.max(scale) + 6.0);
        svg += &format!(
            r##"<text x="{title_x}" y="{baseline}" text-anchor="end">{title}</text>
<rect x="{LEFT}" y="{y}" width="{length:.1}" height="19" fill="#c2552d"/>
<text x="{ratio_x:.1}" y="{baseline}">{ratio:.1}×</text>
"##
        );
    }
    let (top, caption) = (TOP - 6.0, bottom + 16.0);
    svg + &format!(
        r##"<path d="M{level:.1} {top}V{bottom}" stroke="#24292f" stroke-dasharray="4 3"/>
<text x="{level:.1}" y="{caption}" text-anchor="middle" fill="#57606a">level with the better peer</text>
</svg>
"##
    )
}
