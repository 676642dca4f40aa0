//! Numbers in vector registers, for any precision and instruction set.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use pulp::Simd;

/// How many points travel together. Vector lanes run across points, so no kernel shuffles.
pub(super) const TILE: usize = 32;

/// A floating-point type, and its operations on the vectors of an instruction set.
pub(super) trait Real: Pod + Send + Sync + std::ops::AddAssign + faer::traits::RealField {
    type Vector<S: Simd>: Pod;
    /// Adding this and taking it away again rounds to a whole number.
    const ROUNDER: f64;
    /// Terms of a Taylor series that reach this precision, where they are used here.
    const SERIES_TERMS: usize;

    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn total<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
    fn magnitude<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn minus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn over<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn fused<S: Simd>(simd: S, operands: [Self::Vector<S>; 3]) -> Self::Vector<S>;
    /// The third operand where the first is less than the second, and else the fourth.
    fn if_less<S: Simd>(simd: S, operands: [Self::Vector<S>; 4]) -> Self::Vector<S>;
}

macro_rules! real {
    ($real:ident $vector:ident, $terms:literal; $splat:ident $total:ident $abs:ident $fused:ident $less:ident
     $select:ident; $($name:ident = $method:ident),*) => {
        impl Real for $real {
            type Vector<S: Simd> = S::$vector;
            const ROUNDER: f64 = 1.5 / $real::EPSILON as f64;
            const SERIES_TERMS: usize = $terms;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }
            #[inline(always)]
            fn total<S: Simd>(simd: S, a: S::$vector) -> Self {
                simd.$total(a)
            }
            #[inline(always)]
            fn magnitude<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$abs(a)
            }
            #[inline(always)]
            fn fused<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$fused(a, b, c)
            }
            #[inline(always)]
            fn if_less<S: Simd>(simd: S, [a, b, then, otherwise]: [S::$vector; 4]) -> S::$vector {
                simd.$select(simd.$less(a, b), then, otherwise)
            }
            $(#[inline(always)]
            fn $name<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$method(a, b)
            })*
        }
    };
}

real!(f32 f32s, 7; splat_f32s reduce_sum_f32s abs_f32s mul_add_e_f32s less_than_f32s select_f32s;
    plus = add_f32s, minus = sub_f32s, times = mul_f32s, over = div_f32s);
real!(f64 f64s, 12; splat_f64s reduce_sum_f64s abs_f64s mul_add_e_f64s less_than_f64s select_f64s;
    plus = add_f64s, minus = sub_f64s, times = mul_f64s, over = div_f64s);

/// One number for each point of a tile, aligned for the widest vectors.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Lanes<T>(pub [T; TILE]);

#[expect(unsafe_code)]
// SAFETY: it is an array of `Zeroable` numbers.
unsafe impl<T: Real> Zeroable for Lanes<T> {}

#[expect(unsafe_code)]
// SAFETY: it is an array of `Pod` numbers, and 32 of either `Real` fill a multiple of 64 bytes, so it has no padding.
unsafe impl<T: Real> Pod for Lanes<T> {}

impl<T: Real> Lanes<T> {
    /// `values`, and then `padding` in the lanes that are left.
    #[inline(always)]
    pub fn from_slice(values: &[f64], padding: f64) -> Self {
        let mut lanes = [T::narrow(padding); TILE];
        lanes.iter_mut().zip(values).for_each(|(lane, value)| *lane = T::narrow(*value));
        Self(lanes)
    }

    #[inline(always)]
    pub fn filled(value: T) -> Self {
        Self([value; TILE])
    }
}

/// The vectors that make up `lanes`.
#[inline(always)]
pub(super) fn vectors<T: Real, S: Simd>(lanes: &[Lanes<T>]) -> &[T::Vector<S>] {
    bytemuck::cast_slice(lanes)
}

#[inline(always)]
pub(super) fn vectors_mut<T: Real, S: Simd>(lanes: &mut [Lanes<T>]) -> &mut [T::Vector<S>] {
    bytemuck::cast_slice_mut(lanes)
}

/// A vector that knows its instruction set, so that it can have operators.
#[derive(Clone, Copy)]
pub(super) struct Pack<T: Real, S: Simd>(pub S, pub T::Vector<S>);

macro_rules! operators {
    ($($name:ident $method:ident $operation:ident),*) => {$(
        impl<T: Real, S: Simd> $name for Pack<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, T::$operation(self.0, self.1, other.1))
            }
        }
    )*};
}

operators!(Add add plus, Sub sub minus, Mul mul times, Div div over);

const INVERSE_FACTORIALS: [f64; 25] = {
    let mut table = [1.0; 25];
    let mut n = 1;
    while n < table.len() {
        table[n] = table[n - 1] / n as f64;
        n += 1;
    }
    table
};

