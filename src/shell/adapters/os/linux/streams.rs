//! A subprocess's standard streams, as files in memory, so that a full disk cannot hide the message that says so.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::Stdio;

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};

fn in_memory() -> io::Result<File> {
    Ok(memfd_create("robot-army", MemfdFlags::CLOEXEC)?.into())
}

pub fn input(bytes: &[u8]) -> io::Result<Stdio> {
    let mut file = in_memory()?;
    file.write_all(bytes)?;
    file.rewind().map(|()| file.into())
}

pub struct Output {
    file: File,
    limit: u64,
}

impl Output {
    /// It keeps the last `limit` bytes of what is written to the other.
    pub fn new(limit: u64) -> io::Result<(Self, Stdio)> {
        let file = in_memory()?;
        file.try_clone().map(|theirs| (Self { file, limit }, theirs.into()))
    }

    /// Frees all but the end.
    pub fn trim(&self) {
        if let Ok(excess @ 1..) = self.excess() {
            let _ = fallocate(&self.file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, 0, excess);
        }
    }

    pub fn tail(&self) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        file.seek(SeekFrom::Start(self.excess()?))?;
        file.take(self.limit).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn excess(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len().saturating_sub(self.limit))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn only_the_end_takes_memory() {
        let (output, _) = Output::new(4096).unwrap();
        (&output.file).write_all(&vec![1; 8 << 20]).unwrap();
        output.trim();
        assert!(output.file.metadata().unwrap().blocks() * 512 <= 2 << 20);
        assert_eq!(output.tail().unwrap(), [1; 4096]);
    }
}
