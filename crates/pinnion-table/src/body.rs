//! Gathers rows of cells into columns of numbers, and refuses rows that do not fit.

use std::sync::Arc;

use crate::encoding::decode_narrow;
use crate::error::{Fault, excerpt};
use crate::header::Header;
use crate::layout::Layout;
use crate::limits;
use crate::number::{Cell, starts_like_number};
use crate::row::{Row, Separator};
use crate::table::{Lines, Table};

const SUMMARY_LABELS: [&str; 8] = ["total", "totals", "grand total", "subtotal", "sum", "mean", "average", "summe"];
/// After this many rows whose last cells are equally long, a shorter one at the end of the file was cut off.
const EVEN_ROWS: usize = 20;

/// The rows below the header.
pub(crate) struct Body {
    layout: Layout,
    table: Table,
    /// A total or a note, which is ignored if no values follow it.
    footer: Option<Fault>,
    /// The unsigned length of the last cell in the rows so far, and their number; `None` once the lengths differ.
    even_ending: Option<(usize, usize)>,
}

impl Body {
    pub(crate) fn new(file: &str, layout: Layout) -> Self {
        let header = Header { file: file.to_owned(), names: layout.names.clone(), line: layout.header_line };
        Self { layout, table: empty_table(Arc::new(header)), footer: None, even_ending: Some((0, 0)) }
    }

    /// The rows gathered so far.
    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    /// Hands out the rows gathered so far.
    pub(crate) fn take(&mut self) -> Table {
        let empty = empty_table(self.table.header.clone());
        std::mem::replace(&mut self.table, empty)
    }

    /// Takes any row of the file, in order.
    pub(crate) fn push(&mut self, row: &Row) -> Result<(), Fault> {
        if row.is_comment || row.line < self.layout.first_line {
            return Ok(());
        }
        if let Some(fault) = self.as_footer(row) {
            self.footer.get_or_insert(fault.at(row.line));
            return Ok(());
        }
        if let Some(fault) = self.footer.take() {
            return Err(fault);
        }
        if !self.layout.separator.is_sheet() {
            self.check_width(row).and_then(|()| self.check_ending(row)).map_err(|fault| fault.at(row.line))?;
        }
        limits::check_cells(self.table.rows() + 1, self.table.columns.len())?;
        for (index, (column, notation)) in self.table.columns.iter_mut().zip(&mut self.layout.notations).enumerate() {
            let Ok(values) = column else { continue };
            match notation.parse(row.cell(index)) {
                Ok(value) => values.push(value),
                Err(fault) => {
                    let label = self.layout.separator.column_label(index);
                    let is_text = self.layout.numeric.get(index) != Some(&true) && values.iter().all(|x| x.is_nan());
                    *column = Err(fault.at(row.line).in_column(label, &self.layout.names[index]).among_text(is_text));
                }
            }
        }
        self.table.lines.push(row.line);
        Ok(())
    }

    /// If `row` is a total or a note, the error to give should values follow it.
    fn as_footer(&self, row: &Row) -> Option<Fault> {
        let (index, label) = row.cells().enumerate().find(|(_, cell)| !cell.is_empty())?;
        if starts_like_number(label) || self.layout.names.len() == 1 {
            return None;
        }
        let word = label.strip_suffix(b":").unwrap_or(label);
        let is_summary = SUMMARY_LABELS.iter().any(|summary| summary.as_bytes().eq_ignore_ascii_case(word));
        // In a column of labels, a lone word may be a row of gaps, or one that was cut off.
        let is_note = || {
            (self.layout.numeric.get(index) == Some(&true)
                || (row.len() == 1 && !row.is_unterminated && !self.layout.separator.is_sheet()))
                && Cell::read(label) == Cell::Text
                && (row.filled_len() == 1 || self.layout.separator == Separator::Blanks)
                && !row.cells().any(|cell| Cell::read(cell).is_number())
        };
        (is_summary || is_note()).then(|| {
            let label = excerpt(&decode_narrow(label));
            Fault::new(format!(
                "the row that begins `{label}` stands among the values; delete it, or put `#` before it"
            ))
        })
    }

    fn check_width(&self, row: &Row) -> Result<(), Fault> {
        let (cells, width) = (row.len(), self.layout.names.len());
        let commas = self.layout.separator == Separator::COMMA;
        // A stray comma inside a number shifts the cells after it, which an empty last cell would hide.
        let is_padded = || cells > width && row.filled_len() <= width && !(commas && cells > self.layout.padded_width);
        if cells == width || is_padded() {
            return Ok(());
        }
        let expected = match self.layout.header_line {
            Some(line) => format!("the header on line {line} has {width}"),
            None => format!("the other rows have {width}"),
        };
        let advice = match self.layout.separator {
            _ if cells < width && row.is_unterminated => "the file seems to be cut off",
            Separator::Blanks if cells < width => "write NaN for a missing value",
            _ if cells < width => "a missing value still needs its separator",
            _ if commas => "a decimal comma or a thousands separator splits a number in two, unless it is quoted",
            _ => "every column needs a name, and text that holds the separator needs quotes",
        };
        let plural = if cells == 1 { "" } else { "s" };
        Err(Fault::new(format!("the row has {cells} cell{plural}, but {expected}; {advice}")))
    }

    /// Catches a file that was cut off inside its last cell, where the rows above make that plain.
    fn check_ending(&mut self, row: &Row) -> Result<(), Fault> {
        let last = self.layout.names.len() - 1;
        let cell = row.cell(last);
        let length = cell.strip_prefix(b"-").unwrap_or(cell).len();
        let Some((usual, rows)) = self.even_ending else { return Ok(()) };
        if row.is_unterminated && rows >= EVEN_ROWS && length < usual && self.table.columns[last].is_ok() {
            let cause = "the file seems to be cut off in this cell; if the row is whole, end it with a line break";
            return Err(Fault::new(cause).in_column(last + 1, &self.layout.names[last]));
        }
        self.even_ending = (rows == 0 || length == usual).then_some((length, rows + 1));
        Ok(())
    }
}

fn empty_table(header: Arc<Header>) -> Table {
    Table { columns: vec![Ok(Vec::new()); header.names.len()], header, lines: Lines::default() }
}
