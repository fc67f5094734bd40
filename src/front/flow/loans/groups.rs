//! Items sorted into numbered groups, in one buffer.

pub struct Groups<T> {
    pub items: Vec<T>,
    /// Of each group, and one past the last.
    starts: Vec<u32>,
}

impl<T: Copy> Groups<T> {
    /// Each group keeps the order of its items.
    pub fn new(items: &[T], count: usize, group: impl Fn(&T) -> usize) -> Groups<T> {
        let mut starts = vec![0; count + 1];
        items.iter().for_each(|item| starts[group(item)] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut sorted = items.to_vec();
        for item in items.iter().rev() {
            let start = &mut starts[group(item)];
            *start -= 1;
            sorted[*start as usize] = *item;
        }
        Groups { items: sorted, starts }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn has(&self, group: usize) -> bool {
        self.starts[group] != self.starts[group + 1]
    }

    #[inline]
    pub fn of(&self, group: usize) -> &[T] {
        &self.items[self.starts[group] as usize..self.starts[group + 1] as usize]
    }
}
