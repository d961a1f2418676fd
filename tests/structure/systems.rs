//! What is particular to Linux stays in its own module. A compiler for another system cannot see a path.

use std::path::Path;

use crate::forges::offences;

fn naming(source: &str) -> Vec<&str> {
    let follows_a_word = |line: &str, at: usize| line[..at].ends_with(char::is_alphanumeric);
    let names = |line: &&str| {
        let mut found = ["/proc", "/sys", "/dev/shm"].into_iter().flat_map(|path| line.match_indices(path));
        found.any(|(at, path)| !follows_a_word(line, at) && !line[at + path.len()..].starts_with(char::is_alphabetic))
    };
    source.lines().filter(names).collect()
}

#[test]
fn only_the_module_for_linux_names_its_file_systems() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(offences(&source, &["shell/adapters/os/linux"], naming), [""; 0]);
}

#[test]
fn a_path_is_caught_and_a_longer_word_is_not() {
    let source = "read(\"/proc/1/stat\")\nos/process.rs\n.config/systemd\n// mend /proc";
    assert_eq!(naming(source), ["read(\"/proc/1/stat\")", "// mend /proc"]);
}
