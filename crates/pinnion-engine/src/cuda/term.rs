//! A term as the tables of `kernels/plan.cuh`: where each number lives in a point's scratch space, and what fills it.

use pinnion_lang::{Binary, Op, Tape};

use super::operation::{Function, Special};
use super::source::{KernelSet, is_wide, pitch};
use crate::{Layout, Operand, Read, Term, Trained};

/// Everything that the kernels read about a program.
#[derive(Default)]
pub(super) struct Tables {
    pub(super) words: Vec<u32>,
    pub(super) numbers: Vec<f64>,
}

impl Tables {
    /// Appends `words`, and gives the index of the first.
    pub(super) fn push(&mut self, words: impl IntoIterator<Item = usize>) -> usize {
        let first = self.words.len();
        self.words.extend(words.into_iter().map(|word| word as u32));
        first
    }

    fn push_numbers(&mut self, numbers: impl IntoIterator<Item = f64>) -> usize {
        let first = self.numbers.len();
        self.numbers.extend(numbers);
        first
    }

    /// Appends the kernels' `Sparse`, and gives its fields.
    fn push_sparse(&mut self, rows: &[Vec<([usize; 2], f64)>]) -> [usize; 3] {
        let ends = rows.iter().scan(0, |end, row| {
            *end += row.len();
            Some(*end)
        });
        let starts = self.push([0].into_iter().chain(ends));
        let pairs = self.push(rows.iter().flatten().flat_map(|entry| entry.0));
        [starts, pairs, self.push_numbers(rows.iter().flatten().map(|entry| entry.1))]
    }
}

/// A term whose tables are written, but for the size of its tiles.
pub(super) struct TermPlan {
    /// How many numbers of scratch space a point takes: odd, for the sake of shared memory's banks.
    pub(super) cells: usize,
    /// The fields of the kernels' `Term` from `reads` on.
    pub(super) fields: [usize; 6],
}

impl TermPlan {
    /// Writes the tables for the residual alone, or with `gradient` for a backward pass too.
    pub(super) fn write(
        term: &Term,
        layout: &Layout,
        kernel_set: &KernelSet,
        gradient: bool,
        tables: &mut Tables,
    ) -> Self {
        let mut writer = Writer { layout, gradient, tables, cells: 0, stages: vec![Vec::new()] };
        let reads: Vec<ReadPlan> = term.reads.iter().map(|read| writer.read(read, kernel_set)).collect();
        let tape = if gradient { &term.gradient } else { &term.value };
        let outputs = writer.tape(tape, &term.trained, &reads);
        let scalar_partials = if gradient { writer.seed(&term.trained, &outputs[1..], &reads) } else { 0 };

        let Writer { tables, cells, stages, .. } = writer;
        let mut bounds: Vec<usize> = stages.iter().map(|steps| tables.push(steps.iter().flatten().copied())).collect();
        bounds.push(tables.words.len());
        let (bounds, first_read) = (tables.push(bounds), tables.push(reads.iter().flat_map(|read| read.fields)));
        Self { cells: cells | 1, fields: [first_read, reads.len(), bounds, stages.len(), outputs[0], scalar_partials] }
    }
}

struct ReadPlan {
    /// The kernels' `Read`.
    fields: [usize; 6],
    pitch: usize,
    /// The first cell of the outputs' jets, and of their adjoints.
    outputs: usize,
    seed: usize,
}

struct Writer<'a> {
    layout: &'a Layout,
    gradient: bool,
    tables: &'a mut Tables,
    cells: usize,
    /// The kernels' `Step`s. The networks run after the first stage.
    stages: Vec<Vec<[usize; 5]>>,
}

