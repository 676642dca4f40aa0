//! Finding and loading CUDA at run time, and the host's memory, for pinnion.
//!
//! Building needs no toolkit, and a machine with no GPU gets a [`DeviceError`] that says why and what to do.
//! [`devices`] and [`libraries`] describe the machine, and a [`Gpu`] does the work. Every plan for memory on the
//! host starts from [`available_host_memory`].
//!
//! Only the driver is called through `cudarc`. It finds the other libraries by bare name and panics when that fails, so
//! NVRTC, cuBLAS and cuSOLVER are opened here by path: use [`Blas`] and [`Solver`], never `cudarc`'s modules for them.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `PINNION_CUDA_PATH` | Folders searched for the libraries before any other, separated as in `PATH` |
//! | `PINNION_CACHE_DIR` | Where compiled kernels are kept, in place of the user's cache folder |
//! | `PINNION_F64_PRODUCTS` | `native` or `int8`, in place of the faster of these [`Products`] |
//!
//! This crate is a part of pinnion and makes no promise of a stable interface.

#![expect(unsafe_code, reason = "this crate is the boundary to CUDA's C interfaces")]

mod algebra;
#[cfg(target_os = "linux")]
mod alias;
mod batch;
mod cache;
mod compile;
mod driver;
mod error;
mod feed;
mod float64;
mod gpu;
mod graph;
mod host;
mod library;
mod search;
mod version;
mod watchdog;

pub use algebra::{Blas, Float, Matrix, Solver};
pub use batch::{Batch, Kernel, TILE, View, batched_source};
pub use compile::compile;
pub use cudarc::driver::DeviceRepr;
pub use driver::{Device, devices, driver_version};
pub use error::DeviceError;
pub use feed::Feed;
pub use float64::{Float64, Products};
pub use gpu::{Buffer, Gpu, Memory};
pub use graph::Graph;
pub use host::{ThreadError, available_host_memory, host_memory_shortage, thread_pool, written_zeros};
pub use library::{Component, Installed, libraries};
pub use search::search_python_path;
pub use version::Version;
pub use watchdog::Watchdog;

/// CUDA source that matrix products share: asynchronous copies, and a tensor core's product in `double`.
pub const PRIMITIVES: &str = include_str!("primitives.cuh");
