//! Block matrices and their factors on an NVIDIA GPU, with the [`Analysis`](super::Analysis) of the host's.
//!
//! Each kernel takes all fronts of one level. No sum is atomic, so the same matrix gives the same bits.
//! This module has types of `pinnion-device` in its interface, and like that crate it may change in any release.

#![expect(unsafe_code, reason = "launches kernels")]

mod factor;
mod matrix;

use pinnion_device::DeviceError;

pub use factor::Factor;
pub use matrix::Matrix;

type Result<T> = std::result::Result<T, DeviceError>;

/// The threads of a warp, and the warps of a block, as in the kernels.
const LANES: usize = 32;
const WARPS: usize = 8;

const MATRIX: &str = include_str!("matrix.cuh");
const FACTOR: &str = concat!(include_str!("front.cuh"), include_str!("factor.cuh"));
const SOLVE: &str = concat!(include_str!("front.cuh"), include_str!("solve.cuh"));

/// The modules of batched kernels, which a caller may load side by side ahead of their first use.
pub const SOURCES: [&str; 3] = [MATRIX, FACTOR, SOLVE];
