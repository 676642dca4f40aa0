//! Batches. Functions that take a device also run on a GPU.

use pinnion_sparse::{Batch, Complex64, Csr, Device, Error, Method, Options, Report, Result};

use crate::support::*;

/// Copies of `a` with other diagonals, which keeps symmetry and dominance.
pub fn variations(a: &Csr, count: usize) -> Vec<Csr> {
    let vary = |k: usize| map_values(a, |i, j, v| if i == j { v * (1.01 + 0.01 * ((i + k) % 23) as f64) } else { v });
    (0..count).map(vary).collect()
}

pub fn packed(systems: &[Csr]) -> Vec<f64> {
    systems.iter().flat_map(Csr::values).copied().collect()
}

/// Checks that every answer is right or else zero.
#[track_caller]
pub fn check(systems: &[Csr], b: &[f64], x: &[f64], statuses: &[Result<Report>]) {
    assert_eq!(statuses.len(), systems.len());
    let size = systems[0].rows();
    for (((a, b), x), status) in systems.iter().zip(b.chunks(size)).zip(x.chunks(size)).zip(statuses) {
        match status {
            Ok(report) => {
                assert_solves(a, b, x);
                assert!((report.backward_error - backward_error(a, b, x)).abs() < 5e-16);
            }
            Err(_) => assert!(x.iter().all(|&value| value == 0.0)),
        }
    }
}

#[track_caller]
pub fn run(systems: &[Csr], options: Options) -> (Vec<f64>, Vec<Result<Report>>) {
    let b = vector(systems.len() * systems[0].rows(), 5);
    let mut x = vec![f64::NAN; b.len()];
    let statuses = Batch::new(&systems[0], options).unwrap().solve(&packed(systems), &b, &mut x).unwrap();
    check(systems, &b, &x, &statuses);
    (x, statuses)
}

#[track_caller]
pub fn assert_all_by(a: &Csr, count: usize, device: Device, method: Method) {
    for status in run(&variations(a, count), on(device, method)).1 {
        let report = status.unwrap();
        assert!(report.device == device && (report.method == method || method == Method::Auto), "{report:?}");
    }
}

pub fn every_method_solves_any_count(device: Device) {
    for method in all_methods(device) {
        for (size, count) in [(1, 3), (70, 1), (150, 9)] {
            assert_all_by(&network(size, 1), count, device, method);
        }
    }
    assert_all_by(&dominant(200, 20, 1), 17, device, Method::Bicgstab);
}

/// Systems 0, 5 and 9 cannot be solved, and 11 needs other pivots or another method.
pub fn troubled(a: &Csr) -> Vec<Csr> {
    let mut systems = variations(a, 20);
    let off_diagonal = map_values(a, |i, j, value| if i == j { 0.0 } else { value });
    let sums = off_diagonal.multiply(&vec![1.0; a.rows()]).unwrap();
    systems[0] = map_values(a, |i, j, value| if i == j { -sums[i] } else { value });
    systems[5] = systems[0].clone();
    systems[9].values_mut()[0] = f64::NAN;
    systems[11] = map_values(&systems[11], |i, j, value| if i == j && i % 9 == 0 { 0.0 } else { value });
    systems
}

#[track_caller]
pub fn assert_only_the_troubled_fail(statuses: &[Result<Report>]) {
    assert_eq!((0..20).filter(|&k| statuses[k].is_err()).collect::<Vec<_>>(), [0, 5, 9], "{statuses:?}");
    singular_row(statuses[5].clone());
    assert_eq!(statuses[9], Err(Error::NotFinite { row: 0, column: 0 }));
}

pub fn failures_stay_in_their_own_systems(device: Device) {
    for (a, method) in [(poisson(9, 2), Method::FixedLu), (dominant(250, 25, 2), Method::Bicgstab)] {
        let (_, statuses) = run(&troubled(&a), on(device, Method::Auto));
        assert_only_the_troubled_fail(&statuses);
        assert!(statuses[4].as_ref().is_ok_and(|report| (report.method, report.device) == (method, device)));
    }
}

pub fn complex_batches_are_solved(device: Device) {
    let lossy = |k: usize| map_values(&network(40, 1), |i, j, v| Complex64::new(v, (i + 2 * j + k) as f64 / 50.0));
    let systems: Vec<_> = (0..11).map(lossy).collect();
    let values: Vec<_> = systems.iter().flat_map(Csr::values).copied().collect();
    let b: Vec<_> = vector(440, 1).into_iter().map(|re| Complex64::new(re, 0.5)).collect();
    let mut x = vec![Complex64::ZERO; 440];
    let statuses = Batch::new(&systems[0], on(device, Method::Auto)).unwrap().solve(&values, &b, &mut x).unwrap();
    assert!(statuses.iter().all(|status| status.as_ref().is_ok_and(|report| report.device == device)));
    systems.iter().zip(b.chunks(40)).zip(x.chunks(40)).for_each(|((a, b), x)| assert_solves(a, b, x));
}

#[test]
fn any_count() {
    every_method_solves_any_count(Device::Cpu);
}

#[test]
fn failures() {
    failures_stay_in_their_own_systems(Device::Cpu);
}

#[test]
fn complex() {
    complex_batches_are_solved(Device::Cpu);
}

#[test]
fn threads_do_not_change_the_bits() {
    let systems = troubled(&poisson(9, 2));
    let with_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| run(&systems, Options::default()))
    };
    assert_eq!(with_threads(1), with_threads(5));
}

#[test]
fn pivots_that_fail_a_whole_batch_are_replaced() {
    let a = square(2, (0..4).map(|k| (k / 2, k % 2, 1.0)));
    let mut batch = Batch::new(&a, Options::default()).unwrap();
    let mut x = [0.0; 20];
    for (values, answer) in [([1.0, 0.0, 0.0, 1.0], [1.0, 2.0]), ([0.0, 1.0, 1.0, 0.0], [2.0, 1.0])] {
        for _ in 0..2 {
            assert!(batch.solve(&values.repeat(10), &[1.0, 2.0].repeat(10), &mut x).unwrap().iter().all(Result::is_ok));
            assert_eq!(x[..], answer.repeat(10));
        }
    }
}

#[test]
fn lengths_are_checked() {
    let mut batch = Batch::new(&square(2, [(0, 0, 1.0), (1, 1, 1.0)]), Options::default()).unwrap();
    assert_eq!(batch.solve(&[], &[], &mut []), Ok(vec![]));
    for (values, b, x) in [(1, 2, 2), (5, 4, 4), (4, 2, 4), (4, 4, 3)] {
        let outcome = batch.solve(&vec![1.0; values], &vec![1.0; b], &mut vec![0.0; x]);
        assert!(matches!(outcome, Err(Error::WrongLength { .. })));
    }
    let mut empty = Batch::new(&square(2, []), Options::default()).unwrap();
    singular_row(empty.solve(&[], &[1.0; 2], &mut [0.0; 2]).unwrap().remove(0));
}
