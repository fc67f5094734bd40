//! Results as a Markdown table.

use std::collections::BTreeSet;
use std::fmt;

use crate::contender::Contender;
use crate::measure::{Figure, Sample};

pub struct Row {
    pub label: String,
    pub figure: Figure,
    /// kola first, then the rivals that ran.
    pub samples: Vec<(Contender, Sample)>,
}

impl Row {
    /// How many times better kola's figure is than the best rival's.
    pub fn ratio(&self) -> Option<f64> {
        let mut figures = self.samples.iter().map(|(_, sample)| sample.figure(self.figure));
        let ours = figures.next()?;
        Some(figures.reduce(f64::min)? / ours)
    }

    pub fn title(&self) -> String {
        match self.figure {
            Figure::Wall => self.label.clone(),
            Figure::Cpu => format!("{} (CPU)", self.label),
            Figure::Memory => format!("{} (memory)", self.label),
        }
    }
}

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Row>,
}

impl Table {
    pub fn has_rivals(&self) -> bool {
        self.geometric_mean().is_some()
    }

    pub fn geometric_mean(&self) -> Option<f64> {
        let logs: Vec<f64> = self.rows.iter().filter_map(Row::ratio).map(f64::ln).collect();
        (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
    }

    fn columns(&self) -> Vec<Contender> {
        let mut seen = BTreeSet::new();
        self.rows
            .iter()
            .flat_map(|row| &row.samples)
            .map(|&(who, _)| who)
            .filter(|&who| seen.insert(who))
            .collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let columns = self.columns();
        let ratio = |ratio: Option<f64>| ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        let mut line = |title: &str, cell: &dyn Fn(Contender) -> String, ratio: &str| {
            write!(f, "| {title:<24} |")?;
            for &who in &columns {
                write!(f, " {:>24} |", cell(who))?;
            }
            writeln!(f, " {ratio:>5} |")
        };
        line("wall s / CPU s / MiB", &|who| who.to_string(), "ratio")?;
        line("---", &|_| "---:".to_owned(), "---:")?;
        for row in &self.rows {
            let cell = |who| match row.samples.iter().find(|(ran, _)| *ran == who) {
                Some((_, s)) => format!("{:.3} / {:.3} / {:>4.0}", s.wall_seconds, s.cpu_seconds, s.peak_mib),
                None => String::new(),
            };
            line(&row.title(), &cell, &ratio(row.ratio()))?;
        }
        if self.rows.len() > 1 {
            line("geometric mean", &|_| String::new(), &ratio(self.geometric_mean()))?;
        }
        Ok(())
    }
}
