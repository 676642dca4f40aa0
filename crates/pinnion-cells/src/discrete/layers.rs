//! Layers that are too thin for the cells to show: from a state to the error that they could hold.
//!
//! Conditions and continuity are imposed weakly, in proportion to the diffusion. Where that is tiny, the solution passes
//! over a layer in every degree alike, and misses the condition by δ. Such a layer is thinner than 1/σ, so its squared
//! error is at most about ∮ δ²/σ. For a resolved solution the trace inequality keeps that below the true one.

use rayon::prelude::*;

use super::element::Evaluation;
use super::norm::pooled;
use super::{Scales, Space};
use crate::failure::Result;
use crate::kernels::largest;
use crate::weak::{Condition, Element};

/// Squared relative errors, by the axis across which the layer lies.
struct Share {
    cell: usize,
    field: usize,
    squares: [f64; 3],
}

impl Space {
    /// The relative error of the worst field, and each cell's squared share of all fields' errors by axis.
    pub fn hidden_layers(&self, state: &[f64], continuation: f64, scales: &Scales) -> Result<(f64, Vec<[f64; 3]>)> {
        let faces = self.model.elements.par_iter().filter(|element| !element.form.traces.is_empty());
        let shares = faces.map(|face| self.shares(face, state, continuation, scales)).collect::<Result<Vec<_>>>()?;
        let mut by_field = vec![0.0; scales.fields.len()];
        let mut by_cell = vec![[0.0; 3]; self.model.laws.len()];
        for Share { cell, field, squares } in shares.into_iter().flatten() {
            by_field[field] += squares.iter().sum::<f64>();
            by_cell[cell].iter_mut().zip(squares).for_each(|(sum, square)| *sum += square);
        }
        Ok((largest(&pooled(self, &by_field)), by_cell))
    }

    /// For each cell and axis, how many points of its faces bind a mode that is too thin for it.
    ///
    /// A condition uₙ = βu binds one of thickness 1/β. Solving for δ divides by σ − β, and so takes that mode out of the
    /// matrix unless the penalty σ is the larger. Then the sign is not that of far thinner cells.
    pub fn surface_modes(&self) -> Result<Vec<[f64; 3]>> {
        const FACTORS: [f64; 2] = [0.25, 1e12];
        let state = vec![0.0; self.size()];
        let mut counts = vec![[0.0; 3]; self.model.laws.len()];
        let is_stated = |face: &&Element| face.form.conditions.iter().any(|own| matches!(own, Condition::Stated(_)));
        for face in self.model.elements.iter().filter(is_stated) {
            let evaluation = Evaluation::new(self, face, &state, 1.0)?;
            let [own, thin] = FACTORS.map(|factor| evaluation.determinants(factor));
            for (_, normal) in
                own.iter().zip(thin).zip(evaluation.normals()).filter(|((own, thin), _)| *own * thin < 0.0)
            {
                for (cell, _) in &evaluation.blocks[..evaluation.sides.len()] {
                    counts[*cell].iter_mut().zip(normal).for_each(|(count, part)| *count += part * part);
                }
            }
        }
        Ok(counts)
    }

    fn shares(&self, face: &Element, state: &[f64], continuation: f64, scales: &Scales) -> Result<Vec<Share>> {
        let evaluation = Evaluation::new(self, face, state, continuation)?;
        let share = |&(index, side, field): &(usize, usize, usize)| {
            let cell = evaluation.blocks[side].0;
            let mut squares = [0.0; 3];
            let points = evaluation.weights().iter().zip(evaluation.normals());
            for ((weight, &normal), miss) in points.zip(evaluation.correction(index)) {
                let square = weight * miss * miss / self.grid.bases[cell].penalty(normal) * scales.weight(field);
                squares.iter_mut().zip(normal).for_each(|(sum, part)| *sum += square * part * part);
            }
            Share { cell, field, squares }
        };
        Ok(face.form.traces.iter().map(share).collect())
    }
}
