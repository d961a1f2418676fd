//! Creating, checking and upgrading `state.db`. A file that is not understood is never written to.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use rusqlite::config::DbConfig::{SQLITE_DBCONFIG_ENABLE_QPSG, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior};

use super::{Source, Store, column, explain};
use crate::core::forge::ForgeKind;
use crate::core::text::one_line;
use crate::shell::error::{Context, Error, Kind, Result};

const RESTART: &str = if cfg!(target_os = "macos") {
    "launchctl kickstart -k gui/$UID/local.robot-army"
} else {
    "systemctl --user restart robot-army"
};

/// `user_version` counts how many of these have been applied.
pub const MIGRATIONS: [&str; 3] =
    [include_str!("migrations/1.sql"), include_str!("migrations/2.sql"), include_str!("migrations/3.sql")];
const CACHED_PAGES: u32 = 32;
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// A file's device and inode.
pub type Identity = (u64, u64);

pub fn damaged(message: String) -> Error {
    Error::new(Kind::Unusable, message).with_hint(
        "it was left untouched. Restore it from a backup, or move it away and onboard again: \
         existing worktrees and branches are never taken over or deleted",
    )
}

impl Store {
    pub fn open(file: &Path, source: Source) -> Result<Self> {
        Self::open_beside(file, source, ForgeKind::default(), || None)
    }

    /// `daemon` gives the running daemon's pid. It is asked only before an upgrade, which would stop that daemon.
    pub fn open_beside(
        file: &Path,
        source: Source,
        forge: ForgeKind,
        daemon: impl FnOnce() -> Option<u32>,
    ) -> Result<Self> {
        let (identity, failed) = (adopt(file, forge)?, |error| explain(file, &error));
        let opened = open(file, OpenFlags::SQLITE_OPEN_READ_WRITE);
        // Between opening and reading, since only a read touches the journal.
        require_same(file, &identity)?;
        let connection = opened.and_then(first_read).or_else(|error| match source {
            Source::Cli | Source::Web if may_be_a_full_disk(&error) => connect_without_room(file).ok_or(error),
            _ => Err(error),
        });
        let mut connection = connection.map_err(failed)?;
        let version = check_version(&connection, file)?;
        check_forge(&connection, file, forge)?;
        connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).map_err(failed)?;
        connection.set_prepared_statement_cache_capacity(64);
        // Otherwise SQLite plans by the values that are bound, and compiles a cached statement again for each.
        connection.set_db_config(SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(failed)?;
        // A waiting relaunch's message must not linger in a free page.
        connection.pragma_update(None, "secure_delete", "FAST").map_err(failed)?;
        connection.pragma_update(None, "synchronous", "FULL").map_err(failed)?;
        // On macOS a plain fsync leaves the data in the drive's cache. Elsewhere this changes nothing.
        connection.pragma_update(None, "fullfsync", true).map_err(failed)?;
        // The system caches the file too, and a page that is used again costs less than a new one.
        connection.pragma_update(None, "cache_size", CACHED_PAGES).map_err(failed)?;
        if version < MIGRATIONS.len() {
            // A daemon of this release has upgraded the file by the time that it takes its lock.
            if let Some(pid) = daemon()
                && check_version(&connection, file)? < MIGRATIONS.len()
            {
                return Err(Error::refused(format!(
                    "the running daemon (pid {pid}) is of an earlier release, and {} cannot be upgraded under it",
                    file.display()
                ))
                .with_hint(format!(
                    "restart the daemon: `{RESTART}`, or `kill {pid}` and `robot-army run`. Its sessions go on"
                )));
            }
            migrate(&mut connection, &MIGRATIONS).map_err(failed)?;
        }
        Ok(Self { connection, file: file.to_owned(), identity: Some(identity), source, clock: jiff::Timestamp::now })
    }

