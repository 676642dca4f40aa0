//! What a fit reports.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::model::{mean_and_spread, root_mean_square};

/// Why a fit ended. In each case the model is the best that it met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FitEnding {
    /// The validation error stopped falling. That says nothing of how small it is.
    Finished,
    /// Time ran out.
    TimeLimit,
    /// The watcher ended it.
    Interrupted,
}

/// How well one target is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The root of the mean squared error, in the target's units.
    pub rmse: f64,
    /// The share of the target's variance that is explained, unless it has none: 1 is perfect, and the mean gets 0.
    pub r2: Option<f64>,
}

/// The record of a fit, which `pinnion fit --json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FitSummary {
    /// Why it ended.
    pub status: FitEnding,
    /// For each target, the score on rows that played no part in training, scaling or stopping.
    pub held_out: BTreeMap<String, Score>,
    /// How many rows were trained on.
    pub training_rows: usize,
    /// How many rows decided when to stop.
    pub validation_rows: usize,
    /// How many rows were scored.
    pub held_out_rows: usize,
    /// How many parameters the network has.
    pub parameters: usize,
    /// How many steps were taken.
    pub iterations: usize,
    /// The wall time.
    pub seconds: f64,
    /// `cpu`, or `cuda:` and the GPU's number.
    pub device: String,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl FitSummary {
    pub(super) fn score(&mut self, target: &str, predicted: &[f64], measured: &[f64]) {
        let rmse = root_mean_square(predicted.iter().zip(measured).map(|(got, want)| got - want));
        let (_, spread) = mean_and_spread(measured);
        let r2 = Some(1.0 - (rmse / spread).powi(2)).filter(|r2| r2.is_finite());
        if r2.is_some_and(|r2| r2 <= 0.0) {
            self.warnings.push(format!("on the held-out rows, `{target}` is predicted no better than by its mean"));
        }
        // JSON has no infinity.
        self.held_out.insert(target.to_owned(), Score { rmse: rmse.min(f64::MAX), r2 });
    }
}
