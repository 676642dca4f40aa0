//! The constants of tasks that are made of many forward solves on cells.

use super::table::constants;

constants! {
    /// A fit of the unknowns to measurements, with the physics exact.
    Fit {
        /// The first tolerance of the forward solves, unless the run's is looser.
        first_accuracy: f64 = 1e-3,
        /// Each next is so many times below the error that the last has reached.
        tightening: f64 = 6.0,
        /// That error counts as at least this share of its tolerance.
        most_margin: f64 = 1e-2,
        /// No tolerance below this is tried.
        last_accuracy: f64 = 1e-13,
        /// The rows of a table at the first tolerance.
        first_rows: usize = 20_000,
        /// The most steps at one tolerance.
        iterations: usize = 60,
        /// Or so many, while the fit is not plausible.
        patience: usize = 20,
        /// They end when the next is this share of that tolerance.
        step_share: f64 = 0.03,
        /// Steps that add up to this relative length are taken on the same cells.
        short_step: f64 = 0.1,
        /// The first damping, relative to the diagonal of the normal matrix.
        first_damping: f64 = 1e-3,
        /// Its factor after a step that fails, and one over that after a good one.
        damping_rise: f64 = 8.0,
        /// At this, no step lowers the misfit.
        most_damping: f64 = 1e4,
        /// An unknown moves at most so many times its size in a step.
        reach: f64 = 3.0,
        /// And this share of the way to a bound.
        to_bound: f64 = 0.9,
        /// Unless that is within this share of its guess.
        near_bound: f64 = 1e-2,
        /// A difference quotient moves the misfit by this share of the variation of the measurements.
        response: f64 = 1e-5,
        /// Its increment is between these shares of the unknown's size.
        increments: (f64, f64) = (1e-9, 1e-3),
        /// Unknowns are free where their effects agree to this, which is well above the error of the quotients.
        least_singular_value: f64 = 1e-4,
        /// So is one whose doubling moves the misfit by less than this share of that variation.
        least_effect: f64 = 1e-8,
        /// The misfits of two accuracies must differ by less than this share of that move.
        most_noise: f64 = 0.03,
        /// A fit is plausible if its misfit is this share of that variation.
        plausible: f64 = 0.2,
        /// Or so many times the stated noise.
        plausible_noise: f64 = 1.5,
    }
}

