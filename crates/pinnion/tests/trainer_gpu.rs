//! The trainer on a GPU. It takes nearly all of the GPU's memory, so it is one test, and runs only when asked for:
//! `cargo test --release -p pinnion --test trainer_gpu -- --ignored`.

use pinnion::{ErrorKind, Optimizer, Options, Problem, Trainer, Training};
use pinnion_device::Gpu;

const MIB: usize = 1 << 20;

fn heat(width: usize, points: usize, change: impl FnOnce(&mut Options)) -> Trainer<f64> {
    let rod = Problem::builder().field("u").coordinate("x", 0, 1).coordinate("t", 0, 1).equation("u_t = 0.1*u_xx");
    let rod = rod.condition("u = sin(pi*x) at t = 0").condition("u = 0 on boundary").layers(&[width; 2]).points(points);
    let mut options = Options::default();
    change(&mut options);
    let mut trainer = Trainer::new(&rod.build().unwrap(), options).unwrap();
    if trainer.options().enable_gpu {
        trainer.try_initialize_gpu().unwrap();
    }
    trainer
}

fn epochs<'a>(optimizer: Optimizer, epochs: usize) -> Training<'a> {
    Training::new().optimizer(optimizer).epochs(epochs)
}

fn assert_alike(a: &[f64], b: &[f64]) {
    assert!(a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a / b - 1.0).abs() < 1e-8), "{a:?} {b:?}");
}

#[test]
#[ignore = "needs a GPU to itself"]
fn the_trainer_on_a_gpu() {
    let gpu = Gpu::open(0).unwrap();
    training_goes_on_unchanged_across_devices();
    points_over_the_budget_are_streamed_with_the_same_result();
    released_memory_returns(&gpu);
    a_full_gpu_gives_an_error_and_then_goes_on(&gpu);
}

fn training_goes_on_unchanged_across_devices() {
    for optimizer in [Optimizer::Adam, Optimizer::Sgd, Optimizer::Lbfgs] {
        let expected = heat(16, 2000, |options| options.enable_gpu = false).train(epochs(optimizer, 8)).unwrap().losses;
        let (mut trainer, mut losses) = (heat(16, 2000, |options| options.pinned_memory = false), Vec::new());
        for stage in 0..4 {
            match stage {
                1 => trainer.release_gpu_resources().unwrap(),
                2 => trainer.update_options(Options::default()).and_then(|()| trainer.try_initialize_gpu()).unwrap(),
                3 => trainer.update_options(Options::cpu_only()).unwrap(),
                _ => {}
            }
            let history = trainer.train(epochs(optimizer, 2)).unwrap();
            assert_eq!([history.used_gpu, history.peak_device_memory.is_some()], [stage % 2 == 0; 2]);
            losses.extend(history.losses);
        }
        assert_alike(&losses, &expected);
    }
}

fn points_over_the_budget_are_streamed_with_the_same_result() {
    let [whole, streamed] = [None, Some(2 * MIB)].map(|budget| {
        heat(16, 200_000, |options| options.memory_bytes = budget).train(epochs(Optimizer::Lbfgs, 4)).unwrap()
    });
    let [without, within] = [&whole, &streamed].map(|history| history.peak_device_memory.unwrap());
    println!("peak bytes: {without} with no budget, and {within} with one of {}", 2 * MIB);
    assert!(without > 8 * MIB && within <= 2 * MIB);
    assert_alike(&streamed.losses, &whole.losses);
}

fn released_memory_returns(gpu: &Gpu) {
    let mut trainer = heat(64, 4000, |_| {});
    let peak = trainer.train(epochs(Optimizer::GaussNewton, 1)).unwrap().peak_device_memory.unwrap();
    let before = trainer.gpu_memory_info().unwrap().unwrap();
    trainer.release_gpu_resources().unwrap();
    let returned = gpu.memory().unwrap().free - before.free;
    println!("a peak of {peak} bytes, and {returned} returned");
    assert!(before.used > peak && peak > 100 * MIB && returned > peak / 10 * 9);
}

fn a_full_gpu_gives_an_error_and_then_goes_on(gpu: &Gpu) {
    // The first learns that the memory is gone only when it asks for some. The second plans for what is left.
    let early = heat(100, 4000, |_| {});
    gpu.set_budget(usize::MAX);
    let taken = gpu.zeros::<u8>(gpu.memory().unwrap().free - 400 * MIB).unwrap();
    let mut trainers = [early, heat(100, 4000, |_| {})];
    for trainer in &mut trainers {
        let error = trainer.train(epochs(Optimizer::GaussNewton, 1)).unwrap_err();
        println!("{error}");
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert!(trainer.train(epochs(Optimizer::Adam, 2)).unwrap().used_gpu);
    }
    drop(taken);
    assert!(trainers[0].train(epochs(Optimizer::GaussNewton, 1)).unwrap().used_gpu);
}
