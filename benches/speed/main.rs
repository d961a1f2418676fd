//! The speed targets, each measured beside its peer or floor in the same run. `make bench ROWS="decide idle"`.

mod decide;
mod feedback;
mod fleet;
mod handover;
mod history;
mod idle;
mod measure;
mod poll;
mod pueue;
mod pulls;
mod session;
mod status;
mod table;
mod usage;

use std::process::ExitCode;

use self::table::Line;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Row = (&'static str, fn() -> Result<Vec<Line>>);

const ROWS: [Row; 10] = [
    ("status", status::measure),
    ("handover", handover::measure),
    ("decide", decide::measure),
    ("poll", poll::measure),
    ("pulls", pulls::measure),
    ("feedback", feedback::measure),
    ("idle", idle::measure),
    ("session", session::measure),
    ("history", history::measure),
    ("usage", usage::measure),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    match run(arguments.iter().map(String::as_str).filter(|&argument| argument != "--bench").collect()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Measures the named rows, or all of them, and says whether every target holds.
fn run(wanted: Vec<&str>) -> Result<bool> {
    if cfg!(any(debug_assertions, feature = "crash-points", feature = "harness")) {
        return Err("only the build that users install is measured; run `make bench`".into());
    }
    let names = ROWS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
        return Err(format!("there is no row {unknown:?}; choose among {}", names.join(", ")).into());
    }
    table::print_heading();
    let mut holds = true;
    for (name, measure) in ROWS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)) {
        for line in measure().map_err(|error| format!("{name}: {error}"))? {
            line.print(name);
            holds &= line.holds();
        }
    }
    Ok(holds)
}
