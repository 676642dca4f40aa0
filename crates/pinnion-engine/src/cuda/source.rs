//! The generated part of the kernels: for each shape of jet, its activations and their adjoint as straight-line code.

use std::collections::BTreeSet;

use pinnion_lang::{Activation, Binary, Channel, Derivative, Jet, Op, Tape};

use super::kernel::preamble;
use super::operation::{Function, Special};
use crate::{Precision, Program};

pub(super) const PASS_THREADS: usize = 256;
/// Jets up to this wide need few enough registers for three blocks to share a multiprocessor, and wider ones for two.
const NARROW_JET: usize = 6;
/// Wider jets than this get no code of their own, unless they are of a higher order than the second. All have one number.
const WIDEST_GENERATED: usize = 16;
const WIDE: usize = 1 << 16;

/// What one module of kernels can run.
#[derive(Clone, Debug)]
pub(super) struct KernelSet {
    /// With all weights of sums set to zero.
    jets: Vec<Jet>,
    has_wide: bool,
    activations: BTreeSet<Activation>,
    functions: BTreeSet<Function>,
}

impl KernelSet {
    /// What `program` needs and what most others do, in an order that lets similar programs share a source.
    pub(super) fn of(program: &Program) -> Self {
        let reads = program.terms.iter().flat_map(|term| &term.reads);
        let mut jets = vec![Jet::holding([], &[])];
        for jet in reads.clone().filter(|read| !is_wide(&read.jet)).map(|read| unweighted(&read.jet)) {
            if !jets.contains(&jet) {
                jets.push(jet);
            }
        }
        jets.sort_by_cached_key(|jet| (jet.width(), format!("{jet:?}")));
        let layers = program.layout.networks().iter().flat_map(|network| &network.layers);
        let usual = [Activation::Linear, Activation::Tanh, Activation::Sin];
        let ops = program.terms.iter().flat_map(|term| term.gradient.ops().iter().chain(term.value.ops()));
        Self {
            jets,
            has_wide: reads.into_iter().any(|read| is_wide(&read.jet)),
            activations: layers.map(|layer| layer.activation).chain(usual).collect(),
            functions: ops.filter_map(Function::of).chain(Function::common()).collect(),
        }
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        other.jets.iter().all(|jet| self.jets.contains(jet))
            && (self.has_wide || !other.has_wide)
            && self.activations.is_superset(&other.activations)
            && self.functions.is_superset(&other.functions)
    }

    /// The number by which the kernels know the shape of `jet`.
    pub(super) fn code_of(&self, jet: &Jet) -> usize {
        if is_wide(jet) {
            return WIDE;
        }
        let shape = unweighted(jet);
        self.jets.iter().position(|known| *known == shape).expect("a module covers the programs that it runs")
    }

    pub(super) fn source(&self, precision: Precision) -> String {
        let blocks = if !self.has_wide && self.jets.iter().all(|jet| jet.width() <= NARROW_JET) { 3 } else { 2 };
        let constants = [
            ("PASS_THREADS", PASS_THREADS),
            ("PASS_BLOCKS", blocks),
            ("WIDE", WIDE),
            ("HAS_WIDE", self.has_wide.into()),
        ];
        let case = |function: &Function| format!("        case {}: return {};\n", function.code, function.formula);
        let functions: String = self.functions.iter().map(case).collect();
        let jets: String = self.jets.iter().enumerate().map(|(code, jet)| self.print_jet(code, jet)).collect();
        let dispatch: String =
            (0..self.jets.len()).map(|code| format!("    if (code == {code}) work(Jet{code}());\n")).collect();
        [
            &preamble(precision, constants.into_iter().chain(Special::NAMES.into_iter().zip(0..))),
            "__device__ __noinline__ real function(int code, real a, real b) {\n    switch (code) {\n",
            &functions,
            "    }\n    return 0;\n}\n\n",
            &jets,
            &self.print_jet("OnLine", &Jet::holding([&Derivative::along([0, 0])], &[])),
            "template <class Work>\n__device__ __forceinline__ void with_jet(int code, Work work) {\n",
            &dispatch,
            "}\n\n",
            include_str!("kernels/plan.cuh"),
            include_str!("kernels/curve.cuh"),
            include_str!("kernels/tape.cuh"),
            include_str!("kernels/network.cuh"),
            include_str!("kernels/wide.cuh"),
            include_str!("kernels/pass.cuh"),
        ]
        .concat()
    }

