//! The error of networks by cells: the problem is solved again by a Galerkin method, starting from their answer.
//!
//! Cells hold each balance exactly, find narrow features from the text, and march through time. So they see what least
//! squares at points cannot: a false source at a corner, a dose between two points, growth from rest, a shock's speed.

use pinnion_cells::{Device, Failure, Stop};
use pinnion_geometry::Points;
use pinnion_lang::Expr;
use pinnion_problem::norm::worst;

use crate::discretise::CollocationProblem;
use crate::error::Result;
use crate::estimate::{Candidate, Estimator, Evidence, Probes, Record, Second};
use crate::forward::{self, Forward, Guess, Unmet};
use crate::inverse::ReducedFit;
use crate::run::Run;
use crate::space::Solution;
use crate::wording::rounded;

pub(super) struct CellSolution;

struct Check<'a> {
    candidate: Candidate<'a>,
    device: Device,
    /// The tolerance of the cells.
    accuracy: f64,
    stop: Stop<'a>,
}

impl Estimator for CellSolution {
    fn examine(&self, candidate: Candidate, run: &mut Run) -> Result<Evidence> {
        let CollocationProblem { problem, settings, .. } = *candidate.collocation;
        let tuning = &settings.tuning.checks;
        let spent = run.limits.elapsed();
        let deadline = tuning.more_time(spent).min(spent.midpoint(run.limits.seconds));
        run.polled(deadline / run.limits.seconds, |poll| {
            let accuracy = tuning.cells_share * settings.tolerance;
            let check =
                Check { candidate, device: Device::cpu(settings.host_bytes), accuracy, stop: &|| poll.should_stop() };
            match problem.own_axes() == problem.domain.axes().len() && endless_time(candidate.collocation).is_none() {
                true if problem.measurements.is_empty() => check.forward(),
                true => check.fit(),
                false => check.cases(),
            }
        })
    }
}

