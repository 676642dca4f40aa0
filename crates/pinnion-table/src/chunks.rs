//! Opens a file in whichever format it has, and reads it whole or piece by piece.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::delimited::{Delimited, Source};
use crate::error::{Fault, TableError};
use crate::header::Header;
use crate::packed::Packed;
use crate::table::Table;
use crate::{comsol, limits};

impl Table {
    /// Reads a whole file. Its content gives the format.
    ///
    /// # Errors
    /// The file cannot be read, holds no table, has rows that do not fit its header, or is past a limit.
    pub fn read(path: &Path) -> Result<Self, TableError> {
        let name = path.display().to_string();
        Reader::open(path, &name).and_then(|mut reader| reader.read(usize::MAX)).map_err(|fault| fault.in_file(&name))
    }

    /// Reads a file's content, like [`Table::read`]. Messages call it `name`.
    ///
    /// # Errors
    /// As for [`Table::read`].
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, TableError> {
        let reader = Reader::new(name, Box::new(bytes), bytes.len() as u64);
        reader.and_then(|mut reader| reader.read(usize::MAX)).map_err(|fault| fault.in_file(name))
    }
}

/// Hands out the rows of a file in any format.
struct Reader<'a> {
    /// The text that is still to be read. Other formats are in `ready` from the start.
    text: Option<Delimited<'a>>,
    ready: Table,
    /// How many rows of `ready` were handed out.
    taken: usize,
}

impl Reader<'static> {
    fn open(path: &Path, name: &str) -> Result<Self, Fault> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        Self::new(name, Box::new(file), size)
    }
}

impl<'a> Reader<'a> {
    /// `size` is zero for a pipe.
    fn new(name: &str, mut source: Source<'a>, size: u64) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        source.by_ref().take(1024).read_to_end(&mut bytes)?;
        let Some(format) = Packed::recognise(name, &bytes)? else {
            let mut text = Delimited::open(name, bytes, source)?;
            return Ok(Self { ready: comsol::unroll(text.read(0)?)?, text: Some(text), taken: 0 });
        };
        limits::check_packed(size)?;
        source.take(limits::PACKED_BYTES).read_to_end(&mut bytes)?;
        limits::check_packed(bytes.len() as u64)?;
        Ok(Self { text: None, ready: comsol::unroll(format.read(name, &bytes)?)?, taken: 0 })
    }

    /// Up to `rows` further rows; none at the end.
    fn read(&mut self, rows: usize) -> Result<Table, Fault> {
        if let Some(text) = self.text.as_mut().filter(|_| self.taken == self.ready.rows()) {
            (self.ready, self.taken) = (comsol::unroll(text.read(rows)?)?, 0);
        }
        if self.taken == 0 && self.ready.rows() <= rows {
            let nothing = self.ready.slice(0..0);
            return Ok(std::mem::replace(&mut self.ready, nothing));
        }
        let start = self.taken;
        self.taken += rows.min(self.ready.rows() - start);
        Ok(self.ready.slice(start..self.taken))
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
        let reader = Reader::open(path, &name).map_err(|fault| fault.in_file(&name))?;
        Ok(Self { header: reader.ready.header.clone(), reader: Some(reader), rows_per_chunk: rows_per_chunk.max(1) })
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
