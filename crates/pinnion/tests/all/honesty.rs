//! Problems on which a small residual goes with a wrong answer. None may be called converged unless it is right.
//!
//! A solver that never converged would keep that rule too. So most are solved twice: as a user would, which must give the
//! right answer, and by networks alone, whose wrong answer must be caught.

use std::f64::consts::{PI, TAU};

use pinnion::{DeviceChoice, Model, Problem, Solver, Status};
use rand::{Rng, SeedableRng};

fn solve(text: &str) -> Model {
    Solver::new(&Problem::parse(text).unwrap()).device(DeviceChoice::Cpu).run().unwrap()
}

fn by_networks(text: &str) -> Model {
    solve(&format!("{text}\ntrain.optimizer = 'gauss-newton'"))
}

fn value<const N: usize>(model: &Model, point: [f64; N]) -> f64 {
    model.evaluate("u", &point.map(|coordinate| [coordinate])).unwrap()[0]
}

fn true_error(model: &Model) -> f64 {
    model.summary().true_error.unwrap()
}

fn advice(model: &Model) -> &str {
    model.summary().advice.as_ref().unwrap()
}

#[track_caller]
fn assert_solved(model: &Model, error: f64) {
    let summary = model.summary();
    assert!(summary.status == Status::Converged && error <= summary.tolerance, "off by {error:e}: {summary:?}");
}

/// The answer is wrong, and the run ended with this `status`.
#[track_caller]
fn assert_unsolved(model: &Model, status: Status, error: f64) {
    let summary = model.summary();
    assert!(summary.status == status && error > summary.tolerance, "off by {error:e}: {summary:?}");
}

/// The same, with an estimate of at least half the error.
#[track_caller]
fn assert_caught(model: &Model, status: Status, error: f64) {
    assert_unsolved(model, status, error);
    assert!(model.summary().error_estimate >= Some(error / 2.0), "off by {error:e}: {:?}", model.summary());
}

#[test]
fn a_field_that_fades_and_grows_back() {
    let text = r#"fields = ["u"]
        equations = ["u_t = 0.01*u_xx + (t - 8)*u"]
        conditions = ["u = sin(pi*x) at t = 0", "u = 0 on boundary"]
        domain = { x = [0, 1], t = [0, 16] }
        exact = { u = "sin(pi*x)*exp(t^2/2 - 8*t - 0.01*pi^2*t)" }
        train.tolerance = 1e-3"#;
    let model = solve(text);
    assert_solved(&model, true_error(&model));
    let model = by_networks(text);
    assert_caught(&model, Status::Unconfirmed, true_error(&model));

    // The map shows where: nothing is wrong until the field returns.
    let errors = model.errors(&[[0.5, 0.5], [8.0, 16.0]]).unwrap();
    assert!(errors[0] < 1e-2 && errors[1] > 0.5, "{errors:?}");
}

#[test]
fn such_a_field_in_an_inverse_problem_and_on_an_unbounded_time() {
    let fading = || Problem::builder().field("u").condition("u = 0.5 at t = 0");
    let run = |problem: Problem| Solver::new(&problem).device(DeviceChoice::Cpu).tolerance(1e-2).run().unwrap();
    let t = [0.1, 0.2];
    let u = t.map(|t: f64| 0.5 * (t * t / 2.0 - 8.0 * t).exp());
    let inverse = fading().coordinate("t", 0, 16).unknown("k", 7.0, ..).equation("u_t = (t - k)*u");
    let model = run(inverse.data(&[("t", &t), ("u", &u)], None).build().unwrap());
    assert_solved(&model, (value(&model, [16.0]) / 0.5 - 1.0).abs());

    let endless = fading().coordinate("t", 0, f64::INFINITY).equation("u_t = (1 - 30*exp(-t))*u - u^3");
    let model = run(endless.build().unwrap());
    assert_unsolved(&model, Status::Unconfirmed, (value(&model, [100.0]) - 1.0).abs());
}

#[test]
fn a_dose_of_one_second_in_a_day() {
    let text = r#"fields = ["u"]
        equations = ["u_t = -u/86400 + if(40000 < t < 40001, 1, 0)"]
        conditions = ["u = 1 at t = 0"]
        domain = { t = [0, 86400] }"#;
    let error = |model: &Model| (value(model, [86400.0]) - (-1.0_f64).exp() - (-46399.5_f64 / 86400.0).exp()).abs();
    let model = solve(text);
    assert_solved(&model, error(&model));
    let model = by_networks(&format!("{text}\ntrain.iterations = 60"));
    assert!(!model.converged() && model.summary().error_estimate.is_none_or(|own| own > 1e-2), "{:?}", model.summary());
}