impl<T: Real, S: Simd> Pack<T, S> {
    /// How many of these make up one [`Lanes`].
    pub const PER_TILE: usize = size_of::<Lanes<T>>() / size_of::<T::Vector<S>>();

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self(simd, Zeroable::zeroed())
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self(self.0, T::splat(self.0, T::narrow(value)))
    }

    /// `self * factor + term`, rounded once where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, T::fused(self.0, [self.1, factor.1, term.1]))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0, T::magnitude(self.0, self.1))
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(self.0, T::if_less(self.0, [self.1, other.1, then.1, otherwise.1]))
    }

    #[inline(always)]
    fn round(self) -> Self {
        self + self.constant(T::ROUNDER) - self.constant(T::ROUNDER)
    }

    /// `Σ selfᵏ / (first + stride·k)!`
    #[inline(always)]
    fn series(self, first: usize, stride: usize) -> Self {
        let mut sum = self.constant(INVERSE_FACTORIALS[first + stride * (T::SERIES_TERMS - 1)]);
        for k in (0..T::SERIES_TERMS - 1).rev() {
            sum = sum.mul_add(self, self.constant(INVERSE_FACTORIALS[first + stride * k]));
        }
        sum
    }

    /// Within a few units in the last place.
    #[inline(always)]
    pub fn tanh(self) -> Self {
        const DOUBLINGS: i32 = 7;
        let (zero, two, saturated) = (self.constant(0.0), self.constant(2.0), self.constant(19.0));
        // expm1(-2|x|) from a small fraction of its argument. It stays in (-1, 0], where doubling loses nothing.
        let small =
            saturated.if_less(self.abs(), saturated, self.abs()) * self.constant(-2.0 / f64::from(1 << DOUBLINGS));
        let mut expm1 = small * small.series(1, 1);
        for _ in 0..DOUBLINGS {
            expm1 = expm1 * (expm1 + two);
        }
        let negative = expm1 / (expm1 + two);
        self.if_less(zero, negative, zero - negative)
    }

    /// The remainder nearest zero after whole half turns, and the sign that those turns give a sine or cosine.
    #[inline(always)]
    fn half_turns(self) -> (Self, Self) {
        // The first two parts have so few bits that their multiples are exact.
        const PI_PARTS: [f64; 3] = [3.140625, 2029.0 / 2_097_152.0, 1.509_957_990_978_376_4e-7];
        let turns = (self * self.constant(std::f64::consts::FRAC_1_PI)).round();
        let mut remainder = self;
        for part in PI_PARTS {
            remainder = turns.mul_add(self.constant(-part), remainder);
        }
        let half = turns * self.constant(0.5);
        (remainder, (half - half.round()).abs().mul_add(self.constant(-4.0), self.constant(1.0)))
    }

    #[inline(always)]
    pub fn sin(self) -> Self {
        let (x, sign) = self.half_turns();
        sign * x * (self.constant(0.0) - x * x).series(1, 2)
    }

    #[inline(always)]
    pub fn cos(self) -> Self {
        let (x, sign) = self.half_turns();
        sign * (self.constant(0.0) - x * x).series(0, 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worst_error<T: Real<Vector<pulp::Scalar> = T>>(
        ours: fn(Pack<T, pulp::Scalar>) -> Pack<T, pulp::Scalar>,
        exact: fn(f64) -> f64,
    ) -> f64 {
        let arguments = (-40_000..40_000).map(|i| T::narrow(f64::from(i).powi(3) * 5e-12));
        arguments
            .map(|x| (ours(Pack(pulp::Scalar, x)).1.widen() - exact(x.widen())).abs())
            .max_by(f64::total_cmp)
            .unwrap()
    }

    #[test]
    fn activations_are_accurate_to_a_few_roundings() {
        let double = [
            worst_error::<f64>(Pack::tanh, f64::tanh),
            worst_error::<f64>(Pack::sin, f64::sin),
            worst_error::<f64>(Pack::cos, f64::cos),
        ];
        let single = [
            worst_error::<f32>(Pack::tanh, f64::tanh),
            worst_error::<f32>(Pack::sin, f64::sin),
            worst_error::<f32>(Pack::cos, f64::cos),
        ];
        assert!(double.iter().all(|error| *error < 3.0 * f64::EPSILON), "{double:?}");
        assert!(single.iter().all(|error| *error < 3.0 * f64::from(f32::EPSILON)), "{single:?}");
    }

    #[test]
    fn tanh_passes_nan_on() {
        assert!(Pack::<f64, _>(pulp::Scalar, f64::NAN).tanh().1.is_nan());
    }
}
