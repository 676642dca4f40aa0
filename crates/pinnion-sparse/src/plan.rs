//! A recorded elimination, as a few flat lists of operations.
//!
//! The rows of a network's factors are so short that loops over them spend their time on starting and stopping. Flat
//! lists avoid that, and the same lists drive one system, eight in vector lanes, and the GPU.

use crate::markowitz::Step;

/// A pivot's place in the matrix. Its place in the order of elimination is its rank.
#[derive(Clone, Copy)]
pub(crate) struct Pivot {
    pub row: u32,
    pub column: u32,
}

/// An entry of L or U: the ranks of its row and of its column.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub to: u32,
    pub from: u32,
}

/// `slots[target] -= slots[lower] * slots[upper]`.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    pub target: u32,
    pub lower: u32,
    pub upper: u32,
}

/// Where a run of independent pivots ends in each list.
#[derive(Clone, Copy, Default)]
pub(crate) struct Level {
    pub pivots: usize,
    pub lower: usize,
    pub updates: usize,
}

/// The factors lie in slots: the pivots, then the entries of `lower`, then those of `upper`.
#[derive(Default)]
pub(crate) struct Plan {
    pub pivots: Vec<Pivot>,
    /// The slot of each entry of the matrix.
    pub entry_slots: Vec<u32>,
    /// The slots that start at zero.
    pub fill_slots: Vec<u32>,
    /// Both go column by column, in the order of their sweeps, so that no row waits for its last source before it takes
    /// the others.
    pub lower: Vec<Link>,
    pub upper: Vec<Link>,
    pub updates: Vec<Update>,
    pub levels: Vec<Level>,
}

impl Plan {
    pub fn new(mut steps: Vec<Step>, entries: usize) -> Self {
        steps.sort_by_key(|step| (step.level, step.row));
        let size = steps.len();
        let (mut row_ranks, mut column_ranks) = (vec![0; size], vec![0; size]);
        for (step, rank) in steps.iter().zip(0..) {
            (row_ranks[step.row as usize], column_ranks[step.column as usize]) = (rank, rank);
        }
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for (step, rank) in steps.iter().zip(0..) {
            let below = |across| Link { to: row_ranks[across as usize], from: rank };
            let beside = |across| Link { to: rank, from: column_ranks[across as usize] };
            lower.extend(step.lower.iter().map(|entry| (entry.number, below(entry.across))));
            upper.extend(step.upper.iter().map(|entry| (entry.number, beside(entry.across))));
        }
        upper.sort_by_key(|(_, link)| std::cmp::Reverse(link.from));
        let mut slots = vec![0; size + lower.len() + upper.len()];
        let numbers = steps.iter().map(|step| step.pivot).chain(lower.iter().chain(&upper).map(|&(number, _)| number));
        numbers.zip(0..).for_each(|(number, slot)| slots[number as usize] = slot);

        let (mut updates, mut levels, mut level) = (Vec::new(), Vec::new(), Level::default());
        for run in steps.chunk_by(|a, b| a.level == b.level) {
            for step in run {
                let pairs = step.lower.iter().flat_map(|below| step.upper.iter().map(move |beside| (below, beside)));
                updates.extend(pairs.zip(&step.targets).map(|((below, beside), &target)| Update {
                    target: slots[target as usize],
                    lower: slots[below.number as usize],
                    upper: slots[beside.number as usize],
                }));
                level =
                    Level { pivots: level.pivots + 1, lower: level.lower + step.lower.len(), updates: updates.len() };
            }
            levels.push(level);
        }
        let pivots = steps.iter().map(|step| Pivot { row: step.row, column: step.column }).collect();
        let [lower, upper] = [lower, upper].map(|links| links.into_iter().map(|(_, link)| link).collect());
        let fill_slots = slots.split_off(entries);
        Self { pivots, entry_slots: slots, fill_slots, lower, upper, updates, levels }
    }

    pub fn size(&self) -> usize {
        self.pivots.len()
    }

    /// The slot of the first entry of U.
    pub fn upper_start(&self) -> usize {
        self.size() + self.lower.len()
    }

    pub fn slots(&self) -> usize {
        self.upper_start() + self.upper.len()
    }
}
