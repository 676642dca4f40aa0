//! The error estimate: from the solutions in the coarse and the rich space to a size, a map and an indicator per cell.
//!
//! The correction e = rich − coarse solves the error equation, and its norm is the error of the coarse solution. The
//! rich one is kept, and its error is a measured multiple of that.
//!
//! With z the solution of F′ᵀz = ∂‖e‖/∂e, ‖e‖ = −Σ F(coarse)·z, and each
//! cell's part of that sum says how much of the error it causes, wherever the error shows (the dual-weighted residual).

use std::ops::Range;

use pinnion_cut::Bounds;
use pinnion_problem::Problem;

use crate::discrete::{Scales, Space};
use crate::failure::{Failure, Result, Stop};
use crate::freedom;
use crate::kernels::{norm, scattered, sum};
use crate::level::Level;
use crate::newton::{Newton, Outcome};
use crate::reading::Reading;
use crate::stability::{self, Mode};
use crate::weak::Condition;
use crate::wording::digits;

/// The rich solution's error over ‖e‖, until two meshes have shown it.
const FIRST_SATURATION: f64 = 2.0;
/// The least and the most that it is then taken to be.
const LEAST_SATURATION: f64 = 0.25;
pub(crate) const MOST_SATURATION: f64 = 30.0;
/// The falls in ‖e‖ after which it may be taken to be below one.
const TELLING_FALL: Range<f64> = 2.0..50.0;
/// The factor on what they show.
pub(crate) const SAFETY: f64 = 2.0;
/// A quantity has settled if the two spaces agree on it to this share.
const SETTLED: f64 = 0.3;
/// A matrix is singular if rounding decides this share of its weakest response.
const SINGULAR: f64 = 0.03;
/// A relative effect below this is rounding.
const NEGLIGIBLE: f64 = 1e-7;
/// An unknown within this many times its noise is zero.
const NOISE: f64 = 1e3;
/// The doubt that more cells or a higher degree may lift.
pub(crate) const UNSETTLED: &str = "the cells do not resolve a mode that the statements hardly restrain";

/// What is known of the error of a solution.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// The relative error of the worst field, unknown or bounded output. It is infinite if there is a `doubt`.
    pub error: f64,
    /// Why the error cannot be told yet, as a clause.
    pub doubt: Option<String>,
    /// The part of `error` that is due to rounding. It grows as cells are refined, and is infinite once it decides a mode.
    pub rounding: f64,
    /// The relative size of the correction in each field, and then in each unknown.
    pub corrections: Vec<f64>,
    /// What each field's error is relative to: its standard deviation, or its natural scale if it is constant.
    pub scales: Vec<f64>,
    /// The root mean square of the correction in each cell, relative to its field's scale, for the worst field.
    pub map: Vec<f64>,
    /// The points and edges at which given values jump. A pressure has no finite norm there, so its error is taken
    /// outside 1% of the body's size around them.
    pub unmeasured: Vec<Bounds>,
    /// How much each cell adds to the error, by the axis along which it is too coarse. Only ratios have a meaning.
    pub indicators: Vec<[f64; 3]>,
    /// One for each output of the problem.
    pub outputs: Vec<Reading>,
    /// How much the weakest mode is amplified: about one over the least eigenvalue.
    pub gain: f64,
    /// By how much a condition to spare is missed, if nothing else is above the tolerance.
    pub(crate) miss: Option<f64>,
}

/// A solution in one space, with its weakest mode.
pub(crate) struct Solved {
    pub state: Vec<f64>,
    pub mode: Mode,
    pub continuation: f64,
}

/// What the mesh before has shown.
pub(crate) struct Earlier<'a> {
    /// Its rich solution, in the present rich space.
    pub state: &'a [f64],
    /// The size of its correction.
    pub correction: f64,
}

pub(crate) struct Estimator<'a> {
    pub problem: &'a Problem,
    pub tolerance: f64,
    pub level: &'a Level,
    pub coarse: &'a Solved,
    /// Newton's method in the rich space, from the coarse solution.
    pub rich: &'a Outcome,
    /// Its weakest mode.
    pub mode: &'a Mode,
    pub is_linear: bool,
    pub earlier: Option<Earlier<'a>>,
    /// Each [`Estimate::miss`] so far.
    pub misses: &'a [f64],
    pub stop: Stop<'a>,
}

