//! The dense work on one front, by `faer`: from its assembled entries to its factors and its Schur complement.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::lu::partial_pivoting as lu;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve as substitute;
use faer::{Accum, MatMut, MatRef, Par};
use pinnion_device::written_zeros;
use rayon::prelude::*;

use super::{Breakdown, Kind};

/// The columns that one thread takes at a time.
const PANEL: usize = 192;
/// A solve reads fewer entries than this on one thread.
pub(super) const PARALLEL_ENTRIES: usize = 1 << 16;

/// The part of a front [A B; C D] that is kept, by columns. With PA = LU it becomes [L\U, L⁻¹PB; CU⁻¹].
/// Cholesky has U = Lᵀ and no P, reads the lower triangle, and keeps no B.
#[derive(Debug)]
pub(super) struct Panels {
    pub width: usize,
    pub height: usize,
    pub diagonal: Vec<f64>,
    pub below: Vec<f64>,
    pub right: Vec<f64>,
    /// Row i of PA is row `exchanges[i]` of A.
    exchanges: Vec<u32>,
    kind: Kind,
}

impl Panels {
    pub fn zeros(width: usize, height: usize, kind: Kind) -> Self {
        Self {
            width,
            height,
            diagonal: written_zeros(width * width),
            below: written_zeros(height * width),
            right: written_zeros(if kind == Kind::Lu { width * height } else { 0 }),
            exchanges: Vec::new(),
            kind,
        }
    }

