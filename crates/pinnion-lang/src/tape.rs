//! Expressions flattened into straight-line programs.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Binary, Curve, Expr, Function, Kind, Symbol, Unary};

/// Points evaluated together by [`Tape::evaluate_columns`]: enough to hide the dispatch, few enough to stay in cache.
const BLOCK: usize = 128;
/// The same where a supplied function is called, since each call may be slow to start.
const BLOCK_WITH_CALLS: usize = 8192;

/// One step of a [`Tape`]. Operands are the indices of earlier steps.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// A number.
    Constant(f64),
    /// The tape's input of this index.
    Input(usize),
    /// A function of one operand.
    Unary(Unary, usize),
    /// A function of two operands.
    Binary(Binary, usize, usize),
    /// The second operand where the first is not zero, and the third where it is.
    Select(usize, usize, usize),
    /// A table's value at the operand, or with the flag its slope.
    Lookup(Arc<Curve>, bool, usize),
    /// A function that a program supplies.
    Call(Function, Vec<usize>),
}

impl Op {
    /// Its value, given the value of each input and of each earlier step.
    #[inline(always)]
    pub fn value(&self, input: impl Fn(usize) -> f64, step: impl Fn(usize) -> f64) -> f64 {
        match *self {
            Self::Constant(constant) => constant,
            Self::Input(index) => input(index),
            Self::Unary(function, a) => function.apply(step(a)),
            Self::Binary(function, a, b) => function.apply(step(a), step(b)),
            Self::Select(condition, a, b) => step(if step(condition) != 0.0 { a } else { b }),
            Self::Lookup(ref curve, slope, a) => curve.at(step(a), slope),
            Self::Call(ref function, ref arguments) => {
                function.at(&arguments.iter().map(|&a| step(a)).collect::<Vec<_>>())
            }
        }
    }

    /// The steps that this one reads.
    pub fn operands(&self) -> impl Iterator<Item = usize> {
        let arguments = if let Self::Call(_, arguments) = self { &arguments[..] } else { &[] };
        match *self {
            Self::Constant(_) | Self::Input(_) | Self::Call(..) => [None, None, None],
            Self::Unary(_, a) | Self::Lookup(_, _, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        }
        .into_iter()
        .flatten()
        .chain(arguments.iter().copied())
    }
}

/// A straight-line program in which each distinct subexpression is computed once.
#[derive(Clone, Debug, PartialEq)]
pub struct Tape {
    inputs: usize,
    ops: Vec<Op>,
    outputs: Vec<usize>,
}

impl Tape {
    /// A tape that computes `outputs` from the values of `inputs`.
    ///
    /// # Panics
    /// If an output uses a symbol that is not among the inputs.
    pub fn compile(inputs: &[Symbol], outputs: &[Expr]) -> Self {
        let input_of: FxHashMap<&Symbol, usize> = inputs.iter().zip(0..).collect();
        let nodes = Expr::nodes(outputs);
        let step: FxHashMap<&Expr, usize> = nodes.iter().zip(0..).collect();
        let op = |node: &Expr| match node.kind() {
            Kind::Constant(value) => Op::Constant(*value),
            Kind::Symbol(symbol) => Op::Input(input_of[symbol]),
            Kind::Unary(function, a) => Op::Unary(*function, step[a]),
            Kind::Binary(function, a, b) => Op::Binary(*function, step[a], step[b]),
            Kind::Select(a, b, c) => Op::Select(step[a], step[b], step[c]),
            Kind::Lookup(curve, slope, a) => Op::Lookup(curve.clone(), *slope, step[a]),
            Kind::Call(function, arguments) => Op::Call(function.clone(), arguments.iter().map(|a| step[a]).collect()),
        };
        Self {
            inputs: inputs.len(),
            ops: nodes.iter().map(op).collect(),
            outputs: outputs.iter().map(|output| step[output]).collect(),
        }
    }

    /// A tape for `outputs`, and the symbols that it takes, in order.
    pub fn over_own_symbols(outputs: &[Expr]) -> (Self, Vec<Symbol>) {
        let symbols: std::collections::BTreeSet<Symbol> = outputs.iter().flat_map(Expr::symbols).collect();
        let symbols: Vec<Symbol> = symbols.into_iter().collect();
        (Self::compile(&symbols, outputs), symbols)
    }

