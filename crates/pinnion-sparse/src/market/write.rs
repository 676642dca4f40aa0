//! Writes matrices and dense columns. Every number reads back with the same bits.

use std::io::{BufWriter, Write};

use num_complex::Complex64;

use super::header::{Field, Header, Layout, Symmetry};
use crate::{Csr, Error, Result, Scalar};

/// Writes every stored entry: `coordinate`, `real` or `complex`, `general`.
pub fn write<T: Scalar>(out: impl Write, a: &Csr<T>) -> Result<()> {
    write_as(out, a, general::<T>(Layout::Coordinate))
}

/// Writes in the form that `header` names. A matrix that the form cannot hold is refused before anything is written.
pub fn write_as<T: Scalar>(out: impl Write, a: &Csr<T>, header: Header) -> Result<()> {
    let Header { layout, field, symmetry } = header;
    let value_at = |row, column| a.position(row, column).map_or(Complex64::ZERO, |k| a.values()[k].to_complex());
    if symmetry != Symmetry::General && a.rows() != a.columns() {
        return Err(Error::NotSquare { rows: a.rows(), columns: a.columns() });
    }
    if (layout, field) == (Layout::Array, Field::Pattern) {
        return Err(Error::BadOption("an array has no indices, so it cannot be a pattern".into()));
    }
    for (row, column, value) in a.triplets().map(|(row, column, value)| (row, column, value.to_complex())) {
        if !value.is_finite() {
            return Err(Error::NotFinite { row, column });
        }
        let fits = match field {
            Field::Real => value.im == 0.0,
            Field::Integer => value.im == 0.0 && value.re.fract() == 0.0,
            Field::Pattern | Field::Complex => true,
        };
        if !fits || symmetry.mirror(value).is_some_and(|mirror| mirror != value_at(column, row)) {
            let (row, column) = (row + 1, column + 1);
            return Err(Error::BadOption(format!(
                "row {row}, column {column} (counting from 1) does not fit `{header}`"
            )));
        }
    }

    let mut out = BufWriter::new(out);
    write!(out, "{header}\n{} {}", a.rows(), a.columns())?;
    match layout {
        Layout::Coordinate => {
            let listed = || a.triplets().filter(|&(row, column, _)| row >= symmetry.first_row(column));
            writeln!(out, " {}", listed().count())?;
            for (row, column, value) in listed() {
                let gap = if field == Field::Pattern { "" } else { " " };
                write!(out, "{} {}{gap}", row + 1, column + 1)?;
                write_value(&mut out, field, value.to_complex())?;
            }
        }
        Layout::Array => {
            writeln!(out)?;
            for column in 0..a.columns() {
                for row in symmetry.first_row(column)..a.rows() {
                    write_value(&mut out, field, value_at(row, column))?;
                }
            }
        }
    }
    Ok(out.flush()?)
}

/// Writes columns of length `rows`, which lie one after another, as an `array`: solutions, or right-hand sides.
pub fn write_columns<T: Scalar>(out: impl Write, rows: usize, values: &[T]) -> Result<()> {
    let columns = values.len().checked_div(rows).unwrap_or(0);
    Error::check_length("the array of columns", rows * columns, values.len())?;
    if let Some(k) = values.iter().position(|value| !value.to_complex().is_finite()) {
        return Err(Error::NotFinite { row: k % rows, column: k / rows });
    }
    let header = general::<T>(Layout::Array);
    let mut out = BufWriter::new(out);
    writeln!(out, "{header}\n{rows} {columns}")?;
    for value in values {
        write_value(&mut out, header.field, value.to_complex())?;
    }
    Ok(out.flush()?)
}

fn general<T: Scalar>(layout: Layout) -> Header {
    Header { layout, field: if T::PARTS == 1 { Field::Real } else { Field::Complex }, symmetry: Symmetry::General }
}

fn write_value(out: &mut dyn Write, field: Field, value: Complex64) -> std::io::Result<()> {
    match field {
        Field::Pattern => writeln!(out),
        Field::Integer => writeln!(out, "{}", value.re),
        Field::Real => writeln!(out, "{:?}", value.re),
        Field::Complex => writeln!(out, "{:?} {:?}", value.re, value.im),
    }
}
