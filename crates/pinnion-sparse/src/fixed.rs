//! LU with fixed pivots: a recorded elimination, replayed as a few flat lists of operations.
//!
//! The rows of a network's factors are so short that loops over them spend their time on branches. Flat lists have
//! none, and the same lists drive one system, eight in vector lanes, and the GPU.

use std::sync::Arc;

use crate::condition::Factors;
use crate::lanes::{Lanes, zeros};
use crate::markowitz::{self, Step};
use crate::system::{Correct, System, invert_power_of_two, probe};
use crate::{Options, Result};

/// How far the probe may fall short of the condition number, allowing for bad luck.
const PROBE_MARGIN: f64 = 1e4;
/// How far the risk may rise over that of the values that the pivots were chosen for.
const RISK_DRIFT: f64 = 30.0;

/// An entry of L or U, between the rows of two pivots.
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

/// How many items of each list belong to one level of the elimination.
struct Level {
    pivots: usize,
    lower: usize,
    updates: usize,
}

/// An elimination. The factors lie in slots: each row's pivot, then the entries of `lower`, then those of `upper`.
#[derive(Default)]
pub(crate) struct Plan {
    /// The slot of each entry of the matrix.
    pub entry_slots: Vec<u32>,
    /// The slots that start at zero.
    fill_slots: Vec<u32>,
    /// The rows, in the order of elimination.
    pub order: Vec<u32>,
    /// The column of each row's pivot.
    pub pivot_columns: Vec<u32>,
    pub lower: Vec<Link>,
    pub upper: Vec<Link>,
    pub updates: Vec<Update>,
    levels: Vec<Level>,
}

impl Plan {
    fn new(mut steps: Vec<Step>, entries: usize) -> Self {
        steps.sort_by_key(|step| step.level);
        let size = steps.len();
        let upper_base = size + steps.iter().map(|step| step.lower.len()).sum::<usize>();
        let mut slots = vec![0; upper_base + steps.iter().map(|step| step.upper.len()).sum::<usize>()];
        let mut pivot_rows = vec![0; size];
        let mut plan = Self { pivot_columns: vec![0; size], ..Self::default() };
        for step in &steps {
            pivot_rows[step.column as usize] = step.row;
            plan.pivot_columns[step.row as usize] = step.column;
            plan.order.push(step.row);
        }
        for step in &steps {
            slots[step.pivot as usize] = step.row;
            for entry in &step.lower {
                slots[entry.number as usize] = (size + plan.lower.len()) as u32;
                plan.lower.push(Link { to: entry.across, from: step.row });
            }
            for entry in &step.upper {
                slots[entry.number as usize] = (upper_base + plan.upper.len()) as u32;
                plan.upper.push(Link { to: step.row, from: pivot_rows[entry.across as usize] });
            }
        }
        for level in steps.chunk_by(|a, b| a.level == b.level) {
            let first = plan.updates.len();
            for step in level {
                let pairs = step.lower.iter().flat_map(|below| step.upper.iter().map(move |beside| (below, beside)));
                plan.updates.extend(pairs.zip(&step.targets).map(|((below, beside), &target)| Update {
                    target: slots[target as usize],
                    lower: slots[below.number as usize],
                    upper: slots[beside.number as usize],
                }));
            }
            let lower = level.iter().map(|step| step.lower.len()).sum();
            plan.levels.push(Level { pivots: level.len(), lower, updates: plan.updates.len() - first });
        }
        plan.fill_slots = slots.split_off(entries);
        plan.entry_slots = slots;
        plan
    }

    pub fn size(&self) -> usize {
        self.order.len()
    }

    pub fn slots(&self) -> usize {
        self.size() + self.lower.len() + self.upper.len()
    }
}

/// The factors of a matrix under a plan.
pub(crate) struct FixedLu<L> {
    pub plan: Arc<Plan>,
    /// A risk above this means that the pivots have gone bad, or the matrix may have become singular.
    pub alarm: f64,
    /// Pivots are stored inverted, and L has a unit diagonal.
    slots: Vec<L>,
    work: Vec<L>,
}

impl<L: Lanes> FixedLu<L> {
    pub fn new(plan: Arc<Plan>, alarm: f64) -> Self {
        Self { slots: zeros(plan.slots()), work: zeros(plan.size()), plan, alarm }
    }

    #[inline(always)]
    pub fn replay(&mut self, values: &[L]) {
        let (plan, slots) = (&*self.plan, &mut self.slots[..]);
        for (&slot, &value) in plan.entry_slots.iter().zip(values) {
            slots[slot as usize] = value;
        }
        for &slot in &plan.fill_slots {
            slots[slot as usize] = L::splat(0.0);
        }
        let (mut pivots, mut lower, mut updates) = (0, 0, 0);
        for level in &plan.levels {
            let (inverses, rest) = slots.split_at_mut(plan.size());
            for &row in &plan.order[pivots..][..level.pivots] {
                inverses[row as usize] = L::splat(1.0) / inverses[row as usize];
            }
            for (link, entry) in plan.lower[lower..][..level.lower].iter().zip(&mut rest[lower..]) {
                *entry = *entry * inverses[link.from as usize];
            }
            for update in &plan.updates[updates..][..level.updates] {
                let product = slots[update.lower as usize] * slots[update.upper as usize];
                slots[update.target as usize] -= product;
            }
            (pivots, lower, updates) = (pivots + level.pivots, lower + level.lower, updates + level.updates);
        }
    }

