//! The specification of a backend: one point at a time, in plain scalar `f64`.

use std::sync::Arc;

use pinnion_optim::LinearSolver;
use pinnion_optim::vector::{add_scaled, dot};

use crate::normal::in_parameters;
use crate::{
    Backend, Batch, Capacity, EngineError, Form, Layer, Linearisation, Linearised, Loaded, NormalEquations, Operand,
    Program, Ranks, Read, Term, Trained,
};

/// The slow backend that the fast ones are tested against.
#[derive(Debug, Default)]
pub struct ReferenceBackend;

/// A Gram matrix and its Cholesky factor, row by row.
struct Equations {
    normal: Vec<Vec<f64>>,
    cholesky: Vec<Vec<f64>>,
}

struct Resident {
    program: Arc<Program>,
    batches: Vec<Batch>,
}

/// A jet for each neuron of a layer.
type Jets = Vec<Vec<f64>>;

/// What a forward pass leaves for the backward one.
struct Trace {
    /// What enters each layer, and last what leaves the network.
    values: Vec<Jets>,
    /// The jets of each layer's activation's derivative.
    slopes: Vec<Jets>,
}

impl Resident {
    /// The residual and the Jacobian's row, for each row in turn.
    fn rows<'a>(&'a self, parameters: &'a [f64]) -> impl Iterator<Item = (f64, Vec<f64>)> + 'a {
        self.batches.iter().flat_map(move |batch| {
            (0..batch.rows).map(move |row| {
                let mut jacobian = vec![0.0; parameters.len()];
                let points = row * batch.points_per_row..(row + 1) * batch.points_per_row;
                let at = |point: usize| {
                    let columns: Vec<f64> = batch.columns.iter().map(|column| column[point]).collect();
                    self.point(&self.program.terms[batch.term], &columns, parameters, &mut jacobian)
                };
                (points.map(at).sum(), jacobian)
            })
        })
    }

    /// The residual at one point, whose gradient is added to `gradient`.
    fn point(&self, term: &Term, columns: &[f64], parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let layout = &self.program.layout;
        let layers = |read: &Read| &layout.networks()[read.network].layers[..];
        let traces: Vec<Trace> =
            term.reads.iter().map(|read| forward(read, layers(read), columns, parameters)).collect();
        let outputs: Vec<&Jets> = traces.iter().map(|trace| &trace.values[trace.slopes.len()]).collect();
        let value = |trained: &Trained| match *trained {
            Trained::Output { read, channel, output } => outputs[read][output][channel],
            Trained::Scalar(index) => parameters[layout.scalars().start + index],
        };
        let inputs: Vec<f64> = term.trained.iter().map(value).chain(columns.iter().copied()).collect();

        let mut adjoints: Vec<Jets> = outputs.iter().map(|jets| vec![vec![0.0; jets[0].len()]; jets.len()]).collect();
        for (trained, partial) in term.trained.iter().zip(&term.gradient.evaluate(&inputs)[1..]) {
            match *trained {
                Trained::Output { read, channel, output } => adjoints[read][output][channel] = *partial,
                Trained::Scalar(index) => gradient[layout.scalars().start + index] += partial,
            }
        }
        for ((read, trace), adjoint) in term.reads.iter().zip(&traces).zip(adjoints) {
            backward(read, layers(read), trace, adjoint, parameters, gradient);
        }
        term.value.evaluate(&inputs)[0]
    }
}

fn forward(read: &Read, layers: &[Layer], columns: &[f64], parameters: &[f64]) -> Trace {
    let width = read.jet.width();
    let operand = |channel: usize, input: usize| match read.inputs[channel][input] {
        Operand::Column(column) => columns[column],
        Operand::Constant(value) => value,
    };
    let inputs = (0..layers[0].inputs).map(|input| (0..width).map(|channel| operand(channel, input)).collect());
    let mut trace = Trace { values: vec![inputs.collect()], slopes: Vec::new() };
    for (depth, layer) in layers.iter().enumerate() {
        let activation = read.jet.activation_tape(layer.activation);
        let neuron = |output: usize| {
            let mut z = vec![0.0; width];
            z[0] = parameters[layer.bias(output)];
            for (input, jet) in trace.values[depth].iter().enumerate() {
                add_scaled(&mut z, parameters[layer.weight(output, input)], jet);
            }
            let both = activation.evaluate(&[z, read.jet.weights()].concat());
            (both[..width].to_vec(), both[width..].to_vec())
        };
        let (values, slopes) = (0..layer.outputs).map(neuron).unzip();
        trace.values.push(values);
        trace.slopes.push(slopes);
    }
    trace
}

