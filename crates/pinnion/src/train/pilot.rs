//! A first look at the solution, to learn the size of each field before real training starts.
//!
//! The pilot is a sum of fixed random sines. Fitting it is linear for a linear problem, so it finds the answer's size in
//! a few steps however wrong the first guess was.

use pinnion_lang::Activation;

use super::architecture::Design;
use super::collocation::draw_all;
use super::knob;
use super::levenberg::Levenberg;
use super::objective::Objective;
use super::scaling::Sizes;
use super::system::{Role, System};
use crate::model::piece::{Hidden, Piece, Scale, host_backend};
use crate::random::Seed;
use crate::sample::Sample;
use crate::vector::{dot, mean_square};
use crate::{Error, Result};

const FREQUENCIES: [f64; 3] = [2.0, 0.7, 6.0];
const PROBES: usize = 256;
const MAX_PASSES: usize = 4;
const STEPS_PER_PASS: usize = 4;

/// Damping that holds a parameter still.
const FROZEN: f64 = 1e40;

pub(super) struct Pilot {
    pub scales: Vec<Scale>,
    pub frequency: f64,
}

pub(super) fn run(system: &System, seed: Seed) -> Result<Pilot> {
    let probes = system.probes(PROBES, seed.of("probes", 0));
    let mut best: Option<(Pilot, Vec<f64>, Vec<f64>)> = None;
    for frequency in FREQUENCIES {
        let design = Design { width: knob("pilotwidth", 40.0) as usize, frequency };
        let sines = |inputs: &[_]| {
            vec![Hidden {
                width: if inputs.len() == 1 { design.width / 2 } else { design.width },
                activation: Activation::Sin,
            }]
        };
        let mut piece = design.build(system, sines, seed.of("sines", 0));
        if let Some((first, ..)) = &best {
            piece.scales.clone_from(&first.scales);
        }
        piece = leave_zero(system, piece, seed)?;
        // The conditions alone give the levels, at which the equations are more likely to make sense than at zero.
        let conditions = system.without(Role::Equation);
        if best.is_none() && !conditions.constraints.is_empty() {
            let (fitted, ..) = fit(&conditions, piece.clone(), &probes, 1e-4, seed)?;
            if first_not_finite(system, &fitted, seed)?.is_none() {
                piece = fitted;
            }
        }
        let (piece, weights, misfits) = fit(system, piece, &probes, knob("pilotdamp", 1e-12), seed)?;
        log::debug!("pilot at frequency {frequency}: loss {:.2e}, {:?}", dot(&weights, &misfits), piece.scales);
        let pilot = Pilot { scales: piece.scales, frequency };
        best = match best {
            Some((other, judge, theirs)) if dot(&judge, &misfits).total_cmp(&(0.5 * dot(&judge, &theirs))).is_ge() => {
                Some((other, judge, theirs))
            }
            Some((_, judge, _)) => Some((pilot, judge, misfits)),
            None => Some((pilot, weights, misfits)),
        };
    }
    Ok(best.expect("there is a frequency").0)
}

fn samples(system: &System, seed: Seed) -> Result<Vec<Sample>> {
    let count = |role| if role == Role::Condition { 64 } else { 256 };
    draw_all(system, &system.constraints.iter().map(|constraint| count(constraint.role)).collect::<Vec<_>>(), seed)
}

/// The first constraint whose residual or slope is not finite, or that is unmet and that no small change would move.
fn first_not_finite(system: &System, piece: &Piece, seed: Seed) -> Result<Option<(usize, bool)>> {
    let mut backend = host_backend();
    let mut objective = Objective::new(system, &mut *backend, piece.clone(), samples(system, seed)?)?;
    let (linear, _) = objective.linearise()?;
    let sizes =
        |per_row| objective.points.split(per_row).into_iter().map(|block| block.iter().map(|x| x.abs()).sum::<f64>());
    let judged: Vec<(f64, f64)> = sizes(&linear.residuals).zip(sizes(&linear.row_squares)).collect();
    let broken = judged.iter().position(|(residual, slope)| !(residual + slope).is_finite());
    let flat = judged.iter().position(|&(residual, slope)| residual > 0.0 && slope == 0.0);
    Ok(broken.map(|index| (index, true)).or(flat.map(|index| (index, false))))
}

/// Moves the fields off zero where a statement has no value or no slope there, as `log(u)` and `integral(u^2) = 1` have.
fn leave_zero(system: &System, piece: Piece, seed: Seed) -> Result<Piece> {
    let mut finite = None;
    let mut culprit = 0;
    for (level, is_varied) in [(0.0, false), (1.0, false), (0.5, false), (0.5, true), (300.0, true), (-1.0, true)] {
        let mut moved = piece.clone();
        moved.scales.iter_mut().for_each(|scale| scale.level += level * scale.spread);
        if is_varied {
            Design::wake_outputs(&mut moved, seed);
            moved.scales.iter_mut().for_each(|scale| scale.spread *= 0.1);
        }
        match first_not_finite(system, &moved, seed)? {
            None => return Ok(moved),
            Some((_, false)) => finite = finite.or(Some(moved)),
            Some((index, true)) => culprit = index,
        }
    }
    finite.ok_or_else(|| {
        Error::input(format!("{} is not finite for any first guess of the fields", system.constraints[culprit].label))
            .help("look for a division by zero, or a root or logarithm of a negative number")
    })
}

/// Fits the last layers and rescales until the scales settle. Also gives each constraint's weight and mean square.
fn fit(
    system: &System,
    piece: Piece,
    probes: &[Sample],
    damping: f64,
    seed: Seed,
) -> Result<(Piece, Vec<f64>, Vec<f64>)> {
    let layout = piece.layout();
    let mut stiffness = vec![FROZEN; layout.size()];
    for network in layout.networks() {
        stiffness[network.last().weights()].fill(1.0);
        // So that a constant goes to the bias, and is not imitated by sines.
        stiffness[network.last().biases()].fill(1e-6);
    }
    let mut backend = host_backend();
    let mut objective = Objective::new(system, &mut *backend, piece, samples(system, seed)?)?;
    for pass in 0..MAX_PASSES {
        let mut optimiser = Levenberg { damping, stiffness: stiffness.clone() };
        for _ in 0..STEPS_PER_PASS {
            if optimiser.step(&mut objective)?.ratio > 0.9 {
                break;
            }
        }
        let values = objective.piece.evaluate(&system.fields().into_iter().zip(probes).collect::<Vec<_>>())?;
        match Sizes::measure(system, &objective.piece, &values)?
            .rescaled(&objective.piece, if pass == 0 { 1.0 } else { 1.5 })
        {
            Some(rescaled) => objective.replace_piece(rescaled)?,
            None => break,
        }
    }
    objective.replace_samples(samples(system, seed.of("held out", 0))?)?;
    let (linear, _) = objective.linearise()?;
    let misfits = objective.points.split(&linear.residuals).into_iter().map(mean_square).collect();
    Ok((objective.piece.clone(), objective.weights(), misfits))
}
