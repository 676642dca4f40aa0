use pinnion_sparse::{Csr, Device, Error, Method, Options, Solver, solve_with};

use crate::support::*;

#[track_caller]
fn method_for(a: &Csr) -> Method {
    let b = vector(a.rows(), 1);
    let solution = solve_with(a, &b, on(Device::Cpu, Method::Auto)).unwrap();
    assert_solves(a, &b, &solution.x);
    solution.report.method
}

#[test]
fn the_structure_decides() {
    assert_eq!(method_for(&dominant(10, 2, 1)), Method::DenseLu);
    assert_eq!(method_for(&dominant(300, 30, 1)), Method::Bicgstab);
    assert_eq!(method_for(&poisson(60, 2)), Method::Cholesky);
    assert_eq!(method_for(&map_values(&poisson(60, 2), |_, _, value| -value)), Method::Cholesky);
    assert_eq!(method_for(&poisson(34, 3)), Method::Cg);
    assert_eq!(method_for(&map_values(&poisson(60, 2), |i, j, v| if i < j { 0.99 * v } else { v })), Method::SparseLu);
    let filling = map_values(&dominant(200, 20, 1), |i, j, value| if i == j { 0.0 } else { value });
    assert_eq!(method_for(&filling), Method::DenseLu);
}

#[test]
fn a_network_that_will_be_refactored_gets_fixed_pivots() {
    let mut solver = Solver::new(&network(500, 1), Options::default()).unwrap();
    assert_eq!(solver.solve(&[1.0; 500], &mut [0.0; 500]).unwrap().method, Method::FixedLu);
}

#[test]
fn an_indefinite_matrix_falls_back_unless_the_method_is_forced() {
    let helmholtz = map_values(&poisson(40, 2), |i, j, value| if i == j { 3.1 } else { value });
    assert_eq!(method_for(&helmholtz), Method::SparseLu);
    let forced = solve_with(&helmholtz, &[1.0; 1600], on(Device::Cpu, Method::Cholesky));
    assert!(matches!(forced, Err(Error::Unsuited { method: Method::Cholesky, .. })));
}

#[test]
fn an_iteration_falls_back_when_new_values_defeat_it() {
    let a = dominant(600, 30, 1);
    let mut solver = Solver::new(&a, Options::default()).unwrap();
    let (b, mut x) = (vector(600, 2), vec![0.0; 600]);
    assert_eq!(solver.solve(&b, &mut x).unwrap().method, Method::Bicgstab);
    let weak = map_values(&a, |i, j, value| if i == j { 1e-3 * value } else { value });
    solver.refactor(weak.values()).unwrap();
    assert_eq!(solver.solve(&b, &mut x).unwrap().method, Method::DenseLu);
    assert_solves(&weak, &b, &x);
}

#[test]
fn names_read_back() {
    for method in all_methods(Device::Cpu) {
        assert_eq!(method.to_string().parse(), Ok(method));
    }
    assert_eq!(
        ["CPU", "cuda", "cuda:2"].map(|name| name.parse::<Device>().unwrap()),
        [Device::Cpu, Device::Cuda(0), Device::Cuda(2)]
    );
    assert!("lu".parse::<Method>().unwrap_err().to_string().contains("sparse-lu"));
    assert!("cuda:x".parse::<Device>().is_err());
}
