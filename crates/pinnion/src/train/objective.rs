//! The sum of squares that training lowers: a piece, its points on a device, and a weight for each constraint.

use std::sync::Arc;

use pinnion_engine::{Backend, Linearisation, Program};
use pinnion_lang::Expr;

use super::knob;
use super::system::{Role, System};
use crate::Result;
use crate::model::piece::Piece;
use crate::sample::{Resident, Sample};
use crate::vector::{dot, mean};

pub(super) struct Objective<'a> {
    pub system: &'a System<'a>,
    pub backend: &'a mut dyn Backend,
    /// Its parameters are the current ones.
    pub piece: Piece,
    /// A term for each constraint, and then one for the value of each field.
    pub program: Arc<Program>,
    pub samples: Vec<Sample>,
    pub points: Resident,
    pub balance: Balance,
    local: Vec<f64>,
}

/// Weights that give each constraint's block of the Jacobian the same size, and so make units irrelevant.
#[derive(Clone, Debug)]
pub(super) struct Balance {
    /// For each constraint, a moving average of the mean squared length of its rows. Empty until measured.
    gains: Vec<f64>,
    /// The weight of all measurements together in the loss, where each other constraint has one.
    pub data_share: f64,
}

impl<'a> Objective<'a> {
    pub fn new(system: &'a System, backend: &'a mut dyn Backend, piece: Piece, samples: Vec<Sample>) -> Result<Self> {
        let program = program(system, &piece);
        let points = Resident::load(backend, &program, samples.iter().enumerate())?;
        Ok(Self {
            system,
            backend,
            piece,
            program,
            samples,
            points,
            local: Vec::new(), balance: Balance { gains: Vec::new(), data_share: 1.0 },
        })
    }

    /// Goes on with other networks or scales.
    pub fn replace_piece(&mut self, piece: Piece) -> Result<()> {
        self.program = program(self.system, &piece);
        if piece.scales != self.piece.scales {
            self.balance.gains.clear();
        }
        self.piece = piece;
        let samples = std::mem::take(&mut self.samples);
        self.replace_samples(samples)
    }

    pub fn replace_samples(&mut self, samples: Vec<Sample>) -> Result<()> {
        self.points = Resident::load(self.backend, &self.program, samples.iter().enumerate())?;
        self.samples = samples;
        self.local.clear();
        Ok(())
    }

    pub fn residuals(&mut self, parameters: &[f64]) -> Result<Vec<f64>> {
        Ok(self.backend.residuals(&self.points.loaded, parameters)?)
    }

    /// Forms the normal equations at the current parameters, and gives the weight that each row had in them.
    ///
    /// The sizes that this measures set the weights of the next call.
    pub fn linearise(&mut self) -> Result<(Linearisation, Vec<f64>)> {
        if self.balance.gains.is_empty() {
            let even = vec![1.0; self.points.rows().iter().sum()];
            let linear = self.backend.linearise(&self.points.loaded, &self.piece.parameters, &even)?;
            self.balance.gains = self.measure_gains(&linear).into_iter().map(|gain| gain.unwrap_or(1.0)).collect();
        }
        if knob("rowpow", 1.0) > 0.0 && self.local.is_empty() {
            let even = vec![1.0; self.points.rows().iter().sum()];
            let linear = self.backend.linearise(&self.points.loaded, &self.piece.parameters, &even)?;
            self.relax(&linear);
        }
        let mut weights = self.row_weights();
        if !self.local.is_empty() { weights = crate::vector::product(&weights, &self.local); }
        let linear = self.backend.linearise(&self.points.loaded, &self.piece.parameters, &weights)?;
        for (index, measured) in self.measure_gains(&linear).into_iter().enumerate() {
            let gain = &mut self.balance.gains[index];
            *gain *= measured.map_or(1.0, |measured| (measured / *gain).powf(knob("ema", 0.05)));
        }
        if knob("rowlag", 0.0) > 0.0 { self.relax(&linear); }
        Ok((linear, weights))
    }

    fn relax(&mut self, linear: &Linearisation) {
        self.local.clear();
        for (index, block) in self.points.split(&linear.row_squares).into_iter().enumerate() {
            let mut sorted = block.to_vec();
            sorted.sort_by(f64::total_cmp);
            let median = sorted[(sorted.len() as f64 * knob("quant", 0.5)) as usize];
            let on = index < self.system.physical() && median.is_normal();
            let power = -knob("rowpow", 1.0) / 2.0;
            self.local.extend(block.iter().map(|s| if on { (s / median).max(1.0).powf(power) } else { 1.0 }));
        }
    }

    /// Measurements share one gain, since least squares fixes their weights among themselves.
    fn measure_gains(&self, linear: &Linearisation) -> Vec<Option<f64>> {
        let squares = if self.local.is_empty() { linear.row_squares.clone() } else { crate::vector::product(&linear.row_squares, &crate::vector::product(&self.local, &self.local)) };
        let blocks = self.points.split(&squares);
        let (physical, measured) = blocks.split_at(self.system.physical());
        let shared = mean(&measured.concat());
        let gains = physical.iter().map(|block| mean(block)).chain(measured.iter().map(|_| shared));
        gains.map(|gain| gain.is_normal().then_some(gain)).collect()
    }

    /// The factor of each constraint's mean squared residual in the loss.
    pub fn weights(&self) -> Vec<f64> {
        let rows = self.points.rows();
        let data_rows: usize = rows[self.system.physical()..].iter().sum();
        let share = |index: usize| match self.system.constraints[index].role {
            Role::Data => self.balance.data_share * rows[index] as f64 / data_rows as f64,
            Role::Condition => knob("cond", 1.0),
            Role::Equation => 1.0,
        };
        self.balance.gains.iter().enumerate().map(|(index, gain)| share(index) / gain).collect()
    }

    pub fn row_weights(&self) -> Vec<f64> {
        let blocks = self.weights().into_iter().zip(self.points.rows());
        blocks.flat_map(|(weight, &rows)| std::iter::repeat_n((weight / rows as f64).sqrt(), rows)).collect()
    }

    /// The weighted size of the residuals of all but the measurements, from the mean square of each.
    pub fn physical_residual(&self, mean_squares: &[f64]) -> f64 {
        dot(&self.weights()[..self.system.physical()], mean_squares).sqrt()
    }
}

fn program(system: &System, piece: &Piece) -> Arc<Program> {
    let residuals = system.constraints.iter().map(|constraint| constraint.residual.clone());
    piece.program(&residuals.chain(system.fields()).collect::<Vec<Expr>>())
}
