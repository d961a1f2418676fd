//! The core names nothing that could do I/O, read a clock or the environment, or draw a random number.
//!
//! `clippy.toml` forbids what is known to be impure. This allows only what is known to be pure. It reads tokens, so it
//! also sees inside macro calls.

use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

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
const MACROS: &[&str] = &["format", "matches", "prop_oneof", "stringify", "unreachable", "vec", "write", "writeln"];
const PRIMITIVES: &[&str] = &["bool", "char", "str", "f64", "i32", "i64", "u8", "u16", "u32", "u64", "usize"];
/// Before `!(`, these are not macros.
const KEYWORDS: &[&str] = &["if", "in", "match", "return", "while"];

type Segments = Vec<String>;

/// What one file names, apart from its tests.
#[derive(Default)]
struct Names {
    imports: Vec<Segments>,
    paths: Vec<Segments>,
    macros: Vec<String>,
    /// Its own modules and macros.
    defined: Vec<String>,
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    matches!(tokens, [a, b, ..] if is(a, ":") && is(b, ":")).then(|| &tokens[2..])
}

fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let ends = |t: &TokenTree| is(t, ";") || matches!(t, TokenTree::Group(g) if g.delimiter() == Delimiter::Brace);
    tokens.iter().position(ends).map_or(&[], |end| &tokens[end + 1..])
}

/// Takes the path at the head of `tokens`. Only an import's braces give more than one.
fn take_paths(tokens: &mut &[TokenTree], mut path: Segments) -> Vec<Segments> {
    while let [token, rest @ ..] = *tokens {
        match token {
            TokenTree::Ident(name) => path.push(name.to_string()),
            TokenTree::Group(group) => {
                *tokens = rest;
                let inner: Vec<TokenTree> = group.stream().into_iter().collect();
                let branches = inner.split(|token| is(token, ",")).filter(|branch| !branch.is_empty());
                return branches.flat_map(|mut branch| take_paths(&mut branch, path.clone())).collect();
            }
            _ => break,
        }
        *tokens = after_colons(rest).unwrap_or(rest);
        if after_colons(rest).is_none() {
            break;
        }
    }
    path.pop_if(|last| last == "self");
    vec![path]
}

impl Names {
    fn read(&mut self, stream: TokenStream) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut tokens = &tokens[..];
        while let [first, rest @ ..] = tokens {
            tokens = rest;
            match (first, rest) {
                (_, [TokenTree::Group(attribute), ..])
                    if is(first, "#") && attribute.to_string().replace(' ', "") == "[cfg(test)]" =>
                {
                    tokens = after_item(rest);
                }
                (TokenTree::Group(group), _) => self.read(group.stream()),
                // A method, which may have a turbofish.
                (_, [TokenTree::Ident(_), more @ ..]) if is(first, ".") && is_turbofish(more) => tokens = more,
                (_, [_, name, ..]) if is(first, "macro_rules") => self.defined.push(name.to_string()),
                (_, [name, ..]) if is(first, "mod") => self.defined.push(name.to_string()),
                _ if is(first, "use") => {
                    tokens = after_colons(rest).unwrap_or(rest);
                    self.imports.extend(take_paths(&mut tokens, Vec::new()));
                }
                (TokenTree::Ident(name), [bang, TokenTree::Group(_), ..]) if is(bang, "!") => {
                    self.macros.push(name.to_string());
                }
                (TokenTree::Ident(name), _) if !is_turbofish(rest) => {
                    if let Some(more) = after_colons(rest) {
                        tokens = more;
                        self.paths.extend(take_paths(&mut tokens, vec![name.to_string()]));
                    }
                }
                _ => {}
            }
        }
    }
}

fn is_turbofish(tokens: &[TokenTree]) -> bool {
    after_colons(tokens).and_then(<[_]>::first).is_some_and(|token| is(token, "<"))
}

/// What a file names that is not known to be pure. `module` is its path beneath `core`.
fn impurities(source: &str, module: &[&str]) -> Vec<String> {
    let mut names = Names::default();
    names.read(source.parse().expect("the file is Rust"));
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

/// Each source file beneath a directory, tests aside, with what it should not name.
fn survey(directory: &Path, module: &[&str]) -> Vec<(String, Vec<String>)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let module = if stem == "mod" { module.to_vec() } else { [module, &[stem]].concat() };
        if stem == "tests" {
            continue;
        } else if path.is_dir() {
            files.extend(survey(&path, &module));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push((module.join("::"), impurities(&fs::read_to_string(&path).unwrap(), &module)));
        }
    }
    files
}

#[test]
fn the_core_names_only_what_is_pure() {
    let mut files = survey(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/core"), &[]);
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
