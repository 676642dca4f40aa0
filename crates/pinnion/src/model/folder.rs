//! A folder that one writer holds, and in which files change whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const LOCK: &str = ".lock";

/// What is being written. Only the holder of the lock writes, so one name is enough and none is left to pile up.
const PARTIAL: &str = ".partial";

pub(crate) struct Folder {
    path: PathBuf,
    was_made: bool,
    _lock: File,
}

impl Folder {
    /// Makes the folder if need be, and proves that it can be written and that no other run holds it.
    pub fn claim(path: &Path) -> Result<Self> {
        let unusable = |cause| Error::input(format!("cannot use {} as the model's folder: {cause}", path.display()));
        let was_made = !path.exists();
        if !was_made && !path.is_dir() {
            return Err(unusable("it is a file".to_owned()));
        }
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::create(path.join(LOCK)))
            .map_err(|cause| unusable(cause.to_string()))?;
        // Some network file systems have no locks, and there it is better to go on without.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(
                unusable("another run is using it".to_owned()).help("wait for that run, or choose another folder")
            );
        }
        let folder = Self { path: path.to_owned(), was_made, _lock: lock };
        folder.write(PARTIAL, &[0; 4096]).and_then(|()| folder.remove(PARTIAL))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let (partial, target) = (self.path.join(PARTIAL), self.path.join(name));
        let written = File::create(&partial).and_then(|mut file| {
            file.write_all(bytes)?;
            file.sync_all()?;
            fs::rename(&partial, &target)
        });
        written.map_err(|cause| {
            let _ = fs::remove_file(&partial);
            Error::writing(&target, cause)
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        fs::remove_file(self.path.join(name)).map_err(|cause| Error::writing(&self.path.join(name), cause))
    }

    pub fn names(&self) -> Vec<String> {
        fs::read_dir(&self.path)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()
    }
}

impl Drop for Folder {
    /// A run that failed leaves no empty folder behind.
    fn drop(&mut self) {
        if self.was_made && self.names() == [LOCK] {
            let _ = fs::remove_file(self.path.join(LOCK)).and_then(|()| fs::remove_dir(&self.path));
        }
    }
}
