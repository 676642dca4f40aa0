//! One step of Levenberg-Marquardt with geodesic acceleration.

use super::knob;
use super::objective::Objective;
use crate::Result;
use crate::vector::{dot, moved, product};

/// The fraction of a step over which the residuals' curvature along it is measured.
const PROBE: f64 = 0.1;

/// Times that the damping is raised before a step is given up.
const MAX_TRIES: usize = 12;

/// Relative to the trace of the normal matrix. Any less is lost in its rounding.
const LEAST_DAMPING: f64 = 1e-17;

#[derive(Clone, Debug)]
pub(super) struct Levenberg {
    pub damping: f64,
    /// How much of the damping each parameter gets. Empty for all alike.
    pub stiffness: Vec<f64>,
}

/// What a step left behind.
pub(super) struct Step {
    /// Of each row, unweighted.
    pub residuals: Vec<f64>,
    /// The new loss over the old one.
    pub ratio: f64,
}

struct Trial {
    parameters: Vec<f64>,
    residuals: Vec<f64>,
    loss: f64,
}

impl Levenberg {
    pub fn new() -> Self {
        Self { damping: knob("lambda", 1e-3), stiffness: Vec::new() }
    }

    /// Moves the objective's parameters, unless no move lowers the loss.
    pub fn step(&mut self, objective: &mut Objective) -> Result<Step> {
        let (linear, weights) = objective.linearise()?;
        let squared_weights = product(&weights, &weights);
        let loss_of = |residuals: &[f64]| dot(&product(residuals, residuals), &squared_weights);
        let (start, loss) = (objective.piece.parameters.clone(), loss_of(&linear.residuals));
        let trace: f64 = linear.diagonal.iter().sum();
        self.stiffness.resize(start.len(), 1.0);

        for _ in 0..if loss > 0.0 && (loss + trace).is_finite() { MAX_TRIES } else { 0 } {
            self.damping = self.damping.max(LEAST_DAMPING * trace).min(1e3 * trace);
            let damping: Vec<f64> = self.stiffness.iter().zip(&linear.diagonal).map(|(stiffness, d)| stiffness * self.damping * (d * start.len() as f64 / trace + 1e-3).powf(if *stiffness == 1.0 && self.stiffness[0] == 1.0 { knob("marq", 0.0) } else { 0.0 })).collect();
            if !objective.backend.factor(&damping)? {
                self.damping *= 4.0;
                continue;
            }
            // Both are negated: the path is `start - α·velocity - α²/2·acceleration`.
            let velocity = objective.backend.solve(&linear.gradient)?;
            let ahead = objective.residuals(&moved(&start, -PROBE, &velocity))?;
            let behind = objective.residuals(&moved(&start, PROBE, &velocity))?;
            let bend = |row: usize| (ahead[row] - 2.0 * linear.residuals[row] + behind[row]) / (PROBE * PROBE);
            let cotangent: Vec<f64> = (0..weights.len()).map(|row| squared_weights[row] * bend(row)).collect();
            let pull = objective.backend.pullback(&objective.points.loaded, &start, &cotangent)?;
            let acceleration = objective.backend.solve(&pull)?;
            let promised = dot(&velocity, &linear.gradient) + dot(&product(&velocity, &velocity), &damping);

            let mut best: Option<Trial> = None;
            let mut full_gain = 0.0;
            for length in [1.0, 0.5, 0.25] {
                let parameters = moved(&moved(&start, -length, &velocity), -0.5 * length * length, &acceleration);
                let residuals = objective.residuals(&parameters)?;
                let mut trial = Trial { loss: loss_of(&residuals), parameters, residuals };
                if length == 1.0 && self.stiffness[0] == 1.0 {
                    let (mut at, mut at_residuals) = (trial.parameters.clone(), trial.residuals.clone());
                    let mut memory: Vec<(Vec<f64>, Vec<f64>, Vec<f64>)> = Vec::new();
                    let mut last: Option<(Vec<f64>, Vec<f64>, Vec<f64>)> = None;
                    let mut strikes = 0;
                    for _ in 0..knob("chord", 6.0) as usize {
                        if !trial.loss.is_finite() || loss - trial.loss > knob("chordgain", 0.75) * promised { break; }
                        let pull = objective.backend.pullback(&objective.points.loaded, if knob("fresh", 0.0) > 0.0 { &at } else { &start }, &product(&squared_weights, &at_residuals))?;
                        let pull = moved(&pull, 1.0, &product(&damping, &moved(&at, -1.0, &start)));
                        let correction = objective.backend.solve(&pull)?;
                        let plain = moved(&at, -1.0, &correction);
                        let mut next = plain.clone();
                        if knob("anderson", 1.0) > 0.0 {
                            if let Some((p, c, n)) = &last {
                                let (mut dp, mut dc, mut dn) = (moved(&pull, -1.0, p), moved(&correction, -1.0, c), moved(&plain, -1.0, n));
                                for (p, c, n) in &memory {
                                    let f = dot(&dp, c) / dot(p, c);
                                    (dp, dc, dn) = (moved(&dp, -f, p), moved(&dc, -f, c), moved(&dn, -f, n));
                                }
                                if dot(&dp, &dc) > 0.0 { memory.push((dp, dc, dn)); }
                            }
                            for (p, c, n) in &memory { next = moved(&next, -dot(&pull, c) / dot(p, c), n); }
                            last = Some((pull, correction, plain));
                        }
                        at = next;
                        at_residuals = objective.residuals(&at)?;
                        let next_loss = loss_of(&at_residuals);
                        if next_loss < trial.loss { trial = Trial { loss: next_loss, parameters: at.clone(), residuals: at_residuals.clone() } } else { strikes += 1; if strikes > knob("strikes", 1.0) as usize || !next_loss.is_finite() { break } }
                    }
                }
                if length == 1.0 {
                    full_gain = (loss - trial.loss) / promised;
                }
                if trial.loss < best.as_ref().map_or(loss, |best| best.loss) {
                    best = Some(trial);
                } else if best.is_some() {
                    break;
                }
                if full_gain > 0.5 {
                    break;
                }
            }
            let Some(best) = best else {
                self.damping *= 4.0;
                continue;
            };
            self.damping *= if full_gain > 0.75 {
                knob("down2", 0.5)
            } else if full_gain > 0.25 {
                knob("down", 0.5)
            } else {
                knob("up", 2.0)
            };
            objective.piece.parameters = best.parameters;
            return Ok(Step { residuals: best.residuals, ratio: best.loss / loss });
        }
        Ok(Step { residuals: linear.residuals, ratio: 1.0 })
    }
}
