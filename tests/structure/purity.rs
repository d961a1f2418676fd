//! The core names nothing that could do I/O, read a clock or the environment, or draw a random number.
//!
//! `clippy.toml` forbids what is known to be impure. This allows only what is known to be pure.

use crate::names::{Names, Segments, modules};

/// Each allows itself and what is beneath it.
const PURE: &[&str] = &[
    "std::borrow",
    "std::cmp",
    "std::collections::BTreeMap",
    "std::collections::BTreeSet",
    "std::fmt",
    "std::iter",
    "std::mem",
    "std::ops",
    "std::str",
    "std::sync::Arc",
    "jiff::SignedDuration",
    "jiff::Timestamp",
    "serde",
    "serde_json",
    "slug",
    "strum",
    "thiserror",
];
/// It draws its snapshots from a seed.
const PURE_IN_THE_HARNESS: &str = "proptest";
/// `require` is the harness's own, and is checked where it is defined.
const MACROS: &[&str] =
    &["format", "matches", "prop_oneof", "require", "stringify", "unreachable", "vec", "write", "writeln"];
const PRIMITIVES: &[&str] = &["bool", "char", "str", "f64", "i32", "i64", "u8", "u16", "u32", "u64", "usize"];
/// Before `!(`, these are not macros.
const KEYWORDS: &[&str] = &["if", "in", "match", "return", "while"];

/// What a file names that is not known to be pure. `module` is its path beneath `core`.
fn impurities(source: &str, module: &[&str]) -> Vec<String> {
    let names = Names::of(source);
    let allowed = |path: &Segments| {
        let beneath = |pure: &str| format!("{}::", path.join("::")).starts_with(&format!("{pure}::"));
        let own = match path[0].as_str() {
            "super" => path.iter().filter(|segment| *segment == "super").count() <= module.len(),
            "crate" => beneath("crate::core"),
            "self" => !path.contains(&"super".to_owned()),
            first => {
                first.starts_with(char::is_uppercase) || PRIMITIVES.contains(&first) || names.defined.contains(&path[0])
            }
        };
        let foreign = PURE.iter().any(|pure| beneath(pure));
        let seeded = module.first() == Some(&"harness") && beneath(PURE_IN_THE_HARNESS);
        (own || foreign || seeded) && path.last().is_some_and(|last| last != "now")
    };
    // A path that begins with an imported name goes on from that import.
    let resolved = names.paths.iter().map(|path| {
        let import = names.imports.iter().find(|import| import.last() == path.first());
        import.map_or_else(|| path.clone(), |import| [import, &path[1..]].concat())
    });
    let paths = names.imports.iter().cloned().chain(resolved).filter(|path| !allowed(path));
    let known = |name: &String| [MACROS, KEYWORDS].concat().contains(&name.as_str()) || names.defined.contains(name);
    let macros = names.macros.iter().filter(|name| !known(name)).map(|name| format!("{name}!"));
    paths.map(|path| path.join("::")).chain(macros).collect()
}

#[test]
fn the_core_names_only_what_is_pure() {
    let check = |(module, source): (Segments, String)| {
        let module: Vec<&str> = module[1..].iter().map(String::as_str).collect();
        (module.join("::"), impurities(&source, &module))
    };
    let mut files: Vec<_> = modules(&["core"]).into_iter().map(check).collect();
    assert!(["decide", "harness::laws"].iter().all(|wanted| files.iter().any(|(module, _)| module == wanted)));
    files.retain(|(_, impurities)| !impurities.is_empty());
    assert_eq!(files, [], "move these to the shell, or add them to this test's lists if they are pure");
}

#[test]
fn each_way_out_of_the_core_is_caught() {
    for (source, caught) in [
        ("use std::fs;", "std::fs"),
        ("use ::std::{fmt, collections::{BTreeMap, HashMap}};", "std::collections::HashMap"),
        ("use std::*;", "std"),
        ("use std::env as settings;", "std::env"),
        ("use crate::shell::store;", "crate::shell::store"),
        ("use super::super::shell;", "super::super::shell"),
        ("use proptest::prelude::any;", "proptest::prelude::any"),
        ("use jiff::Timestamp; fn f() { Timestamp::now(); }", "jiff::Timestamp::now"),
        ("fn f() { format!(\"{}\", std::process::id()); }", "std::process::id"),
        ("fn f() { 0..uuid::Uuid::new_v4().len() }", "uuid::Uuid::new_v4"),
        ("fn f() { println!(); }", "println!"),
        ("const HOME: &str = env!(\"HOME\");", "env!"),
        ("#[cfg(test)] mod tests { use std::fs; } use std::net;", "std::net"),
    ] {
        assert_eq!(impurities(source, &["decide"]), [caught], "{source}");
    }
}
