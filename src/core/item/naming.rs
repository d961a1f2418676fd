//! The names that an item's branch, worktree and session get.

use crate::core::ids::RepoName;

const SLUG_LENGTH: usize = 48;

/// Valid whatever the title. Each `reset` raises the generation, so an old pull request no longer counts.
pub fn branch(issue: u32, title: &str, generation: u32, simulated: bool) -> String {
    let slug: String = slug::slugify(title).chars().take(SLUG_LENGTH).collect();
    let slug = Some(slug.trim_end_matches('-')).filter(|slug| !slug.is_empty()).unwrap_or("untitled");
    let suffix = if generation > 1 { format!("-{generation}") } else { String::new() };
    format!("{}{slug}{suffix}", branch_prefix(issue, simulated))
}

/// How every branch of the issue begins.
pub fn branch_prefix(issue: u32, simulated: bool) -> String {
    format!("robot-army/{}-", folder(issue, simulated))
}

/// Whether a push of `branch` would meet one of these. `a/b` is in the way of `a`.
pub fn is_taken(branch: &str, others: &[String]) -> bool {
    others.iter().filter_map(|other| other.strip_prefix(branch)).any(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a name is one of those that `branch` gives.
pub fn is_ours(branch: &str) -> bool {
    branch.starts_with("robot-army/issue-")
}

/// Relative to the worktree root.
pub fn worktree(repo: &RepoName, issue: u32, simulated: bool) -> String {
    format!("{repo}/{}", folder(issue, simulated))
}

pub fn folder(issue: u32, simulated: bool) -> String {
    format!("{}-{issue}", if simulated { "simulated" } else { "issue" })
}

/// As the agent shows it.
pub fn session(repo: &RepoName, issue: u32) -> String {
    format!("{}#{issue}", repo.name().trim_start_matches('-'))
}
