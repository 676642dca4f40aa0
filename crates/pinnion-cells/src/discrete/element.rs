//! One element: from a state to its part of the residual and of the Jacobian.
//!
//! Every quantity is a column with a value for each quadrature point. Local rows are those of the first cell, then
//! those of the second, then the border's. Values and residuals go through the monomials, so only a Jacobian needs
//! tables of the polynomials.

use std::borrow::Cow;
use std::ops::Range;

use faer::{Mat, MatMut};
use pinnion_cut::{Point, Rule};
use pinnion_lang::{Derivative, Symbol, Tape};
use pinnion_sparse::block::Pattern;

use super::Space;
use super::basis::{Basis, shifted};
use crate::elimination::Elimination;
use crate::failure::{Failure, Result, not_covered};
use crate::kernels::{add_multiple, add_product, add_products, combine, dot, matrix};
use crate::polynomial::Monomials;
use crate::weak::{Element, Form, Input, Site, side_of};

/// The functions that a test or a trial stands for.
#[derive(Clone)]
pub(super) struct Functions {
    /// Their index among the element's tables. A row of the border has none, and the value one.
    pub table: Option<usize>,
    /// Their block of the matrix.
    pub block: usize,
    /// Their local rows.
    rows: Range<usize>,
    /// Their coefficients in a state.
    pub coefficients: Range<usize>,
}

/// A cell, as an element sees it.
pub(super) struct Side<'a> {
    pub basis: &'a Basis,
    shift: Point,
    /// A column for each monomial.
    monomials: Vec<f64>,
}

/// An element's part of the residual.
pub(super) struct LocalResidual {
    pub blocks: Vec<(usize, Range<usize>)>,
    pub values: Vec<f64>,
}

impl LocalResidual {
    pub fn new(evaluation: Evaluation, values: Vec<f64>) -> Result<Self> {
        dot(&values, &values)
            .is_finite()
            .then_some(Self { blocks: evaluation.blocks, values })
            .ok_or(Failure::NotFinite)
    }

    pub fn add_to(&self, pattern: &Pattern, residual: &mut [f64]) {
        for (block, rows) in &self.blocks {
            add_multiple(&mut residual[pattern.rows(*block)], 1.0, &self.values[rows.clone()]);
        }
    }
}

/// An element at a state, with δ solved for.
pub(super) struct Evaluation<'a> {
    form: &'a Form,
    rule: Cow<'a, Rule>,
    monomials: &'a Monomials,
    pub sides: Vec<Side<'a>>,
    /// The blocks of the matrix that it touches, each with its local rows.
    pub blocks: Vec<(usize, Range<usize>)>,
    /// The side and the derivative of each table that the tests and trials need, by sides.
    pub tables: Vec<(usize, &'a Derivative)>,
    pub tests: Vec<Functions>,
    pub trials: Vec<Functions>,
    inputs: Vec<Vec<f64>>,
    /// ∂δ/∂condition, for each component of δ and each condition. An empty column is zero.
    responses: Vec<Vec<f64>>,
}

impl<'a> Evaluation<'a> {
    pub fn new(space: &'a Space, element: &'a Element, state: &[f64], continuation: f64) -> Result<Self> {
        let (rule, sides) = geometry(space, element.site);
        let mut evaluation = Self {
            form: &element.form,
            rule,
            monomials: &space.grid.monomials,
            sides: Vec::new(),
            tables: Vec::new(),
            blocks: Vec::new(),
            tests: Vec::new(),
            trials: Vec::new(),
            inputs: Vec::new(),
            responses: Vec::new(),
        };
        evaluation.lay_out(space, &sides);
        evaluation.read(state, continuation);
        evaluation.correct()?;
        Ok(evaluation)
    }

