//! Outputs, losses, gradients and steps against plain formulas.

use pinnion_dense::Activation::{self, Linear, Relu, Sigmoid, Sin, Tanh};
use pinnion_dense::{Adam, Device, Real};

use crate::support::{Shape, assert_close, data, network, outputs, random, reference, results, widen};

#[test]
fn the_reference_matches_finite_differences() {
    let shape: Shape = (2, &[(3, Tanh), (3, Sin), (3, Relu), (3, Sigmoid), (2, Linear)]);
    let (params, inputs, targets) = (random(53, 1), random(10, 2), random(10, 3));
    for (i, grad) in reference(shape, &params, &inputs, &targets)[2].iter().enumerate() {
        let loss = |step: f64| {
            let mut moved = params.clone();
            moved[i] += step;
            reference(shape, &moved, &inputs, &targets)[0][0]
        };
        assert!(((loss(1e-6) - loss(-1e-6)) / 2e-6 - grad).abs() < 1e-9, "parameter {i}");
    }
}

/// One network meets all the batches in turn.
fn assert_matches_reference<T: Real>(device: &Device, shape: Shape, batches: &[usize]) {
    let mut network = network::<T>(device, shape);
    for &batch in batches {
        let [inputs, targets] = data(&network, batch);
        let want = reference(shape, &widen(network.params().unwrap()), &widen(&inputs), &widen(&targets));
        let got = results(&mut network, [&inputs, &targets]);
        for (what, (got, want)) in ["loss", "outputs", "gradient"].iter().zip(got.iter().zip(&want)) {
            assert_close::<T>(got, want, &format!("{what} of {shape:?} on {batch} rows"));
        }
        network.forward_only(&inputs, batch).unwrap();
        assert_eq!((network.last_batch(), outputs(&network)), (batch, got[1].clone()));
        assert_eq!(widen(network.grads().unwrap()), got[2]);
    }
}

pub fn awkward_sizes_match_the_reference<T: Real>(device: &Device) {
    for &activation in Activation::ALL {
        assert_matches_reference::<T>(device, (3, &[(17, activation), (5, activation)]), &[129, 1, 700, 33]);
    }
    assert_matches_reference::<T>(device, (1, &[(1, Tanh)]), &[1, 40_001]);
    assert_matches_reference::<T>(device, (8, &[(300, Sin), (1, Tanh), (36, Sigmoid), (4, Linear)]), &[257]);
}

/// These fill a GPU with its largest tiles, on aligned rows and on others.
pub fn large_layers_match_the_reference<T: Real>(device: &Device) {
    let batch = if device.stream().is_some() { 8300 } else { 130 };
    assert_matches_reference::<T>(device, (500, &[(128, Tanh), (120, Sin), (2, Linear)]), &[batch]);
    assert_matches_reference::<T>(device, (101, &[(251, Sin), (123, Sigmoid)]), &[batch]);
}

pub fn optimisers_follow_their_formulas<T: Real>(device: &Device) {
    let mut network = network::<T>(device, (20, &[(30, Tanh)]));
    let (mut want, mut adam) = (widen(network.params().unwrap()), Adam::new(&network, 0.1).unwrap());
    let mut moments = vec![(0.0, 0.0); want.len()];
    for step in 1..4 {
        let grads = random::<T>(want.len(), step as u64);
        network.grads_mut().unwrap().copy_from_host(&grads).unwrap();
        adam.step(&mut network, 0.01).unwrap();
        network.descend(0.02).unwrap();
        for ((param, (mean, square)), grad) in want.iter_mut().zip(&mut moments).zip(widen(&grads)) {
            (*mean, *square) = (0.9 * *mean + 0.1 * grad, 0.999 * *square + 0.001 * grad * grad);
            let spread = f64::sqrt(*square / (1.0 - 0.999_f64.powi(step))) + 1e-8;
            *param -= 0.01 * (*mean / (1.0 - 0.9_f64.powi(step)) / spread + 0.1 * *param) + 0.02 * grad;
        }
        assert_close::<T>(&widen(network.params().unwrap()), &want, "parameters");
    }
}

pub fn nan_is_passed_on<T: Real>(device: &Device) {
    for &activation in Activation::ALL {
        let mut network = network::<T>(device, (1, &[(3, activation), (1, Linear)]));
        let [loss, outputs, _] = results(&mut network, [&[1.0, f64::NAN].map(T::nearest), &[T::default(); 2]]);
        assert!(loss[0].is_nan() && outputs[0].is_finite() && outputs[1].is_nan(), "{activation:?}");
    }
}