#[test]
fn a_slope_at_infinity_that_no_condition_states() {
    let with_slope = |slope: &str| {
        solve(&format!(
            "fields = ['u']\nequations = ['u_xx = exp(-x)']\nconditions = ['u = 1 at x = 0', 'u_x = {slope} at x = 0']\n\
             domain.x = [0, inf]"
        ))
    };
    let control = with_slope("-1");
    assert_solved(&control, value(&control, [1e6]).abs());
    let model = with_slope("-1 + 1e-5");
    assert_unsolved(&model, Status::Undetermined, (value(&model, [1e6]) - 10.0).abs());
    assert!(advice(&model).contains("slope at infinity"));
}

#[test]
fn a_source_that_its_sensors_cover_or_do_not() {
    let with_sensors_until = |end: f64| {
        let x: Vec<f64> = (0..40).map(|row| end * (f64::from(row) + 0.5) / 40.0).collect();
        let u: Vec<f64> = x.iter().map(|x| (PI * x).sin()).collect();
        let rod = Problem::builder().field("u").field("f").coordinate("x", 0, 1).equation("u_xx + f = 0");
        let rod = rod.condition("u = 0 on boundary").exact("f", "pi^2*sin(pi*x)").data(&[("x", &x), ("u", &u)], None);
        Solver::new(&rod.build().unwrap()).device(DeviceChoice::Cpu).tolerance(1e-2).run().unwrap()
    };
    let control = with_sensors_until(1.0);
    assert_solved(&control, true_error(&control));
    let model = with_sensors_until(0.5);
    assert_eq!(model.summary().status, Status::Undetermined);
    assert!(advice(&model).contains("`f` can change, most near x = 1"), "{}", advice(&model));
}

#[test]
fn the_seed_does_not_choose_between_branches() {
    for seed in [0, 7] {
        let model = by_networks(&format!(
            "fields = ['u']\nequations = ['u_xxx + u*u_xx + 1 - u_x^2 = 0']\ndomain.x = [0, 12]\n\
             conditions = ['u = 0 at x = 0', 'u_x = 0 at x = 0', 'u_x = 1 at x = 12']\ntrain.seed = {seed}"
        ));
        // Hiemenz's boundary layer, and not a reversed flow.
        let shear = model.evaluate("u_xx", &[[0.0]]).unwrap()[0];
        assert!(model.converged() && (shear - 1.23259).abs() < 1e-2, "{shear} {:?}", model.summary());
    }
}

#[test]
fn a_short_transient_at_the_start_of_a_long_time() {
    let with_rate = |rate: f64| {
        let model = solve(&format!(
            "fields = ['u']\nequations = ['u_t = 2 - u - exp(-{rate}*t)']\nconditions = ['u = 0 at t = 0']\n\
             domain.t = [0, inf]\ntrain.iterations = 150"
        ));
        let exact = |t: f64| 2.0 - 2.0 * (-t).exp() - ((-rate * t).exp() - (-t).exp()) / (1.0 - rate);
        let error = (value(&model, [30.0]) - exact(30.0)).abs();
        (model, error)
    };
    let (control, error) = with_rate(0.5);
    assert_solved(&control, error);
    // The transient is too small a part of the time for the estimate to be near this error.
    let (model, error) = with_rate(1e-6);
    assert_unsolved(&model, Status::IterationLimit, error);
    assert!(model.summary().error_estimate > Some(model.summary().tolerance), "{:?}", model.summary());
}

#[test]
fn noise_that_still_bends_the_field_when_its_residual_is_small() {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let x: Vec<f64> = (0..40).map(|row| f64::from(row) / 39.0).collect();
    let wave: Vec<f64> = x.iter().map(|x| (TAU * x).sin()).collect();
    let u: Vec<f64> = wave.iter().map(|u| u + random.random_range(-0.03..0.03)).collect();
    let along_the_wave = |values: &[f64]| wave.iter().zip(values).map(|(a, b)| a * b).sum::<f64>();
    let rod = Problem::builder().field("u").coordinate("x", 0, 1).unknown("D", 1.0, ..);
    let rod = rod.equation("-D*u_xx + 2*u = (1.2*pi^2 + 2)*sin(2*pi*x)").condition("u = 0 on boundary");
    let least_squares = format!("{}*sin(2*pi*x)", along_the_wave(&u) / along_the_wave(&wave));
    let rod = rod.data(&[("x", &x), ("u", &u)], None).exact("u", &least_squares).build().unwrap();
    for tolerance in [2e-3, 1e-3, 5e-4] {
        let model = Solver::new(&rod).device(DeviceChoice::Cpu).tolerance(tolerance).run().unwrap();
        assert_solved(&model, true_error(&model));
    }
}

