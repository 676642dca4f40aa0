//! What only a GPU does.

use pinnion_dense::Activation::{Linear, Tanh};
use pinnion_dense::cudarc::driver::result;
use pinnion_dense::{Device, Error, Slice, Transfers};

use crate::memory::{BATCH, SHAPE};
use crate::support::{data, network, results};

#[test]
#[ignore = "needs a GPU"]
fn no_way_of_reaching_the_gpu_changes_a_bit() {
    let device = Device::cuda(0).unwrap();
    let mut network = network::<f32>(&device, SHAPE);
    let [inputs, targets] = data(&network, BATCH);
    let resident = [device.upload(&inputs).unwrap(), device.upload(&targets).unwrap()];
    let want = results(&mut network, resident.each_ref());
    assert!(results(&mut network, [Slice::from(&resident[0]), Slice::from(&targets)]) == want);
    drop(resident);
    device.set_memory_budget(6 << 20);
    for choice in 0..12 {
        let mut transfers = Transfers::default();
        transfers.streams = 1 + choice / 4;
        (transfers.async_transfers, transfers.pinned_memory) = (choice & 1 == 0, choice & 2 == 0);
        network.set_transfers(transfers).unwrap();
        assert!(results(&mut network, [&inputs, &targets]) == want, "{transfers:?}");
    }
    let foreign = Device::cuda(0).unwrap().upload(&inputs).unwrap();
    assert!(network.forward_only(&foreign, BATCH).unwrap_err().to_string().contains("another `Device`"));
}

#[test]
#[ignore = "needs a GPU to itself"]
#[expect(unsafe_code, reason = "it allocates as another program would")]
fn a_gpu_that_others_have_filled_gives_the_same_result_or_an_error() {
    let device = Device::cuda(0).unwrap();
    let mut network = network::<f64>(&device, (4, &[(4000, Tanh), (2, Linear)]));
    let ([inputs, targets], context) = (data(&network, 15_000), device.context().unwrap());
    let want = results(&mut network, [&inputs, &targets]);
    let unlimited = device.memory_held();
    network.release_workspace();
    context.synchronize().unwrap();

    // SAFETY: the context is current, and the memory is never used.
    let take = |bytes: usize| unsafe { result::malloc_sync(bytes) }.ok();
    let reserve = take(200 << 20).unwrap();
    let mut taken: Vec<_> =
        [1 << 30, 1 << 25, 1 << 21].iter().flat_map(|&n| (0..).map_while(move |_| take(n))).collect();
    // What the process still keeps in its pool is out of reach of plain allocations.
    let pooled: Vec<_> = (0..).map_while(|_| device.zeros::<f64>(1 << 17).ok()).collect();
    match network.compute_loss_and_grad(&inputs, &targets, 15_000) {
        Err(Error::OutOfMemory { needed, free }) => {
            assert!(needed > free && needed < unlimited / 10, "{needed} {free}")
        }
        other => panic!("{other:?}"),
    }

    // SAFETY: each address is from `take`, and is freed once.
    let give = |address| unsafe { result::free_sync(address) }.unwrap();
    give(reserve);
    let before = device.memory_held();
    assert!(results(&mut network, [&inputs, &targets]) == want);
    assert!(device.memory_held() - before < unlimited / 4);
    taken.drain(..).for_each(give);
    drop(pooled);
}
