//! Readers of mesh files.

mod gmsh;
mod mesh;
mod stl;
mod surface;
mod text;

pub use mesh::Mesh;
