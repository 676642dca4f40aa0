//! Adam on small batches, slowed and then stopped when the validation error stops falling.

use pinnion_dense::{Adam, Buffer, Network, Slice};

use super::FitEnding;
use crate::Result;

const FIRST_RATE: f64 = 5e-3;

/// The first suits exact data and large tables. On a small one, where noise is easily learnt, the others are tried too.
const WEIGHT_DECAYS: [f64; 4] = [0.01, 0.1, 0.4, 1.5];
const SMALL_ROWS: usize = 3000;

/// The rate is cut by this factor this many times, and the next stall ends the fit.
const CUT: (f64, usize) = (0.3, 4);

/// A stall is this many steps, or this many checks if they take longer, in which the mean squared validation error
/// does not fall to [`PROGRESS`] of what it was.
const PATIENCE: (usize, usize) = (1000, 8);
const PROGRESS: f64 = 0.98;

pub(super) struct Outcome {
    pub ending: FitEnding,
    pub steps: usize,
    /// Those with the least validation error.
    pub params: Vec<f64>,
}

/// Parameters and their mean squared validation error.
#[derive(Clone)]
struct Candidate {
    params: Vec<f32>,
    error: f64,
}

/// Scaled rows, on the device if they fit there.
enum Stored {
    Host(Vec<f32>),
    Device(Buffer<f32>),
}

impl Stored {
    fn new(network: &Network<f32>, values: Vec<f32>) -> Self {
        let device = network.device();
        let has_room = size_of_val(&values[..]) < device.memory_budget().saturating_sub(device.memory_held()) / 2;
        let uploaded = (device.stream().is_some() && has_room).then(|| device.upload(&values).ok());
        uploaded.flatten().map_or(Self::Host(values), Self::Device)
    }

    fn all(&self) -> Slice<'_, f32> {
        match self {
            Self::Host(values) => values.into(),
            Self::Device(buffer) => buffer.into(),
        }
    }
}

pub(super) struct Descent<'a> {
    network: &'a mut Network<f32>,
    steps: usize,
    rows: usize,
    batch: usize,
    /// Inputs and targets. The first batch is repeated at the end, so that batches can go round in a circle.
    training: [Stored; 2],
    validation_inputs: Stored,
    validation_targets: Vec<f32>,
}

impl<'a> Descent<'a> {
    /// Each pair is inputs and targets, in a random order of rows.
    pub fn new(network: &'a mut Network<f32>, training: [Vec<f32>; 2], validation: [Vec<f32>; 2]) -> Self {
        let rows = training[0].len() / network.input_size();
        let batch = (2 * rows.isqrt()).next_power_of_two().clamp(64, 1024).min(rows);
        let training = training.map(|mut values| {
            values.extend_from_within(..values.len() / rows * batch);
            Stored::new(network, values)
        });
        let [inputs, validation_targets] = validation;
        let validation_inputs = Stored::new(network, inputs);
        Self { network, steps: 0, rows, batch, training, validation_inputs, validation_targets }
    }

    /// `supervise` is told the steps and the least validation error so far, and may give a reason to end.
    pub fn run(mut self, mut supervise: impl FnMut(usize, f64) -> Option<FitEnding>) -> Result<Outcome> {
        let start = Candidate { params: self.network.params()?.to_vec()?, error: self.validation_error()? };
        let (mut best, mut ending) = (start.clone(), None);
        for &decay in &WEIGHT_DECAYS[..if self.rows < SMALL_ROWS { WEIGHT_DECAYS.len() } else { 1 }] {
            let mut trial = start.clone();
            ending = self.improve(&mut trial, decay, |steps, error| supervise(steps, error.min(best.error).sqrt()))?;
            log::debug!("weight decay {decay} gives a validation error of {:.3e}", trial.error.sqrt());
            if trial.error < best.error {
                best = trial;
            }
            if ending.is_some() {
                break;
            }
        }
        let params = best.params.into_iter().map(f64::from).collect();
        Ok(Outcome { ending: ending.unwrap_or(FitEnding::Finished), steps: self.steps, params })
    }

    /// Descends from `best` and keeps it the best, until the last stall or until `supervise` gives a reason to end.
    fn improve(
        &mut self,
        best: &mut Candidate,
        weight_decay: f64,
        mut supervise: impl FnMut(usize, f64) -> Option<FitEnding>,
    ) -> Result<Option<FitEnding>> {
        let interval = (self.rows / self.batch).clamp(10, 250);
        let patience = PATIENCE.0.max(PATIENCE.1 * interval);
        let mut adam = Adam::new(self.network, weight_decay)?;
        // Adam moves each weight by about the rate, so wide layers need a lower one.
        let mut rate = FIRST_RATE * (5e3 / self.network.params_size() as f64).sqrt().min(1.0);
        for _ in 0..=CUT.1 {
            self.network.params_mut()?.copy_from_host(&best.params)?;
            let (mut deadline, mut goal) = (self.steps + patience, PROGRESS * best.error);
            while self.steps < deadline {
                self.differentiate_next_batch()?;
                adam.step(self.network, rate)?;
                let ending = supervise(self.steps, best.error);
                if self.steps.is_multiple_of(interval) || ending.is_some() {
                    let error = self.validation_error()?;
                    if error < best.error {
                        *best = Candidate { params: self.network.params()?.to_vec()?, error };
                    }
                }
                if ending.is_some() {
                    return Ok(ending);
                } else if best.error < goal {
                    (deadline, goal) = (self.steps + patience, PROGRESS * best.error);
                }
            }
            rate *= CUT.0;
        }
        Ok(None)
    }

    fn differentiate_next_batch(&mut self) -> Result<()> {
        // Each round starts a row later, so that no batch comes back the same.
        let seen = self.steps * self.batch;
        let first = (seen + seen / self.rows) % self.rows;
        let [inputs, targets] = self.training.each_ref().map(|stored| {
            let width = stored.all().len() / (self.rows + self.batch);
            stored.all().slice(first * width..(first + self.batch) * width)
        });
        self.network.compute_loss_and_grad(inputs, targets, self.batch)?;
        self.steps += 1;
        Ok(())
    }

    /// The mean square.
    fn validation_error(&mut self) -> Result<f64> {
        let mut outputs = vec![0.0; self.validation_targets.len()];
        self.network.forward_only(self.validation_inputs.all(), outputs.len() / self.network.output_size())?;
        self.network.copy_output_to_host(&mut outputs)?;
        let squares = outputs.iter().zip(&self.validation_targets).map(|(got, want)| f64::from(got - want).powi(2));
        Ok(squares.sum::<f64>() / outputs.len() as f64)
    }
}
