//! Jets: a value that travels through a network together with some of its derivatives.
//!
//! A dense layer treats all channels alike. An activation mixes them by Faà di Bruno's formula, which is built here.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Binary, Derivative, Expr, Symbol, Tape, Unary};

/// The function that a layer applies to each of its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Activation {
    /// The identity.
    Linear,
    /// The hyperbolic tangent.
    Tanh,
    /// `max(z, 0)`.
    Relu,
    /// `1 / (1 + exp(-z))`.
    Sigmoid,
    /// The sine.
    Sin,
}

impl Activation {
    /// Every activation.
    pub const ALL: &[Self] = &[Self::Linear, Self::Tanh, Self::Relu, Self::Sigmoid, Self::Sin];

    /// Its name in problem files and saved models.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Tanh => "tanh",
            Self::Relu => "relu",
            Self::Sigmoid => "sigmoid",
            Self::Sin => "sin",
        }
    }

    /// The activation with this [`name`](Self::name), in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|activation| activation.name().eq_ignore_ascii_case(name))
    }

    fn of(self, z: &Expr) -> Expr {
        match self {
            Self::Linear => z.clone(),
            Self::Tanh => z.apply(Unary::Tanh),
            Self::Relu => Expr::binary(Binary::Max, z, &Expr::constant(0.0)),
            Self::Sigmoid => 0.5 + 0.5 * (0.5 * z).apply(Unary::Tanh),
            Self::Sin => z.apply(Unary::Sin),
        }
    }
}

/// One number of a [`Jet`].
#[derive(Clone, Debug, PartialEq)]
pub enum Channel {
    /// A mixed partial derivative, or the value.
    Partial(Derivative),
    /// A weighted sum of pure second derivatives, such as a Laplacian, as pairs of axis and weight.
    SecondOrderSum(Vec<(usize, f64)>),
}

impl Channel {
    /// This channel of `expr`.
    pub fn of(&self, expr: &Expr) -> Expr {
        match self {
            Self::Partial(derivative) => expr.derivative(derivative),
            Self::SecondOrderSum(terms) => {
                terms.iter().map(|&(axis, weight)| weight * expr.diff(axis).diff(axis)).sum()
            }
        }
    }
}

/// The channels that travel together. The first is the value, and each comes after all that it is built on.
#[derive(Clone, Debug, PartialEq)]
pub struct Jet {
    channels: Vec<Channel>,
}

