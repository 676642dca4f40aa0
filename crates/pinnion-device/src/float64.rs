//! How a GPU multiplies matrices in `f64`: natively, or split into bytes where that is slow, as on a GeForce card.

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
use cudarc::driver::{LaunchConfig, PushKernelArg};

use crate::{DeviceError, Gpu, PRIMITIVES};

/// The variable that overrides the choice.
pub(crate) const VARIABLE: &str = "PINNION_F64_PRODUCTS";

/// The products of bytes whose time one split product takes: it has 28, and splitting takes as long again.
const BYTE_PRODUCTS: f64 = 2.0 * 28.0;

/// The share of a solve's operations that are not in products of tiles, and so are never split.
const UNSPLIT_SHARE: f64 = 0.05;

/// A way to multiply tiles in `f64`. Both have its accuracy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    /// By the GPU's units for `f64`.
    Native,
    /// By its tensor cores for `i8`, as in split.cuh. Those of Ampere and later will do.
    Split,
}

impl Products {
    /// The size of `Split` in split.cuh: seven digits of 64 entries, and an exponent, for 128 rows.
    const SPLIT_BYTES: usize = 128 * (7 * 64 + 4);

    /// The dynamic shared memory that a block needs for them.
    pub fn shared_bytes(self) -> usize {
        if self == Self::Split { Self::SPLIT_BYTES } else { 0 }
    }

    /// The ways that a GPU of this `architecture`, such as `sm_80`, has.
    pub fn of(architecture: &str) -> &'static [Self] {
        if architecture.starts_with("sm_7") { &[Self::Native] } else { &[Self::Native, Self::Split] }
    }

    /// CUDA source with [`PRIMITIVES`], `Split`, and whether to use it.
    pub fn source(self) -> String {
        let (splits, bytes) = (self == Self::Split, Self::SPLIT_BYTES);
        let constants = format!("constexpr bool SPLITS = {splits};\nconstexpr int SPLIT_BYTES = {bytes};\n\n");
        [&constants, PRIMITIVES, include_str!("split.cuh")].concat()
    }
}

/// What a GPU was measured to do in `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Float64 {
    /// The faster way, or the one that `PINNION_F64_PRODUCTS` names.
    pub products: Products,
    /// The operations in a second of a solve that multiplies in that way, at best.
    pub rate: f64,
}

impl Float64 {
    pub(crate) fn measure(gpu: &Gpu) -> Result<Self, DeviceError> {
        let source = Products::Native.source() + include_str!("rates.cuh");
        let (kernel, rates) = (gpu.module(&source)?.load_function("measure")?, gpu.zeros::<f64>(2)?);
        let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: it reads and writes these two numbers.
        unsafe { gpu.stream().launch_builder(&kernel).arg(&rates.address(0)).launch(shape) }?;
        let kilohertz = gpu.stream().context().attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let (cycles, rates) = (1e3 * f64::from(kilohertz) * gpu.device().multiprocessors as f64, rates.read(2)?);
        let [native, bytes] = [0, 1].map(|index| 2.0 * cycles * rates[index]);
        let chosen = Self::choose(native, bytes, &std::env::var(VARIABLE).unwrap_or_default())?;
        log::debug!("operations a second: {native:.1e} in f64 and {bytes:.1e} in i8, so {chosen:?}");
        Ok(chosen)
    }

    /// From the operations in a second in `f64` and in `i8`. A card with no tensor cores for those has none.
    fn choose(native: f64, bytes: f64, wanted: &str) -> Result<Self, DeviceError> {
        let split = 1.0 / (UNSPLIT_SHARE / native + (1.0 - UNSPLIT_SHARE) * BYTE_PRODUCTS / bytes);
        let splits = match wanted.trim().to_ascii_lowercase().as_str() {
            // A near tie goes to the native way, so that noise never changes the last bits of a result.
            "" | "auto" => split > 2.0 * native,
            "native" => false,
            "int8" if bytes > 0.0 => true,
            _ => return Err(DeviceError::Products(wanted.into())),
        };
        Ok(match splits {
            true => Self { products: Products::Split, rate: split },
            false => Self { products: Products::Native, rate: native },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// NVIDIA's figures for dense products, in `f64` and in `i8`.
    const H100: (f64, f64) = (67e12, 1979e12);
    const A100: (f64, f64) = (19.5e12, 624e12);
    const RTX_4090: (f64, f64) = (1.3e12, 660e12);
    const RTX_3060: (f64, f64) = (0.2e12, 101e12);
    const V100: (f64, f64) = (7.8e12, 0.0);

    fn chosen((native, bytes): (f64, f64), wanted: &str) -> Result<Products, DeviceError> {
        Float64::choose(native, bytes, wanted).map(|chosen| chosen.products)
    }

    #[test]
    fn only_cards_with_slow_f64_split_their_products() {
        [H100, A100, V100].into_iter().for_each(|card| assert_eq!(chosen(card, ""), Ok(Products::Native)));
        [RTX_4090, RTX_3060].into_iter().for_each(|card| assert_eq!(chosen(card, "auto"), Ok(Products::Split)));
    }

    #[test]
    fn either_way_can_be_forced_on_a_card_that_has_it() {
        assert_eq!(chosen(H100, "int8"), Ok(Products::Split));
        assert_eq!(chosen(RTX_4090, "Native "), Ok(Products::Native));
        assert_eq!(chosen(V100, "int8"), Err(DeviceError::Products("int8".into())));
        assert!(chosen(H100, "fast").unwrap_err().to_string().contains("PINNION_F64_PRODUCTS is `fast`"));
    }
}
