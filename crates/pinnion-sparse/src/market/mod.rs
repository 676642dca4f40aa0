//! Matrix Market files, in and out.
//!
//! The reader takes files as they really are: any letter case, leading spaces, blank lines, CRLF, a byte order mark,
//! one `%` in the banner, `.45`, `1D+03`, and gzip.

mod header;
mod lines;
mod read;
mod write;

use num_complex::Complex64;

pub use self::header::{Field, Header, Layout, Symmetry};
pub(crate) use self::read::read_right_hand_sides;
pub use self::read::{read, read_from};
pub use self::write::{write, write_as, write_columns};
use crate::Csr;

/// What a file holds. Integers and patterns become real; the entries of a pattern are 1.
#[derive(Debug, Clone, PartialEq)]
pub enum Matrix {
    /// A real matrix.
    Real(Csr<f64>),
    /// A complex matrix.
    Complex(Csr<Complex64>),
}

impl Matrix {
    /// The matrix, if it is real.
    pub fn into_real(self) -> Option<Csr<f64>> {
        match self {
            Self::Real(a) => Some(a),
            Self::Complex(_) => None,
        }
    }

    /// The matrix in complex numbers, whichever kind it was.
    pub fn into_complex(self) -> Csr<Complex64> {
        match self {
            Self::Real(a) => a.convert(),
            Self::Complex(a) => a,
        }
    }
}