impl Estimate {
    /// One with no error in any cell of a space.
    pub(crate) fn empty(space: &Space) -> Self {
        Self {
            error: 0.0,
            doubt: None,
            rounding: 0.0,
            corrections: Vec::new(),
            scales: Vec::new(),
            map: Vec::new(),
            unmeasured: space.model.jumps.clone(),
            indicators: vec![[0.0; 3]; space.model.laws.len()],
            outputs: Vec::new(),
            gain: 1.0,
            miss: None,
        }
    }
}

/// A solution with its weakest mode, unless the statements leave that free.
///
/// A Jacobian that was taken at a distance d from the solution shows no gain above about 1/d. So where the gain comes
/// near that, and the solution may be within the `tolerance`, the Jacobian is taken again.
pub(crate) fn examined(
    problem: &Problem,
    newton: Newton,
    mut outcome: Outcome,
    tolerance: f64,
) -> Result<(Outcome, Mode)> {
    let Newton { space, continuation, device, stop, .. } = newton;
    let mut mode = Mode::weakest(space, &outcome.linearisation, stop)?;
    let distance = Scales::new(space, &outcome.state).error(space, &sum(&outcome.state, -1.0, &outcome.linearised_at));
    if !newton.is_linear && mode.gain * distance > SETTLED * SETTLED && LEAST_SATURATION * distance <= tolerance {
        drop(outcome.linearisation);
        outcome.linearisation = space.linearise(&outcome.state, continuation, device, stop)?.1;
        outcome.flops += outcome.linearisation.flops;
        mode = Mode::weakest(space, &outcome.linearisation, stop)?;
    }
    if mode.rounding < SINGULAR || !freedom::is_free(space, &outcome.linearisation, &mode, stop)? {
        return Ok((outcome, mode));
    }
    let free = freedom::describe(problem, space, &mode);
    Err(Failure::Undetermined(format!("the statements leave something free: {free}")))
}