impl Check<'_> {
    fn forward(&self) -> Result<Evidence> {
        let Candidate { collocation, solution, .. } = self.candidate;
        let of = collocation.problem;
        if forward::obstacle(of).is_some() {
            return Ok(Evidence::Silent);
        }
        let guess = Guess { of, solution, parameters: &[] };
        let Forward { space, error, outputs, .. } =
            match Forward::solve(of, self.accuracy, &self.device, Some(guess), self.stop) {
                Ok(found) => found,
                Err(unmet) => match usable(unmet) {
                    Ok(found) => found,
                    Err(evidence) => return Ok(evidence),
                },
            };
        let second = Solution::from(space);
        let probes = Probes::new(collocation);
        let evidence = self.compare(&probes, &probes.record(&second)?, error)?;
        Ok(evidence.map_or(Evidence::Silent, |own| {
            Evidence::Measured(Box::new(Second { solution: Some((second, error)), outputs, ..own }))
        }))
    }

    fn fit(&self) -> Result<Evidence> {
        let Candidate { collocation, solution, .. } = self.candidate;
        let settings = collocation.settings.clone().with_tolerance(self.accuracy);
        let stricter = collocation.under(&settings);
        let Some(mut fit) = ReducedFit::new(&stricter, &self.device, Some(solution)) else {
            return Ok(Evidence::Silent);
        };
        while let Ok(fitted) = fit.refine(self.stop) {
            if let Some(why) = fitted.freedom(collocation.problem) {
                return Ok(Evidence::Undetermined { why, free: Some(fitted.free), is_certain: true });
            } else if fitted.error <= self.accuracy {
                let probes = Probes::new(collocation);
                let Some(own) = self.compare(&probes, &probes.record(&fitted.solution)?, fitted.error)? else { break };
                return Ok(Evidence::Measured(Box::new(Second {
                    solution: Some((fitted.solution, fitted.error)),
                    outputs: fitted.outputs,
                    covariance: Some(fitted.covariance),
                    misfit: fitted.inference.misfit,
                    ..own
                })));
            }
        }
        Ok(Evidence::Silent)
    }

    /// Cases that cells take: a few values of the parameters, each with its share of the probes, and an endless time up
    /// to the last probe.
    fn cases(&self) -> Result<Evidence> {
        let Candidate { collocation, solution, .. } = self.candidate;
        let of = collocation.problem;
        let own = of.own_axes();
        let has_parameters = own < of.domain.axes().len();
        let tuning = &collocation.tuning().checks;
        let count = match own {
            _ if !has_parameters => 1,
            1 => tuning.cases_in_1d,
            _ => tuning.cases,
        };
        let mut probes = Probes::new(collocation);
        let first = probes.points[0].clone();
        let mut record = Record { fields: vec![Vec::new(); probes.points.len()], ..Record::default() };
        let mut errors = Vec::new();
        for index in 0..count {
            let parameters = &first.point(index)[own..];
            let mut case = if has_parameters { of.at_parameters(parameters) } else { Some(of.clone()) };
            if let Some(time) = endless_time(collocation) {
                let last =
                    probes.points.iter().flat_map(|points| &points.coordinates[time]).copied().fold(f64::MIN, f64::max);
                case = case.and_then(|case| forward::until(&case, time, last));
            }
            let case = case.filter(|case| forward::obstacle(case).is_none());
            let Some(case) = case else { return Ok(Evidence::Silent) };
            let guess = Guess { of, solution, parameters };
            let solved = Forward::solve(&case, self.accuracy, &self.device, Some(guess), self.stop).or_else(usable);
            let Forward { space, error, .. } = match solved {
                _ if (self.stop)() => {
                    return self.refutation(&probes, record, worst(errors), index as f64 / count as f64);
                }
                Ok(found) => found,
                Err(Evidence::Undetermined { .. }) if endless_time(collocation).is_some() => {
                    return Ok(Evidence::Silent);
                }
                Err(evidence) => return Ok(evidence),
            };
            errors.push(error);
            let second = Solution::from(space);
            for (field, points) in probes.points.iter_mut().enumerate() {
                let rows = index * points.len() / count..(index + 1) * points.len() / count;
                points.coordinates[own..]
                    .iter_mut()
                    .zip(parameters)
                    .for_each(|(column, &value)| column[rows.clone()].fill(value));
                let coordinates =
                    points.coordinates[..own].iter().map(|column| column[rows.clone()].to_vec()).collect();
                let part = Points { coordinates, normals: Vec::new() };
                record.fields[field].extend(
                    second
                        .evaluate(case.domain.axes(), &[Expr::field(field, case.fields[field].arguments)], &part)?
                        .remove(0),
                );
            }
        }
        if let Some(why) = self.unsolvable_end() {
            return Ok(Evidence::Doubt { why, could_pass: false });
        }
        // These cases can refute outputs, but not confirm them.
        let tolerance = collocation.settings.tolerance;
        let second = self
            .compare(&probes, &record, worst(errors) + of.truncation())?
            .filter(|own| of.outputs.is_empty() || own.error > tolerance);
        Ok(second.map_or(Evidence::Silent, |second| Evidence::Measured(Box::new(second))))
    }

    /// What a `share` of the cases shows, when there was no time for the rest. It can refute, but not confirm.
    fn refutation(&self, probes: &Probes, mut cells: Record, error: f64, share: f64) -> Result<Evidence> {
        let Candidate { collocation, solution, .. } = self.candidate;
        for (done, own) in cells.fields.iter_mut().zip(probes.record(solution)?.fields) {
            done.extend_from_slice(&own[done.len()..]);
        }
        let second = self.compare(probes, &cells, error)?.filter(|_| share > 0.0);
        let second = second.map(|own| Second { error: (own.error - error) / share.sqrt() - error, ..own });
        let second = second.filter(|own| own.error > collocation.settings.tolerance);
        Ok(second.map_or(Evidence::Silent, |second| Evidence::Measured(Box::new(second))))
    }

    /// A branch of solutions may end within a range, and networks would go on past that. So each range's ends are tried:
    /// all low or all high, and each by itself at its other end. The answer is a clause on the first that has no solution.
    fn unsolvable_end(&self) -> Option<String> {
        let Candidate { collocation, solution, .. } = self.candidate;
        let of = collocation.problem;
        let all = &of.domain.axes()[of.own_axes()..];
        // Functions stay at their means.
        let (axes, coefficients) = all.split_at(all.partition_point(|axis| !axis.is_gaussian));
        let inset = collocation.tuning().checks.inset;
        let corner = |(is_high, odd): (bool, usize)| -> Vec<f64> {
            let share = |index: usize| if is_high == (index == odd) { inset } else { 1.0 - inset };
            let ends = axes.iter().enumerate().map(|(index, axis)| axis.quantile(share(index)));
            ends.chain(coefficients.iter().map(|_| 0.0)).collect()
        };
        let odd = (0..=axes.len()).take(if axes.len() > 2 { usize::MAX } else { axes.len().pow(2) });
        odd.flat_map(|odd| [(false, odd), (true, odd)]).map(corner).find_map(|parameters| {
            let case = of.at_parameters(&parameters).filter(|case| forward::obstacle(case).is_none())?;
            let guess = Guess { of, solution, parameters: &parameters };
            let cause = Forward::solve(&case, self.accuracy, &self.device, Some(guess), self.stop).err()?.cause;
            let values =
                axes.iter().zip(&parameters).map(|(axis, value)| format!("{} = {}", axis.name, rounded(*value)));
            matches!(cause, Failure::Diverged | Failure::Singular | Failure::Undetermined(_))
                .then(|| format!("at {} there seems to be no solution: {cause}", values.collect::<Vec<_>>().join(", ")))
        })
    }

    /// There is nothing to say if the cells' own `error` could decide either way.
    fn compare(&self, probes: &Probes, cells: &Record, error: f64) -> Result<Option<Second>> {
        let Candidate { collocation, solution, .. } = self.candidate;
        let tolerance = collocation.settings.tolerance;
        let networks = probes.record(solution)?;
        let scales = probes.scales(|field| solution.scale(field));
        let gap = cells.change(&networks, &scales);
        let is_clear = error <= self.accuracy || gap + error <= tolerance || gap - error > tolerance;
        Ok(is_clear.then(|| Second {
            error: gap + error,
            map: probes.map(&networks, cells, &scales),
            solution: None,
            outputs: Vec::new(),
            is_coarse: false,
            covariance: None,
            misfit: None,
        }))
    }
}