    pub fn size(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.1.end)
    }

    pub fn weights(&self) -> &[f64] {
        &self.rule.weights
    }

    pub fn normals(&self) -> &[Point] {
        &self.rule.normals
    }

    /// One component of δ at each point.
    pub fn correction(&self, index: usize) -> &[f64] {
        &self.inputs[self.trials.len() + index]
    }

    fn points(&self) -> usize {
        self.rule.weights.len()
    }

    /// The points, where a side sees them.
    pub fn points_from(&self, side: &Side) -> impl Iterator<Item = Point> + use<'_> {
        let shift = side.shift;
        self.rule.points.iter().map(move |&point| shifted(point, shift))
    }

    /// Evaluates the monomials, and finds the rows of the tests and trials.
    fn lay_out(&mut self, space: &'a Space, sides: &[(usize, Point)]) {
        let Form { tests, trials, .. } = self.form;
        for (index, &(cell, shift)) in sides.iter().enumerate() {
            for symbol in tests.iter().chain(trials) {
                if let Symbol::Field(term) = symbol
                    && side_of(term).0 == index
                    && !self.tables.contains(&(index, &term.derivative))
                {
                    self.tables.push((index, &term.derivative));
                }
            }
            let mut side = Side { basis: &space.grid.bases[cell], shift, monomials: Vec::new() };
            side.monomials =
                self.monomials.values(&side.basis.frame, self.points_from(&side), self.monomials.count(space.degree));
            self.sides.push(side);
            self.blocks.push((cell, self.size()..self.size() + space.pattern.rows(cell).len()));
        }
        let border = self.size();
        if tests.iter().chain(trials).any(|symbol| matches!(symbol, Symbol::Unknown(_))) {
            self.blocks.push((space.pattern.blocks() - 1, border..border + space.border().len()));
        }

        let functions = |symbol: &Symbol| {
            let (table, (block, local), coefficients) = match symbol {
                Symbol::Field(term) => {
                    let (side, field) = side_of(term);
                    let table = self.tables.iter().position(|&own| own == (side, &term.derivative));
                    (table, &self.blocks[side], space.part(sides[side].0, field).range.clone())
                }
                Symbol::Unknown(index) => {
                    let row = space.border().start + index;
                    (None, &self.blocks[sides.len()], row..row + 1)
                }
                _ => unreachable!("tests and trials are fields and unknowns"),
            };
            let row = local.start + coefficients.start - space.pattern.rows(*block).start;
            Functions { table, block: *block, rows: row..row + coefficients.len(), coefficients }
        };
        self.tests = tests.iter().map(functions).collect();
        self.trials = trials.iter().map(functions).collect();
    }

    /// Fills the inputs of the tapes, with δ = 0.
    fn read(&mut self, state: &[f64], continuation: f64) {
        let points = self.points();
        let basis = |side: usize| self.sides[side].basis;
        let mut trials = Vec::new();
        for group in self.trials.chunk_by(|a, b| a.rows == b.rows) {
            let coefficients = &state[group[0].coefficients.clone()];
            let Some((side, _)) = self.table_of(&group[0]) else {
                trials.push(vec![coefficients[0]; points]);
                continue;
            };
            let weights = side.basis.in_monomials(coefficients);
            for (_, derivative) in group.iter().filter_map(|trial| self.table_of(trial)) {
                let slope = |own: Cow<[f64]>, axis| self.monomials.differentiated(&side.basis.frame, &own, axis).into();
                trials.push(combine(
                    &side.monomials,
                    &derivative.axes().fold(Cow::Borrowed(&weights[..]), slope),
                    points,
                ));
            }
        }
        let given = |symbol: &Symbol| match *symbol {
            Symbol::Coordinate(axis) => self.rule.points.iter().map(|point| point[axis]).collect(),
            Symbol::Normal(axis) => self.rule.normals.iter().map(|normal| normal[axis]).collect(),
            Symbol::Slot(slot) => match Input::of_slot(slot) {
                Input::Continuation => vec![continuation; points],
                Input::Penalty(side) => self.rule.normals.iter().map(|&normal| basis(side).penalty(normal)).collect(),
                Input::PeakPenalty(side) => vec![basis(side).peak_penalty(); points],
                Input::Correction(_) => vec![0.0; points],
            },
            Symbol::Field(_) | Symbol::Unknown(_) => unreachable!("the trials come first"),
        };
        self.inputs = trials.into_iter().chain(self.form.inputs[self.trials.len()..].iter().map(given)).collect();
    }

    fn table_of(&self, functions: &Functions) -> Option<(&Side<'a>, &'a Derivative)> {
        functions.table.map(|table| (&self.sides[self.tables[table].0], self.tables[table].1))
    }

    fn run(&self, tape: &Tape) -> Vec<Vec<f64>> {
        tape.evaluate_columns(&self.inputs.iter().map(Vec::as_slice).collect::<Vec<_>>(), self.points())
    }

    /// Solves the conditions for δ at each point.
    fn correct(&mut self) -> Result<()> {
        let Form { closure, corrections, conditions, .. } = self.form;
        if *corrections == 0 {
            return Ok(());
        }
        let outputs = self.run(&closure.tape);
        if !outputs.iter().flatten().all(|value| value.is_finite()) {
            return Err(Failure::NotFinite);
        }
        let (misses, slopes) = outputs.split_at(conditions.len());
        let mut elimination = Elimination::new(conditions.len(), *corrections);
        self.responses = vec![Vec::new(); corrections * conditions.len()];
        for (point, place) in self.rule.points.iter().enumerate() {
            let entries = closure.slopes.iter().zip(slopes).map(|(&(row, column), slope)| (row, column, slope[point]));
            if !elimination.run(entries) {
                let place = place.map(|x| x as f32);
                return not_covered(format!("the conditions near {place:?} do not give each field a value or a flux"));
            }
            for (correction, responses) in self.responses.chunks_mut(conditions.len()).enumerate() {
                for ((response, &inverse), miss) in
                    responses.iter_mut().zip(elimination.inverse_row(correction)).zip(misses)
                {
                    if inverse != 0.0 {
                        response.resize(miss.len(), 0.0);
                        response[point] = -inverse;
                        self.inputs[self.trials.len() + correction][point] -= inverse * miss[point];
                    }
                }
            }
        }
        Ok(())
    }

    /// The determinant of the conditions' slopes by δ at each point, with the penalties multiplied by a `factor`. There
    /// are none if some conditions are to spare.
    pub fn determinants(&self, factor: f64) -> Vec<f64> {
        let Form { closure, corrections, conditions, inputs: symbols, .. } = self.form;
        if *corrections == 0 || *corrections != conditions.len() {
            return Vec::new();
        }
        let mut inputs = self.inputs.clone();
        for (column, symbol) in inputs.iter_mut().zip(symbols) {
            if matches!(*symbol, Symbol::Slot(slot) if matches!(Input::of_slot(slot), Input::Penalty(_) | Input::PeakPenalty(_)))
            {
                column.iter_mut().for_each(|penalty| *penalty *= factor);
            }
        }
        let outputs =
            closure.tape.evaluate_columns(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>(), self.points());
        let at = |point: usize| {
            let mut slopes = Mat::<f64>::zeros(*corrections, *corrections);
            closure
                .slopes
                .iter()
                .zip(&outputs[*corrections..])
                .for_each(|(&entry, slope)| slopes[entry] = slope[point]);
            slopes.determinant()
        };
        (0..self.points()).map(at).collect()
    }

    /// The local residual.
    pub fn residual(&self) -> Vec<f64> {
        self.tested(&self.run(&self.form.values))
    }

    fn tested(&self, factors: &[Vec<f64>]) -> Vec<f64> {
        // First against the monomials, which have the same rows.
        let mut residual = vec![0.0; self.size()];
        for (test, factor) in self.tests.iter().zip(factors) {
            let weighted: Vec<f64> =
                factor.iter().zip(self.weights()).map(|(factor, weight)| factor * weight).collect();
            let Some((side, derivative)) = self.table_of(test) else {
                residual[test.rows.start] += weighted.iter().sum::<f64>();
                continue;
            };
            let moments = side.monomials.chunks(self.points()).take(test.rows.len()).map(|own| dot(own, &weighted));
            let slope = |own: Vec<f64>, axis| self.monomials.slopes(&side.basis.frame, &own, 1, axis);
            add_multiple(&mut residual[test.rows.clone()], 1.0, &derivative.axes().fold(moments.collect(), slope));
        }
        let mut is_done = vec![false; residual.len()];
        for test in &self.tests {
            if let Some((side, _)) = self.table_of(test)
                && !std::mem::replace(&mut is_done[test.rows.start], true)
            {
                side.basis.test(&mut residual[test.rows.clone()]);
            }
        }
        residual
    }

    /// The outputs of the form's whole tape.
    pub fn whole(&self) -> Vec<Vec<f64>> {
        self.run(&self.form.whole.tape)
    }

    /// The local residual, and the derivative of each test's factor by each trial. An empty column is zero.
    pub fn slopes(&self) -> (Vec<f64>, Vec<Vec<f64>>) {
        let mut outputs = self.whole();
        let slopes = self.total_slopes(outputs.split_off(self.tests.len() + self.form.conditions.len()));
        (self.tested(&outputs), slopes)
    }

    /// Each table in turn, with a column for each polynomial, and the entries of one table.
    fn tabulate(&self) -> (Vec<f64>, usize) {
        let length = self.sides.first().map_or(0, |side| side.monomials.len());
        let of_side = |tables: &[(usize, &Derivative)]| {
            let (side, derivatives) =
                (&self.sides[tables[0].0], tables.iter().map(|table| table.1).collect::<Vec<_>>());
            side.basis.tables(self.monomials, self.points_from(side), &derivatives, length / self.points())
        };
        (self.tables.chunk_by(|a, b| a.0 == b.0).map(of_side).collect::<Vec<_>>().concat(), length)
    }

    /// The local residual, and its Jacobian by columns.
    pub fn linearise(&self) -> (Vec<f64>, Vec<f64>) {
        let (residual, slopes) = self.slopes();
        let (points, size) = (self.points(), self.size());
        let (tables, length) = self.tabulate();
        let ones = vec![1.0; points];
        let columns = |own: &Functions| {
            own.table.map_or(&ones[..], |table| &tables[table * length..]).chunks(points).take(own.rows.len())
        };
        let mut jacobian = vec![0.0; size * size];
        let is_used = |(_, slopes): &(&Functions, &[Vec<f64>])| slopes.iter().any(|slope| !slope.is_empty());
        let used: Vec<_> = self.tests.iter().zip(slopes.chunks(self.trials.len().max(1))).filter(is_used).collect();
        // The tests of one equation are stacked, so that a single product sums over them and over the points.
        for group in used.chunk_by(|a, b| a.0.rows == b.0.rows) {
            let (rows, height) = (group[0].0.rows.clone(), group.len() * points);
            let mut left = vec![0.0; height * rows.len()];
            let mut right = vec![0.0; height * size];
            for (level, (test, slopes)) in group.iter().enumerate() {
                let band = level * points..(level + 1) * points;
                for (into, column) in left.chunks_mut(height).zip(columns(test)) {
                    add_products(&mut into[band.clone()], self.weights(), column);
                }
                for (trial, slope) in self.trials.iter().zip(*slopes).filter(|(_, slope)| !slope.is_empty()) {
                    for (into, column) in right[trial.rows.start * height..].chunks_mut(height).zip(columns(trial)) {
                        add_products(&mut into[band.clone()], slope, column);
                    }
                }
            }
            let into =
                MatMut::from_column_major_slice_mut(&mut jacobian, size, size).subrows_mut(rows.start, rows.len());
            add_product(into, matrix(&left, height).transpose(), matrix(&right, height));
        }
        (residual, jacobian)
    }

    /// From the partial derivatives to those in which δ follows the trials.
    fn total_slopes(&self, partial: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
        let (tests, trials, conditions) = (self.tests.len(), self.trials.len(), self.form.conditions.len());
        let add = |sum: &mut Vec<f64>, a: &[f64], b: &[f64]| {
            if !a.is_empty() && !b.is_empty() {
                sum.resize(a.len(), 0.0);
                add_products(sum, a, b);
            }
        };
        let mut slopes = vec![Vec::new(); tests * trials];
        let mut of_corrections = vec![Vec::new(); self.form.corrections * trials];
        let mut by_corrections = Vec::new();
        for (&(row, variable), slope) in self.form.whole.slopes.iter().zip(partial) {
            match (row.checked_sub(tests), variable.checked_sub(trials)) {
                _ if slope.iter().all(|&value| value == 0.0) => {}
                (None, None) => slopes[row * trials + variable] = slope,
                (None, Some(correction)) => by_corrections.push((row, correction, slope)),
                (Some(condition), None) => {
                    for (sums, responses) in of_corrections.chunks_mut(trials).zip(self.responses.chunks(conditions)) {
                        add(&mut sums[variable], &responses[condition], &slope);
                    }
                }
                (Some(_), Some(_)) => {}
            }
        }
        for (test, correction, slope) in by_corrections {
            for trial in 0..trials {
                add(&mut slopes[test * trials + trial], &slope, &of_corrections[correction * trials + trial]);
            }
        }
        slopes
    }
}

/// A site's rule, and each of its cells with the shift at which that cell sees the points.
pub(crate) fn geometry(space: &Space, site: Site) -> (Cow<'_, Rule>, Vec<(usize, Point)>) {
    let unshifted = |cell| (cell, [0.0; 3]);
    match site {
        Site::Cell(cell) => (Cow::Borrowed(&space.rules.cells[cell]), vec![unshifted(cell)]),
        Site::Face(index) => {
            let face = &space.grid.mesh.faces()[index];
            let sides = [unshifted(face.cell)].into_iter().chain(face.neighbour.map(|cell| (cell, face.shift)));
            (Cow::Borrowed(&space.rules.faces[index]), sides.collect())
        }
        Site::Segment(ends, cell) => (Cow::Owned(super::rules::along(ends, space.degree)), vec![unshifted(cell)]),
        Site::Point(point, normal, cell) => {
            let rule = Rule { points: vec![point], weights: vec![1.0], normals: vec![normal] };
            (Cow::Owned(rule), cell.map(unshifted).into_iter().collect())
        }
    }
}