    /// Solves for a probe, and returns the growth in its forward sweep and the size of its answer. The first rises
    /// when pivots go bad, and the second is a lower bound on the condition number. Their product is the risk.
    #[inline(always)]
    pub fn sound(&mut self, a: &System<L>) -> (L, L) {
        let Self { plan, slots, work, .. } = self;
        for (row, (value, &size)) in work.iter_mut().zip(&a.row_sizes).enumerate() {
            *value = size * L::splat(probe(row));
        }
        forward(plan, slots, work);
        let (mut growth, mut response) = (L::splat(1.0), L::splat(0.0));
        for (&value, &size) in work.iter().zip(&a.row_sizes) {
            growth = growth.peak(value / size);
        }
        backward(plan, slots, work);
        for ((&value, &inverse), &column) in work.iter().zip(&*slots).zip(&plan.pivot_columns) {
            response = response.peak(value * inverse * L::splat(invert_power_of_two(a.weights[column as usize])));
        }
        (growth, response)
    }

    /// Factors new values, and returns 1 in each lane where the pivots still serve.
    #[inline(always)]
    pub fn refactor(&mut self, a: &System<L>) -> L {
        self.replay(&a.values);
        let (growth, response) = self.sound(a);
        L::splat(self.alarm).exceeds(growth * response)
    }
}

#[inline(always)]
fn forward<L: Lanes>(plan: &Plan, slots: &[L], y: &mut [L]) {
    for (link, &entry) in plan.lower.iter().zip(&slots[plan.size()..]) {
        let product = entry * y[link.from as usize];
        y[link.to as usize] -= product;
    }
}

/// Leaves in each row its unknown times its pivot.
#[inline(always)]
fn backward<L: Lanes>(plan: &Plan, slots: &[L], y: &mut [L]) {
    let inverses = &slots[..y.len()];
    for (link, &entry) in plan.upper.iter().zip(&slots[plan.size() + plan.lower.len()..]).rev() {
        let product = entry * inverses[link.from as usize] * y[link.from as usize];
        y[link.to as usize] -= product;
    }
}

impl<L: Lanes> Correct<L> for FixedLu<L> {
    #[inline(always)]
    fn correct(&mut self, _: &System<L>, residual: &mut [L], x: &mut [L]) -> Result<usize> {
        forward(&self.plan, &self.slots, residual);
        backward(&self.plan, &self.slots, residual);
        for ((&value, &inverse), &column) in residual.iter().zip(&self.slots).zip(&self.plan.pivot_columns) {
            x[column as usize] += value * inverse;
        }
        Ok(1)
    }
}

impl FixedLu<f64> {
    /// Factors with no pivots yet: the first `refactor` fails.
    pub fn unplanned() -> Self {
        Self::new(Arc::default(), 0.0)
    }

    /// Sets the alarm from values that have just been judged regular.
    pub fn calibrate(&mut self, a: &System<f64>, options: &Options) {
        let (growth, response) = self.sound(a);
        let limit = options.condition_limit();
        self.alarm = (limit / PROBE_MARGIN).max(growth * (RISK_DRIFT * response).min(limit));
    }
}

impl Factors for FixedLu<f64> {
    fn factor(&mut self, a: &System<f64>) -> Result<()> {
        *self = Self::new(Arc::new(Plan::new(markowitz::eliminate(a)?, a.values.len())), 0.0);
        self.replay(&a.values);
        Ok(())
    }

    fn invert(&mut self, _: &System<f64>, vector: &mut [f64], transpose: bool) -> Result<()> {
        let Self { plan, slots, work, .. } = self;
        let (inverses, rest) = slots.split_at(plan.size());
        let (lower, upper) = rest.split_at(plan.lower.len());
        if transpose {
            for (row, &column) in plan.pivot_columns.iter().enumerate() {
                work[row] = vector[column as usize] * inverses[row];
            }
            for (link, entry) in plan.upper.iter().zip(upper) {
                work[link.from as usize] -= entry * inverses[link.from as usize] * work[link.to as usize];
            }
            for (link, entry) in plan.lower.iter().zip(lower).rev() {
                work[link.from as usize] -= entry * work[link.to as usize];
            }
            vector.copy_from_slice(work);
        } else {
            work.copy_from_slice(vector);
            forward(plan, slots, work);
            backward(plan, slots, work);
            for (row, &column) in plan.pivot_columns.iter().enumerate() {
                vector[column as usize] = work[row] * inverses[row];
            }
        }
        Ok(())
    }
}
