//! One tile of points, forward through the networks and the residual, and back.

use std::collections::BTreeMap;
use std::ops::Range;

use pinnion_lang::Activation;
use pulp::Simd;

use super::dense::{BLOCK, Panels, lane_dot};
use super::routine::Routine;
use super::vector::{Lanes, Real};
use crate::{Batch, Layer, Layout, Operand, Program, Term, Trained};

/// A term's tapes, ready to run.
pub(super) struct Routines {
    value: Routine,
    gradient: Routine,
    reads: Vec<ReadRoutines>,
}

struct ReadRoutines {
    /// Without and with slopes.
    activations: BTreeMap<Activation, [Routine; 2]>,
    adjoint: Routine,
}

impl Routines {
    pub fn new(layout: &Layout, term: &Term) -> Self {
        let reads = term.reads.iter().map(|read| {
            let mut activations = BTreeMap::new();
            for layer in &layout.networks()[read.network].layers {
                let routine = |slopes| Routine::new(&read.jet.activation_tape(layer.activation, slopes));
                activations.entry(layer.activation).or_insert_with(|| [false, true].map(routine));
            }
            ReadRoutines { activations, adjoint: Routine::new(&read.jet.adjoint_tape()) }
        });
        Self { value: Routine::new(&term.value), gradient: Routine::new(&term.gradient), reads: reads.collect() }
    }
}

/// The parameters, arranged for the kernels.
pub(super) struct Weights<'a, T> {
    parameters: &'a [f64],
    /// By network and layer: the weights, and their transpose.
    panels: Vec<Vec<[Panels<T>; 2]>>,
}

impl<'a, T: Real> Weights<'a, T> {
    pub fn new(layout: &Layout, parameters: &'a [f64]) -> Self {
        assert_eq!(parameters.len(), layout.size(), "the parameters are for another layout");
        let arrange = |layer: &Layer| {
            let weight = |output, input| parameters[layer.weight(output, input)];
            [
                Panels::new(layer.outputs, layer.inputs, weight),
                Panels::new(layer.inputs, layer.outputs, |i, o| weight(o, i)),
            ]
        };
        Self {
            parameters,
            panels: layout.networks().iter().map(|network| network.layers.iter().map(arrange).collect()).collect(),
        }
    }
}

/// Where the backward pass sends the derivatives of the seeded residuals by the parameters.
pub(super) trait Sink<T: Real, S: Simd> {
    /// The derivative by one parameter.
    fn single(&mut self, simd: S, parameter: usize, derivative: &Lanes<T>);

    /// The derivatives by a layer's weights: for each, its output's adjoint times its input, summed over channels.
    #[inline(always)]
    fn weights(&mut self, simd: S, layer: &Layer, channels: usize, adjoints: &[Lanes<T>], inputs: &[Lanes<T>]) {
        for (output, adjoint) in adjoints.chunks_exact(channels).take(layer.outputs).enumerate() {
            for (input, value) in inputs.chunks_exact(channels).take(layer.inputs).enumerate() {
                self.single(simd, layer.weight(output, input), &lane_dot(simd, adjoint, value));
            }
        }
    }
}

/// One thread's memory, which grows to the largest tile it has met and is then reused.
pub(super) struct Workspace<T> {
    /// By read: what enters each layer, and last what leaves the network.
    values: Vec<Vec<Vec<Lanes<T>>>>,
    /// By read and layer.
    slopes: Vec<Vec<Vec<Lanes<T>>>>,
    columns: Vec<Lanes<T>>,
    /// The trained inputs of the residual, and after it has run, its partial derivatives by them.
    trained: Vec<Lanes<T>>,
    adjoints: [Vec<Lanes<T>>; 2],
    registers: Vec<Lanes<T>>,
}

/// Everything that a tile reads.
pub(super) struct Tile<'a, T> {
    pub program: &'a Program,
    pub routines: &'a Routines,
    pub weights: &'a Weights<'a, T>,
    pub batch: &'a Batch,
    pub points: Range<usize>,
}

/// The first `length` items, of which there are made enough.
fn at_least<I: Clone>(items: &mut Vec<I>, length: usize, blank: I) -> &mut [I] {
    if items.len() < length {
        items.resize(length, blank);
    }
    &mut items[..length]
}

fn matrix<T: Real>(buffer: &mut Vec<Lanes<T>>, rows: usize, channels: usize) -> &mut [Lanes<T>] {
    at_least(buffer, rows.next_multiple_of(BLOCK) * channels, Lanes::filled(T::narrow(0.0)))
}

impl<T: Real> Workspace<T> {
    pub fn new() -> Self {
        let (values, slopes) = (Vec::new(), Vec::new());
        Self {
            values,
            slopes,
            columns: Vec::new(),
            trained: Vec::new(),
            adjoints: [Vec::new(), Vec::new()],
            registers: Vec::new(),
        }
    }

