//! NumPy's `.npy` format, which is also that of each entry of an `.npz` file.

use crate::array::{Array, ByteOrder, Fastest, Scalar};
use crate::error::{Fault, excerpt};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// One array, or two for complex numbers.
pub(crate) fn read(name: &str, bytes: &[u8]) -> Result<Vec<Array>, Fault> {
    let damaged = || Fault::damaged(format!("the header of `{}` is not NumPy's", excerpt(name)));
    let (header, data) = split_header(bytes).ok_or_else(damaged)?;
    let shape = shape(header).ok_or_else(damaged)?;
    let is_fortran = value_of(header, "fortran_order").ok_or_else(damaged)?.starts_with("True");
    let fastest = if is_fortran { Fastest::First } else { Fastest::Last };
    let Some((order, scalar, is_complex)) = number_type(header) else {
        return Ok(vec![Array::unusable(name.to_owned(), "is not an array of numbers; save it as float64")]);
    };
    let values = scalar.decode(data, order)?;
    if is_complex {
        let part = |offset| values.iter().copied().skip(offset).step_by(2).collect();
        return Array::complex(name, &shape, fastest, [part(0), part(1)]);
    }
    Ok(vec![Array::new(name.to_owned(), &shape, fastest, values)?])
}

/// The header, a Python dictionary, and the data after it.
fn split_header(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (version, rest) = bytes.strip_prefix(MAGIC)?.split_at_checked(2)?;
    let (length, rest) = rest.split_at_checked(if version[0] == 1 { 2 } else { 4 })?;
    let (header, data) = rest.split_at_checked(ByteOrder::Little.unsigned(length) as usize)?;
    Some((std::str::from_utf8(header).ok()?, data))
}

/// The header from the value of `key` onwards.
fn value_of<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.rsplit_once(&format!("'{key}':"))?.1.trim_start())
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let (lengths, _) = value_of(header, "shape")?.strip_prefix('(')?.split_once(')')?;
    // Python 2 wrote `256L`.
    lengths.split([',', ' ', 'L']).filter(|length| !length.is_empty()).map(|length| length.parse().ok()).collect()
}

/// The byte order, the type of each part, and whether the numbers are complex.
fn number_type(header: &str) -> Option<(ByteOrder, Scalar, bool)> {
    let (descriptor, _) = value_of(header, "descr")?.strip_prefix('\'')?.split_once('\'')?;
    let (order, code) = descriptor.split_at_checked(1)?;
    let scalar = match code {
        "f4" | "c8" => Scalar::Single,
        "f8" | "c16" => Scalar::Double,
        "i1" | "i2" | "i4" | "i8" => Scalar::Signed(code[1..].parse().ok()?),
        "b1" | "u1" | "u2" | "u4" | "u8" => Scalar::Unsigned(code[1..].parse().ok()?),
        _ => return None,
    };
    Some((if order == ">" { ByteOrder::Big } else { ByteOrder::Little }, scalar, code.starts_with('c')))
}
