//! This very program, which the kernel can run again for as long as it lives.

use std::io;
use std::path::PathBuf;

pub fn hold() {}

pub fn path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(if path.exists() { path } else { format!("/proc/{}/exe", std::process::id()).into() })
}