    /// This tape followed by `second`, whose inputs are this one's inputs and then its outputs.
    pub(crate) fn then(mut self, second: &Self) -> Self {
        let mut steps: Vec<usize> = Vec::new();
        for op in &second.ops {
            let op = match *op {
                Op::Input(index) if index >= self.inputs => {
                    steps.push(self.outputs[index - self.inputs]);
                    continue;
                }
                Op::Constant(_) | Op::Input(_) => op.clone(),
                Op::Unary(function, a) => Op::Unary(function, steps[a]),
                Op::Binary(function, a, b) => Op::Binary(function, steps[a], steps[b]),
                Op::Select(a, b, c) => Op::Select(steps[a], steps[b], steps[c]),
                Op::Lookup(ref curve, slope, a) => Op::Lookup(curve.clone(), slope, steps[a]),
                Op::Call(ref function, ref all) => Op::Call(function.clone(), all.iter().map(|&a| steps[a]).collect()),
            };
            steps.push(self.ops.len());
            self.ops.push(op);
        }
        Self { outputs: second.outputs.iter().map(|&output| steps[output]).collect(), ..self }
    }

    /// How many inputs it takes.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The steps, in the order in which they run.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// The step that holds each output.
    pub fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    /// The outputs at one point.
    pub fn evaluate(&self, inputs: &[f64]) -> Vec<f64> {
        let mut values: Vec<f64> = Vec::with_capacity(self.ops.len());
        for op in &self.ops {
            values.push(op.value(|input| inputs[input], |operand| values[operand]));
        }
        self.outputs.iter().map(|&output| values[output]).collect()
    }

    /// The outputs at `count` points, a column each, from a column for each input.
    pub fn evaluate_columns(&self, inputs: &[&[f64]], count: usize) -> Vec<Vec<f64>> {
        let mut columns: Vec<Vec<f64>> = self.outputs.iter().map(|_| Vec::with_capacity(count)).collect();
        let has_calls = self.ops.iter().any(|op| matches!(op, Op::Call(..)));
        let block = count.clamp(1, if has_calls { BLOCK_WITH_CALLS } else { BLOCK });
        let mut values = vec![0.0; block * self.ops.len()];
        for start in (0..count).step_by(block) {
            let length = block.min(count - start);
            for (index, op) in self.ops.iter().enumerate() {
                let (earlier, rest) = values.split_at_mut(index * block);
                let own = &mut rest[..length];
                let step = |index: usize| &earlier[index * block..][..length];
                // The commonest operations get loops of their own, which are vectorised.
                match *op {
                    Op::Constant(value) => own.fill(value),
                    Op::Input(input) => own.copy_from_slice(&inputs[input][start..][..length]),
                    Op::Binary(Binary::Add, a, b) => combine(own, step(a), step(b), |a, b| a + b),
                    Op::Binary(Binary::Sub, a, b) => combine(own, step(a), step(b), |a, b| a - b),
                    Op::Binary(Binary::Mul, a, b) => combine(own, step(a), step(b), |a, b| a * b),
                    Op::Call(ref function, ref arguments) => {
                        let arguments: Vec<&[f64]> = arguments.iter().map(|&a| step(a)).collect();
                        own.copy_from_slice(&function.values(&arguments, length));
                    }
                    _ => {
                        for (point, value) in own.iter_mut().enumerate() {
                            *value = op.value(|input| inputs[input][start + point], |a| earlier[a * block + point]);
                        }
                    }
                }
            }
            for (column, &output) in columns.iter_mut().zip(&self.outputs) {
                column.extend_from_slice(&values[output * block..][..length]);
            }
        }
        columns
    }
}

fn combine(into: &mut [f64], a: &[f64], b: &[f64], function: impl Fn(f64, f64) -> f64) {
    into.iter_mut().zip(a.iter().zip(b)).for_each(|(value, (&a, &b))| *value = function(a, b));
}
