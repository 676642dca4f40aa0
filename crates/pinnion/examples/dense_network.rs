//! A 6-11-3-6 sigmoid network learns to pass six patterns through its three middle neurons, by gradient descent.

use pinnion::dense::{Activation, Device, Network, Result};

const PATTERNS: [[f32; 6]; 6] = [
    [1., 0., 0., 0., 0., 1.],
    [0., 1., 0., 0., 1., 0.],
    [0., 0., 1., 1., 0., 0.],
    [1., 1., 1., 0., 0., 0.],
    [0., 0., 0., 1., 1., 1.],
    [1., 0., 1., 0., 1., 0.],
];

fn main() -> Result<()> {
    let device = Device::cuda(0).unwrap_or_else(|reason| {
        eprintln!("using the CPU: {reason}");
        Device::cpu()
    });
    let mut network = Network::<f32>::new(&device)?;
    for (inputs, outputs) in [(6, 11), (11, 3), (3, 6)] {
        network.add_layer(inputs, outputs, Activation::Sigmoid)?;
    }
    network.bind_params(1)?;
    println!("{} parameters on {}", network.params_size(), device.name());

    // The patterns go to the device once, and each step takes one of them.
    let patterns = device.upload(PATTERNS.as_flattened())?;
    for epoch in 0..=5000 {
        let mut loss = 0.0;
        for first in (0..PATTERNS.len()).map(|row| 6 * row) {
            let pattern = patterns.as_slice().slice(first..first + 6);
            loss += network.compute_loss_and_grad(pattern, pattern, 1)?;
            network.descend(1.0)?;
        }
        if epoch % 1000 == 0 {
            println!("epoch {epoch:4}: loss {:.2e}", loss / PATTERNS.len() as f32);
        }
    }

    network.forward_only(&patterns, PATTERNS.len())?;
    let mut outputs = vec![0.0; network.last_batch() * network.output_size()];
    network.copy_output_to_host(&mut outputs)?;
    for (pattern, output) in PATTERNS.iter().zip(outputs.chunks(network.output_size())) {
        println!("{pattern:.0?} -> {output:.2?}");
        assert!(pattern.iter().zip(output).all(|(want, got)| (want - got).abs() < 0.1));
    }
    Ok(())
}
