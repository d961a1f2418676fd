//! How a user names an item or a repository. A name that could mean two is refused, never guessed at.

use std::collections::BTreeSet;
use std::str::FromStr;

use url::Url;

use crate::core::ids::{IssueRef, ItemId, RepoName};
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Id(ItemId),
    Issue(Repository, u32),
    PullRequest(Repository, u32),
}

/// `owner/name`, or `name` alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repository {
    Full(RepoName),
    Short(String),
}

impl FromStr for Repository {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let short = || format!("owner/{text}").parse().map(|_: RepoName| Self::Short(text.to_owned()));
        text.parse().map(Self::Full).or_else(|_| short()).map_err(|_| "expected a repository, as owner/name or name")
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbered = || {
            let (repo, number) = text.split_once('#')?;
            Some(Self::Issue(repo.parse().ok()?, number.parse().ok()?))
        };
        let id = text.parse().ok().map(|id| Self::Id(ItemId(id)));
        id.or_else(numbered)
            .or_else(|| Self::of_url(text))
            .ok_or("expected an item's id, owner/name#N, name#N, or the URL of an issue or a pull request")
    }
}

impl Repository {
    /// The name that it was onboarded under, which a renamed repository keeps.
    pub fn resolve(&self, tx: &Tx) -> Result<RepoName> {
        Ok(tx.repo(&only(self.candidates(tx)?, |repo| repo.to_string())?)?.name)
    }

    /// Never empty: a full name that is not known stands for itself.
    fn candidates(&self, tx: &Tx) -> Result<Vec<RepoName>> {
        let means = |name: &RepoName| match self {
            Self::Full(full) => name == full,
            Self::Short(short) => name.name().eq_ignore_ascii_case(short),
        };
        let mut repos = tx.repos()?;
        repos.retain(|repo| means(&repo.name) || means(&repo.current_name));
        match self {
            Self::Short(name) if repos.is_empty() => {
                Err(Error::refused(format!("no repository is called {name}"))
                    .with_hint("`robot-army repos` lists them"))
            }
            Self::Full(name) => {
                let known = repos.iter().min_by_key(|repo| repo.name != *name);
                Ok(vec![known.map_or(name, |repo| &repo.name).clone()])
            }
            Self::Short(_) => Ok(repos.into_iter().map(|repo| repo.name).collect()),
        }
    }
}

/// The one thing that a name can mean.
fn only<T>(mut meanings: Vec<T>, name: impl Fn(&T) -> String) -> Result<T> {
    if meanings.len() == 1 {
        return Ok(meanings.remove(0));
    }
    let names: Vec<String> = meanings.iter().map(name).collect();
    Err(Error::refused(format!("that name is ambiguous: it could be {}", names.join(" or ")))
        .with_hint("give one of those"))
}

impl Target {
    /// The host and any prefix of the path do not matter, and neither does what follows the number.
    fn of_url(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let segments: Vec<&str> = url.path_segments()?.collect();
        segments.array_windows().find_map(|[owner, name, kind, number]| {
            let (repo, number) = (Repository::Full(format!("{owner}/{name}").parse().ok()?), number.parse().ok()?);
            match *kind {
                "issues" => Some(Self::Issue(repo, number)),
                "pull" | "pulls" => Some(Self::PullRequest(repo, number)),
                _ => None,
            }
        })
    }

    /// Of an issue's real and simulated items, it means the one at the effect level in force.
    pub fn resolve(&self, tx: &Tx, in_force: &InForce) -> Result<ItemRow> {
        let items = self.items(tx)?.into_iter();
        match items.min_by_key(|item| item.simulated != in_force.level.rehearses()) {
            Some(item) => Ok(item),
            None => {
                let issue = self.issue(tx)?;
                Err(Error::refused(format!("{issue} is not tracked"))
                    .with_hint(format!("`robot-army why {issue}` says why not")))
            }
        }
    }

    /// Empty for an issue that is not tracked.
    pub fn items(&self, tx: &Tx) -> Result<Vec<ItemRow>> {
        match self {
            Self::Id(id) => Ok(vec![tx.item(*id)?]),
            Self::Issue(..) | Self::PullRequest(..) => tx.items_of_issue(&self.issue(tx)?),
        }
    }

    /// The issue that is meant, whether or not it is tracked.
    pub fn issue(&self, tx: &Tx) -> Result<IssueRef> {
        let issues = match self {
            Self::Id(id) => vec![tx.item(*id)?.name()],
            Self::Issue(repo, number) => {
                let all: Vec<_> =
                    repo.candidates(tx)?.into_iter().map(|repo| IssueRef { repo, number: *number }).collect();
                let mut tracked = Vec::new();
                for issue in &all {
                    tracked.extend(tx.items_of_issue(issue)?.first().map(ItemRow::name));
                }
                if tracked.is_empty() { all } else { tracked }
            }
            Self::PullRequest(repo, number) => {
                let repo = repo.resolve(tx)?;
                let items = tx.items_of_pull_request(&repo, *number)?;
                if items.is_empty() {
                    return Err(Error::refused(format!("pull request {number} of {repo} belongs to no item"))
                        .with_hint("name its issue instead; `robot-army items --all` lists them"));
                }
                items.iter().map(ItemRow::name).collect()
            }
        };
        only(issues, IssueRef::to_string)
    }
}

/// The items that the names mean, each once and in their order. One name that means none refuses them all.
pub fn resolve_all(app: &App, targets: &[Target]) -> Result<Vec<ItemRow>> {
    let (in_force, mut seen) = (app.in_force()?, BTreeSet::new());
    let mut items: Vec<ItemRow> = app.store.read(|tx| targets.iter().map(|it| it.resolve(tx, &in_force)).collect())?;
    items.retain(|item| seen.insert(item.id));
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    #[test]
    fn an_item_is_named_as_people_name_it() {
        let app = || Repository::Full("octo/app".parse().unwrap());
        for (text, meant) in [
            ("7", Target::Id(ItemId(7))),
            ("Octo/App#7", Target::Issue(app(), 7)),
            ("app#7", Target::Issue(Repository::Short("app".into()), 7)),
            ("https://github.com/octo/app/issues/7", Target::Issue(app(), 7)),
            ("https://github.com/octo/app/issues/7/?q=1#issuecomment-9", Target::Issue(app(), 7)),
            ("https://github.com/octo/app/pull/7/files#9", Target::PullRequest(app(), 7)),
            ("http://localhost:3000/git/octo/app/pulls/7", Target::PullRequest(app(), 7)),
        ] {
            assert_eq!(text.parse(), Ok(meant), "{text}");
        }
        for text in ["", "#7", "app", "octo/app", "app#", "a b#7", "https://host/octo/app#7", "https://host/o/a/wiki/7"]
        {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn an_accepted_target_means_what_it_says(
            text in fuzz::made_of(&["o/a", "a", "#", "7", "0", "-", "+", " ", "9223372036854775807"], 4)
        ) {
            match text.parse() {
                Ok(Target::Id(id)) => assert_eq!(text.parse(), Ok(i128::from(id.0))),
                Ok(Target::Issue(repo, number)) => {
                    let (before, after) = text.split_once('#').unwrap();
                    assert_eq!((Ok(repo), Ok(number)), (before.parse(), after.parse()));
                }
                Ok(Target::PullRequest(..)) => panic!("{text} is no URL"),
                Err(_) => assert!(!["7", "a#7", "o/a#7"].contains(&text.as_str())),
            }
        }
    }
}