fn backward(
    read: &Read,
    layers: &[Layer],
    trace: &Trace,
    mut adjoints: Jets,
    parameters: &[f64],
    gradient: &mut [f64],
) {
    let (through_activation, weights) = (read.jet.adjoint_tape(), read.jet.weights());
    for (depth, layer) in layers.iter().enumerate().rev() {
        let mut earlier = vec![vec![0.0; read.jet.width()]; layer.inputs];
        for (output, adjoint) in adjoints.iter().enumerate() {
            let z_adjoint =
                through_activation.evaluate(&[&trace.slopes[depth][output][..], adjoint, &weights].concat());
            gradient[layer.bias(output)] += z_adjoint[0];
            for (input, jet) in trace.values[depth].iter().enumerate() {
                gradient[layer.weight(output, input)] += dot(&z_adjoint, jet);
                add_scaled(&mut earlier[input], parameters[layer.weight(output, input)], &z_adjoint);
            }
        }
        adjoints = earlier;
    }
}

impl Backend for ReferenceBackend {
    fn load(&mut self, program: &Arc<Program>, batches: Vec<Batch>) -> Result<Loaded, EngineError> {
        Ok(Loaded::new(Resident { program: program.clone(), batches }))
    }

    fn residuals(&mut self, points: &Loaded, parameters: &[f64]) -> Result<Vec<f64>, EngineError> {
        Ok(points.resident::<Resident>().rows(parameters).map(|(residual, _)| residual).collect())
    }

    fn pushforward(&mut self, points: &Loaded, parameters: &[f64], tangent: &[f64]) -> Result<Vec<f64>, EngineError> {
        Ok(points.resident::<Resident>().rows(parameters).map(|(_, row)| dot(&row, tangent)).collect())
    }

    fn pullback(&mut self, points: &Loaded, parameters: &[f64], cotangent: &[f64]) -> Result<Vec<f64>, EngineError> {
        let mut sum = vec![0.0; parameters.len()];
        for ((_, row), factor) in points.resident::<Resident>().rows(parameters).zip(cotangent) {
            add_scaled(&mut sum, *factor, &row);
        }
        Ok(sum)
    }

    fn capacity(&self) -> Capacity {
        Capacity { whole: usize::MAX, directions: usize::MAX, dual: false }
    }

    fn linearise_as(
        &mut self,
        form: &Form,
        points: &Loaded,
        parameters: &[f64],
        weights: &[f64],
    ) -> Result<Linearised, EngineError> {
        let size = form.side(parameters.len());
        let mut normal = vec![vec![0.0; size]; size];
        let (mut residuals, mut row_squares, mut gradient) = (Vec::new(), Vec::new(), vec![0.0; size]);
        for ((residual, row), weight) in points.resident::<Resident>().rows(parameters).zip(weights) {
            residuals.push(residual);
            row_squares.push(dot(&row, &row));
            let row = form.sketch().map(|sketch| sketch.restrict(&row)).unwrap_or(row);
            add_scaled(&mut gradient, weight * weight * residual, &row);
            for (normal_row, entry) in normal.iter_mut().zip(row.iter()) {
                add_scaled(normal_row, weight * weight * entry, &row);
            }
        }
        let diagonal = (0..size).map(|i| normal[i][i]).collect();
        let vectors = Linearisation { residuals, row_squares, gradient, diagonal };
        Ok(in_parameters(form, vectors, Equations { normal, cholesky: Vec::new() }))
    }
}

impl NormalEquations for Equations {
    fn sum_over(&mut self, ranks: &Ranks) -> Result<(), EngineError> {
        let size = self.normal.len();
        let places = || (0..size).flat_map(|column| (column..size).map(move |row| (row, column)));
        let mut triangle: Vec<f64> = places().map(|(row, column)| self.normal[row][column]).collect();
        ranks.sum_each(&mut triangle);
        for ((row, column), sum) in places().zip(triangle) {
            (self.normal[row][column], self.normal[column][row]) = (sum, sum);
        }
        Ok(())
    }

    fn matrix(&mut self) -> Result<Vec<f64>, EngineError> {
        Ok(self.normal.concat())
    }
}

impl LinearSolver for Equations {
    type Error = EngineError;

    fn factor(&mut self, damping: &[f64]) -> Result<bool, EngineError> {
        self.cholesky.clear();
        for (i, normal_row) in self.normal.iter().enumerate() {
            let mut row = Vec::with_capacity(i + 1);
            for (j, earlier) in self.cholesky.iter().enumerate() {
                row.push((normal_row[j] - dot(&row, earlier)) / earlier[j]);
            }
            let pivot = normal_row[i] + damping[i] - dot(&row, &row);
            if pivot.is_nan() || pivot <= 0.0 {
                return Ok(false);
            }
            row.push(pivot.sqrt());
            self.cholesky.push(row);
        }
        Ok(true)
    }

    fn solve(&mut self, right_side: &[f64]) -> Result<Vec<f64>, EngineError> {
        let mut x = right_side.to_vec();
        for (i, row) in self.cholesky.iter().enumerate() {
            x[i] = (x[i] - dot(&x[..i], row)) / row[i];
        }
        for (i, row) in self.cholesky.iter().enumerate().rev() {
            x[i] /= row[i];
            let known = x[i];
            add_scaled(&mut x[..i], -known, row);
        }
        Ok(x)
    }
}
