//! Assembly on a GPU: from the slopes of the weak form at the quadrature points to a matrix that stays there.
//!
//! The host runs the tapes and makes the residual, which is O(n) work at a point for n polynomials. The GPU tabulates
//! the polynomials and multiplies the tables, which is O(n²).

#![expect(unsafe_code, reason = "launches kernels")]

use pinnion_device::{Batch, Buffer, DeviceRepr, Gpu, Kernel, TILE, View};
use pinnion_sparse::block::cuda::Matrix;
use rayon::prelude::*;

use super::Space;
use super::element::{Evaluation, Functions, LocalResidual, geometry};
use crate::device::SOURCE;
use crate::failure::{Failure, Result, Stop};
use crate::kernels::dot;
use crate::weak::Element;

/// The bytes of the tables of one launch. Within these bounds they take as many as the matrix.
const TABLE_BYTES: [usize; 2] = [1 << 20, 1 << 29];

/// Mirrors `Table` in cuda.cuh.
#[repr(C)]
struct Table {
    numbers: u64,
    weights: View,
    monomials: View,
    values: View,
    axes: usize,
    points: usize,
}

/// Mirrors `Term`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Term {
    tests: View,
    trials: View,
    weights: u64,
    points: usize,
}

/// Mirrors `Sum`.
#[repr(C)]
struct Sum {
    entries: View,
    terms: u64,
    term_count: usize,
    rows: usize,
    columns: usize,
}

// SAFETY: plain numbers in C's layout.
unsafe impl DeviceRepr for Table {}
// SAFETY: as above.
unsafe impl DeviceRepr for Term {}
// SAFETY: as above.
unsafe impl DeviceRepr for Sum {}

/// What the host makes of one element.
struct Local {
    residual: LocalResidual,
    points: usize,
    /// For each side its frame and its points, and then the weights of each term.
    numbers: Vec<f64>,
    /// The cell of each, where its frame starts among the numbers, and its `Table::axes`.
    tables: Vec<(usize, usize, usize)>,
    /// The tests and trials of each, and where its weights start.
    terms: Vec<(Functions, Functions, usize)>,
}

/// One assembly.
struct Assembly<'a> {
    space: &'a Space,
    matrix: Matrix,
    /// The polynomials in each table.
    count: usize,
    /// A `Monomial` for each.
    monomials: Buffer<usize>,
    /// For each cell, `Table::weights`.
    weights: Buffer<f64>,
    /// The table of the border's rows.
    one: Buffer<f64>,
}

impl Space {
    /// About the most that assembly holds on a GPU beside the matrix: the bases, the tables, and as much for their terms.
    pub(super) fn bytes_to_assemble(&self) -> usize {
        self.model.laws.len() * self.grid.monomials.count(self.degree).pow(2) * size_of::<f64>()
            + 2 * self.table_budget()
    }

    fn table_budget(&self) -> usize {
        self.pattern.bytes().clamp(TABLE_BYTES[0], TABLE_BYTES[1])
    }

    /// The residual and the Jacobian.
    pub(super) fn assemble_on(
        &self,
        gpu: &Gpu,
        state: &[f64],
        continuation: f64,
        stop: Stop,
    ) -> Result<(Vec<f64>, Matrix)> {
        let assembly = Assembly::new(self, gpu)?;
        let budget = self.table_budget();
        let mut residual = vec![0.0; self.size()];
        let mut rest = &self.active_elements()[..];
        while !rest.is_empty() {
            if stop() {
                return Err(Failure::Stopped);
            }
            let mut bytes = 0;
            let fits = |element: &&&Element| {
                bytes += assembly.table_bytes(element);
                bytes <= budget
            };
            let batch = rest.split_off(..rest.iter().take_while(fits).count().max(1)).expect("they were counted");
            let evaluate = |element: &&Element| Local::new(Evaluation::new(self, element, state, continuation)?);
            let locals = batch.par_iter().map(evaluate).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
            locals.iter().for_each(|local| local.residual.add_to(&self.pattern, &mut residual));
            assembly.add(&locals)?;
        }
        Ok((residual, assembly.matrix))
    }
}

impl Local {
    fn new(evaluation: Evaluation) -> Result<Self> {
        let (residual, slopes) = evaluation.slopes();
        let mut numbers = Vec::new();
        let mut starts = Vec::new();
        for side in &evaluation.sides {
            starts.push(numbers.len());
            numbers.extend(side.basis.frame.matrix.as_flattened());
            numbers.extend(evaluation.points_from(side).flat_map(|point| side.basis.frame.local(point)));
        }
        let tables = evaluation.tables.iter().map(|&(side, derivative)| {
            (evaluation.blocks[side].0, starts[side], derivative.axes().fold(0, |digits, axis| 4 * digits + axis + 1))
        });
        let pairs = evaluation.tests.iter().flat_map(|test| evaluation.trials.iter().map(move |trial| (test, trial)));
        let mut terms = Vec::new();
        for ((test, trial), slope) in pairs.zip(&slopes).filter(|(_, slope)| !slope.is_empty()) {
            terms.push((test.clone(), trial.clone(), numbers.len()));
            numbers.extend(slope.iter().zip(evaluation.weights()).map(|(slope, weight)| slope * weight));
        }
        if !dot(&numbers, &numbers).is_finite() {
            return Err(Failure::NotFinite);
        }
        let (points, tables) = (evaluation.weights().len(), tables.collect());
        Ok(Self { residual: LocalResidual::new(evaluation, residual)?, points, numbers, tables, terms })
    }
}

