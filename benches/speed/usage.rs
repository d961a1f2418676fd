//! A session with a 200 MB transcript, against one with 1 MB: `status`, a turn, and how much the daemon reads.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use robot_army::sandbox::{Background, Sandbox};
use serde_json::json;

use crate::measure::{interleaved, output, thread_time, time, wait_for};
use crate::table::Line;
use crate::{Result, fleet};

/// Each takes 10 kB, with its tool's result.
const RESPONSES: [u64; 2] = [20_000, 100];
const ROUNDS: usize = 101;
/// Far longer than a turn.
const SETTLING: Duration = Duration::from_millis(40);
/// Two runs of the same work differ by about this much.
const NOISE: f64 = 1.2;

struct Night {
    /// Before the sandbox, so that it is stopped first.
    daemon: Background,
    sandbox: Sandbox,
    transcript: PathBuf,
    responses: u64,
}

pub fn measure() -> Result<Vec<Line>> {
    let (mut long, mut short) = (Night::begin(RESPONSES[0])?, Night::begin(RESPONSES[1])?);
    let status = interleaved(ROUNDS, [&mut || long.status(), &mut || short.status()])?;
    let turn = interleaved(ROUNDS, [&mut || long.turn(), &mut || short.turn()])?;
    let size = |night: &Night| night.transcript.metadata().map(|file| file.len() as f64);
    let more = size(&long)? - size(&short)?;
    // The difference leaves out what any daemon reads, such as the registry and the process table.
    let read = long.read_across_a_restart()? - short.read_across_a_restart()?;
    Ok(vec![
        Line::ratio("status, 200 MB transcript", status[0], ("with 1 MB", status[1]), NOISE),
        Line::ratio("a turn, 200 MB transcript", turn[0], ("with 1 MB", turn[1]), NOISE),
        Line::bound("bytes read, across a restart", read / more, 1.1, "×", format!("{:.0} MB more", more / 1e6)),
    ])
}

impl Night {
    fn begin(responses: u64) -> Result<Self> {
        let sandbox = fleet::sandbox(1, 1)?;
        let daemon = fleet::start_daemon(&sandbox, 1, 0)?;
        let transcript = sandbox.worker(&fleet::repo(0), 1)?.transcript()?;
        let mut night = Self { daemon, sandbox, transcript, responses: 0 };
        night.respond(responses)?;
        night.until_counted().map(|()| night)
    }

    fn respond(&mut self, responses: u64) -> Result<()> {
        let result = json!({"type": "user", "message": {"content": "one line of output\n".repeat(495)}}).to_string();
        let mut file = BufWriter::new(File::options().append(true).open(&self.transcript)?);
        for id in self.responses..self.responses + responses {
            let message = json!({"id": format!("msg_{id:024}"), "usage": {"output_tokens": 1}});
            writeln!(file, "{result}\n{}", json!({"type": "assistant", "message": message}))?;
        }
        self.responses += responses;
        Ok(file.flush()?)
    }

    fn until_counted(&self) -> Result<()> {
        wait_for("every response to be counted once", Duration::from_millis(200), || {
            let counted = &self.sandbox.json(&["status"])?["items"][0]["usage"]["output_tokens"];
            Ok((*counted == self.responses).then_some(()))
        })
    }

    fn status(&self) -> Result<Duration> {
        time(|| output(&mut self.sandbox.command(&["status", "--json"])))
    }

    /// The deciding thread's processor time for a command that wakes it, while the transcript grows.
    fn turn(&mut self) -> Result<Duration> {
        let deciding = PathBuf::from(format!("/proc/{0}/task/{0}", self.daemon.pid()));
        self.respond(1)?;
        let before = thread_time(&deciding)?;
        for verb in ["pause", "unpause"] {
            output(&mut self.sandbox.command(&[verb]))?;
            thread::sleep(SETTLING);
        }
        Ok((thread_time(&deciding)? - before) / 2)
    }

    fn read_across_a_restart(mut self) -> Result<f64> {
        let before = self.bytes_read()?;
        self.daemon.stop()?;
        self.daemon = self.sandbox.start_daemon()?;
        self.respond(1)?;
        Ok(before + self.bytes_read()?)
    }

    /// By the daemon, from any file, once it has counted everything.
    fn bytes_read(&self) -> Result<f64> {
        self.until_counted()?;
        let counts = fs::read_to_string(format!("/proc/{}/io", self.daemon.pid()))?;
        Ok(counts.lines().find_map(|line| line.strip_prefix("rchar: ")).ok_or("no count of reads")?.parse()?)
    }
}
