//! Chooses pivots by Markowitz's rule, and records the elimination so that it can be replayed on other values.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::system::System;
use crate::{Error, Method, Result};

/// A pivot is at least this share of the largest entry in its row.
const THRESHOLD: f64 = 0.1;
/// How many of the shortest rows, and of the shortest columns, are searched for each pivot.
const SEARCH: usize = 3;
/// A search down a column passes over rows longer than this, so that one dense row cannot make it quadratic.
const LONG_ROW: u32 = 64;
/// The most multiplications in a recorded elimination.
const MAX_UPDATES: usize = 1 << 24;

/// One stored number of the factors, as its row or column sees it. The matrix's own entries have the first numbers.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// The column of an entry in a row; the row of an entry in a column.
    pub across: u32,
    pub number: u32,
}

pub(crate) struct Step {
    pub row: u32,
    pub column: u32,
    pub pivot: u32,
    /// Steps of one level do not depend on each other.
    pub level: u32,
    /// The rest of the pivot's column, and of its row.
    pub lower: Vec<Entry>,
    pub upper: Vec<Entry>,
    /// The entry that each pair from `lower` × `upper` updates.
    pub targets: Vec<u32>,
}

/// The rows, or the columns, of the part that is still to be eliminated.
struct Lines {
    /// May still list entries that lie across an eliminated line.
    entries: Vec<Vec<Entry>>,
    counts: Vec<u32>,
    levels: Vec<u32>,
    eliminated: Vec<bool>,
    /// Shortest first. Among equals the lowest level, which keeps the elimination shallow for the GPU.
    queue: BTreeSet<(u32, u32, u32)>,
}

impl Lines {
    fn new(entries: Vec<Vec<Entry>>) -> Self {
        let counts: Vec<u32> = entries.iter().map(|line| line.len() as u32).collect();
        let queue = counts.iter().zip(0..).map(|(&count, line)| (count, 0, line)).collect();
        Self { levels: vec![0; counts.len()], eliminated: vec![false; counts.len()], entries, counts, queue }
    }

    fn key(&self, line: u32) -> (u32, u32, u32) {
        (self.counts[line as usize], self.levels[line as usize], line)
    }

    fn live<'a>(&'a self, line: u32, other: &'a Self) -> impl Iterator<Item = Entry> + Clone + 'a {
        self.entries[line as usize].iter().copied().filter(|entry| !other.eliminated[entry.across as usize])
    }

    fn eliminate(&mut self, line: u32) {
        self.queue.remove(&self.key(line));
        self.eliminated[line as usize] = true;
    }

    /// Takes the lines that a step changes out of the queue.
    fn open(&mut self, touched: &[Entry]) {
        for entry in touched {
            self.queue.remove(&self.key(entry.across));
        }
    }

    /// Puts them back, less the entry that the step has eliminated.
    fn close(&mut self, touched: &[Entry], level: u32, other: &Self) {
        for entry in touched {
            let line = entry.across as usize;
            self.counts[line] -= 1;
            self.levels[line] = self.levels[line].max(level + 1);
            if self.entries[line].len() > 2 * self.counts[line] as usize {
                self.entries[line].retain(|entry| !other.eliminated[entry.across as usize]);
            }
            self.queue.insert(self.key(entry.across));
        }
    }

    fn add(&mut self, line: u32, across: u32, number: u32) {
        self.entries[line as usize].push(Entry { across, number });
        self.counts[line as usize] += 1;
    }
}

struct Active {
    rows: Lines,
    columns: Lines,
    values: Vec<f64>,
    numbers: FxHashMap<(u32, u32), u32>,
}

#[derive(Clone, Copy)]
struct Candidate {
    /// The updates it causes.
    cost: u64,
    /// Its share of the largest entry in its row.
    share: f64,
    row: u32,
    entry: Entry,
}

impl Active {
    fn new(a: &System<f64>) -> Self {
        let (mut rows, mut columns) = (vec![Vec::new(); a.size()], vec![Vec::new(); a.size()]);
        let mut values = Vec::with_capacity(2 * a.values.len());
        let mut numbers = FxHashMap::with_capacity_and_hasher(values.capacity(), Default::default());
        for (row, column, k, value) in a.equilibrated() {
            rows[row].push(Entry { across: column as u32, number: k as u32 });
            columns[column].push(Entry { across: row as u32, number: k as u32 });
            numbers.insert((row as u32, column as u32), k as u32);
            values.push(value);
        }
        Self { rows: Lines::new(rows), columns: Lines::new(columns), values, numbers }
    }

