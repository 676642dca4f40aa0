//! One row of cells, before they are read as names or numbers.

use std::ops::Range;

use crate::encoding::decode_narrow;

/// What stands between the cells of a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
    /// Nothing: the cells are those of a spreadsheet, and cannot slip into another column.
    Sheet {
        first_column: usize,
    },
}

impl Separator {
    pub(crate) const COMMA: Self = Self::Byte(b',');
    pub(crate) const SEMICOLON: Self = Self::Byte(b';');

    pub(crate) fn is_sheet(self) -> bool {
        matches!(self, Self::Sheet { .. })
    }

    /// What the user calls a column: its number or, in a sheet, its letters.
    pub(crate) fn column_label(self, index: usize) -> String {
        match self {
            Self::Sheet { first_column } => letters(first_column + index),
            _ => (index + 1).to_string(),
        }
    }
}

fn letters(index: usize) -> String {
    let mut label = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    label.push(char::from(b'A' + (index % 26) as u8));
    label
}

/// A row's cells, as ranges of its bytes. It is reused from row to row.
#[derive(Debug, Clone, Default)]
pub(crate) struct Row {
    pub(crate) line: usize,
    pub(crate) bytes: Vec<u8>,
    pub(crate) spans: Vec<Range<usize>>,
    /// Whether the row follows a comment sign, which is no part of its first cell.
    pub(crate) is_comment: bool,
    /// Whether the file ends in this row, without a line end.
    pub(crate) is_unterminated: bool,
}

impl Row {
    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    /// The number of cells up to the last one that is not empty.
    pub(crate) fn filled_len(&self) -> usize {
        self.spans.iter().rposition(|span| !span.is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell; past the row's end, an empty one.
    #[inline]
    pub(crate) fn cell(&self, index: usize) -> &[u8] {
        self.spans.get(index).map_or(&[], |span| &self.bytes[span.clone()])
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }

    pub(crate) fn texts(&self) -> Vec<String> {
        self.cells().map(|cell| decode_narrow(cell).trim().replace("\"\"", "\"")).collect()
    }
}
