//! The error estimate: how much the answer still changes as the residual falls.
//!
//! A small residual is not a small error, and an answer that has stopped changing may have stalled. So the answer is
//! compared with those from when the held-out residual was several times larger, and there is no estimate until it
//! has fallen that far.

use crate::model::piece::Piece;
use crate::vector::{distance, spread, worst};

/// A field or unknown counts as zero only when it is known to be below this fraction of its natural scale.
const SURELY_ZERO: f64 = 1e-5;

/// The state of training at one time, on points that it never trains on.
#[derive(Clone, Debug)]
pub(super) struct Record {
    /// The mean squared residual of each constraint but the measurements.
    pub mean_squares: Vec<f64>,
    /// Each visible field at its probes.
    pub fields: Vec<Vec<f64>>,
    /// Each visible unknown.
    pub unknowns: Vec<f64>,
}

/// What a record's fields and unknowns are measured against where they are constant or zero.
pub(super) struct Yardsticks {
    pub fields: Vec<f64>,
    pub unknowns: Vec<f64>,
}

/// The records at which the residual reached a new low.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    pub earlier: Vec<Record>,
    pub best: Option<(Record, Piece)>,
}

impl Record {
    /// The relative change of each field and then of each unknown, from `other` to this.
    pub fn changes(&self, other: &Self, yardsticks: &Yardsticks) -> Vec<f64> {
        let relative = |change: f64, size: f64, natural: f64| {
            let is_zero = size.max(change) <= SURELY_ZERO * natural && change > 0.3 * size;
            if change == 0.0 { 0.0 } else { change / if is_zero { natural } else { size } }
        };
        let fields = self.fields.iter().zip(&other.fields).zip(&yardsticks.fields);
        let unknowns = self.unknowns.iter().zip(&other.unknowns).zip(&yardsticks.unknowns);
        let fields = fields.map(|((now, then), natural)| relative(distance(now, then), spread(now), *natural));
        fields.chain(unknowns.map(|((now, then), natural)| relative((now - then).abs(), now.abs(), *natural))).collect()
    }
}

impl History {
    /// Keeps the record if it is the best so far. `residual` weighs mean squares as training now does.
    pub fn offer(&mut self, record: Record, piece: &Piece, residual: impl Fn(&Record) -> f64) {
        let size = residual(&record);
        if !size.is_finite() || self.best.as_ref().is_some_and(|(best, _)| residual(best) <= size) {
            return;
        }
        if let Some((beaten, _)) = self.best.replace((record, piece.clone()))
            && self.earlier.last().is_none_or(|last| residual(&beaten) < 0.9 * residual(last))
        {
            self.earlier.push(beaten);
        }
    }

    /// The estimated error of the best record.
    pub fn estimate(&self, yardsticks: &Yardsticks, residual: impl Fn(&Record) -> f64) -> Option<f64> {
        let (best, _) = self.best.as_ref()?;
        let now = residual(best);
        let residual = &residual;
        let since = |factor: f64| self.earlier.iter().rev().filter(move |record| residual(record) >= factor * now);
        let change = |record: &Record| worst(best.changes(record, yardsticks));
        let recent_change = change(since(3.0).next()?);
        // The error per unit of residual that earlier records turned out to have.
        let sensitivity = since(5.0).take(3).map(|record| change(record) / residual(record)).reduce(f64::max)?;
        log::trace!("A {recent_change:.1e} B {:.1e}", 3.0 * now * sensitivity);
        Some(worst([recent_change, 3.0 * now * sensitivity, now]))
    }
}
