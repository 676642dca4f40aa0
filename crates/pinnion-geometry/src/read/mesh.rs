//! Meshes of cells, reduced to the edges of their bodies and groups.

use super::gmsh::{self, Element, Form};
use crate::error::{GeometryError, Result};
use crate::shape::Shape;
use crate::solid::Facets;
use crate::vector::{Bounds, Vector};
use std::collections::BTreeMap;

/// Pads the corners of a side that has fewer than four.
const NONE: u32 = u32::MAX;

/// A mesh's body and its named groups. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Mesh {
    shape: Shape,
    groups: Vec<(String, Shape)>,
}

impl Mesh {
    /// Reads a Gmsh file of version 2.2 or 4.1, text or binary. Curved elements are taken by their corners.
    pub fn from_gmsh(bytes: &[u8]) -> Result<Self> {
        gmsh::read(bytes).and_then(Self::new).map_err(GeometryError::Gmsh)
    }

    /// The body that the cells fill.
    pub fn shape(&self) -> Shape {
        self.shape.clone()
    }

    /// The named physical groups. One of cells is a region; one of edges in 2-D, or faces in 3-D, is for
    /// [`Place::On`](crate::Place::On). Groups of lower dimension are left out.
    pub fn groups(&self) -> Vec<(String, Shape)> {
        self.groups.clone()
    }

    fn new(gmsh::File { mut nodes, elements, groups }: gmsh::File) -> std::result::Result<Self, String> {
        const SAVE_CELLS: &str = "add a Physical Surface (2-D) or Physical Volume (3-D), since Gmsh saves only the \
                                  elements of physical groups, and mesh it in that dimension";
        let dimension = elements.iter().map(|element| element.form.dimension()).max().unwrap_or(0);
        if dimension < 2 {
            return Err(format!("it has no cells; {SAVE_CELLS}"));
        }
        let cells = || elements.iter().filter(|element| element.form.dimension() == dimension);
        if dimension == 2 {
            let size = Bounds::of(cells().flat_map(Element::corners).map(|&node| nodes[node as usize])).size();
            if size[2] > 1e-9 * size.norm() {
                return Err(format!("it has no volume cells, and its faces do not lie in the x-y plane; {SAVE_CELLS}"));
            }
            nodes.iter_mut().for_each(|node| node[2] = 0.0);
        }
        let shape =
            build(&nodes, dimension, outer_sides(cells()), true).ok_or("its cells have no size; mesh it again")?;

        // Where a name is used in two dimensions, the cells win.
        let mut named = BTreeMap::<&str, Vec<&Element>>::new();
        for (name, members) in &groups {
            named.entry(name).or_default().extend(members.iter().map(|&index| &elements[index]));
        }
        let group = |(name, members): (&str, Vec<&Element>)| {
            let of = |wanted: usize| members.iter().copied().filter(move |element| element.form.dimension() == wanted);
            let region = build(&nodes, dimension, outer_sides(of(dimension)), true);
            let sheet = || {
                build(
                    &nodes,
                    dimension,
                    distinct(of(dimension - 1)).into_iter().map(|e| padded(e.corners())).collect(),
                    false,
                )
            };
            let found = region.map(|region| if region.same_as(&shape) { shape.clone() } else { region });
            Some((name.to_owned(), found.or_else(sheet)?))
        };
        let groups = named.into_iter().filter_map(group).collect();
        Ok(Self { shape, groups })
    }
}

fn padded<const N: usize>(corners: &[u32]) -> [u32; N] {
    std::array::from_fn(|i| corners.get(i).copied().unwrap_or(NONE))
}

fn sorted<const N: usize>(mut corners: [u32; N]) -> [u32; N] {
    corners.sort_unstable();
    corners
}

/// Version 2.2 writes an element once for each group that it is in.
fn distinct<'a>(elements: impl Iterator<Item = &'a Element>) -> Vec<&'a Element> {
    let mut keyed: Vec<_> = elements.map(|element| (sorted(padded::<8>(element.corners())), element)).collect();
    keyed.sort_by_key(|entry| entry.0);
    keyed.dedup_by_key(|entry| entry.0);
    keyed.into_iter().map(|entry| entry.1).collect()
}

/// The sides that belong to just one of the cells.
fn outer_sides<'a>(cells: impl Iterator<Item = &'a Element>) -> Vec<[u32; 4]> {
    let mut sides = Vec::new();
    for cell in distinct(cells) {
        sides.extend(sides_of(cell.form).iter().map(|side| {
            let corners = std::array::from_fn(|i| side.get(i).map_or(NONE, |&corner| cell.corners()[corner]));
            (sorted(corners), corners)
        }));
    }
    sides.sort_unstable();
    sides.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() % 2 == 1).map(|run| run[0].1).collect()
}

fn sides_of(form: Form) -> &'static [&'static [usize]] {
    match form {
        Form::Point | Form::Line => &[],
        Form::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
        Form::Quadrangle => &[&[0, 1], &[1, 2], &[2, 3], &[3, 0]],
        Form::Tetrahedron => &[&[0, 1, 2], &[0, 1, 3], &[0, 2, 3], &[1, 2, 3]],
        Form::Pyramid => &[&[0, 1, 2, 3], &[0, 1, 4], &[1, 2, 4], &[2, 3, 4], &[3, 0, 4]],
        Form::Prism => &[&[0, 1, 2], &[3, 4, 5], &[0, 1, 4, 3], &[1, 2, 5, 4], &[2, 0, 3, 5]],
        Form::Hexahedron => &[&[0, 1, 2, 3], &[4, 5, 6, 7], &[0, 1, 5, 4], &[1, 2, 6, 5], &[2, 3, 7, 6], &[3, 0, 4, 7]],
    }
}

fn build(nodes: &[Vector], dimension: usize, sides: Vec<[u32; 4]>, encloses: bool) -> Option<Shape> {
    let mut facets = Vec::new();
    for mut side in sides {
        match side {
            [a, b, NONE, _] => facets.push([a, b, b]),
            [a, b, c, NONE] => facets.push([a, b, c]),
            _ => {
                // A warped quadrangle must be split along the same diagonal wherever it appears.
                let lowest = (0..4).min_by_key(|&i| side[i]).unwrap_or(0);
                side.rotate_left(lowest);
                facets.extend([[side[0], side[1], side[2]], [side[0], side[2], side[3]]]);
            }
        }
    }
    let facets = facets.into_iter().map(|facet| facet.map(|node| nodes[node as usize])).collect();
    Some(Facets::new(dimension, facets, encloses, 0.0)).filter(|found| !found.facets.is_empty()).map(Shape::from_facets)
}
