//! What may lie between the nodes of a sweep: in the data before anything is solved, and afterwards in the residual and
//! in the gain of the weakest mode.

use pinnion_lang::{Expr, Interval, Symbol};
use pinnion_problem::Statement;
use pinnion_problem::norm::worst;

use crate::discretise::{CollocationProblem, Features, data_of};
use crate::error::Result;
use crate::estimate::sensitivity;
use crate::space::{Nodes, Solution, tabulate};
use crate::tuning;

/// Data that varies by less than this share of its size is constant.
const ROUNDING: f64 = 1e-12;

/// Values of the parameters at which a sweep may be wrong.
pub(super) struct Suspect {
    pub parameters: Vec<f64>,
    /// The share of the range in which it is about as bad.
    pub share: f64,
}

/// The panel, if any, in which these nodes would step over something in the data.
pub(super) fn unresolved(collocation: &CollocationProblem, nodes: &Nodes) -> Option<usize> {
    let problem = collocation.problem;
    let tuning = &collocation.tuning().sweep;
    let parameter = Symbol::Coordinate(nodes.axis);
    let of_statement = |Statement { residual, integrand, loads, sampler, .. }: &Statement| {
        let parts = [residual].into_iter().chain(integrand).chain(loads.iter().map(|load| &load.strength));
        let is_stated = |node: &Expr| !problem.mapping.as_ref().is_some_and(|mapping| mapping.is_own(node));
        let mut data = parts.flat_map(data_of).filter(is_stated).filter(|node| node.symbols().contains(&parameter));
        data.find_map(|node| {
            let mut points = sampler.draw_evenly(tuning.survey, 0);
            Features::find(&node, sampler, &problem.domain).append_to(&mut points);
            let at = |value: f64| node.substitute(|own| (*own == parameter).then(|| value.into()));
            let terms = nodes.cardinals().into_iter().enumerate().map(|(own, weight)| weight * at(nodes.value(own)));
            let columns = tabulate(&[node.clone(), &node - terms.sum::<Expr>()], &points);
            let range = Interval::spanning(columns[0].iter().copied());
            let rounding = ROUNDING * range.high.abs().max(range.low.abs());
            let allowed = (tuning.missed * (range.high - range.low)).max(rounding);
            let row = columns[1].iter().position(|miss| miss.abs() > allowed)?;
            Some(nodes.panel_at(points.coordinates[nodes.axis][row]))
        })
    };
    problem.statements.iter().find_map(of_statement)
}

/// Along the parameter of this `axis`. Residuals are taken by their median over neighbouring values of it, since those
/// of cells are large at some points whatever the parameters.
pub(super) fn suspect(collocation: &CollocationProblem, sweep: &Solution, axis: usize) -> Result<Option<Suspect>> {
    let problem = collocation.problem;
    let axes = problem.domain.axes();
    let tuning = &collocation.tuning().sweep;
    let mut found: Option<(f64, Suspect)> = None;
    for statement in problem.statements.iter().filter(|own| own.integrand.is_none()) {
        let points = statement.sampler.draw_evenly(tuning.survey, 0);
        let size =
            sensitivity(&statement.residual, |field| sweep.scale(field), |own| (axes[own].high - axes[own].low).into());
        let residuals = sweep.evaluate(axes, &[&statement.residual / size], &points)?.remove(0);
        let mut rows: Vec<usize> = (0..points.len()).filter(|&row| residuals[row].is_finite()).collect();
        rows.sort_by(|&a, &b| points.coordinates[axis][a].total_cmp(&points.coordinates[axis][b]));
        let median = |window: &mut [usize]| {
            window.sort_by(|&a, &b| residuals[a].abs().total_cmp(&residuals[b].abs()));
            window[window.len() / 2]
        };
        let medians: Vec<usize> = rows.chunks_mut(tuning.window).map(median).collect();
        let largest = worst(medians.iter().map(|&row| residuals[row].abs()));
        let is_worse = found.as_ref().is_none_or(|(before, _)| largest > *before);
        let Some(&row) = medians.iter().find(|&&row| is_worse && residuals[row].abs() == largest) else { continue };
        let alike = medians.iter().filter(|&&row| residuals[row].abs() >= tuning.alike * largest).count();
        let parameters = points.point(row).split_off(problem.own_axes());
        found = Some((largest, Suspect { parameters, share: alike as f64 / medians.len() as f64 }));
    }
    Ok(found.map(|(_, suspect)| suspect))
}

/// The peaks of the gain along one parameter. A faint load shows in no residual, and at a resonance may still rule the answer.
pub(super) struct Resonances<'a> {
    pub tuning: &'a tuning::Sweep,
    /// Values of the parameter in order, each with its gain.
    pub samples: Vec<(f64, f64)>,
}

impl Resonances<'_> {
    /// The middle of a gap beside a peak that is not resolved, and that gap's share of the range.
    pub fn next(&self) -> Option<(f64, f64)> {
        let Self { tuning, samples } = self;
        let (last, range) = (samples.len().checked_sub(1)?, samples.last()?.0 - samples[0].0);
        let beside_peak = |index: usize| {
            let (before, after) = (samples[index.saturating_sub(1)], samples[last.min(index + 1)]);
            let (value, gain) = samples[index];
            let nearest = samples[index.saturating_sub(1).min(last.saturating_sub(2))..].iter().take(3);
            let is_sharp = nearest.into_iter().any(|other| gain > tuning.level * other.1);
            let other = if value - before.0 > after.0 - value { before.0 } else { after.0 };
            let share = (value - other).abs() / range;
            let is_peak = gain >= before.1 && gain >= after.1;
            (is_peak && is_sharp && share > tuning.narrowest).then_some((value.midpoint(other), share))
        };
        (0..samples.len()).find_map(beside_peak)
    }

    pub fn add(&mut self, value: f64, gain: f64) {
        if let Err(index) = self.samples.binary_search_by(|sample| sample.0.total_cmp(&value)) {
            self.samples.insert(index, (value, gain));
        }
    }
}
