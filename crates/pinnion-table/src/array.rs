//! Named arrays, as `.mat` and `.npz` files hold them.

use crate::error::{Fault, excerpt};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// Up to eight bytes as an unsigned number.
    pub(crate) fn unsigned(self, bytes: &[u8]) -> u64 {
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        match self {
            Self::Little => bytes.iter().rev().fold(0, append),
            Self::Big => bytes.iter().fold(0, append),
        }
    }
}

/// How a number is stored. Integers give their size in bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scalar {
    Signed(usize),
    Unsigned(usize),
    Single,
    Double,
}

impl Scalar {
    pub(crate) fn decode(self, bytes: &[u8], order: ByteOrder) -> Result<Vec<f64>, Fault> {
        let size = match self {
            Self::Signed(size) | Self::Unsigned(size) => size,
            Self::Single => 4,
            Self::Double => 8,
        };
        limits::check_cells(bytes.len() / size, 1)?;
        let spare_bits = 64 - 8 * size;
        let value = |bits: u64| match self {
            Self::Signed(_) => ((bits << spare_bits).cast_signed() >> spare_bits) as f64,
            Self::Unsigned(_) => bits as f64,
            Self::Single => f64::from(f32::from_bits(bits as u32)),
            Self::Double => f64::from_bits(bits),
        };
        Ok(bytes.chunks_exact(size).map(|item| value(order.unsigned(item))).collect())
    }
}

/// Which index of an array runs fastest in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fastest {
    First,
    Last,
}

/// An array of real numbers, or a variable of another kind.
#[derive(Debug)]
pub(crate) struct Array {
    pub(crate) name: String,
    /// Without axes of length one, since MATLAB has no true vectors.
    pub(crate) shape: Vec<usize>,
    pub(crate) strides: Vec<usize>,
    pub(crate) values: Result<Vec<f64>, Fault>,
}

impl Array {
    pub(crate) fn new(name: String, shape: &[usize], fastest: Fastest, values: Vec<f64>) -> Result<Self, Fault> {
        if shape.iter().try_fold(1_usize, |size, &length| size.checked_mul(length)) != Some(values.len()) {
            return Err(Fault::damaged(format!("`{}` has another size than its shape says", excerpt(&name))));
        }
        if values.is_empty() {
            return Ok(Self::unusable(name, "is empty"));
        }
        let values = if values.iter().any(|value| value.is_infinite()) {
            Err(Fault::new(format!("`{}` holds an infinite value; use NaN for a missing one", excerpt(&name))))
        } else {
            Ok(values)
        };
        let shape: Vec<_> = shape.iter().copied().filter(|&length| length > 1).collect();
        let stride = |axis: usize| match fastest {
            Fastest::First => shape[..axis].iter().product(),
            Fastest::Last => shape[axis + 1..].iter().product(),
        };
        Ok(Self { name, strides: (0..shape.len()).map(stride).collect(), shape, values })
    }

    /// The arrays `name.re` and `name.im`.
    pub(crate) fn complex(
        name: &str,
        shape: &[usize],
        fastest: Fastest,
        parts: [Vec<f64>; 2],
    ) -> Result<Vec<Self>, Fault> {
        let part = |(suffix, values)| Self::new(format!("{name}.{suffix}"), shape, fastest, values);
        ["re", "im"].into_iter().zip(parts).map(part).collect()
    }

    /// A variable that is an error only when it is asked for.
    pub(crate) fn unusable(name: String, why: &str) -> Self {
        let values = Err(Fault::new(format!("`{}` {why}", excerpt(&name))));
        Self { name, shape: Vec::new(), strides: Vec::new(), values }
    }

    pub(crate) fn size(&self) -> usize {
        self.shape.iter().product()
    }
}
