//! Opens a file in whichever format it has, and reads it whole or piece by piece.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::delimited::{Delimited, Source};
use crate::error::{Fault, TableError};
use crate::header::Header;
use crate::table::Table;

impl Table {
    /// Reads a whole file. Its content gives the format.
    ///
    /// # Errors
    /// The file cannot be read, holds no table, has rows that do not fit its header, or is past a limit.
    pub fn read(path: &Path) -> Result<Self, TableError> {
        let name = path.display().to_string();
        let read = || Reader::open(&name, Box::new(File::open(path)?))?.read(usize::MAX);
        read().map_err(|fault| fault.in_file(&name))
    }

    /// Reads a file's content, like [`Table::read`]. Messages call it `name`.
    ///
    /// # Errors
    /// As for [`Table::read`].
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, TableError> {
        let read = || Reader::open(name, Box::new(bytes))?.read(usize::MAX);
        read().map_err(|fault| fault.in_file(name))
    }
}

enum Reader<'a> {
    Text(Box<Delimited<'a>>),
}

impl<'a> Reader<'a> {
    fn open(name: &str, mut source: Source<'a>) -> Result<Self, Fault> {
        let mut start = Vec::new();
        source.by_ref().take(1024).read_to_end(&mut start)?;
        Ok(Self::Text(Box::new(Delimited::open(name, start, source)?)))
    }

    /// Up to `rows` further rows; none at the end.
    fn read(&mut self, rows: usize) -> Result<Table, Fault> {
        match self {
            Self::Text(text) => text.read(rows),
        }
    }
}

/// A table in pieces. Delimited text is streamed, from a pipe too; other formats are read whole first.
///
/// No piece is empty, and the iteration ends after an error.
pub struct Chunks {
    header: Arc<Header>,
    reader: Option<Reader<'static>>,
    rows_per_chunk: usize,
}

impl Chunks {
    /// Opens a file and reads its header.
    ///
    /// # Errors
    /// The file cannot be read or holds no table.
    pub fn open(path: &Path, rows_per_chunk: usize) -> Result<Self, TableError> {
        let name = path.display().to_string();
        let open = || -> Result<Self, Fault> {
            let mut reader = Reader::open(&name, Box::new(File::open(path)?))?;
            Ok(Self { header: reader.read(0)?.header, reader: Some(reader), rows_per_chunk: rows_per_chunk.max(1) })
        };
        open().map_err(|fault| fault.in_file(&name))
    }

    /// The names of the columns, which every piece shares.
    pub fn header(&self) -> &Header {
        &self.header
    }
}

impl Iterator for Chunks {
    type Item = Result<Table, TableError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = self.reader.take()?;
        match reader.read(self.rows_per_chunk) {
            Ok(table) if table.rows() == 0 => None,
            Ok(table) => {
                self.reader = Some(reader);
                Some(Ok(table))
            }
            Err(fault) => Some(Err(fault.in_file(&self.header.file))),
        }
    }
}

impl fmt::Debug for Chunks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunks").field("header", &self.header).finish_non_exhaustive()
    }
}
