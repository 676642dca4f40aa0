//! From a problem in space and time to a steady one, in which time and the rates are slots, and its initial values.
//!
//! A field of time alone becomes an unknown. A term `diff(Q, t)` is kept whole, so that Q is conserved. An equation of
//! the first order in space gains a viscosity, whose limit is the entropy solution.

use std::collections::BTreeSet;

use pinnion_geometry::{AxisKind, Domain, Place, Sampler};
use pinnion_lang::{Axes, Expr, FieldTerm, Symbol};
use pinnion_problem::{Field, Load, Problem, Role, Statement, Unknown};

use super::initial::{self, Initial};
use super::nonlocal;
use super::places::Places;
use super::slots::Given;
use super::unbounded::{self, Unbounded};
use super::windows;
use crate::failure::{Failure, Result, not_covered};
use crate::weak::term;

/// Why time marching does not take a problem, as a clause. [`Marcher::new`](super::Marcher::new) may find further reasons.
pub fn obstacle(problem: &Problem) -> Option<String> {
    let axes = problem.domain.axes();
    let Some(time) = problem.domain.time_axis() else { return Some("it does not depend on time".into()) };
    let is_partial = |field: &Field| field.arguments != Axes::only(time) && field.arguments.len() != axes.len();
    let reasons = [
        (axes.iter().any(|axis| axis.kind == AxisKind::Parameter), "it has parameters"),
        (axes.len() > 4, "it has more than three coordinates of space"),
        (axes[time].periodic, "it is periodic in time"),
        (axes[time].is_open(), "its time is unbounded"),
        (
            problem.domain.is_open() && problem.statements.iter().any(|own| own.integrand.is_some()),
            "it has an integral and an unbounded domain",
        ),
        (!problem.measurements.is_empty() || !problem.unknowns.is_empty(), "it has unknowns or measurements"),
        (
            problem.fields.iter().rev().skip(problem.nonlocal.len()).any(is_partial),
            "a field depends on only some of the coordinates",
        ),
    ];
    reasons.into_iter().find(|reason| reason.0).map(|reason| reason.1.into()).or_else(|| nonlocal::obstacle(problem))
}

pub(super) struct Reduction {
    /// As it was given.
    pub stated: Problem,
    /// The same, with slots in place of its nonlocal terms.
    pub problem: Problem,
    /// The axis of time.
    pub time: usize,
    /// The steady problem has positions in the box in place of these coordinates.
    pub unbounded: Vec<Unbounded>,
    /// The fields that are the steady problem's fields, and those that are its unknowns.
    pub distributed: Vec<usize>,
    pub lumped: Vec<usize>,
    /// Each field's order in time.
    pub orders: Vec<usize>,
    /// The fields of the first order in space, which have a viscosity.
    pub viscous: Vec<usize>,
    /// Those whose diffusivity depends on a field, and so may vanish. They have a viscosity if it `is_regularised`.
    pub degenerate: Vec<usize>,
    pub is_regularised: bool,
    /// Whether it is on a line, and each field is of the first order in time and of an odd one above that in space.
    pub is_dispersive: bool,
    /// The fields of the first order in time that an equation has outside any term with a derivative.
    pub reacting: Vec<usize>,
    /// With no space it keeps the domain and the samplers, which then mean nothing.
    pub steady: Problem,
    /// The quantities whose rates are [`Given::Storage`], as a cell reads them.
    pub storages: Vec<Expr>,
    /// The time of each [`Given::Impulse`].
    pub impulses: Vec<f64>,
    pub initial: Vec<Initial>,
}

