//! Shapes in one and two dimensions.

use crate::*;
use std::f64::consts::PI;

#[test]
fn intervals_combine() {
    let interval = |a, b| Shape::interval(a, b).unwrap();
    let (left, right) = (interval(-2.0, -0.5), interval(-0.5, 0.0));
    let domain = centred(1, &left.union(&right).union(&interval(0.5, 0.75)));
    assert_close(domain.volume(), 1.25, 1e-14);
    let ends = sampler(&domain, Place::Boundary).draw(10, 0);
    let mut found: Vec<(f64, f64)> = ends.coordinates[0].iter().copied().zip(ends.normals[0].clone()).collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert_eq!(found, [(-1.0, -1.0), (0.0, 1.0), (0.5, -1.0), (0.75, 1.0)]);
    let joint = sampler(&domain, Place::Interface(right, left)).draw(10, 0);
    assert_eq!((joint.point(0), normal(&joint, 0), joint.len()), (vec![-0.5], vec![-1.0], 1));
}

#[test]
fn a_notch_that_shares_the_box_leaves_no_edge_behind() {
    let notch = rectangle(0.0, 0.0, 1.0, 1.0);
    let domain = centred(2, &without(&notch));
    assert_close(domain.volume(), 3.0, 1e-13);
    assert_close(measure(&domain, Place::Boundary), 8.0, 1e-13);
    assert_close(measure(&domain, Place::On(notch)), 2.0, 1e-13);
    assert_close(measure(&domain, Place::On(Shape::whole_box())), 6.0, 1e-13);
    assert_close(measure(&domain, slice(0, 1.0)), 1.0, 1e-13);
    assert_close(measure(&domain, slice(0, 0.0)), 2.0, 1e-13);
    assert_close(measure(&domain, and([Place::Boundary, slice(0, 0.0)])), 1.0, 1e-13);
    assert!(domain.contains(&[0.0, 0.5]) && domain.contains(&[1.0, 0.0]) && domain.contains(&[-1.0 - 1e-9, -1.0]));
    assert!(!domain.contains(&[1.0, 0.5]) && !domain.contains(&[1.0, 1.0]) && !domain.contains(&[1e-8, 0.5]));
}

#[test]
fn abutting_layers_have_an_interface_and_no_inner_edge() {
    let (lower, upper) = (rectangle(-1.0, -1.0, 1.0, 0.1 + 0.2), rectangle(-1.0, 0.3, 1.0, 1.0));
    let domain = centred(2, &lower.union(&upper));
    assert_close(measure(&domain, Place::Boundary), 8.0, 1e-13);
    assert!(!sampler(&domain, Place::Boundary).contains(&[0.0, 0.3]));
    let both = |place| and([place, Place::In(lower.clone()), Place::In(upper.clone())]);
    assert_close(measure(&domain, both(slice(1, 0.3))), 2.0, 1e-13);
    let interface = sampler(&domain, both(Place::Interface(lower.clone(), upper.clone())));
    assert_close(interface.space_measure(), 2.0, 1e-13);
    assert_eq!(interface.free_axes(), [true, false]);
    assert!(interface.draw(20, 0).normals[1].iter().all(|&n| n == 1.0));
    let sides = and([or([slice(0, -1.0), slice(0, 1.0)]), Place::In(upper.clone())]);
    assert_close(measure(&domain, sides), 1.4, 1e-13);
    assert!(domain.region_contains(&upper, &[0.0, 0.3]) && !domain.region_contains(&upper, &[0.0, 0.29]));
}

#[test]
fn a_curved_interface_points_from_the_first_shape_into_the_second() {
    let (core, domain) = (disk(0.0, 0.0, 0.4), centred(2, &Shape::whole_box()));
    let plate = without(&core);
    for (a, b, sign) in [(&core, &plate, 1.0), (&plate, &core, -1.0)] {
        let ring =
            sampler(&domain, and([Place::Interface(a.clone(), b.clone()), Place::In(a.clone()), Place::In(b.clone())]));
        assert_close(ring.space_measure(), 0.8 * PI, 1e-13);
        let points = ring.draw(50, 0);
        (0..50).for_each(|i| assert_close(normal(&points, i)[0], sign * points.point(i)[0] / 0.4, 1e-12));
    }
    assert_close(measure(&domain, and([Place::Boundary, Place::In(plate)])), 8.0, 1e-13);
}

