//! When wider networks would reach the goal sooner, and when nothing would.

use super::balance::weighted_size;
use super::wire::wire;

/// Rounds at the first size. Each later size gets one more, since its steps cost more and it has further to go.
const FIRST_PATIENCE: usize = 3;

/// Networks stay as they are if the goal is no more than this many rounds away.
const NEAR: f64 = 6.0;

/// Or if each round takes this much off the logarithm of the residual.
const BRISK: f64 = 0.7;

/// A size that takes less than this off the logarithm of the residual has been fruitless.
const FRUITFUL: f64 = 0.15;

/// Networks that cannot grow have stalled once this many rounds have been fruitless.
const STALL_ROUNDS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    GoOn,
    Widen,
    Stall,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Growth {
    /// The best mean squares after each round at this size, and before its first.
    rounds: Vec<Vec<f64>>,
    widenings: usize,
    /// Fruitless sizes in a row.
    fruitless: usize,
}

wire!(Growth: rounds, widenings, fruitless);

impl Growth {
    /// When the measure of progress has changed.
    pub fn forget_progress(&mut self) {
        (self.rounds, self.fruitless) = (Vec::new(), 0);
    }

    /// After a round of steps. `shortfall` is the factor by which the goal is missed.
    pub fn decide(&mut self, best: &[f64], weights: &[f64], shortfall: Option<f64>, can_widen: bool) -> Decision {
        self.rounds.push(best.to_vec());
        let done = self.rounds.len() - 1;
        let gain_over =
            |rounds: usize| (weighted_size(weights, &self.rounds[done - rounds]) / weighted_size(weights, best)).ln();
        if done < FIRST_PATIENCE + self.widenings {
            return Decision::GoOn;
        }
        let recent = (done / 3).max(2).min(done);
        let rate = gain_over(recent) / recent as f64;
        if shortfall.is_some_and(|shortfall| shortfall.ln() < NEAR * rate) || rate > BRISK {
            return Decision::GoOn;
        }
        let is_fruitful = |rounds| gain_over(rounds) > FRUITFUL;
        if !can_widen {
            return if done < STALL_ROUNDS || is_fruitful((done / 2).max(STALL_ROUNDS)) {
                Decision::GoOn
            } else {
                Decision::Stall
            };
        }
        self.fruitless = if self.widenings == 0 || is_fruitful(done) { 0 } else { self.fruitless + 1 };
        if self.fruitless == 2 {
            return Decision::Stall;
        }
        self.widenings += 1;
        self.rounds.drain(..done);
        Decision::Widen
    }
}
