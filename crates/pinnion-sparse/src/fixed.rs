//! LU with fixed pivots: a [`Plan`], replayed on new values with no searching and no allocation.

use std::sync::Arc;

use crate::condition::Factors;
use crate::lanes::{Lanes, zeros};
use crate::markowitz;
use crate::plan::{Level, Plan};
use crate::system::{Correct, System, probe};
use crate::{Options, Result};

/// How far the probe may fall short of the condition number, allowing for bad luck.
const PROBE_MARGIN: f64 = 1e4;
/// How far the risk may rise over that of the values that the pivots were chosen for.
const RISK_DRIFT: f64 = 30.0;

/// The factors of a matrix under a plan.
pub(crate) struct FixedLu<L> {
    pub plan: Arc<Plan>,
    /// A risk above this means that the pivots have gone bad, or the matrix may have become singular.
    pub alarm: f64,
    /// The inverted pivots, and L and U with each column divided by its pivot.
    slots: Vec<L>,
    /// The vector in a sweep, by rank.
    y: Vec<L>,
}

impl<L: Lanes> FixedLu<L> {
    pub fn new(plan: Arc<Plan>, alarm: f64) -> Self {
        Self { slots: zeros(plan.slots()), y: zeros(plan.size()), plan, alarm }
    }

    /// Factors new values, and returns 1 in each lane where the pivots still serve.
    #[inline(always)]
    pub fn refactor(&mut self, a: &System<L>) -> L {
        let (growth, response) = self.replay(a);
        L::splat(self.alarm).exceeds(growth * response)
    }

    /// Factors, and solves for a probe on the way. Returns the probe's growth in the forward sweep, which rises when
    /// pivots go bad, and the size of its answer, which bounds the condition number from below. The risk is their
    /// product.
    #[inline(always)]
    pub fn replay(&mut self, a: &System<L>) -> (L, L) {
        let (plan, slots, y) = (&*self.plan, &mut self.slots[..], &mut self.y[..]);
        for (&slot, &value) in plan.entry_slots.iter().zip(&a.values) {
            slots[slot as usize] = value;
        }
        for &slot in &plan.fill_slots {
            slots[slot as usize] = L::splat(0.0);
        }
        y.fill(L::splat(0.0));

        let (mut growth, mut response) = (L::splat(1.0), L::splat(0.0));
        let mut done = Level::default();
        for level in &plan.levels {
            let (inverses, entries) = slots.split_at_mut(y.len());
            let ranks = done.pivots..level.pivots;
            let pivots = plan.pivots[ranks.clone()].iter().zip(&mut inverses[ranks.clone()]);
            for ((pivot, inverse), y) in pivots.zip(&mut y[ranks]) {
                *inverse = L::splat(1.0) / *inverse;
                let row_size = a.row_sizes[pivot.row as usize];
                *y += row_size * L::splat(probe(pivot.row as usize));
                growth = growth.larger(*y * row_size.rough_inverse());
            }
            let span = done.lower..level.lower;
            for (link, entry) in plan.lower[span.clone()].iter().zip(&mut entries[span]) {
                *entry = *entry * inverses[link.from as usize];
                let product = *entry * y[link.from as usize];
                y[link.to as usize] -= product;
            }
            for update in &plan.updates[done.updates..level.updates] {
                let product = slots[update.lower as usize] * slots[update.upper as usize];
                slots[update.target as usize] -= product;
            }
            done = *level;
        }
        let (inverses, upper) = slots.split_at_mut(plan.upper_start());
        let inverses = &inverses[..y.len()];
        for (link, entry) in plan.upper.iter().zip(upper) {
            *entry = *entry * inverses[link.from as usize];
            let product = *entry * y[link.from as usize];
            y[link.to as usize] -= product;
        }
        for (column, unknown) in self.unknowns() {
            response = response.peak(unknown * L::splat(a.weights[column].rough_inverse()));
        }
        (growth, response)
    }

    /// Takes `b` through L and U. The answer is in [`unknowns`](Self::unknowns).
    #[inline(always)]
    fn sweep(&mut self, b: &[L]) {
        let (plan, y) = (&*self.plan, &mut self.y[..]);
        for (y, pivot) in y.iter_mut().zip(&plan.pivots) {
            *y = b[pivot.row as usize];
        }
        for (links, start) in [(&plan.lower, plan.size()), (&plan.upper, plan.upper_start())] {
            for (link, &entry) in links.iter().zip(&self.slots[start..]) {
                let product = entry * y[link.from as usize];
                y[link.to as usize] -= product;
            }
        }
    }

    /// Each unknown of the last sweep, with its column.
    #[inline(always)]
    fn unknowns(&self) -> impl Iterator<Item = (usize, L)> {
        let pivots = self.plan.pivots.iter().zip(&self.slots);
        pivots.zip(&self.y).map(
            #[inline(always)]
            |((pivot, &inverse), &y)| (pivot.column as usize, y * inverse),
        )
    }
}

impl<L: Lanes> Correct<L> for FixedLu<L> {
    #[inline(always)]
    fn correct(&mut self, _: &System<L>, residual: &mut [L], x: &mut [L]) -> Result<usize> {
        self.sweep(residual);
        for (column, correction) in self.unknowns() {
            x[column] += correction;
        }
        Ok(1)
    }

    #[inline(always)]
    fn begin(&mut self, _: &System<L>, b: &[L], _: &mut [L], x: &mut [L]) -> Result<usize> {
        self.sweep(b);
        for (column, unknown) in self.unknowns() {
            x[column] = unknown;
        }
        Ok(1)
    }
}

impl FixedLu<f64> {
    /// Factors with no pivots yet.
    pub fn unplanned() -> Self {
        Self::new(Arc::default(), 0.0)
    }

    /// Sets the alarm from values that have just been judged regular.
    pub fn calibrate(&mut self, a: &System<f64>, options: &Options) {
        let (growth, response) = self.replay(a);
        let limit = options.condition_limit();
        self.alarm = (limit / PROBE_MARGIN).max(growth * (RISK_DRIFT * response).min(limit));
    }

    fn invert_transpose(&mut self, vector: &mut [f64]) {
        let Self { plan, slots, y, .. } = self;
        for ((y, pivot), inverse) in y.iter_mut().zip(&plan.pivots).zip(&*slots) {
            *y = vector[pivot.column as usize] * inverse;
        }
        let links = plan.lower.iter().chain(&plan.upper);
        for (link, entry) in links.rev().zip(slots.iter().rev()) {
            y[link.from as usize] -= entry * y[link.to as usize];
        }
        plan.pivots.iter().zip(y).for_each(|(pivot, y)| vector[pivot.row as usize] = *y);
    }
}

impl Factors for FixedLu<f64> {
    fn factor(&mut self, a: &System<f64>) -> Result<()> {
        *self = Self::new(Arc::new(Plan::new(markowitz::eliminate(a)?, a.values.len())), 0.0);
        self.replay(a);
        Ok(())
    }

    fn invert(&mut self, _: &System<f64>, vector: &mut [f64], transpose: bool) -> Result<()> {
        if transpose {
            self.invert_transpose(vector);
        } else {
            self.sweep(vector);
            self.unknowns().for_each(|(column, unknown)| vector[column] = unknown);
        }
        Ok(())
    }
}
