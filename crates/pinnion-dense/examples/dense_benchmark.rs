//! Our side of `benchmarks/dense/compare.py`.
//!
//! `dense_benchmark FOLDER cpu|cuda f32|f64` times a loss and gradient, and `dense_benchmark` alone times streaming.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use pinnion_dense::{Activation, Device, Network, Real, Transfers};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WIDTHS: [usize; 3] = [784, 128, 10];
const STREAMING_BUDGET: usize = 128 << 20;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, device, precision] = &arguments[..] else { return stream() };
    let device = if device == "cpu" { Device::cpu() } else { Device::cuda(0)? };
    if precision == "f32" { pass::<f32>(folder.as_ref(), &device) } else { pass::<f64>(folder.as_ref(), &device) }
}

fn network<T: Real>(device: &Device, hidden: Activation) -> Result<Network<T>> {
    let mut network = Network::new(device)?;
    network.add_layer(WIDTHS[0], WIDTHS[1], hidden)?.add_layer(WIDTHS[1], WIDTHS[2], Activation::Linear)?;
    network.bind_params(0)?;
    Ok(network)
}

/// The median of at least seven runs and a third of a second.
fn milliseconds<T>(mut work: impl FnMut() -> pinnion_dense::Result<T>) -> Result<f64> {
    work()?;
    let mut times = Vec::new();
    while times.len() < 7 || times.iter().sum::<f64>() < 333.0 {
        let started = Instant::now();
        work()?;
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// Prints a time for each activation, and writes its loss and gradient to a file of that name.
fn pass<T: Real + From<f32>>(folder: &Path, device: &Device) -> Result<()> {
    let read = |name: &str| -> Result<Vec<T>> {
        Ok(std::fs::read(folder.join(name))?.as_chunks().0.iter().map(|x| f32::from_le_bytes(*x).into()).collect())
    };
    let (inputs, targets) = (device.upload(&read("inputs")?)?, device.upload(&read("targets")?)?);
    let rows = inputs.as_slice().len() / WIDTHS[0];
    for activation in [Activation::Relu, Activation::Tanh] {
        let mut network = network(device, activation)?;
        network.params_mut()?.copy_from_host(&read("params")?)?;
        println!("{} {}", activation.name(), milliseconds(|| network.compute_loss_and_grad(&inputs, &targets, rows))?);
        let loss = network.compute_loss_and_grad(&inputs, &targets, rows)?;
        let numbers = [loss].into_iter().chain(network.grads()?.to_vec()?).map(Into::<f64>::into);
        std::fs::write(folder.join(activation.name()), numbers.flat_map(f64::to_le_bytes).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn stream() -> Result<()> {
    let device = Device::cuda(0)?;
    device.set_memory_budget(STREAMING_BUDGET);
    let rows = (4 * STREAMING_BUDGET).div_ceil((WIDTHS[0] + WIDTHS[2]) * size_of::<f32>());
    let noise = |i: usize| (i.wrapping_mul(0x9e37_79b9) % 65_521) as f32 / 65_521.0 - 0.5;
    let [inputs, targets] = [WIDTHS[0], WIDTHS[2]].map(|width| (0..rows * width).map(noise).collect::<Vec<_>>());
    let mut network = network(&device, Activation::Relu)?;

    println!("| Streams | Async | Pinned | ms | GB/s | Loss |\n|---|---|---|---|---|---|");
    let choices = [(1, false, false), (2, true, false), (2, false, true), (1, true, true), (4, true, true)];
    for (streams, overlaps, pins) in choices.into_iter().chain([(2, true, true)]) {
        let mut transfers = Transfers::default();
        (transfers.streams, transfers.async_transfers, transfers.pinned_memory) = (streams, overlaps, pins);
        network.set_transfers(transfers)?;
        let time = milliseconds(|| network.compute_loss_and_grad(&inputs, &targets, rows))?;
        let (rate, loss) =
            (4e-6 * STREAMING_BUDGET as f64 / time, network.compute_loss_and_grad(&inputs, &targets, rows)?);
        println!("| {streams} | {overlaps} | {pins} | {time:.1} | {rate:.1} | {loss} |");
    }

    // Steps of many sizes walk through the data, and every thousandth takes all of it.
    let context = device.context().ok_or("a GPU has a context")?;
    let (mut held, mut used) = (Vec::new(), Vec::new());
    for step in 0..10_000 {
        let batch = if step % 1000 == 0 { rows } else { 1 + step * 37 % 512 };
        let first = step * 512 % (rows - batch + 1);
        let [inputs, targets] =
            [(&inputs, WIDTHS[0]), (&targets, WIDTHS[2])].map(|(all, width)| &all[first * width..][..batch * width]);
        network.compute_loss_and_grad(inputs, targets, batch)?;
        network.descend(1e-4)?;
        held.push(device.memory_held());
        if step % 100 == 99 {
            used.push(context.mem_get_info().map(|(free, total)| total - free)?);
        }
    }
    for (name, bytes) in [("held by the network", held), ("in use by the driver's count", used)] {
        let [least, most] = [bytes.iter().min(), bytes.iter().max()].map(|bytes| bytes.copied().unwrap_or_default());
        println!("bytes {name} over 10,000 steps: {least} to {most}, with a budget of {STREAMING_BUDGET}");
    }
    Ok(())
}
