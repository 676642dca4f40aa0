use pinnion_sparse::{Complex64, Csr, Device, Error, Method, Options, Singularity, Solver, solve, solve_with};
use proptest::prelude::*;

use crate::support::*;

/// A sound network of `tied` nodes beside a floating one.
fn in_two_parts(tied: usize, loose: usize, decades: f64, seed: u64) -> Csr {
    square(tied + loose, network(tied, seed).triplets().chain(floating(tied, loose, decades, seed)))
}

pub fn a_floating_part_is_named(device: Device) {
    for decades in [0.0, 2.0] {
        let a = in_two_parts(90, 30, decades, 1);
        // This right-hand side is consistent, so an answer with no backward error exists.
        let b = a.multiply(&vector(120, 1)).unwrap();
        for method in all_methods(device) {
            let outcome = solve_with(&a, &b, on(device, method));
            if general_methods(device).contains(&method) {
                assert!(singular_row(outcome) >= 90, "{method}");
            } else {
                assert!(matches!(outcome, Err(Error::Singular { row: 90.., .. } | Error::Unsuited { .. })), "{method}");
            }
        }
    }
}

#[test]
fn floating_part() {
    a_floating_part_is_named(Device::Cpu);
}

#[test]
fn empty_rows_and_columns_are_named() {
    let refuse = |triplets: &[_]| solve(&square(2, triplets.iter().copied()), &[1.0; 2]).unwrap_err();
    assert_eq!(
        refuse(&[(0, 0, 1.0), (0, 1, 1.0), (1, 1, 0.0)]),
        Error::Singular { row: 1, cause: Singularity::EmptyRow }
    );
    assert_eq!(refuse(&[(0, 1, 1.0), (1, 1, 1.0)]), Error::Singular { row: 0, cause: Singularity::EmptyColumn });
    assert_eq!(refuse(&[]).to_string(), "the matrix is singular: row 1 (counting from 1) has no nonzero value");
}

#[test]
fn the_singular_tolerance_is_the_callers() {
    let nearly = |gap: f64| square(2, [(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.0 + gap)]);
    let with = |gap, tolerance| solve_with(&nearly(gap), &[1.0; 2], Options::default().singular_tolerance(tolerance));
    assert_eq!(with(1e-9, 1e-14).unwrap().x, [1.0, 0.0]);
    singular_row(with(1e-9, 1e-8));
    singular_row(with(1e-15, 1e-14));
    assert_eq!(with(1e-15, 0.0).unwrap().x, [1.0, 0.0]);
    singular_row(with(0.0, 0.0));
}

#[test]
fn bad_shapes_numbers_and_options_are_refused() {
    let a = network(3, 1);
    let wide = Csr::from_triplets(1, 2, [(0, 0, 1.0)]).unwrap();
    assert_eq!(solve(&wide, &[1.0]), Err(Error::NotSquare { rows: 1, columns: 2 }));
    assert_eq!(solve(&square(0, []), &[]), Err(Error::Empty));
    assert!(matches!(solve(&a, &[1.0; 4]), Err(Error::WrongLength { expected: 3, found: 4, .. })));
    assert_eq!(solve(&a, &[1.0, f64::NAN, 1.0]), Err(Error::RhsNotFinite { row: 1 }));
    assert_eq!(solve(&square(1, [(0, 0, 1e-300)]), &[1e300]), Err(Error::OutOfRange { row: 0 }));
    let default = Options::default();
    for options in [default.tolerance(0.0), default.singular_tolerance(f64::NAN), on(Device::Cuda(0), Method::Cholesky)]
    {
        assert!(matches!(solve_with(&a, &[1.0; 3], options), Err(Error::BadOption(_))));
    }
    let unreachable = solve_with(&network(99, 1), &vector(99, 1), default.tolerance(1e-30));
    assert!(matches!(unreachable, Err(Error::NotConverged { .. })));
    assert!(matches!(solve_with(&a, &[1.0; 3], default.device(Device::Cuda(999))), Err(Error::Device(_))));
}

#[test]
fn errors_count_complex_rows() {
    let mut a = Csr::from_triplets(3, 3, (0..3).map(|k| (k, k, Complex64::I))).unwrap();
    let mut solver = Solver::new(&a, Options::default()).unwrap();
    a.values_mut()[2].im = f64::INFINITY;
    assert_eq!(solver.refactor(a.values()), Err(Error::NotFinite { row: 2, column: 2 }));
    a.values_mut()[2] = Complex64::ZERO;
    assert_eq!(singular_row(solver.refactor(a.values())), 2);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_floating_part_never_passes(tied in 1..60_usize, loose in 2..60_usize, decades in 0.0..8.0, seed: u64) {
        let a = in_two_parts(tied, loose, decades, seed);
        let b = a.multiply(&vector(a.rows(), seed)).unwrap();
        let mut sound = a.clone();
        sound.values_mut()[a.position(tied, tied).unwrap()] *= 2.0;
        for method in general_methods(Device::Cpu) {
            prop_assert!(singular_row(solve_with(&a, &b, on(Device::Cpu, method))) >= tied, "{method}");
            let mut solver = Solver::new(&sound, on(Device::Cpu, method)).unwrap();
            prop_assert!(singular_row(solver.refactor(a.values())) >= tied, "{method}");
        }
    }

    #[test]
    fn a_row_made_of_others_never_passes(size in 3..60_usize, seed: u64) {
        let (base, weights) = (dominant(size, 4, seed), vector(size, seed));
        let others = base.triplets().filter(|&(row, ..)| row > 0);
        let a = square(size, others.flat_map(|(i, j, value)| [(i, j, value), (0, j, weights[i] * value)]));
        for method in general_methods(Device::Cpu) {
            singular_row(solve_with(&a, &a.multiply(&weights).unwrap(), on(Device::Cpu, method)));
        }
    }
}
