//! What a run reports, while it goes and when it ends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Why a run ended. The model is the best one found, whatever the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The estimated error is within the tolerance.
    Converged,
    /// The time ran out first.
    TimeLimit,
    /// The steps ran out first.
    IterationLimit,
    /// More work would not help.
    Stalled,
    /// It was asked to stop.
    Interrupted,
    /// The problem does not fix the value of some unknown.
    Undetermined,
}

impl std::fmt::Display for Status {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// The state of a run after a step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Steps so far.
    pub iterations: usize,
    /// Wall time so far.
    pub seconds: f64,
    /// How many parameters are being trained.
    pub parameters: usize,
    /// The weighted residual of the best model, on points that it was not trained on.
    pub residual: Option<f64>,
    /// The estimated error of the best model, once there is an estimate.
    pub error_estimate: Option<f64>,
}

/// The value found for an unknown constant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unknown {
    /// The best fit.
    pub value: f64,
    /// Its standard deviation under the noise of the measurements, where that is stated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub std: Option<f64>,
    /// Its correlation with each other unknown under that noise.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub correlations: BTreeMap<String, f64>,
    /// False if other values would fit as well, so that this one means nothing.
    pub determined: bool,
}

/// The outcome of a run. Its JSON form is what `pinnion solve --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Why it ended.
    pub status: Status,
    /// The estimated relative error of the worst field or unknown, if training got far enough to tell.
    pub error_estimate: Option<f64>,
    /// The error that was asked for.
    pub tolerance: f64,
    /// The measured error of the worst field that has an `[exact]` solution.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub true_error: Option<f64>,
    /// Wall time.
    pub seconds: f64,
    /// `cpu`, or `cuda:` and the GPU's number.
    pub device: String,
    /// Steps taken.
    pub iterations: usize,
    /// The size of the model.
    pub parameters: usize,
    /// The unknown constants, by name.
    pub unknowns: BTreeMap<String, Unknown>,
    /// The misfit of the measurements over their stated noise, squared, per degree of freedom. About 1 if they agree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reduced_chi_square: Option<f64>,
    /// What looks wrong in the problem or in its solution.
    pub warnings: Vec<String>,
    /// If it did not converge: where the error lies, and what to try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}
