//! Which of a clone's remotes a repository is fetched from, and which its branches go to.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::origin::{origin_matches, repo_of_origin};
use crate::core::ids::RepoName;

/// A remote's name. The default is `origin`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Remote(pub String);

impl Default for Remote {
    fn default() -> Self {
        Self("origin".to_owned())
    }
}

impl Remote {
    pub fn is_origin(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A clone's remotes, each with the URL that it is fetched from.
pub type Urls = BTreeMap<Remote, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remotes {
    /// It has the issues, the base branch and the pull requests.
    pub fetch: Remote,
    pub push: Remote,
}

impl Remotes {
    /// For the repository that goes by these names. None if no remote ends in one of them.
    pub fn choose(urls: &Urls, names: &[&RepoName]) -> Option<Self> {
        let (fetch, _) = by_custom(urls).find(|(_, url)| names.iter().any(|name| origin_matches(url, name)))?;
        let push = urls.keys().find(|remote| remote.is_origin()).unwrap_or(fetch);
        Some(Self { fetch: fetch.clone(), push: push.clone() })
    }

    /// The repository that branches go to, if that is another than the one with the issues.
    pub fn fork(&self, urls: &Urls) -> Option<RepoName> {
        let named = |remote| repo_of_origin(urls.get(remote)?);
        named(&self.push).filter(|fork| named(&self.fetch).as_ref() != Some(fork))
    }
}

/// The repositories that a clone's remotes name. The first is the one that it is a clone of.
pub fn repos_of(urls: &Urls) -> impl Iterator<Item = RepoName> {
    by_custom(urls).filter_map(|(_, url)| repo_of_origin(url))
}

/// `origin`, then `upstream`, and then the others by name.
fn by_custom(urls: &Urls) -> impl Iterator<Item = (&Remote, &String)> {
    let mut all = Vec::from_iter(urls);
    all.sort_by_key(|(remote, _)| (!remote.is_origin(), remote.0 != "upstream"));
    all.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(remotes: &[(&str, &str)]) -> Urls {
        remotes.iter().map(|&(remote, repo)| (Remote(remote.into()), format!("git@host:{repo}.git"))).collect()
    }

    fn chosen(remotes: &[(&str, &str)]) -> Option<String> {
        let remotes_of = |urls| Remotes::choose(&urls, &[&"acme/app".parse().unwrap()]).map(|chosen| (chosen, urls));
        let (chosen, urls) = remotes_of(urls(remotes))?;
        Some(format!("{} {} {:?}", chosen.fetch, chosen.push, chosen.fork(&urls).map(|fork| fork.to_string())))
    }

    #[test]
    fn the_remote_that_ends_in_the_name_is_fetched_and_origin_is_pushed_to() {
        assert_eq!(chosen(&[("a", "acme/app"), ("origin", "Acme/App")]).unwrap(), "origin origin None");
        let fork = [("a", "acme/app"), ("origin", "me/app"), ("upstream", "acme/app")];
        assert_eq!(chosen(&fork).unwrap(), r#"upstream origin Some("me/app")"#);
        assert_eq!(repos_of(&urls(&fork)).next().unwrap().as_str(), "me/app");
        assert_eq!(chosen(&[("mine", "me/app"), ("work", "acme/app")]).unwrap(), "work work None");
        assert_eq!(chosen(&[("origin", "me/app")]), None);
    }
}
