//! A table in memory.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Fault, TableError};
use crate::header::Header;

/// Columns of numbers, all of one length.
#[derive(Debug, Clone)]
pub struct Table {
    pub(crate) header: Arc<Header>,
    pub(crate) columns: Vec<Column>,
    pub(crate) lines: Lines,
}

/// A column's numbers, or the first cell that is not one.
pub(crate) type Column = Result<Vec<f64>, Fault>;

impl Table {
    /// The names of the columns.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The number of rows, without titles, header, comments and blank rows.
    pub fn rows(&self) -> usize {
        self.lines.rows
    }

    /// A column's values. A gap (an empty cell, `NaN`, `NA`, `#N/A`) is NaN; every other value is finite.
    ///
    /// # Errors
    /// The column holds something other than numbers and gaps, or there is no such column.
    pub fn column(&self, index: usize) -> Result<&[f64], TableError> {
        let fault = match self.columns.get(index) {
            Some(Ok(values)) => return Ok(values),
            Some(Err(fault)) => fault.clone(),
            None => Fault::new(format!("there is no column {}: the table has {}", index + 1, self.columns.len())),
        };
        Err(fault.in_file(&self.header.file))
    }

    /// The line of a text file or the row of a sheet, counted from 1, that holds `row`, counted from 0.
    ///
    /// Array files have no lines: there it is the row's number in the unrolled table.
    pub fn line_of(&self, row: usize) -> usize {
        self.lines.of(row)
    }

    pub(crate) fn new(header: Header, columns: Vec<Column>, lines: Lines) -> Self {
        Self { header: Arc::new(header), columns, lines }
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let cut = |column: &Column| column.as_ref().map(|values| values[rows.clone()].to_vec()).map_err(Fault::clone);
        let columns = self.columns.iter().map(cut).collect();
        Self { header: self.header.clone(), columns, lines: rows.map(|row| self.line_of(row)).collect() }
    }
}

/// The line of each row, stored as runs of consecutive lines.
#[derive(Debug, Clone, Default)]
pub(crate) struct Lines {
    /// The first row of each run, and its line.
    runs: Vec<(usize, usize)>,
    rows: usize,
}

impl Lines {
    pub(crate) fn push(&mut self, line: usize) {
        if self.runs.last().is_none_or(|&(row, first)| first + (self.rows - row) != line) {
            self.runs.push((self.rows, line));
        }
        self.rows += 1;
    }

    fn of(&self, row: usize) -> usize {
        let started = &self.runs[..self.runs.partition_point(|&(first, _)| first <= row)];
        started.last().map_or(row + 1, |&(first, line)| line + (row - first))
    }
}

impl FromIterator<usize> for Lines {
    fn from_iter<I: IntoIterator<Item = usize>>(iter: I) -> Self {
        let mut lines = Self::default();
        iter.into_iter().for_each(|line| lines.push(line));
        lines
    }
}
