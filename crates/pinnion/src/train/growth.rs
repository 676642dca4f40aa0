//! When a wider network would reach the tolerance sooner, and when nothing would.

use super::{Supervisor, knob};

pub(super) enum Decision {
    GoOn,
    Widen(usize),
    Stall,
}

#[derive(Clone, Debug)]
pub(super) struct Growth {
    width: usize,
    max_width: usize,
    /// The best mean squares at the start of this width, and after each round since.
    rounds: Vec<Vec<f64>>,
    /// Widths in a row that brought next to nothing.
    fruitless: usize,
}

impl Growth {
    pub fn new(width: usize, max_width: usize) -> Self {
        Self { width, max_width, rounds: Vec::new(), fruitless: 0 }
    }

    /// After a round of steps. `shortfall` is the estimate over the tolerance.
    pub fn decide(
        &mut self,
        best: Vec<f64>,
        residual: impl Fn(&[f64]) -> f64,
        shortfall: Option<f64>,
        overfitted: bool,
        supervisor: &Supervisor,
    ) -> Decision {
        let now = residual(&best);
        self.rounds.push(best);
        let gain_over =
            |rounds: usize| Some((residual(&self.rounds[self.rounds.len().checked_sub(rounds + 1)?]) / now).ln());
        let span = (knob("span", 3.0) as usize).max(self.rounds.len() / 3);
        let Some(rate) = gain_over(span).map(|gain| gain / span as f64) else { return Decision::GoOn };
        let rounds_left = shortfall.unwrap_or(100.0).ln() / rate.max(1e-9);
        if overfitted || rate > knob("rate", 0.2) || rounds_left < knob("left", 15.0) {
            return Decision::GoOn;
        }
        let wider = (self.width as f64 * knob("widen", 1.4)).round() as usize;
        let cost = (wider as f64 / self.width as f64).powi(6);
        if wider > self.max_width || !supervisor.has_time_for(25.0 * cost) {
            let is_stuck = gain_over(20).is_some_and(|gain| gain < 0.02);
            return if is_stuck { Decision::Stall } else { Decision::GoOn };
        }
        let gain = gain_over(self.rounds.len() - 1).unwrap_or(0.0);
        self.fruitless = if gain < 0.1 { self.fruitless + 1 } else { 0 };
        if self.fruitless >= 2 {
            return Decision::Stall;
        }
        self.rounds.drain(..self.rounds.len() - 1);
        self.width = wider;
        Decision::Widen(wider)
    }
}
