//! Assembly: from a state to the residual of the weak form, its Jacobian and the factors of that.
//!
//! Elements are evaluated in parallel and added in their own order, so the bits do not depend on the threads.

use pinnion_device::Gpu;
use pinnion_sparse::block::{self, Kind};
use rayon::prelude::*;

use super::Space;
use super::element::{Evaluation, LocalResidual, geometry};
use crate::device::Device;
use crate::failure::{Failure, Result, Stop};
use crate::kernels::{add_multiple, dot};
use crate::linear::{Linearisation, Matrix, Room};
use crate::weak::Element;

/// The elements that each thread takes before their sums are added.
const BATCH: usize = 32;

struct Local {
    residual: LocalResidual,
    jacobian: Vec<f64>,
}

impl Space {
    /// The residual, with the terms of lower order multiplied by `continuation`.
    pub fn residual(&self, state: &[f64], continuation: f64, stop: Stop) -> Result<Vec<f64>> {
        self.assemble(state, continuation, None, stop)
    }

    /// The same, and the Jacobian.
    pub fn jacobian(
        &self,
        state: &[f64],
        continuation: f64,
        device: &Device,
        stop: Stop,
    ) -> Result<(Vec<f64>, Matrix)> {
        let flops = self.assembly_flops() + self.analysis.flops(Kind::Cholesky);
        let surely_fits = |gpu: &Gpu| {
            let room = Room::on_gpu(gpu).beside(self);
            room.holds(self.bytes_to_assemble()) && room.check(self, Kind::Lu).is_ok()
        };
        if let Some(gpu) = device.gpu_for(flops, surely_fits)? {
            Room::on_gpu(gpu).beside(self).check(self, Kind::Cholesky)?;
            let (residual, matrix) = self.assemble_on(gpu, state, continuation, stop)?;
            return Ok((residual, Matrix::Cuda(matrix)));
        }
        Room::on_host(device.memory()).beside(self).check(self, Kind::Cholesky)?;
        let mut matrix = block::Matrix::zeros(&self.pattern);
        let residual = self.assemble(state, continuation, Some(&mut matrix), stop)?;
        Ok((residual, Matrix::Host(matrix)))
    }

    /// The same, with the Jacobian ready to solve with.
    pub fn linearise(
        &self,
        state: &[f64],
        continuation: f64,
        device: &Device,
        stop: Stop,
    ) -> Result<(Vec<f64>, Linearisation)> {
        let (residual, matrix) = self.jacobian(state, continuation, device, stop)?;
        Ok((residual, self.factor(matrix, device, stop)?))
    }

    /// The Jacobian in which these rows of the border, one for each unknown, hold the unknowns still.
    pub fn linearise_holding(
        &self,
        rows: &[usize],
        state: &[f64],
        device: &Device,
        stop: Stop,
    ) -> Result<Linearisation> {
        let (border, size) = (self.pattern.blocks() - 1, self.border().len());
        let matrix = self.jacobian(state, 1.0, device, stop)?.1.edited(|matrix| {
            for (unknown, row) in rows.iter().map(|row| row - self.border().start).enumerate() {
                for block in 0..=border {
                    matrix.block_mut(border, block).chunks_mut(size).for_each(|column| column[row] = 0.0);
                }
                matrix.block_mut(border, border)[unknown * size + row] = 1.0;
            }
        })?;
        self.factor(matrix, device, stop)
    }

    /// Makes any matrix of this space ready to solve with.
    pub fn factor(&self, matrix: Matrix, device: &Device, stop: Stop) -> Result<Linearisation> {
        Linearisation::new(self, matrix, device, stop)
    }

    /// Those that add to the residual.
    pub(super) fn active_elements(&self) -> Vec<&Element> {
        self.model.elements.iter().filter(|element| !element.form.tests.is_empty()).collect()
    }

    /// A bound on the operations in the products of tables.
    fn assembly_flops(&self) -> f64 {
        let products = |Element { site, form, .. }: &Element| {
            geometry(self, *site).0.weights.len() * form.tests.len() * form.trials.len()
        };
        2.0 * self.grid.monomials.count(self.degree).pow(2) as f64
            * self.model.elements.iter().map(products).sum::<usize>() as f64
    }

    fn assemble(
        &self,
        state: &[f64],
        continuation: f64,
        mut matrix: Option<&mut block::Matrix>,
        stop: Stop,
    ) -> Result<Vec<f64>> {
        let wants_jacobian = matrix.is_some();
        let evaluate = |element: &Element| {
            let evaluation = Evaluation::new(self, element, state, continuation)?;
            let (residual, jacobian) =
                if wants_jacobian { evaluation.linearise() } else { (evaluation.residual(), Vec::new()) };
            let residual = LocalResidual::new(evaluation, residual)?;
            dot(&jacobian, &jacobian).is_finite().then_some(Local { residual, jacobian }).ok_or(Failure::NotFinite)
        };
        let mut residual = vec![0.0; self.size()];
        for batch in self.active_elements().chunks(BATCH * rayon::current_num_threads()) {
            if stop() {
                return Err(Failure::Stopped);
            }
            for local in batch.par_iter().map(|element| evaluate(element)).collect::<Vec<_>>() {
                let local = local?;
                local.residual.add_to(&self.pattern, &mut residual);
                if let Some(matrix) = &mut matrix {
                    local.add_to(matrix);
                }
            }
        }
        Ok(residual)
    }
}

impl Local {
    fn add_to(&self, matrix: &mut block::Matrix) {
        let (blocks, size) = (&self.residual.blocks, self.residual.values.len());
        for (row, rows) in blocks.iter().filter(|block| !block.1.is_empty()) {
            for (column, columns) in blocks {
                let own = self.jacobian[columns.start * size..].chunks(size);
                for (sums, entries) in matrix.block_mut(*row, *column).chunks_mut(rows.len()).zip(own) {
                    add_multiple(sums, 1.0, &entries[rows.clone()]);
                }
            }
        }
    }
}