impl Estimator<'_> {
    pub fn estimate(&self) -> Result<Estimate> {
        let space = &self.level.rich;
        let mode = self.mode;
        let start = space.converted(&self.level.coarse, &self.coarse.state);
        let has_converged = self.rich.slack <= SETTLED * Scales::new(space, &start).error(space, &self.rich.first.1)
            || self.rich.slack <= self.tolerance;
        let correction = if has_converged { sum(&self.rich.state, -1.0, &start) } else { self.rich.first.1.clone() };
        let mut scales = Scales::new(space, &sum(&start, 1.0, &correction));
        let slack = self.rich.slack.max(if has_converged { self.measure_tiny_unknowns(&mut scales)? } else { 0.0 });
        let rounding = match mode.rounding.max(self.coarse.mode.rounding) {
            most if most >= SINGULAR || mode.rounding.is_nan() => f64::INFINITY,
            _ if self.is_linear => mode.rounding,
            // Newton's residuals are not taken with the matrix, so its rounding only slows them.
            _ => mode.rounding.min(slack + f64::EPSILON * mode.gain),
        };
        let size = scales.error(space, &correction);

        let dual = self.rich.linearisation.solve_transposed_roughly(&scales.gradient(space, &correction), self.stop)?;
        let change = |earlier: &Earlier| scales.error(space, &sum(&self.rich.state, -1.0, earlier.state));
        let earlier = self.earlier.as_ref().map(|earlier| (change(earlier), earlier.correction));
        let mut estimate = Estimate {
            error: size * saturation(earlier, size) + slack + rounding,
            unmeasured: space.model.jumps.clone(),
            doubt: None,
            rounding,
            corrections: scales.errors(space, &correction),
            scales: scales.fields.clone(),
            map: map(space, &scales, &correction),
            indicators: self.level.indicators(&self.rich.first.0, &dual),
            outputs: Vec::new(),
            gain: mode.gain,
            miss: None,
        };
        let (in_layers, layers) = space.hidden_layers(&self.rich.state, self.coarse.continuation, &scales)?;
        if has_converged && SAFETY * in_layers > estimate.error {
            let kept = (estimate.error / (SAFETY * in_layers)).powi(2);
            mix(&mut estimate.indicators, kept, &layers);
            estimate.error = SAFETY * in_layers;
        }
        if rounding.is_infinite() {
            let mode = freedom::describe(self.problem, space, mode);
            estimate.doubt = Some(format!(
                "the statements restrain a mode too weakly to tell from rounding: as far as that shows, {mode}"
            ));
        } else if !has_converged || self.coarse.continuation < 1.0 {
            estimate.doubt = Some("Newton's method has not converged on these cells".into());
        } else if !self.has_mode_settled() {
            estimate.doubt = Some(UNSETTLED.into());
            self.add_indicators_of(mode, &mut estimate)?;
        } else if estimate.error <= self.tolerance {
            self.check_multipliers(&scales, SETTLED)?;
            self.check_spare_conditions(&scales, &mut estimate)?;
        } else {
            // A conflict may itself keep the estimate from falling, but a coarse mesh must show it more clearly.
            self.check_multipliers(&scales, SETTLED.powi(4))?;
        }
        if estimate.doubt.is_some() || estimate.error.is_nan() {
            estimate.error = f64::INFINITY;
        }
        Ok(estimate)
    }

    /// Among close eigenvalues, two spaces may agree on the gain by chance, in different modes or with opposite signs.
    /// So their responses to the same load must be alike too.
    fn has_mode_settled(&self) -> bool {
        let Level { coarse, rich, .. } = self.level;
        let change = sum(&self.mode.shape, -1.0, &rich.converted(coarse, &self.coarse.mode.shape));
        has_settled(self.coarse.mode.gain, self.mode.gain, SETTLED) && stability::length(rich, &change) <= 2.0 * SETTLED
    }

    /// Gives its own size to each unknown that counts as zero, though it stands clear of the noise in Newton's steps.
    /// Returns the relative change that more of those steps make in any such unknown.
    fn measure_tiny_unknowns(&self, scales: &mut Scales) -> Result<f64> {
        const STEPS: usize = 4;
        let space = &self.level.rich;
        let values = &self.rich.state[space.border()];
        if scales.unknowns.iter().zip(values).all(|(size, value)| *size <= 2.0 * value.abs()) {
            return Ok(0.0);
        }
        let mut state = self.rich.state.clone();
        let mut step = Vec::new();
        for _ in 0..STEPS {
            let residual = space.residual(&state, self.coarse.continuation, self.stop)?;
            step = self.rich.linearisation.solve(&residual, self.stop)?;
            state = sum(&state, -1.0, &step);
        }
        let mut slack = 0.0_f64;
        for (size, row) in scales.unknowns.iter_mut().zip(space.border()) {
            if state[row].abs() > (NOISE * step[row].abs()).max(f64::EPSILON.powf(1.5) * *size) {
                *size = state[row].abs();
                slack = slack.max((state[row] - self.rich.state[row]).abs() / *size);
            }
        }
        Ok(slack)
    }

    /// Adds the energy of the part of a mode that the coarse space lacks. The correction counts only while it is large.
    fn add_indicators_of(&self, mode: &Mode, estimate: &mut Estimate) -> Result<()> {
        let Level { coarse, rich, .. } = self.level;
        let fine = sum(&mode.shape, -1.0, &rich.converted(coarse, &coarse.converted(rich, &mode.shape)));
        let own = self.level.indicators(&self.rich.linearisation.matrix.multiply(&fine)?, &fine);
        mix(&mut estimate.indicators, f64::from(estimate.error > self.tolerance), &own);
        Ok(())
    }

    /// A multiplier is a source that no statement has, so it must vanish as the space grows.
    fn check_multipliers(&self, scales: &Scales, agreement: f64) -> Result<()> {
        let Level { coarse, rich, .. } = self.level;
        for scalar in &rich.model.scalars {
            let Some(index) = scalar.multiplier else { continue };
            let multiplier = self.rich.state[rich.border()][index];
            if !has_settled(self.coarse.state[coarse.border()][index], multiplier, agreement) {
                continue;
            }
            // Its effect is gauged by the response to the same source, scattered over the cells.
            let mut only = vec![0.0; rich.size()];
            only[rich.border()][index] = multiplier;
            let source = self.rich.linearisation.matrix.multiply(&only)?;
            let mut totals = vec![0.0; scales.fields.len()];
            rich.parts().for_each(|part| totals[part.field] += source[part.range.start].abs() * rich.unit(part));
            let mut load = vec![0.0; rich.size()];
            for (index, part) in rich.parts().enumerate() {
                let density = totals[part.field] / scales.measures[part.field];
                load[part.range.start] = density * rich.unit(part) * (1.0 + scattered(index));
            }
            if scales.error(rich, &self.rich.linearisation.solve(&load, self.stop)?) > NEGLIGIBLE {
                let net: f64 = rich.parts().map(|part| source[part.range.start] * rich.unit(part)).sum();
                return Err(Failure::Undetermined(format!(
                    "{} conflicts with the other statements: they leave a net source or load of {} that has nowhere to go",
                    scalar.label,
                    digits(net.abs(), 2)
                )));
            }
        }
        Ok(())
    }

    /// Counts the worst miss of a condition that was not imposed, among those that the richer space meets no better. Its
    /// cells may only be too coarse, so it is a conflict once they have been refined twice in vain.
    fn check_spare_conditions(&self, scales: &Scales, estimate: &mut Estimate) -> Result<()> {
        let coarse = self.level.coarse.misses(&self.coarse.state, scales)?;
        let has_fallen = |before: f64, now: f64| now < (1.0 - SETTLED) * before;
        let lasting = self.level.rich.misses(&self.rich.state, scales)?.into_iter();
        let lasting = lasting.filter(|(condition, miss)| !has_fallen(coarse[condition].mean(), miss.mean()));
        let Some((condition, miss)) = lasting.max_by(|a, b| a.1.mean().abs().total_cmp(&b.1.mean().abs())) else {
            return Ok(());
        };
        let size = miss.mean();
        estimate.error = estimate.error.max(size);
        if size <= self.tolerance {
            return Ok(());
        }
        if !size.is_finite() || self.misses.iter().nth_back(1).is_some_and(|&before| !has_fallen(before, size)) {
            return Err(Failure::Undetermined(match condition {
                Condition::Stated(index) => {
                    format!("`{}` conflicts with the other statements", self.problem.statements[index].text)
                }
                _ => "a condition inside a field's region needs a jump in the field or in its flux".into(),
            }));
        }
        estimate.miss = Some(size);
        estimate.indicators.fill([0.0; 3]);
        for (cell, part) in miss.faces.iter().flat_map(|(cells, part)| cells.iter().map(move |&cell| (cell, part))) {
            estimate.indicators[cell][..self.level.mesh().dimension()].iter_mut().for_each(|own| *own += part);
        }
        Ok(())
    }
}

