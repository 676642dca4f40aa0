//! Answers. Functions that take a device also run on a GPU.

use pinnion_sparse::{Complex64, Device, Method, Solver, solve_with};
use proptest::prelude::*;
use rand::Rng;
use rand::seq::SliceRandom;

use crate::support::*;

pub fn every_method_finds_a_known_answer(device: Device) {
    for size in [1, 2, 33, 200] {
        let (a, truth) = (network(size, size as u64), vector(size, 7));
        let b = a.multiply(&truth).unwrap();
        for method in all_methods(device) {
            let solution = solve_with(&a, &b, on(device, method)).unwrap();
            assert!(largest(solution.x.iter().zip(&truth).map(|(x, truth)| x - truth)) < 1e-9, "{method}, {size}");
            assert!(method == Method::Auto || solution.report.method == method);
            assert_eq!(solution.report.device, device);
            assert!((solution.report.backward_error - backward_error(&a, &b, &solution.x)).abs() < 3e-16);
            assert_eq!(solve_with(&a, &vec![0.0; size], on(device, method)).unwrap().x, vec![0.0; size]);
        }
    }
}

pub fn complex_systems_are_solved(device: Device) {
    let base = network(60, 3);
    let phase = |i: usize, j: usize| Complex64::from_polar(1.0, 0.3 * (i as f64 - j as f64));
    let hermitian = map_values(&base, |i, j, value| value * phase(i, j));
    let general = map_values(&base, |i, j, value| Complex64::new(if i == j { 0.0 } else { 0.1 }, value));
    let truth: Vec<_> = vector(120, 1).chunks(2).map(|pair| Complex64::new(pair[0], pair[1])).collect();
    for (a, methods) in [(hermitian, all_methods(device)), (general, general_methods(device))] {
        for method in methods {
            let x = solve_with(&a, &a.multiply(&truth).unwrap(), on(device, method)).unwrap().x;
            assert!(largest(x.iter().zip(&truth).map(|(x, truth)| (x - truth).norm())) < 1e-9, "{method}");
        }
    }
}

pub fn pivots_that_go_bad_are_chosen_again(device: Device) {
    let full = |values: [f64; 4]| square(2, (0..4).map(|k| (k / 2, k % 2, values[k])));
    let mut solver = Solver::new(&full([1.0, 0.0, 0.0, 1.0]), on(device, Method::FixedLu)).unwrap();
    let mut x = [0.0; 2];
    for values in [[0.0, 1.0, 1.0, 0.0], [1.0, 1e-20, 1e-20, 1.0], [1e-20, 1.0, 1.0, 1e-20], [1.0, 1e-9, 1e-9, 1.0]] {
        solver.refactor(&values).unwrap();
        solver.solve(&[1.0, 2.0], &mut x).unwrap();
        assert_solves(&full(values), &[1.0, 2.0], &x);
    }
    singular_row(solver.refactor(&[0.1, 0.3, 0.7, 2.1]));
    singular_row(solver.solve(&[0.4, 2.8], &mut x));
    assert_eq!(x, [0.0; 2]);
    solver.refactor(&[2.0, 0.0, 0.0, 4.0]).unwrap();
    solver.solve(&[1.0, 2.0], &mut x).unwrap();
    assert_eq!(x, [0.5; 2]);
}

#[test]
fn known_answers() {
    every_method_finds_a_known_answer(Device::Cpu);
}

#[test]
fn complex() {
    complex_systems_are_solved(Device::Cpu);
}

#[test]
fn bad_pivots() {
    pivots_that_go_bad_are_chosen_again(Device::Cpu);
}

#[test]
fn several_right_hand_sides() {
    let (a, b) = (network(50, 1), vector(150, 2));
    let x = pinnion_sparse::solve(&a, &b).unwrap().x;
    b.chunks(50).zip(x.chunks(50)).for_each(|(b, x)| assert_solves(&a, b, x));
}

#[test]
fn extreme_units_do_no_harm() {
    let a = network(60, 1);
    for method in all_methods(Device::Cpu) {
        for (matrix_unit, vector_unit) in [(1e-200, 1e-200), (1e200, 1e200), (1.0, 1e250), (1e-100, 1e100)] {
            let b = a.multiply(&[vector_unit; 60]).unwrap();
            let x = solve_with(&map_values(&a, |_, _, v| v * matrix_unit), &b, on(Device::Cpu, method)).unwrap().x;
            assert!(largest(x.iter().map(|x| x * matrix_unit / vector_unit - 1.0)) < 1e-9, "{method}");
        }
    }
}

