//! A collocation problem: the residual blocks that one set of networks must satisfy, and the points of each.

use std::sync::{Arc, OnceLock};

use pinnion_engine::Program;
use pinnion_geometry::{Points, Sampler};
use pinnion_lang::{Expr, Symbol};
use pinnion_problem::{Problem, Statement};

use super::block::{ResidualBlock, Role, Source};
use super::features::Features;
use super::gauge::floating_fields;
use super::nonlocal;
use super::quadrature::Quadrature;
use crate::error::{Error, Result};
use crate::points::CollocationPoints;
use crate::random::Seed;
use crate::settings::Settings;
use crate::space::{Networks, TimeSpan, host_backend};
use crate::tuning::Tuning;

#[derive(Clone)]
pub(crate) struct CollocationProblem<'a> {
    pub problem: &'a Problem,
    pub settings: &'a Settings,
    /// Measurements come last.
    pub blocks: Vec<ResidualBlock>,
    /// The time slab that all points are mapped onto.
    pub span: Option<TimeSpan>,
    /// For each field, the least standard deviation that its error is relative to. Empty for none.
    pub error_floors: Vec<f64>,
    /// Whether its data has jumps or kinks.
    pub is_non_smooth: bool,
    /// For each field, where it exists.
    regions: Vec<Sampler>,
    /// For each block, once they are asked for.
    features: OnceLock<Vec<Features>>,
}

/// The blocks of some statements, and those of the problem's nonlocal terms.
fn stated(problem: &Problem, statements: &[Statement]) -> impl Iterator<Item = ResidualBlock> {
    let terms = problem.nonlocal.iter().map(|term| ResidualBlock::nonlocal(problem, term));
    statements.iter().map(ResidualBlock::stated).chain(terms)
}

impl<'a> CollocationProblem<'a> {
    pub fn new(problem: &'a Problem, settings: &'a Settings) -> Result<Self> {
        let region = |field: &pinnion_problem::Field| {
            let sampler = Sampler::new(&problem.domain, &field.place());
            sampler.map_err(|cause| Error::input(format!("`{}`: {cause}", field.name), None))
        };
        let measured = problem.measurements.iter().map(ResidualBlock::measured);
        Ok(Self {
            problem,
            settings,
            blocks: stated(problem, &problem.statements).chain(measured).collect(),
            span: None,
            error_floors: Vec::new(),
            is_non_smooth: problem.rough,
            regions: problem.fields.iter().map(region).collect::<Result<_>>()?,
            features: OnceLock::new(),
        })
    }

    /// The same, with a mean of zero for each field that is free by a constant.
    pub fn with_gauges(&self) -> Self {
        let gauge = |field: usize| {
            ResidualBlock::gauge(
                &self.problem.fields[field].name,
                self.fields().swap_remove(field),
                self.regions[field].clone(),
            )
        };
        let floating = floating_fields(self.problem).into_iter().filter(|_| !self.problem.domain.is_open());
        let (stated, measured) = self.blocks.split_at(self.physical());
        self.with([stated, &floating.map(gauge).collect::<Vec<_>>(), measured].concat())
    }

    /// The same under other settings.
    pub fn under(&self, settings: &'a Settings) -> Self {
        Self { settings, ..self.clone() }
    }

    /// The share of the time limit that cells may use. The rest is kept for networks, if those could take over.
    pub(crate) fn cells_time_share(&self) -> f64 {
        if self.check_suits_networks().is_ok() { self.tuning().continuation.cells_time_share } else { 1.0 }
    }

    /// Refuses a problem of which residuals at points would lose a part.
    pub fn check_suits_networks(&self) -> Result<()> {
        if let Some(reason) = self.problem.nonlocal.iter().find_map(nonlocal::obstacle) {
            let remedy = "time marching solves this if it reads only the past, unless `[network]` or a key of `[train]` \
                          asks for networks; for networks, give each factor at another point a field of its own";
            return Err(Error::input(format!("networks cannot solve this problem: {reason}"), remedy));
        }
        let remedy = "cells solve this, unless `[network]` or a key of `[train]` asks for networks, or they decline it; \
                      for networks, give each material its own field, write a load as a narrow bump, and make an \
                      eigenvalue an unknown";
        let is_search = self.problem.sense.is_some() || !self.problem.priors.is_empty();
        let remedy =
            if is_search { "remove `[network]`, and the keys of `[train]` that ask for networks" } else { remedy };
        let refusal = |reason| Err(Error::input(format!("networks cannot solve this problem: {reason}"), remedy));
        let obstacle = self.problem.modes.and_then(|_| pinnion_cells::obstacle(self.problem));
        let declined = obstacle.map_or(String::new(), |obstacle| format!(", and cells cannot, since {obstacle}"));
        self.problem.needs_cells().map(|reason| reason + &declined).map_or(Ok(()), refusal)
    }

    /// The same fields under other blocks.
    pub fn with(&self, blocks: Vec<ResidualBlock>) -> Self {
        Self {
            blocks,
            regions: self.regions.clone(),
            error_floors: self.error_floors.clone(),
            features: OnceLock::new(),
            ..*self
        }
    }

    /// The same measurements under other statements.
    pub fn restated(&self, statements: &[Statement]) -> Self {
        let measured = self.blocks[self.physical()..].iter().cloned();
        self.with(stated(self.problem, statements).chain(measured).collect())
    }