impl Reduction {
    pub fn new(problem: &Problem, is_regularised: bool) -> Result<Self> {
        if let Some(reason) = obstacle(problem) {
            return not_covered(reason);
        }
        let time = problem.domain.time_axis().expect("it is no obstacle");
        let stated = problem.clone();
        let problem = &nonlocal::with_slots(problem, time);
        let (lumped, distributed) =
            (0..problem.fields.len()).partition(|&own| problem.fields[own].arguments == Axes::only(time));
        let mut reduction = Self {
            stated,
            problem: problem.clone(),
            time,
            unbounded: Unbounded::among(problem.domain.axes()),
            distributed,
            lumped,
            orders: Vec::new(),
            viscous: Vec::new(),
            degenerate: Vec::new(),
            reacting: Vec::new(),
            is_regularised,
            is_dispersive: false,
            steady: problem.clone(),
            storages: Vec::new(),
            impulses: Vec::new(),
            initial: Vec::new(),
        };
        reduction.declare()?;
        let [mut lasting, initial] = reduction.placed()?;
        reduction.read_orders(&lasting)?;
        // Where a point has conditions to spare, the last are the equations of the fields of time alone.
        lasting.sort_by_key(|statement| reduction.precedence(statement));
        reduction.steady.statements = lasting.iter().map(|own| reduction.reduced(own)).collect::<Result<_>>()?;
        reduction.initial = reduction.initial_values(initial)?;
        match reduction.dimension() {
            0 if lasting.len() != problem.fields.len() => not_covered("it has not one equation for each field"),
            0 => Ok(reduction),
            _ => crate::obstacle(&reduction.steady).map_or(Ok(reduction), not_covered),
        }
    }

    /// The number of coordinates of space.
    pub fn dimension(&self) -> usize {
        self.problem.domain.axes().len() - 1
    }

    /// The first and the last time.
    pub fn span(&self) -> [f64; 2] {
        self.problem.domain.axes()[self.time].ends()
    }

    pub fn duration(&self) -> f64 {
        self.span()[1] - self.span()[0]
    }

    /// The longest side of the domain in space.
    pub fn length(&self) -> f64 {
        self.steady.domain.axes()[..self.dimension()].iter().map(|axis| axis.high - axis.low).fold(0.0, f64::max)
    }

    /// The highest order in time.
    pub fn order(&self) -> usize {
        self.orders.iter().copied().fold(1, usize::max)
    }

    /// Whether the statements are linear, with coefficients that do not change.
    pub fn has_constant_jacobian(&self) -> bool {
        let is_variable = |symbol: &Symbol| symbol.is_trained() || matches!(Given::of(symbol), Some(Given::Rate(..)));
        let varies = |symbol: &Symbol| {
            is_variable(symbol) || matches!(Given::of(symbol), Some(Given::Time | Given::Recalled(_) | Given::Gain(_)))
        };
        let is_constant = |expr: &Expr| {
            let mut variables = expr.symbols().into_iter().filter(is_variable);
            variables.all(|variable| !expr.partial(&variable).symbols().iter().any(varies))
        };
        self.storages.is_empty() && self.steady.statements.iter().flat_map(Statement::expressions).all(is_constant)
    }

    /// Whether a nonlocal term is an integral.
    pub fn has_integral(&self) -> bool {
        self.problem.nonlocal.iter().any(|term| term.path.is_some())
    }

    /// Gives the steady problem its domain, fields and unknowns.
    fn declare(&mut self) -> Result<()> {
        let Problem { domain, fields, .. } = &self.problem;
        let mut axes = domain.axes().to_vec();
        axes.remove(self.time);
        axes.iter_mut().for_each(|axis| axis.knees = [None; 2]);
        let arguments = Axes::first(axes.len());
        if !axes.is_empty() {
            self.steady.domain = Domain::new(axes, domain.body().clone()).map_err(declined)?;
        }
        let field =
            |(index, &own): (usize, &usize)| Field { arguments, components: index..index + 1, ..fields[own].clone() };
        let unknown =
            |&own: &usize| Unknown { name: fields[own].name.clone(), guess: 0.0, min: None, max: None, hidden: true };
        self.steady.fields = self.distributed.iter().enumerate().map(field).collect();
        self.steady.unknowns = self.lumped.iter().map(unknown).collect();
        self.steady.nonlocal.clear();
        self.steady.stages.clear();
        self.steady.exact.clear();
        self.steady.guesses.clear();
        self.steady.outputs.clear();
        Ok(())
    }

