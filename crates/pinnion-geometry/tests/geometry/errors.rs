//! Bad input names its cause.

use crate::*;
use pinnion_geometry::GeometryError;

#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(result: Result<T, GeometryError>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn bad_shapes() {
    assert_says(Shape::disk(0.0, 0.0, -1.0), "must be positive");
    assert_says(Shape::sphere([f64::NAN; 3], 1.0), "not a finite number");
    assert_says(Shape::rectangle(0.0, 1.0, 2.0, 1.0), "no thickness");
    assert_says(Shape::cylinder([1.0; 3], [1.0; 3], 1.0), "same point");
    assert_says(Shape::polygon(&[0.0, 0.0, 1.0, 0.0, 1.0]), "has 5 numbers");
    assert_says(Shape::polygon(&[0.0, 0.0, 1.0, 1.0, 2.0, 2.0]), "one line");
    assert_says(Shape::polygon(&[0.0; 6]), "one line");
    assert_says(Shape::polygon(&[0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0]), "cross at (0.5, 0.5)");
}

#[test]
fn bad_domains() {
    let square = |body: Shape| Domain::new(space(&[(0.0, 1.0); 2]), body);
    assert_says(Domain::new(space(&[(1.0, 1.0)]), Shape::whole_box()), "range of `x`");
    assert_says(square(Shape::sphere([0.0; 3], 1.0).unwrap()), "3-D, but the domain's space is 2-D");
    assert_says(square(disk(50.0, 50.0, 10.0)), "spans [40, 60]");
    assert_says(square(without(&rectangle(0.0, 0.0, 1.0, 1.0))), "body is empty");
    assert_says(square(rectangle(0.0, 0.0, 0.5, 1.0).intersection(&rectangle(0.5, 0.0, 1.0, 1.0))), "body is empty");
    assert_says(square((0..80).fold(disk(0.0, 0.0, 1.0), |shape, _| shape.union(&shape))), "more than 2000 solids");
    let ball = Shape::sphere([0.5; 3], 0.4).unwrap();
    assert_says(Domain::new(space(&[(0.0, 1.0); 3]), ball.difference(&ball)), "body is empty");
}

#[test]
fn empty_places() {
    let domain = centred(2, &without(&disk(0.0, 0.0, 0.5)));
    let place = |place: Place| Sampler::new(&domain, &place);
    assert_says(place(slice(0, 2.0)), "`x = 2` is outside the range [-1, 1]");
    assert_says(place(slice(2, 0.0)), "axis 2");
    assert_says(place(and([slice(0, 0.0), slice(0, 1.0)])), "with `or`");
    assert_says(place(and([slice(0, 0.0), slice(1, 0.0)])), "misses or only touches the body");
    assert_says(place(Place::On(disk(50.0, 50.0, 10.0))), "outside the domain's box");
    assert_says(place(Place::On(disk(0.0, 0.0, 0.7))), "interface(A, B)");
    assert_says(place(Place::Interface(disk(0.7, 0.7, 0.1), disk(-0.7, 0.7, 0.1))), "do not meet");
    assert_says(place(filter(|p| p[0] > 1.0)), "comparison");
    assert_says(place(Place::And(vec![or([Place::Boundary, Place::Everywhere]); 40])), "alternatives");
}

#[test]
fn shapes_describe_themselves() {
    let lens = disk(0.0, 0.0, 1.0).intersection(&disk(1.0, 0.0, 1.0));
    assert_eq!((lens.dimension(), lens.bounds()), (Some(2), Some(vec![(0.0, 1.0), (-1.0, 1.0)])));
    assert_eq!((without(&lens).bounds(), Shape::whole_box().dimension()), (None, None));
    assert!(without(&disk(0.0, 0.0, 1.0)).same_as(&without(&disk(0.0, 0.0, 1.0))));
    assert!(!without(&disk(0.0, 0.0, 1.0)).same_as(&without(&disk(0.0, 0.0, 2.0))));
}
