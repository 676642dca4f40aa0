//! One statement at some nodes of a grid.

use pinnion_lang::{Expr, Symbol, Tape};

use crate::grid::{Grid, Stencil};

/// A field or a derivative of one, at each node of a law.
pub(crate) struct Term {
    pub field: usize,
    pub order_in_time: usize,
    pub stencils: Vec<Stencil>,
}

/// The instants that are solved for together, and the fields at them.
pub(crate) struct Stages {
    pub times: Vec<f64>,
    pub fields: usize,
    /// For each order of derivative in time, a value for each node, field and instant, the last varying fastest.
    pub values: Vec<Vec<f64>>,
}

/// What is computed of a law has a value for each of its nodes and each instant, the latter varying faster.
pub(crate) struct Law {
    /// For each node, the index of the node and field whose row it fills.
    pub rows: Vec<usize>,
    pub terms: Vec<Term>,
    /// The tapes' inputs before the terms: a coordinate at each node, or `None` for time.
    coordinates: Vec<Option<Vec<f64>>>,
    residual: Tape,
    slopes: Tape,
}

impl Law {
    /// `seats` are pairs of the node at which the residual is taken and the row that it fills.
    pub fn new(residual: &Expr, grid: &Grid, time: Option<usize>, seats: Vec<(usize, usize)>) -> Self {
        let (nodes, rows): (Vec<usize>, Vec<usize>) = seats.into_iter().unzip();
        let (mut coordinates, mut terms, mut slopes) = (Vec::new(), Vec::new(), Vec::new());
        let symbols: Vec<Symbol> = residual.symbols().into_iter().collect();
        for symbol in &symbols {
            match symbol {
                Symbol::Coordinate(axis) => {
                    coordinates.push(nodes.iter().map(|&node| grid.coordinate(node, *axis)).collect());
                }
                Symbol::Field(term) => {
                    let order_along = |axis| term.derivative.order_along(axis);
                    let stencils = nodes.iter().map(|&node| grid.derivative(node, order_along)).collect();
                    terms.push(Term { field: term.field, order_in_time: time.map_or(0, order_along), stencils });
                    slopes.push(residual.partial(symbol));
                }
                _ => unreachable!("a plan leaves only coordinates and fields"),
            }
        }
        let residual = Tape::compile(&symbols, std::slice::from_ref(residual));
        Self { rows, terms, coordinates, residual, slopes: Tape::compile(&symbols, &slopes) }
    }

    pub fn residuals(&self, stages: &Stages) -> Vec<f64> {
        self.run(&self.residual, stages).remove(0)
    }

    /// The residual's derivative by each term.
    pub fn slopes(&self, stages: &Stages) -> Vec<Vec<f64>> {
        self.run(&self.slopes, stages)
    }

    fn run(&self, tape: &Tape, stages: &Stages) -> Vec<Vec<f64>> {
        let instants = stages.times.len();
        let coordinates = self.coordinates.iter().map(|column| match column {
            Some(column) => column.iter().flat_map(|&x| std::iter::repeat_n(x, instants)).collect(),
            None => stages.times.repeat(self.rows.len()),
        });
        let columns: Vec<Vec<f64>> = coordinates.chain(self.terms.iter().map(|term| term.values(stages))).collect();
        tape.evaluate_columns(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), self.rows.len() * instants)
    }
}

impl Term {
    fn values(&self, stages: &Stages) -> Vec<f64> {
        let instants = stages.times.len();
        let at = |node: usize| &stages.values[self.order_in_time][(node * stages.fields + self.field) * instants..];
        let mut values = vec![0.0; self.stencils.len() * instants];
        for (sums, stencil) in values.chunks_exact_mut(instants).zip(&self.stencils) {
            let middle = at(stencil[stencil.len() / 2].0);
            if stencil.len() == 1 {
                sums.copy_from_slice(&middle[..instants]);
                continue;
            }
            // A derivative's weights sum to zero. With differences, a field's level costs no digits.
            for &(node, weight) in stencil {
                for ((sum, value), middle) in sums.iter_mut().zip(at(node)).zip(middle) {
                    *sum += weight * (value - middle);
                }
            }
        }
        values
    }
}
