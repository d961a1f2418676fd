//! Creating, checking and upgrading `state.db`. A file that is not understood is never written to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::{Source, Store, explain};
use crate::shell::error::{Context, Error, Result};

/// `user_version` counts how many of these have been applied.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub const DAMAGED: &str = "it was left untouched. Restore it from a backup, or move it away and onboard again: \
                           existing worktrees and branches are never taken over or deleted";

impl Store {
    pub fn open(file: &Path, source: Source) -> Result<Self> {
        if !file.exists() {
            create(file)?;
        }
        // SQLite would take an empty file for a new database, and every issue would be found afresh.
        if fs::metadata(file).context(format_args!("cannot read {}", file.display()))?.len() == 0 {
            return Err(Error::failed(format!("{} has been emptied", file.display())).with_hint(DAMAGED));
        }
        let failed = |error| explain(file, &error);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(file, flags).map_err(failed)?;
        connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
        connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(failed)?;
        let version = check_version(&connection, file)?;
        connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).map_err(failed)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.pragma_update(None, "synchronous", "FULL").map_err(failed)?;
        if version < MIGRATIONS.len() {
            migrate(&mut connection).map_err(failed)?;
        }
        Ok(Self { connection, file: file.to_owned(), source })
    }

    /// SQLite's own verdict on the whole file. It reads every page.
    pub fn check_integrity(&self) -> Result<()> {
        match self.read(|tx| tx.value::<String>("PRAGMA quick_check(1)", []))?.as_deref() {
            Some("ok") | None => Ok(()),
            Some(fault) => {
                Err(Error::failed(format!("{} is damaged: {fault}", self.file.display())).with_hint(DAMAGED))
            }
        }
    }
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    let version: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(usize::try_from(version).unwrap_or(0))
}

pub fn check_version(connection: &Connection, file: &Path) -> Result<usize> {
    match version(connection).map_err(|error| explain(file, &error))? {
        0 => Err(Error::failed(format!("{} is not a robot-army database", file.display())).with_hint(DAMAGED)),
        newer if newer > MIGRATIONS.len() => {
            Err(Error::failed(format!("{} has format {newer}, from a newer robot-army", file.display()))
                .with_hint("it was left untouched; upgrade robot-army, and restart it if it is running"))
        }
        known => Ok(known),
    }
}

fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (applied, migration) in (1_i64..).zip(MIGRATIONS).skip(version(&tx)?) {
        tx.execute_batch(migration)?;
        tx.pragma_update(None, "user_version", applied)?;
    }
    tx.commit()
}

/// Builds the database beside its place and moves it in whole, so that no half-made one is ever seen.
fn create(file: &Path) -> Result<()> {
    let creating = format!("cannot create {}", file.display());
    let directory = File::open(file.parent().unwrap_or(file)).context(&creating)?;
    directory.lock().context(&creating)?;
    if file.exists() {
        return Ok(());
    }
    let beside = |suffix: &str| PathBuf::from(format!("{}{suffix}", file.display()));
    // The journal of a database that was moved away would be replayed into the new one.
    for leftover in ["-wal", "-shm", ".new", ".new-journal", ".new-wal", ".new-shm"] {
        let _ = fs::remove_file(beside(leftover));
    }
    let build = || {
        let mut connection = Connection::open(beside(".new"))?;
        migrate(&mut connection)?;
        connection.pragma_update(None, "journal_mode", "WAL")
    };
    build().map_err(|error| explain(file, &error))?;
    fs::rename(beside(".new"), file).and_then(|()| directory.sync_all()).context(&creating)
}
