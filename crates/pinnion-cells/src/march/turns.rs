//! Turning points within a step: from some quantities at its start and its stages to where a function of them turns back.

use pinnion_lang::Tape;

use crate::kernels::sum;

/// They are sought among so many points of a step, and closed in on by so many golden sections.
const POINTS: usize = 16;
const SECTIONS: usize = 24;

/// The quantities over a step, which follow the polynomial through their values.
pub(super) struct Course<'a> {
    /// Zero, and the share of the step at each stage.
    pub shares: &'a [f64],
    pub values: Vec<Vec<f64>>,
}

pub(super) struct Turn {
    pub share: f64,
    /// The quantities there, and at both ends of their doubt: the distance from the polynomial of the stages alone.
    pub values: [Vec<f64>; 3],
}

impl Course<'_> {
    /// Those of a tape's first output, in order.
    pub fn turns(&self, tape: &Tape) -> impl Iterator<Item = Turn> {
        let at = move |share: f64| tape.evaluate(&self.through(0, share))[0];
        let share_of = |index: usize| (index as f64 - 1.0) / POINTS as f64;
        // The samples go on a little beyond the step, so that a turn near an end shows too.
        let samples: Vec<f64> = (0..POINTS + 3).map(|index| at(share_of(index))).collect();
        (0..=POINTS).filter_map(move |index| {
            let [rise, then] = [index, index + 1].map(|own| samples[own + 1] - samples[own]);
            let narrow = |[low, high]: [f64; 2], _| {
                let [left, right] = [0.382, 0.618].map(|part| low + part * (high - low));
                if rise * (at(left) - at(right)) > 0.0 { [low, right] } else { [left, high] }
            };
            let bracket = [index, index + 2].map(|own| share_of(own).clamp(0.0, 1.0));
            let turns = rise * then < 0.0 && (rise - then).abs() > 16.0 * f64::EPSILON * samples[index].abs();
            let [low, high] = turns.then(|| (0..SECTIONS).fold(bracket, narrow))?;
            let share = low.midpoint(high);
            let [own, other] = [0, 1].map(|first| self.through(first, share));
            let opposite = sum(&own, 1.0, &sum(&own, -1.0, &other));
            (low > 0.0 && high < 1.0).then_some(Turn { share, values: [own, other, opposite] })
        })
    }

    /// Lagrange's polynomial through the values from the `first` on.
    fn through(&self, first: usize, share: f64) -> Vec<f64> {
        let Self { shares, values } = self;
        let mut total = values[0].clone();
        for (node, own) in values.iter().enumerate().skip(1) {
            let others = shares.iter().enumerate().skip(first).filter(|other| other.0 != node);
            let weight: f64 = others.map(|(_, other)| (share - other) / (shares[node] - other)).product();
            total
                .iter_mut()
                .zip(own)
                .zip(&values[0])
                .for_each(|((total, own), start)| *total += weight * (own - start));
        }
        total
    }
}
