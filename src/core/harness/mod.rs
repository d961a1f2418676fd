//! Generated snapshots, and the laws that any policy must keep on them.
//!
//! Everything here takes the decision function as an argument, so a fork's policy can be held to the same laws:
//!
//! ```
//! use robot_army::harness::{Law, search};
//!
//! if let Some(counter_example) = search(&robot_army::decide, &Law::ALL, 50, 1) {
//!     panic!("{counter_example}");
//! }
//! ```

pub(crate) mod feedback;
mod generate;
mod laws;
mod remedy;
pub(crate) mod rules;
mod sequence;

use std::fmt;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestCaseError, TestError, TestRunner};
use strum::VariantArray;

pub use self::generate::snapshots;
pub use self::laws::{Law, check};
use super::decide::Decision;
use super::snapshot::Snapshot;

/// A decision function, such as [`decide`](crate::decide).
pub type Decider<'a> = &'a dyn Fn(&Snapshot) -> Vec<Decision>;

/// A shrunk snapshot on which a policy breaks a law, or panics.
#[derive(Debug)]
#[non_exhaustive]
pub struct CounterExample {
    /// Each law that is broken, and how.
    pub complaint: String,
    pub snapshot: Snapshot,
}

/// The complaint, and on the last line the JSON that `robot-army decide` reads.
impl fmt::Display for CounterExample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.complaint, self.snapshot.to_json())
    }
}

/// Holds a policy to some laws on `cases` snapshots. The same seed gives the same snapshots.
#[must_use]
pub fn search(decide: Decider, laws: &[Law], cases: u32, seed: u64) -> Option<CounterExample> {
    search_among(snapshots(), &|snapshot| check(decide, laws, snapshot), cases, seed)
}

/// Holds this crate's own policy for feedback, messages and idle sessions to its laws, as [`search`] does.
#[must_use]
pub fn search_feedback(cases: u32, seed: u64) -> Option<CounterExample> {
    let check = |snapshot: &Snapshot| feedback::check(&feedback::plan, feedback::Law::VARIANTS, snapshot);
    search_among(feedback::snapshots(), &check, cases, seed)
}

pub(crate) fn search_among(
    snapshots: impl Strategy<Value = Snapshot>,
    check: &dyn Fn(&Snapshot) -> Result<(), String>,
    cases: u32,
    seed: u64,
) -> Option<CounterExample> {
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        rng_algorithm: RngAlgorithm::XorShift,
        max_shrink_iters: 10_000,
        failure_persistence: None,
        ..Config::default()
    });
    match runner.run(&snapshots, |snapshot| check(&snapshot).map_err(TestCaseError::fail)).err()? {
        TestError::Fail(complaint, snapshot) => Some(CounterExample { complaint: complaint.to_string(), snapshot }),
        TestError::Abort(why) => unreachable!("the generators reject nothing, yet: {why}"),
    }
}