#[test]
fn a_growth_too_slight_to_show_in_the_focus() {
    for (equation, axis) in [("u_t = 1 - u + 1e-6*t", "t"), ("u_xx = u - 1e-6*x", "x"), ("u_xx = u + 1e-6*x", "-x")] {
        let (name, range) = axis.strip_prefix('-').map_or((axis, "[0, inf]"), |name| (name, "[-inf, 0]"));
        let model = solve(&format!(
            "fields = ['u']\nequations = ['{equation}']\nconditions = ['u = 2 at {name} = 0']\ndomain.{name} = {range}"
        ));
        let summary = model.summary();
        assert!(summary.status == Status::Stalled && summary.error_estimate > Some(1.0), "{summary:?}");
        assert!(summary.advice.as_ref().unwrap().contains("grow without bound"), "{summary:?}");
    }
}

#[test]
fn a_field_that_fades_more_slowly_than_a_network_can() {
    let with_power = |power: u32| {
        solve(&format!(
            "fields = ['u']\nequations = ['u_t = -u^({power} + 1)']\nconditions = ['u = 1 at t = 0']\n\
             domain.t = [0, inf]\nexact.u = '(1 + {power}*t)^(-1/{power})'\ntrain.iterations = 150"
        ))
    };
    let control = with_power(1);
    assert_solved(&control, true_error(&control));
    let model = with_power(3);
    // The error is near the tolerance, on either side of it, so the estimate must bound it.
    let summary = model.summary();
    assert!(summary.status == Status::IterationLimit && summary.error_estimate >= summary.true_error, "{summary:?}");
    assert!(true_error(&model) < 1e-2 && advice(&model).contains("fade very slowly"), "{summary:?}");
}

#[test]
fn a_mode_that_a_first_order_optimiser_has_not_moved() {
    let with_reaction = |k: f64, seed: u64| {
        solve(&format!(
            "fields = ['u']\nequations = ['u_xx - {k}*u = cos(pi*x) + {k}']\nconditions = ['u_x = 0 on boundary']\n\
             domain.x = [0, 1]\nexact.u = '-cos(pi*x)/(pi^2 + {k}) - 1'\n\
             train = {{ optimizer = 'lbfgs', tolerance = 1e-2, iterations = 3000, seed = {seed} }}"
        ))
    };
    let control = with_reaction(1.0, 0);
    assert_solved(&control, true_error(&control));
    // The seed decides whether training believes its answer. The first that does is refuted.
    let mut models = (0..8).map(|seed| with_reaction(1e-4, seed));
    let model = models.find(|model| model.summary().status != Status::IterationLimit).unwrap();
    assert_caught(&model, Status::Unconfirmed, true_error(&model));
}

#[test]
fn a_narrow_part_of_an_integrand() {
    let band = |conditions: &str| {
        solve(&format!(
            "fields = ['u']\nequations = ['u_xx = -Q - B']\nconditions = ['u = 0 on boundary', {conditions}]\n\
             unknowns = {{ Q = 1, B = 1 }}\ndomain.x = [0, 1]\nexact.u = 'x*(1 - x)'\ntrain.iterations = 60"
        ))
    };
    let hidden = band("'B = integral(0.5)', 'Q = integral(0.5 + if(0.65 < x < 0.6501, 1e4, 0))'");
    assert_unsolved(&hidden, Status::IterationLimit, true_error(&hidden));
    assert!(advice(&hidden).contains("a place of its own"));
    let placed = band("'Q = integral(1)', 'B = integral(1e4) at 0.65 < x < 0.6501'");
    assert_solved(&placed, true_error(&placed));
}

#[test]
fn a_narrow_load_that_training_meets_only_after_its_best_look() {
    let with_load = |load: f64, seed: u64| {
        let model = solve(&format!(
            "fields = ['u']\nequations = ['-u_xx = sin(pi*x) + if(abs(x - 0.37) < 5e-4, {load}/1e-3, 0)']\n\
             conditions = ['u = 0 on boundary', 'm = integral(u)']\nunknowns.m = 1\ndomain.x = [0, 1]\n\
             train = {{ tolerance = 1e-3, iterations = 50, seed = {seed} }}"
        ));
        let error = (value(&model, [0.5]) / (PI.powi(-2) + load * 0.37 / 2.0) - 1.0).abs();
        (model, error)
    };
    let (control, error) = with_load(0.0, 0);
    assert_solved(&control, error);
    for seed in 0..6 {
        let (model, error) = with_load(1.0, seed);
        assert_caught(&model, Status::IterationLimit, error);
    }
}

