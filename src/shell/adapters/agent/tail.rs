//! The lines of a file from its end, so that the newest of a huge transcript cost no more than those of a small one.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Only bookkeeping follows a refused request, so the end of a transcript is enough to find one.
pub const TAIL: u64 = 256 << 10;
/// How far back what a session said is looked for. A few images or large files may have come since.
pub const RECENT: u64 = 8 << 20;
const FIRST_READ: u64 = 32 << 10;

/// The lines that lie wholly in the last `limit` bytes, newest first. It reads only as far as it is asked to go.
pub fn lines_from_end(path: &Path, limit: u64) -> impl Iterator<Item = Vec<u8>> + use<> {
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    let length = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |file| file.len());
    let (floor, mut unread, mut held) = (length.saturating_sub(limit), length, Vec::new());
    std::iter::from_fn(move || {
        loop {
            if let Some(end) = held.iter().rposition(|&byte| byte == b'\n') {
                let line = held.split_off(end + 1);
                held.pop();
                return Some(line);
            }
            if unread == floor {
                return (floor == 0 && !held.is_empty()).then(|| std::mem::take(&mut held));
            }
            // Doubling, so that a long line is not copied and searched again for each piece of it.
            let size = FIRST_READ.max(held.len() as u64).min(unread - floor);
            let mut earlier = vec![0; usize::try_from(size).ok()?];
            unread -= size;
            file.as_ref()?.read_exact_at(&mut earlier, unread).ok()?;
            earlier.append(&mut held);
            held = earlier;
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_any_length_come_whole_and_none_from_beyond_the_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, ["first", &"x".repeat(200_000), "", "torn"].join("\n")).unwrap();
        let lengths = |limit| lines_from_end(file.path(), limit).map(|line| line.len()).collect::<Vec<_>>();
        assert_eq!(lengths(u64::MAX), [4, 0, 200_000, 5]);
        assert_eq!(lengths(100_000), [4, 0]);
        assert_eq!(lines_from_end(Path::new("/no/such/file"), 10).count(), 0);
    }
}