constants! {
    /// A search for an optimum, or for the most probable unknown functions. A triple is by the number of coordinates.
    Design {
        /// The first tolerance of the forward solves, unless the run's is looser.
        first_accuracy: f64 = 1e-3,
        /// Each next is so many times tighter.
        tightening: f64 = 5.0,
        /// Down to this share of the run's tolerance.
        least_accuracy: f64 = 1e-5,
        /// The most levels.
        levels: usize = 12,
        /// The most times at one level that the peaks of a greatest value are sought again.
        exchanges: usize = 8,
        /// The first degree of a function that an objective chooses.
        first_degrees: (f64, f64, f64) = (12.0, 8.0, 4.0),
        /// That of one whose prior is chosen.
        first_fitted_degrees: (f64, f64, f64) = (24.0, 8.0, 4.0),
        /// That for each correlation length in the range of a prior that is stated.
        degree_per_length: f64 = 2.0,
        /// The ratio of each degree to the last.
        degree_ratios: (f64, f64, f64) = (1.6, 1.35, 1.35),
        /// The highest degree.
        most_degree: usize = 400,
        /// The most terms of one series.
        most_terms: usize = 1500,
        /// The nodes of an integral at first, their ratio from level to level, and the number from which they grow slowly.
        nodes: (f64, f64, f64) = (1024.0, 2.0, 16384.0),
        /// The least points of a condition on a function.
        constraint_points: usize = 128,
        /// Under a prior their noise is this share of its spread, or the tolerance if that is less.
        constraint_noise: f64 = 3e-3,
        /// The most times that priors are chosen at one level.
        choices: usize = 4,
        /// Cells are chosen for functions that are perturbed by this share of their size.
        perturbation: f64 = 0.03,
        /// The response to that asks for no more accuracy than this, near which rounding stops them.
        finest_cells: f64 = 1e-11,
        /// The size of a function or a positive unknown is at least this share of that of its guess.
        least_size: f64 = 1e-3,
        /// The increment of an unknown's difference quotients, as a share of its size.
        unknown_increment: f64 = 1e-3,
        /// It is cut until the table bends by no more than that share, or changes by only this share of itself.
        least_change: f64 = 1e-7,
        /// The increment of an amplitude.
        amplitude_increment: f64 = 1e-6,
        /// The ratio of each level's to the last.
        increment_ratio: f64 = 0.7,
        /// The most steps at one level, and so many more for each variable.
        iterations: (usize, usize) = (80, 3),
        /// They end when the next is this share of the tolerance of the solves.
        step_share: f64 = 0.03,
        /// A step of up to this relative length is taken on the same cells.
        short_step: f64 = 0.1,
        /// A step is rejected if its solve takes so many times as long as the last, and over so many seconds.
        trial_time: (f64, f64) = (30.0, 2.0),
        /// An unknown moves at most so many times its size in a step.
        reach: f64 = 3.0,
        /// The weight of the squared violation in the augmented Lagrangian, against the scale of the model.
        penalty: f64 = 50.0,
        /// A rank-one update is skipped below this cosine between it and the step.
        least_cosine: f64 = 1e-3,
        /// The most unknowns whose second derivatives are measured.
        most_measured: usize = 16,
        /// A curvature among unknowns below this share of the model's scale is flat.
        least_curvature: f64 = 1e-10,
        /// The most saddles that are left at one level.
        escapes: usize = 2,
        /// A search that finds no minimum is unbounded if an unknown has grown so many times.
        far: f64 = 1e3,
        /// It ends at once if an unknown, or a function, has grown so many times.
        runaway: (f64, f64) = (1e12, 1e20),
        /// An objective below this share of the model's scale may count as zero.
        negligible: f64 = 1e-10,
    }
}

constants! {
    /// A sweep over parameters.
    Sweep {
        /// The first degree along each parameter.
        first_degree: usize = 4,
        /// It is doubled up to this.
        most_degree: usize = 32,
        /// After that the range is cut into panels of this degree.
        panel_degree: usize = 8,
        /// The most solves.
        most_members: usize = 600,
        /// The tolerance of each, as a share of the run's.
        member_share: f64 = 0.2,
        /// The points at which the data are compared with their interpolant, and the residuals are taken.
        survey: usize = 2048,
        /// Residuals are compared by their medians over so many of them.
        window: usize = 8,
        /// The nodes step over something if that misses them by this share of their range.
        missed: f64 = 0.02,
        /// A residual is about as bad as the worst if it is this share of that.
        alike: f64 = 0.25,
        /// A resonance is resolved once the gains at three neighbouring values are within this factor.
        level: f64 = 1.5,
        /// Or once they are this share of the range apart.
        narrowest: f64 = 1e-4,
    }
}

constants! {
    /// A sweep over many parameters, or over functions, on a sparse grid.
    SparseGrid {
        /// The highest degree along a parameter.
        most_degree: usize = 24,
        /// The most solves at nodes.
        most_members: usize = 3000,
        /// The tolerance of each, as a share of the run's. Interpolation amplifies their errors.
        member_share: f64 = 0.05,
        /// The points of each field at which solutions are compared.
        probes: usize = 1024,
        /// The grid is refined where this share of the squared surpluses lies.
        marked: f64 = 0.5,
        /// A function's modes grow by one in so many at a time.
        mode_steps: usize = 5,
        /// An error of so many times the surpluses lies where they do not show it.
        unexplained: f64 = 10.0,
        /// The solves at random parameters that watch the error fall.
        first_draws: usize = 12,
        /// Fresh ones are made once those put it within this share of the tolerance.
        margin: f64 = 0.6,
        /// So many.
        draws: usize = 48,
        /// They are chosen among so many candidates.
        candidates: usize = 1024,
        /// By the residual of each statement at so many places.
        places: usize = 8,
        /// The standard errors that are added to their mean squared error.
        deviations: f64 = 3.0,
    }
}
