//! Evaluating a model's fields, and expressions of them, at many points.

use std::sync::Arc;

use pinnion_engine::Program;
use pinnion_geometry::{AxisKind, Points, Shape};
use pinnion_lang::Expr;
use rayon::prelude::*;

use super::Model;
use crate::Result;
use crate::device::Engine;
use crate::sample::{Resident, Sample};

/// Some quantities of one model, compiled once and then evaluated at any points.
pub(crate) struct Evaluator<'a> {
    model: &'a Model,
    engine: Engine,
    /// For each piece.
    programs: Vec<Arc<Program>>,
    /// For each quantity, the regions of its fields.
    regions: Vec<Vec<&'a Shape>>,
}

pub(crate) struct Evaluated {
    /// For each quantity. NaN where it does not exist.
    pub columns: Vec<Vec<f64>>,
    /// How many points lie outside the body.
    pub outside: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(model: &'a Model, quantities: &[Expr], engine: Engine) -> Self {
        let fields = &model.problem.0.fields;
        let regions = |quantity: &Expr| {
            quantity.field_terms().iter().filter_map(|term| fields[term.field].region.as_ref()).collect()
        };
        let programs = model.pieces.iter().map(|piece| piece.program(quantities)).collect();
        Self { model, engine, programs, regions: quantities.iter().map(regions).collect() }
    }

    pub fn evaluate(&mut self, points: &Points) -> Result<Evaluated> {
        let (domain, pieces) = (&self.model.problem.0.domain, &self.model.pieces);
        let time = domain.axes().iter().position(|axis| axis.kind == AxisKind::Time);
        let piece_at = |row: usize| {
            let point = points.point(row);
            let is_over = |piece: &super::Piece| piece.until.zip(time).is_some_and(|(until, time)| point[time] > until);
            (point.iter().all(|x| x.is_finite()) && domain.contains(&point)).then(|| pieces.partition_point(is_over))
        };
        let owners: Vec<Option<usize>> = (0..points.len()).into_par_iter().map(piece_at).collect();
        let mut rows = vec![Vec::new(); pieces.len()];
        owners
            .iter()
            .enumerate()
            .filter_map(|(row, owner)| Some((row, (*owner)?)))
            .for_each(|(row, owner)| rows[owner].push(row));

        let mut columns = vec![vec![f64::NAN; points.len()]; self.regions.len()];
        for ((piece, program), rows) in pieces.iter().zip(&self.programs).zip(rows).filter(|(_, rows)| !rows.is_empty())
        {
            let (sample, backend) = (Sample::at(points.select(&rows)), &mut *self.engine.backend);
            let resident = Resident::load(backend, program, (0..columns.len()).map(|term| (term, &sample)))?;
            for ((column, values), regions) in
                columns.iter_mut().zip(resident.evaluate(backend, &piece.parameters)?).zip(&self.regions)
            {
                for (&row, value) in rows.iter().zip(values) {
                    if regions.iter().all(|region| domain.region_contains(region, &points.point(row))) {
                        column[row] = value;
                    }
                }
            }
        }
        Ok(Evaluated { columns, outside: owners.iter().filter(|owner| owner.is_none()).count() })
    }
}