    pub fn tuning(&self) -> &'a Tuning {
        &self.settings.tuning
    }

    /// How many blocks are not measurements.
    pub fn physical(&self) -> usize {
        self.blocks.iter().filter(|block| block.role != Role::Data).count()
    }

    pub fn has_measurements(&self) -> bool {
        self.physical() < self.blocks.len()
    }

    pub fn range(&self, axis: usize) -> (f64, f64) {
        TimeSpan::range(self.span, &self.problem.domain, axis)
    }

    pub fn time_axis(&self) -> Option<usize> {
        self.problem.domain.time_axis()
    }

    pub fn is_one_dimensional(&self) -> bool {
        self.problem.domain.axes().len() == 1
    }

    /// Whether some equation is not linear in the fields.
    pub fn is_nonlinear(&self) -> bool {
        let is_nonlinear = |residual: &Expr| {
            let mut coefficients =
                residual.field_terms().into_iter().map(|term| residual.partial(&Symbol::Field(term)));
            coefficients.any(|coefficient| !coefficient.field_terms().is_empty())
        };
        self.blocks.iter().any(|block| block.role == Role::Equation && is_nonlinear(&block.residual))
    }

    /// The value of each field.
    pub fn fields(&self) -> Vec<Expr> {
        self.problem.fields.iter().enumerate().map(|(index, field)| Expr::field(index, field.arguments)).collect()
    }

    /// A term for each block, and then one for the value of each field.
    pub fn program(&self, networks: &Networks) -> Arc<Program> {
        let residuals = self.blocks.iter().map(|block| block.residual.clone());
        networks.program(&residuals.chain(self.fields()).collect::<Vec<_>>())
    }

    /// The blocks that have the same points as this one, itself included.
    pub fn sharing_points(&self, block: usize) -> Vec<usize> {
        let own = &self.blocks[block];
        let shares = |other: &ResidualBlock| match (&own.source, &other.source) {
            (Source::Place(a), Source::Place(b)) => {
                self.tuning().sampling.shares_points && own.role == other.role && a.same_as(b)
            }
            _ => false,
        };
        (0..self.blocks.len()).filter(|&other| other == block || shares(&self.blocks[other])).collect()
    }

    /// Where a field exists.
    pub fn region(&self, field: usize) -> &Sampler {
        &self.regions[field]
    }

    /// Points at the narrow features of a block's data.
    pub fn features(&self, block: usize) -> Features {
        let domain = &self.problem.domain;
        let find = |block: &ResidualBlock| match &block.source {
            Source::Place(sampler) => Features::find(&block.residual, sampler, domain),
            _ => Features::default(),
        };
        let all = &self.features.get_or_init(|| self.blocks.iter().map(find).collect())[block];
        let Some(span) = self.span else { return all.clone() };
        let whole = &domain.axes()[span.axis];
        all.within(span.axis, (span.start, span.end), span.length() / (whole.high - whole.low))
    }

    /// For each field, points spread evenly over where it exists.
    pub fn probes(&self, count: usize, seed: Seed) -> Vec<CollocationPoints> {
        let probes = |region: &Sampler| {
            let mut points = region.draw_evenly(count, seed.0);
            if let Some(span) = self.span {
                span.map_onto(&mut points, &self.problem.domain);
            }
            CollocationPoints::at(points)
        };
        self.regions.iter().map(probes).collect()
    }

    /// Up to so many rows of each block. Any prefix of them is well spread too.
    pub fn draw_all(&self, counts: &[usize], seed: Seed) -> Result<Vec<CollocationPoints>> {
        counts.iter().enumerate().map(|(block, &count)| self.draw(block, count, seed)).collect()
    }

    /// The same for one block.
    pub fn draw(&self, block: usize, count: usize, seed: Seed) -> Result<CollocationPoints> {
        let own_seed = seed.of("constraint", block);
        Ok(match &self.blocks[block].source {
            Source::Place(_) | Source::Inherited(..) => self.rows_at(block, self.draw_points(block, count, seed))?,
            Source::Integral(sampler) => self.quadrature(sampler).rows(count, own_seed),
            Source::Nonlocal(term) => {
                let (panels, order) = self.tuning().sampling.along_variable;
                nonlocal::rows(term, self.problem.domain.axes(), &term.sampler.draw(count, own_seed.0), panels, order)
            }
            Source::Table(_, values) if count < values.len() => {
                let rows = rand::seq::index::sample(&mut own_seed.generator(), values.len(), count).into_vec();
                self.blocks[block].measurements(&rows)
            }
            Source::Table(_, values) => self.blocks[block].measurements(&(0..values.len()).collect::<Vec<_>>()),
        })
    }

    /// Points of a block that holds at each point of a place.
    pub fn draw_points(&self, block: usize, count: usize, seed: Seed) -> Points {
        self.drawing(block, count, seed)()
    }

    /// The same, as a task that another thread can take.
    pub fn drawing(&self, block: usize, count: usize, seed: Seed) -> impl FnOnce() -> Points + Send + use<> {
        let seed = seed.of("constraint", self.sharing_points(block)[0]);
        let sampler = self.blocks[block].sampler().cloned();
        let slab = self.span.map(|span| (span, self.problem.domain.clone()));
        move || {
            let Some(sampler) = sampler else { return Points::default() };
            let mut points = sampler.draw(count, seed.0);
            if let Some((span, domain)) = slab {
                span.map_onto(&mut points, &domain);
            }
            points
        }
    }

    /// The rows of such a block at these points.
    pub fn rows_at(&self, block: usize, points: Points) -> Result<CollocationPoints> {
        let rows = CollocationPoints::at(points);
        let Source::Inherited(_, before, quantity) = &self.blocks[block].source else { return Ok(rows) };
        let slots =
            before.compile(std::slice::from_ref(quantity)).evaluate(&mut *host_backend(), rows.points.clone())?;
        Ok(CollocationPoints { slots, ..rows })
    }

    pub fn quadrature<'b>(&'b self, sampler: &'b Sampler) -> Quadrature<'b> {
        Quadrature::new(&self.problem.domain, self.span, sampler, self.tuning().sampling.quadrature_density)
    }
}