    /// The statements that always hold and those at the first instant, each with its place in space.
    fn placed(&self) -> Result<[Vec<Statement>; 2]> {
        let axes = self.problem.domain.axes();
        let (passing, others): (Vec<_>, Vec<_>) = self.problem.statements.iter().partition(|own| own.window.is_some());
        let mut lists = [windows::joined(&passing, self.time, axes, |place| self.sampler(place))?, Vec::new()];
        for statement in others {
            let places = Places::of(&statement.sampler, self.time, axes)?;
            for (list, place) in lists.iter_mut().zip([places.always, places.initially]) {
                let Some(place) = place else { continue };
                list.push(Statement { sampler: self.sampler(&place)?, ..statement.clone() });
            }
        }
        Ok(lists)
    }

    fn sampler(&self, place: &Place) -> Result<Sampler> {
        let place = if self.dimension() == 0 { &Place::Everywhere } else { place };
        Sampler::new(&self.steady.domain, place).map_err(declined)
    }

    fn read_orders(&mut self, lasting: &[Statement]) -> Result<()> {
        let terms: BTreeSet<FieldTerm> =
            lasting.iter().flat_map(Statement::expressions).flat_map(Expr::field_terms).collect();
        let in_time = |term: &FieldTerm| term.derivative.order_along(self.time);
        if terms.iter().any(|term| (1..term.derivative.order()).contains(&in_time(term))) {
            return not_covered("it has a derivative in both space and time");
        }
        let order = |field| terms.iter().filter(|term| term.field == field).map(in_time).max().unwrap_or(0);
        self.orders = (0..self.problem.fields.len()).map(order).collect();

        let equations = lasting.iter().filter(|own| own.role == Role::Equation);
        let terms: Vec<FieldTerm> = equations.clone().flat_map(|own| own.residual.field_terms()).collect();
        let in_space = |field: usize| {
            terms.iter().filter(|term| term.field == field).map(|term| term.derivative.order() - in_time(term)).max()
        };
        let is_advected = |&field: &usize| self.orders[field] == 1 && in_space(field) == Some(1);
        self.viscous = self.distributed.iter().copied().filter(is_advected).collect();
        let disperses = |field| self.orders[field] == 1 && in_space(field).is_some_and(|own| own > 1 && own % 2 == 1);
        self.is_dispersive = self.dimension() == 1 && (0..self.orders.len()).all(disperses);
        let may_degenerate = |&field: &usize| {
            let highest = terms.iter().filter(|term| term.field == field && term.derivative.order() == 2);
            let varies = |term: &FieldTerm| {
                equations.clone().any(|own| own.residual.partial(&Symbol::Field(term.clone())).is_trained())
            };
            self.orders[field] == 1 && in_space(field) == Some(2) && highest.clone().any(varies)
        };
        self.degenerate = self.distributed.iter().copied().filter(may_degenerate).collect();
        let at_rest =
            |symbol: &Symbol| matches!(symbol, Symbol::Field(term) if term.derivative.order() > 0).then(|| 0.0.into());
        let reactions: Vec<FieldTerm> =
            equations.flat_map(|own| own.residual.substitute(at_rest).field_terms()).collect();
        let reacts = |&field: &usize| self.orders[field] == 1 && reactions.iter().any(|term| term.field == field);
        self.reacting = self.distributed.iter().copied().filter(reacts).collect();
        Ok(())
    }

    fn precedence(&self, statement: &Statement) -> usize {
        let terms = statement.residual.field_terms();
        let has_slope = terms.iter().any(|term| term.derivative.axes().any(|axis| axis != self.time));
        let lumped = terms.iter().filter(|term| self.lumped.contains(&term.field) && !has_slope);
        lumped.map(|term| 1 + term.derivative.order()).max().unwrap_or(0)
    }

    /// The axis of the steady problem that one of space becomes.
    fn in_space(&self, axis: usize) -> usize {
        axis - usize::from(axis > self.time)
    }

