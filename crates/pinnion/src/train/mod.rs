//! From a problem to trained pieces.

mod advice;
mod anderson;
mod architecture;
mod balance;
mod collocation;
mod continuation;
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
mod session;
mod strategy;
mod supervisor;
mod system;
mod window;

use std::sync::Arc;

use pinnion_engine::{Precision, Program};
use pinnion_problem::Problem;

use architecture::{Design, skeleton};
pub(crate) use first_order::DEFAULT_MOMENTUM;
use fit::Means;
use pilot::Pilot;
use plan::Plan;
pub(crate) use session::{Course, Session};
pub(crate) use strategy::Outcome;
pub(crate) use supervisor::{Supervisor, Watcher};
use system::System;

use crate::device::Opening;
use crate::random::Seed;
use crate::{DeviceChoice, Options, Result};

/// What the user asks of a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub device: DeviceChoice,
    pub precision: Precision,
    pub tolerance: f64,
    pub seed: Seed,
}

/// A program with all the derivatives and functions that training `problem` will use.
pub(crate) fn typical_program(problem: &Problem) -> Result<Arc<Program>> {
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
    let (plan, device) = (Plan::new(&system, &engine).for_tolerance(tolerance), engine.name());
    let design = Design::sized(&system, plan.first, pilot.frequency());
    let piece = pilot.hand_over(&system, design, &mut *engine.backend, seed)?;
    let mut means = Means { backend: &mut *engine.backend, supervisor, design, plan, seed };
    Ok((strategy::solve(&system, piece, tolerance, &mut means)?, device))
}
