//! Segments, triangles or tetrahedra that fill a shape: a grid, split into simplices and cut where they leave it.

use std::collections::HashMap;

use pinnion_geometry::Points;
use rayon::prelude::*;

use crate::footprint::{Footprint, steps};
use crate::{Error, Result};

const MAX_NODES: usize = 10_000_000;

/// A cut is placed to a millionth of a cell.
const HALVINGS: usize = 20;

/// For each dimension, the orders in which to walk a cell's directions. Each walk visits the corners of one simplex.
const WALKS: [&[&[usize]]; 3] =
    [&[&[0]], &[&[0, 1], &[1, 0]], &[&[0, 1, 2], &[0, 2, 1], &[1, 0, 2], &[1, 2, 0], &[2, 0, 1], &[2, 1, 0]]];

pub(super) struct Mesh {
    /// The one to three axes that it spans.
    pub directions: Vec<usize>,
    /// With a coordinate for every axis.
    pub points: Points,
    /// The corners of each cell in turn, in positive orientation.
    pub corners: Vec<u32>,
}

impl Mesh {
    /// Fills each footprint, with `count` nodes along each direction and the other coordinates as in `held`.
    pub fn new(footprints: &[Footprint], directions: &[usize], held: &[f64], count: usize) -> Result<Self> {
        let dimension = directions.len();
        if count.checked_pow(dimension as u32).is_none_or(|nodes| nodes > MAX_NODES) {
            return Err(Error::input(format!(
                "a mesh of {count} along {dimension} coordinates is past the limit of {MAX_NODES} points"
            )));
        }
        let points = Points { coordinates: vec![Vec::new(); held.len()], normals: Vec::new() };
        let mut mesh = Self { directions: directions.to_vec(), points, corners: Vec::new() };
        footprints.iter().for_each(|footprint| mesh.fill(footprint, held, count));
        if mesh.corners.is_empty() {
            return Err(Error::input(format!("a grid of {count} points along each coordinate misses the body"))
                .help("ask for a finer one"));
        }
        Ok(mesh)
    }

    fn fill(&mut self, footprint: &Footprint, held: &[f64], count: usize) {
        let (axes, directions) = (footprint.axes(), self.directions.clone());
        let dimension = directions.len();
        let ticks: Vec<Vec<f64>> = directions.iter().map(|&axis| steps(&axes[axis], count)).collect();
        let stride = |direction: usize| count.pow(direction as u32);
        let position = |node: usize| {
            let mut point = held.to_vec();
            (0..dimension).for_each(|way| point[directions[way]] = ticks[way][node / stride(way) % count]);
            point
        };
        let is_inside = |node| footprint.contains(&position(node));
        let inside: Vec<bool> = (0..stride(dimension)).into_par_iter().map(is_inside).collect();
        let numbers: Vec<Option<u32>> =
            (0..inside.len()).map(|node| inside[node].then(|| self.add_point(&position(node)))).collect();

        let mut cuts = HashMap::new();
        let starts_a_cell = |node: &usize| (0..dimension).all(|way| node / stride(way) % count < count - 1);
        for first in (0..inside.len()).filter(starts_a_cell) {
            for walk in WALKS[dimension - 1] {
                let nodes =
                    (0..=dimension).map(|taken| first + walk[..taken].iter().map(|&way| stride(way)).sum::<usize>());
                let (kept, lost): (Vec<usize>, Vec<usize>) = nodes.partition(|&node| inside[node]);
                let mut row = |&from: &usize| {
                    let own = numbers[from].expect("a node inside has a number");
                    let mut cut = |to: usize| {
                        let (start, end) = (position(from), position(to));
                        let edge = footprint.edge(&start, &end, HALVINGS);
                        if edge == start { own } else { self.add_point(&edge) }
                    };
                    let cuts = lost.iter().map(|&to| *cuts.entry((from, to)).or_insert_with(|| cut(to)));
                    std::iter::once(own).chain(cuts).collect()
                };
                let rows: Vec<Vec<u32>> = kept.iter().map(&mut row).collect();
                self.add_staircases(&rows);
            }
        }
    }

    fn add_point(&mut self, point: &[f64]) -> u32 {
        self.points.coordinates.iter_mut().zip(point).for_each(|(column, &x)| column.push(x));
        self.points.len() as u32 - 1
    }

    /// Adds what is left of a simplex, given a row for each corner inside: that corner, and the cuts on its edges.
    ///
    /// This is a product of two simplices, and the paths down and right through the rows divide it into simplices in a
    /// way that agrees with its neighbours'.
    fn add_staircases(&mut self, rows: &[Vec<u32>]) {
        let dimension = self.directions.len();
        for downs in (0..1u32 << dimension).filter(|downs| downs.count_ones() as usize + 1 == rows.len()) {
            let corner = |taken: usize| {
                let row = (downs & ((1 << taken) - 1)).count_ones() as usize;
                rows[row][taken - row]
            };
            let mut cell: Vec<u32> = (0..=dimension).map(corner).collect();
            let volume = self.signed_volume(&cell);
            if volume < 0.0 {
                cell.swap(0, 1);
            }
            if volume != 0.0 && (1..cell.len()).all(|corner| !cell[..corner].contains(&cell[corner])) {
                self.corners.extend(cell);
            }
        }
    }

    /// Up to a positive factor.
    fn signed_volume(&self, cell: &[u32]) -> f64 {
        let mut edges = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        for (edge, &corner) in edges.iter_mut().zip(&cell[1..]) {
            for (length, &axis) in edge.iter_mut().zip(&self.directions) {
                let column = &self.points.coordinates[axis];
                *length = column[corner as usize] - column[cell[0] as usize];
            }
        }
        let [a, b, c] = edges;
        a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) + a[2] * (b[0] * c[1] - b[1] * c[0])
    }
}