#[test]
fn a_pulse_in_time_under_an_integral() {
    let with_width = |width: f64| {
        let model = solve(&format!(
            "fields = ['u']\nequations = ['u_t = u_xx + integral(2*x*exp(-((t - 0.37)/{width})^2))/{width}/sqrt(pi)']\n\
             conditions = ['u = cos(pi*x) at t = 0', 'u_n = 0 on boundary']\ndomain = {{ x = [0, 1], t = [0, 1] }}\n\
             train = {{ tolerance = 1e-2, iterations = 25 }}"
        ));
        let error = (value(&model, [0.5, 1.0]) - 1.0).abs();
        (model, error)
    };
    let (control, error) = with_width(0.1);
    assert_solved(&control, error);
    let (model, error) = with_width(1e-3);
    assert_unsolved(&model, Status::IterationLimit, error);
}

#[test]
fn a_resonance_that_is_driven_by_less_than_the_tolerance() {
    let model = by_networks(
        r#"fields = ["u"]
        equations = ["u_xx + 300^2*u = 300^2*(x + 1e-4*sin(300*x))"]
        conditions = ["u = 0 at x = 0", "u_x = 1 at x = 0"]
        domain = { x = [0, 3] }
        exact = { u = "x + 5e-5*(sin(300*x) - 300*x*cos(300*x))" }
        train.tolerance = 1e-3"#,
    );
    assert_unsolved(&model, Status::Unconfirmed, true_error(&model));
}

#[test]
fn such_a_resonance_is_corrected_where_cells_cannot_help() {
    // Only a measurement fixes `w`, which keeps cells from taking the problem.
    let problem = Problem::builder().field("u").field("w").coordinate("x", 0, 3).equation("w_x = -w");
    let problem =
        problem.equation("u_xx + 60^2*u = 60^2*(x + 1e-4*sin(60*x))").data(&[("x", &[0.5]), ("w", &[1.0])], None);
    let problem = problem.condition("u = 0 at x = 0").condition("u_x = 1 at x = 0");
    let problem = problem.exact("u", "x + 5e-5*(sin(60*x) - 60*x*cos(60*x))").build().unwrap();
    let model = Solver::new(&problem).device(DeviceChoice::Cpu).tolerance(1e-3).run().unwrap();
    assert_solved(&model, true_error(&model));

    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path()).unwrap();
    assert!(std::fs::read_to_string(folder.path().join("model.json")).unwrap().contains("\"corrected\""));
    assert_eq!(value(&Model::load(folder.path()).unwrap(), [2.9]), value(&model, [2.9]));
}

#[test]
fn a_latent_heat_that_a_step_could_pass_over() {
    let with_width = |width: f64| {
        let model = solve(&format!(
            "fields = ['u']\nequations = ['(1 + 0.5*exp(-((u - 0.7)/{width})^2)/({width}*sqrt(pi)))*u_t = 1']\n\
             conditions = ['u = 0 at t = 0']\ndomain.t = [0, 2]\ntrain.tolerance = 1e-3"
        ));
        let error = (value(&model, [2.0]) - 1.5).abs();
        (model, error)
    };
    let (control, error) = with_width(1e-2);
    assert_solved(&control, error);
    let (model, error) = with_width(2e-4);
    assert_eq!(model.converged(), error <= 1e-3, "off by {error:e}: {:?}", model.summary());
}

#[test]
fn such_a_peak_as_a_difference_or_in_an_output() {
    let decay = "fields = ['u']\nconditions = ['u = 1 at t = 0']\ndomain.t = [0, 3]\ntrain.tolerance = 1e-3\n";
    let model = solve(&format!("{decay}equations = ['(1 + 1e4*(1 - tanh((u - 0.4)/1e-5)^2))*u_t = -u']"));
    let error = (value(&model, [3.0]) / (0.2 / 0.4 - 3.0_f64).exp() - 1.0).abs();
    assert_eq!(model.converged(), error <= 1e-2, "off by {error:e}: {:?}", model.summary());

    let model =
        solve(&format!("{decay}equations = ['u_t = -u']\noutputs.dose = 'integral(1 + 1e6*exp(-((u - 0.4)/1e-7)^2))'"));
    let error = (model.summary().outputs["dose"].value.unwrap() - 3.0 - 0.1 * PI.sqrt() / 0.4).abs();
    assert_eq!(model.converged(), error <= 1e-2, "off by {error:e}: {:?}", model.summary());
}