fn endless_time(collocation: &CollocationProblem) -> Option<usize> {
    collocation.time_axis().filter(|&time| collocation.problem.domain.axes()[time].is_open())
}

/// The last solution of cells that have missed their tolerance, or else what their failure shows.
fn usable(Unmet { cause, best }: Unmet) -> std::result::Result<Forward, Evidence> {
    match (cause, best.map(|best| *best)) {
        (Failure::Undetermined(why), _) => Err(Evidence::Undetermined { why, free: None, is_certain: true }),
        (Failure::Exhausted(_), Some(Forward { doubt: Some(why), .. })) => {
            Err(Evidence::Doubt { why, could_pass: false })
        }
        (_, Some(best)) if best.error.is_finite() => Ok(best),
        _ => Err(Evidence::Silent),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::settings::Settings;
    use crate::testing;

    #[test]
    fn the_cases_before_a_stop_still_refute() {
        let problem = testing::problem(
            "fields = ['u']\nequations = ['u_t = -k*u']\nconditions = ['u = 1 at t = 0']\n\
             domain.t = [0, 1]\nparameters.k = [1, 2]",
        );
        let settings = Settings::default();
        let collocation = CollocationProblem::new(&problem, &settings).unwrap();
        let solution = testing::random_networks(&problem).into();
        let polls = AtomicUsize::new(0);
        let refutes = |allowed: usize| {
            polls.store(0, Ordering::Relaxed);
            let check = Check {
                candidate: Candidate { collocation: &collocation, solution: &solution, is_accurate: true },
                device: Device::cpu(settings.host_bytes),
                accuracy: 1e-4,
                stop: &|| polls.fetch_add(1, Ordering::Relaxed) >= allowed,
            };
            matches!(check.cases().unwrap(), Evidence::Measured(second) if second.error > 1.0)
        };
        assert!(refutes(usize::MAX));
        assert!(refutes(polls.load(Ordering::Relaxed) / 2));
        assert!(!refutes(0));
    }
}
