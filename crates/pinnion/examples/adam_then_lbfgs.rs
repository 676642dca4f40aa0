//! The classic recipe in single precision: `adam_then_lbfgs PROBLEM DIR [ADAM_EPOCHS [LBFGS_EPOCHS]]`.

use pinnion::{Optimizer, Problem, Schedule, Trainer, Training};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [problem, folder, epochs @ ..] = &arguments[..] else {
        return Err("usage: adam_then_lbfgs PROBLEM DIR [ADAM_EPOCHS [LBFGS_EPOCHS]]".into());
    };
    let epochs = |stage: usize, usual: usize| epochs.get(stage).map_or(Ok(usual), |text| text.parse());

    let problem = Problem::read(problem)?;
    let mut trainer = Trainer::<f32>::new(&problem, problem.options())?;
    trainer.notices().iter().for_each(|notice| eprintln!("note: {notice}"));
    let adam = Training::new().optimizer(Optimizer::Adam).learning_rate(3e-3).schedule(Schedule::Cosine);
    let lbfgs = Training::new().optimizer(Optimizer::Lbfgs);
    for (name, stage) in [("Adam", adam.epochs(epochs(0, 1000)?)), ("L-BFGS", lbfgs.epochs(epochs(1, 5000)?))] {
        let history = trainer.train(stage.verbose(true))?;
        println!("{name}: {} epochs in {:.1?}, {:?}", history.losses.len(), history.total_time, history.ending);
    }
    Ok(trainer.network()?.save(folder)?)
}
