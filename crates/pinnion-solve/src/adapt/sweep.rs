//! The adaptive loop over parameters: a forward solve on cells at each Chebyshev point, and more points where a
//! series has the largest last terms.

use std::collections::HashMap;

use pinnion_cells::{Device, Failure, Reading, Stop};
use pinnion_geometry::Points;
use pinnion_lang::Symbol;
use pinnion_optim::vector::{add_scaled, plus_scaled};
use pinnion_problem::Problem;
use pinnion_problem::norm::{mean, root_mean_square, standard_deviation, worst};

use super::between::{Resonances, Suspect, suspect, unresolved};
use crate::discretise::CollocationProblem;
use crate::estimate::{Probes, Record};
use crate::forward::{self, Forward, error_of};
use crate::space::{Grid, Nodes, Scale, Solution, Space, Sweep, grid, tabulate, weights};

/// A sweep under way.
pub(crate) struct SweepFit<'a> {
    collocation: &'a CollocationProblem<'a>,
    device: &'a Device,
    probes: Probes<'a>,
    nodes: Vec<Nodes>,
    /// The error to reach, which is below the tolerance if the outputs call for that.
    goal: f64,
    /// The sweep that met the goal before.
    earlier: Option<Solution>,
    /// By the bits of their parameters.
    members: HashMap<Vec<u64>, Member>,
}

/// The solution at given parameters.
pub(super) struct Member {
    pub space: Space,
    pub error: f64,
    /// That of its weakest mode, if it is steady.
    pub gain: Option<f64>,
    /// Each visible field at the probes.
    pub values: Vec<Vec<f64>>,
}

impl Member {
    /// With the values at some `probes` for each visible field, whose own parameters do not count.
    pub fn solve(
        problem: &Problem,
        parameters: &[f64],
        accuracy: f64,
        device: &Device,
        probes: &[Points],
        stop: Stop,
    ) -> Result<Self, Failure> {
        let declined = |why: &str| match problem.input_functions() {
            [] => Failure::NotCovered(format!("at the parameters {parameters:?}, {why}")),
            [function, ..] => Failure::NotCovered(format!("at a draw of `{}`, {why}", function.name)),
        };
        let case = problem.at_parameters(parameters).ok_or_else(|| declined("a place is empty"))?;
        let Forward { space, error, gain, .. } =
            Forward::solve(&case, accuracy, device, None, stop).map_err(|unmet| match unmet.cause {
                Failure::Undetermined(why) => declined(&why),
                cause => cause,
            })?;
        let solution = Solution::from(space.clone());
        let values = |(field, points): (usize, &Points)| {
            let points =
                Points { coordinates: points.coordinates[..case.domain.axes().len()].to_vec(), normals: Vec::new() };
            solution.evaluate(case.domain.axes(), &[case.value_of(field)], &points).map(|mut columns| columns.remove(0))
        };
        let values: Result<_, _> = probes.iter().enumerate().map(values).collect();
        Ok(Self { space, error, gain, values: values.map_err(|_| Failure::NotFinite)? })
    }
}

impl<'a> SweepFit<'a> {
    /// There is none unless cells take the problem at given parameters, and few enough of those resolve its data.
    pub fn new(collocation: &'a CollocationProblem<'a>, device: &'a Device) -> Option<Self> {
        let CollocationProblem { problem, settings, .. } = *collocation;
        let tuning = &settings.tuning.sweep;
        let parameters = problem.domain.axes().iter().enumerate().skip(problem.own_axes());
        let nodes: Vec<Nodes> = parameters.map(|(index, axis)| Nodes::new(index, axis, tuning.first_degree)).collect();
        if !Self::suits(collocation) || !problem.input_functions().is_empty() {
            return None;
        }
        let probes = Probes::new(collocation);
        let mut sweep = Self {
            collocation,
            device,
            probes,
            nodes,
            goal: settings.tolerance,
            earlier: None,
            members: HashMap::new(),
        };
        while sweep.is_affordable() {
            let missed =
                sweep.nodes.iter().enumerate().find_map(|(own, nodes)| Some((own, unresolved(collocation, nodes)?)));
            let Some((parameter, panel)) = missed else { return Some(sweep) };
            sweep.enrich(parameter, panel);
        }
        None
    }

    /// Whether there are parameters, and cells take the problem at given values of them.
    pub(super) fn suits(collocation: &CollocationProblem) -> bool {
        let problem = collocation.problem;
        let axes = &problem.domain.axes()[problem.own_axes()..];
        let middle: Vec<f64> = axes.iter().map(|axis| Nodes::new(0, axis, 2).value(1)).collect();
        !axes.is_empty() && problem.at_parameters(&middle).is_some_and(|case| forward::obstacle(&case).is_none())
    }

