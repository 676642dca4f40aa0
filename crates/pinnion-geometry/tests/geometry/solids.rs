//! Shapes in three dimensions.

use crate::*;
use std::f64::consts::PI;

fn sphere(centre: [f64; 3], radius: f64) -> Shape {
    Shape::sphere(centre, radius).unwrap()
}

fn rod(axis: usize, half_length: f64, radius: f64) -> Shape {
    let end = |at: f64| [0, 1, 2].map(|i| if i == axis { at } else { 0.0 });
    Shape::cylinder(end(-half_length), end(half_length), radius).unwrap()
}

#[test]
fn a_sphere_has_its_volume_area_and_sections() {
    let domain = centred(3, &sphere([0.0; 3], 1.0));
    assert_close(domain.volume(), 4.0 * PI / 3.0, 1e-7);
    assert_close(integral(&sampler(&domain, Place::Everywhere), 8, |p| p[2] * p[2]), 4.0 * PI / 15.0, 1e-6);
    assert_close(measure(&domain, Place::Boundary), 4.0 * PI, 1e-12);
    assert_close(measure(&domain, slice(1, 0.6)), 0.64 * PI, 1e-8);
    assert_close(measure(&domain, and([Place::Boundary, slice(1, 0.6)])), 1.6 * PI, 1e-12);
    assert_eq!(measure(&domain, and([Place::Boundary, slice(1, 0.6), slice(2, 0.0)])), 2.0);
    assert_close(fraction(&sampler(&domain, Place::Boundary).draw(4000, 0), |p| p[0] > 0.5), 0.25, 0.02);
    assert_close(fraction(&sampler(&domain, Place::Everywhere).draw(8000, 0), |p| p[0] > 0.5), 5.0 / 32.0, 0.02);
}

#[test]
fn a_bore_flush_with_the_box_has_no_caps() {
    for axis in 0..3 {
        let bore = rod(axis, 1.0, 0.5);
        let domain = centred(3, &without(&bore));
        assert_close(domain.volume(), 8.0 - PI / 2.0, 1e-7);
        assert_close(volume_from_boundary(&domain, 16), 8.0 - PI / 2.0, 1e-7);
        assert_close(measure(&domain, Place::On(bore.clone())), 2.0 * PI, 1e-12);
        assert_close(measure(&domain, slice(axis, 1.0)), 4.0 - PI / 4.0, 1e-8);
        assert_close(measure(&domain, and([Place::On(bore.clone()), slice(axis, 1.0)])), PI, 1e-12);
        assert_close(measure(&domain, and([Place::On(bore), slice((axis + 1) % 3, 0.1)])), 4.0, 1e-12);
    }
}

#[test]
fn crossed_cylinders_make_a_steinmetz_solid() {
    let domain = centred(3, &rod(0, 1.0, 0.5).intersection(&rod(2, 1.0, 0.5)));
    // The two tubes are tangent where their seams cross, so the rule converges only algebraically.
    assert_close(domain.volume(), 2.0 / 3.0, 1e-4);
    assert_close(measure(&domain, Place::Boundary), 4.0, 1e-6);
}

#[test]
fn an_oblique_pin_is_cut_to_the_box() {
    let pin = Shape::cylinder([-0.5, -0.3, -2.0], [0.5, 0.4, 2.0], 0.003).unwrap();
    let (length, section) = (17.49_f64.sqrt() / 2.0, PI * 9e-6);
    let domain = centred(3, &pin);
    assert_close(domain.volume(), section * length, 1e-4);
    assert_close(measure(&domain, slice(2, 1.0)), section * length / 2.0, 1e-4);
    let drilled = centred(3, &without(&pin));
    assert_close(measure(&drilled, Place::On(pin)), 2.0 * PI * 0.003 * length, 1e-6);
    assert_close(4.0 - measure(&drilled, slice(2, 1.0)), section * length / 2.0, 1e-4);
}

#[test]
fn thin_walls_are_found() {
    let pipe = centred(3, &rod(2, 1.0, 1.0).difference(&rod(2, 1.0, 0.9994)));
    let ring = PI * (1.0 - 0.9994 * 0.9994);
    assert_close(pipe.volume(), 2.0 * ring, 2e-3);
    assert_close(measure(&pipe, and([Place::Boundary, slice(2, 1.0)])), ring, 2e-3);
    let points = sampler(&pipe, Place::Everywhere).draw(2000, 0);
    assert_eq!(fraction(&points, |p| pipe.contains(p)), 1.0);
    assert_close(fraction(&points, |p| p[0] > 0.5), 1.0 / 3.0, 0.1);
    let crate_ = centred(3, &without(&Shape::cuboid([-0.9997; 3], [0.9997; 3]).unwrap()));
    assert_close(crate_.volume(), 8.0 * (1.0 - 0.9997_f64.powi(3)), 1e-9);
}

#[test]
fn many_pores_are_measured_by_sampling() {
    let centres = (0..27).map(|i| [i % 3, i / 3 % 3, i / 9].map(|k| 0.6 * f64::from(k - 1)));
    let domain = centred(3, &centres.fold(Shape::whole_box(), |body, centre| body.difference(&sphere(centre, 0.25))));
    let volume = 8.0 - 36.0 * PI / 64.0;
    assert_close(domain.volume(), volume, 1e-3);
    assert_close(integral(&sampler(&domain, Place::Everywhere), 16, |_| 1.0), volume, 1e-2);
}

#[test]
fn stacked_blocks_meet_in_their_common_face() {
    let lower = Shape::cuboid([-1.0; 3], [1.0, 1.0, 0.0]).unwrap();
    let post = Shape::cylinder([0.2, 0.1, 0.0], [0.2, 0.1, 0.5], 0.3).unwrap();
    let domain = centred(3, &lower.union(&post));
    assert_close(measure(&domain, Place::Boundary), 16.0 + 0.3 * PI, 1e-8);
    let joint = sampler(&domain, Place::Interface(lower, post));
    assert_close(joint.space_measure(), 0.09 * PI, 1e-7);
    assert!(joint.draw(50, 0).normals[2].iter().all(|&n| n == 1.0));
}

#[test]
fn a_cylinder_touching_the_box_lies_on_it_only_at_its_ends() {
    for (axis, half_length) in [(0, 1.0), (1, 2.0), (2, 1.0), (2, 2.0)] {
        let domain = centred(3, &rod(axis, half_length, 1.0));
        let ends = sampler(&domain, Place::On(Shape::whole_box()));
        assert_close(ends.space_measure(), 2.0 * PI, 1e-7);
        assert_eq!(fraction(&ends.draw(500, 0), |p| p[axis].abs() == 1.0), 1.0);
        assert!(Sampler::new(&domain, &slice((axis + 1) % 3, 1.0)).is_err());
        assert_close(measure(&domain, Place::Boundary), 6.0 * PI, 1e-4);
    }
}
