//! Picks a method by estimating what each would cost.
//!
//! The estimates are in nanoseconds on one core. They need only be right to a small factor, because the methods
//! differ by orders of magnitude wherever the choice matters.

use crate::krylov::regular_margin;
use crate::library::{MAX_DENSE, Ordering};
use crate::pattern::Pattern;
use crate::system::System;
use crate::{Method, Options, Result};

/// Up to this size, one dense solve costs less than thinking about it.
const TINY: usize = 40;
/// The most multiplications for which fixed pivots are considered.
const MAX_FIXED_UPDATES: f64 = 4e6;
/// How much a system gains from sharing vector registers with others.
const LANE_GAIN: f64 = 4.0;

/// How often the analysis of a pattern will be used.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Usage {
    Once,
    Repeated,
    Batch,
}

#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub method: Method,
    pub max_iterations: usize,
    /// For one system on the CPU; zero where no estimate was needed.
    pub nanoseconds: f64,
}

pub(crate) struct Chooser {
    usage: Usage,
    options: Options,
    ordering: Option<Ordering>,
    tried: Vec<Method>,
}

impl Chooser {
    pub fn new(usage: Usage, options: Options) -> Self {
        Self { usage, options, ordering: None, tried: Vec::new() }
    }

    pub fn ordering(&mut self, pattern: &Pattern) -> Result<&Ordering> {
        let ordering = self.ordering.take().map_or_else(|| Ordering::new(pattern), Ok)?;
        Ok(self.ordering.insert(ordering))
    }

    /// The method to try first.
    pub fn first(&mut self, a: &System<f64>) -> Result<Choice> {
        let patient = |method| Choice { method, max_iterations: (20 * a.size() + 100).min(50_000), nanoseconds: 0.0 };
        let choice = match self.options.method {
            Method::Auto if self.usage == Usage::Once && a.size() <= TINY => patient(Method::DenseLu),
            Method::Auto => match self.cheapest(a)? {
                Some(choice) => choice,
                None => patient(if a.looks_definite() { Method::Cg } else { Method::Bicgstab }),
            },
            forced => patient(forced),
        };
        self.tried.push(choice.method);
        Ok(choice)
    }

    /// The direct method to try after the last one has failed.
    pub fn next(&mut self, a: &System<f64>) -> Result<Option<Choice>> {
        let sturdiest = matches!(self.tried.last(), Some(Method::SparseLu | Method::DenseLu));
        if self.options.method != Method::Auto || sturdiest {
            return Ok(None);
        }
        let choice = self.cheapest_direct(a, a.looks_definite())?;
        self.tried.extend(choice.map(|choice| choice.method));
        Ok(choice)
    }

    fn cheapest(&mut self, a: &System<f64>) -> Result<Option<Choice>> {
        let (size, entries) = (a.size() as f64, a.values.len() as f64);
        let (definite, dominance) = (a.looks_definite(), a.dominance());
        let promising = definite || dominance > -1.0;
        if !promising {
            return self.cheapest_direct(a, definite);
        }

        let dominant = dominance > regular_margin(&self.options);
        let (method, products) = if definite { (Method::Cg, 1.0) } else { (Method::Bicgstab, 2.0) };
        let lanes = if dominant && self.usage == Usage::Batch { LANE_GAIN } else { 1.0 };
        let iteration = products * (entries + 5.0 * size) / lanes;
        let by_distance = 10.0 + 3.0 * a.pattern.depth() as f64;
        // Without dominance, a second solve must show that the matrix is regular.
        let iterations = if dominant { by_distance.min(20.0 / dominance.sqrt()) } else { 2.0 * by_distance + 100.0 };
        let nanoseconds = iterations * iteration;
        // An iteration that has cost as much as the direct method would is given up.
        let iterative = |direct: f64| {
            let max_iterations = (direct / iteration).max(4.0 * iterations).min(50_000.0) as usize;
            (nanoseconds < direct).then_some(Choice { method, max_iterations, nanoseconds })
        };

        // Long rows that reach everywhere in a few steps always fill in, and ordering them costs more than solving.
        if self.usage == Usage::Once && dominant && entries >= 8.0 * size && by_distance <= 30.0 {
            let dense = Choice { method: Method::DenseLu, max_iterations: 0, nanoseconds: dense_cost(size) };
            return Ok(iterative(dense.nanoseconds).or(Some(dense)));
        }
        let direct = self.cheapest_direct(a, definite)?;
        Ok(iterative(direct.map_or(f64::INFINITY, |direct| direct.nanoseconds)).or(direct))
    }

    fn cheapest_direct(&mut self, a: &System<f64>, definite: bool) -> Result<Option<Choice>> {
        let &Ordering { fill, updates, .. } = self.ordering(&a.pattern)?;
        let size = a.size() as f64;
        let replay = 1.5 * updates + 10.0 * (fill + size);
        let fixed = match self.usage {
            Usage::Once => 20.0 * updates + 500.0 * fill + 1500.0 * size,
            Usage::Repeated => replay,
            Usage::Batch => replay / LANE_GAIN,
        };
        let costs = [
            (Method::FixedLu, fixed, updates <= MAX_FIXED_UPDATES),
            (Method::Cholesky, updates / 16.0 + 25.0 * fill + 300.0 * size, definite),
            (Method::SparseLu, updates / 2.0 + 150.0 * fill + 1000.0 * size, true),
            (Method::DenseLu, dense_cost(size), a.size() <= MAX_DENSE),
        ];
        Ok(costs
            .into_iter()
            .filter(|&(method, _, fits)| fits && method.runs_on(self.options.device) && !self.tried.contains(&method))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(method, nanoseconds, _)| Choice { method, max_iterations: 0, nanoseconds }))
    }
}

fn dense_cost(size: f64) -> f64 {
    size.powi(3) / 36.0 + 10.0 * size * size + 2000.0
}
