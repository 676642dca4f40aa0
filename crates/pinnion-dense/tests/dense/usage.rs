//! The order of calls, and the flat buffers.

use pinnion_dense::Activation::{Linear, Tanh};
use pinnion_dense::{Adam, Device, Error, Network, Real, Result, Slice};

use crate::support::{network, outputs, widen};

#[track_caller]
fn assert_refused<V>(result: Result<V>, words: &str) {
    match result.map(drop) {
        Err(Error::Usage(message)) => assert!(message.contains(words), "{message}"),
        other => panic!("{other:?}"),
    }
}

pub fn misuse_is_explained<T: Real>(device: &Device) {
    let (mut fresh, zeros) = (Network::<T>::new(device).unwrap(), [T::default(); 6]);
    assert_refused(fresh.bind_params(0), "no layers");
    assert_refused(fresh.add_layer(0, 3, Tanh), "not 0 and 3");
    fresh.add_layer(2, 3, Tanh).unwrap();
    assert_refused(fresh.add_layer(4, 1, Tanh), "layer 2 takes 4 inputs, but the layer before it has 3 outputs");
    assert_refused(fresh.forward_only(&zeros, 3), "call `bind_params`");
    assert_refused(fresh.zero_grads(), "call `bind_params`");
    fresh.bind_params(0).unwrap();
    assert_refused(fresh.add_layer(3, 1, Tanh), "once the parameters are bound");
    assert_refused(fresh.copy_output_to_host(&mut []), "there are no outputs");
    assert_refused(fresh.forward_only(&zeros[..0], 0), "at least one row");
    assert_refused(fresh.forward_only(&zeros, 2), "the inputs must be 2 × 2 numbers, and there are 6");
    assert_refused(fresh.forward_only(&zeros, usize::MAX), "the inputs must be");
    assert_refused(fresh.compute_loss_and_grad(&zeros, &zeros, 3), "the targets must be 3 × 3 numbers");
    assert_refused(fresh.params_mut().unwrap().copy_from_host(&zeros), "6 numbers to a buffer of 9");
    fresh.forward_only(&zeros, 3).unwrap();
    assert_refused(fresh.copy_output_to_host(&mut zeros.clone()), "the outputs are 3 × 3 numbers, not 6");
    let mut adam = Adam::new(&network::<T>(device, (1, &[(1, Tanh)])), 0.0).unwrap();
    assert_refused(adam.step(&mut fresh, 0.1), "another network");
}

#[expect(unsafe_code, reason = "it reads through a raw pointer")]
pub fn buffers_are_flat_and_writable<T: Real>(device: &Device) {
    let mut network = network::<T>(device, (2, &[(2, Linear), (1, Linear)]));
    let (seeded, address) = (widen(network.params().unwrap()), network.params_mut().unwrap().as_mut_ptr());
    network.params_mut().unwrap().copy_from_host(&[1., 2., 3., 4., 5., 6., 7., 8., 9.].map(T::nearest)).unwrap();
    let buffer = device.upload(&[0.0, 1.0, -1.0, 75.0].map(T::nearest)).unwrap();
    // SAFETY: the buffer outlives the slice, and holds these two numbers.
    let inputs = unsafe { Slice::from_raw_parts(device, buffer.as_slice().as_ptr().wrapping_add(1), 2) };
    let loss = network.compute_loss_and_grad(inputs, buffer.as_slice().slice(3..4), 1).unwrap();
    assert_eq!((loss.into(), outputs(&network)), (2.0, vec![77.0]));
    assert_eq!(widen(network.grads().unwrap()), [14., -14., 16., -16., 14., 16., 8., 10., 2.]);
    network.zero_grads().unwrap();
    assert_eq!(widen(network.grads().unwrap()), [0.0; 9]);

    let mut bound_with = |seed| network.bind_params(seed).map(|()| widen(network.params().unwrap())).unwrap();
    assert!(bound_with(5) == bound_with(5) && bound_with(5) != bound_with(6) && bound_with(5) != seeded);
    assert_eq!(network.params().unwrap().as_ptr(), address);
}
