//! Networks, data, and a plain reference for their arithmetic.

use pinnion_dense::{Activation, Device, Network, Real, Slice};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The width of the inputs, and each layer's width and activation.
pub type Shape<'a> = (usize, &'a [(usize, Activation)]);

/// The loss, the outputs and the gradient.
pub type Results = [Vec<f64>; 3];

pub fn random<T: Real>(length: usize, seed: u64) -> Vec<T> {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..length).map(|_| T::nearest(generator.random_range(-1.0..1.0))).collect()
}

pub fn widen<'a, T: Real>(values: impl Into<Slice<'a, T>>) -> Vec<f64> {
    values.into().to_vec().unwrap().into_iter().map(T::into).collect()
}

/// Its biases are not zero.
pub fn network<T: Real>(device: &Device, (mut inputs, layers): Shape) -> Network<T> {
    let mut network = Network::new(device).unwrap();
    for &(outputs, activation) in layers {
        network.add_layer(std::mem::replace(&mut inputs, outputs), outputs, activation).unwrap();
    }
    network.bind_params(1).unwrap();
    let params = widen(network.params().unwrap()).into_iter().zip(random::<f64>(network.params_size(), 2));
    let params: Vec<T> = params.map(|(param, noise)| T::nearest(param + 0.05 * noise)).collect();
    network.params_mut().unwrap().copy_from_host(&params).unwrap();
    network
}

pub fn data<T: Real>(network: &Network<T>, batch: usize) -> [Vec<T>; 2] {
    [random(batch * network.input_size(), 3), random(batch * network.output_size(), 4)]
}

pub fn outputs<T: Real>(network: &Network<T>) -> Vec<f64> {
    let mut outputs = vec![T::nearest(f64::NAN); network.last_batch() * network.output_size()];
    network.copy_output_to_host(&mut outputs).unwrap();
    widen(&outputs)
}

/// The gradients are poisoned first, to show that all are overwritten.
pub fn results<'a, T: Real>(network: &mut Network<T>, [inputs, targets]: [impl Into<Slice<'a, T>>; 2]) -> Results {
    let (inputs, poison) = (inputs.into(), vec![T::nearest(f64::NAN); network.params_size()]);
    network.grads_mut().unwrap().copy_from_host(&poison).unwrap();
    let loss = network.compute_loss_and_grad(inputs, targets, inputs.len() / network.input_size()).unwrap();
    [vec![loss.into()], outputs(network), widen(network.grads().unwrap())]
}

pub fn assert_close<T: Real>(got: &[f64], want: &[f64], what: &str) {
    let tolerance = T::pick(1e-5, 1e-13) * want.iter().fold(0.0, |largest: f64, want| largest.max(want.abs()));
    assert_eq!(got.len(), want.len(), "{what}");
    for (i, (got, want)) in got.iter().zip(want).enumerate() {
        assert!((got - want).abs() <= tolerance, "{what}, {} bytes: entry {i} is {got}, not {want}", size_of::<T>());
    }
}

fn value_and_slope(activation: Activation, z: f64) -> (f64, f64) {
    match activation {
        Activation::Linear => (z, 1.0),
        Activation::Tanh => (z.tanh(), z.cosh().powi(-2)),
        Activation::Relu => (z.max(0.0), f64::from(z > 0.0)),
        Activation::Sigmoid => (1.0 / (1.0 + (-z).exp()), 0.25 * (z / 2.0).cosh().powi(-2)),
        Activation::Sin => z.sin_cos(),
        other => panic!("the reference lacks {other:?}"),
    }
}

/// One row at a time, from the documented layout.
pub fn reference((width, layers): Shape, params: &[f64], inputs: &[f64], targets: &[f64]) -> Results {
    let batch = inputs.len() / width;
    let (mut loss, mut outputs, mut grads) = (0.0, Vec::new(), vec![0.0; params.len()]);
    for (row, target) in inputs.chunks(width).zip(targets.chunks(targets.len() / batch)) {
        let (mut values, mut offset, mut trail) = (row.to_vec(), 0, Vec::new());
        for &(count, activation) in layers {
            let (weights, biases) = params[offset..].split_at(count * values.len());
            let dot = |row: &[f64]| row.iter().zip(&values).map(|(w, x)| w * x).sum::<f64>();
            let sums = weights.chunks(values.len()).zip(biases).map(|(row, bias)| dot(row) + bias);
            let (next, slopes): (Vec<f64>, Vec<f64>) = sums.map(|z| value_and_slope(activation, z)).unzip();
            trail.push((offset, std::mem::replace(&mut values, next), slopes));
            offset += weights.len() + count;
        }
        let mut pulls: Vec<f64> = values.iter().zip(target).map(|(y, t)| (y - t) / batch as f64).collect();
        loss += 0.5 * batch as f64 * pulls.iter().map(|pull| pull * pull).sum::<f64>();
        outputs.extend(values);
        for (offset, inputs, slopes) in trail.into_iter().rev() {
            let mut earlier = vec![0.0; inputs.len()];
            for (output, adjoint) in pulls.iter().zip(&slopes).map(|(pull, slope)| pull * slope).enumerate() {
                grads[offset + slopes.len() * inputs.len() + output] += adjoint;
                for (input, x) in inputs.iter().enumerate() {
                    let weight = offset + output * inputs.len() + input;
                    grads[weight] += adjoint * x;
                    earlier[input] += adjoint * params[weight];
                }
            }
            pulls = earlier;
        }
    }
    [vec![loss], outputs, grads]
}
