//! A state as it advances: from the stages of each step of the Radau method to the next state and the polynomial between.

mod crossover;
mod newton;
mod record;

use std::cell::RefCell;

use pinnion_lang::Symbol;
use pinnion_sparse::block::Matrix;

use super::batch::Instants;
use super::growth;
use super::memory::Memory;
use super::radau::{Radau, mix};
use super::reduction::Reduction;
use super::shifted::{Doubled, Factors};
use super::sizes::Yardstick;
use super::slots::{Given, Recalled};
use super::switches::Switches;
use super::system::System;
use crate::device::Device;
use crate::failure::{Failure, Result, Stop};
use crate::kernels::{add_multiple, norm, scattered, sum};
use crate::weak::parity;

/// Differences within this many times the effect of rounding mean nothing.
pub(super) const NOISE: f64 = 10.0;
/// The highest derivative with which the last step is continued, as a first guess.
const TREND: usize = 4;
/// The most cuts in a step that must be taken.
const CUTS: usize = 100;
/// In the plane and in space, growing modes are sought after so many steps, or when a step has grown by this factor.
const EXAMINATION: (usize, f64) = (4, 2.0);
/// Below this share of its peak, the square of a field underflows.
const UNDERFLOW: f64 = 1e-150;

/// The time of one step.
#[derive(Clone, Debug)]
pub(super) struct Slab {
    pub start: f64,
    pub length: f64,
    /// Data is read no later than this, since it may jump there.
    pub latest: f64,
    /// The impulses that it delivers.
    pub impulses: Vec<usize>,
}

impl Slab {
    pub fn times(&self, radau: &Radau) -> Vec<f64> {
        radau.nodes.iter().map(|node| (self.start + node * self.length).min(self.latest)).collect()
    }

    fn part(&self, from: f64, to: f64) -> Self {
        Self { start: self.start + from * self.length, length: (to - from) * self.length, ..self.clone() }
    }
}

/// For each order in time, that derivative of the state at each stage in turn.
pub(super) type Jets = Vec<Vec<f64>>;

#[derive(Clone, Debug)]
pub(super) struct Method {
    pub stages: usize,
    pub viscosity: f64,
    /// What Newton's method may leave, relative to the scales of a [`Yardstick`].
    pub slack: f64,
    /// Whether each shift has factors of its own.
    pub is_exact: bool,
    /// The most bytes for matrices.
    pub memory: usize,
    /// Where they are factored.
    pub device: Device,
}

pub(super) struct Stepper<'a> {
    reduction: &'a Reduction,
    method: Method,
    is_linear: bool,
    pub radau: Radau,
    pub system: System,
    /// There is none if a single factor serves all stages.
    doubled: Option<Doubled>,
    /// The state, and its derivatives in time below the highest order.
    state: Vec<Vec<f64>>,
    /// The derivatives at the end of the last step, from the first on.
    trend: Vec<Vec<f64>>,
    /// The state before the impulses that it has just been given, if any.
    before: Vec<Vec<f64>>,
    switches: Switches,
    memory: Option<RefCell<Memory<'a>>>,
    /// If there are switches, each nonlocal term at the end of the last step.
    last_recalled: Vec<f64>,
    pub jacobians: Vec<Matrix>,
    /// The steps since they were evaluated.
    age: usize,
    factors: Option<Factors>,
    /// The steps in a row that they have served at another length than their own.
    mismatched: usize,
    /// Whether the factors have not yet been searched for growing modes.
    is_unexamined: bool,
    /// The shift of those that were, and the steps since then.
    examined: (f64, usize),
    /// How much each iteration shrinks the error, if these factors have shown it.
    contraction: Option<f64>,
    /// Those of the last step.
    iterations: usize,
    /// For each field, by how much rounding changes the stages.
    pub noise: Vec<f64>,
}

