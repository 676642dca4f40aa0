//! From a problem to trained pieces.

mod advice;
mod anderson;
mod architecture;
mod balance;
mod collocation;
mod estimate;
mod first_order;
mod fit;
mod growth;
mod inference;
mod levenberg;
mod march;
mod measurements;
mod monitor;
mod objective;
mod pilot;
mod plan;
mod scaling;
mod supervisor;
mod system;
mod window;

use pinnion_problem::Problem;

use architecture::{Design, skeleton};
use fit::{Effort, Ending, Fit, Goal};
use inference::Inference;
use march::{March, Marched};
use pilot::Pilot;
use plan::Plan;
pub(crate) use supervisor::{Supervisor, Watcher};
use system::System;
use window::InitialValueProblem;

use crate::device::Opening;
use crate::model::piece::Piece;
use crate::random::Seed;
use crate::{DeviceChoice, Options, Result, Status};
use pinnion_engine::Precision;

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

/// An estimate at which modest networks show that the problem is better simplified than given larger ones.
const HOPELESS: f64 = 0.1;

/// What training found.
pub(crate) struct Outcome {
    pub pieces: Vec<Piece>,
    pub status: Status,
    pub estimate: Option<f64>,
    pub inference: Inference,
    pub advice: Option<String>,
}

/// What the user asks of a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub device: DeviceChoice,
    pub precision: Precision,
    pub tolerance: f64,
    pub seed: Seed,
}

/// A program with all the derivatives and functions that training `problem` will use.
pub(crate) fn typical_program(problem: &Problem) -> Result<std::sync::Arc<pinnion_engine::Program>> {
    let system = System::new(problem)?;
    Ok(system.program(&skeleton(&system, &Design::sized(&system, 300, 1.0).hidden(&system))))
}

/// Trains, and also gives the name of the device.
pub(crate) fn train(problem: &Problem, request: Request, supervisor: &mut Supervisor) -> Result<(Outcome, String)> {
    let Request { tolerance, seed, .. } = request;
    let system = System::new(problem)?;
    plan::check_memory(&system, request.device != DeviceChoice::Cpu && pinnion_device::driver_version().is_ok())?;
    let (program, options) = (Some(typical_program(problem)?), Options::stated(&problem.device));
    let opening = Opening::for_training(request.device, request.precision, program, &options, plan::points(&system));
    let pilot = Pilot::run(&system, seed.of("pilot", 0))?;
    let mut engine = opening.finish()?;
    let (plan, device) = (Plan::new(&system, &engine), engine.name());

    let frequency = if knob("freq", 0.0) > 0.0 { knob("freq", 0.0) } else { pilot.frequency.clamp(3.0, 5.0) };
    let design = Design::sized(&system, plan.first, frequency);
    let piece = pilot.hand_over(&system, design, &mut *engine.backend, seed)?;
    let evolution = InitialValueProblem::recognise(&system).filter(|_| problem.network.layers.is_none());
    let give_up = evolution.as_ref().map(|_| (plan.modest, knob("hopeless", HOPELESS)));
    let mut fit = Fit::new(&system, &mut *engine.backend, piece, design, seed)?;
    let ending = fit.run(&Goal::Tolerance(tolerance), Effort { max_parameters: plan.largest, give_up }, supervisor)?;
    let whole = conclude(&mut fit, if let Ending::With(status) = ending { status } else { Status::Stalled })?;
    drop(fit);
    let Some(problem) = evolution.filter(|_| ending == Ending::GaveUp) else { return Ok((whole, device)) };

    log::info!("one network cannot span the whole time, so it is solved in windows");
    let march = March { problem, backend: &mut *engine.backend, design, plan, seed };
    let Marched { mut pieces, status, estimate } = { march }.run(tolerance, supervisor)?;
    let reached = pieces.last().map_or(Some(system.range(system.time_axis().unwrap_or(0)).0), |piece| piece.until);
    if reached.is_some() {
        pieces.extend(whole.pieces);
    }
    let advice = advice::after_windows(status, estimate, reached);
    Ok((Outcome { pieces, status, estimate, inference: Inference::default(), advice }, device))
}

fn conclude(fit: &mut Fit, mut status: Status) -> Result<Outcome> {
    let mut estimate = fit.estimate();
    let inference = inference::infer(&mut fit.objective)?;
    if inference.unknowns.values().any(|unknown| !unknown.determined)
        && matches!(status, Status::Converged | Status::Stalled)
    {
        (status, estimate) = (Status::Undetermined, None);
    }
    Ok(Outcome {
        pieces: vec![fit.objective.piece.clone()],
        status,
        estimate,
        inference,
        advice: advice::advise(fit, status)?,
    })
}
