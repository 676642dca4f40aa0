//! Isothermal flow of an ideal gas, by Newton's method.
//!
//! A state is each pipe's mass flow, then each node's squared pressure. A pipe obeys p_from² − p_to² = K q|q|. At a
//! node, inflow − outflow = demand + the rate at which gas is stored. The Jacobian's pattern never changes, so it is
//! analysed once.

use pinnion_sparse::{Batch, Csr, Error, Options, Solver};

use crate::Result;
use crate::network::Network;

const MAX_ITERATIONS: usize = 100;
/// Of each equation, against the size of its terms.
const TOLERANCE: f64 = 1e-14;

/// The time step that a state ends: backward Euler.
pub struct TimeStep<'a> {
    pub seconds: f64,
    pub start: &'a [f64],
}

pub struct Flow<'a> {
    network: &'a Network,
    jacobian: Csr,
    solver: Option<Solver>,
    /// Where each equation's own unknown lies in the Jacobian. No other entry ever changes.
    diagonal: Vec<usize>,
    /// The sizes of flows and of squared pressures.
    typical_flow: f64,
    highest: f64,
}

impl<'a> Flow<'a> {
    pub fn new(network: &'a Network) -> Result<Self> {
        let Network { nodes, pipes } = network;
        let size = pipes.len() + nodes.len();
        let mut entries: Vec<_> = (0..size).map(|k| (k, k, 0.0)).collect();
        for (k, pipe) in pipes.iter().enumerate() {
            for (node, sign) in [(pipe.from, 1.0), (pipe.to, -1.0)] {
                if nodes[node].fixed_pressure.is_none() {
                    entries.extend([(k, pipes.len() + node, sign), (pipes.len() + node, k, sign)]);
                }
            }
        }
        let jacobian = Csr::from_triplets(size, size, entries)?;
        let diagonal = (0..size).filter_map(|k| jacobian.position(k, k)).collect();
        let typical_flow = nodes.iter().map(|node| node.demand.abs()).sum::<f64>().max(1e-3);
        let highest = nodes.iter().filter_map(|node| node.fixed_pressure).fold(0.0, f64::max).powi(2);
        Ok(Self { network, jacobian, solver: None, diagonal, typical_flow, highest })
    }

    /// A first guess: no flow, and the highest pressure wherever it is not fixed.
    pub fn at_rest(&self) -> Vec<f64> {
        let squares = self.network.nodes.iter().map(|node| node.fixed_pressure.map_or(self.highest, |p| p * p));
        self.network.pipes.iter().map(|_| 0.0).chain(squares).collect()
    }

    pub fn pressures(&self, state: &[f64]) -> Result<Vec<f64>> {
        let squares = &state[self.network.pipes.len()..];
        match squares.iter().position(|&square| square <= 0.0) {
            Some(k) => {
                Err(format!("the demand is too high: no pressure is left at node {}", self.network.nodes[k].id))?
            }
            None => Ok(squares.iter().map(|square| square.sqrt()).collect()),
        }
    }

    /// Improves `state` until it meets the demand: steadily, or at the end of a time step.
    pub fn solve(&mut self, state: &mut [f64], demand: &[f64], step: Option<&TimeStep<'_>>) -> Result<()> {
        let (mut residual, mut change) = (vec![0.0; state.len()], vec![0.0; state.len()]);
        let mut values = self.jacobian.values().to_vec();
        for iteration in 0..MAX_ITERATIONS {
            // One iteration at the least, so that small errors cannot pile up over many time steps.
            if self.linearise(state, demand, step, &mut values, &mut residual) && iteration > 0 {
                return Ok(());
            }
            self.newton_step(&values, &residual, &mut change).map_err(|error| self.explain(error))?;
            state.iter_mut().zip(&change).for_each(|(value, change)| *value -= change);
            if step.is_some() {
                self.pressures(state)?;
            }
        }
        Err("Newton's method did not converge".into())
    }

