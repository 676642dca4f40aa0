//! The solution on one grid, at one value of the parameters.

use pinnion_geometry::Points;

use crate::failure::Result;
use crate::grid::Grid;
use crate::newton::{Algebra, Budget, Effort, Newton};
use crate::plan::Plan;
use crate::system::{Step, System};

pub(crate) struct Level<'a> {
    pub plan: &'a Plan,
    pub grid: &'a Grid,
    /// Where the fields are wanted. They share their parameters.
    pub points: &'a Points,
    pub guess: &'a dyn Fn(&Points) -> Vec<Vec<f64>>,
    /// The size of each field on the grid before.
    pub scales: &'a [f64],
    /// What one step in time may leave unresolved.
    pub tolerance: f64,
    pub budget: &'a Budget,
}

pub(crate) struct Solved {
    /// Each field at the points.
    pub values: Vec<Vec<f64>>,
    /// The start of the first step in time, and the end of each.
    pub times: Vec<f64>,
    /// The relative error that Newton's method has left.
    pub leftover: f64,
}

impl Level<'_> {
    pub fn solve(&self) -> Result<Solved> {
        match &self.plan.marching {
            Some(marching) => self.march(marching),
            None => self.settle(),
        }
    }

    fn settle(&self) -> Result<Solved> {
        let system = System::new(self.grid, None, &self.plan.equations, &self.plan.walls);
        let (nodal, leftover) = self.solve_steady(system, self.scales.to_vec(), self.first_guess(None))?;
        let mut values = vec![vec![0.0; self.points.len()]; self.scales.len()];
        (0..self.points.len()).for_each(|point| self.record(point, |index| nodal[index], &mut values));
        Ok(Solved { values, times: Vec::new(), leftover })
    }

    /// A value for each node and field, and the error that Newton's method has left in them.
    pub fn solve_steady(&self, system: System, scales: Vec<f64>, guess: Vec<f64>) -> Result<(Vec<f64>, f64)> {
        let algebra = Algebra::new(self.grid, system.fields);
        let mut newton = Newton::new(system, scales, algebra, self.budget);
        let zero = [vec![0.0; guess.len()]];
        let nodal = newton.solve(&Step::steady(&zero), guess, Effort::THOROUGH)?;
        Ok((nodal, newton.leftover))
    }

    /// The caller's guess for each node and field, at a time given with its axis.
    pub fn first_guess(&self, time: Option<(usize, f64)>) -> Vec<f64> {
        let nodes = 0..self.grid.len();
        let column = |(axis, probed): (usize, &Vec<f64>)| {
            let fixed = time.filter(|time| time.0 == axis).map_or(probed[0], |time| time.1);
            nodes.clone().map(|node| self.grid.coordinate(node, axis).unwrap_or(fixed)).collect()
        };
        let coordinates = self.points.coordinates.iter().enumerate().map(column).collect();
        let fields = (self.guess)(&Points { coordinates, normals: Vec::new() });
        let values = nodes.flat_map(|node| fields.iter().map(move |field| field[node]));
        values.map(|value| if value.is_finite() { value } else { 0.0 }).collect()
    }

    /// Interpolates every field to one of the points, from its `nodal` values by index of node and field.
    pub fn record(&self, point: usize, nodal: impl Fn(usize) -> f64, values: &mut [Vec<f64>]) {
        let (stencil, fields) = (self.grid.interpolation(|axis| self.points.coordinates[axis][point]), values.len());
        for (field, column) in values.iter_mut().enumerate() {
            column[point] = stencil.iter().map(|&(node, weight)| weight * nodal(node * fields + field)).sum();
        }
    }
}
