//! The level and spread of each field, without which a network cannot work in physical units.

use pinnion_lang::{Expr, Symbol};

use super::system::{Source, System};
use crate::Result;
use crate::model::piece::{Piece, Scale};
use crate::random::Seed;
use crate::sample::Sample;
use crate::vector::{mean, spread};

/// A constant field that nothing is coupled to is measured against this fraction of its level.
const LONE_CONSTANT: f64 = 1e-6;

/// No field is trained on less than this fraction of its natural scale, so that one that is zero keeps a sane weight.
const LEAST_OF_NATURAL: f64 = 0.1;

/// The sizes of all fields.
#[derive(Clone, Debug)]
pub(super) struct Sizes {
    pub measured: Vec<Scale>,
    /// The least spread at which a field would matter as much as the others do in some statement.
    pub natural: Vec<f64>,
}

impl Sizes {
    /// From each field's values at probe points.
    pub fn measure(system: &System, piece: &Piece, values: &[Vec<f64>]) -> Result<Self> {
        let measured: Vec<Scale> =
            values.iter().map(|values| Scale { level: mean(values), spread: spread(values) }).collect();
        let couplings = couplings(system, piece)?;
        let natural = |(field, own): (usize, &Scale)| {
            let balances = couplings.iter().filter_map(|statement| {
                let (_, coefficient) = statement.iter().find(|(other, _)| *other == field)?;
                let others = statement.iter().filter(|(other, _)| *other != field);
                Some(
                    others.map(|&(other, coefficient)| coefficient * measured[other].spread).sum::<f64>() / coefficient,
                )
            });
            let coupled = balances.filter(|balance| balance.is_normal()).reduce(f64::min).unwrap_or(0.0);
            coupled.max(LONE_CONSTANT * own.level.abs())
        };
        Ok(Self { natural: measured.iter().enumerate().map(natural).collect(), measured })
    }

    /// The scale to train a field on, unless nothing is known of its size.
    pub fn scale(&self, field: usize) -> Option<Scale> {
        let Scale { level, spread } = self.measured[field];
        let spread = spread.max(LEAST_OF_NATURAL * self.natural[field]);
        (spread > 1e-100 && (level + spread).is_finite()).then_some(Scale { level, spread })
    }

    /// The same function on these scales, if any field is more than `slack` times out of its present one.
    ///
    /// Scales shrink only where these sizes are `trusted`: a network that has not yet found its field is small too.
    pub fn rescaled(&self, piece: &Piece, slack: f64, trusted: bool) -> Option<Piece> {
        let wanted = |(field, old): (usize, &Scale)| {
            let Scale { level, spread } = self.scale(field).unwrap_or(*old);
            Scale { level, spread: if trusted { spread } else { spread.max(old.spread) } }
        };
        let scales: Vec<Scale> = piece.scales.iter().enumerate().map(wanted).collect();
        let misfits = |(new, old): (&Scale, &Scale)| {
            new.spread > slack * old.spread
                || old.spread > slack * new.spread
                || (new.level - old.level).abs() > slack * new.spread
        };
        scales.iter().zip(&piece.scales).any(misfits).then(|| {
            let mut piece = piece.clone();
            scales.into_iter().enumerate().for_each(|(field, scale)| piece.rescale(field, scale));
            piece
        })
    }
}

/// For each statement with several fields: each field, and how much a unit of its spread moves the residual.
fn couplings(system: &System, piece: &Piece) -> Result<Vec<Vec<(usize, f64)>>> {
    let mut statements: Vec<(Sample, Vec<(usize, Expr)>)> = Vec::new();
    for (index, constraint) in system.constraints.iter().enumerate() {
        let terms = constraint.residual.field_terms();
        let by_field: Vec<_> = terms.chunk_by(|a, b| a.field == b.field).collect();
        if by_field.len() < 2 || !matches!(constraint.source, Source::Place(_)) {
            continue;
        }
        let squared_effect = |term: &pinnion_lang::FieldTerm| {
            let inputs = &piece.networks[piece.output_of(term.field).0].inputs;
            let length: f64 = inputs
                .iter()
                .map(|input| input.length().powi(term.derivative.order_along(input.axis) as i32))
                .product();
            (constraint.residual.partial(&Symbol::Field(term.clone())) / length).powi(2)
        };
        let effects = by_field.into_iter().map(|terms| (terms[0].field, terms.iter().map(squared_effect).sum()));
        statements.push((system.draw(index, 64, Seed(0))?, effects.collect()));
    }
    let quantities =
        statements.iter().flat_map(|(sample, effects)| effects.iter().map(move |(_, effect)| (effect.clone(), sample)));
    let mut sizes = piece.evaluate(&quantities.collect::<Vec<_>>())?.into_iter().map(|squares| mean(&squares).sqrt());
    Ok(statements
        .iter()
        .map(|(_, effects)| effects.iter().map(|(field, _)| *field).zip(&mut sizes).collect())
        .collect())
}
