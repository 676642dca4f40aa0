//! The generated part of the fused kernels: sizes, activations and terms.
//!
//! Numbers are read from a table, so that rescaling an equation compiles nothing.

use std::collections::BTreeSet;
use std::ops::Range;

use pinnion_lang::{Channel, Jet, Op, Tape};

use super::shape::{Shape, Tiling};
use crate::cuda::kernel::preamble;
use crate::cuda::operation::Function;
use crate::{Operand, Precision, Term, Trained};
use pinnion_optim::ADAM;

pub(super) const UPDATE_THREADS: usize = 256;
/// How many copies of the gradient a thread of the update loads at once.
pub(super) const COPIES_AT_ONCE: usize = 9;

/// In half precision, each order of derivative travels this much smaller, so that a steep front does not overflow.
const HALF_UNIT: f64 = 4.0;

const INLINE: &str = "__device__ __forceinline__";

/// The code of terms that all travel with one jet.
#[derive(Default)]
pub(super) struct Terms {
    features: String,
    /// The pairs of input and channel that any of them sets.
    fed: BTreeSet<(usize, usize)>,
    losses: String,
    /// The weights of the jet's sum, and then every constant of the terms.
    pub constants: Vec<f64>,
    /// Each table's knots and then its values. They follow the constants.
    pub curves: Vec<f64>,
}

impl Terms {
    pub fn print(jet: &Jet, terms: &[&Term]) -> Self {
        let mut printed = Self { constants: jet.weights(), ..Self::default() };
        for (index, term) in terms.iter().enumerate() {
            let position = |own| jet.channels().iter().position(|channel| channel == own).expect("the jet holds it");
            let channels: Vec<usize> = term.reads.iter().flat_map(|read| read.jet.channels()).map(position).collect();
            let (features, loss) = (printed.features(term, &channels), printed.loss(term, &channels));
            printed.features += &format!("    if (index == {index}) {{\n{features}    }}\n");
            printed.losses += &format!("    if (index == {index}) {{\n{loss}    }}\n");
        }
        // The kernels have no empty arrays.
        printed.constants.push(0.0);
        printed
    }

    fn operand(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Column(column) => format!("data[{column} * POINTS]"),
            Operand::Constant(value) => {
                self.constants.push(value);
                format!("numbers[{}]", self.constants.len() - 1)
            }
        }
    }

    fn features(&mut self, term: &Term, channels: &[usize]) -> String {
        let mut code = String::new();
        for (operands, channel) in term.reads.iter().flat_map(|read| &read.inputs).zip(channels) {
            for (input, &operand) in operands.iter().enumerate().filter(|&(_, &own)| own != Operand::Constant(0.0)) {
                code += &format!("        jets[{input}][{channel}] = {};\n", self.operand(operand));
                self.fed.insert((input, *channel));
            }
        }
        code
    }

    fn loss(&mut self, term: &Term, channels: &[usize]) -> String {
        let entry = |trained: Trained, [of_jets, of_scalars]: [&str; 2]| match trained {
            Trained::Output { channel, output, .. } => format!("{of_jets}[{output}][{}]", channels[channel]),
            Trained::Scalar(index) => format!("{of_scalars}[{index}]"),
        };
        let mut code = print_steps(&term.gradient, |op| match *op {
            Op::Constant(value) => self.operand(Operand::Constant(value)),
            Op::Input(index) if index < term.trained.len() => entry(term.trained[index], ["jets", "scalars"]),
            Op::Input(index) => self.operand(Operand::Column(index - term.trained.len())),
            Op::Lookup(ref curve, slope, at) => {
                let (first, count) = (self.curves.len(), curve.knots().len());
                self.curves.extend(curve.knots().iter().chain(curve.values()));
                format!("look_up(table + NUMBERS + {first}, {count}, v{at}, {slope})")
            }
            _ => unreachable!("only leaves and tables are asked for"),
        });
        let (loss, partials) = (term.gradient.outputs()[0], &term.gradient.outputs()[1..]);
        for (&trained, step) in term.trained.iter().zip(partials) {
            code += &format!("        {} = v{step};\n", entry(trained, ["slopes", "by_scalar"]));
        }
        code + &format!("        return v{loss};\n")
    }
}