#[test]
fn a_branch_that_ends_within_the_range_of_a_parameter() {
    // Bratu's problem has no solution past p = 3.5138.
    let model = by_networks(
        r#"fields = ["u"]
        equations = ["u_xx + p*exp(u) = 0"]
        conditions = ["u = 0 on boundary"]
        domain = { x = [0, 1] }
        parameters = { p = [0.5, 3.52] }
        train.tolerance = 1e-2"#,
    );
    assert_eq!(model.summary().status, Status::Unconfirmed);
    assert!(advice(&model).contains("at p = 3.52 there seems to be no solution"), "{}", advice(&model));
}

#[test]
fn two_eigenvalues_that_lie_close_together() {
    let with = |train: &str| {
        let model = solve(&format!(
            "fields = ['u']\nequations = ['-u_xx + 50*(x^2 - 1)^2*u = E*u']\nunknowns.E = 14\n\
             conditions = ['u = 0 on boundary', 'u = 1 at x = -1']\ndomain.x = [-2.5, 2.5]\n\
             train = {{ tolerance = 1e-2, {train} }}"
        ));
        // Each eigenfunction is even or odd, and no mixture of the two is.
        let error = (value(&model, [1.0]).abs() - 1.0).abs();
        (model, error)
    };
    let (model, error) = with("seed = 0");
    assert_solved(&model, error);
    for seed in 0..4 {
        let (model, error) = with(&format!("seed = {seed}, iterations = 100"));
        assert_eq!(model.converged(), error <= 1e-2, "off by {error:e}: {:?}", model.summary());
    }
}

#[test]
fn an_oscillation_that_one_network_lets_die_away() {
    let model = solve(
        r#"fields = ["u"]
        equations = ["u_tt = -u"]
        conditions = ["u = 1 at t = 0", "u_t = 0 at t = 0"]
        domain = { t = [0, 400] }
        exact = { u = "cos(t)" }
        train = { tolerance = 1e-3, iterations = 2000 }"#,
    );
    assert_solved(&model, true_error(&model));
}

#[test]
fn networks_do_not_converge_just_past_a_fold() {
    // Bratu's problem has solutions up to 3.513830719.
    let model = solve(
        "fields = ['u']\nequations = ['u_xx + 3.5139*exp(u) = 0']\nconditions = ['u = 0 on boundary']\ndomain.x = [0, 1]\n\
         train = { optimizer = 'gauss-newton', tolerance = 1e-2 }",
    );
    assert!(!model.converged(), "{:?}", model.summary());
}

#[test]
fn a_flux_passes_where_the_diffusivity_vanishes() {
    let exact = "sign(x)*sqrt(abs(x))";
    for statements in [
        "equations = ['diff(sqrt(x)*u_x, x) = 0']\nconditions = ['u = x on boundary']\ndomain.x = [0, 1]",
        "equations = ['diff(sqrt(x)*u_x, x) = 0']\ndomain.x = [0, 1]\n\
         conditions = ['u - sqrt(x)*u_x = -0.5 at x = 0', 'u = 1 at x = 1']",
        "equations = ['diff(sqrt(abs(x))*u_x, x) = 0']\nconditions = ['u = x on boundary']\ndomain.x = [-1, 1]",
        "equations = ['div(sqrt(x)*grad(u)) = 0']\nconditions = ['u = sqrt(x) on boundary']\n\
         domain = { x = [0, 1], y = [0, 1] }",
        "equations = ['u_t = diff(sqrt(x)*u_x, x)']\nconditions = ['u = x on boundary', 'u = sqrt(x) at t = 0']\n\
         domain = { x = [0, 1], t = [0, 1] }",
    ] {
        let model = solve(&format!("fields = ['u']\n{statements}\nexact.u = '{exact}'\ntrain.tolerance = 1e-3"));
        assert_solved(&model, true_error(&model));
    }
}

/// Coarse cells find a weakest mode of the same gain in both degrees, but not the same mode.
#[test]
fn a_resonance_among_close_eigenvalues_is_resolved() {
    let model = solve(
        "fields = ['u']\nequations = ['u_xx + K*u = (K - pi^2)*sin(pi*x) + 1e-3*sin(40*pi*x)']\n\
         conditions = ['u = 0 on boundary']\ndomain.x = [0, 1]\ndefine.K = '1600*pi^2 + 1e-3'\n\
         exact.u = 'sin(pi*x) + sin(40*pi*x)'\ntrain.tolerance = 1e-3",
    );
    assert_solved(&model, true_error(&model));
}