impl<'a> Assembly<'a> {
    fn new(space: &'a Space, gpu: &Gpu) -> Result<Self> {
        let (monomials, count) = (&space.grid.monomials, space.grid.monomials.count(space.degree));
        let described = monomials.exponents().iter().zip(monomials.lower());
        let described = described.map(|(powers, lower)| [*powers, lower.map(|index| index.unwrap_or(0))]);
        let mut weights = vec![0.0; space.model.laws.len() * count * count];
        weights.par_chunks_mut(count * count).enumerate().for_each(|(cell, weights)| {
            faer::MatMut::from_row_major_slice_mut(weights, count, count)
                .copy_from(space.grid.bases[cell].weights(count));
        });
        Ok(Self {
            space,
            matrix: Matrix::zeros(gpu, &space.pattern)?,
            count,
            monomials: gpu.upload(&described.flatten().flatten().collect::<Vec<_>>())?,
            weights: gpu.upload(&weights)?,
            one: gpu.upload(&[1.0])?,
        })
    }

    /// About what an element's tables take, each with its monomials.
    fn table_bytes(&self, element: &Element) -> usize {
        let points = geometry(self.space, element.site).0.weights.len();
        2 * element.form.tests.len().max(element.form.trials.len()) * points * self.count * size_of::<f64>()
    }

    fn add(&self, locals: &[Local]) -> Result<()> {
        let (gpu, count) = (self.matrix.gpu(), self.count);
        let numbers = gpu.upload(&locals.iter().map(|local| &local.numbers[..]).collect::<Vec<_>>().concat())?;
        let scratch =
            gpu.zeros::<f64>(locals.iter().map(|local| 2 * local.tables.len() * local.points * count).sum())?;
        let mut tables = Vec::new();
        let mut terms = Vec::new();
        let (mut first_number, mut used) = (0, 0);
        for local in locals {
            let (points, first_table) = (local.points, tables.len());
            for &(cell, start, axes) in &local.tables {
                tables.push(Table {
                    numbers: numbers.address(first_number + start),
                    weights: View { first: self.weights.address(cell * count * count), down: 1, across: count },
                    monomials: View { first: scratch.address(used), down: 1, across: points },
                    values: View { first: scratch.address(used + points * count), down: 1, across: count },
                    axes,
                    points,
                });
                used += 2 * points * count;
            }
            let ones = View { first: self.one.address(0), down: 0, across: 0 };
            let view = |own: &Functions| own.table.map_or(ones, |table| tables[first_table + table].values);
            for (tests, trials, start) in &local.terms {
                let weights = numbers.address(first_number + start);
                terms.push((tests, trials, Term { tests: view(tests), trials: view(trials), weights, points }));
            }
            first_number += local.numbers.len();
        }

        let batch = Batch::new(gpu, tables.iter().map(|table| table.points.div_ceil(TILE)))?;
        let tables = gpu.upload(&tables)?;
        let seconds = gpu.watchdog().arithmetic_seconds::<f64>(used * count.max(TILE));
        // SAFETY: each table has scratch of its own, and its numbers and weights have the sizes that it states.
        unsafe {
            batch.launch(
                Kernel::with_tiles(SOURCE, "tabulate"),
                seconds,
                &[tables.address(0), self.monomials.address(0), count as u64],
            )
        }?;
        self.add_terms(terms)
    }

    /// The tables and weights of the terms must be alive.
    fn add_terms(&self, mut terms: Vec<(&Functions, &Functions, Term)>) -> Result<()> {
        let (gpu, pattern) = (self.matrix.gpu(), &self.space.pattern);
        let corner =
            |(tests, trials, _): &(&Functions, &Functions, Term)| (tests.coefficients.start, trials.coefficients.start);
        terms.par_sort_by_key(corner);
        let on_gpu = gpu.upload(&terms.iter().map(|term| term.2).collect::<Vec<_>>())?;
        let mut sums = Vec::new();
        let mut first = 0;
        for group in terms.chunk_by(|a, b| corner(a) == corner(b)) {
            let (tests, trials, _) = group[0];
            let within = |own: &Functions| own.coefficients.start - pattern.rows(own.block).start;
            sums.push(Sum {
                entries: self.matrix.block(tests.block, trials.block).from(within(tests), within(trials)),
                terms: on_gpu.address(first),
                term_count: group.len(),
                rows: tests.coefficients.len(),
                columns: trials.coefficients.len(),
            });
            first += group.len();
        }
        let points: usize = terms.iter().map(|term| term.2.points).sum();
        let seconds = gpu.watchdog().arithmetic_seconds::<f64>(2 * points * self.count.max(TILE).pow(2));
        let batch = Batch::new(gpu, sums.iter().map(|sum| sum.rows.div_ceil(TILE) * sum.columns.div_ceil(TILE)))?;
        let sums = gpu.upload(&sums)?;
        // SAFETY: the sums lie apart from each other in the matrix, and their tables have a row for each of theirs.
        Ok(unsafe { batch.launch(Kernel::with_tiles(SOURCE, "add_terms"), seconds, &[sums.address(0)]) }?)
    }
}
