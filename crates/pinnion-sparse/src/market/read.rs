//! Reads matrices and right-hand sides. Memory grows with the entries that are there, never with a header's claim.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use num_complex::Complex64;
use rustc_hash::FxHashSet;

use super::Matrix;
use super::header::{Field, Header, Layout, Symmetry};
use super::lines::{Line, Lines};
use crate::csr::MAX_COUNT;
use crate::{Csr, Error, Result};

/// How many more rows or columns than entries a file may claim. Each of them is empty, and still takes memory.
const MAX_EMPTY: usize = 1 << 16;
/// The most numbers in right-hand sides that a file does not spell out.
const MAX_IMPLIED: usize = 1 << 27;

/// Reads a Matrix Market file, compressed with gzip or not.
pub fn read(path: impl AsRef<Path>) -> Result<Matrix> {
    with_file(path.as_ref(), read_matrix)
}

/// Reads Matrix Market text, compressed with gzip or not.
pub fn read_from(mut source: impl Read) -> Result<Matrix> {
    read_matrix(&mut Lines::new(&mut source)?)
}

/// Reads right-hand sides for a matrix with `rows` rows, one after another, and says whether they are complex.
///
/// Without a banner, the file is a list with a number on each line. Only for a complex matrix may a line be `re,im`:
/// otherwise `1,5` is more likely a decimal comma.
pub(crate) fn read_right_hand_sides(path: &Path, rows: usize, complex: bool) -> Result<(Vec<Complex64>, bool)> {
    with_file(path, |lines| {
        let Some(header) = find_banner(lines)? else { return Ok((read_list(lines, rows, complex)?, complex)) };
        let size = Size::read(lines, header)?;
        // One row of the right length can only be meant as a column.
        let transposed = (size.rows, size.columns) == (1, rows);
        if (size.rows != rows && !transposed) || size.columns == 0 {
            let shape = format!("{} × {}", size.rows, size.columns);
            return Err(size.error(format!("the right-hand side is {shape}, but the matrix has {rows} rows")));
        }
        let entries = read_entries(lines, header, &size)?;
        let len = size.rows.saturating_mul(size.columns);
        if size.columns > entries.len() + MAX_EMPTY || len > entries.len() + MAX_IMPLIED.max(rows) {
            return Err(size.error(format!("the header claims {} right-hand sides, nearly all zero", size.columns)));
        }
        let mut b = vec![Complex64::ZERO; len];
        entries.iter().for_each(|entry| b[entry.column * size.rows + entry.row] += entry.value);
        Ok((b, header.field == Field::Complex))
    })
}

