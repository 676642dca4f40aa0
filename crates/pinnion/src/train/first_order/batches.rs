//! The points of an objective, dealt into the batches of an epoch.

use pinnion_engine::Backend;
use rand::seq::SliceRandom;

use super::Slope;
use crate::Result;
use crate::random::Seed;
use crate::sample::{Resident, Sample};
use crate::train::objective::Objective;
use crate::vector::{dot, product};

/// Each batch has a random share of every constraint, weighted so that its loss estimates the whole one.
pub(in crate::train) struct Batches(Vec<Batch>);

struct Batch {
    /// Absent if they are all the objective's.
    points: Option<Resident>,
    squared_weights: Vec<f64>,
}

impl Batches {
    /// Batches of about `size` points, and no more unless constraints have too few rows to share out.
    pub fn new(objective: &mut Objective, size: usize, seed: Seed) -> Result<Self> {
        let weights = objective.row_weights()?;
        let squared_weights = product(&weights, &weights);
        let Objective { backend, program, samples, points, .. } = objective;
        let most_rows = points.rows().iter().copied().max().unwrap_or(0);
        let count = samples.iter().map(|sample| sample.points.len()).sum::<usize>().div_ceil(size).min(most_rows);
        if count <= 1 {
            return Ok(Self(vec![Batch { points: None, squared_weights }]));
        }
        let mut generator = seed.generator();
        let shuffled = |sample: &Sample| {
            let mut rows: Vec<usize> = (0..sample.rows()).collect();
            rows.shuffle(&mut generator);
            rows
        };
        let orders: Vec<Vec<usize>> = samples.iter().map(shuffled).collect();
        let all_weights = points.split(&squared_weights);
        let batch = |index: usize| {
            let (mut shares, mut squared_weights) = (Vec::new(), Vec::new());
            for ((sample, order), weights) in samples.iter().zip(&orders).zip(&all_weights) {
                let rows = share(order, index, count);
                squared_weights.extend(rows.iter().map(|&row| weights[row] * order.len() as f64 / rows.len() as f64));
                shares.push(sample.select(rows));
            }
            Ok(Batch { points: Some(Resident::load(*backend, program, shares.iter().enumerate())?), squared_weights })
        };
        (0..count).map(batch).collect::<Result<_>>().map(Self)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// On the batch of this index. `all` are the objective's points.
    pub(super) fn slope(
        &self,
        index: usize,
        backend: &mut dyn Backend,
        all: &Resident,
        parameters: &[f64],
    ) -> Result<Slope> {
        let Batch { points, squared_weights } = &self.0[index];
        let points = &points.as_ref().unwrap_or(all).loaded;
        let residuals = backend.residuals(points, parameters)?;
        let cotangent: Vec<f64> =
            residuals.iter().zip(squared_weights).map(|(row, weight)| 2.0 * weight * row).collect();
        Ok(Slope {
            loss: 0.5 * dot(&cotangent, &residuals),
            gradient: backend.pullback(points, parameters, &cotangent)?,
        })
    }
}

/// The part of this index among `count`. Where there are fewer rows than parts, each row serves several in turn.
fn share(rows: &[usize], index: usize, count: usize) -> &[usize] {
    match rows.len() {
        0 => rows,
        few if few < count => &rows[index % few..][..1],
        many => &rows[index * many / count..(index + 1) * many / count],
    }
}