#[test]
fn a_quarter_ring_is_the_same_in_any_unit() {
    for unit in [1e-6, 1.0, 1e3] {
        let (bore, rim) = (disk(0.0, 0.0, 2.0 * unit), disk(0.0, 0.0, 5.0 * unit));
        let domain = Domain::new(space(&[(0.0, 5.0 * unit); 2]), rim.difference(&bore)).unwrap();
        assert_close(domain.volume(), 21.0 * PI / 4.0 * unit * unit, 1e-9);
        assert_close(measure(&domain, Place::Boundary), (6.0 + 3.5 * PI) * unit, 1e-12);
        assert_close(measure(&domain, or([slice(0, 0.0), slice(1, 0.0)])), 6.0 * unit, 1e-12);
        let corner = sampler(&domain, and([Place::On(bore.clone()), slice(1, 0.0)])).draw(9, 0);
        assert_eq!(corner.len(), 1);
        assert_close(corner.point(0)[0], 2.0 * unit, 1e-12);
        assert_close(normal(&corner, 0)[0], -1.0, 1e-12);
        assert_eq!(sampler(&domain, and([Place::On(bore), Place::On(Shape::whole_box())])).draw(9, 0).len(), 2);
    }
}

#[test]
fn tangent_shapes_add_no_edge() {
    let round = disk(0.0, 0.0, 1.0);
    let domain = centred(2, &round);
    assert_close(measure(&domain, Place::Boundary), 2.0 * PI, 1e-13);
    assert!(Sampler::new(&domain, &Place::On(Shape::whole_box())).is_err());
    assert_eq!(sampler(&domain, and([Place::Boundary, slice(0, 1.0)])).draw(5, 0).coordinates, [[1.0], [0.0]]);
    assert!(Sampler::new(&domain, &slice(0, 1.0)).is_err());
    let corners = centred(2, &without(&round));
    assert_close(corners.volume(), 4.0 - PI, 1e-8);
    assert_close(measure(&corners, Place::Boundary), 8.0 + 2.0 * PI, 1e-13);
}

#[test]
fn rules_on_curved_shapes_are_of_high_order() {
    let ellipse = centred(2, &Shape::ellipse(0.0, 0.0, 0.6, 0.4).unwrap());
    let moment = integral(&sampler(&ellipse, Place::Everywhere), 12, |p| (p[0] * p[1]).powi(2));
    assert_close(moment, PI * 0.24_f64.powi(3) / 24.0, 1e-9);
    assert_close(measure(&ellipse, Place::Boundary), 3.173_087_917_858_118, 1e-12);
    let holes = [(0.5, 0.5, 0.2), (0.4, -0.4, 0.4), (-0.2, -0.7, 0.1), (-0.6, 0.5, 0.3)];
    let plate = holes.iter().fold(Shape::whole_box(), |plate, &(x, y, r)| plate.difference(&disk(x, y, r)));
    // The mean of a harmonic function over a disk is its value at the centre.
    let harmonic = |p: &[f64]| p[0].exp() * p[1].cos();
    let removed: f64 = holes.iter().map(|&(x, y, r)| PI * r * r * harmonic(&[x, y])).sum();
    let plate = sampler(&centred(2, &plate), Place::Everywhere);
    assert_close(integral(&plate, 32, harmonic), 4.0 * 1_f64.sinh() * 1_f64.sin() - removed, 1e-8);
}

#[test]
fn a_tiny_hole_gets_points_on_it_and_near_it() {
    let domain = centred(2, &without(&disk(0.31, 0.2, 1e-5)));
    let distance = |p: &[f64]| (p[0] - 0.31).hypot(p[1] - 0.2);
    assert!(fraction(&sampler(&domain, Place::Boundary).draw(200, 0), |p| distance(p) < 1.001e-5) >= 0.02);
    let inside = sampler(&domain, Place::Everywhere);
    assert!(fraction(&inside.draw(1000, 0), |p| distance(p) < 1e-4) > 0.02);
    assert_eq!(fraction(&inside.draw(1000, 0), |p| distance(p) < 1e-5), 0.0);
    assert_eq!(fraction(&inside.draw_evenly(1000, 0), |p| distance(p) < 1e-4), 0.0);
    assert_close(4.0 - domain.volume(), PI * 1e-10, 1e-3);
}

