//! Ranges that lie inside each other or apart, as blocks and loops do.

use std::ops::Range;

pub struct Nesting {
    /// In the order of their starts, each with the index of the range around it.
    ranges: Vec<(Range<u32>, Option<usize>)>,
}

impl Nesting {
    pub fn new(ranges: impl IntoIterator<Item = Range<u32>>) -> Nesting {
        let mut sorted: Vec<_> = ranges.into_iter().collect();
        sorted.sort_by_key(|range| range.start);
        sorted.dedup();
        let mut nesting = Nesting { ranges: Vec::with_capacity(sorted.len()) };
        for range in sorted {
            let outer = nesting.innermost(range.start);
            nesting.ranges.push((range, outer));
        }
        nesting
    }

    fn innermost(&self, at: u32) -> Option<usize> {
        let latest = self.ranges.partition_point(|(range, _)| range.start <= at).checked_sub(1);
        std::iter::successors(latest, |&index| self.ranges[index].1)
            .find(|&index| at < self.ranges[index].0.end)
    }

    /// The ranges that hold `at`, innermost first.
    pub fn around(&self, at: u32) -> impl Iterator<Item = &Range<u32>> {
        std::iter::successors(self.innermost(at), |&index| self.ranges[index].1)
            .map(|index| &self.ranges[index].0)
    }
}