    fn is_affordable(&self) -> bool {
        let tuning = &self.collocation.tuning().sweep;
        let members = self.nodes.iter().fold(1usize, |count, nodes| count.saturating_mul(nodes.count()));
        members <= tuning.most_members
    }

    /// Raises the degree along a parameter while that is worth it, and from then on halves a panel.
    fn enrich(&mut self, parameter: usize, panel: usize) {
        let tuning = &self.collocation.tuning().sweep;
        let nodes = &mut self.nodes[parameter];
        if nodes.panels() == 1 && nodes.degree < tuning.most_degree {
            nodes.degree *= 2;
        } else {
            nodes.degree = tuning.panel_degree;
            nodes.bisect(panel);
        }
    }

    /// The tolerance of each member.
    fn accuracy(&self) -> f64 {
        self.collocation.tuning().sweep.member_share * self.goal
    }

    /// The next sweep, its error and its outputs. Those are judged by two sweeps whose members differ in accuracy.
    pub fn refine(&mut self, stop: Stop) -> Result<(Solution, f64, Vec<Reading>), Failure> {
        let problem = self.collocation.problem;
        let (solution, error) = self.interpolate(stop)?;
        let outputs = solution.outputs(problem, &problem.outputs, self.earlier.as_ref(), self.goal);
        if error <= self.goal {
            self.goal = self.accuracy();
            self.earlier = Some(solution.clone());
            self.members.clear();
        }
        Ok((solution, worst([error, error_of(&outputs)]), outputs))
    }

