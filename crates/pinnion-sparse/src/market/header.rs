//! The banner: the first line, which says how the rest is laid out.

use std::fmt;

use num_complex::Complex64;

use super::lines::Line;
use crate::Result;

/// The three words of a banner that vary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// Whether entries carry their indices.
    pub layout: Layout,
    /// The kind of number.
    pub field: Field,
    /// Whether one triangle stands for both.
    pub symmetry: Symmetry,
}

/// Whether entries carry their indices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A row, a column and a value on each line.
    Coordinate,
    /// Every value, column by column.
    Array,
}

/// The kind of number in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// One number an entry.
    Real,
    /// One whole number an entry.
    Integer,
    /// No numbers: only where the entries are.
    Pattern,
    /// A real and an imaginary part.
    Complex,
}

/// How the entry (j, i) follows from (i, j).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Symmetry {
    /// It does not: both are listed.
    General,
    /// It is the same.
    Symmetric,
    /// It is the negative.
    Skew,
    /// It is the conjugate.
    Hermitian,
}

// The first name of each value is the standard one.
const LAYOUTS: &[(&str, Layout)] = &[("coordinate", Layout::Coordinate), ("array", Layout::Array)];
const FIELDS: &[(&str, Field)] = &[
    ("real", Field::Real),
    ("integer", Field::Integer),
    ("pattern", Field::Pattern),
    ("complex", Field::Complex),
    ("double", Field::Real),
    ("unsigned-integer", Field::Integer),
];
const SYMMETRIES: &[(&str, Symmetry)] = &[
    ("general", Symmetry::General),
    ("symmetric", Symmetry::Symmetric),
    ("skew-symmetric", Symmetry::Skew),
    ("hermitian", Symmetry::Hermitian),
];

impl Symmetry {
    pub(super) fn mirror(self, value: Complex64) -> Option<Complex64> {
        match self {
            Self::General => None,
            Self::Symmetric => Some(value),
            Self::Skew => Some(-value),
            Self::Hermitian => Some(value.conj()),
        }
    }

    /// The first row that a file lists in a column.
    pub(super) fn first_row(self, column: usize) -> usize {
        match self {
            Self::General => 0,
            Self::Symmetric | Self::Hermitian => column,
            Self::Skew => column + 1,
        }
    }

    pub(super) fn name(self) -> &'static str {
        name(SYMMETRIES, self)
    }
}

impl Header {
    /// Reads a banner, or returns nothing if the line is not one.
    pub(super) fn parse(mut line: Line<'_>) -> Result<Option<Self>> {
        let mut words = std::iter::from_fn(|| line.word()).map(|word| word.trim_start_matches('%'));
        if !words.find(|word| !word.is_empty()).is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket")) {
            return Ok(None);
        }
        keyword(&mut line, &[("matrix", ())])?;
        let layout = keyword(&mut line, LAYOUTS)?;
        let field = keyword(&mut line, FIELDS)?;
        if (layout, field) == (Layout::Array, Field::Pattern) {
            return Err(line.error("an array has no indices, so it cannot be a pattern; write `coordinate`"));
        }
        let symmetry = keyword(&mut line, SYMMETRIES)?;
        line.end("the banner")?;
        Ok(Some(Self { layout, field, symmetry }))
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (layout, field) = (name(LAYOUTS, self.layout), name(FIELDS, self.field));
        write!(f, "%%MatrixMarket matrix {layout} {field} {}", self.symmetry.name())
    }
}

fn name<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, named)| *named == value).map_or("", |&(name, _)| name)
}

fn keyword<T: Copy>(line: &mut Line<'_>, names: &[(&str, T)]) -> Result<T> {
    let word = line.word();
    let known = names.iter().find(|(name, _)| word.is_some_and(|word| word.eq_ignore_ascii_case(name)));
    known.map(|&(_, value)| value).ok_or_else(|| {
        let standard: Vec<_> = names.iter().take(4).map(|(name, _)| format!("`{name}`")).collect();
        line.expected(&standard.join(" or "), word)
    })
}
