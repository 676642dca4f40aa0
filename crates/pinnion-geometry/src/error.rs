//! What can be wrong with a shape, a file, a domain or a place.

/// An error in the user's geometry. Its text names the cause and a remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GeometryError {
    /// A shape's arguments are wrong, or it does not suit the domain.
    #[error("{0}")]
    Shape(String),
    /// An STL file cannot be used.
    #[error("cannot use the STL file: {0}")]
    Stl(String),
    /// A Gmsh file cannot be used.
    #[error("cannot use the Gmsh file: {0}")]
    Gmsh(String),
    /// An axis has no usable range.
    #[error("the range of `{name}` is [{low}, {high}]; give two distinct finite bounds, the lower one first")]
    Range {
        /// The axis.
        name: String,
        /// Its lower bound.
        low: f64,
        /// Its upper bound.
        high: f64,
    },
    /// No part of the shape lies in the box.
    #[error("the body is empty: {0}")]
    EmptyBody(String),
    /// A place holds no points.
    #[error("this place has no points: {0}")]
    EmptyPlace(String),
    /// A place is malformed or past a limit.
    #[error("{0}")]
    Place(String),
}

pub(crate) type Result<T> = std::result::Result<T, GeometryError>;
