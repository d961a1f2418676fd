//! Outside the adapters, no code, message or template names a forge. It asks `ForgeKind` for the name.

use std::fs;
use std::path::Path;

/// `ForgeKind` itself, the list of how secrets begin, the adapters, and the demo, which has a GitHub of its own for the
/// crate's root to export.
const EXEMPT: [&str; 5] = ["core/forge.rs", "core/notify/quote.rs", "shell/adapters", "shell/demo", "lib.rs"];

/// The lines that name one, up to the file's tests.
fn naming(source: &str) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let names = |line: &&str| ["github", "gitea", "forgejo"].iter().any(|name| line.to_lowercase().contains(name));
    code.lines().filter(names).collect()
}

/// The lines below `path` that `naming` picks, apart from those in tests and in what is exempt.
pub fn offences(path: &Path, exempt: &[&str], naming: fn(&str) -> Vec<&str>) -> Vec<String> {
    if path.ends_with("tests") || exempt.iter().any(|exempt| path.ends_with(Path::new("src").join(exempt))) {
        return Vec::new();
    }
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| offences(&entry.unwrap().path(), exempt, naming))
            .collect();
    }
    let source = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    naming(&source).into_iter().map(|line| format!("{}: {}", path.display(), line.trim())).collect()
}

#[test]
fn nothing_above_the_adapters_names_a_forge() {
    assert_eq!(offences(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &EXEMPT, naming), [""; 0]);
}

#[test]
fn a_name_is_caught_in_any_case_and_not_in_a_test() {
    let source = "let GITEA_TOKEN;\nlet forge;\n<a>GitHub</a>\n#[cfg(test)]\nmod tests { github }";
    assert_eq!(naming(source), ["let GITEA_TOKEN;", "<a>GitHub</a>"]);
}
