//! Budgets, chunks and running out of memory.

use pinnion_dense::Activation::{Linear, Relu, Sin};
use pinnion_dense::{Device, Error, Network, Real};

use crate::support::{Shape, data, network, outputs, results};

pub const SHAPE: Shape = (7, &[(40, Sin), (33, Relu), (9, Linear)]);
pub const BATCH: usize = 34_567;

/// The fewest bytes that a pass over `data` needs, as the error for no bytes at all tells them.
pub fn least_bytes<T: Real>(network: &mut Network<T>, [inputs, targets]: &[Vec<T>; 2]) -> usize {
    network.device().set_memory_budget(0);
    match network.compute_loss_and_grad(inputs, targets, inputs.len() / network.input_size()) {
        Err(Error::OutOfMemory { needed, free: 0 }) => needed,
        other => panic!("{other:?}"),
    }
}

pub fn the_budget_changes_no_bit<T: Real>(device: &Device) {
    let mut network = network::<T>(device, SHAPE);
    let data = data(&network, BATCH);
    let want = results(&mut network, data.each_ref());
    let (unlimited, least) = (device.memory_held(), least_bytes(&mut network, &data));
    let fixed = device.memory_held();
    for budget in [fixed + least, fixed + least + 500_000, unlimited / 2] {
        device.set_memory_budget(budget);
        assert!(results(&mut network, data.each_ref()) == want, "{budget} bytes");
        assert!(device.memory_held() <= budget && budget < unlimited);
        network.forward_only(&data[0], BATCH).unwrap();
        assert!(outputs(&network) == want[1], "{budget} bytes");
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let with = |threads| {
        let mut network = network::<f32>(&Device::cpu(), SHAPE);
        let (data, pool) = (data(&network, BATCH), rayon::ThreadPoolBuilder::new().num_threads(threads).build());
        pool.unwrap().install(|| results(&mut network, data.each_ref()))
    };
    assert!(with(1) == with(3));
}

pub fn too_little_memory_is_an_error_that_does_no_harm<T: Real>(device: &Device) {
    let mut network = network::<T>(device, SHAPE);
    let data = data(&network, 1000);
    let (want, least) = (results(&mut network, data.each_ref()), least_bytes(&mut network, &data));
    let fixed = device.memory_held();
    device.set_memory_budget(fixed + least - 1);
    let error = network.compute_loss_and_grad(&data[0], &data[1], 1000).unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("this needs {least} bytes of the device's memory, and {} are free", least - 1)
    );
    assert_eq!(network.last_batch(), 0);
    network.forward_only(&data[0][..7], 1).unwrap();
    device.set_memory_budget(usize::MAX);
    assert!(results(&mut network, data.each_ref()) == want);

    let mut vast = Network::<T>::new(device).unwrap();
    vast.add_layer(1 << 24, 1 << 24, Linear).unwrap();
    assert!(matches!(vast.bind_params(0), Err(Error::OutOfMemory { needed, free }) if needed > free));
}

pub fn networks_share_a_budget<T: Real>(device: &Device) {
    device.set_memory_budget(4 << 20);
    let mut networks = [network::<T>(device, SHAPE), network::<T>(&device.clone(), SHAPE)];
    let (fixed, data) = (device.memory_held(), data(&networks[0], 5000));
    assert_eq!(fixed, 4 * networks[0].params_size() * size_of::<T>());
    let [first, second] = networks.each_mut().map(|network| results(network, data.each_ref()));
    assert!(first == second && device.memory_held() <= device.memory_budget());
    networks.iter_mut().for_each(Network::release_workspace);
    assert_eq!(device.memory_held(), fixed);
    drop(networks);
    assert_eq!(device.memory_held(), 0);
}
