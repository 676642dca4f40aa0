//! From bytes to text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark, and anything else as Windows-1252.
///
/// The mark is removed. Line ends are left as they are.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    match unicode_encoding(bytes) {
        Some(encoding) => encoding.decode_with_bom_removal(bytes).0,
        None => decode_narrow(bytes),
    }
}

/// Decodes UTF-8 or, failing that, Windows-1252.
pub(crate) fn decode_narrow(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8
        .decode_without_bom_handling_and_without_replacement(bytes)
        .unwrap_or_else(|| WINDOWS_1252.decode_without_bom_handling(bytes).0)
}

/// The encoding that the start of a file shows, by a byte-order mark or by the zero bytes of ASCII in UTF-16.
pub(crate) fn unicode_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Some(encoding);
    }
    let start = &bytes[..bytes.len().min(1024)];
    let ascii_at = |side: usize| start.chunks_exact(2).filter(|unit| unit[side] != 0 && unit[1 - side] == 0).count();
    [UTF_16LE, UTF_16BE].into_iter().enumerate().find(|&(side, _)| 4 * ascii_at(side) > start.len()).map(|(_, e)| e)
}
