//! A subprocess's standard streams, as pipes that threads fill and drain. Nobody waits for the end of one, which a
//! background process may hold open for ever.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionbio, ioctl_fionread};

pub fn input(bytes: &[u8]) -> io::Result<Stdio> {
    if bytes.is_empty() {
        return Ok(Stdio::null());
    }
    let ((reader, mut writer), bytes) = (io::pipe()?, bytes.to_owned());
    thread::Builder::new().spawn(move || writer.write_all(&bytes))?;
    Ok(reader.into())
}

pub struct Output(Arc<Pipe>);

struct Pipe {
    reader: PipeReader,
    limit: usize,
    /// Whoever reads the pipe holds this, so that no byte is ever between the two. None once it is no longer wanted.
    kept: Mutex<Option<VecDeque<u8>>>,
}

impl Pipe {
    fn kept(&self) -> MutexGuard<'_, Option<VecDeque<u8>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Never waits. It gives 0 at the pipe's end.
    fn read_into(&self, kept: &mut Option<VecDeque<u8>>) -> io::Result<usize> {
        let mut bytes = [0; 16 << 10];
        let length = (&self.reader).read(&mut bytes)?;
        if let Some(kept) = kept {
            kept.drain(..(kept.len() + length).saturating_sub(self.limit).min(kept.len()));
            kept.extend(&bytes[length.saturating_sub(self.limit)..length]);
        }
        Ok(length)
    }

    fn drain(&self) {
        loop {
            let _ = poll(&mut [PollFd::new(&self.reader, PollFlags::IN)], None);
            match self.read_into(&mut self.kept()).map_err(|error| error.kind()) {
                Ok(1..) | Err(io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                _ => return,
            }
        }
    }
}

impl Output {
    /// It keeps the last `limit` bytes of what is written to the other.
    pub fn new(limit: u64) -> io::Result<(Self, Stdio)> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        let pipe = Arc::new(Pipe { reader, limit, kept: Mutex::new(Some(VecDeque::new())) });
        let output = Self(pipe.clone());
        thread::Builder::new().spawn(move || pipe.drain())?;
        Ok((output, writer.into()))
    }

    /// It is trimmed as it is read.
    pub fn trim(&self) {}

    pub fn tail(&self) -> io::Result<Vec<u8>> {
        let mut kept = self.0.kept();
        let mut unread = ioctl_fionread(&self.0.reader)?;
        while unread > 0 {
            unread = unread.saturating_sub(self.0.read_into(&mut kept)?.max(1) as u64);
        }
        Ok(kept.take().unwrap_or_default().into())
    }
}