/// A variable for each step of `tape`. `other` prints constants, inputs and tables.
fn print_steps(tape: &Tape, mut other: impl FnMut(&Op) -> String) -> String {
    let print = |(step, op): (usize, &Op)| match (op, Function::of(op)) {
        (_, Some(Function { formula, .. })) => {
            let names: Vec<String> =
                op.operands().zip(['a', 'b']).map(|(at, name)| format!("{name} = v{at}")).collect();
            format!("        real v{step}; {{ const real {}; v{step} = {formula}; }}\n", names.join(", "))
        }
        (Op::Select(a, b, c), _) => format!("        const real v{step} = v{a} != 0 ? v{b} : v{c};\n"),
        _ => format!("        const real v{step} = {};\n", other(op)),
    };
    tape.ops().iter().enumerate().map(print).collect()
}

/// The parameters and body of a function for one of `jet`'s tapes, with each jet in it padded to `channels`.
fn print_jet_tape(jet: &Jet, channels: usize, tape: &Tape) -> String {
    let inputs = tape.inputs() - jet.sum().len();
    let padded = |index: usize| index / jet.width() * channels + index % jet.width();
    let steps = print_steps(tape, |op| match *op {
        Op::Constant(value) => format!("real({value:?})"),
        Op::Input(index) if index < inputs => format!("in[{}]", padded(index)),
        Op::Input(index) => format!("weights[{}]", index - inputs),
        _ => unreachable!("no activation reads a table"),
    });
    let output = |(index, step)| format!("        out[{}] = v{step};\n", padded(index));
    let outputs: String = tape.outputs().iter().enumerate().map(output).collect();
    format!("(const real* in, const real* weights, real* out) {{\n{steps}{outputs}    }}\n")
}

fn print_activations(shape: &Shape, jet: &Jet, channels: usize) -> String {
    let mut code =
        format!("namespace quick {{\n{INLINE} void adjoint{}", print_jet_tape(jet, channels, &jet.adjoint_tape()));
    let (kinds, mut choices) = (BTreeSet::from_iter(shape.activations.iter().copied()), String::new());
    for &kind in &kinds {
        let body = print_jet_tape(jet, channels, &jet.activation_tape(kind));
        code += &format!("struct {kind:?} {{\n    {INLINE} static void with_slopes{body}}};\n");
        let layers = (0..shape.layers()).filter(|&layer| shape.activations[layer] == kind);
        let test = layers.map(|layer| format!("layer == {layer}")).collect::<Vec<_>>().join(" || ");
        let guard = if kinds.last() == Some(&kind) { String::new() } else { format!("if ({test}) return ") };
        choices += &format!("    {guard}work(quick::{kind:?}());\n");
    }
    code + &format!(
        "}}\n\ntemplate <class Work>\n{INLINE} void with_activation(int layer, Work work) {{\n{choices}}}\n\n"
    )
}

/// What each channel is divided by on its way.
fn print_units(shape: &Shape, jet: &Jet) -> String {
    let order = |channel: &Channel| match channel {
        Channel::Partial(derivative) => derivative.order(),
        Channel::SecondOrderSum(_) => 2,
    };
    let base = if shape.products == Precision::F16 { HALF_UNIT } else { 1.0 };
    let choice = |(index, channel)| format!("channel == {index} ? {} : ", base.powi(order(channel) as i32));
    let choices: String = jet.channels().iter().enumerate().map(choice).collect();
    format!("__device__ constexpr float unit(int channel) {{ return {choices}1; }}\n\n")
}

