//! The stages of one step: from a state to the states at the stages, by the simplified Newton method.
//!
//! The unknown Z is what the stages add to the Taylor polynomial of the state, so the derivative of order k at the stages
//! is the polynomial's plus (W/h)ᵏZ. No order in time needs unknowns of its own.

use super::{Jets, NOISE, Slab, Stepper};
use crate::failure::{Failure, Result, Stop};
use crate::kernels::{add_multiple, scattered, sum};
use crate::march::anderson::Anderson;
use crate::march::radau::mix;
use crate::march::shifted::Factors;
use crate::march::sizes::{Yardstick, worst_ratio};

/// The most iterations with one Jacobian, and the most after which it is used again, with exact factors and with a
/// single one.
const ITERATIONS: usize = 20;
const FEW_ITERATIONS: [usize; 2] = [4, 7];
/// An iteration ends if so many steps have not halved its correction.
const PATIENCE: usize = 4;
/// The most steps for which a Jacobian on cells is used.
const AGE: usize = 16;
/// Exact factors of a linear problem take one iteration if their length is this close, and several otherwise. So they serve
/// for only so many steps of another length.
const CLOSE: f64 = 1e-4;
const MISMATCHED: usize = 4;
/// The most Jacobians for a state whose constraints are not yet met.
const PERSISTENCE: usize = 30;

