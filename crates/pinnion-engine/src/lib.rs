//! Dense networks with their derivatives attached, on the CPU and on CUDA.
//!
//! Residuals are lowered to a [`Program`]; a [`Backend`] runs it over [`Batch`]es of points. Nothing here knows of
//! files or physics.
//!
//! This crate is a part of pinnion and makes no promise of a stable interface.

mod backend;
mod cpu;
mod cuda;
mod error;
mod layout;
mod lower;
mod normal;
mod program;
mod ranks;
mod reference;
mod residuals;
mod stepper;

pub use backend::{Backend, Loaded};
pub use cpu::{Elementary, InstructionSet, check_host_memory, cpu_backend};
pub use cuda::{
    CUDA_CAPACITY, check_cuda_compiles, check_stepper_compiles, cuda_backend, cuda_shared_module, cuda_source,
    cuda_stepper,
};
pub use error::EngineError;
pub use layout::{Layer, Layout, Network};
pub use lower::Wiring;
pub use normal::{Linearised, NormalEquations};
pub use pinnion_device::{ThreadError, available_host_memory, thread_pool};
pub use pinnion_optim::linear::{Capacity, Form, Sketch};
pub use pinnion_optim::{Descent, Linearisation, LossGradient, Step, Update};
pub use pinnion_settings::Precision;
pub use program::{Batch, Operand, Program, Read, Term, Trained};
pub use ranks::{Communicator, Failure, Ranks, Seat, SharedBackend, Traffic};
pub use reference::ReferenceBackend;
pub use residuals::Residuals;
pub use stepper::{Stepper, Stepping};
