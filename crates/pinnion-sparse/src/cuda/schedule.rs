//! Packs an elimination into steps whose operations a block's threads can do at once.

use crate::plan::{Link, Plan};

/// The operations in a step.
pub(super) const WIDTH: usize = 128;
/// How many steps ahead the kernel fetches. Programs are padded to a multiple of this, plus this.
pub(super) const LOOK_AHEAD: usize = 4;

/// What is written, then what is read.
pub(super) type Operation = [u32; 4];
const IDLE: Operation = [u32::MAX; 4];

pub(super) struct Schedule {
    pub operations: Vec<Operation>,
    pub steps: usize,
}

/// The kernel keeps each pivot, and each entry of a sweep's vector, at its row instead of its rank. That saves it from
/// looking ranks up.
pub(super) fn device_slot(plan: &Plan, slot: u32) -> u32 {
    plan.pivots.get(slot as usize).map_or(slot, |pivot| pivot.row)
}

impl Schedule {
    /// `[target, lower, upper, pivot]`: `slots[target] -= slots[lower] / slots[pivot] * slots[upper]`.
    pub fn eliminate(plan: &Plan) -> Self {
        let operations = plan.updates.iter().map(|update| {
            let pivot = plan.lower[update.lower as usize - plan.size()].from;
            [update.target, update.lower, update.upper, pivot].map(|slot| device_slot(plan, slot))
        });
        Self::pack(plan.slots(), operations, |operation| operation)
    }

    pub fn forward(plan: &Plan) -> Self {
        Self::sweep(plan, &plan.lower, plan.size())
    }

    pub fn backward(plan: &Plan) -> Self {
        Self::sweep(plan, &plan.upper, plan.upper_start())
    }

    /// `[to, entry, from, _]`: `y[to] -= slots[entry] / slots[from] * y[from]`.
    fn sweep(plan: &Plan, links: &[Link], first_slot: usize) -> Self {
        let entries = links.iter().zip(first_slot as u32..);
        let operations = entries.map(|(link, slot)| [link.to, slot, link.from, 0].map(|slot| device_slot(plan, slot)));
        Self::pack(plan.size(), operations, |[to, _, from, _]| [to, from, from, from])
    }

    /// Puts each operation in the first step with room, after every earlier write to the places that it touches.
    /// Nothing is written once it has been read as a source, so that is the only hazard.
    fn pack(places: usize, operations: impl Iterator<Item = Operation>, touched: fn(Operation) -> [u32; 4]) -> Self {
        let mut ready = vec![0; places];
        let mut packed = Vec::new();
        // For each step: how many operations it has, and a step no later than the first from there on with room.
        let mut steps: Vec<(usize, usize)> = Vec::new();
        for operation in operations {
            let earliest = touched(operation).into_iter().map(|place| ready[place as usize]).max().unwrap_or(0);
            let mut step = earliest;
            while let Some(&(WIDTH, later)) = steps.get(step) {
                step = later;
            }
            if step == steps.len() {
                steps.push((0, step + 1));
                packed.resize(steps.len() * WIDTH, IDLE);
            }
            steps[earliest].1 = step.max(earliest + 1);
            packed[step * WIDTH + steps[step].0] = operation;
            steps[step].0 += 1;
            ready[operation[0] as usize] = step + 1;
        }
        let steps = steps.len().next_multiple_of(LOOK_AHEAD);
        packed.resize((steps + LOOK_AHEAD) * WIDTH, IDLE);
        Self { operations: packed, steps }
    }
}
