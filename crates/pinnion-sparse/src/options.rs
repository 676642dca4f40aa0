//! What the caller asks for, and what is reported back.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// A way to solve a system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Method {
    /// Chooses from the matrix, and moves to a sturdier method if the first one fails.
    #[default]
    Auto,
    /// Sparse LU that keeps its pivots from one set of values to the next: for networks.
    FixedLu,
    /// Supernodal sparse LU with partial pivoting.
    SparseLu,
    /// Sparse Cholesky, for symmetric or Hermitian definite matrices.
    Cholesky,
    /// Dense LU with partial pivoting.
    DenseLu,
    /// Conjugate gradients with a diagonal preconditioner, for symmetric or Hermitian definite matrices.
    Cg,
    /// BiCGSTAB with a diagonal preconditioner.
    Bicgstab,
}

impl Method {
    const ALL: [Self; 7] =
        [Self::Auto, Self::FixedLu, Self::SparseLu, Self::Cholesky, Self::DenseLu, Self::Cg, Self::Bicgstab];

    /// The name that `Display` prints and `FromStr` reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::FixedLu => "fixed-lu",
            Self::SparseLu => "sparse-lu",
            Self::Cholesky => "cholesky",
            Self::DenseLu => "dense-lu",
            Self::Cg => "cg",
            Self::Bicgstab => "bicgstab",
        }
    }

    pub(crate) fn runs_on(self, device: Device) -> bool {
        !matches!((self, device), (Self::Cholesky | Self::SparseLu, Device::Cuda(_)))
    }

    pub(crate) fn is_iterative(self) -> bool {
        matches!(self, Self::Cg | Self::Bicgstab)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::BadOption(format!("there is no method `{text}`; choose one of {names}"))
        })
    }
}

/// Where to solve.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Device {
    /// The CPU, unless a GPU is present and would win even after its start-up and the transfers.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The CUDA device with this number. It is an error if there is none.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            other => other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| Error::BadOption(format!("there is no device `{text}`; choose auto, cpu, cuda or cuda:N")))
    }
}

/// How to solve. The defaults suit most systems.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Options {
    pub(crate) method: Method,
    pub(crate) device: Device,
    pub(crate) tolerance: f64,
    pub(crate) singular_tolerance: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { method: Method::Auto, device: Device::Auto, tolerance: 1e-14, singular_tolerance: 1e-14 }
    }
}

impl Options {
    /// Forces a method. A forced method that fails is an error: nothing else is tried.
    #[must_use]
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Forces a device.
    #[must_use]
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Sets the largest backward error that counts as solved. The default is 1e-14.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the reciprocal condition number, after equilibration, below which a matrix is singular. The default is
    /// 1e-14. With 0, only a matrix that cannot be factored at all is refused.
    #[must_use]
    pub fn singular_tolerance(self, singular_tolerance: f64) -> Self {
        Self { singular_tolerance, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { method, device, tolerance, singular_tolerance } = *self;
        if !method.runs_on(device) {
            let remedy = "use fixed-lu, dense-lu, cg, bicgstab or auto";
            return Err(Error::BadOption(format!("the method `{method}` runs on the CPU only; on a GPU, {remedy}")));
        }
        if !(tolerance > 0.0 && tolerance < 1.0) {
            return Err(Error::BadOption(format!("the tolerance must be above 0 and below 1, not {tolerance}")));
        }
        if !(0.0..1.0).contains(&singular_tolerance) {
            let message = format!("the singular tolerance must be at least 0 and below 1, not {singular_tolerance}");
            return Err(Error::BadOption(message));
        }
        Ok(())
    }

    pub(crate) fn on_cpu(self) -> Self {
        self.device(Device::Cpu)
    }

    /// The largest condition number of a regular matrix.
    pub(crate) fn condition_limit(&self) -> f64 {
        self.singular_tolerance.recip().min(f64::MAX)
    }
}

/// How a system was solved.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The method that gave the answer; never [`Method::Auto`].
    pub method: Method,
    /// The device it ran on; never [`Device::Auto`].
    pub device: Device,
    /// ‖b − Ax‖∞ / (‖A‖∞‖x‖∞ + ‖b‖∞), measured on the answer; the worst of all right-hand sides.
    pub backward_error: f64,
    /// Iterations of an iterative method, or passes through the factors of a direct one.
    pub iterations: usize,
}

/// An answer, and how it was found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Solution<T> {
    /// The unknowns; with several right-hand sides, one solution after another.
    pub x: Vec<T>,
    /// The method and the measured backward error.
    pub report: Report,
}