impl<'a> Stepper<'a> {
    pub fn new(
        reduction: &'a Reduction,
        method: Method,
        system: System,
        state: Vec<Vec<f64>>,
        memory: Option<Memory<'a>>,
    ) -> Self {
        Self {
            reduction,
            is_linear: reduction.has_constant_jacobian(),
            radau: Radau::new(method.stages),
            doubled: method.is_exact.then(|| Doubled::new(&system)),
            noise: vec![0.0; system.layout.measures.len()],
            method,
            system,
            state,
            trend: Vec::new(),
            before: Vec::new(),
            switches: Switches::new(reduction),
            memory: memory.map(RefCell::new),
            last_recalled: Vec::new(),
            jacobians: Vec::new(),
            age: 0,
            factors: None,
            mismatched: 0,
            is_unexamined: false,
            examined: (f64::INFINITY, 0),
            contraction: None,
            iterations: 0,
        }
    }

    pub fn state(&self) -> &[f64] {
        &self.state[0]
    }

    /// The fields of time alone, followed by their rates at the end of the last step, or by zeros before the first.
    pub fn lumped(&self) -> Vec<f64> {
        let first = self.system.space.as_ref().map_or(0, |space| space.border().start);
        let rows = first..first + self.reduction.lumped.len();
        let rates = rows.clone().map(|row| self.trend.first().map_or(0.0, |rates| rates[row]));
        self.state[0][rows].iter().copied().chain(rates).collect()
    }

    pub fn restart(&mut self, state: Vec<Vec<f64>>) {
        self.state = state;
        self.trend.clear();
    }

    /// Takes back the impulses that it has just been given.
    pub fn rewind(&mut self) {
        let before = std::mem::take(&mut self.before);
        self.restart(before);
    }

    /// Changes the last bits of the state, so that a mode which grows out of rounding does not stay exactly at rest.
    /// A field whose `peaks` entry is zero does stay so.
    pub fn disturb(&mut self, peaks: &[f64], seed: usize) {
        for piece in self.system.layout.pieces.iter().filter(|piece| piece.order > 0) {
            let own = &mut self.state[0][piece.rows.clone()];
            let size = 4.0 * f64::EPSILON * norm(own) + UNDERFLOW * peaks[piece.field] * piece.unit;
            own.iter_mut().zip(piece.rows.clone()).for_each(|(value, row)| *value += size * scattered(seed + row));
        }
    }

    /// The share of a step at which it should end instead, since the state throws a switch there.
    pub fn switching(&mut self, slab: &Slab, jets: &Jets) -> Option<f64> {
        let (recalled, reads_space) = (self.recall_for_switches(slab, jets), self.switches.reads_space());
        let Self { reduction, radau, system, state, switches, last_recalled, .. } = self;
        let border = system.space.as_ref().map_or(0, |space| space.border().start);
        let entry = |index: usize, order: usize, node: usize| match node {
            0 if order < reduction.orders[reduction.lumped[index]].max(1) => state[order][border + index],
            _ => jets[order][node.saturating_sub(1) * system.size() + border + index],
        };
        let states = std::iter::once(&state[0][..]).chain(jets[0].chunks(system.size()));
        let sizes = Vec::from_iter(states.filter(|_| reads_space).map(|own| system.layout.sizes(own, &[1.0])));
        let mean = |field: usize, node: usize| {
            let [first, last] = [0, radau.nodes.len()].map(|node| sizes[node][field]);
            let is_uniform = first.spread.min(last.spread) <= (last.mean - first.mean).abs();
            if is_uniform { sizes[node][field].mean } else { f64::NAN }
        };
        let value = |symbol: &Symbol, node: usize| match (symbol, Given::of(symbol)) {
            (Symbol::Field(term), _) => mean(reduction.distributed[term.field], node),
            (Symbol::Unknown(index), _) => entry(*index, 0, node),
            (_, Some(Given::Rate(field, order))) => {
                entry(reduction.lumped.partition_point(|&own| own < field), order, node)
            }
            (_, Some(Given::Recalled(term))) => match last_recalled.get(term).filter(|_| node == 0) {
                Some(&before) => before,
                None => recalled[term][node.saturating_sub(1)],
            },
            (_, Some(Given::Time)) => node.checked_sub(1).map_or(slab.start, |stage| slab.times(radau)[stage]),
            _ => 0.0,
        };
        switches.first(slab.length, &radau.nodes, value)
    }

