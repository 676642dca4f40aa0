//! A tour of `Trainer`, on the heat equation.

use std::f32::consts::PI;
use std::ops::ControlFlow;

use pinnion::{Optimizer, Options, Problem, Schedule, Trainer, Training};

fn main() -> pinnion::Result<()> {
    let problem = Problem::builder()
        .field("u")
        .coordinate("x", 0, 1)
        .coordinate("t", 0, 1)
        .define("k", 0.1)
        .equation("u_t = k*u_xx")
        .condition("u = sin(pi*x) at t = 0")
        .condition("u = 0 on boundary")
        .exact("u", "sin(pi*x)*exp(-k*pi^2*t)")
        .layers(&[16, 16])
        .points(1500)
        .build()?;

    let mut trainer = Trainer::<f32>::new(&problem, Options::default())?;
    trainer.notices().iter().for_each(|notice| println!("note: {notice}"));
    if let Some(memory) = trainer.gpu_memory_info()? {
        println!("the GPU has {} MiB, of which {} are free", memory.total >> 20, memory.free >> 20);
    }

    // Adam on the physics alone.
    let adam = Training::new().epochs(300).learning_rate(1e-2).schedule(Schedule::Cosine).verbose(true);
    let history = trainer.train(adam)?;
    println!("{:.1?} in all, {:.1?} an epoch", history.total_time, history.mean_epoch_time());
    println!("on a GPU: {}, peak bytes: {:?}", history.used_gpu, history.peak_device_memory);
    history.kernel_times.iter().for_each(|(kind, time)| println!("  {kind}: {time:.1?}"));

    // A column for each coordinate, and one for each field.
    let x: Vec<f32> = (1..10).map(|step| step as f32 / 10.0).collect();
    let outputs = [x.iter().map(|x| (PI * x).sin() * (-0.05 * PI * PI).exp()).collect::<Vec<_>>()];
    let inputs = [x, vec![0.5; 9]];
    println!("physics loss {:.1e}", trainer.evaluate_loss(&inputs, None)?);
    println!("mean squared error {:.1e}", trainer.evaluate_loss(&inputs, Some(&outputs))?);

    // L-BFGS goes on from there, with the measurements too, until the callback is content.
    let lbfgs = Training::new().optimizer(Optimizer::Lbfgs).epochs(500).data(&inputs, &outputs);
    let history = trainer.train(lbfgs.watch(|epoch| match epoch.loss < 1e-8 {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    }))?;
    println!("{:?} after {} epochs", history.ending, history.losses.len());

    // The weights outlast any change of device.
    trainer.release_gpu_resources()?;
    match trainer.try_initialize_gpu() {
        Ok(()) => println!("back on the GPU: {}", trainer.is_using_gpu()),
        Err(reason) => println!("staying on the CPU: {reason}"),
    }
    let mut options = trainer.options().clone();
    options.enable_gpu = false;
    trainer.update_options(options)?;
    trainer.train(Training::new().optimizer(Optimizer::GaussNewton).epochs(10))?;

    // A step of our own.
    let (_, gradient) = trainer.evaluate_gradient(&inputs, Some(&outputs))?;
    let stepped: Vec<f32> = trainer.parameters()?.iter().zip(gradient).map(|(at, slope)| at - 1e-2 * slope).collect();
    trainer.set_parameters(&stepped)?;

    let model = trainer.network()?;
    println!("u(0.5, 1) = {:.5}", model.evaluate("u", &[[0.5], [1.0]])?[0]);
    println!("true error {:.1e}", model.summary().true_error.unwrap_or(f64::NAN));
    Ok(())
}