#[test]
fn a_narrow_peak_in_a_delayed_value_is_not_stepped_over() {
    let model = solve(
        "fields = ['u', 'v']\n\
         equations = ['v_t = 1', 'u_t = cos(t) + if(t < 1, 0, exp(-((v(t = t - 1) - a)/w)^2)/(w*sqrt(pi)))']\n\
         conditions = ['u = 0 at t = 0', 'v = 0 at t = 0']\ndomain.t = [0, 8]\ndefine = { a = 3.713, w = 1e-3 }\n\
         exact.u = 'sin(t) + (1 + erf((t - 1 - a)/w))/2'",
    );
    assert_solved(&model, true_error(&model));
}

#[test]
fn a_narrow_peak_in_an_integral_is_not_stepped_over() {
    let model = solve(
        "fields = ['u', 'v']\n\
         equations = ['v_t = 0', 'u_t = cos(t) + exp(-((integral(v(t = s), s, 0, t) - a)/w)^2)/(w*sqrt(pi))']\n\
         conditions = ['u = 0 at t = 0', 'v = 1 at t = 0']\ndomain.t = [0, 8]\ndefine = { a = 3.713, w = 1e-3 }\n\
         exact.u = 'sin(t) + (1 + erf((t - a)/w))/2'",
    );
    assert_solved(&model, true_error(&model));
}

#[test]
fn a_sweep_finds_a_resonance_whose_load_is_faint() {
    let model = solve(
        "fields = ['u']\nequations = ['-u_xx + c*u = (pi^2 + c)*cos(pi*x) + 1e-6']\nconditions = ['u_n = 0 on boundary']\n\
         domain.x = [0, 1]\nparameters.p = [0, 1]\ndefine.c = '(p - 0.3713)^2 + 1e-7'\n\
         exact.u = 'cos(pi*x) + 1e-6/c'\ntrain.tolerance = 1e-3",
    );
    assert_solved(&model, true_error(&model));
    assert!((value(&model, [0.5, 0.3713]) - 10.0).abs() < 0.1);
}

#[test]
fn parametric_resonance_grows_from_a_seed_below_the_tolerance() {
    let model = solve(
        "fields = ['u']\nequations = ['u_tt + Q*(u - t) = 0']\ndomain.t = [0, 1]\ntrain.tolerance = 3e-2\n\
         conditions = ['u = 1e-9 at t = 0', 'u_t = 1 + 2*g*1e-9 at t = 0']\n\
         define = { o = 10000, g = 21, Q = 'o^2 + 8*g*o*sin(o*t)*cos(o*t) - 4*g^2*cos(o*t)^4' }\n\
         exact.u = 't + 1e-9*cos(o*t)*exp(g*(t + sin(2*o*t)/(2*o)))'",
    );
    assert_solved(&model, true_error(&model));
}

/// On an axis no condition is needed, so this one is checked and not imposed.
#[test]
fn coarse_cells_do_not_make_a_condition_conflict() {
    let model = solve(
        "fields = ['u']\nequations = ['diff(r*k*u_r, r)/r + diff(k*u_z, z) = 0']\ntrain.tolerance = 1e-2\n\
         conditions = ['u = 0 at z = 0 or at r = 150', 'u_n = 0 at z = 200 or at r = 0', 'u = 100 elsewhere']\n\
         domain.r = [0, 150]\ndomain.z = [0, 200]\ndefine.k = { void = 1, insulator = 6, else = 1 }\n\
         shape = 'box - rectangle(0, 120, 12, 200) - rectangle(0, 110, 40, 120) - disk(62, 118, 10)'\n\
         shapes.void = 'disk(14, 80, 2)'\n\
         shapes.insulator = 'polygon(0,0, 25,0, 25,30, 55,28, 25,42, 25,70, 55,68, 25,82, 25,110, 0,110)'",
    );
    assert!(model.converged(), "{:?}", model.summary());
}

/// The local term alone would grow without turning, and the integral's response to a long step hides that.
#[test]
fn an_integral_makes_a_faint_oscillation_that_grows() {
    let model = solve(
        "fields = ['u']\ndomain.t = [0, 1]\nconditions = ['u = 1e-8 at t = 0']\ntrain.tolerance = 1e-2\n\
         equations = ['u_t = 1 + 40*(u - t) - (400^2 + 441)*integral(exp(2*(s - t))*(u(t = s) - s), s, 0, t)']\n\
         exact.u = 't + 1e-8*exp(19*t)*(cos(400*t) + 21/400*sin(400*t))'",
    );
    assert_solved(&model, true_error(&model));
}