fn with_file<T>(path: &Path, read: impl FnOnce(&mut Lines<'_>) -> Result<T>) -> Result<T> {
    let outcome = File::open(path).map_err(Error::from).and_then(|mut file| read(&mut Lines::new(&mut file)?));
    outcome.map_err(|error| error.in_file(path))
}

fn read_matrix(lines: &mut Lines<'_>) -> Result<Matrix> {
    let header = find_banner(lines)?.ok_or_else(|| {
        let example = "`%%MatrixMarket matrix coordinate real general`";
        lines.line().error(format!("this is not a Matrix Market file: it must begin with a banner such as {example}"))
    })?;
    let size = Size::read(lines, header)?;
    let entries = read_entries(lines, header, &size)?;
    let Size { rows, columns, .. } = size;
    if rows.max(columns) > entries.len() + MAX_EMPTY {
        let claim = format!("the header claims a {rows} × {columns} matrix with only {} entries", entries.len());
        return Err(size.error(format!("{claim}, so it has empty rows or columns and is singular")));
    }
    let triplets = entries.into_iter().map(|entry| (entry.row, entry.column, entry.value));
    Ok(match header.field {
        Field::Complex => Matrix::Complex(Csr::from_triplets(rows, columns, triplets)?),
        _ => Matrix::Real(Csr::from_triplets(rows, columns, triplets.map(|(i, j, value)| (i, j, value.re)))?),
    })
}

/// Stops at the banner, or at the first line of data if none comes before it.
fn find_banner(lines: &mut Lines<'_>) -> Result<Option<Header>> {
    while lines.advance()? {
        let header = Header::parse(lines.line())?;
        if header.is_some() || !lines.is_comment() {
            return Ok(header);
        }
    }
    Ok(None)
}

fn read_list(lines: &mut Lines<'_>, rows: usize, complex: bool) -> Result<Vec<Complex64>> {
    let mut b = Vec::new();
    let mut more = !lines.line().is_spent();
    while more {
        let mut line = lines.line().split_at_commas(complex);
        let re = line.value("a number")?;
        let im = if complex && !line.is_spent() { line.value("the imaginary part")? } else { 0.0 };
        line.end("the line: a list has one value on each")?;
        b.push(Complex64::new(re, im));
        more = lines.advance_to_data()?;
    }
    if b.len() != rows {
        let message = format!("the right-hand side has {} values, but the matrix has {rows} rows", b.len());
        return Err(lines.line().error(message));
    }
    Ok(b)
}

/// The line after the banner.
struct Size {
    rows: usize,
    columns: usize,
    /// The number of lines that follow.
    listed: usize,
    line: usize,
}

impl Size {
    fn read(lines: &mut Lines<'_>, header: Header) -> Result<Self> {
        if !lines.advance_to_data()? {
            return Err(lines.line().error("the file ends before the line that gives the matrix's size"));
        }
        let mut line = lines.line();
        let (rows, columns) = (line.count("the number of rows")?, line.count("the number of columns")?);
        if rows.max(columns) > MAX_COUNT {
            return Err(line.error(format!("the matrix is too large: the limit is {MAX_COUNT} rows and columns")));
        }
        if header.symmetry != Symmetry::General && rows != columns {
            let kind = header.symmetry.name();
            return Err(line.error(format!("a {kind} matrix must be square, but this one is {rows} × {columns}")));
        }
        let listed = match (header.layout, header.symmetry) {
            (Layout::Coordinate, _) => line.count("the number of entries")?,
            (Layout::Array, Symmetry::General) => rows.saturating_mul(columns),
            (Layout::Array, Symmetry::Skew) => rows.saturating_mul(rows.saturating_sub(1)) / 2,
            (Layout::Array, _) => rows.saturating_mul(rows + 1) / 2,
        };
        line.end("the size line")?;
        Ok(Self { rows, columns, listed, line: line.number })
    }

    fn error(&self, message: String) -> Error {
        Error::Format { path: None, line: self.line, column: 1, message }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    row: usize,
    column: usize,
    value: Complex64,
    line: usize,
}

/// Every entry of the matrix, with those that symmetry implies.
fn read_entries(lines: &mut Lines<'_>, header: Header, size: &Size) -> Result<Vec<Entry>> {
    let Header { layout, field, symmetry } = header;
    let mut array_places =
        (0..size.columns).flat_map(|column| (symmetry.first_row(column)..size.rows).map(move |row| (row, column)));
    let mut entries = Vec::new();
    while lines.advance_to_data()? {
        let mut line = lines.line();
        if entries.len() == size.listed {
            let message = format!("line {} promises {} entries, but there are more", size.line, size.listed);
            return Err(line.error(message));
        }
        let (row, column) = match layout {
            Layout::Coordinate => (line.index("the row", size.rows)?, line.index("the column", size.columns)?),
            Layout::Array => array_places.next().unwrap_or_default(),
        };
        let value = read_value(&mut line, field)?;
        if row == column && symmetry.mirror(value).is_some_and(|mirror| mirror != value) {
            let must_be = if symmetry == Symmetry::Skew { "zero" } else { "real" };
            return Err(line.error(format!("the diagonal of a {} matrix must be {must_be}", symmetry.name())));
        }
        line.end("the entry, going by the banner")?;
        entries.push(Entry { row, column, value, line: line.number });
    }
    if entries.len() < size.listed {
        let (found, Size { line, listed, .. }) = (entries.len(), size);
        return Err(lines
            .line()
            .error(format!("the file ends after {found} entries, but line {line} promises {listed}")));
    }

    if symmetry != Symmetry::General {
        refuse_both_triangles(&entries, symmetry)?;
    }
    for k in 0..entries.len() {
        let entry = entries[k];
        let mirror = symmetry.mirror(entry.value).filter(|_| entry.row != entry.column);
        entries.extend(mirror.map(|value| Entry { row: entry.column, column: entry.row, value, ..entry }));
    }
    Ok(entries)
}

fn read_value(line: &mut Line<'_>, field: Field) -> Result<Complex64> {
    Ok(match field {
        Field::Pattern => Complex64::ONE,
        Field::Real | Field::Integer => line.value("a value")?.into(),
        Field::Complex => Complex64::new(line.value("the real part")?, line.value("the imaginary part")?),
    })
}

/// Either triangle may stand for both, but an entry that is listed along with its mirror would silently double.
fn refuse_both_triangles(entries: &[Entry], symmetry: Symmetry) -> Result<()> {
    let upper: FxHashSet<_> = entries.iter().filter(|e| e.row < e.column).map(|e| (e.column, e.row)).collect();
    let Some(entry) = entries.iter().find(|entry| upper.contains(&(entry.row, entry.column))) else { return Ok(()) };
    let (row, column, kind) = (entry.row + 1, entry.column + 1, symmetry.name());
    let message = format!(
        "both ({row}, {column}) and ({column}, {row}) are listed, but a {kind} file holds one triangle; \
         remove one, or write `general` in the banner"
    );
    Err(Error::Format { path: None, line: entry.line, column: 1, message })
}
