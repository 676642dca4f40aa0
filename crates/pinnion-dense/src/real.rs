//! The two precisions.

use std::fmt::Debug;

use pinnion_device::Float;
use pinnion_engine::Elementary;

use crate::cpu::Cpu;
use crate::cuda::Cuda;
use crate::kernels::Kernels;
use crate::{Device, Result};

/// `f32` or `f64`.
pub trait Real: Sealed + Debug + PartialOrd {}

pub trait Sealed: Float {
    /// Not generic, so that the kernels are compiled here and not again in each crate that uses a network.
    fn kernels(device: &Device) -> Result<Box<dyn Kernels<Self>>>;

    fn apply(function: Elementary, values: &mut [Self]);
}

macro_rules! real {
    ($real:ty, $apply:ident) => {
        impl Real for $real {}

        impl Sealed for $real {
            #[inline(never)]
            fn kernels(device: &Device) -> Result<Box<dyn Kernels<Self>>> {
                Ok(match device.gpu() {
                    Some(gpu) => Box::new(Cuda::new(gpu)?),
                    None => Box::new(Cpu),
                })
            }

            fn apply(function: Elementary, values: &mut [Self]) {
                function.$apply(values);
            }
        }
    };
}

real!(f32, apply_f32);
real!(f64, apply_f64);