    fn map_of(&self, axis: usize) -> Option<&Unbounded> {
        self.unbounded.iter().find(|map| map.axis == axis)
    }

    /// Whether a position in the box stands for infinity.
    pub fn is_at_infinity(&self, position: &[f64]) -> bool {
        self.unbounded.iter().any(|map| {
            let is_at = |end: usize| (position[self.in_space(map.axis)] - map.ends[end]).abs() < 1e-9 * self.length();
            (0..2).any(|end| map.knees[end].is_some() && is_at(end))
        })
    }

    /// An expression in the symbols of the steady problem.
    fn translated(&self, expr: &Expr) -> Expr {
        expr.substitute(|symbol| match symbol {
            Symbol::Coordinate(axis) if *axis == self.time => Some(Given::Time.expr()),
            Symbol::Coordinate(axis) => {
                let position = Expr::coordinate(self.in_space(*axis));
                Some(self.map_of(*axis).map_or(position.clone(), |map| map.coordinate(&position)))
            }
            Symbol::Normal(axis) => Some(Expr::symbol(Symbol::Normal(self.in_space(*axis)))),
            Symbol::Field(own) => {
                let value = match self.distributed.binary_search(&own.field) {
                    Ok(index) => Expr::field(index, self.steady.fields[index].arguments),
                    Err(before) => Expr::symbol(Symbol::Unknown(own.field - before)),
                };
                Some(match own.derivative.order_along(self.time) {
                    0 => own.derivative.axes().fold(value, |expr, axis| {
                        unbounded::derivative(&expr, &self.unbounded, axis, self.in_space(axis))
                    }),
                    order => Given::Rate(own.field, order).expr() + Given::Marker.expr().powi(order as i32) * value,
                })
            }
            _ => None,
        })
    }

    fn reduced(&mut self, statement: &Statement) -> Result<Statement> {
        let is_equation = statement.role == Role::Equation && statement.integrand.is_none();
        let residual = if is_equation { self.balanced(statement) } else { statement.residual.clone() };
        let mut residual = self.translated(&residual);
        let mut loads = Vec::new();
        for Load { at, strength } in &statement.loads {
            let mut strength = self.translated(strength);
            if let Some(&(_, instant)) = at.iter().find(|own| own.0 == self.time) {
                if strength.is_trained() {
                    return not_covered("the strength of a `delta` in time depends on a field, which jumps there");
                }
                let index = self.impulses.iter().position(|&own| own == instant).unwrap_or(self.impulses.len());
                self.impulses.extend((index == self.impulses.len()).then_some(instant));
                strength = strength * Given::Impulse(index).expr();
            }
            let mut in_space = Vec::new();
            for &(axis, value) in at.iter().filter(|own| own.0 != self.time) {
                let position = self.problem.domain.axes()[axis].squeezed(value);
                strength = strength * self.map_of(axis).map_or(1.0.into(), |map| map.slope(&position.into()));
                in_space.push((self.in_space(axis), position));
            }
            match in_space {
                at if at.is_empty() => residual = residual + strength,
                at => loads.push(Load { at, strength }),
            }
        }
        let flux = |(flux, axis): &(Expr, usize)| (self.translated(flux), self.in_space(*axis));
        let components = |flux: &Vec<Expr>| {
            flux.iter().enumerate().filter(|own| own.0 != self.time).map(|own| self.translated(own.1)).collect()
        };
        Ok(Statement {
            residual,
            integrand: statement.integrand.as_ref().map(|integrand| self.translated(integrand)),
            fluxes: statement.fluxes.iter().filter(|flux| flux.1 != self.time).map(flux).collect(),
            continuous: statement.continuous.iter().map(components).collect(),
            loads,
            ..statement.clone()
        })
    }