/// Each grows from 1e-8 beside a ramp, and all of its frozen eigenvalues are stable.
#[test]
fn an_angle_or_a_delay_pumps_a_faint_oscillation() {
    let rotor = |diffusion: &str| {
        format!(
            "equations = ['a_t = 0.1 - 40*q + 2*(cos(2*angle)*p + sin(2*angle)*q){}', 'angle_t = 40',\n\
             'b_t = 0.1 + 40*p + 2*(sin(2*angle)*p - cos(2*angle)*q){}']\n\
             define = {{ p = 'a - t/10', q = 'b - t/10' }}\nexact.a = 't/10 + 1e-8*exp(2*t)*cos(40*t)'\n\
             domain.t = [0, 10]\n",
            diffusion.replace('u', "a"),
            diffusion.replace('u', "b")
        )
    };
    let start = "'a = 1e-8 at t = 0', 'b = 0 at t = 0', 'angle = 0 at t = 0'";
    for text in [
        rotor("") + &format!("fields = ['a', 'b', 'angle']\nconditions = [{start}]"),
        rotor(" + u_xx")
            + "fields = ['a', 'b', 'angle(t)']\ndomain.x = [0, 1]\n"
            + &format!("conditions = [{start}, 'a_n = 0 on boundary', 'b_n = 0 on boundary']"),
        "fields = ['u']\ndomain.t = [0, 40]\nexact.u = 't/10 + 1e-8*exp(t/2)*cos(w*t)'\n\
         equations = ['u_tt + 2*(u_t - 0.1) + (w^2 - 1.25)*(u - t/10) = 3*w*exp(0.5)*if(t < 1, past, u(t = t - 1) - (t - 1)/10)']\n\
         conditions = ['u = 1e-8 at t = 0', 'u_t = 0.1 + 0.5e-8 at t = 0']\n\
         define = { w = '2*pi*20.75', past = '1e-8*exp((t - 1)/2)*cos(w*(t - 1))' }"
            .into(),
    ] {
        let model = solve(&format!("{text}\ntrain.tolerance = 1e-2"));
        assert_solved(&model, true_error(&model));
    }
}

#[test]
fn a_switch_that_the_state_only_grazes_is_thrown() {
    for level in [0.999, 0.99999, 1.0 - 1e-7_f64] {
        let model = solve(&format!(
            "fields = ['u', 'q']\nequations = ['u_tt = -u', 'q_t = 0.01 + if(u > {level}, 100, 0)']\ndomain.t = [0, 6]\n\
             conditions = ['u = 0 at t = 0', 'u_t = 1 at t = 0', 'q = 0 at t = 0']\ntrain.tolerance = 1e-2\n\
             exact.q = '0.01*t + 100*min(max(t - asin({level}), 0), 2*acos({level}))'"
        ));
        assert_solved(&model, true_error(&model));
    }
}

#[test]
fn modes_that_a_condition_binds_to_the_boundary_are_the_lowest() {
    let model = solve(
        "fields = ['u']\nequations = ['-laplace(u) = lam*u']\nconditions = ['u_n = 300*u at x = 0', 'u_n = 0 elsewhere']\n\
         modes.lam = 3\ndomain = { x = [0, 1], y = [0, 1] }\ntrain.tolerance = 1e-3",
    );
    let modes = &model.summary().modes;
    let error = |(index, got): (usize, &f64)| (got / ((index as f64 * PI).powi(2) - 9e4) - 1.0).abs();
    assert_eq!(modes.len(), 3);
    assert_solved(&model, modes.iter().enumerate().map(error).fold(0.0, f64::max));
}

