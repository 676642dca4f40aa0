//! Expressions of a statement at points, where they may read a field elsewhere, as a delay or an integral does.
//!
//! A solution on cells keeps no values for the stand-ins of such terms, so they are read from its fields.

use pinnion_geometry::Points;
use pinnion_lang::{Expr, Symbol, Tape};
use pinnion_problem::{Inner, Nodes, Nonlocal, Path, Problem, Rule, Sample};

use crate::error::Result;
use crate::space::Solution;

/// An integral has at least so many panels, with so many nodes in each. So many integrals are taken at once.
const PANELS: usize = 16;
const ORDER: usize = 8;
const BATCH: usize = 256;

/// A column for each expression.
pub(super) fn evaluate(
    problem: &Problem,
    solution: &Solution,
    exprs: &[Expr],
    points: &Points,
) -> Result<Vec<Vec<f64>>> {
    match problem.nonlocal.is_empty() {
        true => solution.evaluate(problem.domain.axes(), exprs, points),
        false => Reader { problem, solution, points, nodes: &Nodes::default() }.columns(exprs, &[]),
    }
}

struct Reader<'a> {
    problem: &'a Problem,
    solution: &'a Solution,
    points: &'a Points,
    /// Within an integral, one for each point.
    nodes: &'a Nodes,
}

impl Reader<'_> {
    /// Within a term, with a column for each of its `samples` so far.
    fn columns(&self, exprs: &[Expr], samples: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
        let column = |symbol: Symbol| {
            let stands_for = |own: &&Nonlocal| matches!(&symbol, Symbol::Field(term) if term.field == own.field && term.derivative.order() == 0);
            match (Inner::of(&symbol), self.problem.nonlocal.iter().find(stands_for)) {
                (Some(Inner::Sample(index)), _) => Ok(samples[index].clone()),
                (Some(inner), _) => Ok(self.nodes.column(inner).to_vec()),
                (_, Some(term)) => term.path.as_ref().map_or_else(|| self.term(term), |path| self.integral(term, path)),
                _ => self.local(symbol, self.points),
            }
        };
        let (tape, symbols) = Tape::over_own_symbols(exprs);
        let columns = symbols.into_iter().map(column).collect::<Result<Vec<_>>>()?;
        Ok(tape.evaluate_columns(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), self.points.len()))
    }

    fn integral(&self, term: &Nonlocal, path: &Path) -> Result<Vec<f64>> {
        let limits = self.columns(&[&path.bounds[..], &path.breaks].concat(), &[])?;
        let rule = Rule { panels: path.rule.panels.max(PANELS), ..path.rule };
        let mut sums = vec![0.0; self.points.len()];
        for first in (0..sums.len()).step_by(BATCH) {
            let (mut nodes, mut rows) = (Nodes::default(), Vec::new());
            for row in (first..sums.len()).take(BATCH) {
                let breaks = limits[2..].iter().map(|own| own[row]);
                rule.add_nodes([limits[0][row], limits[1][row]], breaks, ORDER, &mut nodes);
                rows.resize(nodes.weights.len(), row);
            }
            let values = Reader { points: &self.points.select(&rows), nodes: &nodes, ..*self }.term(term)?;
            for ((row, weight), value) in rows.into_iter().zip(&nodes.weights).zip(values) {
                sums[row] += weight * value;
            }
        }
        Ok(sums)
    }

    fn term(&self, Nonlocal { value, samples, .. }: &Nonlocal) -> Result<Vec<f64>> {
        let mut read = Vec::new();
        for Sample { term, at } in samples {
            let mut coordinates = self.columns(at, &read)?;
            for (column, axis) in coordinates.iter_mut().zip(self.problem.domain.axes()) {
                column.iter_mut().for_each(|x| *x = Sample::nearest(axis, *x));
            }
            read.push(self.local(Symbol::Field(term.clone()), &Points { coordinates, normals: Vec::new() })?);
        }
        Ok(self.columns(std::slice::from_ref(value), &read)?.remove(0))
    }

    fn local(&self, symbol: Symbol, points: &Points) -> Result<Vec<f64>> {
        Ok(self.solution.evaluate(self.problem.domain.axes(), &[Expr::symbol(symbol)], points)?.remove(0))
    }
}
