//! A process's open files, which sysinfo only counts.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::shell::adapters::os::subprocess;

const DEADLINE: Duration = Duration::from_secs(10);

pub fn written_files(pid: u32) -> Vec<PathBuf> {
    // That is where a Mac has it, and not every PATH includes it.
    let mut lsof = Command::new(which::which("lsof").unwrap_or_else(|_| "/usr/sbin/lsof".into()));
    lsof.args(["-n", "-P", "-w", "-F", "fan", "-p", &pid.to_string()]).env("LC_ALL", "C");
    subprocess::run(&mut lsof, DEADLINE).map_or_else(|_| Vec::new(), |done| parse(&done.stdout))
}

/// A line `f` names a descriptor, or something else such as `cwd`, the next its access, and the next the file.
fn parse(printed: &[u8]) -> Vec<PathBuf> {
    let lines: Vec<&[u8]> = printed.split(|&byte| byte == b'\n').collect();
    let file = |fields: &[&[u8]]| match fields {
        [[b'f', b'0'..=b'9', ..], [b'a', b'w' | b'u'], [b'n', name @ ..]] => {
            Some(OsString::from_vec(unescaped(name)).into())
        }
        _ => None,
    };
    lines.windows(3).filter_map(file).collect()
}

fn unescaped(mut name: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = name {
        let code = name.strip_prefix(br"\x").and_then(|rest| hex::decode(rest.get(..2)?).ok()?.pop());
        let (byte, rest) = match (code, name) {
            (Some(byte), _) => (byte, &name[4..]),
            (_, [b'\\', b'\\', rest @ ..]) => (b'\\', rest),
            (_, [b'\\', b'n', rest @ ..]) => (b'\n', rest),
            (_, [b'\\', b'r', rest @ ..]) => (b'\r', rest),
            (_, [b'\\', b't', rest @ ..]) => (b'\t', rest),
            _ => (*first, rest),
        };
        bytes.push(byte);
        name = rest;
    }
    bytes
}
