//! The fields on the grid of `predict --grid`, as CSV or as NumPy arrays. Neither is held in memory.

use std::io::Write;
use std::path::Path;

use pinnion_engine::Precision;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::file::{Draft, little_endian};
use crate::device::Engine;
use crate::footprint::steps;
use crate::model::evaluator::Evaluator;
use crate::{Error, Model, Result, csv, points};

pub(super) fn write_csv(model: &Model, path: &Path, count: usize) -> Result<()> {
    let chunks = points::grid(model.problem.0.domain.axes(), count)?;
    let mut draft = Draft::of(path)?;
    let names: Vec<String> = model.coordinates().into_iter().chain(model.fields()).map(String::from).collect();
    draft.write(csv::header(&names))?;
    let mut evaluator = Evaluator::new(model, &model.field_values(), Engine::cpu(Precision::F64));
    for points in chunks {
        let points = points?;
        let fields = evaluator.evaluate(&points)?.columns;
        draft.write(csv::rows(&points.coordinates.iter().chain(&fields).map(Vec::as_slice).collect::<Vec<_>>()))?;
    }
    draft.finish()
}

/// A vector for each coordinate, and for each field an array with a dimension for each coordinate.
pub(super) fn write_npz(model: &Model, path: &Path, count: usize) -> Result<()> {
    let axes = model.problem.0.domain.axes();
    let grids = model.fields().into_iter().map(|_| points::grid(axes, count)).collect::<Result<Vec<_>>>()?;
    let failed = |cause: std::io::Error| Error::writing(path, cause);
    let mut draft = Draft::of(path)?;
    let mut archive = ZipWriter::new(draft.file.as_file_mut());
    let start = |archive: &mut ZipWriter<_>, name: &str, dimension: usize| {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        archive.start_file(format!("{name}.npy"), options)?;
        archive.write_all(&npy_header(count, dimension))
    };
    for axis in axes {
        start(&mut archive, &axis.name, 1).map_err(failed)?;
        archive.write_all(&little_endian(&steps(axis, count))).map_err(failed)?;
    }
    for ((name, field), chunks) in model.fields().into_iter().zip(model.field_values()).zip(grids) {
        start(&mut archive, name, axes.len()).map_err(failed)?;
        let mut evaluator = Evaluator::new(model, &[field], Engine::cpu(Precision::F64));
        for points in chunks {
            archive.write_all(&little_endian(&evaluator.evaluate(&points?)?.columns[0])).map_err(failed)?;
        }
    }
    archive.finish().map_err(|cause| failed(cause.into()))?;
    draft.finish()
}

/// Version 1.0 of the format, in which the data starts at a multiple of 64 bytes.
fn npy_header(count: usize, dimension: usize) -> Vec<u8> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    let shape = format!("{count},").repeat(dimension);
    let text = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape})}}");
    let before = MAGIC.len() + size_of::<u16>();
    let length = (before + text.len() + 1).next_multiple_of(64) - before;
    [MAGIC, &(length as u16).to_le_bytes(), format!("{text:0$}\n", length - 1).as_bytes()].concat()
}
