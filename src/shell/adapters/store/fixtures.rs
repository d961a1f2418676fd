//! Every row of every committed database is read, and nothing in it is lost on the way.

use rusqlite::types::Value;

use super::column::{Column, Row};
use super::history::Sample;
use super::*;
use crate::core::feedback::pull::OpenPull;
use crate::core::feedback::remark::Remark;
use crate::core::feedback::watch::Watch;
use crate::core::ids::ItemId;
use crate::core::safety::cleanup::Placed;
use crate::core::usage::Conversation;

/// Decodes a whole table, and checks that encoding it again gives what is stored.
fn whole<R: Row>(tx: &Tx) -> Vec<R> {
    let rows: Vec<R> = tx.select("ORDER BY 1", []).unwrap();
    let sql = format!("SELECT {} FROM {} ORDER BY 1", R::COLUMNS.join(", "), R::TABLE);
    let stored: Vec<Vec<Value>> =
        tx.query(&sql, [], |row| (0..R::COLUMNS.len()).map(|at| row.get(at)).collect()).unwrap();
    for (row, stored) in rows.iter().zip(&stored) {
        assert_eq!(&row.values(), stored, "in {}", R::TABLE);
    }
    assert_eq!(rows.len(), count(tx, R::TABLE));
    rows
}

fn count(tx: &Tx, rows: &str) -> usize {
    let count: u32 = tx.value(&format!("SELECT count(*) FROM {rows}"), []).unwrap().unwrap();
    assert!(count > 0, "the fixture has no {rows}");
    count as usize
}

fn copy_of(format: usize) -> (tempfile::TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("state.db");
    let fixture = format!("{}/tests/fixtures/state-v{format}.db", env!("CARGO_MANIFEST_DIR"));
    std::fs::copy(fixture, &file).expect("each format has a fixture; tests/fixtures/README.md says how to make it");
    (directory, file)
}

fn with_copy_of(format: usize, look: impl FnOnce(&Tx)) {
    let (_directory, file) = copy_of(format);
    let store = Store::open(&file, Source::Cli).unwrap();
    store.check_integrity().unwrap();
    look(&store.begin(TransactionBehavior::Deferred).unwrap());
}

fn read_whole(tx: &Tx) {
    let (repos, items) = (whole::<RepoRow>(tx), whole::<ItemRow>(tx));
    whole::<SessionRow>(tx);
    whole::<LogRow>(tx);
    whole::<AnomalyRow>(tx);
    whole::<Sample>(tx);
    let meta: String = tx.value("SELECT value FROM meta WHERE key = 'machine'", []).unwrap().unwrap();
    assert_eq!(tx.meta().unwrap().encode(), Value::Text(meta));
    let in_repos = |rows: &dyn Fn(&RepoRow) -> usize| repos.iter().map(rows).sum::<usize>();
    assert_eq!(in_repos(&|repo| tx.pages(&repo.name).unwrap().len()), count(tx, "pages"));
    assert_eq!(in_repos(&|repo| tx.placements(&repo.name).unwrap().cards.len()), count(tx, "cards"));
    assert_eq!(items.iter().flat_map(|item| tx.pull_requests(item.id).unwrap()).count(), count(tx, "pull_requests"));
    let passes: Result<Vec<_>> = tx.passes_since(Timestamp::MIN).unwrap().iter().map(|&(id, _)| tx.pass(id)).collect();
    assert_eq!(passes.unwrap().len(), count(tx, "passes"));
}

/// Decodes a column of JSON, and checks that encoding it again gives what is stored.
fn whole_column<C: Column>(tx: &Tx, table: &str, name: &str) {
    let sql = format!("SELECT {name} FROM {table}");
    let rows = tx.query(&sql, [], |row| Ok((column::get::<C>(row, 0)?, row.get::<_, Value>(0)?))).unwrap();
    assert_eq!(rows.len(), count(tx, table));
    rows.into_iter().for_each(|(decoded, stored)| assert_eq!(decoded.encode(), stored, "in {table}"));
}

fn read_what_format_2_added(tx: &Tx) {
    whole::<MessageRow>(tx);
    whole_column::<OpenPull>(tx, "open_pulls", "pull");
    whole_column::<Vec<Remark>>(tx, "remarks", "remarks");
    whole_column::<Watch>(tx, "watches", "watch");
    whole_column::<Vec<Placed>>(tx, "placed", "files");
}

fn read_the_usage_of_format_3(tx: &Tx) {
    whole_column::<Conversation>(tx, "conversations", "counted");
    let used = tx.usage_since(Timestamp::MIN).unwrap();
    assert!(
        used.cost.is_some()
            && used.subscribed
            && !tx.meta().unwrap().accounts[Default::default()].allowances.is_empty()
    );
}

#[test]
fn every_format_is_read_whole() {
    (1..=open::MIGRATIONS.len()).for_each(|format| with_copy_of(format, read_whole));
    (2..=open::MIGRATIONS.len()).for_each(|format| with_copy_of(format, read_what_format_2_added));
    (3..=open::MIGRATIONS.len()).for_each(|format| with_copy_of(format, read_the_usage_of_format_3));
}

