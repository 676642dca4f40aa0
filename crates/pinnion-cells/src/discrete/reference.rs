//! Assembly against a plain scalar reference, which takes one point and one test function at a time.

use std::sync::Arc;

use pinnion_cut::{Mesh, Options, Point};
use pinnion_device::Gpu;
use pinnion_geometry::{Place, Shape};
use pinnion_lang::Symbol;
use pinnion_problem::{Problem, Sources};

use super::basis::shifted;
use super::element::geometry;
use super::{Grid, Rules, Space};
use crate::device::Device;
use crate::elimination::Elimination;
use crate::kernels::{dot, scattered, sum};
use crate::weak::{Catalogue, Input, side_of};

/// A nonlinear flow that carries heat past a round solid, with an unknown and a periodic coordinate.
const PROBLEM: &str = r#"
fields = ["u in fluid", "v in fluid", "p in fluid", "T in fluid", "S in solid"]
equations = [
  "u*u_x + v*u_y + p_x = laplace(u) + drive",
  "u*v_x + v*v_y + p_y = laplace(v) + T",
  "u_x + v_y = 0",
  "u*T_x + v*T_y = diff((1 + T^2)*T_x, x) + diff((1 + T^2)*T_y, y)",
  "laplace(S) = -1",
]
conditions = [
  "u = 0 on boundary or interface(fluid, solid)", "v = 0 on boundary or interface(fluid, solid)",
  "T_n = 1 - T^4 on boundary", "T - S = T_n on interface(solid, fluid)", "T_n = 9*S_n on interface(solid, fluid)",
  "integral(u) = 1", "p = 0 at x = 0.1 and y = 0.1",
]
periodic = ["x"]
domain = { x = [0, 1], y = [0, 1] }
shapes = { solid = "disk(0.45, 0.55, 0.2)", fluid = "box - solid" }
unknowns = { drive = 1 }
"#;
const CONTINUATION: f64 = 0.7;

/// On the first cells, each split so many times.
pub(super) fn space(degree: usize, splits: usize) -> Space {
    let problem = Problem::parse(Sources { text: PROBLEM.into(), ..Sources::default() }, None).unwrap();
    let regions: Vec<Shape> = problem.fields.iter().filter_map(|field| field.region.clone()).collect();
    let places: Vec<Place> = problem.statements.iter().map(|own| own.sampler.place().clone()).collect();
    let mesh = Mesh::new(&problem.domain, &regions, &places, &Options { depth: 0, ..Options::default() }).unwrap();
    let mesh = (0..splits).fold(mesh, |mesh, _| mesh.refine(&(0..mesh.cells().len()).collect::<Vec<_>>()).unwrap());
    let model = Catalogue::new(&problem, &mesh).unwrap().model(&mesh).unwrap();
    let rules = Rules::new(&mesh, 2 * degree + 1, None, &|| false).unwrap();
    let grid = Grid::new(mesh, &rules, degree, None, &|| false).unwrap();
    Space::new(Arc::new(grid), Arc::new(model), Arc::new(rules), degree)
}

/// Coefficients that make each field about one tenth in each cell.
pub(super) fn scattered_state(space: &Space, seed: usize) -> Vec<f64> {
    let mut state: Vec<f64> = (0..space.size()).map(|row| 0.1 * scattered(row + seed)).collect();
    space.parts().for_each(|part| state[part.range.clone()].iter_mut().for_each(|value| *value *= space.unit(part)));
    state
}

