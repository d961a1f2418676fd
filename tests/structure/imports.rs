//! The shell's imports point down one list, and the files of a folder never import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};

use crate::names::{Names, Segments, modules};

/// The children of a folder, each of which may import only those after it.
const ORDERS: [(&str, &str); 2] = [
    ("shell", "cli web demo report daemon ops session worktree tracker app adapters error"),
    ("shell::adapters", "service_environment config state git forge agent host webhook http os store"),
];

type Modules = BTreeMap<Segments, Names>;

/// The module that defines what `path` names when it is written in `here`, seen through re-exports.
fn definer(modules: &Modules, here: &[String], path: &[String]) -> Option<Segments> {
    let (first, rest) = path.split_first()?;
    let mut module = match first.as_str() {
        "crate" => Vec::new(),
        "super" => return definer(modules, &here[..here.len() - 1], &[&["self".to_owned()], rest].concat()),
        "self" if rest.first().is_some_and(|next| next == "super") => return definer(modules, here, rest),
        "self" => here.to_vec(),
        _ => Some([here, &path[..1]].concat()).filter(|child| modules.contains_key(child))?,
    };
    for segment in rest {
        let child = [&module[..], std::slice::from_ref(segment)].concat();
        if !modules.contains_key(&child) {
            let passed_on = modules.get(&module)?.imports.iter().find(|import| import.last() == Some(segment));
            return passed_on.map_or(Some(module.clone()), |import| definer(modules, &module, import));
        }
        module = child;
    }
    Some(module)
}

/// Every import that points up a list, and every one that lies on a circle.
fn violations(sources: Vec<(Segments, String)>) -> BTreeSet<String> {
    let modules: Modules = sources.into_iter().map(|(module, source)| (module, Names::of(&source))).collect();
    // Between two children of one folder. What a folder's own `mod.rs` defines is shared by its children.
    let mut edges: BTreeSet<(String, String, String)> = BTreeSet::new();
    for (from, names) in &modules {
        for to in names.imports.iter().chain(&names.paths).filter_map(|path| definer(&modules, from, path)) {
            if let Some(depth) = from.iter().zip(&to).position(|(ours, theirs)| ours != theirs) {
                edges.insert((from[..depth].join("::"), from[depth].clone(), to[depth].clone()));
            }
        }
    }
    let is_wrong = |(folder, from, to): &&(String, String, String)| {
        if let Some((_, order)) = ORDERS.iter().find(|(ordered, _)| ordered == folder) {
            let rank = |child| order.split(' ').position(|listed| listed == child);
            return rank(from).zip(rank(to)).is_none_or(|(from, to)| from > to);
        }
        let (mut reached, mut ahead) = (BTreeSet::new(), vec![to]);
        while let Some(next) = ahead.pop() {
            let onward = edges.iter().filter(|edge| (&edge.0, &edge.1) == (folder, next)).map(|edge| &edge.2);
            ahead.extend(onward.filter(|&child| reached.insert(child)));
        }
        reached.contains(from)
    };
    edges.iter().filter(is_wrong).map(|(folder, from, to)| format!("in {folder}, {from} imports {to}")).collect()
}

#[test]
fn the_imports_of_the_shell_point_one_way() {
    assert_eq!(violations(modules(&["shell"])), BTreeSet::new());
}

#[test]
fn an_import_from_above_and_a_circle_through_a_re_export_are_caught() {
    let sources = [
        ("shell", ""),
        ("shell::cli", "use super::ops::a::A;"),
        ("shell::ops", "pub use self::a::A; fn f() { crate::shell::cli::main() }"),
        ("shell::ops::a", "use super::b::B;"),
        ("shell::ops::b", "use super::A;"),
        ("shell::ops::c", "use super::{A, b};"),
    ];
    let sources = sources.map(|(module, source)| (module.split("::").map(str::to_owned).collect(), source.to_owned()));
    let caught = ["in shell, ops imports cli", "in shell::ops, a imports b", "in shell::ops, b imports a"];
    assert_eq!(Vec::from_iter(violations(sources.into())), caught);
}
