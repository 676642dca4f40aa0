//! A file that appears whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Error, Result};

pub(super) struct Draft<'a> {
    path: &'a Path,
    pub file: NamedTempFile,
}

impl<'a> Draft<'a> {
    pub fn of(path: &'a Path) -> Result<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let refuse = |cause: &dyn std::fmt::Display| Error::input(format!("cannot write {}: {cause}", path.display()));
        if path.is_dir() {
            return Err(refuse(&"it is a folder"));
        }
        if !folder.is_dir() {
            return Err(refuse(&format!("there is no folder {}", folder.display())));
        }
        // Made by hand, since a temporary file would keep its private permissions.
        let file = tempfile::Builder::new().prefix(".partial").make_in(folder, |path| File::create_new(path));
        Ok(Self { path, file: file.map_err(|cause| Error::writing(path, cause))? })
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.file.as_file_mut().write_all(bytes.as_ref()).map_err(|cause| Error::writing(self.path, cause))
    }

    pub fn finish(self) -> Result<()> {
        self.file.persist(self.path).map(drop).map_err(|cause| Error::writing(self.path, cause.error))
    }
}

pub(super) fn little_endian(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
