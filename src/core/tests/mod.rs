//! The core's tests. The laws cover every snapshot; the examples here name the promises and pin the words.

/// Compares text with its reviewed copy in the top-level `snapshots/`.
macro_rules! pinned {
    ($name:literal, $text:expr) => {
        insta::with_settings!({
            snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, { insta::assert_snapshot!(concat!("core_", $name), $text) })
    };
}

mod activity;
mod agents;
mod backoff;
mod blocker;
mod board;
mod budget;
mod burst;
mod capacity;
mod checkup;
mod decide;
mod event;
mod feedback_laws;
mod follow;
mod format;
mod fuzz;
mod hours;
mod issue;
mod jobs;
mod laws;
mod leftovers;
mod lifecycle;
mod messages;
mod order;
mod outlook;
mod policy;
mod poll;
mod prospect;
mod pull;
mod reconcile;
mod rounds;
mod serial;
mod settings;
mod stop;
mod timesheet;
mod usage;
mod what_if;
mod wording;
mod words;
mod world;
mod wrong_policies;

use jiff::{SignedDuration, Timestamp};
use proptest::test_runner::{Config, RngAlgorithm, RngSeed};

/// So many seconds after noon on 2026-01-01, which is the present in every test.
fn at(seconds: i64) -> Timestamp {
    Timestamp::constant(1_767_268_800, 0) + SignedDuration::from_secs(seconds)
}

/// The same cases on every run, after those saved in `proptest-regressions/`.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), rng_algorithm: RngAlgorithm::XorShift, ..Config::default() }
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// Rows as aligned columns.
fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row.iter().enumerate().map(|(n, cell)| format!("{cell:0$}", width(n))).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
