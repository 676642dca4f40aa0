//! Solves problems that depend on time: cells in space, and steps of the Radau IIA method in time.
//!
//! ```
//! use pinnion_cells::{Settings, march::Marcher};
//! use pinnion_problem::{Problem, Sources};
//!
//! let text = r#"
//! fields = ["u"]
//! equations = ["u_t = -u"]
//! conditions = ["u = 1 at t = 0"]
//! domain = { t = [0, 2] }
//! "#;
//! let problem = Problem::parse(Sources { text: text.into(), ..Sources::default() }, None)?;
//! let marched = Marcher::new(&problem, Settings::new(1e-8))?.run(&|| false)?;
//! let end = pinnion_geometry::Points { coordinates: vec![vec![2.0]], normals: Vec::new() };
//! assert!((marched.solution.evaluate(0, &Default::default(), &end)[0] - (-2.0_f64).exp()).abs() < 1e-9);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `reduction` turns the statements into a steady problem in which time and the rates are given numbers. On a mesh, that
//! is a `system` of differential-algebraic equations, which a `stepper` advances. A `pass` chooses cells and steps for
//! one stepper, while a second of lower order follows it, and [`Marcher`] repeats passes until the two agree. The manual's
//! chapter on time has the formulas.

mod anderson;
mod batch;
mod cells;
mod companion;
mod control;
mod echoes;
mod estimate;
mod events;
mod first_cells;
mod forecast;
mod growth;
mod indicators;
mod initial;
mod marcher;
mod memory;
mod modulation;
mod nonlocal;
mod pass;
mod places;
mod radau;
mod recent;
mod reduction;
mod review;
mod schedule;
mod shifted;
mod sizes;
mod slots;
mod stepper;
mod switches;
mod system;
mod tables;
mod tally;
mod trajectory;
mod turns;
mod unbounded;
mod windows;

pub use estimate::Marched;
pub use marcher::Marcher;
pub use reduction::obstacle;
pub use schedule::Schedule;
pub use trajectory::{Step, Tiling, Trajectory};
pub use unbounded::Unbounded;