    /// Stands in for a database that has not been created: it is empty, and refuses every write.
    pub fn absent(file: &Path, source: Source) -> Result<Self> {
        let build = || {
            let mut connection = Connection::open_in_memory()?;
            migrate(&mut connection, &MIGRATIONS)?;
            connection.pragma_update(None, "query_only", true).map(|()| connection)
        };
        let connection = build().map_err(|error| explain(file, &error))?;
        Ok(Self { connection, file: file.to_owned(), identity: None, source, clock: jiff::Timestamp::now })
    }

    pub fn is_absent(&self) -> bool {
        self.identity.is_none()
    }

    #[cfg(test)]
    pub fn with_clock(self, clock: fn() -> jiff::Timestamp) -> Self {
        Self { clock, ..self }
    }

    /// Leaves it as new, but with its statements compiled.
    #[cfg(test)]
    pub fn empty(&self) -> Result<()> {
        self.write(|tx| {
            // Newest first, so that no row outlives one that it refers to.
            let names = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid DESC";
            let tables: Vec<String> = tx.query(names, [], |row| row.get(0))?;
            tables.iter().try_for_each(|table| tx.execute(&format!("DELETE FROM {table}"), []).map(drop))
        })
    }

    /// SQLite's own verdict on the whole file. It reads every page.
    pub fn check_integrity(&self) -> Result<()> {
        self.read(|tx| match tx.value::<String>("PRAGMA quick_check(1)", [])?.as_deref() {
            Some("ok") | None => Ok(()),
            Some(fault) => Err(damaged(format!("{} is damaged: {}", self.file.display(), one_line(fault)))),
        })
    }

    /// SQLite would carry on with the file that it has open, which no other process can see any more.
    pub(super) fn check_identity(&self) -> Result<()> {
        self.identity.as_ref().map_or(Ok(()), |identity| require_same(&self.file, identity))
    }

