//! One number for each of the systems that are solved side by side.
//!
//! The kernels are written once over [`Lanes`]: `f64` is a single system, and [`Wide`] fills a vector register.
//! Everything here is `inline(always)` so that it takes on the instruction set of the function that dispatches it.

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + AddAssign + SubAssign
{
    const COUNT: usize;

    fn from_fn(value: impl Fn(usize) -> f64) -> Self;

    fn lane(&self, lane: usize) -> f64;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::from_fn(|_| value)
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(|lane| combine(self.lane(lane), other.lane(lane)))
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.zip(self, |value, _| value.abs())
    }

    /// The larger of `self`, which is a magnitude, and `|other|`. Comparing the bits makes NaN the largest of all.
    #[inline(always)]
    fn peak(self, other: Self) -> Self {
        self.zip(other, |peak, value| f64::from_bits(peak.to_bits().max(value.abs().to_bits())))
    }

    /// Like [`peak`](Self::peak), and quicker, but it passes over NaN.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        self.zip(other.magnitude(), |peak, value| if value > peak { value } else { peak })
    }

    /// The reciprocal of a positive number, by negating its exponent: exact for a power of two, else up to an eighth
    /// too large. It is much quicker than dividing.
    #[inline(always)]
    fn rough_inverse(self) -> Self {
        self.zip(self, |value, _| f64::from_bits((2 * 1.0_f64.to_bits()).wrapping_sub(value.to_bits())))
    }

    /// The quotient, except that zero over anything is zero.
    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        self.zip(divisor, |top, bottom| if top == 0.0 { 0.0 } else { top / bottom })
    }

    /// 1 where `self > limit`, and 0 elsewhere, NaN included.
    #[inline(always)]
    fn exceeds(self, limit: Self) -> Self {
        self.zip(limit, |value, limit| if value > limit { 1.0 } else { 0.0 })
    }

    #[inline(always)]
    fn any(self) -> bool {
        (0..Self::COUNT).any(|lane| self.lane(lane) != 0.0)
    }
}

impl Lanes for f64 {
    const COUNT: usize = 1;

    #[inline(always)]
    fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        value(0)
    }

    #[inline(always)]
    fn lane(&self, _: usize) -> f64 {
        *self
    }
}

/// Eight systems: one cache line, and one AVX-512 register or two of AVX2.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Wide(Register);

/// Given a plain array, the compiler vectorises loops across their iterations instead, with slow gathers.
#[cfg(target_arch = "x86_64")]
type Register = std::arch::x86_64::__m512d;
#[cfg(not(target_arch = "x86_64"))]
type Register = [f64; 8];

impl Lanes for Wide {
    const COUNT: usize = 8;

    #[inline(always)]
    fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        Self(bytemuck::cast([value(0), value(1), value(2), value(3), value(4), value(5), value(6), value(7)]))
    }

    #[inline(always)]
    fn lane(&self, lane: usize) -> f64 {
        bytemuck::cast::<_, [f64; 8]>(self.0)[lane]
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $symbol:tt),*) => {$(
        impl $name for Wide {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, |left, right| left $symbol right)
            }
        }
    )*};
}

operators!(Add add +, Sub sub -, Mul mul *, Div div /);

impl AddAssign for Wide {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Wide {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

pub(crate) fn zeros<L: Lanes>(len: usize) -> Vec<L> {
    vec![L::splat(0.0); len]
}
