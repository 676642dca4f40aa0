//! From a problem with nonlocal terms to one in which they are given numbers, each with a local model for the Jacobian.

use pinnion_geometry::AxisKind;
use pinnion_lang::{Derivative, Expr, FieldTerm, Symbol};
use pinnion_problem::{Field, Inner, Nonlocal, Problem, Role, Sample, Statement};

use super::slots::Given;

/// Why time marching does not take the nonlocal terms of a problem, as a clause.
pub(super) fn obstacle(problem: &Problem) -> Option<String> {
    let axes = problem.domain.axes();
    let is_space = |axis: usize| axes[axis].kind == AxisKind::Space;
    let of_term = |own: &Nonlocal| {
        let stand_in = Expr::field(own.field, problem.fields[own.field].arguments).symbols().pop_first()?;
        let is_in = |expr: &Expr| expr.symbols().contains(&stand_in);
        let varies_in_space = problem.fields[own.field].arguments.iter().any(is_space);
        let scales_diffusion = |statement: &Statement| {
            let terms = statement.residual.field_terms().into_iter();
            let mut curved = terms.filter(|term| term.derivative.axes().filter(|&axis| is_space(axis)).count() > 1);
            varies_in_space && curved.any(|term| is_in(&statement.residual.partial(&Symbol::Field(term))))
        };
        let is_differentiated = |statement: &Statement| {
            let mut terms = statement.expressions().flat_map(Expr::field_terms);
            terms.any(|term| term.field == own.field && term.derivative.order() > 0)
                || statement.fluxes.iter().any(|flux| is_in(&flux.0) && !is_space(flux.1))
        };
        let has_dose =
            |statement: &Statement| statement.loads.iter().flat_map(|load| &load.at).any(|at| !is_space(at.0));
        let reads_rate = own.samples.iter().any(|sample| !sample.term.derivative.axes().all(is_space));
        let any = |test: &dyn Fn(&Statement) -> bool| problem.statements.iter().any(test);
        let reasons = [
            (!own.is_causal, "reads a later time"),
            (problem.domain.is_open(), "is on an unbounded domain"),
            (any(&is_differentiated), "is differentiated"),
            (any(&scales_diffusion), "is in the coefficient of a second derivative"),
            (reads_rate && any(&has_dose), "reads a rate, which a `delta` in time makes infinite"),
        ];
        reasons.into_iter().find(|reason| reason.0).map(|reason| format!("`{}` {}", own.text, reason.1))
    };
    problem.nonlocal.iter().find_map(of_term)
}

pub(super) fn varies_in_space<'a>(term: &'a Nonlocal, time: usize) -> bool {
    let is_of_space =
        |expr: &Expr| expr.symbols().iter().any(|own| matches!(own, Symbol::Coordinate(axis) if *axis != time));
    let read = |sample: &'a Sample| sample.term.arguments.iter().map(|axis| &sample.at[axis]);
    let of_path = term.path.iter().flat_map(|path| path.bounds.iter().chain(&path.breaks));
    term.samples.iter().flat_map(read).chain(of_path).chain([&term.value]).any(is_of_space)
}

/// An expression of a term in the present time and the present values of the `lumped` fields, if it has nothing else.
pub(super) fn at_present(term: &Nonlocal, expr: &Expr, time: usize, lumped: &[usize]) -> Option<Expr> {
    let present = |symbol: &Symbol| match Inner::of(symbol) {
        Some(Inner::Sample(index)) => {
            let FieldTerm { field, derivative, .. } = &term.samples[index].term;
            let position = lumped.iter().position(|own| own == field && derivative.order() == 0)?;
            Some(Expr::symbol(Symbol::Unknown(position)))
        }
        _ => (*symbol == Symbol::Coordinate(time)).then(|| Given::Time.expr()),
    };
    expr.symbols().iter().all(|symbol| present(symbol).is_some()).then(|| expr.substitute(present))
}

/// The problem without its stand-ins. Each is a given number, to which an equation adds its local model.
pub(super) fn with_slots(problem: &Problem, time: usize) -> Problem {
    let mut local = problem.clone();
    let Some(first) = problem.nonlocal.first().map(|own| own.field) else { return local };
    let gains = gains(&problem.nonlocal, time);
    let is_lumped = |field: &Field| field.arguments.iter().eq([time]);
    for statement in &mut local.statements {
        let fields = statement.residual.field_terms().into_iter().filter(|term| term.field < first);
        let has_model =
            statement.role == Role::Equation || fields.into_iter().all(|term| is_lumped(&problem.fields[term.field]));
        let slot = |symbol: &Symbol| {
            let Symbol::Field(term) = symbol else { return None };
            let index = term.field.checked_sub(first)?;
            let own = gains.iter().enumerate().filter(|(_, gain)| has_model && gain.term == index);
            let model = own.map(|(slot, gain)| Given::Gain(slot).expr() * Expr::symbol(Symbol::Field(gain.of.clone())));
            Some(Given::Recalled(index).expr() + model.sum::<Expr>())
        };
        *statement = statement.map(|expr| expr.substitute(slot));
    }
    local.fields.truncate(first);
    local
}

/// A coefficient in the local model of a term.
pub(super) struct Gain {
    pub term: usize,
    pub sample: usize,
    /// What it multiplies: the sample's own derivative, or if it `is_lower` the one below that in time.
    of: FieldTerm,
    pub is_lower: bool,
}

/// There are some for each sample that stays at its point of space and has no derivative in space.
pub(super) fn gains(terms: &[Nonlocal], time: usize) -> Vec<Gain> {
    let mut gains = Vec::new();
    for (term, own) in terms.iter().enumerate() {
        for (sample, taken) in own.samples.iter().enumerate() {
            let order = taken.term.derivative.order();
            let stays = (0..taken.at.len()).all(|axis| axis == time || taken.stays(axis));
            // A rate at one earlier time gives its field no order in time.
            if stays && order == taken.term.derivative.order_along(time) && (order == 0 || own.path.is_some()) {
                let lower = order.checked_sub(1).map(|order| Derivative::along(vec![time; order]));
                gains.push(Gain { term, sample, of: taken.term.clone(), is_lower: false });
                gains.extend(lower.map(|derivative| Gain {
                    term,
                    sample,
                    of: FieldTerm { derivative, ..taken.term },
                    is_lower: true,
                }));
            }
        }
    }
    gains
}