#[test]
fn a_thin_ring_is_filled_evenly() {
    let domain = centred(2, &disk(0.0, 0.0, 1.0).difference(&disk(0.0, 0.0, 0.9995)));
    assert_close(domain.volume(), PI * (1.0 - 0.9995 * 0.9995), 1e-3);
    let points = sampler(&domain, Place::Everywhere).draw(6000, 0);
    assert_eq!(fraction(&points, |p| domain.contains(p)), 1.0);
    assert_close(fraction(&points, |p| p[1].atan2(p[0]).abs() < PI / 12.0), 1.0 / 12.0, 0.03);
}

#[test]
fn polygons_may_run_either_way_and_repeat_their_first_corner() {
    let arrow = [-1.0, -1.0, 1.0, 0.0, -1.0, 1.0, 0.0, 0.0];
    let reversed: Vec<f64> = arrow.chunks(2).rev().flatten().copied().chain([0.0, 0.0]).collect();
    for corners in [&arrow[..], &reversed] {
        let domain = centred(2, &Shape::polygon(corners).unwrap());
        assert_close(domain.volume(), 1.0, 1e-13);
        assert_close(volume_from_boundary(&domain, 4), 1.0, 1e-13);
        assert_close(integral(&sampler(&domain, Place::Everywhere), 4, |p| p[1] * p[1]), 1.0 / 6.0, 1e-7);
        assert!(corners.chunks(2).all(|corner| domain.contains(corner)));
    }
    let needle = centred(2, &Shape::polygon(&[-0.9, 1e-4, -0.9, -1e-4, 1.0, 0.0]).unwrap());
    assert!(needle.contains(&[1.0, 0.0]));
}

#[test]
fn overlapping_alternatives_count_once() {
    let (a, b) = (rectangle(-1.0, -1.0, 0.5, 0.5), rectangle(0.0, 0.0, 1.0, 1.0));
    let domain = centred(2, &Shape::whole_box());
    assert_close(measure(&domain, or([Place::In(a.clone()), Place::In(b)])), 3.0, 1e-12);
    assert_close(measure(&domain, or([Place::On(a), slice(0, -1.0), Place::Boundary])), 8.0, 1e-12);
}

#[test]
fn shapes_see_space_axes_wherever_they_stand() {
    let axes =
        [AxisKind::Time, AxisKind::Space, AxisKind::Parameter, AxisKind::Space].map(|kind| axis(kind, -1.0, 1.0));
    let domain = Domain::new(axes.into(), disk(0.5, 0.0, 0.25)).unwrap();
    let rim = sampler(&domain, and([Place::Boundary, slice(0, -1.0)]));
    assert_eq!((rim.dimension(), rim.free_axes()), (2, vec![false, true, true, true]));
    let points = rim.draw(64, 0);
    assert_eq!(fraction(&points, |p| ((p[1] - 0.5).hypot(p[3]) - 0.25).abs() < 1e-14 && rim.contains(p)), 1.0);
    assert_eq!(fraction(&points, |p| p[2] < 0.0), 0.5);
    assert_eq!((&points.normals[0], &points.normals[2]), (&vec![0.0; 64], &vec![0.0; 64]));
}

#[test]
fn a_side_just_short_of_the_box_ends_at_a_shallow_bend() {
    let x = 1.0 - 1e-9;
    let domain = centred(2, &Shape::polygon(&[-1.0, -1.0, x, -1.0, x, -0.5, 0.99, 1.0, -1.0, 1.0]).unwrap());
    assert_close(measure(&domain, slice(0, 1.0)), 0.5, 1e-8);
    assert_close(measure(&domain, Place::On(Shape::whole_box())), 6.49, 1e-8);
}
