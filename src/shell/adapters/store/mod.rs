//! `state.db`, the only state. No transaction spans a request or a subprocess.
//!
//! What users have stored must open in every later release. A change to a table, or to a type that is stored as
//! JSON, needs a new file in `migrations/`.

mod anomalies;
mod column;
#[cfg(test)]
mod fixtures;
mod history;
mod items;
mod log;
mod messages;
mod meta;
mod open;
mod placed;
mod pulls;
mod repos;
mod sessions;
mod steps;
mod times;
mod usage;

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, Params, TransactionBehavior, params_from_iter};

pub use self::anomalies::{AnomalyKind, AnomalyRow};
use self::column::Row;
pub use self::history::{Load, RecordedPass, Sample};
pub use self::items::{ItemRow, QueuedRow, Relaunch};
pub use self::log::{About, LogFilter, LogRow, Source};
pub use self::messages::MessageRow;
pub use self::meta::{AccountRow, Meta};
pub use self::repos::{BoardSought, PollFailure, RepoRow};
pub use self::sessions::{Closed, Hosted, Registration, SessionRow, Stage};
use crate::shell::error::{Error, Result};

pub struct Store {
    connection: Connection,
    file: PathBuf,
    /// Of the file that was opened, which its name may come to mean no longer. None if there was no file.
    identity: Option<Arc<open::Identity>>,
    source: Source,
    clock: fn() -> Timestamp,
}

/// One transaction. Everything in it is stamped with one time and one source.
pub struct Tx<'a> {
    sql: rusqlite::Transaction<'a>,
    file: &'a std::path::Path,
    source: Source,
    pub now: Timestamp,
}

impl Store {
    /// A consistent view that never waits for a writer.
    pub fn read<T>(&self, look: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.begin(TransactionBehavior::Deferred).and_then(|tx| look(&tx)).inspect_err(|error| self.spare(error))
    }

    /// Excludes every other writer, in any process, from its first read on. An error undoes all of it.
    pub fn write<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let commit = |tx: Tx| {
            let value = change(&tx)?;
            tx.sql.commit().map_err(|error| explain(&self.file, &error))?;
            Ok(value)
        };
        self.begin(TransactionBehavior::Immediate).and_then(commit).inspect_err(|error| self.spare(error))
    }

    /// Like `write`, but all of it is undone, so that a view can show what reconciling would come to.
    pub fn try_out<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.begin(TransactionBehavior::Immediate).and_then(|tx| change(&tx)).inspect_err(|error| self.spare(error))
    }

    fn begin(&self, behaviour: TransactionBehavior) -> Result<Tx<'_>> {
        self.check_identity()?;
        let sql = rusqlite::Transaction::new_unchecked(&self.connection, behaviour);
        let sql = sql.map_err(|error| explain(&self.file, &error))?;
        // A newer release may have upgraded the file under this process.
        open::check_version(&sql, &self.file)?;
        Ok(Tx { sql, file: &self.file, source: self.source, now: (self.clock)() })
    }
}

/// Changes whenever anything is written, by this connection or another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(i64, u64);

impl Tx<'_> {
    pub fn revision(&self) -> Result<Revision> {
        Ok(Revision(self.value("PRAGMA data_version", [])?.unwrap_or_default(), self.sql.total_changes()))
    }

    /// Writes a row back whole.
    pub fn save<R: Row>(&self, row: &R) -> Result<()> {
        let assignments: Vec<String> =
            R::COLUMNS.iter().enumerate().skip(1).map(|(index, name)| format!("{name} = ?{}", index + 1)).collect();
        let sql = format!("UPDATE {} SET {} WHERE {} = ?1", R::TABLE, assignments.join(", "), R::COLUMNS[0]);
        self.execute(&sql, params_from_iter(row.values())).map(drop)
    }

    fn insert<R: Row>(&self, values: Vec<Value>) -> Result<i64> {
        let marks = vec!["?"; values.len()].join(", ");
        let sql = format!("INSERT INTO {} ({}) VALUES ({marks})", R::TABLE, R::COLUMNS.join(", "));
        self.execute(&sql, params_from_iter(values))?;
        Ok(self.sql.last_insert_rowid())
    }

    /// Inserts a row under a new id, whatever id it carries, and returns the new one.
    fn append<R: Row>(&self, row: &R) -> Result<i64> {
        let mut values = row.values();
        values[0] = Value::Null;
        self.insert::<R>(values)
    }

    fn select<R: Row>(&self, clauses: &str, parameters: impl Params) -> Result<Vec<R>> {
        self.query(&format!("SELECT {} FROM {} {clauses}", R::COLUMNS.join(", "), R::TABLE), parameters, R::read)
    }

    fn first<R: Row>(&self, clauses: &str, parameters: impl Params) -> Result<Option<R>> {
        Ok(self.select(&format!("{clauses} LIMIT 1"), parameters)?.pop())
    }

    fn value<T: column::Column>(&self, sql: &str, parameters: impl Params) -> Result<Option<T>> {
        Ok(self.query(sql, parameters, |row| column::get(row, 0))?.pop().flatten())
    }

    fn query<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.sql.prepare_cached(sql).and_then(|mut select| select.query_map(parameters, read)?.collect());
        rows.map_err(|error| explain(self.file, &error))
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        let changed = self.sql.prepare_cached(sql).and_then(|mut statement| statement.execute(parameters));
        changed.map_err(|error| explain(self.file, &error))
    }
}

fn explain(file: &std::path::Path, error: &rusqlite::Error) -> Error {
    let message = format!("cannot use {}: {error}", file.display());
    let hint = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
            "close the program that holds it, and try again"
        }
        Some(ErrorCode::OutOfMemory) => "free some memory, and try again",
        Some(ErrorCode::ConstraintViolation) => "nothing was changed; this is a bug in robot-army, please report it",
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "check that its disk has room, and try again",
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "check that you own it and its directory, and that its disk has room"
        }
        _ => return open::damaged(message),
    };
    Error::failed(message).with_hint(hint)
}
