//! From a problem to trained pieces.

mod architecture;
mod collocation;
mod estimate;
mod fit;
mod growth;
mod inference;
mod levenberg;
mod objective;
mod pilot;
mod scaling;
mod supervisor;
mod system;

use pinnion_problem::Problem;

use architecture::Design;
use fit::Fit;
use growth::Growth;
pub(crate) use supervisor::{Supervisor, Watcher};
use system::System;

use crate::device::Opening;
use crate::model::piece::Piece;
use crate::random::Seed;
use crate::{Result, Status};

pub(super) fn knob(name: &str, default: f64) -> f64 {
    static KNOBS: std::sync::LazyLock<std::collections::HashMap<String, f64>> = std::sync::LazyLock::new(|| {
        std::env::var("K")
            .unwrap_or_default()
            .split(',')
            .filter_map(|pair| pair.split_once('='))
            .map(|(k, v)| (k.to_owned(), v.parse().unwrap()))
            .collect()
    });
    KNOBS.get(name).copied().unwrap_or(default)
}

/// What training found.
pub(crate) struct Outcome {
    pub pieces: Vec<Piece>,
    pub status: Status,
    pub estimate: Option<f64>,
    pub inference: inference::Inference,
    pub device: String,
    pub advice: Option<String>,
}

pub(crate) fn train(
    problem: &Problem,
    device: Opening,
    tolerance: f64,
    seed: Seed,
    supervisor: &mut Supervisor,
) -> Result<Outcome> {
    let system = System::new(problem)?;
    let pilot = pilot::run(&system, seed.of("pilot", 0))?;
    let mut device = device.finish()?;
    let frequency = if knob("freq", 0.0) > 0.0 {
        knob("freq", 0.0)
    } else {
        pilot.frequency.clamp(knob("minfreq", 0.7), knob("maxfreq", 2.0))
    };
    let design = Design { width: knob("width", architecture::FIRST_WIDTH as f64) as usize, frequency };
    let mut piece = design.build(&system, |inputs| design.hidden(&system, inputs), seed.of("weights", 0));
    Design::wake_outputs(&mut piece, seed.of("outputs", 0));
    piece.scales = pilot.scales;
    let growth = Growth::new(design.width, if problem.network.layers.is_some() { 0 } else { 64 });
    let mut fit = Fit::new(&system, &mut *device.backend, piece, design, growth, seed)?;
    let status = fit.run(tolerance, supervisor)?;
    let piece = fit.history.best.as_ref().map_or(&fit.objective.piece, |(_, piece)| piece).clone();
    let estimate = fit.estimate();
    fit.objective.replace_piece(piece.clone())?;
    let residuals = fit.objective.residuals(&piece.parameters)?;
    let chi_square =
        fit.objective.points.split(&residuals)[system.physical()..].iter().map(|r| crate::vector::dot(r, r)).sum();
    let inference = inference::infer(&mut fit.objective, chi_square)?;
    Ok(Outcome { pieces: vec![piece], status, estimate, inference, device: device.name(), advice: None })
}
