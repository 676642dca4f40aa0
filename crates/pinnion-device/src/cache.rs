//! Compiled kernels on disk. Any failure here only means compiling again.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, io, process};

use xxhash_rust::xxh3::xxh3_128;

/// A folder of files, each named by the hash of its key, and ending with the hash of what it holds.
pub(crate) struct Cache(PathBuf);

impl Cache {
    pub(crate) fn of_user() -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let in_home = || Some(env::home_dir()?.join(".cache"));
        let usual = || Some(variable("XDG_CACHE_HOME").or(variable("LOCALAPPDATA")).or_else(in_home)?.join("pinnion"));
        variable("PINNION_CACHE_DIR").or_else(usual).map(Self)
    }

    pub(crate) fn get_or_make<E>(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
        let path = self.0.join(format!("{:032x}.cubin", xxh3_128(key.as_bytes())));
        let stored = fs::read(&path).unwrap_or_default();
        if let Some((content, hash)) = stored.split_last_chunk()
            && xxh3_128(content).to_le_bytes() == *hash
        {
            return Ok(content.to_vec());
        }
        let content = make()?;
        if let Err(error) = self.store(path, &content) {
            log::debug!("could not keep a compiled kernel in {}: {error}", self.0.display());
        }
        Ok(content)
    }

    /// Writes beside `path` and renames, so that no reader sees half a file.
    fn store(&self, path: PathBuf, content: &[u8]) -> io::Result<()> {
        static WRITES: AtomicUsize = AtomicUsize::new(0);
        fs::create_dir_all(&self.0)?;
        let draft = path.with_extension(format!("{}-{}", process::id(), WRITES.fetch_add(1, Ordering::Relaxed)));
        fs::write(&draft, [content, &xxh3_128(content).to_le_bytes()].concat())
            .and_then(|()| fs::rename(&draft, path))
            .inspect_err(|_| _ = fs::remove_file(&draft))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::children;

    fn get(cache: &Cache, key: &str, fresh: &[u8]) -> Vec<u8> {
        cache.get_or_make(key, || Ok::<_, ()>(fresh.to_vec())).unwrap()
    }

    #[test]
    fn an_entry_is_made_once_for_each_key() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(folder.path().join("new"));
        assert_eq!(get(&cache, "a", b"first"), b"first");
        assert_eq!(get(&cache, "a", b"second"), b"first");
        assert_eq!(get(&cache, "b", b"third"), b"third");
        assert_eq!(children(&cache.0).len(), 2);
    }

    #[test]
    fn a_damaged_entry_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(folder.path().to_owned());
        get(&cache, "a", b"first");
        let path = &children(&cache.0)[0];
        let whole = fs::read(path).unwrap();
        for damaged in [&[], &whole[..whole.len() - 1], &whole[1..]] {
            fs::write(path, damaged).unwrap();
            assert_eq!(get(&cache, "a", b"again"), b"again");
            assert_eq!(get(&cache, "a", b"never"), b"again");
        }
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_harmless() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(get(&Cache(file.path().join("below")), "a", b"first"), b"first");
    }
}
