//! The numerical stage: from a weak form and a mesh to a trial space, a residual and its Jacobian.

mod assemble;
mod basis;
mod cuda;
mod element;
mod functional;
mod layers;
mod norm;
#[cfg(test)]
mod reference;
mod rules;
mod space;
mod spare;
mod subspaces;

pub(crate) use basis::{Basis, shifted};
pub(crate) use element::geometry;
pub(crate) use norm::{CONSTANT, Scales, natural_scales};
pub(crate) use rules::Rules;
pub(crate) use space::{Grid, Part, Space};
