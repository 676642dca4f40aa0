//! The discrete equations: a row for each node, field and instant.

use pinnion_lang::Expr;

use crate::grid::Grid;
use crate::law::{Law, Stages};
use crate::plan::Wall;

/// The instants that are solved for together. The unknowns are the changes of the fields since `start`.
pub(crate) struct Step<'a> {
    pub times: Vec<f64>,
    /// The matrix, by rows, that takes the changes at all instants to the rates at all instants.
    pub rate: Vec<f64>,
    /// For each order of derivative in time, a value for each node and field.
    pub start: &'a [Vec<f64>],
}

impl<'a> Step<'a> {
    /// A single instant, with no derivative in time.
    pub fn steady(start: &'a [Vec<f64>; 1]) -> Self {
        Self { times: vec![0.0], rate: Vec::new(), start }
    }

    /// The rates of quantities that make these changes, one quantity after another.
    fn rates(&self, changes: &[f64]) -> Vec<f64> {
        let instants = self.times.len();
        let mut rates = Vec::with_capacity(changes.len());
        for changes in changes.chunks_exact(instants) {
            let rows = self.rate.chunks_exact(instants);
            rates.extend(rows.map(|row| row.iter().zip(changes).map(|(weight, change)| weight * change).sum::<f64>()));
        }
        rates
    }

    fn shifted(&self, values: &[f64], sign: f64, order: usize) -> Vec<f64> {
        let mut values = values.to_vec();
        for (values, start) in values.chunks_exact_mut(self.times.len()).zip(&self.start[order]) {
            values.iter_mut().for_each(|value| *value += sign * start);
        }
        values
    }
}

pub(crate) struct System {
    pub fields: usize,
    pub order_in_time: usize,
    laws: Vec<Law>,
}

impl System {
    pub fn new(grid: &Grid, time: Option<usize>, equations: &[Expr], walls: &[Wall]) -> Self {
        let fields = equations.len();
        let mut filled = vec![false; grid.len() * fields];
        let mut law = |residual: &Expr, seats: &mut dyn Iterator<Item = (usize, usize)>| {
            let vacant = seats.filter(|&(_, row)| !std::mem::replace(&mut filled[row], true));
            Law::new(residual, grid, time, vacant.collect())
        };
        let mut laws = Vec::new();
        for &Wall { face, seat, field, depth, ref residual } in walls {
            let line = grid.lines.iter().position(|line| line.axis == face.axis).expect("walls end the grid's lines");
            let (last, stride) = (grid.lines[line].nodes.len() - 1, grid.stride(line));
            let (end, seated) = (if face.high { last } else { 0 }, if seat.high { last - depth } else { depth });
            let seat = |node| (node, (node - end * stride + seated * stride) * fields + field);
            laws.push(law(residual, &mut (0..grid.len()).filter(|&node| grid.index(node, line) == end).map(seat)));
        }
        for (field, equation) in equations.iter().enumerate() {
            laws.push(law(equation, &mut (0..grid.len()).map(|node| (node, node * fields + field))));
        }
        let order_in_time = laws.iter().flat_map(|law| &law.terms).map(|term| term.order_in_time).max().unwrap_or(0);
        Self { fields, order_in_time, laws }
    }

    pub fn stages(&self, step: &Step, changes: &[f64]) -> Stages {
        let mut values = vec![step.shifted(changes, 1.0, 0)];
        for order in 0..self.order_in_time {
            let changes = if order == 0 { changes } else { &step.shifted(&values[order], -1.0, order) };
            values.push(step.rates(changes));
        }
        Stages { times: step.times.clone(), fields: self.fields, values }
    }

    pub fn residuals(&self, step: &Step, changes: &[f64]) -> Vec<f64> {
        let (stages, instants) = (self.stages(step, changes), step.times.len());
        let mut residuals = vec![0.0; changes.len()];
        for law in &self.laws {
            for (row, values) in law.rows.iter().zip(law.residuals(&stages).chunks_exact(instants)) {
                residuals[row * instants..][..instants].copy_from_slice(values);
            }
        }
        residuals
    }

    /// Gives `add` the row, column and value of each part of the Jacobian, always in the same order.
    pub fn jacobian(&self, step: &Step, changes: &[f64], mut add: impl FnMut(usize, usize, f64)) {
        let (stages, instants) = (self.stages(step, changes), step.times.len());
        // The powers of the rate matrix, by columns.
        let mut powers = vec![(0..instants * instants).map(|i| f64::from(i % (instants + 1) == 0)).collect::<Vec<_>>()];
        (0..self.order_in_time).for_each(|order| powers.push(step.rates(&powers[order])));

        for law in &self.laws {
            for (term, slopes) in law.terms.iter().zip(law.slopes(&stages)) {
                let power = &powers[term.order_in_time];
                for ((row, stencil), slopes) in law.rows.iter().zip(&term.stencils).zip(slopes.chunks_exact(instants)) {
                    for (instant, slope) in slopes.iter().enumerate() {
                        for other in if term.order_in_time == 0 { instant..instant + 1 } else { 0..instants } {
                            let factor = slope * power[other * instants + instant];
                            for &(node, weight) in stencil {
                                let column = (node * self.fields + term.field) * instants + other;
                                add(row * instants + instant, column, factor * weight);
                            }
                        }
                    }
                }
            }
        }
    }
}