    /// Solves at all nodes, and gives the sweep and its error. The next call has more nodes if that misses the goal.
    fn interpolate(&mut self, stop: Stop) -> Result<(Solution, f64), Failure> {
        if !self.is_affordable() {
            return Err(Failure::Exhausted("the fields change too much with the parameters to be interpolated".into()));
        }
        let points = grid(&self.nodes);
        let values =
            |point: &Vec<usize>| self.nodes.iter().zip(point).map(|(nodes, &node)| nodes.value(node)).collect();
        let cases: Vec<Vec<f64>> = points.iter().map(values).collect();
        let key = |case: &[f64]| case.iter().map(|value| value.to_bits()).collect::<Vec<u64>>();
        for case in &cases {
            if !self.members.contains_key(&key(case)) {
                self.members.insert(key(case), self.solve(case, stop)?);
            }
        }
        let members: Vec<&Member> = cases.iter().map(|case| &self.members[&key(case)]).collect();
        let record = self.interpolated(&members);
        let own_scale = |field: usize| worst(members.iter().map(|member| member.space.scale(field).std));
        let scale = |field: usize| match record.fields.get(field) {
            Some(values) if standard_deviation(values) > 0.0 => {
                Scale { mean: mean(values), std: standard_deviation(values).max(self.accuracy() * own_scale(field)) }
            }
            _ => Scale { std: own_scale(field), ..members[0].space.scale(field) },
        };
        let scales: Vec<Scale> = (0..self.collocation.problem.fields.len()).map(scale).collect();

        let error_scales = self.probes.scales(|field| scales[field]);
        let relative = |errors: Vec<Vec<f64>>| {
            let fields = record.fields.iter().zip(errors).map(|(values, errors)| plus_scaled(values, 1.0, &errors));
            record.change(&Record { fields: fields.collect(), ..Record::default() }, &error_scales)
        };
        let of_members = |(field, values): (usize, &Vec<f64>)| {
            let each: Vec<f64> = members.iter().map(|own| own.error * standard_deviation(&own.values[field])).collect();
            vec![root_mean_square(&each); values.len()]
        };
        let panels =
            self.nodes.iter().enumerate().flat_map(|(own, nodes)| (0..nodes.panels()).map(move |panel| (own, panel)));
        let mut tails: Vec<_> = panels.map(|place| (place, relative(self.tail(place, &points, &members)))).collect();
        let spaces = members.iter().map(|member| member.space.clone()).collect();
        let solution: Solution =
            Space::Sweep(Sweep { grid: Grid::Tensor(self.nodes.clone()), members: spaces, scales }).into();
        let of_members = relative(record.fields.iter().enumerate().map(of_members).collect());
        let total = |tails: &[((usize, usize), f64)]| {
            let along = |parameter: usize| {
                tails.iter().filter(|tail| tail.0.0 == parameter).fold(0.0, |sum, tail| tail.1.hypot(sum))
            };
            (0..self.nodes.len()).map(along).sum::<f64>() + of_members
        };
        // The tails know only the nodes. So it is solved again where the residual is worst, and towards each resonance.
        let weights = weights(&self.nodes);
        let tail_at = |parameter: usize, Suspect { parameters, share }: &Suspect, mut misses: Vec<Vec<f64>>| {
            let value = |symbol: &Symbol| {
                if let Symbol::Coordinate(axis) = symbol { parameters[axis - self.nodes[0].axis] } else { f64::NAN }
            };
            for (weight, member) in weights.iter().map(|weight| weight.evaluate(value)).zip(&members) {
                misses.iter_mut().zip(&member.values).for_each(|(misses, values)| add_scaled(misses, -weight, values));
            }
            ((parameter, self.nodes[parameter].panel_at(parameters[parameter])), share.sqrt() * relative(misses))
        };
        for (parameter, nodes) in self.nodes.iter().enumerate() {
            if total(&tails) > self.goal {
                break;
            }
            if let Some(found) = suspect(self.collocation, &solution, nodes.axis).map_err(|_| Failure::NotFinite)? {
                tails.push(tail_at(parameter, &found, self.solve(&found.parameters, stop)?.values));
            }
            let Some((line, mut resonances)) = self.gains_along(parameter, &cases, &members) else { continue };
            while let Some((value, share)) = resonances.next().filter(|_| total(&tails) <= self.goal) {
                let mut found = Suspect { parameters: line.clone(), share };
                found.parameters[parameter] = value;
                let member = self.solve(&found.parameters, stop)?;
                resonances.add(value, member.gain.unwrap_or_default());
                tails.push(tail_at(parameter, &found, member.values));
            }
        }
        let error = total(&tails);
        if let Some(&((parameter, panel), _)) =
            tails.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| error > self.goal)
        {
            self.enrich(parameter, panel);
        }
        Ok((solution, error))
    }

    /// The parameters of the member with the greatest gain, and the gains of those that differ from it only in one.
    fn gains_along(
        &self,
        parameter: usize,
        cases: &[Vec<f64>],
        members: &[&Member],
    ) -> Option<(Vec<f64>, Resonances<'a>)> {
        let gains: Vec<f64> = members.iter().map(|member| member.gain).collect::<Option<_>>()?;
        let (line, _) = cases.iter().zip(&gains).max_by(|a, b| a.1.total_cmp(b.1))?;
        let mut resonances = Resonances { tuning: &self.collocation.settings.tuning.sweep, samples: Vec::new() };
        for (case, gain) in cases.iter().zip(gains) {
            if (0..line.len()).all(|other| other == parameter || case[other] == line[other]) {
                resonances.add(case[parameter], gain);
            }
        }
        Some((line.clone(), resonances))
    }

    fn solve(&self, parameters: &[f64], stop: Stop) -> Result<Member, Failure> {
        Member::solve(self.collocation.problem, parameters, self.accuracy(), self.device, &self.probes.points, stop)
    }

    /// The sweep at the probes.
    fn interpolated(&self, members: &[&Member]) -> Record {
        let weights = weights(&self.nodes);
        let field = |(field, points): (usize, &Points)| {
            let mut sums = vec![0.0; points.len()];
            for (weights, member) in tabulate(&weights, points).iter().zip(members) {
                add_scaled(&mut sums, 1.0, &pinnion_optim::vector::product(weights, &member.values[field]));
            }
            sums
        };
        Record { fields: self.probes.points.iter().enumerate().map(field).collect(), ..Record::default() }
    }

    /// What interpolating in one panel adds to the error, for each field and probe: `√n` times the last two terms of its
    /// Chebyshev series, which holds even where they fall only as `1/n`.
    fn tail(&self, (parameter, panel): (usize, usize), points: &[Vec<usize>], members: &[&Member]) -> Vec<Vec<f64>> {
        let nodes = &self.nodes[parameter];
        let stride: usize = self.nodes[parameter + 1..].iter().map(Nodes::count).product();
        let lines: Vec<usize> =
            (0..points.len()).filter(|&first| points[first][parameter] == panel * (nodes.degree + 1)).collect();
        let share = |first: usize| -> f64 {
            let of_node = |(own, nodes): (usize, &Nodes)| {
                nodes.width(points[first][own] / (nodes.degree + 1))
                    / if own == parameter { 1.0 } else { nodes.degree as f64 + 1.0 }
            };
            self.nodes.iter().enumerate().map(of_node).product()
        };
        let of_field = |(field, probes): (usize, &Points)| {
            let mut squares = vec![0.0; probes.len()];
            for (first, k) in lines.iter().flat_map(|first| [(first, nodes.degree - 1), (first, nodes.degree)]) {
                let mut term = vec![0.0; probes.len()];
                let share = share(*first);
                for node in 0..=nodes.degree {
                    add_scaled(&mut term, nodes.transform(k, node), &members[first + node * stride].values[field]);
                }
                squares.iter_mut().zip(term).for_each(|(square, term)| *square += share * term * term / 2.0);
            }
            squares.into_iter().map(|square| (square * nodes.degree as f64).sqrt()).collect()
        };
        self.probes.points.iter().enumerate().map(of_field).collect()
    }
}