    /// Closing would copy the journal into the file, which must stay as it is once it is found unusable.
    pub(super) fn spare(&self, error: &Error) {
        if error.kind == Kind::Unusable {
            let _ = self.connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}

/// The file that this process has open under that name, or else the one that is there, which is created if need be.
///
/// SQLite would give another file the same journal, and empty the journal's index under the connections that use it.
fn adopt(file: &Path, forge: ForgeKind) -> Result<Arc<Identity>> {
    static IN_USE: Mutex<BTreeMap<PathBuf, Weak<Identity>>> = Mutex::new(BTreeMap::new());
    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(identity) = in_use.get(file).and_then(Weak::upgrade) {
        return Ok(identity);
    }
    if !file.exists() {
        create(file, forge)?;
    }
    let identity = Arc::new(identity(file)?.ok_or_else(|| replaced(file))?);
    in_use.insert(file.to_owned(), Arc::downgrade(&identity));
    Ok(identity)
}

fn require_same(file: &Path, expected: &Identity) -> Result<()> {
    if identity(file)? == Some(*expected) { Ok(()) } else { Err(replaced(file)) }
}

/// None if there is no such file.
fn identity(file: &Path) -> Result<Option<Identity>> {
    match fs::metadata(file) {
        // SQLite would take an empty file for a new database, and every issue would be found afresh.
        Ok(found) if found.len() == 0 => Err(damaged(format!("{} has been emptied", file.display()))),
        Ok(found) => Ok(Some((found.dev(), found.ino()))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).context(format_args!("cannot read {}", file.display())),
    }
}

fn replaced(file: &Path) -> Error {
    Error::new(Kind::Unusable, format!("{} was removed or replaced while it was in use", file.display()))
        .with_hint("start robot-army again, and stop it before you restore a backup")
}

fn open(file: &Path, access: OpenFlags) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(file, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

/// The connection then writes nothing to the file when it closes.
fn first_read(connection: Connection) -> rusqlite::Result<Connection> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    version(&connection).map(|_| connection)
}

fn may_be_a_full_disk(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

/// Even reading needs room for an index of the journal. This connection keeps it in memory, and cannot write.
fn connect_without_room(file: &Path) -> Option<Connection> {
    let address = format!("{}?readonly_shm=1", url::Url::from_file_path(file).ok()?);
    open(address.as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI).and_then(first_read).ok()
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    let version: i32 = connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
    Ok(usize::try_from(version).unwrap_or(0))
}

pub fn check_version(connection: &Connection, file: &Path) -> Result<usize> {
    match version(connection).map_err(|error| explain(file, &error))? {
        0 => Err(damaged(format!("{} is not a robot-army database", file.display()))),
        newer if newer > MIGRATIONS.len() => {
            Err(Error::new(Kind::Unusable, format!("{} has format {newer}, from a newer robot-army", file.display()))
                .with_hint("it was left untouched; upgrade robot-army, and restart it if it is running"))
        }
        known => Ok(known),
    }
}

/// The ids of one forge mean other repositories and issues on another. Every format can be asked, so before any upgrade.
fn check_forge(connection: &Connection, file: &Path, configured: ForgeKind) -> Result<()> {
    let stored = connection.query_row("SELECT value FROM meta WHERE key = 'forge'", [], |row| column::get(row, 0));
    let stored: ForgeKind = stored.optional().map_err(|error| explain(file, &error))?.unwrap_or_default();
    if stored == configured {
        return Ok(());
    }
    let directory = file.parent().unwrap_or(file).display();
    Err(Error::usage(format!(
        "the state directory {directory} belongs to {stored}, and the configuration is for {configured}"
    ))
    .with_hint(format!("set `[paths] state_dir` to a new directory, or go back to [{}]", stored.key())))
}

/// Applies those that the file lacks, all or none.
pub fn migrate(connection: &mut Connection, migrations: &[&str]) -> rusqlite::Result<()> {
    // With foreign keys on, dropping a table to rebuild it would delete every row that refers to it. SQLite ignores
    // this setting inside a transaction.
    connection.pragma_update(None, "foreign_keys", false)?;
    let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (applied, migration) in (1_i64..).zip(migrations).skip(version(&tx)?) {
        tx.execute_batch(migration)?;
        tx.pragma_update(None, "user_version", applied)?;
    }
    if tx.prepare("PRAGMA foreign_key_check")?.exists([])? {
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CONSTRAINT_FOREIGNKEY);
        return Err(rusqlite::Error::SqliteFailure(code, Some("the upgrade would orphan some rows".into())));
    }
    tx.commit()?;
    connection.pragma_update(None, "foreign_keys", true)
}

/// Builds the database beside its place and moves it in whole, so that no half-made one is ever seen.
fn create(file: &Path, forge: ForgeKind) -> Result<()> {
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
        migrate(&mut connection, &MIGRATIONS)?;
        connection.execute("INSERT INTO meta VALUES ('forge', ?)", [column::to_json(&forge)])?;
        connection.pragma_update(None, "journal_mode", "WAL")
    };
    build().map_err(|error| explain(file, &error))?;
    fs::rename(beside(".new"), file).and_then(|()| directory.sync_all()).context(&creating)
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    #[test]
    fn a_file_that_is_replaced_or_removed_is_not_opened_beside_the_one_in_use() {
        let directory = tempfile::tempdir().unwrap();
        let [file, backup] = ["state.db", "backup"].map(|name| directory.path().join(name));
        drop(Store::open(&backup, Source::Cli).unwrap());
        let in_use = Store::open(&file, Source::Cli).unwrap();
        let refusal = || Store::open(&file, Source::Cli).err().map(|error| error.to_string());
        fs::rename(&backup, &file).unwrap();
        assert_eq!(refusal(), Some(replaced(&file).to_string()));
        fs::remove_file(&file).unwrap();
        assert_eq!((refusal(), file.exists()), (Some(replaced(&file).to_string()), false));
        drop(in_use);
        assert_eq!(refusal(), None);
    }

    #[test]
    fn a_statement_is_compiled_once_whatever_is_bound_to_it() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(&directory.path().join("state.db"), Source::Cli).unwrap();
        let mut select = store.connection.prepare("SELECT id FROM messages WHERE item = ? ORDER BY id").unwrap();
        assert!((1..=3).all(|item| !select.exists([item]).unwrap()));
        assert_eq!(select.get_status(StatementStatus::RePrepare), 0);
    }
}
