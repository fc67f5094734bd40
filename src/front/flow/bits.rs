//! A set of bits whose copies share whatever they have not changed. A copy costs nothing and a union
//! costs the difference, so keeping one set for each block of a huge function stays linear.

use std::ops::Range;
use std::rc::Rc;

const FIRST_WORDS: usize = 6;
const WORDS: usize = 8;
const FANOUT_BITS: u32 = 3;
const FANOUT: usize = 1 << FANOUT_BITS;

#[derive(Clone)]
pub struct Bits {
    /// The first words, which are all that most functions need.
    first: [u64; FIRST_WORDS],
    /// The others.
    root: Tree,
    /// Levels of branches above the leaves. Sets that meet have the same.
    height: u32,
}

/// `None` is all zeros.
type Tree = Option<Rc<Node>>;

#[derive(Clone)]
enum Node {
    Leaf([u64; WORDS]),
    Branch([Tree; FANOUT]),
}

fn same(a: &Tree, b: &Tree) -> bool {
    a.as_ref().map(Rc::as_ptr) == b.as_ref().map(Rc::as_ptr)
}

/// Which child, or at height 0 which word, leads to the word `index`.
fn slot(index: usize, height: u32) -> usize {
    (index >> (FANOUT_BITS * height)) % FANOUT
}

impl Bits {
    pub fn new(capacity: usize) -> Bits {
        let words = capacity.div_ceil(64);
        let height = (0..).find(|height| WORDS << (FANOUT_BITS * height) >= words).unwrap_or_default();
        Bits { first: [0; FIRST_WORDS], root: None, height }
    }

    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        self.first.get(index).copied().unwrap_or_else(|| self.far_word(index))
    }

    #[inline(never)]
    fn far_word(&self, index: usize) -> u64 {
        let (mut tree, mut height) = (&self.root, self.height);
        loop {
            match tree.as_deref() {
                None => return 0,
                Some(Node::Leaf(words)) => return words[slot(index, 0)],
                Some(Node::Branch(children)) => (tree, height) = (&children[slot(index, height)], height - 1),
            }
        }
    }

    #[inline]
    pub fn word_mut(&mut self, index: usize) -> &mut u64 {
        if index < FIRST_WORDS { &mut self.first[index] } else { self.far_word_mut(index) }
    }

    #[inline(never)]
    fn far_word_mut(&mut self, index: usize) -> &mut u64 {
        let (mut tree, mut height) = (&mut self.root, self.height);
        loop {
            let empty =
                || if height == 0 { Node::Leaf([0; WORDS]) } else { Node::Branch(Default::default()) };
            match Rc::make_mut(tree.get_or_insert_with(|| Rc::new(empty()))) {
                Node::Leaf(words) => return &mut words[slot(index, 0)],
                Node::Branch(children) => (tree, height) = (&mut children[slot(index, height)], height - 1),
            }
        }
    }

    pub fn contains(&self, bit: usize) -> bool {
        self.word(bit / 64) >> (bit % 64) & 1 != 0
    }

    pub fn insert(&mut self, bits: Range<usize>) {
        for (index, mask) in masks(bits) {
            *self.word_mut(index) |= mask;
        }
    }

    /// The first of `bits` that is not in the set.
    pub fn first_gap(&self, bits: Range<usize>) -> Option<usize> {
        masks(bits).find_map(|(index, mask)| {
            let gaps = !self.word(index) & mask;
            (gaps != 0).then(|| index * 64 + gaps.trailing_zeros() as usize)
        })
    }

    /// Adds the bits of `other`, and tells whether any was new.
    pub fn union(&mut self, other: &Bits) -> bool {
        let first = std::array::from_fn(|index| self.first[index] | other.first[index]);
        let root = union(&self.root, &other.root);
        let changed = first != self.first || !same(&root, &self.root);
        (self.first, self.root) = (first, root);
        changed
    }

    /// Calls `visit` with the index of each word in which the sets differ, and the differing bits.
    pub fn differences(&self, other: &Bits, visit: &mut impl FnMut(usize, u64)) {
        for (index, (own, other)) in self.first.iter().zip(&other.first).enumerate() {
            if own != other {
                visit(index, own ^ other);
            }
        }
        differences(&self.root, &other.root, 0, self.height, visit);
    }
}

/// The words that a range of bits touches, each with the bits that are in the range.
fn masks(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let words = if bits.is_empty() { 0..0 } else { bits.start / 64..bits.end.div_ceil(64) };
    words.map(move |index| {
        let (below, above) =
            (bits.start.saturating_sub(index * 64), (index * 64 + 64).saturating_sub(bits.end));
        (index, u64::MAX << below & u64::MAX >> above)
    })
}

/// Gives `a` itself if `b` adds nothing to it, and otherwise `b` itself if it can.
fn union(a: &Tree, b: &Tree) -> Tree {
    let node = match (a.as_deref(), b.as_deref()) {
        _ if same(a, b) => return a.clone(),
        (Some(Node::Leaf(left)), Some(Node::Leaf(right))) => {
            match std::array::from_fn(|index| left[index] | right[index]) {
                words if words == *left => return a.clone(),
                words if words == *right => return b.clone(),
                words => Node::Leaf(words),
            }
        }
        (Some(Node::Branch(left)), Some(Node::Branch(right))) => {
            let children = std::array::from_fn(|index| union(&left[index], &right[index]));
            let equals = |old: &[Tree; FANOUT]| old.iter().zip(&children).all(|(old, new)| same(old, new));
            if equals(left) {
                return a.clone();
            } else if equals(right) {
                return b.clone();
            }
            Node::Branch(children)
        }
        _ => return a.clone().or_else(|| b.clone()),
    };
    Some(Rc::new(node))
}

fn differences(a: &Tree, b: &Tree, first: usize, height: u32, visit: &mut impl FnMut(usize, u64)) {
    fn child(tree: &Tree, index: usize) -> &Tree {
        if let Some(Node::Branch(children)) = tree.as_deref() { &children[index] } else { &None }
    }
    let word = |tree: &Tree, index: usize| {
        if let Some(Node::Leaf(words)) = tree.as_deref() { words[index] } else { 0 }
    };
    if same(a, b) {
        return;
    }
    for index in 0..FANOUT {
        if height > 0 {
            let first = first + (index << (FANOUT_BITS * height));
            differences(child(a, index), child(b, index), first, height - 1, visit);
        } else if word(a, index) != word(b, index) {
            visit(first + index, word(a, index) ^ word(b, index));
        }
    }
}
