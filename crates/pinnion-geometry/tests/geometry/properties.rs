//! Random combinations of solids. They sit on a coarse grid, so that faces often coincide or touch.

use crate::*;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

fn solid(random: &mut Random, dimension: usize, unit: f64) -> Shape {
    loop {
        let [a, b, c, d, e, f] = [(); 6].map(|()| f64::from(random.random_range(-4..=4)) / 4.0 * unit);
        let [r, s] = [(); 2].map(|()| f64::from(random.random_range(1..=4)) / 4.0 * unit);
        let shape = match (dimension, random.random_range(0..4)) {
            (2, 0) => Shape::rectangle(a, b, c, d),
            (2, 1) => Shape::disk(a, b, r),
            (2, 2) => Shape::ellipse(a, b, r, s),
            (2, _) => Shape::polygon(&[a, b, c, d, e, f]),
            (_, 0) => Shape::cuboid([a, b, c], [d, e, f]),
            (_, 1) => Shape::sphere([a, b, c], r),
            (_, 2) => Shape::cylinder([a, b, c], [a, b, f], r),
            _ => Shape::cylinder([a, b, c], [d, e, f], r),
        };
        if let Ok(shape) = shape {
            return shape;
        }
    }
}

fn body(random: &mut Random, dimension: usize, unit: f64, steps: usize) -> Shape {
    let start = if random.random() { Shape::whole_box() } else { solid(random, dimension, unit) };
    (0..steps).fold(start, |body, _| match (random.random_range(0..5), solid(random, dimension, unit)) {
        (0 | 1, next) => body.union(&next),
        (2 | 3, next) => body.difference(&next),
        (_, next) => body.intersection(&next),
    })
}

fn check(seed: u64, dimension: usize, steps: usize, tolerance: f64) {
    let mut random = Random::seed_from_u64(seed);
    let unit = [1.0, 3e-6, 7e3][seed as usize % 3];
    let axes = space(&vec![(-unit, unit); dimension]);
    let shape = body(&mut random, dimension, unit, steps);
    let whole = (2.0 * unit).powi(dimension as i32);
    let volume = |shape: Shape| Domain::new(axes.clone(), shape).map_or(0.0, |domain| domain.volume());
    let agree =
        |a: f64, b: f64, what: &str| assert!((a - b).abs() < tolerance * whole, "seed {seed}, {what}: {a} and {b}");
    let Ok(domain) = Domain::new(axes.clone(), shape.clone()) else {
        return agree(volume(without(&shape)), whole, "complement of nothing");
    };
    agree(domain.volume() + volume(without(&shape)), whole, "complement");
    agree(domain.volume(), volume_from_boundary(&domain, 24), "divergence");

    let inside = sampler(&domain, Place::Everywhere).draw(200, seed);
    assert_eq!(fraction(&inside, |p| domain.contains(p)), 1.0, "seed {seed}");
    let boundary = sampler(&domain, Place::Boundary);
    let edge = boundary.draw(200, seed);
    (0..200).map(|i| edge.point(i)).for_each(|p| assert!(boundary.contains(&p), "seed {seed}: {p:?} on {shape:?}"));
    let is_inside_at = |i: usize, step: f64| {
        let moved: Vec<f64> = edge.point(i).iter().zip(normal(&edge, i)).map(|(x, n)| x + step * unit * n).collect();
        domain.contains(&moved)
    };
    // Near a cusp, even this small step may cross a second edge.
    let outward = (0..200).filter(|&i| is_inside_at(i, -1e-7) && !is_inside_at(i, 1e-7)).count();
    assert!(outward >= 198, "seed {seed}: {outward}");
}

#[test]
fn edges_enclose_areas() {
    (0..300).for_each(|seed| check(seed, 2, 4, 1e-5));
}

#[test]
fn surfaces_enclose_volumes() {
    // The later seeds have a cylinder tangent to a flat face.
    (0..10).chain([18, 37, 53]).for_each(|seed| check(seed, 3, 2, 1e-4));
}
