//! MATLAB's level 5 format, which `save -v6` and `save -v7` write.

use std::io::Read;

use flate2::bufread::ZlibDecoder;

use crate::array::{Array, ByteOrder, Fastest, Scalar};
use crate::error::Fault;
use crate::limits;

const HEADER_BYTES: usize = 128;
const MATRIX: u64 = 14;
const COMPRESSED: u64 = 15;
const COMPLEX_FLAG: u64 = 0x800;
const STRUCT_CLASS: u64 = 2;
const SPARSE_CLASS: u64 = 5;
const NUMERIC_CLASSES: std::ops::RangeInclusive<u64> = 6..=15;
/// Strings, tables and other objects, which have no shape before their name.
const OPAQUE_CLASS: u64 = 17;

/// The byte order, if `start` is the header of such a file.
pub(crate) fn byte_order(start: &[u8]) -> Option<ByteOrder> {
    match start.get(HEADER_BYTES - 4..HEADER_BYTES)? {
        b"\x00\x01IM" => Some(ByteOrder::Little),
        b"\x01\x00MI" => Some(ByteOrder::Big),
        _ => None,
    }
}

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<Array>, Fault> {
    let order = byte_order(bytes).ok_or_else(|| Fault::damaged("the header is not MATLAB's"))?;
    let mut file = Elements { rest: &bytes[HEADER_BYTES..], order };
    let mut arrays = Vec::new();
    let mut decompressed = 0;
    while !file.rest.is_empty() {
        let mut inflated = Vec::new();
        let (mut kind, mut content) = file.next()?;
        if kind == COMPRESSED {
            let mut decoder = ZlibDecoder::new(content);
            let mut tag = [0; 8];
            decoder.read_exact(&mut tag).map_err(Fault::damaged)?;
            let size = order.unsigned(&tag[4..]);
            decompressed += size;
            limits::check_packed(decompressed)?;
            // Reading past the padding is what verifies the checksum.
            decoder.take(size + 8).read_to_end(&mut inflated).map_err(Fault::damaged)?;
            (kind, content) = (order.unsigned(&tag[..4]), &inflated);
        }
        if kind != MATRIX {
            return Err(Fault::damaged("expected a variable"));
        }
        arrays.extend(variable(Elements { rest: content, order })?);
    }
    Ok(arrays)
}

/// One array, two for complex numbers, or none for MATLAB's own bookkeeping.
fn variable(mut parts: Elements<'_>) -> Result<Vec<Array>, Fault> {
    let flags = parts.order.unsigned(parts.next()?.1.get(..4).unwrap_or_default());
    let class = flags & 0xff;
    let shape = if class == OPAQUE_CLASS { Vec::new() } else { parts.numbers()? };
    let shape: Vec<_> = shape.into_iter().map(|length| length as usize).collect();
    let name = String::from_utf8_lossy(parts.next()?.1).into_owned();
    if name.is_empty() {
        return Ok(Vec::new());
    }
    if !NUMERIC_CLASSES.contains(&class) {
        let why = match class {
            STRUCT_CLASS => "is a struct; save its fields with `save(file, '-struct', name)`",
            SPARSE_CLASS => "is sparse; convert it with `full`",
            _ => "is not an array of numbers",
        };
        return Ok(vec![Array::unusable(name, why)]);
    }
    let values = parts.numbers()?;
    if flags & COMPLEX_FLAG != 0 {
        return Array::complex(&name, &shape, Fastest::First, [values, parts.numbers()?]);
    }
    Ok(vec![Array::new(name, &shape, Fastest::First, values)?])
}

/// A sequence of elements, each a type, a size and that many bytes.
struct Elements<'a> {
    rest: &'a [u8],
    order: ByteOrder,
}

impl<'a> Elements<'a> {
    fn next(&mut self) -> Result<(u64, &'a [u8]), Fault> {
        let short = || Fault::damaged("a variable ends early");
        let tag = self.rest.get(..8).ok_or_else(short)?;
        let first = self.order.unsigned(&tag[..4]);
        // An element of up to four bytes keeps its size in the upper half of its type.
        let (kind, start, size) = match first >> 16 {
            0 => (first, 8, self.order.unsigned(&tag[4..]) as usize),
            size => (first & 0xffff, 4, size as usize),
        };
        let content = self.rest[start..].get(..size).ok_or_else(short)?;
        let end = if kind == COMPRESSED { start + size } else { (start + size).next_multiple_of(8) };
        self.rest = self.rest.get(end..).unwrap_or_default();
        Ok((kind, content))
    }

    /// MATLAB stores numbers in the smallest type that holds them, whatever their class.
    fn numbers(&mut self) -> Result<Vec<f64>, Fault> {
        let (kind, content) = self.next()?;
        let scalar = match kind {
            1 => Scalar::Signed(1),
            2 => Scalar::Unsigned(1),
            3 => Scalar::Signed(2),
            4 => Scalar::Unsigned(2),
            5 => Scalar::Signed(4),
            6 => Scalar::Unsigned(4),
            7 => Scalar::Single,
            9 => Scalar::Double,
            12 => Scalar::Signed(8),
            13 => Scalar::Unsigned(8),
            _ => return Err(Fault::damaged("expected numbers")),
        };
        scalar.decode(content, self.order)
    }
}
