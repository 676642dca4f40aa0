//! VTK's XML formats, which ParaView reads: one unstructured grid, or a series of them.

use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pinnion_engine::Precision;
use pinnion_geometry::AxisKind;

use super::file::{Draft, little_endian};
use super::mesh::Mesh;
use crate::device::Engine;
use crate::footprint::{Footprint, by_prominence, resting_point, steps};
use crate::markup::escape;
use crate::model::evaluator::Evaluator;
use crate::{Error, Model, Result};

const MAX_FRAMES: usize = 10_000;

/// VTK's numbers for a line, a triangle and a tetrahedron.
const CELL_TYPES: [u8; 3] = [3, 5, 10];

pub(super) fn write_single(model: &Model, path: &Path, count: usize) -> Result<()> {
    let draft = Draft::of(path)?;
    let mesh = mesh(model, &by_prominence(model.problem.0.domain.axes()), count)?;
    write_grid(model, &mut evaluator(model), &mesh, draft)
}

/// A frame for each time, or else for each value of the first parameter, in a folder beside the file.
pub(super) fn write_series(model: &Model, path: &Path, count: usize) -> Result<()> {
    let axes = model.problem.0.domain.axes();
    let mut others = by_prominence(axes);
    let place = others.iter().position(|&axis| axes[axis].kind != AxisKind::Space).filter(|_| axes.len() > 1);
    let series = others.remove(place.ok_or_else(|| {
        Error::input("a .pvd series needs time or a parameter, and another coordinate for its frames")
            .help("export to a .vtu file")
    })?);
    if count > MAX_FRAMES {
        return Err(Error::input(format!("a series of {count} frames is past the limit of {MAX_FRAMES}")));
    }
    let mut draft = Draft::of(path)?;
    let (mut mesh, mut evaluator) = (mesh(model, &others, count)?, evaluator(model));
    let name = format!("{}-frames", path.file_stem().unwrap_or_default().to_string_lossy());
    let folder = path.with_file_name(&name);
    std::fs::create_dir_all(&folder).map_err(|cause| Error::writing(&folder, cause))?;
    draft.write(opening("Collection"))?;
    for (frame, value) in steps(&axes[series], count).into_iter().enumerate() {
        let file = format!("{frame:04}.vtu");
        mesh.points.coordinates[series].fill(value);
        write_grid(model, &mut evaluator, &mesh, Draft::of(&folder.join(&file))?)?;
        draft.write(format!("<DataSet timestep=\"{value:?}\" file=\"{}/{file}\"/>\n", escape(&name)))?;
    }
    draft.write("</Collection>\n</VTKFile>\n")?;
    draft.finish()
}

fn evaluator(model: &Model) -> Evaluator<'_> {
    Evaluator::new(model, &model.field_values(), Engine::cpu(Precision::F64))
}

/// A mesh along the first three of some axes. Where all fields have regions it follows each, to keep interfaces sharp.
fn mesh(model: &Model, axes: &[usize], count: usize) -> Result<Mesh> {
    let problem = &*model.problem.0;
    let (directions, rest) = axes.split_at(axes.len().min(3));
    let held = resting_point(problem.domain.axes());
    for &axis in rest {
        log::warn!("a mesh has three directions, so {} is held at {}", model.coordinates()[axis], held[axis]);
    }
    let mut footprints = Vec::new();
    for footprint in (0..model.fields().len()).map(|field| Footprint::of_field(problem, field)) {
        if !footprints.contains(&footprint) {
            footprints.push(footprint);
        }
    }
    if footprints.iter().any(Footprint::is_body) {
        footprints = vec![Footprint::body(problem)];
    }
    Mesh::new(&footprints, directions, &held, count)
}

fn write_grid(model: &Model, evaluator: &mut Evaluator, mesh: &Mesh, mut draft: Draft) -> Result<()> {
    let Mesh { directions, points, corners } = mesh;
    let per_cell = directions.len() + 1;
    let (fields, cells) = (model.fields(), corners.len() / per_cell);
    draft.write(opening("UnstructuredGrid"))?;
    draft.write(format!("<Piece NumberOfPoints=\"{}\" NumberOfCells=\"{cells}\">\n", points.len()))?;

    draft.write(format!("<PointData Scalars=\"{}\">\n", escape(fields[0])))?;
    for (name, values) in fields.iter().zip(evaluator.evaluate(points)?.columns) {
        draft.write(array(name, "Float64", 1, &little_endian(&values)))?;
    }
    for (axis, name) in model.coordinates().iter().enumerate().filter(|(axis, _)| !directions.contains(axis)) {
        draft.write(array(name, "Float64", 1, &little_endian(&points.coordinates[axis])))?;
    }

    draft.write("</PointData>\n<Points>\n")?;
    let position =
        |point| [0, 1, 2].map(|way| directions.get(way).map_or(0.0, |&axis| points.coordinates[axis][point]));
    let positions: Vec<f64> = (0..points.len()).flat_map(position).collect();
    draft.write(array("Points", "Float64", 3, &little_endian(&positions)))?;

    draft.write("</Points>\n<Cells>\n")?;
    let connectivity: Vec<u8> = corners.iter().flat_map(|corner| corner.to_le_bytes()).collect();
    let offsets: Vec<u8> = (1..=cells).flat_map(|cell| ((cell * per_cell) as u32).to_le_bytes()).collect();
    draft.write(array("connectivity", "Int32", 1, &connectivity))?;
    draft.write(array("offsets", "Int32", 1, &offsets))?;
    draft.write(array("types", "UInt8", 1, &vec![CELL_TYPES[directions.len() - 1]; cells]))?;
    draft.write("</Cells>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>\n")?;
    draft.finish()
}

fn opening(kind: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n\
         <VTKFile type=\"{kind}\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n<{kind}>\n"
    )
}

fn array(name: &str, kind: &str, components: usize, bytes: &[u8]) -> String {
    let components = if components > 1 { format!(" NumberOfComponents=\"{components}\"") } else { String::new() };
    let data = STANDARD.encode([&(bytes.len() as u64).to_le_bytes(), bytes].concat());
    format!("<DataArray type=\"{kind}\" Name=\"{}\"{components} format=\"binary\">{data}</DataArray>\n", escape(name))
}
