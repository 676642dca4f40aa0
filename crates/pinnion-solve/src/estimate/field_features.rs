//! Whether a solution steps over a narrow feature of a function of its fields, such as a latent heat in `c(T)`.
//!
//! Only the answer says where such a feature lies. So segments through the body are halved wherever interval arithmetic
//! lets a subexpression go far beyond its values at their ends. At the peaks that this finds, an equation must hold.
//! In an integral or an output, they must be wide enough for a rule to see.

use pinnion_geometry::{Points, Sampler};
use pinnion_lang::{Binary, Expr, FieldTerm, Interval, Kind, Symbol, Tape, Unary};
use pinnion_problem::norm::mean;
use pinnion_problem::{Problem, Statement};

use super::stand_ins;
use crate::discretise::excess;
use crate::error::Result;
use crate::settings::Settings;
use crate::space::Solution;
use crate::wording::position;

/// So many of the highest and of the lowest values at the corners of a path do not count as usual.
const STRAYS: usize = 2;

/// A point, with the value there of each input of a subexpression.
#[derive(Clone)]
struct End {
    point: Vec<f64>,
    inputs: Vec<f64>,
}

struct Search<'a> {
    tape: Tape,
    inputs: Vec<Expr>,
    problem: &'a Problem,
    solution: &'a Solution,
}

/// A point of a peak, with the share of a path that it stands for, and its part of the subexpression's mean along that.
struct Peak {
    point: Vec<f64>,
    share: f64,
    part: f64,
}

/// What to tell the user, if it does.
pub(crate) fn missed_feature(problem: &Problem, settings: &Settings, solution: &Solution) -> Result<Option<String>> {
    let tuning = &settings.tuning.checks;
    let axes = problem.domain.axes();
    let advice = |text: &str, peaks: &[Peak]| {
        Ok(Some(format!(
            "note: the answer steps over a narrow peak in `{text}`, near {}\n\
             help: widen that peak, or solve for its integral, such as an enthalpy in place of a temperature",
            position(problem, &peaks[0].point)
        )))
    };
    let is_narrow = |peaks: &&Vec<Peak>| peaks.iter().map(|peak| peak.share).sum::<f64>() < tuning.narrow;
    let peaks_of = |expr: &Expr, sampler: &Sampler| peaks(expr, sampler, problem, settings, solution);
    for Statement { residual, integrand, sampler, text, .. } in &problem.statements {
        let integrated = integrand.as_ref().map(|integrand| peaks_of(integrand, sampler)).transpose()?;
        if let Some(peaks) = integrated.iter().flatten().find(is_narrow) {
            return advice(text, peaks);
        }
        for peaks in peaks_of(residual, sampler)?.into_iter().filter(|_| !sampler.has_normal()) {
            let points = as_points(peaks.iter().map(|peak| &peak.point), axes.len());
            let misses = stand_ins::evaluate(problem, solution, &[imbalance(residual, solution)], &points)?.remove(0);
            let vote = |(peak, miss): (&Peak, f64)| if miss > tuning.imbalance { peak.part } else { -peak.part };
            if peaks.iter().zip(misses).map(vote).sum::<f64>() > 0.0 {
                return advice(text, &peaks);
            }
        }
    }
    for output in &problem.outputs {
        for (expr, sampler) in output.reductions.iter().flat_map(|reduction| &reduction.parts) {
            if let Some(peaks) = peaks_of(expr, sampler)?.iter().find(is_narrow) {
                return advice(&output.text, peaks);
            }
        }
    }
    Ok(None)
}

/// Those of each subexpression whose peaks matter at the tolerance.
fn peaks(
    expr: &Expr,
    sampler: &Sampler,
    problem: &Problem,
    settings: &Settings,
    solution: &Solution,
) -> Result<Vec<Vec<Peak>>> {
    let nodes = Expr::nodes(std::slice::from_ref(expr)).into_iter();
    let nodes: Vec<Expr> = nodes.filter(|node| sampler.dimension() > 0 && can_peak(node)).collect();
    if nodes.is_empty() {
        return Ok(Vec::new());
    }
    let points = sampler.draw_evenly(settings.tuning.checks.points, 0);
    let columns = stand_ins::evaluate(problem, solution, &nodes, &points)?;
    let mut found = Vec::new();
    for (node, values) in nodes.into_iter().zip(columns) {
        let (tape, symbols) = Tape::over_own_symbols(&[node]);
        let inputs: Vec<Expr> = symbols.into_iter().map(Expr::symbol).collect();
        let search = Search { tape, inputs, problem, solution };
        let corners = sampler.draw_evenly(settings.tuning.checks.segments + 1, 0);
        let mut peaks = search.peaks(&corners, (&points, &values), settings)?;
        peaks.retain(|peak| sampler.contains(&peak.point));
        found.extend((peaks.iter().map(|peak| peak.part).sum::<f64>() > settings.tolerance).then_some(peaks));
    }
    Ok(found)
}

