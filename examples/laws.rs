//! Holds `decide` and the policy for feedback to their laws: `laws [CASES [SEED]]`.
//!
//! A counter-example goes to standard output, alone, so that it can be piped to `robot-army decide`.

use std::process::ExitCode;

use robot_army::harness::{Law, search, search_feedback};

fn main() -> ExitCode {
    let Some((cases, seed)) = arguments() else {
        eprintln!("usage: laws [CASES [SEED]], both whole numbers, with CASES at least 1 (default: 100000 1)");
        return ExitCode::from(2);
    };
    let Some(found) = search(&robot_army::decide, &Law::ALL, cases, seed).or_else(|| search_feedback(cases, seed))
    else {
        eprintln!("all {} laws, and those of feedback, hold on {cases} snapshots each (seed {seed})", Law::ALL.len());
        return ExitCode::SUCCESS;
    };
    eprintln!("{}\nThe shrunk snapshot (seed {seed}), which `robot-army decide` reads:", found.complaint);
    println!("{}", found.snapshot.to_json());
    ExitCode::FAILURE
}

fn arguments() -> Option<(u32, u64)> {
    let mut arguments = std::env::args_os().skip(1);
    let mut number = |default: u64| arguments.next().map_or(Some(default), |text| text.to_str()?.parse().ok());
    let (cases, seed) = (u32::try_from(number(100_000)?).ok()?, number(1)?);
    (cases > 0 && arguments.next().is_none()).then_some((cases, seed))
}
