//! The order in which things are tried: the problem as it stands, and if that fails, windows of time or continuation.

use super::fit::{Ending, Fit, Goal, Means};
use super::inference::{Inference, infer};
use super::march::{self, Marched};
use super::system::System;
use super::window::InitialValueProblem;
use super::{advice, continuation};
use crate::model::piece::Piece;
use crate::{Result, Status};

/// An estimate at which modest networks show that the problem is better simplified than given larger ones.
const HOPELESS: f64 = 0.2;

/// What training found.
pub(crate) struct Outcome {
    pub pieces: Vec<Piece>,
    pub status: Status,
    pub estimate: Option<f64>,
    pub inference: Inference,
    pub advice: Option<String>,
}

pub(super) fn solve(system: &System, piece: Piece, tolerance: f64, means: &mut Means) -> Result<Outcome> {
    let goal = Goal::Tolerance(tolerance);
    let evolution = InitialValueProblem::recognise(system);
    // Networks of the user's own size say nothing of how hard the problem is.
    let can_simplify = means.plan.largest > 0 && (evolution.is_some() || continuation::applies(system));
    let effort = if can_simplify { means.modestly(HOPELESS.max(tolerance)) } else { means.fully() };
    let direct = conclude(means.fit(system, piece, &goal, effort, 0)?)?;
    if !can_simplify || direct.status != Status::Stalled || direct.estimate.is_some_and(|estimate| estimate <= HOPELESS)
    {
        return Ok(direct);
    }
    let Some(evolution) = evolution else {
        log::info!("a cold start fails, so the problem is approached through more diffusive ones");
        let (piece, effort) = (continuation::approach(system, means)?, means.fully());
        return conclude(means.fit(system, piece, &goal, effort, 0)?);
    };

    log::info!("one network cannot span the whole time, so it is solved in windows");
    let Marched { mut pieces, status, estimate } = march::run(&evolution, tolerance, means)?;
    let reached = pieces.last().map_or(Some(evolution.whole.start), |piece| piece.until);
    if reached.is_some() {
        pieces.extend(direct.pieces);
    }
    Ok(Outcome {
        pieces,
        status,
        estimate,
        inference: Inference::default(),
        advice: advice::after_windows(status, estimate, reached),
    })
}

fn conclude((mut fit, ending): (Fit, Ending)) -> Result<Outcome> {
    let mut status = if let Ending::With(status) = ending { status } else { Status::Stalled };
    let mut estimate = fit.estimate();
    let inference = infer(&mut fit.objective)?;
    if matches!(status, Status::Converged | Status::Stalled) && inference.unknowns.values().any(|one| !one.determined) {
        (status, estimate) = (Status::Undetermined, None);
    }
    let advice = advice::advise(&mut fit, status)?;
    Ok(Outcome { pieces: vec![fit.objective.piece], status, estimate, inference, advice })
}
