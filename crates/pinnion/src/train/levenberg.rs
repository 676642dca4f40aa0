//! One step of Levenberg-Marquardt that follows the curve of the valley.
//!
//! A network's loss has long, bent valleys, which a straight step soon leaves. Geodesic acceleration bends the step to
//! second order, and chord iterations then pull its end back to the valley's floor. Both reuse the factorisation, so
//! they cost passes over the points and no product of the Jacobian with itself.

use super::anderson::Anderson;
use super::knob;
use super::objective::Objective;
use crate::Result;
use crate::vector::{dot, moved, product};

const FIRST_DAMPING: f64 = 1e-3;

/// Relative to the trace of the normal matrix. Any less is lost in its rounding.
const LEAST_DAMPING: f64 = 1e-17;

/// Times that the damping is raised before a step is given up.
const MAX_TRIES: usize = 12;

/// The fraction of a step over which the residuals' curvature along it is measured.
const PROBE: f64 = 0.1;

const MAX_CHORDS: usize = 8;

/// A step that gains this share of what the linear model promised is not worth improving.
const GOOD_GAIN: f64 = 0.5;

#[derive(Clone, Debug)]
pub(super) struct Levenberg {
    pub damping: f64,
    /// How much of the damping each parameter gets. Those past its end get all of it.
    pub stiffness: Vec<f64>,
}

/// What a step left behind.
pub(super) struct Step {
    /// Of each row, unweighted.
    pub residuals: Vec<f64>,
    /// The new loss over the old one.
    pub ratio: f64,
}

#[derive(Clone)]
struct Trial {
    parameters: Vec<f64>,
    residuals: Vec<f64>,
    loss: f64,
}

/// A search from one point, with the normal equations there factored.
struct Search<'a, 'b> {
    objective: &'a mut Objective<'b>,
    start: &'a Trial,
    squared_weights: &'a [f64],
    damping: Vec<f64>,
}

impl Levenberg {
    pub fn new() -> Self {
        Self { damping: FIRST_DAMPING, stiffness: Vec::new() }
    }

    /// Moves the objective's parameters, unless no move lowers the loss.
    pub fn step(&mut self, objective: &mut Objective) -> Result<Step> {
        let (linear, weights) = objective.linearise()?;
        let squared_weights = product(&weights, &weights);
        let start = Trial::new(objective.piece.parameters.clone(), linear.residuals, &squared_weights);
        let trace: f64 = linear.diagonal.iter().sum();
        let can_move = start.loss > 0.0 && trace > 0.0 && (start.loss + trace).is_finite();
        for _ in (0..MAX_TRIES).filter(|_| can_move) {
            self.damping = self.damping.clamp(knob("floor", LEAST_DAMPING) * trace, 1e3 * trace);
            let stiffness = self.stiffness.iter().chain(std::iter::repeat(&1.0)).take(start.parameters.len());
            let damping: Vec<f64> = stiffness.map(|stiffness| stiffness * self.damping).collect();
            if objective.backend.factor(&damping)? {
                let mut search = Search { objective, start: &start, squared_weights: &squared_weights, damping };
                let (best, gain) = search.descend(&linear.gradient)?;
                if best.loss < start.loss {
                    self.damping *= match gain {
                        0.75.. => knob("down2", 0.25),
                        0.25.. => knob("down", 0.6),
                        _ => 2.0,
                    };
                    objective.piece.parameters = best.parameters;
                    return Ok(Step { residuals: best.residuals, ratio: best.loss / start.loss });
                }
            }
            self.damping *= 4.0;
        }
        self.damping = self.damping.min(FIRST_DAMPING);
        Ok(Step { residuals: start.residuals, ratio: 1.0 })
    }
}

impl Trial {
    fn new(parameters: Vec<f64>, residuals: Vec<f64>, squared_weights: &[f64]) -> Self {
        let loss = dot(&product(&residuals, &residuals), squared_weights);
        Self { parameters, residuals, loss: if loss.is_nan() { f64::INFINITY } else { loss } }
    }
}

impl Search<'_, '_> {
    fn trial(&mut self, parameters: Vec<f64>) -> Result<Trial> {
        let residuals = self.objective.residuals(&parameters)?;
        Ok(Trial::new(parameters, residuals, self.squared_weights))
    }

    /// `Jᵀ W² rows`, with the Jacobian of the start.
    fn pullback(&mut self, rows: &[f64]) -> Result<Vec<f64>> {
        let Objective { backend, points, .. } = self.objective;
        Ok(backend.pullback(&points.loaded, &self.start.parameters, &product(self.squared_weights, rows))?)
    }

    /// The best point found, and the share of its promise that the full step kept.
    fn descend(&mut self, gradient: &[f64]) -> Result<(Trial, f64)> {
        let start = self.start;
        // Both are negated: the path is `start - α·velocity - α²/2·acceleration`.
        let velocity = self.objective.backend.solve(gradient)?;
        let acceleration = self.acceleration(&velocity)?;
        let along =
            |alpha: f64| moved(&moved(&start.parameters, -alpha, &velocity), -0.5 * alpha * alpha, &acceleration);
        let promised = dot(&velocity, gradient) + dot(&product(&velocity, &velocity), &self.damping);

        let good_loss = start.loss - knob("chordgain", GOOD_GAIN) * promised;
        let full = self.trial(along(1.0))?;
        let mut best = self.return_to_valley(full, good_loss)?;
        let gain = (start.loss - best.loss) / promised;
        for alpha in [0.5, 0.25].into_iter().filter(|_| gain < GOOD_GAIN) {
            let shorter = self.trial(along(alpha))?;
            if shorter.loss < best.loss {
                best = shorter;
            } else if best.loss < start.loss {
                break;
            }
        }
        Ok((best, gain))
    }

    fn acceleration(&mut self, velocity: &[f64]) -> Result<Vec<f64>> {
        let ahead = self.objective.residuals(&moved(&self.start.parameters, -PROBE, velocity))?;
        let behind = self.objective.residuals(&moved(&self.start.parameters, PROBE, velocity))?;
        let bend = |(row, here): (usize, &f64)| (ahead[row] - 2.0 * here + behind[row]) / (PROBE * PROBE);
        let pull = self.pullback(&self.start.residuals.iter().enumerate().map(bend).collect::<Vec<_>>())?;
        Ok(self.objective.backend.solve(&pull)?)
    }

    /// Seeks the step `δ` with `Jᵀ W² r(start + δ) + λδ = 0`, which the plain step solves only for a linear `r`.
    fn return_to_valley(&mut self, mut current: Trial, good_loss: f64) -> Result<Trial> {
        let (mut best, mut mixer, mut setbacks) = (current.clone(), Anderson::default(), 0);
        for _ in 0..knob("chord", MAX_CHORDS as f64) as usize {
            if best.loss <= good_loss || current.loss.is_infinite() || setbacks == 2 {
                break;
            }
            let stretch = product(&self.damping, &moved(&current.parameters, -1.0, &self.start.parameters));
            let imbalance = moved(&self.pullback(&current.residuals)?, 1.0, &stretch);
            let correction = self.objective.backend.solve(&imbalance)?;
            current = self.trial(mixer.next(&current.parameters, imbalance, correction))?;
            if current.loss < best.loss {
                best = current.clone();
            } else {
                setbacks += 1;
            }
        }
        Ok(best)
    }
}
