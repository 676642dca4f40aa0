//! From the polynomial of a step to plain data, and from that to the values of the nonlocal terms.

use super::{Jets, Slab, Stepper};
use crate::kernels::add_multiple;
use crate::march::radau::mix;
use crate::march::slots::Recalled;
use crate::march::system::System;
use crate::march::trajectory::Step;
use crate::weak::parity;

impl Stepper<'_> {
    /// A step of a trajectory with so many `fields`, from its Legendre coefficients. Its tiling is still to be set.
    pub fn step(&self, slab: &Slab, polynomial: &[f64], fields: usize) -> Step {
        self.step_of_powers(slab, &mix(self.radau.to_powers.as_ref(), polynomial), fields)
    }

    /// The same from a state for each power of z, which runs from −1 to 1 over the step.
    fn step_of_powers(&self, slab: &Slab, by_power: &[f64], fields: usize) -> Step {
        let System { layout, space, .. } = &self.system;
        let (in_cells, border) = layout.pieces.split_at(layout.pieces.partition_point(|piece| piece.cell.is_some()));
        let mut in_cells = in_cells.iter().peekable();
        let mut ends = Vec::new();
        let mut weights = Vec::new();
        for cell in 0..space.as_ref().map_or(1, |space| space.grid.mesh.cells().len()) {
            for field in 0..fields {
                let piece = in_cells.next_if(|own| own.cell == Some(cell) && own.field == field);
                let piece = piece
                    .or_else(|| border.iter().find(|own| own.field == field && field < self.reduction.orders.len()));
                for power in 0..by_power.len() / layout.size() {
                    let own = piece.map_or(&[][..], |piece| &by_power[power * layout.size()..][piece.rows.clone()]);
                    let least = usize::from(power == 0 && piece.is_some());
                    let own = &own[..own.iter().rposition(|&value| value != 0.0).map_or(least, |last| last + 1)];
                    match space.as_ref().filter(|_| piece.is_some_and(|piece| piece.cell.is_some())) {
                        Some(space) => weights.extend(space.grid.bases[cell].in_monomials(own)),
                        None => weights.extend(own),
                    }
                    ends.push(weights.len() as u32);
                }
            }
        }
        weights.shrink_to_fit();
        Step { from: slab.start, start: slab.start, length: slab.length, tiling: 0, ends, weights, errors: Vec::new() }
    }

    /// The nonlocal terms at these stages. For a Jacobian they come with their gains at a `rate`.
    pub(super) fn recall(&self, slab: &Slab, jets: &Jets, rate: Option<f64>) -> Recalled {
        let Some(memory) = &self.memory else { return Recalled::default() };
        let trial = self.remembered(slab, jets);
        memory.borrow_mut().recall(trial, &slab.times(&self.radau), &self.system.sites, rate)
    }

    /// Each term at each stage, at its first site. There are none unless they may throw a switch.
    pub(super) fn recall_for_switches(&self, slab: &Slab, jets: &Jets) -> Vec<Vec<f64>> {
        let values = if self.switches.reads_past() { self.recall(slab, jets, None).values } else { Vec::new() };
        values.iter().map(|stages| stages.iter().map(|sites| sites[0]).collect()).collect()
    }

    pub(super) fn remember(&self, slab: &Slab, jets: &Jets) {
        if let Some(memory) = &self.memory {
            memory.borrow_mut().keep(self.remembered(slab, jets));
        }
    }

    /// A field of order m is the integral of the polynomial of its derivative of order m − 1, which unlike its own starts
    /// at the right rates. That is built from the highest rates, since values over a short step differ in too few digits.
    fn remembered(&self, slab: &Slab, jets: &Jets) -> Step {
        let size = self.system.size();
        let highest = self.state.len();
        let mut all = vec![0.0; (self.method.stages + highest) * size];
        for (order, rates) in jets.iter().enumerate().take(highest + 1).skip(1) {
            let changes = mix((&self.radau.integrals * faer::Scale(slab.length)).as_ref(), rates);
            let polynomial = self.polynomial_of_changes(&changes, &self.state[order - 1]);
            let integral = |rates: Vec<f64>, start: &Vec<f64>| {
                let mut by_power = [&start[..], &vec![0.0; rates.len()]].concat();
                for (power, rate) in (1..).zip(rates.chunks(size)) {
                    let factor = slab.length / 2.0 / power as f64;
                    add_multiple(&mut by_power[power * size..], factor, rate);
                    add_multiple(&mut by_power, -parity(power) * factor, rate);
                }
                by_power
            };
            let by_power =
                self.state[..order - 1].iter().rev().fold(mix(self.radau.to_powers.as_ref(), &polynomial), integral);
            for piece in self.system.layout.pieces.iter().filter(|piece| piece.order.max(1) == order) {
                for (to, from) in all.chunks_mut(size).zip(by_power.chunks(size)) {
                    to[piece.rows.clone()].copy_from_slice(&from[piece.rows.clone()]);
                }
            }
        }
        self.step_of_powers(slab, &all, self.reduction.orders.len())
    }
}