    /// An equation with a slot for the rate of each quantity that its text stores, and with its viscosity.
    fn balanced(&mut self, statement: &Statement) -> Expr {
        let mut residual = statement.residual.clone();
        let stated = statement.fluxes.iter().filter(|flux| flux.1 == self.time).map(|flux| &flux.0);
        let is_of_values = |stored: &&Expr| stored.field_terms().iter().all(|term| term.derivative.order() == 0);
        // An outer quantity was recorded after those within it.
        for stored in stated.filter(is_of_values).collect::<Vec<_>>().into_iter().rev() {
            let slot = Symbol::Slot(Given::Storage(self.storages.len()).slot());
            let (factor, rate) = stored.diff(self.time).split_factor();
            let marked = residual.fold(|node, operands: &[Expr]| match *node == rate {
                true => Expr::symbol(slot.clone()) / factor,
                false => node.with_operands(operands),
            });
            let coefficient = marked.partial(&slot);
            let is_of_space = |symbol: &Symbol| matches!(symbol, Symbol::Coordinate(axis) if *axis != self.time);
            if rate.depth() > 1 && !coefficient.is_zero() && coefficient.symbols().iter().all(is_of_space) {
                let marker = Given::Marker.expr() * stored;
                residual = marked + coefficient * (marker - self.dissipation(stored));
                let in_cell = self.translated(stored).substitute(|symbol| match symbol {
                    Symbol::Field(own) => Some(Expr::symbol(term(0, own.field, &[]))),
                    _ => None,
                });
                self.storages.push(in_cell);
            }
        }
        residual.substitute(|symbol| match symbol {
            Symbol::Field(own) if own.derivative.order_along(self.time) == 1 => {
                Some(Expr::symbol(symbol.clone()) - self.dissipation(&Expr::field(own.field, own.arguments)))
            }
            _ => None,
        })
    }

    pub fn has_viscosity(&self, field: usize) -> bool {
        self.viscous.contains(&field) || (self.is_regularised && self.degenerate.contains(&field))
    }

    /// ε ΔQ, in the fields of Q that have a viscosity.
    fn dissipation(&self, stored: &Expr) -> Expr {
        let terms = stored.field_terms();
        let viscous: Vec<&FieldTerm> = terms.iter().filter(|term| self.has_viscosity(term.field)).collect();
        let along = |axis: usize| {
            let part = |&own: &&FieldTerm| {
                let field = Symbol::Field(own.clone());
                stored.partial(&field) * Expr::symbol(field).diff(axis)
            };
            viscous.iter().map(part).sum::<Expr>().diff(axis)
        };
        Given::Viscosity.expr() * (0..=self.dimension()).filter(|&axis| axis != self.time).map(along).sum::<Expr>()
    }

    fn initial_values(&self, statements: Vec<Statement>) -> Result<Vec<Initial>> {
        let is_pointwise = |own: &Statement| {
            let is_lumped = own.residual.field_terms().iter().all(|term| self.lumped.contains(&term.field));
            own.integrand.is_none()
                && !own.residual.symbols().iter().any(|symbol| Given::of(symbol).is_some())
                && own.loads.is_empty()
                && (is_lumped || own.sampler.dimension() == self.dimension())
        };
        if let Some(statement) = statements.iter().find(|own| !is_pointwise(own)) {
            return not_covered(format!("`{}` does not give a value at each point", statement.text));
        }
        let mut values = initial::solve(statements, self.time)?;
        for (index, field) in self.problem.fields.iter().enumerate() {
            initial::check(&values, index, self.orders[index], &field.name)?;
        }
        values.iter_mut().for_each(|own| own.statement.residual = self.at_first(&own.statement.residual));
        Ok(values)
    }

    /// An expression of the coordinates at the first instant, in those of the steady problem.
    pub fn at_first(&self, expr: &Expr) -> Expr {
        at_time(&self.translated(expr), self.span()[0])
    }
}

/// An expression of the steady problem at one time.
pub(super) fn at_time(expr: &Expr, time: f64) -> Expr {
    expr.substitute(|symbol| (Given::of(symbol) == Some(Given::Time)).then(|| time.into()))
}

fn declined(error: impl ToString) -> Failure {
    Failure::NotCovered(error.to_string())
}