/// The rich solution's error over the `size` of its correction. It is above one where a singularity is strong.
///
/// If it is C on this mesh and the one before, the rich solution has changed by C times the fall in the correction.
/// `earlier` is that change, and the correction on that mesh.
pub(crate) fn saturation(earlier: Option<(f64, f64)>, size: f64) -> f64 {
    let Some((change, correction)) = earlier else { return FIRST_SATURATION };
    let measured = change / (correction - size).abs();
    // After a small fall, most of what is left lies where nothing changed. After a large one, it is of another kind.
    let least = if TELLING_FALL.contains(&(correction / size)) { LEAST_SATURATION } else { 1.0 };
    if measured.is_nan() { least } else { (SAFETY * measured).clamp(least, MOST_SATURATION) }
}

/// See [`Estimate::map`].
pub(crate) fn map(space: &Space, scales: &Scales, correction: &[f64]) -> Vec<f64> {
    let mut map = vec![0.0_f64; space.model.laws.len()];
    for part in space.measured_parts() {
        let own = &correction[part.range.clone()];
        map[part.cell] = map[part.cell].max(norm(own) / space.unit(part) / scales.fields[part.field]);
    }
    map
}

/// Scales `indicators` to a sum of `kept`, and adds `others` with a sum of one.
pub(crate) fn mix(indicators: &mut [[f64; 3]], kept: f64, others: &[[f64; 3]]) {
    let total = |values: &[[f64; 3]]| values.as_flattened().iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let share = kept / total(indicators);
    let others_total = total(others);
    for (indicator, other) in indicators.as_flattened_mut().iter_mut().zip(others.as_flattened()) {
        *indicator = *indicator * share + other / others_total;
    }
}

fn has_settled(coarse: f64, rich: f64, agreement: f64) -> bool {
    (coarse - rich).abs() <= agreement * rich.abs()
}
