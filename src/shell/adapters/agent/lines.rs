//! An agent's file of JSON lines, read on from where the last read ended.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::core::feedback::message::Trace;
use crate::core::usage::Bookmark;

/// So many entries are handed over at a time, which keeps both memory and each transaction small.
const BATCH: usize = 1000;
/// No response is this long, so a longer line is skipped without being held.
pub(super) const LONGEST_LINE: u64 = 16 << 20;
/// How many bytes before a bookmark tell the file from one that has replaced it.
const DIGESTED: u64 = 4096;

pub struct Batch<T> {
    pub entries: Vec<T>,
    pub bookmark: Bookmark,
    pub is_last: bool,
}

/// The entries that follow `from`, or the first ones if the file has been cut short or replaced since.
/// `entry` is given each line, with the file's time.
pub fn read<T>(
    path: &Path,
    from: Option<&Bookmark>,
    entry: impl Fn(&[u8], Timestamp) -> Option<T>,
) -> io::Result<Batch<T>> {
    let file = File::open(path)?;
    let modified = Timestamp::try_from(file.metadata()?.modified()?).map_err(io::Error::other)?;
    let still_holds = |from: &&Bookmark| bookmark(&file, from.offset).is_ok_and(|found| found == **from);
    let mut offset = from.filter(still_holds).map_or(0, |from| from.offset);
    let (mut reader, mut line, mut entries) = (BufReader::with_capacity(64 << 10, &file), Vec::new(), Vec::new());
    reader.seek(SeekFrom::Start(offset))?;
    let mut is_last = false;
    while !is_last && entries.len() < BATCH {
        line.clear();
        let mut length = (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        entries.extend(entry(&line, modified));
        if length as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
            length += reader.skip_until(b'\n')?;
        } else if !line.ends_with(b"\n") {
            // It may still be being written, so the next read begins with it.
            (length, is_last) = (0, true);
        }
        offset += length as u64;
    }
    Ok(Batch { entries, bookmark: bookmark(&file, offset)?, is_last })
}

fn bookmark(file: &File, offset: u64) -> io::Result<Bookmark> {
    let length = offset.min(DIGESTED);
    let mut before = vec![0; length as usize];
    file.read_exact_at(&mut before, offset - length)?;
    Ok(Bookmark { offset, digest: digest(&before) })
}

pub(super) fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// What has become of the message that holds `marker`. It reads from `offset` up to the first response to that.
pub(super) fn trace(
    path: &Path,
    offset: u64,
    marker: &str,
    is_prompt: fn(&[u8]) -> bool,
    is_response: fn(&[u8]) -> bool,
) -> Trace {
    let file = File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
    let mut lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    if !lines.any(|line| String::from_utf8_lossy(&line).contains(marker) && is_prompt(&line)) {
        Trace::Absent
    } else if lines.any(|line| is_response(&line)) {
        Trace::Answered
    } else {
        Trace::Seen
    }
}

pub fn modified_at(file: &Path) -> Option<Timestamp> {
    file.metadata().ok()?.modified().ok()?.try_into().ok()
}
