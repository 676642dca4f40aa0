//! An optimiser that pinnion does not have, Rprop, steps a network's flat buffers to fit a damped wave.
//!
//! It works on the host, so it runs on any device. A CUDA kernel would take `params_mut()?.as_mut_ptr()` and
//! `grads()?.as_ptr()` instead, and be launched on `device.stream()`.

use pinnion::dense::{Activation, Device, Network, Result};

/// Each parameter has its own step, which grows while its gradient keeps its sign and shrinks when that turns.
struct Rprop {
    steps: Vec<f64>,
    earlier_grads: Vec<f64>,
}

impl Rprop {
    fn new(size: usize) -> Self {
        Self { steps: vec![0.01; size], earlier_grads: vec![0.0; size] }
    }

    fn step(&mut self, network: &mut Network<f64>) -> Result<()> {
        let (mut params, mut grads) = (network.params()?.to_vec()?, network.grads()?.to_vec()?);
        for (i, (param, step)) in params.iter_mut().zip(&mut self.steps).enumerate() {
            let agreement = grads[i] * self.earlier_grads[i];
            if agreement < 0.0 {
                (*step, grads[i]) = (0.5 * *step, 0.0);
            } else {
                *step = if agreement > 0.0 { (1.2 * *step).min(0.1) } else { *step };
                *param -= step.copysign(grads[i]);
            }
        }
        self.earlier_grads = grads;
        network.params_mut()?.copy_from_host(&params)
    }
}

fn main() -> Result<()> {
    let device = Device::cuda(0).unwrap_or_else(|_| Device::cpu());
    let mut network = Network::<f64>::new(&device)?;
    network.add_layer(1, 24, Activation::Sin)?.add_layer(24, 24, Activation::Tanh)?;
    network.add_layer(24, 1, Activation::Linear)?.bind_params(1)?;

    let inputs: Vec<f64> = (0..200).map(|i| f64::from(i) / 50.0 - 2.0).collect();
    let targets: Vec<f64> = inputs.iter().map(|x| (-x * x).exp() * (4.0 * x).cos()).collect();
    let (mut optimizer, mut loss) = (Rprop::new(network.params_size()), f64::INFINITY);
    for step in 0..=2000 {
        loss = network.compute_loss_and_grad(&inputs, &targets, inputs.len())?;
        optimizer.step(&mut network)?;
        if step % 500 == 0 {
            println!("step {step:4} on {}: loss {loss:.2e}", device.name());
        }
    }
    assert!(loss < 1e-5);
    Ok(())
}
