//! Every crate that goes into the program is under a licence that allows shipping it as MIT software.

use std::process::Command;

use spdx::{Expression, ParseMode};

const ALLOWED: [&str; 9] =
    ["Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "CDLA-Permissive-2.0", "ISC", "MIT", "MIT-0", "Unicode-3.0", "Zlib"];

fn is_allowed(licence: &str) -> bool {
    let allowed = |term: &spdx::LicenseReq| term.license.id().is_some_and(|id| ALLOWED.contains(&id.name));
    Expression::parse_mode(licence, ParseMode::LAX).is_ok_and(|expression| expression.evaluate(allowed))
}

#[test]
fn copyleft_and_unstated_licences_are_refused() {
    assert!(is_allowed("MIT/Apache-2.0") && is_allowed("GPL-3.0-only OR MIT"));
    assert!(!is_allowed("GPL-3.0-only AND MIT") && !is_allowed(""));
}

#[test]
fn every_dependency_is_permissively_licensed() {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--frozen", "--edges=normal,build", "--prefix=none", "--format={p}|{l}|"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let crates = String::from_utf8(tree.stdout).unwrap();
    assert!(crates.contains("rusqlite"), "{}", String::from_utf8_lossy(&tree.stderr));
    let refused: Vec<&str> = crates.lines().filter(|line| !is_allowed(line.split('|').nth(1).unwrap())).collect();
    assert_eq!(refused, [""; 0]);
}