    /// Goes on with other equations. `carry` takes states from the old ones to them.
    pub fn move_to(&mut self, system: System, carry: impl FnOnce(&System, &System, Vec<&mut Vec<f64>>)) {
        carry(&self.system, &system, self.state.iter_mut().chain(&mut self.trend).chain(&mut self.before).collect());
        self.doubled = self.method.is_exact.then(|| Doubled::new(&system));
        self.memory.iter_mut().for_each(|memory| memory.get_mut().move_to(&system));
        self.system = system;
        self.jacobians.clear();
        self.factors = None;
    }

    /// Goes to the end of a step. Returns the coefficients of the Legendre polynomials over it, as [`Self::polynomial`].
    pub fn advance(&mut self, slab: &Slab, jets: &Jets) -> Vec<f64> {
        let polynomial = self.polynomial(&jets[0]);
        self.last_recalled = self.recall_for_switches(slab, jets).iter().map(|own| own[own.len() - 1]).collect();
        self.remember(slab, jets);
        let size = self.system.size();
        let highest = TREND.min(self.method.stages - 1);
        // The derivative of order j of Pₖ at z = 1 is (k + j)!/((k − j)! j! 2ʲ).
        let derivatives = faer::Mat::from_fn(highest, self.method.stages + 1, |row, k| {
            let factor = |j: usize| (k + j) as f64 * (k as f64 + 1.0 - j as f64) / (j as f64 * slab.length);
            ((2 * k + 1) as f64).sqrt() * (1..=row + 1).map(factor).product::<f64>()
        });
        self.trend = mix(derivatives.as_ref(), &polynomial).chunks(size).map(<[f64]>::to_vec).collect();
        for (order, (state, stages)) in self.state.iter_mut().zip(jets).enumerate() {
            for piece in self.system.layout.pieces.iter().filter(|piece| order == 0 || order < piece.order) {
                state[piece.rows.clone()].copy_from_slice(&stages[stages.len() - size..][piece.rows.clone()]);
            }
        }
        self.before.clear();
        self.age += 1;
        self.examined.1 += 1;
        polynomial
    }

    /// Takes a step that another has chosen, in parts if need be. Returns its polynomial.
    pub fn follow(&mut self, slab: &Slab, yardstick: &Yardstick, stop: Stop) -> Result<Vec<f64>> {
        if let Some(jets) = self.attempt(slab, yardstick, stop)?.filter(|jets| self.switching(slab, jets).is_none()) {
            return Ok(self.advance(slab, &jets));
        }
        let start = self.state[0].clone();
        let mut values = Vec::new();
        let mut from = 0.0;
        let mut cuts = 0;
        for node in self.radau.nodes.clone() {
            let mut ends = vec![node];
            while let Some(&end) = ends.last() {
                let part = slab.part(from, end);
                let jets = self.attempt(&part, yardstick, stop)?;
                match (jets.as_ref().map_or(Some(0.5), |jets| self.switching(&part, jets)), jets) {
                    (Some(share), _) if cuts < CUTS => {
                        cuts += 1;
                        ends.push(from + share * (end - from));
                    }
                    (None, Some(jets)) => {
                        self.advance(&part, &jets);
                        from = end;
                        ends.pop();
                    }
                    _ => return Err(Failure::Diverged),
                }
            }
            values.extend_from_slice(&self.state[0]);
        }
        let end = std::mem::replace(&mut self.state[0], start);
        let polynomial = self.polynomial(&values);
        self.state[0] = end;
        Ok(polynomial)
    }

    /// Takes a very short step that delivers impulses and meets the constraints, and then one that shows the fields
    /// which have no rate without their own impulses. Each takes half of the slab.
    pub fn settle(&mut self, slab: &Slab, yardstick: &Yardstick, stop: Stop) -> Result<()> {
        let before = if slab.impulses.is_empty() { Vec::new() } else { self.state.clone() };
        for part in [slab.part(0.0, 0.5), Slab { impulses: Vec::new(), ..slab.part(0.5, 1.0) }] {
            self.trend.clear();
            let jets = match self.attempt(&part, yardstick, stop)? {
                Some(jets) => jets,
                None => self.search(&part, yardstick, stop)?,
            };
            self.advance(&part, &jets);
        }
        self.trend.clear();
        self.before = before;
        Ok(())
    }