    /// Solves the steady flow for each list of demands. Every Newton step is one batch of the unfinished ones.
    pub fn solve_scenarios(&self, start: &[f64], demands: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
        let (size, entries) = (start.len(), self.jacobian.values().len());
        let mut batch = Batch::new(&self.jacobian, Options::default())?;
        let mut states = vec![start.to_vec(); demands.len()];
        let mut open: Vec<usize> = (0..demands.len()).collect();
        let mut values = self.jacobian.values().repeat(open.len());
        let (mut residuals, mut changes) = (vec![0.0; open.len() * size], vec![0.0; open.len() * size]);
        for _ in 0..MAX_ITERATIONS {
            let mut count = 0;
            open.retain(|&k| {
                let (values, residual) = (&mut values[count * entries..], &mut residuals[count * size..][..size]);
                let converged = self.linearise(&states[k], &demands[k], None, values, residual);
                count += usize::from(!converged);
                !converged
            });
            if open.is_empty() {
                return Ok(states);
            }
            let changes = &mut changes[..count * size];
            let statuses = batch.solve(&values[..count * entries], &residuals[..count * size], changes)?;
            for ((&k, status), change) in open.iter().zip(statuses).zip(changes.chunks(size)) {
                status.map_err(|error| format!("scenario {k}: {}", self.explain(error)))?;
                states[k].iter_mut().zip(change).for_each(|(value, change)| *value -= change);
            }
        }
        Err("Newton's method did not converge".into())
    }

    /// The gas in the pipes, in kg.
    pub fn stored(&self, state: &[f64]) -> Result<f64> {
        Ok(self.network.nodes.iter().zip(self.pressures(state)?).map(|(node, p)| node.capacity * p).sum())
    }

    /// What the nodes of fixed pressure supply, less what the others take, in kg/s.
    pub fn net_supply(&self, state: &[f64], demand: &[f64]) -> f64 {
        let Network { nodes, pipes } = self.network;
        let fixed = |node: usize| f64::from(nodes[node].fixed_pressure.is_some());
        let supplied: f64 = pipes.iter().zip(state).map(|(pipe, q)| q * (fixed(pipe.from) - fixed(pipe.to))).sum();
        supplied - demand.iter().enumerate().map(|(node, demand)| demand * (1.0 - fixed(node))).sum::<f64>()
    }

    fn newton_step(&mut self, values: &[f64], residual: &[f64], change: &mut [f64]) -> Result<(), Error> {
        let solver = match &mut self.solver {
            Some(solver) => solver.refactor(values).map(|()| solver)?,
            None => {
                self.jacobian.values_mut().copy_from_slice(values);
                self.solver.insert(Solver::new(&self.jacobian, Options::default())?)
            }
        };
        solver.solve(residual, change).map(drop)
    }

    /// Writes the Jacobian's diagonal and the residual, and says whether the equations hold already.
    fn linearise(
        &self,
        state: &[f64],
        demand: &[f64],
        step: Option<&TimeStep<'_>>,
        values: &mut [f64],
        residual: &mut [f64],
    ) -> bool {
        let Network { nodes, pipes } = self.network;
        let (flows, squares) = state.split_at(pipes.len());
        let (friction, balance) = residual.split_at_mut(pipes.len());
        let largest_flow = flows.iter().fold(0.0, |largest, q| q.abs().max(largest));
        let largest_square = squares.iter().fold(0.0, |largest, square| square.abs().max(largest));
        // q|q| has no slope at zero, so a loop that carries nothing would be singular.
        let least_flow = self.typical_flow * if largest_flow == 0.0 { 1.0 } else { 1e-9 };

        balance.copy_from_slice(demand);
        for (k, (pipe, &q)) in pipes.iter().zip(flows).enumerate() {
            friction[k] = squares[pipe.from] - squares[pipe.to] - pipe.resistance * q * q.abs();
            values[self.diagonal[k]] = -2.0 * pipe.resistance * q.abs().max(least_flow);
            balance[pipe.from] += q;
            balance[pipe.to] -= q;
        }
        let mut converged = friction.iter().all(|error| error.abs() <= TOLERANCE * largest_square);
        for (k, node) in nodes.iter().enumerate() {
            let (slope, mut terms) = (&mut values[self.diagonal[pipes.len() + k]], self.typical_flow + largest_flow);
            *slope = 0.0;
            if node.fixed_pressure.is_some() {
                (balance[k], *slope) = (0.0, 1.0);
            } else if let Some(TimeStep { seconds, start }) = step {
                let (pressure, rate) = (squares[k].sqrt(), node.capacity / seconds);
                balance[k] += rate * (pressure - start[k]);
                *slope = rate / (2.0 * pressure);
                terms += rate * pressure;
            }
            converged &= balance[k].abs() <= TOLERANCE * terms;
        }
        converged
    }

    fn explain(&self, error: Error) -> Box<dyn std::error::Error> {
        let Network { nodes, pipes } = self.network;
        let Error::Singular { row, .. } = error else { return error.into() };
        let node = row.checked_sub(pipes.len()).unwrap_or_else(|| pipes[row].from);
        format!("node {} is connected to no node with a fixed pressure", nodes[node].id).into()
    }
}
