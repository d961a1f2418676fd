//! The commits that would go with a reflog.

use std::collections::BTreeSet;

use super::Result;
use super::program::Caller;
use super::proof::Answer;
use crate::core::safety::reflog::{Entry, Move, Trail, trail};

/// How far back the history is searched for the copy of a commit.
const COPIES_WITHIN: &str = "--max-count=1000";
const SHORT_ID: usize = 10;

/// Short ids of the commits that were made on `reference`, now at `head`, and that nothing else holds or stands for.
pub(super) fn left_behind(
    git: Caller,
    reference: &str,
    head: &str,
    answer: &Answer,
    holders: &[&str],
) -> Result<Vec<String>> {
    let log = |args: &[&str]| git(&[&["log", "--no-show-signature"], args, &["--"]].concat());
    let lines = log(&["--walk-reflogs", "--format=%H %T %gs", reference]).lines()?;
    let entries: Vec<Entry> = lines.iter().rev().filter_map(|line| entry(line)).collect();
    let Trail { made, mut drafts } = trail(&entries);
    drafts.push(head);
    let made: Vec<String> = made.into_iter().map(str::to_owned).collect();
    let mut left = answer.unproved(git, &made, holders, &drafts)?;
    left.retain(|commit| made.contains(commit));
    if left.is_empty() {
        return Ok(left);
    }
    // A cherry-pick and a rebase keep a commit's author, time and subject, and the copy changes the same files.
    let format = "--format=%H %at %ae %s";
    let history = log(&[format, COPIES_WITHIN, head]).lines()?;
    let changed = |id: &str| {
        let paths = git(&["diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", "--name-only", id]);
        paths.records().map(BTreeSet::from_iter)
    };
    let has_copy = |id: &str, mark: &str| -> Result<bool> {
        for (copy, _) in history.iter().filter_map(|line| line.split_once(' ')).filter(|(_, other)| *other == mark) {
            if changed(id)?.is_subset(&changed(copy)?) {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let left = log(&[format, "--no-walk", "--stdin"]).input(left.join("\n").into()).lines()?;
    let mut uncopied = Vec::new();
    for (id, mark) in left.iter().filter_map(|line| line.split_once(' ')) {
        uncopied.extend((!has_copy(id, mark)?).then(|| id.chars().take(SHORT_ID).collect::<String>()));
    }
    Ok(uncopied)
}

fn entry(line: &str) -> Option<Entry> {
    let mut parts = line.splitn(3, ' ');
    let (commit, tree, message) = (parts.next()?.to_owned(), parts.next()?.to_owned(), parts.next().unwrap_or(""));
    let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
    let step = action.strip_suffix(')').and_then(|action| action.rsplit_once('(')).map(|(_, step)| step);
    let by = match (action.split(' ').next().unwrap_or(""), step) {
        ("commit", Some("amend")) => Move::Rewrite,
        ("commit", _) => Move::Commit,
        (_, Some("start")) => Move::RebaseStart,
        (_, Some("finish")) => Move::RebaseEnd,
        (_, Some("abort")) => Move::RebaseAbort,
        ("rebase", _) | (_, Some(_)) => Move::Rewrite,
        ("reset", _) => Move::Reset,
        ("" | "checkout" | "branch" | "Branch" | "clone" | "fetch", _) => Move::Visit,
        _ if detail.eq_ignore_ascii_case("fast-forward") => Move::Visit,
        _ => Move::Commit,
    };
    Some(Entry { by, commit, tree })
}
