//! The two kinds of number.

use std::fmt::Debug;
use std::ops::{AddAssign, Mul};

use num_complex::Complex64;

/// `f64` or [`Complex64`].
pub trait Scalar: sealed::Parts + Debug + Default + PartialEq + AddAssign + Mul<Output = Self> + Send + Sync {}

impl Scalar for f64 {}
impl Scalar for Complex64 {}

mod sealed {
    use super::Complex64;

    pub trait Parts: bytemuck::Pod {
        /// How many `f64` make one number.
        const PARTS: usize;

        fn to_complex(self) -> Complex64;

        /// A real number takes the real part.
        fn from_complex(value: Complex64) -> Self;
    }

    impl Parts for f64 {
        const PARTS: usize = 1;

        fn to_complex(self) -> Complex64 {
            self.into()
        }

        fn from_complex(value: Complex64) -> Self {
            value.re
        }
    }

    impl Parts for Complex64 {
        const PARTS: usize = 2;

        fn to_complex(self) -> Complex64 {
            self
        }

        fn from_complex(value: Complex64) -> Self {
            value
        }
    }
}