impl Jet {
    /// The smallest jet that holds `derivatives` and, last of all, `sum` unless that is empty.
    pub fn holding<'a>(derivatives: impl IntoIterator<Item = &'a Derivative>, sum: &[(usize, f64)]) -> Self {
        let mut closed = BTreeSet::from([Derivative::default()]);
        closed.extend(derivatives.into_iter().flat_map(Derivative::splits).map(|(lower, _)| lower));
        closed.extend(sum.iter().map(|&(axis, _)| Derivative::along([axis])));
        let sum = (!sum.is_empty()).then(|| Channel::SecondOrderSum(sum.to_vec()));
        Self { channels: closed.into_iter().map(Channel::Partial).chain(sum).collect() }
    }

    /// The channels.
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// How many channels there are.
    pub fn width(&self) -> usize {
        self.channels.len()
    }

    /// The channel that holds `derivative`.
    ///
    /// # Panics
    /// If the jet was not built to hold it.
    pub fn position(&self, derivative: &Derivative) -> usize {
        let order = |channel: &Channel| match channel {
            Channel::Partial(own) => own.cmp(derivative),
            Channel::SecondOrderSum(_) => std::cmp::Ordering::Greater,
        };
        self.channels.binary_search_by(order).expect("a jet is closed downward")
    }

    /// The axes and weights of its sum of second derivatives, in the order of the axes. There are none without a sum.
    pub fn sum(&self) -> Vec<(usize, f64)> {
        let Some(Channel::SecondOrderSum(sum)) = self.channels.last() else { return Vec::new() };
        let mut sum = sum.clone();
        sum.sort_by_key(|&(axis, _)| axis);
        sum
    }

    /// Those weights, which are the last inputs of its tapes. So one tape serves all jets that differ only in them.
    pub fn weights(&self) -> Vec<f64> {
        self.sum().into_iter().map(|(_, weight)| weight).collect()
    }

    /// From the jet of `z` and the [`weights`](Self::weights), to the jets of `σ(z)` and of `σ′(z)`.
    ///
    /// The second is all that [`adjoint_tape`](Self::adjoint_tape) needs to know of the forward pass.
    pub fn activation_tape(&self, activation: Activation) -> Tape {
        let (bell, inputs) = (self.bell_polynomials(), self.width() + self.sum().len());
        let highest = bell.iter().map(Vec::len).max().unwrap_or(1);
        let next = |previous: &Expr| Some(previous.partial(&Symbol::Slot(0)));
        let derivatives: Vec<Expr> =
            std::iter::successors(Some(activation.of(&Expr::slot(0))), next).take(highest + 1).collect();
        // As symbols they keep their constant factors, which would otherwise be multiplied into every channel.
        let symbol = |(order, own): (usize, &Expr)| {
            if own.symbols().is_empty() { own.clone() } else { Expr::slot(inputs + order) }
        };
        let sigma: Vec<Expr> = derivatives.iter().enumerate().map(symbol).collect();
        let compose = |sigma: &[Expr], polynomials: &[Expr]| sigma.iter().zip(polynomials).map(|(s, b)| s * b).sum();
        let outputs = (0..2).flat_map(|shift| bell.iter().map(move |polynomials| (shift, polynomials)));
        let outputs: Vec<Expr> = outputs.map(|(shift, polynomials)| compose(&sigma[shift..], polynomials)).collect();
        Tape::compile(&slots(inputs), &derivatives).then(&Tape::compile(&slots(inputs + sigma.len()), &outputs))
    }

    /// From the jet of `σ′(z)`, the adjoint of the jet of `σ(z)` and the weights, to the adjoint of the jet of `z`.
    ///
    /// A change `δz` changes `σ(z)` by `σ′(z)·δz`, so this is Leibniz's rule transposed, whatever the activation.
    pub fn adjoint_tape(&self) -> Tape {
        let (width, sum) = (self.width(), self.sum());
        let mut adjoints = vec![Expr::constant(0.0); width];
        for channel in 0..width {
            for ((changed, slope), weight) in self.leibniz_terms(channel) {
                let is_square = |&(axis, _): &(usize, f64)| channel + 1 == width && slope == self.first(axis);
                let square = sum.iter().position(is_square).map(|index| 2.0 * Expr::slot(2 * width + index));
                let weight = square.unwrap_or_else(|| Expr::constant(weight));
                adjoints[changed] = &adjoints[changed] + weight * (Expr::slot(slope) * Expr::slot(width + channel));
            }
        }
        Tape::compile(&slots(2 * width + sum.len()), &adjoints)
    }

    /// The channel of a first derivative.
    fn first(&self, axis: usize) -> usize {
        self.position(&Derivative::along([axis]))
    }

    /// The weight of each pair of factors' channels in one channel of a product.
    pub fn leibniz_terms(&self, channel: usize) -> BTreeMap<(usize, usize), f64> {
        let mut terms = BTreeMap::new();
        match &self.channels[channel] {
            Channel::Partial(derivative) => {
                for (left, right) in derivative.splits() {
                    *terms.entry((self.position(&left), self.position(&right))).or_insert(0.0) += 1.0;
                }
            }
            Channel::SecondOrderSum(sum) => {
                terms.extend([((0, channel), 1.0), ((channel, 0), 1.0)]);
                terms.extend(sum.iter().map(|&(axis, weight)| ((self.first(axis), self.first(axis)), 2.0 * weight)));
            }
        }
        terms
    }

    /// For each channel of `σ(z)`, the factor of each derivative of `σ`, as a polynomial in the tape's inputs.
    fn bell_polynomials(&self) -> Vec<Vec<Expr>> {
        let mut bell: Vec<Vec<Expr>> = vec![vec![Expr::constant(1.0)]];
        let z = |derivative: &Derivative| Expr::slot(self.position(derivative));
        for (index, channel) in self.channels.iter().enumerate().skip(1) {
            let polynomials = match channel {
                Channel::Partial(derivative) => {
                    // Peel one axis off: ∂σ(z) = σ′(z)·∂z, and Leibniz's rule takes the remaining ones.
                    let peeled = derivative.axes().next().unwrap_or_default();
                    let remaining = self.position(&Derivative::along(derivative.axes().skip(1)));
                    let mut polynomials = vec![Expr::constant(0.0); derivative.order() + 1];
                    for ((outer, inner), weight) in self.leibniz_terms(remaining) {
                        let Channel::Partial(inner) = &self.channels[inner] else { continue };
                        for (order, polynomial) in bell[outer].iter().enumerate() {
                            polynomials[order + 1] =
                                &polynomials[order + 1] + weight * polynomial * z(&inner.then(peeled));
                        }
                    }
                    polynomials
                }
                Channel::SecondOrderSum(_) => {
                    let square = |((axis, _), weight)| Expr::slot(weight) * Expr::slot(self.first(axis)).powi(2);
                    let squares = self.sum().into_iter().zip(self.width()..).map(square);
                    vec![Expr::constant(0.0), Expr::slot(index), squares.sum()]
                }
            };
            bell.push(polynomials);
        }
        bell
    }
}

fn slots(count: usize) -> Vec<Symbol> {
    (0..count).map(Symbol::Slot).collect()
}
