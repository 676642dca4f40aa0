//! Where a statement holds, in the terms of a box.

use std::collections::BTreeSet;

use pinnion_geometry::{Axis, AxisKind, Domain, Place, Points, Sampler};
use pinnion_problem::Statement;

use crate::failure::{Result, not_covered};

/// Points by which a place is recognised.
const LOOKS: usize = 512;

/// One end of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Face {
    pub axis: usize,
    pub high: bool,
}

impl Face {
    pub fn coordinate(self, axes: &[Axis]) -> f64 {
        if self.high { axes[self.axis].high } else { axes[self.axis].low }
    }
}

/// Points spread evenly over the body.
pub(crate) fn scatter(domain: &Domain, count: usize) -> Points {
    Sampler::new(domain, &Place::Everywhere).expect("a domain has a body").draw_evenly(count, 0)
}

/// The whole faces that make up a statement's place, or none if that is the whole box.
pub(crate) fn faces(domain: &Domain, statement: &Statement) -> Result<BTreeSet<Face>> {
    let (axes, sampler) = (domain.axes(), &statement.sampler);
    let inside = scatter(domain, LOOKS);
    let covers = |face: Option<Face>| {
        (0..inside.len()).all(|index| {
            let mut point = inside.point(index);
            face.into_iter().for_each(|face| point[face.axis] = face.coordinate(axes));
            sampler.contains(&point)
        })
    };
    if covers(None) {
        return Ok(BTreeSet::new());
    }
    let walled = (0..axes.len()).filter(|&axis| axes[axis].kind != AxisKind::Parameter && !axes[axis].periodic);
    let ends = walled.flat_map(|axis| [false, true].map(|high| Face { axis, high }));
    let faces: BTreeSet<Face> = ends.filter(|&face| covers(Some(face))).collect();

    let own = sampler.draw(LOOKS, 0);
    let lies_on = |index: usize, face: &Face| {
        let Axis { low, high, .. } = axes[face.axis];
        (own.coordinates[face.axis][index] - face.coordinate(axes)).abs() <= 1e-9 * (high - low)
    };
    if faces.is_empty() || !(0..own.len()).all(|index| faces.iter().any(|face| lies_on(index, face))) {
        return not_covered(format!("`{}` holds neither everywhere nor on whole faces of the box", statement.text));
    }
    Ok(faces)
}