    /// The tile's residuals. With `for_backward`, what [`backward`](Self::backward) needs is kept.
    #[inline(always)]
    pub fn forward<S: Simd>(&mut self, simd: S, tile: &Tile<T>, for_backward: bool) -> Lanes<T> {
        let Self { values, slopes, columns, trained, registers, .. } = self;
        let (layout, term) = (&tile.program.layout, &tile.program.terms[tile.batch.term]);
        columns.clear();
        for column in &tile.batch.columns {
            // Spare lanes repeat a real point, so they are finite whenever the real ones are.
            columns.push(Lanes::from_slice(&column[tile.points.clone()], column[tile.points.start]));
        }

        at_least(values, term.reads.len(), Vec::new());
        at_least(slopes, term.reads.len(), Vec::new());
        for (index, read) in term.reads.iter().enumerate() {
            let (layers, channels) = (&layout.networks()[read.network].layers, read.jet.width());
            let values = at_least(&mut values[index], layers.len() + 1, Vec::new());
            let slopes = at_least(&mut slopes[index], layers.len(), Vec::new());
            let entering = matrix(&mut values[0], layers[0].inputs, channels);
            for (channel, operands) in read.inputs.iter().enumerate() {
                for (input, operand) in operands.iter().enumerate() {
                    entering[input * channels + channel] = match *operand {
                        Operand::Column(column) => columns[column],
                        Operand::Constant(value) => Lanes::filled(T::narrow(value)),
                    };
                }
            }
            for (depth, layer) in layers.iter().enumerate() {
                let (before, after) = values.split_at_mut(depth + 1);
                let leaving = matrix(&mut after[0], layer.outputs, channels);
                tile.weights.panels[read.network][depth][0].multiply(simd, channels, &before[depth], leaving);
                let activation = &tile.routines.reads[index].activations[&layer.activation][usize::from(for_backward)];
                let slopes = matrix(&mut slopes[depth], layer.outputs, channels).chunks_exact_mut(channels);
                let biases = &tile.weights.parameters[layer.biases()];
                for ((jet, slope), &bias) in leaving.chunks_exact_mut(channels).zip(slopes).zip(biases) {
                    for lane in &mut jet[0].0 {
                        *lane += T::narrow(bias);
                    }
                    if layer.activation != Activation::Linear {
                        activation.run(simd, jet, &[], registers);
                        activation.store(registers, 0, jet);
                        activation.store(registers, channels, slope);
                    }
                }
            }
        }

        trained.clear();
        for source in &term.trained {
            trained.push(match *source {
                Trained::Output { read, channel, output } => {
                    let depth = layout.networks()[term.reads[read].network].layers.len();
                    values[read][depth][output * term.reads[read].jet.width() + channel]
                }
                Trained::Scalar(index) => {
                    Lanes::filled(T::narrow(tile.weights.parameters[layout.scalars().start + index]))
                }
            });
        }
        let routine = if for_backward { &tile.routines.gradient } else { &tile.routines.value };
        let mut residuals = [Lanes::filled(T::narrow(0.0))];
        routine.run(simd, trained, columns, registers);
        routine.store(registers, 0, &mut residuals);
        routine.store(registers, 1, trained);
        residuals[0]
    }

    /// Sends `sink` the derivatives of the residuals of the last forward pass, each times its lane of `seed`.
    #[inline(always)]
    pub fn backward<S: Simd>(&mut self, simd: S, tile: &Tile<T>, seed: &Lanes<T>, sink: &mut impl Sink<T, S>) {
        let Self { values, slopes, trained, adjoints: [adjoints, earlier], registers, .. } = self;
        let (layout, term) = (&tile.program.layout, &tile.program.terms[tile.batch.term]);
        for (partial, source) in trained.iter_mut().zip(&term.trained) {
            *partial = lane_dot(simd, &[*partial], &[*seed]);
            if let Trained::Scalar(index) = source {
                sink.single(simd, layout.scalars().start + index, partial);
            }
        }
        for (index, read) in term.reads.iter().enumerate() {
            let (network, channels) = (&layout.networks()[read.network], read.jet.width());
            matrix(adjoints, network.last().outputs, channels).fill(Lanes::filled(T::narrow(0.0)));
            for (partial, source) in trained.iter().zip(&term.trained) {
                match *source {
                    Trained::Output { read, channel, output } if read == index => {
                        adjoints[output * channels + channel] = *partial
                    }
                    _ => {}
                }
            }
            let through_activation = &tile.routines.reads[index].adjoint;
            for (depth, layer) in network.layers.iter().enumerate().rev() {
                let neurons = adjoints.chunks_exact_mut(channels).zip(slopes[index][depth].chunks_exact(channels));
                for ((adjoint, slope), bias) in neurons.zip(layer.biases()) {
                    if layer.activation != Activation::Linear {
                        through_activation.run(simd, slope, adjoint, registers);
                        through_activation.store(registers, 0, adjoint);
                    }
                    sink.single(simd, bias, &adjoint[0]);
                }
                sink.weights(simd, layer, channels, adjoints, &values[index][depth]);
                if depth > 0 {
                    let transposed = &tile.weights.panels[read.network][depth][1];
                    transposed.multiply(simd, channels, adjoints, matrix(earlier, layer.inputs, channels));
                    std::mem::swap(adjoints, earlier);
                }
            }
        }
    }
}