    fn print_jet(&self, code: impl std::fmt::Display, jet: &Jet) -> String {
        let case = |&activation: &Activation| {
            let body = print(jet, &jet.activation_tape(activation));
            format!("    case {}: {{  // {}\n{body}        return;\n    }}\n", activation as usize, activation.name())
        };
        let (width, pitch) = (jet.width(), pitch(jet));
        let activations: String = self.activations.iter().map(case).collect();
        let adjoint = print(jet, &jet.adjoint_tape());
        let (qualifiers, arguments) =
            ("__device__ static __forceinline__ void", "const real* in, const real* weights, real* out");
        format!(
            "struct Jet{code} {{\n    static constexpr int WIDTH = {width}, PITCH = {pitch};\n    \
             {qualifiers} activate(int activation, {arguments}) {{\n    \
             switch (activation) {{\n    default:\n{activations}    }}\n    }}\n    \
             {qualifiers} adjoint({arguments}) {{\n{adjoint}    }}\n}};\n\n"
        )
    }
}

/// Whether `kernels/wide.cuh` takes a jet.
pub(super) fn is_wide(jet: &Jet) -> bool {
    let is_high = |channel: &Channel| matches!(channel, Channel::Partial(own) if own.order() > 2);
    jet.width() > WIDEST_GENERATED && !jet.channels().iter().any(is_high)
}

/// The cells that a neuron's jet takes: an odd number, so that neighbours fall in different banks of shared memory.
pub(super) fn pitch(jet: &Jet) -> usize {
    jet.width() | 1
}

/// `jet` with every weight of its sum zero.
fn unweighted(jet: &Jet) -> Jet {
    let partials = jet.channels().iter().filter_map(|channel| match channel {
        Channel::Partial(derivative) => Some(derivative),
        Channel::SecondOrderSum(_) => None,
    });
    Jet::holding(partials, &jet.sum().into_iter().map(|(axis, _)| (axis, 0.0)).collect::<Vec<_>>())
}

/// Statements that fill `out` by one of `jet`'s tapes, from `in` and `weights`.
fn print(jet: &Jet, tape: &Tape) -> String {
    let inputs = tape.inputs() - jet.sum().len();
    let code = |op: &Op| Function::of(op).map_or(0, |function| function.code);
    let value = |op: &Op| match *op {
        Op::Constant(value) => format!("real({value:?})"),
        Op::Input(index) if index < inputs => format!("in[{index}]"),
        Op::Input(index) => format!("weights[{}]", index - inputs),
        Op::Binary(Binary::Add, a, b) => format!("v{a} + v{b}"),
        Op::Binary(Binary::Sub, a, b) => format!("v{a} - v{b}"),
        Op::Binary(Binary::Mul, a, b) => format!("v{a} * v{b}"),
        Op::Binary(_, a, b) => format!("function({}, v{a}, v{b})", code(op)),
        Op::Unary(_, a) => format!("function({}, v{a}, 0)", code(op)),
        Op::Select(a, b, c) => format!("v{a} != 0 ? v{b} : v{c}"),
        Op::Lookup(..) | Op::Call(..) => unreachable!("no activation reads a table or calls a function"),
    };
    let steps =
        tape.ops().iter().enumerate().map(|(step, op)| format!("        const real v{step} = {};\n", value(op)));
    let outputs = tape.outputs().iter().enumerate().map(|(index, step)| format!("        out[{index}] = v{step};\n"));
    steps.chain(outputs).collect()
}