impl Stepper<'_> {
    /// The stages of a step, unless Newton's method fails.
    pub fn attempt(&mut self, slab: &Slab, yardstick: &Yardstick, stop: Stop) -> Result<Option<Jets>> {
        let guess = self.guess(slab, yardstick);
        let is_off = self.factors.as_ref().is_some_and(|factors| factors.mismatch(slab.length) > CLOSE);
        self.mismatched = if is_off && self.is_linear && self.method.is_exact { self.mismatched + 1 } else { 0 };
        let fits = self.mismatched <= MISMATCHED && self.factors.as_ref().is_some_and(|own| own.fit(slab.length));
        let is_stale = self.age >= if self.system.space.is_some() { AGE } else { 1 };
        let is_renewed = !fits || (is_stale && !self.is_linear);
        let is_plain = guess.iter().all(|&value| value == 0.0);
        if is_stale {
            self.contraction = None;
            self.age = 0;
        }
        let mut run = |guess: Vec<f64>, renews: bool| {
            let ready = if renews { self.linearise(slab, &guess, stop) } else { Ok(()) };
            unless_lost(ready.and_then(|()| self.iterate(slab, guess, yardstick, stop)))
        };
        let zero = vec![0.0; guess.len()];
        match run(guess, is_renewed)? {
            None if !(is_renewed && is_plain) => run(zero, true),
            jets => Ok(jets),
        }
    }

    /// Newton's method with a new Jacobian at each iterate, which is halved while a statement has no value.
    pub(super) fn search(&mut self, slab: &Slab, yardstick: &Yardstick, stop: Stop) -> Result<Jets> {
        let mut good = vec![0.0; self.system.size() * self.method.stages];
        let mut step = good.clone();
        // A first guess of zero is often singular.
        for stage in step.chunks_mut(self.system.size()) {
            let free =
                self.system.layout.pieces.iter().filter(|own| own.order == 0 && self.state[0][own.rows.start] == 0.0);
            free.for_each(|piece| stage[piece.rows.start] = piece.unit);
        }
        for _ in 0..PERSISTENCE {
            let trial = sum(&good, 1.0, &step);
            let correction =
                self.linearise(slab, &trial, stop).and_then(|()| self.correction(slab, &self.jets(slab, &trial)));
            let Some(correction) = unless_lost(correction.map(Some))? else {
                step.iter_mut().for_each(|value| *value /= 2.0);
                continue;
            };
            if let Some(jets) = unless_lost(self.iterate(slab, trial.clone(), yardstick, stop))? {
                return Ok(jets);
            }
            good = trial;
            step = correction;
        }
        Err(Failure::Diverged)
    }

    /// Continues the last step by its Taylor series, as far as the terms shrink.
    fn guess(&self, slab: &Slab, yardstick: &Yardstick) -> Vec<f64> {
        let layout = &self.system.layout;
        let mut guess = vec![0.0; layout.size() * self.method.stages];
        let mut factor = 1.0;
        let mut largest = f64::INFINITY;
        for (derivative, order) in self.trend.iter().zip(1..) {
            factor *= slab.length / f64::from(order);
            let norms = layout.norms(derivative, &[factor * factor]);
            let size = worst_ratio(&norms, yardstick.peaks.iter().zip(&yardstick.floors).map(|(a, b)| a.max(*b)));
            if size > largest {
                break;
            }
            largest = if order == 1 { 2.0 * size } else { size };
            for (stage, node) in guess.chunks_mut(layout.size()).zip(&self.radau.nodes) {
                // Rounding in the trend would swamp the derivatives of a field of higher order.
                for rows in layout.pieces.iter().filter(|piece| piece.order < 2).map(|piece| piece.rows.clone()) {
                    add_multiple(&mut stage[rows.clone()], factor * node.powi(order), &derivative[rows]);
                }
            }
        }
        guess
    }

    fn jets(&self, slab: &Slab, unknown: &[f64]) -> Jets {
        let mut jets = vec![unknown.to_vec()];
        let slopes = &self.radau.slopes * faer::Scale(slab.length.recip());
        (0..self.state.len()).for_each(|order| jets.push(mix(slopes.as_ref(), &jets[order])));
        for (order, jet) in jets.iter_mut().enumerate() {
            for (stage, node) in jet.chunks_mut(self.system.size()).zip(&self.radau.nodes) {
                let mut factor = 1.0;
                for (derivative, power) in self.state[order..].iter().zip(1..) {
                    add_multiple(stage, factor, derivative);
                    factor *= node * slab.length / f64::from(power);
                }
            }
        }
        jets
    }

    /// Evaluates the Jacobians in the middle of a step, and factors them.
    fn linearise(&mut self, slab: &Slab, unknown: &[f64], stop: Stop) -> Result<()> {
        let bytes = Factors::bytes(&self.system, self.doubled.as_ref(), &self.radau)
            + (self.state.len() + 1) * self.system.pattern.bytes();
        if bytes > self.method.memory {
            return Err(Failure::Exhausted(format!("{} weights would take {} MiB", self.system.size(), bytes >> 20)));
        }
        self.factors = None;
        if !self.is_linear || self.jacobians.is_empty() {
            let middle = self.method.stages / 2;
            let jets = self.jets(slab, unknown);
            let recalled = self.recall(slab, &jets, Some(self.radau.rate(slab.length)));
            let jets = self.stage(&jets, middle);
            self.jacobians = self.system.jacobians(self.instants(
                slab,
                &slab.times(&self.radau)[middle..=middle],
                &jets,
                &recalled,
            ))?;
            self.age = 0;
        }
        self.factors = Some(Factors::new(
            &self.system,
            self.doubled.as_ref(),
            &self.jacobians,
            &self.radau,
            slab.length,
            &self.method.device,
            stop,
        )?);
        self.is_unexamined = true;
        self.mismatched = 0;
        self.contraction = None;
        Ok(())
    }

    /// What one iteration adds to the unknown.
    fn correction(&self, slab: &Slab, jets: &Jets) -> Result<Vec<f64>> {
        let times = slab.times(&self.radau);
        let recalled = self.recall(slab, jets, None);
        let mut residuals = self.system.residual(self.instants(slab, &times, jets, &recalled))?;
        if self.system.has_storage() {
            let times = [&[slab.start][..], &times].concat();
            let states = [[&self.state[0][..], &jets[0]].concat()];
            let stored = self.system.storage(self.instants(slab, &times, &states, &recalled))?;
            let (before, stages) = stored.split_at(self.system.size());
            let gains = sum(stages, -1.0, &before.repeat(self.method.stages));
            add_multiple(&mut residuals, slab.length.recip(), &mix(self.radau.slopes.as_ref(), &gains));
        }
        residuals.iter_mut().for_each(|value| *value = -*value);
        self.factors.as_ref().expect("it was linearised").solve(
            &self.radau,
            &self.system.pattern,
            slab.length,
            &residuals,
        )
    }

    /// How much a correction changes when the last bits of the stages do.
    fn measure_noise(&mut self, slab: &Slab, jets: &Jets, correction: &[f64]) -> Result<()> {
        let shake = |(index, value): (usize, &f64)| value * (1.0 + 2.0 * f64::EPSILON * scattered(index));
        let shaken: Jets = jets.iter().map(|jet| jet.iter().enumerate().map(shake).collect()).collect();
        let change = sum(&self.correction(slab, &shaken)?, -1.0, correction);
        let norms = |states| self.system.layout.norms(states, &self.radau.weights);
        self.noise = sum(&norms(&change), f64::EPSILON, &norms(&jets[0]));
        Ok(())
    }

    fn iterate(
        &mut self,
        slab: &Slab,
        mut unknown: Vec<f64>,
        yardstick: &Yardstick,
        stop: Stop,
    ) -> Result<Option<Jets>> {
        let mismatch = self.factors.as_ref().map_or(0.0, |factors| factors.mismatch(slab.length));
        let known = self
            .contraction
            .filter(|_| self.is_linear && self.method.is_exact)
            .map(|rate| rate + self.state.len() as f64 * mismatch);
        // Under a memory the Jacobian is inexact however short the step, and what that leaves in a rate or an integral
        // grows with time.
        let has_inertia = self.reduction.has_integral() || (self.memory.is_some() && self.state.len() > 1);
        let slack = self.method.slack * if has_inertia { slab.length / self.reduction.duration() } else { 1.0 };
        let mut jets = self.jets(slab, &unknown);
        let mut history: Vec<Vec<f64>> = Vec::new();
        let mut anderson = None;
        for iteration in 0..ITERATIONS {
            if stop() {
                return Err(Failure::Stopped);
            }
            let correction = match self.correction(slab, &jets) {
                // An iterate that has run away may make the conditions on a face singular.
                Err(Failure::NotCovered(_)) if iteration > 0 => break,
                outcome => outcome?,
            };
            if iteration == 1 && self.contraction.is_none() {
                self.measure_noise(slab, &jets, &correction)?;
            }
            let layout = &self.system.layout;
            let sizes = layout.sizes(&sum(&jets[0], 1.0, &correction), &self.radau.weights);
            let scales = yardstick.scales(&self.reduction.problem.fields, &sizes).into_iter().zip(&self.noise);
            let allowed: Vec<f64> = scales.map(|(scale, noise)| (slack * scale).max(NOISE * noise)).collect();
            history.push(layout.norms(&correction, &self.radau.weights));
            let size_at = |iteration: usize| worst_ratio(&history[iteration], allowed.iter().copied());
            let size = size_at(iteration);
            // The first correction of a nonlinear problem is mostly that of its linear part, so it flatters the rate.
            let measured = iteration.checked_sub(1).map(|before| size / size_at(before).max(f64::MIN_POSITIVE));
            let rate = match (measured, known) {
                (Some(rate), _) if self.is_linear && self.method.is_exact => rate,
                (Some(rate), _) => rate.max(0.1 / if self.method.is_exact { iteration as f64 } else { 1.0 }),
                (None, known) => known.unwrap_or(1.0),
            };
            let is_measured = measured.is_some() || self.contraction.is_some();
            let has_converged = is_measured && (size <= 1.0 || (rate < 1.0 && size * rate / (1.0 - rate) <= 1.0));
            if !has_converged && iteration >= PATIENCE && !(..size_at(iteration - PATIENCE) / 2.0).contains(&size) {
                break;
            }
            unknown = match iteration == 0 || size <= 1.0 {
                true => sum(&unknown, 1.0, &correction),
                false => {
                    let begin = || Anderson::new(layout.row_weights(&allowed).repeat(self.method.stages));
                    anderson.get_or_insert_with(begin).next(&unknown, &correction)
                }
            };
            jets = self.jets(slab, &unknown);
            if has_converged {
                self.contraction = measured.or(self.contraction);
                self.iterations = iteration + 1;
                if iteration >= FEW_ITERATIONS[usize::from(!self.method.is_exact)] && !self.is_linear {
                    self.age = AGE;
                }
                return Ok(Some(jets));
            }
        }
        Ok(None)
    }

    /// By how much the next step may be longer, before Newton's method is likely to fail.
    pub fn headroom(&self) -> f64 {
        (0.7 * ITERATIONS as f64 / self.iterations as f64).powi(2).max(0.8)
    }
}

/// A statement without a value and a singular matrix only mean that a step is too long.
fn unless_lost<T>(outcome: Result<Option<T>>) -> Result<Option<T>> {
    match outcome {
        Err(Failure::NotFinite | Failure::Singular) => Ok(None),
        outcome => outcome,
    }
}
