//! Reading a file up to a limit, and writing one so that no reader and no crash meets half of it.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::shell::error::{Context, Result};

/// Replaces a file so that a reader sees all of the old one or all of the new. Only its owner can read it.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result<fs::File> {
    let replace = || io::Result::Ok(written_beside(path, contents)?.persist(path)?);
    replace().context(format_args!("cannot write {}", path.display()))
}

/// The same for a file that may be made only once. False if it was there already.
pub fn create_file(path: &Path, contents: &[u8]) -> Result<bool> {
    match written_beside(path, contents).and_then(|file| Ok(file.persist_noclobber(path)?)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        created => created.map(|_| true).context(format_args!("cannot write {}", path.display())),
    }
}

fn written_beside(path: &Path, contents: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let (name, directory) = path.file_name().zip(path.parent()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = tempfile::NamedTempFile::with_prefix_in(name, directory)?;
    // Through the plain file, whose errors do not name the temporary one and so read the same each time.
    file.as_file_mut().write_all(contents).map(|()| file)
}

/// At most one byte more than `limit`, so that an endless file is found out at once.
pub fn read_past(file: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(file)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
