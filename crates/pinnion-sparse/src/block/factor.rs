//! The numerical factorisation, level by level up the tree.

pub(super) mod inertia;
mod substitution;

use std::convert::Infallible;

use pinnion_device::written_zeros;
use rayon::prelude::*;

use super::analysis::{Front, Placement, Tree};
use super::dense::Panels;
use super::{Analysis, Kind, Matrix};

/// Why a factorisation ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Breakdown {
    /// Cholesky met a pivot that is not positive.
    #[error("the matrix is not positive definite")]
    NotPositive,
    /// A pivot is zero or not finite.
    #[error("the matrix is singular, or holds NaN or infinity")]
    ZeroPivot,
    /// The caller asked to stop.
    #[error("the factorisation was stopped")]
    Stopped,
}

/// The factors of a [`Matrix`].
///
/// Nothing checks a solution: a matrix that is singular to rounding may factor, and pivots are not sought outside a
/// front. A step of iterative refinement, by [`Matrix::multiply`], shows both.
#[derive(Debug)]
pub struct Factor {
    analysis: Analysis,
    panels: Vec<Panels>,
    /// The rows were multiplied by these before they were factored.
    scales: Vec<f64>,
}

impl Factor {
    /// Factors a matrix. `stop` is asked before each front.
    ///
    /// # Panics
    /// If the analysis is of another pattern than the matrix's.
    pub fn new(
        analysis: &Analysis,
        matrix: &Matrix,
        kind: Kind,
        stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self, Breakdown> {
        let tree = &*analysis.0;
        assert!(tree.pattern.same_as(matrix.pattern()), "the analysis is of another pattern");
        let magnitudes = |x: &[f64], transposed| Ok::<_, Infallible>(matrix.product(x, transposed, f64::abs));
        let Ok(scales) = row_scales(kind, tree.pattern.size(), magnitudes);
        let mut panels = Vec::with_capacity(tree.fronts.len());
        let mut complements: Vec<Vec<f64>> = Vec::new();
        for level in &tree.levels {
            let first_child = level.start - complements.len();
            let eliminate = |front: &Front| {
                if stop() {
                    return Err(Breakdown::Stopped);
                }
                let mut frontal = Frontal::zeros(tree, front, kind);
                frontal.add_entries(matrix, &scales);
                for &child in &front.children {
                    frontal.add_complement(&tree.fronts[child], &complements[child - first_child]);
                }
                frontal.panels.eliminate(&mut frontal.complement)?;
                Ok((frontal.panels, frontal.complement))
            };
            let outcomes: Vec<_> = tree.fronts[level.clone()].par_iter().map(eliminate).collect();
            complements.clear();
            for outcome in outcomes {
                let (kept, complement) = outcome?;
                panels.push(kept);
                complements.push(complement);
            }
        }
        Ok(Self { analysis: analysis.clone(), panels, scales })
    }
}

/// Factors for the rows, under which LU can compare pivots whatever the units of rows and columns were.
///
/// Rows and columns are divided by their sums of magnitudes in turn (Sinkhorn's iteration). `magnitudes` multiplies by
/// the matrix of those, or by its transpose.
pub(super) fn row_scales<E>(
    kind: Kind,
    size: usize,
    magnitudes: impl Fn(&[f64], bool) -> Result<Vec<f64>, E>,
) -> Result<Vec<f64>, E> {
    let sweeps: &[bool] = if kind == Kind::Lu { &[false, true, false, true, false] } else { &[] };
    let invert = |sum: f64| if sum > 0.0 { sum.recip() } else { 1.0 };
    let sweep = |scales: Vec<f64>, &of_columns| Ok(magnitudes(&scales, of_columns)?.into_iter().map(invert).collect());
    sweeps.iter().try_fold(vec![1.0; size], sweep)
}

/// Scales the rows of some columns.
pub(super) fn scaled(columns: &[f64], scales: &[f64]) -> Vec<f64> {
    assert!(columns.len().is_multiple_of(scales.len()), "the vector has another length than the matrix");
    columns.iter().zip(scales.iter().cycle()).map(|(value, scale)| value * scale).collect()
}

/// A front while it is assembled.
struct Frontal<'a> {
    tree: &'a Tree,
    front: &'a Front,
    kind: Kind,
    placement: Placement<'a>,
    panels: Panels,
    complement: Vec<f64>,
}

impl<'a> Frontal<'a> {
    fn zeros(tree: &'a Tree, front: &'a Front, kind: Kind) -> Self {
        let placement = Placement::new(tree, front);
        let panels = Panels::zeros(front.width, front.height, kind);
        Self { tree, front, kind, placement, panels, complement: written_zeros(front.height * front.height) }
    }

    /// A column of the front from a row on, as far as it is stored in one piece.
    fn column_from(&mut self, row: usize, column: usize) -> &mut [f64] {
        let Panels { width, height, diagonal, below, right, .. } = &mut self.panels;
        match (row.checked_sub(*width), column.checked_sub(*width)) {
            (None, None) => &mut diagonal[column * *width + row..],
            (Some(row), None) => &mut below[column * *height + row..],
            (None, Some(column)) => &mut right[column * *width + row..],
            (Some(row), Some(column)) => &mut self.complement[column * *height + row..],
        }
    }

    fn add_entries(&mut self, matrix: &Matrix, scales: &[f64]) {
        let (tree, front) = (self.tree, self.front);
        for (row, column) in tree.first_reached(front, self.kind) {
            let scales = &scales[tree.pattern.rows(row)];
            let (top, left) = (self.placement.start_of(row), self.placement.start_of(column));
            for (j, entries) in matrix.block(row, column).chunks(scales.len().max(1)).enumerate() {
                let sums = self.column_from(top, left + j).iter_mut();
                sums.zip(entries).zip(scales).for_each(|((sum, entry), scale)| *sum += entry * scale);
            }
        }
    }

    fn add_complement(&mut self, child: &Front, complement: &[f64]) {
        // Runs of rows that follow each other both in the child and in one panel here: (from, to, length).
        let mut runs: Vec<(usize, usize, usize)> = Vec::new();
        let mut from = 0;
        for &block in &child.rest {
            let to = self.placement.start_of(block);
            let length = self.tree.pattern.rows(block).len();
            match runs.last_mut() {
                Some(run) if run.1 + run.2 == to && to != self.front.width => run.2 += length,
                _ => runs.push((from, to, length)),
            }
            from += length;
        }
        for (index, &(first_column, left, columns)) in runs.iter().enumerate() {
            let rows = if self.kind == Kind::Lu { &runs[..] } else { &runs[index..] };
            for j in 0..columns {
                let entries = &complement[(first_column + j) * child.height..];
                for &(from, to, length) in rows {
                    let above = if self.kind == Kind::Cholesky && from == first_column { j } else { 0 };
                    let sums = self.column_from(to + above, left + j);
                    sums.iter_mut().zip(&entries[from + above..from + length]).for_each(|(sum, entry)| *sum += entry);
                }
            }
        }
    }
}