#[test]
fn the_placed_files_of_format_1_carry_over_and_are_added_to_in_batches() {
    let (_directory, file) = copy_of(1);
    let sql = "SELECT id, placed FROM items WHERE placed != '[]'";
    let old =
        Connection::open(&file).unwrap().query_row(sql, [], |row| Ok((column::get(row, 0)?, column::get(row, 1)?)));
    let (item, mut expected): (ItemId, Vec<Placed>) = old.unwrap();
    let store = Store::open(&file, Source::Cli).unwrap();
    expected.sort_by(|a, b| a.path.cmp(&b.path));
    assert_eq!(store.read(|tx| tx.placed(item)).unwrap(), expected);

    let before = store.read(|tx| Ok(count(tx, "placed"))).unwrap();
    expected[0].digest = "newer".into();
    expected.extend((0..6000).map(|number| Placed { path: format!("~{number:04}"), digest: String::new() }));
    (0..2).for_each(|_| store.add_placed(item, expected.clone()).unwrap());
    assert!(store.read(|tx| tx.placed(item)).unwrap() == expected);
    assert_eq!(store.read(|tx| Ok(count(tx, "placed"))).unwrap(), before + 2);
}

#[test]
fn a_migration_may_rebuild_a_table_that_others_refer_to_and_may_orphan_nothing() {
    let (_directory, file) = copy_of(1);
    let mut connection = Connection::open(file).unwrap();
    let rows = |connection: &Connection| {
        let count = |table| connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
        ["items", "sessions", "pull_requests", "anomalies"].map(|table| count(table).unwrap())
    };
    let before: [u32; 4] = rows(&connection);
    assert!(open::migrate(&mut connection, &["", "DELETE FROM items"]).is_err());
    let rebuild = "CREATE TABLE new (id INTEGER PRIMARY KEY); INSERT INTO new SELECT id FROM items; \
                   DROP TABLE items; ALTER TABLE new RENAME TO items";
    open::migrate(&mut connection, &["", rebuild]).unwrap();
    assert_eq!(rows(&connection), before);
    connection.execute("DELETE FROM items", []).unwrap();
    assert_eq!(rows(&connection)[1], 0, "foreign keys are on again");
}

#[test]
fn nothing_is_upgraded_under_a_running_daemon() {
    let (_directory, file) = copy_of(1);
    let before = std::fs::read(&file).unwrap();
    let refusal = Store::open_beside(&file, Source::Cli, Default::default(), || Some(7)).err().unwrap().to_string();
    assert!(refusal.contains("pid 7") && refusal.contains("restart the daemon"), "{refusal}");
    assert!(std::fs::read(&file).unwrap() == before);
}

#[test]
fn a_released_migration_is_never_edited() {
    let schema = |tx: &Tx| {
        let sql = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name";
        tx.query(sql, [], |row| row.get::<_, String>(0))
    };
    let directory = tempfile::tempdir().unwrap();
    let fresh = Store::open(&directory.path().join("state.db"), Source::Cli).unwrap().read(schema);
    (1..=open::MIGRATIONS.len()).for_each(|format| with_copy_of(format, |tx| assert_eq!(schema(tx), fresh)));
}

#[test]
fn the_newest_fixture_has_a_value_in_every_column_and_every_stored_word() {
    const WORDS: [(&str, &str, &str); 22] = [
        ("items", "state", "ready dispatching active awaiting_review interrupted failed done abandoned"),
        ("sessions", "mode", "dispatch resume restart"),
        ("sessions", "phase", "claimed revoked started confirmed simulated"),
        ("sessions", "ending", "cancel retire release stuck resend"),
        ("sessions", "exit", "code signal unrecorded node_lost"),
        ("sessions", "agent", "claude codex"),
        ("sessions", "place", "local slurm"),
        ("items", "agent", "claude codex"),
        ("meta", "value", "other_agents"),
        ("pull_requests", "state", "open merged closed"),
        ("messages", "body", "tell nudge round comments check conflict remark"),
        ("messages", "progress", "waiting handed seen answered"),
        ("open_pulls", "pull", "running passed failed"),
        ("remarks", "remarks", "issue pull review"),
        ("items", "follow_up", "announced asked_for"),
        ("items", "relaunch", "for_messages"),
        ("items", "failed_on", "clone_missing"),
        ("repos", "withheld", "reopened"),
        ("repos", "remotes", "upstream"),
        ("log", "source", "daemon cli web"),
        ("anomalies", "kind", "capacity_unobservable clone_moved issue_gone launch_failing launch_unconfirmed"),
        ("anomalies", "kind", "poll_failing relaunch_failed repo_replaced session_survived token_rejected"),
    ];
    with_copy_of(open::MIGRATIONS.len(), |tx| {
        let sql = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
        for (table, column) in tx.query(sql, [], |row| <(String, String)>::try_from(row)).unwrap() {
            count(tx, &format!("{table} WHERE {column} IS NOT NULL"));
        }
        for (table, column, words) in WORDS {
            words.split(' ').for_each(|word| _ = count(tx, &format!("{table} WHERE instr({column}, '{word}')")));
        }
    });
}