    fn magnitude(&self, entry: Entry) -> f64 {
        self.values[entry.number as usize].abs()
    }

    fn row_peak(&self, row: u32) -> f64 {
        self.rows.live(row, &self.columns).map(|entry| self.magnitude(entry)).fold(0.0, f64::max)
    }

    fn consider(&self, best: &mut Option<Candidate>, row: u32, entry: Entry, row_peak: f64) {
        let others = |count: u32| u64::from(count - 1);
        let cost = others(self.rows.counts[row as usize]) * others(self.columns.counts[entry.across as usize]);
        let share = self.magnitude(entry) / row_peak;
        if share >= THRESHOLD && best.is_none_or(|best| (cost, -share) < (best.cost, -best.share)) {
            *best = Some(Candidate { cost, share, row, entry });
        }
    }

    fn choose(&self) -> Result<(u32, Entry)> {
        // The only entry of a column updates nothing, so it is stable at any size.
        if let Some(&(1, _, column)) = self.columns.queue.first()
            && let Some(entry) = self.columns.live(column, &self.rows).find(|&entry| self.magnitude(entry) > 0.0)
        {
            return Ok((entry.across, Entry { across: column, ..entry }));
        }
        let mut best = None;
        for &(_, _, row) in self.rows.queue.iter().take(SEARCH) {
            let peak = self.row_peak(row);
            if peak == 0.0 {
                return Err(Error::dependent(row as usize));
            }
            self.rows.live(row, &self.columns).for_each(|entry| self.consider(&mut best, row, entry, peak));
            if let Some(Candidate { cost: 0, row, entry, .. }) = best {
                return Ok((row, entry));
            }
        }
        for &(_, _, column) in self.columns.queue.iter().take(SEARCH) {
            for entry in self.columns.live(column, &self.rows) {
                let row = entry.across;
                if self.rows.counts[row as usize] <= LONG_ROW {
                    self.consider(&mut best, row, Entry { across: column, ..entry }, self.row_peak(row));
                }
            }
        }
        // A row's largest entry always qualifies, unless it has overflowed.
        let shortest = self.rows.queue.first().map_or(0, |&(.., row)| row as usize);
        best.map(|best| (best.row, best.entry)).ok_or(Error::OutOfRange { row: shortest })
    }

    fn eliminate(&mut self, row: u32, pivot: Entry) -> Step {
        let Self { rows, columns, values, numbers } = self;
        let column = pivot.across;
        let level = rows.levels[row as usize].max(columns.levels[column as usize]);
        rows.eliminate(row);
        columns.eliminate(column);
        let lower: Vec<Entry> = columns.live(column, rows).collect();
        let upper: Vec<Entry> = rows.live(row, columns).collect();

        rows.open(&lower);
        columns.open(&upper);
        let mut targets = Vec::with_capacity(lower.len() * upper.len());
        for below in &lower {
            let multiplier = values[below.number as usize] / values[pivot.number as usize];
            for beside in &upper {
                let target = *numbers.entry((below.across, beside.across)).or_insert_with(|| {
                    let fill = values.len() as u32;
                    values.push(0.0);
                    rows.add(below.across, beside.across, fill);
                    columns.add(beside.across, below.across, fill);
                    fill
                });
                values[target as usize] -= multiplier * values[beside.number as usize];
                targets.push(target);
            }
        }
        rows.close(&lower, level, columns);
        columns.close(&upper, level, rows);
        Step { row, column, pivot: pivot.number, level, lower, upper, targets }
    }
}

/// Eliminates the equilibrated matrix. Stored zeros fill in like any entry, so the steps hold for all values.
pub(crate) fn eliminate(a: &System<f64>) -> Result<Vec<Step>> {
    let mut active = Active::new(a);
    let mut steps = Vec::with_capacity(a.size());
    let mut updates = 0;
    for _ in 0..a.size() {
        let (row, pivot) = active.choose()?;
        let others = |count: u32| count as usize - 1;
        updates += others(active.rows.counts[row as usize]) * others(active.columns.counts[pivot.across as usize]);
        if updates > MAX_UPDATES {
            return Err(Error::Unsuited { method: Method::FixedLu, reason: "its factors fill in too much" });
        }
        steps.push(active.eliminate(row, pivot));
    }
    Ok(steps)
}