#[test]
fn refactoring_allocates_nothing() {
    let (a, b, mut x) = (poisson(20, 2), vector(400, 1), vec![0.0; 400]);
    let changed = map_values(&a, |i, j, value| if i == j { value + 0.5 } else { value });
    for method in all_methods(Device::Cpu).into_iter().filter(|&method| method != Method::SparseLu) {
        let mut solver = Solver::new(&a, on(Device::Cpu, method)).unwrap();
        let allocations = allocation_counter::measure(|| {
            solver.refactor(changed.values()).unwrap();
            solver.solve(&b, &mut x).unwrap();
        });
        assert_eq!(allocations.count_total, 0, "{method}");
        assert_solves(&changed, &b, &x);
    }
}

#[test]
fn a_dense_row_and_column_stay_cheap() {
    let size = 30_000;
    let arrow = (1..size).flat_map(|k| [(k, k, 2.0), (0, k, 1.0), (k, 0, -1.0)]).chain([(0, 0, 1.0)]);
    let (a, b) = (square(size, arrow), vector(size, 1));
    assert_solves(&a, &b, &solve_with(&a, &b, on(Device::Cpu, Method::FixedLu)).unwrap().x);
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Neither the order of the rows nor the units of rows and columns may matter.
    #[test]
    fn shuffled_and_rescaled_systems_keep_their_answer(
        size in 1..70_usize, row_entries in 0..5_usize, decades in 0.0..12.0, seed: u64,
    ) {
        let mut random = random(seed);
        let mut order: Vec<usize> = (0..size).collect();
        order.shuffle(&mut random);
        let units: Vec<f64> = (0..2 * size).map(|_| 10_f64.powf(decades * random.random_range(-1.0..1.0))).collect();
        let (rows, columns) = units.split_at(size);
        let plain = dominant(size, row_entries, seed);
        let a = square(size, plain.triplets().map(|(i, j, v)| (order[i], j, v * rows[i] / columns[j])));
        let b = a.multiply(columns).unwrap();
        for method in general_methods(Device::Cpu) {
            let x = solve_with(&a, &b, on(Device::Cpu, method)).unwrap().x;
            let error = largest(x.iter().zip(columns).map(|(x, truth)| x / truth - 1.0));
            prop_assert!(error < 1e-8, "{method}: {error:e}");
        }
    }

    /// Small integers make exact cancellation, zero pivots and singular matrices common.
    #[test]
    fn any_matrix_is_solved_or_refused_and_all_methods_agree_which(
        size in 1..9_usize, entries in prop::collection::vec((0..8_usize, 0..8_usize, -2..3), 0..40),
    ) {
        let a = square(size, entries.iter().map(|&(i, j, value)| (i % size, j % size, f64::from(value))));
        let b = a.multiply(&vector(size, 1)).unwrap();
        for method in all_methods(Device::Cpu) {
            match solve_with(&a, &b, on(Device::Cpu, method)) {
                Ok(solution) => {
                    prop_assert!(is_regular(&a), "{method}");
                    assert_solves(&a, &b, &solution.x);
                }
                Err(error) => {
                    prop_assert!(!is_regular(&a) || !general_methods(Device::Cpu).contains(&method), "{error}");
                }
            }
        }
    }
}

/// Bareiss's elimination, which is exact on integers.
fn is_regular(a: &pinnion_sparse::Csr) -> bool {
    let mut rows = vec![vec![0_i128; a.rows()]; a.rows()];
    a.triplets().for_each(|(i, j, value)| rows[i][j] = value as i128);
    let mut previous = 1;
    for column in 0..a.rows() {
        let Some(found) = rows.iter().position(|row| row[column] != 0) else { return false };
        let pivot = rows.swap_remove(found);
        for row in &mut rows {
            *row = row
                .iter()
                .zip(&pivot)
                .map(|(own, other)| (own * pivot[column] - other * row[column]) / previous)
                .collect();
        }
        previous = pivot[column];
    }
    true
}