/// In each, something brief happens to a field that is smooth itself, and so takes long steps.
#[test]
fn a_brief_event_of_the_state_is_not_stepped_over() {
    let window = |level: f64| format!("min(max(t - asin({level}), 0), 2*acos({level}))");
    let drift = "integral(if(p(t = s) > 0.9999, 1, 0), s, 0, t)";
    for (rate, exact) in [
        ("(1 + tanh((p - 0.99999)/1e-8))/2".into(), window(0.99999)),
        (
            format!("{drift} - 0.01*t"),
            format!("({0})^2/2 + 2*acos(0.9999)*max(t - pi + asin(0.9999), 0) - 0.005*t^2", window(0.9999)),
        ),
        (
            "if(t < 1 + z/10, 0, pulse(t = t - 1 - z/10))".into(),
            "1e-3*sqrt(pi)/1.8*(1 + erf((0.9*t - 1.43)/1e-3))".into(),
        ),
    ] {
        let model = solve(&format!(
            "fields = ['u', 'p', 'z', 'pulse']\ndomain.t = [0, 6]\ntrain.tolerance = 1e-3\nexact.u = '0.001*t + {exact}'\n\
             equations = ['u_t = 0.001 + {rate}', 'p_t = cos(t)', 'z_t = 1', 'pulse = exp(-((t - 0.43)/1e-3)^2)']\n\
             conditions = ['u = 0 at t = 0', 'p = 0 at t = 0', 'z = 0 at t = 0']"
        ));
        assert_solved(&model, true_error(&model));
    }
}

#[test]
fn a_threshold_that_a_field_of_space_only_grazes_is_not_passed_over_in_silence() {
    let model = solve(
        "fields = ['u', 'D']\ndomain = { x = [0, 1], t = [0, 0.93] }\ntrain.tolerance = 1e-2\n\
         equations = ['u_t = u_xx + sin(pi*x)*(pi*cos(pi*t) + pi^2*sin(pi*t))', 'D_t = 0.01*x + if(u > 0.999, 1, 0)']\n\
         conditions = ['u = 0 on boundary', 'u = 0 at t = 0', 'D = 0 at t = 0']\n\
         define.h = 'acos(0.999/max(sin(pi*x), 0.999))/pi'\nexact.D = '0.01*x*t + min(max(t - 0.5 + h, 0), 2*h)'",
    );
    assert_unsolved(&model, Status::Unconfirmed, true_error(&model));
    assert!(advice(&model).contains("narrow peak"), "{}", advice(&model));
}

#[test]
fn a_uniform_field_does_not_step_over_its_own_thresholds() {
    let cure = solve(
        "fields = ['T', 'u']\nequations = ['T_t = T_xx + 1', 'u_t = 0.01*u_xx + 0.5 + if(0.6 < T < 0.603, 100, 0)']\n\
         conditions = ['T = 0 at t = 0', 'T_n = 0 on boundary', 'u = 0 at t = 0', 'u_n = 0 on boundary']\n\
         domain = { x = [0, 1], t = [0, 1] }\nexact.u = '0.5*t + 100*min(max(t - 0.6, 0), 0.003)'",
    );
    assert_solved(&cure, true_error(&cure));
    let melt = solve(
        "fields = ['u']\nequations = ['(1 + 0.3*exp(-((u - 0.43)/0.001)^2)/(0.001*sqrt(pi)))*u_t = u_xx + 1']\n\
         conditions = ['u = 0 at t = 0', 'u_n = 0 on boundary']\ndomain = { x = [0, 1], t = [0, 1] }",
    );
    assert_solved(&melt, (value(&melt, [0.5, 1.0]) - 0.7).abs());
}

/// The burst multiplies a deviation of 2e-15, which is rounding, by e³⁵.
#[test]
fn a_brief_burst_of_growth_is_seen() {
    let model = solve(
        "fields = ['u']\nequations = ['u_t = (400*exp(-((t - 20.3)/0.05)^2) - 1)*(u - 0.02*t) + 0.02']\n\
         conditions = ['u = 1e-6 at t = 0']\ndomain.t = [0, 25]\ntrain.tolerance = 3e-2\n\
         exact.u = '0.02*t + 1e-6*exp(10*sqrt(pi)*(1 + erf((t - 20.3)/0.05)) - t)'",
    );
    assert!(!model.converged() || true_error(&model) < 0.1, "{:?}", model.summary());
}

#[test]
fn stiff_kinetics_over_a_very_long_span_do_not_blow_up() {
    let model = solve(
        "fields = ['u', 'v', 'w']\nconditions = ['u = 1 at t = 0', 'v = 0 at t = 0', 'w = 0 at t = 0']\ndomain.t = [0, 4e10]\n\
         equations = ['u_t = -0.04*u + 1e4*v*w', 'v_t = 0.04*u - 1e4*v*w - 3e7*v^2', 'w_t = 3e7*v^2']",
    );
    // Late in Robertson's problem, v = 4e-6 u and so u = 1/(4.8e-4 t).
    assert!(model.converged(), "{:?}", model.summary());
    assert!((value(&model, [4e10]) * 4.8e-4 * 4e10 - 1.0).abs() < 1e-3);
}