/// `wgmma` for this many columns, which has to name each of its registers: once to add to them, and once to set them.
fn print_warpgroup_products(products: Precision, columns: usize) -> String {
    let (count, groups) = (columns / 2, columns / 8);
    let list = |range: Range<usize>| range.map(|index| format!("%{index}")).collect::<Vec<_>>().join(",");
    let registers = format!("{{{}}}, {{{}}}, %{}", list(0..count), list(count..count + 4), count + 4);
    let (kind, flags) = if products == Precision::F16 { ("k16.f32.f16.f16", ", 0") } else { ("k8.f32.tf32.tf32", "") };
    let print = |(name, access, adds): (&str, char, u8)| {
        let sums: Vec<String> = (0..count).map(|at| format!(r#""{access}f"(c[{}][{}])"#, at / 4, at % 4)).collect();
        format!(
            r#"{INLINE} void {name}(float (&c)[{groups}][4], const word* a, unsigned long long b) {{
    asm volatile("wgmma.mma_async.sync.aligned.m64n{columns}{kind} {registers}, {adds}, 1, 1{flags};"
        : {} : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}}
"#,
            sums.join(", ")
        )
    };
    [("add_async", '+', 1), ("start_async", '=', 0)].map(print).concat()
}

fn beginning<'a>(products: Precision, constants: impl IntoIterator<Item = (&'a str, usize)>) -> String {
    let kinds = [("FULL", Precision::F32), ("TF32", Precision::Tf32), ("F16", Precision::F16), ("PRODUCTS", products)];
    let kinds = kinds.map(|(name, kind)| (name, kind as usize));
    preamble(Precision::F32, kinds.into_iter().chain(constants)) + include_str!("kernels/step.cuh")
}

/// The kernels that take tiles of `terms`, with so many `data` to a point, through the network and back.
pub(super) fn pass(shape: &Shape, tiling: &Tiling, jet: &Jet, terms: &Terms, data: usize) -> String {
    let constants = [
        ("WARPGROUPS", usize::from(shape.warpgroups)),
        ("INPUTS", shape.inputs),
        ("OUTPUTS", shape.outputs),
        ("SCALARS", shape.scalars),
        ("LAYERS", shape.layers()),
        ("SLABS", shape.slabs),
        ("WIDTH", shape.width),
        ("DEPTH", shape.depth),
        ("THIN", shape.thin()),
        ("CHANNELS", tiling.channels),
        ("POINTS", tiling.points),
        ("BLOCKS", tiling.blocks),
        ("NEAR", tiling.near),
        ("SHARED_BYTES", tiling.shared_bytes),
        ("DATA", data),
        ("NUMBERS", terms.constants.len()),
    ];
    let sizes = BTreeSet::from([tiling.columns(), shape.depth]).into_iter().filter(|_| shape.warpgroups);
    let Terms { features, fed, losses, .. } = terms;
    let fed: String =
        fed.iter().map(|(input, channel)| format!(" || input == {input} && channel == {channel}")).collect();
    let arguments = "int index, const real* data, const real* numbers";
    [
        beginning(shape.products, constants).as_str(),
        &sizes.map(|columns| print_warpgroup_products(shape.products, columns)).collect::<String>(),
        include_str!("kernels/hardware.cuh"),
        include_str!("../kernels/curve.cuh"),
        &print_units(shape, jet),
        &print_activations(shape, jet, tiling.channels),
        &format!("__device__ constexpr bool is_fed(int input, int channel) {{ return channel == 0{fed}; }}\n\n"),
        &format!("{INLINE} void features({arguments}, real (*jets)[CHANNELS]) {{\n{features}}}\n\n"),
        &format!(
            "{INLINE} real term({arguments}, const real* table, const real (*jets)[CHANNELS],\n    \
             const real* scalars, real (*slopes)[CHANNELS], real* by_scalar) {{\n{losses}    return 0;\n}}\n\n"
        ),
        include_str!("kernels/product.cuh"),
        include_str!("kernels/layers.cuh"),
        if shape.is_layered() { include_str!("kernels/layered.cuh") } else { include_str!("kernels/whole.cuh") },
    ]
    .concat()
}

/// The kernels that end a step, which are the same for every program.
pub(super) fn update(products: Precision) -> String {
    let epsilon = ADAM.epsilon;
    let (first, second) = (1.0 - ADAM.mean_decay, 1.0 - ADAM.square_decay);
    beginning(products, [("THREADS", UPDATE_THREADS), ("BATCH", COPIES_AT_ONCE)])
        + &format!("constexpr float FIRST_SHARE = {first}, SECOND_SHARE = {second}, EPSILON = {epsilon:e};\n\n")
        + include_str!("kernels/update.cuh")
}