/// Whether it is a function of the fields' values, and no polynomial in them. A sum or a product can peak where none of
/// its parts does, as `1 − tanh²`.
fn can_peak(node: &Expr) -> bool {
    let is_curved = |own: &Expr| match own.kind() {
        Kind::Symbol(_) | Kind::Unary(Unary::Neg, _) | Kind::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..) => {
            false
        }
        Kind::Binary(Binary::Div, _, divisor) => !divisor.field_terms().is_empty(),
        _ => !own.field_terms().is_empty(),
    };
    let is_value = |symbol: &Symbol| match symbol {
        Symbol::Field(term) => term.derivative.order() == 0,
        other => !matches!(other, Symbol::Normal(_)),
    };
    node.is_trained()
        && node.symbols().iter().all(is_value)
        && node.functions().is_empty()
        && Expr::nodes(std::slice::from_ref(node)).iter().any(is_curved)
}

/// A residual over the sum of its own size and those of its terms with derivatives. With none, the fields that it gives
/// count by their scales.
fn imbalance(residual: &Expr, solution: &Solution) -> Expr {
    let (derivatives, values): (Vec<_>, Vec<_>) =
        residual.field_terms().into_iter().partition(|term| term.derivative.order() > 0);
    let slope = |term: &FieldTerm| residual.partial(&Symbol::Field(term.clone()));
    let of_derivative = |term: &FieldTerm| slope(term) * Expr::symbol(Symbol::Field(term.clone()));
    let is_given = |term: &&FieldTerm| derivatives.is_empty() && !slope(term).field_terms().contains(term);
    let of_values = values.iter().filter(is_given).map(|term| slope(term) * solution.scale(term.field).std);
    let terms: Expr = derivatives.iter().map(of_derivative).chain(of_values).map(|own| own.apply(Unary::Abs)).sum();
    let size = residual.apply(Unary::Abs);
    &size / (&size + terms)
}

fn as_points<'a>(points: impl Iterator<Item = &'a Vec<f64>> + Clone, axes: usize) -> Points {
    Points {
        coordinates: (0..axes).map(|axis| points.clone().map(|point| point[axis]).collect()).collect(),
        normals: Vec::new(),
    }
}

impl Search<'_> {
    fn ends(&self, points: &Points) -> Result<Vec<End>> {
        let columns = stand_ins::evaluate(self.problem, self.solution, &self.inputs, points)?;
        let end =
            |row: usize| End { point: points.point(row), inputs: columns.iter().map(|column| column[row]).collect() };
        Ok((0..points.len()).map(end).collect())
    }

    /// Those between these corners of a path. If there are none, a field may still turn back just within a peak, which no
    /// chord shows. Then they are those of a `sample` of points and values.
    fn peaks(&self, corners: &Points, sample: (&Points, &[f64]), settings: &Settings) -> Result<Vec<Peak>> {
        let tuning = &settings.tuning.checks;
        let ends = self.ends(corners)?;
        let value = |end: &End| self.tape.evaluate(&end.inputs)[0];
        let values: Vec<f64> = ends.iter().map(value).collect();
        // A corner that falls on a peak must not make that look usual.
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        let seen = Interval::spanning(sorted.iter().copied().skip(STRAYS).rev().skip(STRAYS));
        let bound = |[a, b]: &[End; 2]| {
            let ranges: Vec<Interval> =
                a.inputs.iter().zip(&b.inputs).map(|(a, b)| Interval::spanning([*a, *b])).collect();
            self.tape.enclose(&ranges)[0]
        };
        let mut segments: Vec<[End; 2]> = ends.windows(2).map(|pair| [pair[0].clone(), pair[1].clone()]).collect();
        let mut share = 1.0 / segments.len() as f64;
        let mut peaks = Vec::new();
        for _ in 0..tuning.halvings {
            segments.retain(|segment| excess(seen, bound(segment)).is_normal());
            segments.sort_by(|a, b| excess(seen, bound(b)).total_cmp(&excess(seen, bound(a))));
            segments.truncate(4 * tuning.segments);
            if segments.is_empty() {
                break;
            }
            let middle = |[a, b]: &[End; 2]| a.point.iter().zip(&b.point).map(|(a, b)| a.midpoint(*b)).collect();
            let middles: Vec<Vec<f64>> = segments.iter().map(middle).collect();
            let middles = self.ends(&as_points(middles.iter(), corners.coordinates.len()))?;
            for (segment, middle) in std::mem::take(&mut segments).into_iter().zip(middles) {
                let height = excess(seen, Interval::spanning([value(&middle)]));
                if height.is_normal() && 2.0 * height >= excess(seen, bound(&segment)) {
                    peaks.push(Peak { point: middle.point, share, part: share * height });
                } else {
                    let [first, last] = segment;
                    segments.extend([[first, middle.clone()], [middle, last]]);
                }
            }
            share /= 2.0;
        }
        if peaks.is_empty() {
            let share = 1.0 / sample.1.len() as f64;
            let heights = sample.1.iter().map(|&value| excess(seen, Interval::spanning([value]))).enumerate();
            let peak = |(row, height)| Peak { point: sample.0.point(row), share, part: share * height };
            peaks.extend(heights.filter(|own| own.1.is_normal()).map(peak));
        }
        let usual = mean(&values).abs() + peaks.iter().map(|peak| peak.part).sum::<f64>();
        Ok(peaks.into_iter().map(|peak| Peak { part: peak.part / usual, ..peak }).collect())
    }
}