    /// Factors, and turns D into D − CA⁻¹B.
    pub fn eliminate(&mut self, complement: &mut [f64]) -> Result<(), Breakdown> {
        self.factor_diagonal()?;
        if self.width == 0 || self.height == 0 {
            return Ok(());
        }
        let (width, height) = (self.width, self.height);
        let diagonal = MatRef::from_column_major_slice(&self.diagonal, width, width);
        let upper_transposed = if self.kind == Kind::Lu { diagonal.transpose() } else { diagonal };
        let below = MatMut::from_column_major_slice_mut(&mut self.below, height, width);
        below.par_row_chunks_mut(PANEL).for_each(|rows| {
            substitute::solve_lower_triangular_in_place(upper_transposed, rows.transpose_mut(), Par::Seq);
        });
        let below = MatRef::from_column_major_slice(&self.below, height, width);
        let panels = complement.par_chunks_mut(PANEL * height);
        match self.kind {
            Kind::Cholesky => panels.enumerate().for_each(|(index, panel)| {
                let columns = panel.len() / height;
                let panel = MatMut::from_column_major_slice_mut(panel, height, columns);
                let (square, rest) = panel.split_at_row_mut(index * PANEL).1.split_at_row_mut(columns);
                let (own, lower) = below.split_at_row(index * PANEL).1.split_at_row(columns);
                let (triangle, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                triangular::matmul(square, triangle, Accum::Add, own, full, own.transpose(), full, -1.0, Par::Seq);
                matmul(rest, Accum::Add, lower, own.transpose(), -1.0, Par::Seq);
            }),
            Kind::Lu => panels.zip(self.right.par_chunks_mut(PANEL * width)).for_each(|(panel, right)| {
                let columns = panel.len() / height;
                let mut spare = vec![0.0; width];
                right.chunks_mut(width).for_each(|column| exchange(&self.exchanges, column, &mut spare));
                let mut right = MatMut::from_column_major_slice_mut(right, width, columns);
                substitute::solve_unit_lower_triangular_in_place(diagonal, right.as_mut(), Par::Seq);
                let panel = MatMut::from_column_major_slice_mut(panel, height, columns);
                matmul(panel, Accum::Add, below, right.as_ref(), -1.0, Par::Seq);
            }),
        }
        Ok(())
    }

    fn factor_diagonal(&mut self) -> Result<(), Breakdown> {
        let width = self.width;
        let diagonal = MatMut::from_column_major_slice_mut(&mut self.diagonal, width, width);
        match self.kind {
            Kind::Cholesky => {
                let scratch = llt::factor::cholesky_in_place_scratch::<f64>(width, Par::Seq, Default::default());
                let mut memory = MemBuffer::new(scratch);
                let stack = MemStack::new(&mut memory);
                llt::factor::cholesky_in_place(diagonal, Default::default(), Par::Seq, stack, Default::default())
                    .map_err(|_| Breakdown::NotPositive)?;
            }
            Kind::Lu => {
                let scratch = lu::factor::lu_in_place_scratch::<u32, f64>(width, width, Par::Seq, Default::default());
                let mut memory = MemBuffer::new(scratch);
                let stack = MemStack::new(&mut memory);
                let mut inverse = vec![0; width];
                self.exchanges = vec![0; width];
                lu::factor::lu_in_place(
                    diagonal,
                    &mut self.exchanges,
                    &mut inverse,
                    Par::Seq,
                    stack,
                    Default::default(),
                );
            }
        }
        let is_sound = self.diagonal.iter().step_by(width + 1).all(|pivot| pivot.is_normal());
        if is_sound { Ok(()) } else { Err(Breakdown::ZeroPivot) }
    }

    /// A step down the lower factor of the matrix, or of its transpose: solves for the `columns` of `own`, and returns what
    /// they add to the rest.
    pub fn forward(&self, own: &mut [f64], columns: usize, transposed: bool) -> Vec<f64> {
        let diagonal = MatRef::from_column_major_slice(&self.diagonal, self.width, self.width);
        if self.kind == Kind::Lu && !transposed {
            let mut spare = vec![0.0; self.width];
            own.chunks_mut(self.width.max(1)).for_each(|column| exchange(&self.exchanges, column, &mut spare));
        }
        let mut own = MatMut::from_column_major_slice_mut(own, self.width, columns);
        let coupling = match (self.kind, transposed) {
            (Kind::Cholesky, _) => {
                substitute::solve_lower_triangular_in_place(diagonal, own.as_mut(), Par::Seq);
                self.below()
            }
            (Kind::Lu, false) => {
                substitute::solve_unit_lower_triangular_in_place(diagonal, own.as_mut(), Par::Seq);
                self.below()
            }
            (Kind::Lu, true) => {
                substitute::solve_lower_triangular_in_place(diagonal.transpose(), own.as_mut(), Par::Seq);
                self.right().transpose()
            }
        };
        let mut rest = vec![0.0; self.height * columns];
        subtract_product(MatMut::from_column_major_slice_mut(&mut rest, self.height, columns), coupling, own.as_ref());
        rest
    }

    /// A step up the upper factor: solves for the `columns` of `own`, given the solution `rest`.
    pub fn backward(&self, own: &mut [f64], rest: &[f64], columns: usize, transposed: bool) {
        let diagonal = MatRef::from_column_major_slice(&self.diagonal, self.width, self.width);
        let coupling = if self.kind == Kind::Lu && !transposed { self.right() } else { self.below().transpose() };
        let mut sides = MatMut::from_column_major_slice_mut(own, self.width, columns);
        subtract_product(sides.as_mut(), coupling, MatRef::from_column_major_slice(rest, self.height, columns));
        match (self.kind, transposed) {
            (Kind::Cholesky, _) => substitute::solve_upper_triangular_in_place(diagonal.transpose(), sides, Par::Seq),
            (Kind::Lu, false) => substitute::solve_upper_triangular_in_place(diagonal, sides, Par::Seq),
            (Kind::Lu, true) => {
                substitute::solve_unit_upper_triangular_in_place(diagonal.transpose(), sides, Par::Seq);
                for column in own.chunks_mut(self.width.max(1)) {
                    let exchanged = column.to_vec();
                    self.exchanges.iter().zip(exchanged).for_each(|(&row, value)| column[row as usize] = value);
                }
            }
        }
    }

    fn below(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.below, self.height, self.width)
    }

    fn right(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.right, self.width, self.height)
    }
}

/// C −= AB.
fn subtract_product(c: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    let subtract = |(c, a): (MatMut<'_, f64>, MatRef<'_, f64>)| matmul(c, Accum::Add, a, b, -1.0, Par::Seq);
    match a.nrows() * a.ncols() < PARALLEL_ENTRIES {
        true => subtract((c, a)),
        false => c.par_row_chunks_mut(PANEL).zip(a.par_row_chunks(PANEL)).for_each(subtract),
    }
}

fn exchange(exchanges: &[u32], values: &mut [f64], spare: &mut [f64]) {
    spare.copy_from_slice(values);
    values.iter_mut().zip(exchanges).for_each(|(value, &row)| *value = spare[row as usize]);
}