impl Writer<'_> {
    fn allocate(&mut self, cells: usize) -> usize {
        self.cells += cells;
        self.cells - cells
    }

    fn step(&mut self, stage: usize, operation: usize, target: usize, [a, b, c]: [usize; 3]) {
        self.stages.resize(self.stages.len().max(stage + 1), Vec::new());
        self.stages[stage].push([operation, target, a, b, c]);
    }

    fn fill(&mut self, target: usize, operand: Operand) {
        let (operation, index) = match operand {
            Operand::Column(column) => (Special::Column, column),
            Operand::Constant(value) => (Special::Number, self.tables.push_numbers([value])),
        };
        self.step(0, operation as usize, target, [index, 0, 0]);
    }

    fn zeros(&mut self, cells: usize) -> usize {
        let first = self.allocate(cells);
        (first..first + cells).for_each(|cell| self.fill(cell, Operand::Constant(0.0)));
        first
    }

    /// Fills a jet for each input of a network, and gives the first cell.
    fn inputs(&mut self, read: &Read) -> usize {
        let pitch = pitch(&read.jet);
        let first = self.allocate(read.inputs[0].len() * pitch);
        for (channel, operands) in read.inputs.iter().enumerate() {
            for (index, &operand) in operands.iter().enumerate() {
                self.fill(first + index * pitch + channel, operand);
            }
        }
        first
    }

    /// Fills only the channels that are not zero. Gives the first cell, and the kernels' `Wide`.
    fn wide(&mut self, Read { jet, inputs, .. }: &Read, widest: usize) -> (usize, usize) {
        let first = self.cells;
        let [mut by_channel, mut products, mut adjoints] = [(); 3].map(|()| vec![Vec::new(); jet.width()]);
        let mut by_input = vec![Vec::new(); inputs[0].len()];
        for (channel, operands) in inputs.iter().enumerate() {
            for (input, &operand) in operands.iter().enumerate().filter(|own| *own.1 != Operand::Constant(0.0)) {
                let cell = self.allocate(1);
                self.fill(cell, operand);
                by_channel[channel].push(([input, cell - first], 1.0));
                by_input[input].push(([channel, cell - first], 1.0));
            }
            for ((changed, slope), weight) in jet.leibniz_terms(channel) {
                adjoints[changed].push(([slope, channel], weight));
                products[channel].extend((changed > 0 && slope > 0).then_some(([changed, slope], weight / 2.0)));
            }
        }
        let head = [jet.width(), pitch(jet), self.allocate(widest), self.allocate(widest)];
        let matrices = [by_channel, by_input, products, adjoints].map(|rows| self.tables.push_sparse(&rows));
        (first, self.tables.push(head.into_iter().chain(matrices.concat())))
    }

    fn read(&mut self, read: &Read, kernel_set: &KernelSet) -> ReadPlan {
        let (network, pitch) = (&self.layout.networks()[read.network], pitch(&read.jet));
        let widest = network.layers.iter().map(|layer| layer.outputs * pitch).max().unwrap_or(0);
        let (mut input, wide) = match is_wide(&read.jet) {
            true => self.wide(read, widest),
            false => (self.inputs(read), 0),
        };
        // With no backward pass to keep them for, the layers' outputs alternate between two places.
        let alternating = self.allocate(if self.gradient { 0 } else { 2 * widest });
        let layers = self.tables.words.len();
        for (depth, layer) in network.layers.iter().enumerate() {
            let [output, slopes] = match self.gradient {
                true => [(); 2].map(|()| self.allocate(layer.outputs * pitch)),
                false => [alternating + depth % 2 * widest, 0],
            };
            self.tables.push([
                layer.inputs,
                layer.outputs,
                layer.activation as usize,
                layer.offset,
                input,
                output,
                slopes,
            ]);
            input = output;
        }
        let seed = self.zeros(if self.gradient { network.last().outputs * pitch } else { 0 });
        let sum_weights = self.tables.push_numbers(read.jet.weights());
        let fields = [kernel_set.code_of(&read.jet), layers, network.layers.len(), sum_weights, seed, wide];
        ReadPlan { fields, pitch, outputs: input, seed }
    }

    /// Puts each operation in the stage after the latest of its operands, and gives the cell of each output.
    fn tape(&mut self, tape: &Tape, trained: &[Trained], reads: &[ReadPlan]) -> Vec<usize> {
        let (mut cells, mut stages) = (Vec::new(), Vec::new());
        for op in tape.ops() {
            let stage = op.operands().map(|operand| stages[operand] + 1).max().unwrap_or(0);
            stages.push(stage);
            let (operation, operands) = match *op {
                Op::Constant(value) => (Special::Number as usize, [self.tables.push_numbers([value]), 0, 0]),
                Op::Input(index) => match trained.get(index) {
                    None => (Special::Column as usize, [index - trained.len(), 0, 0]),
                    Some(Trained::Scalar(scalar)) => {
                        (Special::Parameter as usize, [self.layout.scalars().start + scalar, 0, 0])
                    }
                    Some(&Trained::Output { read, channel, output }) => {
                        cells.push(reads[read].outputs + output * reads[read].pitch + channel);
                        continue;
                    }
                },
                Op::Unary(function, a) => (Function::unary(function).code, [cells[a], cells[a], 0]),
                Op::Binary(function, a, b) => (Function::binary(function).code, [cells[a], cells[b], 0]),
                Op::Select(a, b, c) => (Special::Select as usize, [cells[a], cells[b], cells[c]]),
                Op::Call(..) => unreachable!("calls are made when points are drawn"),
                Op::Lookup(ref curve, slope, a) => {
                    let table = self.tables.push_numbers(curve.knots().iter().chain(curve.values()).copied());
                    (
                        if slope { Special::CurveSlope } else { Special::Curve } as usize,
                        [cells[a], table, curve.knots().len()],
                    )
                }
            };
            let target = self.allocate(1);
            self.step(stage, operation, target, operands);
            cells.push(target);
        }
        tape.outputs().iter().map(|&step| cells[step]).collect()
    }

    /// Adds the stage that starts the backward pass from `partials`, and gives the first cell of the scalars' partials.
    fn seed(&mut self, trained: &[Trained], partials: &[usize], reads: &[ReadPlan]) -> usize {
        let (cotangent, scalars) = (self.allocate(1), self.zeros(self.layout.scalars().len()));
        self.step(0, Special::Cotangent as usize, cotangent, [0; 3]);
        let stage = self.stages.len();
        for (trained, &partial) in trained.iter().zip(partials) {
            let target = match *trained {
                Trained::Output { read, channel, output } => reads[read].seed + output * reads[read].pitch + channel,
                Trained::Scalar(index) => scalars + index,
            };
            self.step(stage, Function::binary(Binary::Mul).code, target, [cotangent, partial, 0]);
        }
        scalars
    }
}