/// The weak form at a state, for the test function that has the coefficients `test`.
fn weak_form(space: &Space, state: &[f64], test: &[f64]) -> f64 {
    let functions = [state, test].map(|own| (space.patches(own), &own[space.border()]));
    let mut total = 0.0;
    for element in &space.model.elements {
        let (form, (rule, sides)) = (&element.form, geometry(space, element.site));
        for (index, (&point, weight)) in rule.points.iter().zip(&rule.weights).enumerate() {
            let normal: Point = rule.normals.get(index).copied().unwrap_or_default();
            let value = |of: usize, symbol: &Symbol| match symbol {
                Symbol::Coordinate(axis) => point[*axis],
                Symbol::Normal(axis) => normal[*axis],
                Symbol::Unknown(index) => functions[of].1[*index],
                Symbol::Field(term) => {
                    let (side, field) = side_of(term);
                    let (cell, shift) = sides[side];
                    functions[of].0[cell].evaluate(
                        &space.grid.monomials,
                        field,
                        &term.derivative,
                        &[shifted(point, shift)],
                    )[0]
                }
                Symbol::Slot(slot) => match Input::of_slot(*slot) {
                    Input::Continuation => CONTINUATION,
                    Input::Penalty(side) => space.grid.bases[sides[side].0].penalty(normal),
                    Input::PeakPenalty(side) => space.grid.bases[sides[side].0].peak_penalty(),
                    Input::Correction(_) => 0.0,
                },
            };
            let mut inputs: Vec<f64> = form.inputs.iter().map(|symbol| value(0, symbol)).collect();
            let outputs = form.closure.tape.evaluate(&inputs);
            let (misses, slopes) = outputs.split_at(form.conditions.len());
            let mut elimination = Elimination::new(misses.len(), form.corrections);
            assert!(elimination.run(form.closure.slopes.iter().zip(slopes).map(|(at, &slope)| (at.0, at.1, slope))));
            for correction in 0..form.corrections {
                inputs[form.trials.len() + correction] = -dot(elimination.inverse_row(correction), misses);
            }
            for (symbol, factor) in form.tests.iter().zip(form.values.evaluate(&inputs)) {
                total += weight * factor * value(1, symbol);
            }
        }
    }
    total
}

fn assert_agrees_with_the_reference(space: &Space, device: &Device) {
    let [state, test, direction] = [0, 5000, 9000].map(|seed| scattered_state(space, seed));
    let (residual, linearisation) = space.linearise(&state, CONTINUATION, device, &|| false).unwrap();
    assert_eq!(residual, space.residual(&state, CONTINUATION, &|| false).unwrap());
    let wanted = weak_form(space, &state, &test);
    assert!((dot(&residual, &test) / wanted - 1.0).abs() < 1e-10);

    let moved = |by: f64| weak_form(space, &sum(&state, by, &direction), &test);
    let slope = (moved(1e-6) - moved(-1e-6)) / 2e-6;
    assert!((dot(&linearisation.matrix.multiply(&direction).unwrap(), &test) / slope - 1.0).abs() < 1e-7);
}

#[test]
fn the_residual_and_the_jacobian_agree_with_the_reference() {
    assert_agrees_with_the_reference(&space(2, 0), &Device::cpu(usize::MAX));
}

/// At the higher degree a table has more than one tile.
#[test]
#[ignore = "needs a GPU"]
fn a_gpu_agrees_with_the_reference_and_gives_the_same_bits_again() {
    let device = Device::cuda(0, || Gpu::open(0));
    assert_agrees_with_the_reference(&space(2, 0), &device);
    for space in [3, 10].map(|degree| space(degree, 0)) {
        let [state, x] = [0, 5000].map(|seed| scattered_state(&space, seed));
        let product = |device| space.jacobian(&state, 1.0, device, &|| false).unwrap().1.multiply(&x).unwrap();
        let host = Device::cpu(usize::MAX);
        let (got, wanted) = (product(&device), product(&host));
        let gap = sum(&got, -1.0, &wanted);
        assert!(dot(&gap, &gap) < 1e-20 * dot(&wanted, &wanted));
        assert_eq!(got, product(&device));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels_of_assembly() {
    for architecture in ["sm_75", "sm_90"] {
        for &products in pinnion_device::Products::of(architecture) {
            let source = pinnion_device::batched_source(crate::device::SOURCE, products);
            assert!(!pinnion_device::compile(&source, architecture).unwrap().is_empty());
        }
    }
}