    /// The coefficients of the Legendre polynomials over a step from the present state, one state after another.
    /// A field with no rate may jump at the start, so it has one degree less.
    pub fn polynomial(&self, values: &[f64]) -> Vec<f64> {
        self.polynomial_of_changes(&sum(values, -1.0, &self.state[0].repeat(self.method.stages)), &self.state[0])
    }

    fn polynomial_of_changes(&self, changes: &[f64], start: &[f64]) -> Vec<f64> {
        let size = self.system.size();
        let mut polynomial = mix(self.radau.to_legendre.as_ref(), changes);
        if self.system.has_constraints() {
            let of_stages = mix(self.radau.to_legendre_of_stages.as_ref(), changes);
            for (own, other) in polynomial.chunks_mut(size).zip(of_stages.chunks(size)) {
                for piece in self.system.layout.pieces.iter().filter(|piece| piece.order == 0) {
                    own[piece.rows.clone()].copy_from_slice(&other[piece.rows.clone()]);
                }
            }
        }
        add_multiple(&mut polynomial, 1.0, start);
        polynomial
    }

    /// For each field, the most that it would miss if its rate changed just before the first stage, as it seems to have
    /// done at the start.
    pub fn missed_kinks(&self, slab: &Slab, jets: &Jets) -> Vec<f64> {
        let size = self.system.size();
        let Some(before) = self.trend.first() else { return Vec::new() };
        let mut jump = before.clone();
        let rates = mix(self.radau.to_legendre_of_stages.as_ref(), &jets[1]);
        for (degree, own) in rates.chunks(size).enumerate() {
            add_multiple(&mut jump, -parity(degree) * ((2 * degree + 1) as f64).sqrt(), own);
        }
        self.system.layout.norms(&jump, &[(self.radau.nodes[0] * slab.length).powi(2)])
    }

    /// For each piece at the end of a step, the squared error that layers too thin to show could hold, by axis.
    pub fn hidden_layers(&self, slab: &Slab, jets: &Jets) -> Result<Vec<[f64; 3]>> {
        let last = self.method.stages - 1;
        let recalled = self.recall(slab, jets, None);
        self.system.hidden_layers(self.instants(
            slab,
            &slab.times(&self.radau)[last..],
            &self.stage(jets, last),
            &recalled,
        ))
    }

    /// Those of [`growth::Flow::eigenvalues`], once for each set of factors. `scales` are those of the fields.
    pub fn eigenvalues(&mut self, scales: &[f64]) -> Result<Option<Vec<faer::c64>>> {
        let is_cheap = self.reduction.dimension() < 2;
        let (shift, steps) = self.examined;
        let is_due = |factors: &&Factors| is_cheap || steps >= EXAMINATION.0 || EXAMINATION.1 * factors.shift < shift;
        let Some(factors) = self.factors.as_ref().filter(is_due).filter(|_| self.is_unexamined) else {
            return Ok(None);
        };
        self.is_unexamined = false;
        self.examined = (factors.shift, 0);
        let flow = growth::Flow { layout: &self.system.layout, jacobians: &self.jacobians, factors };
        flow.eigenvalues(scales).map(Some)
    }

    fn stage(&self, jets: &Jets, index: usize) -> Jets {
        jets.iter().map(|jet| jet[index * self.system.size()..][..self.system.size()].to_vec()).collect()
    }

    fn instants<'b>(
        &self,
        slab: &'b Slab,
        times: &'b [f64],
        jets: &'b [Vec<f64>],
        recalled: &'b Recalled,
    ) -> Instants<'b> {
        Instants {
            times,
            jets,
            recalled,
            viscosity: self.method.viscosity,
            impulses: (&slab.impulses, slab.length.recip()),
        }
    }
}
