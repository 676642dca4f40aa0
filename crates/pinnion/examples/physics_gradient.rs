//! Prints a physics loss and its gradient as JSON, and saves the networks: `physics_gradient PROBLEM DIR < POINTS`.
//!
//! POINTS is a JSON list with a column for each coordinate. `benchmarks/physics_gradient.py` checks the result.

use pinnion::{Problem, Trainer, Training};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, problem, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: physics_gradient PROBLEM DIR < POINTS".into());
    };
    let points: Vec<Vec<f64>> = serde_json::from_reader(std::io::stdin().lock())?;
    let problem = Problem::read(problem)?;
    let mut trainer = Trainer::<f64>::new(&problem, problem.options())?;
    trainer.train(Training::new().epochs(5))?;
    let (loss, gradient) = trainer.evaluate_gradient(&points, None)?;
    let model = trainer.network()?;
    model.save(folder)?;
    let (device, parameters) = (&model.summary().device, trainer.parameters()?);
    println!(
        "{}",
        serde_json::json!({ "device": device, "loss": loss, "gradient": gradient, "parameters": parameters })
    );
    Ok(())
}
