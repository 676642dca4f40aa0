//! Values as bytes, exactly: numbers in eight little-endian bytes, lists after their lengths, fields in order.

use std::sync::Arc;

use pinnion_geometry::Points;

use crate::model::piece::Piece;
use crate::random::Seed;
use crate::sample::Sample;

pub(super) trait Wire: Sized {
    fn put(&self, bytes: &mut Vec<u8>);

    /// Absent if the bytes run out or make no sense.
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

/// Implements [`Wire`] for a struct. All fields must be named, and a change to them needs a new version of the state.
macro_rules! wire {
    ($name:ident: $($field:tt),+) => {
        impl $crate::train::wire::Wire for $name {
            fn put(&self, bytes: &mut Vec<u8>) {
                $($crate::train::wire::Wire::put(&self.$field, bytes);)+
            }

            #[allow(clippy::init_numbered_fields)]
            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::train::wire::Wire::take(bytes)?),+ })
            }
        }
    };
}
pub(super) use wire;

wire!(Seed: 0);
wire!(Points: coordinates, normals);
wire!(Sample: points, slots, points_per_row);

impl Wire for u64 {
    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.to_le_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
    }
}

impl Wire for usize {
    fn put(&self, bytes: &mut Vec<u8>) {
        (*self as u64).put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        u64::take(bytes)?.try_into().ok()
    }
}

impl Wire for f64 {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.to_bits().put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        u64::take(bytes).map(Self::from_bits)
    }
}

impl Wire for bool {
    fn put(&self, bytes: &mut Vec<u8>) {
        u64::from(*self).put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        u64::take(bytes).map(|number| number != 0)
    }
}

impl Wire for String {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.len().put(bytes);
        bytes.extend_from_slice(self.as_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let length = usize::take(bytes)?;
        Self::from_utf8(bytes.split_off(..length)?.to_vec()).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.len().put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..usize::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.is_some().put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        if bool::take(bytes)? { T::take(bytes).map(Some) } else { Some(None) }
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        T::put(self, bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        T::take(bytes).map(Self::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.0.put(bytes);
        self.1.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::take(bytes)?, B::take(bytes)?))
    }
}

impl Wire for Piece {
    fn put(&self, bytes: &mut Vec<u8>) {
        serde_json::to_string(self).unwrap_or_default().put(bytes);
        self.parameters.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let described = serde_json::from_str(&String::take(bytes)?).ok()?;
        Some(Self { parameters: Wire::take(bytes)?, ..described })
    }
}
