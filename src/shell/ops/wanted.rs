//! How a user names a repository to `onboard`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::core::ids::RepoName;
use crate::core::safety::origin::repo_of_origin;

/// What follows `owner/name` in the address of one of a repository's pages.
const PAGES: [&str; 6] = ["issues", "pull", "pulls", "tree", "blob", "src"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    Named(RepoName),
    /// Its clone, or a directory inside that.
    At(PathBuf),
}

impl FromStr for Wanted {
    type Err = &'static str;

    /// What reads as `owner/name` is a path only if a clone stands there.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = Path::new(text);
        match text.parse() {
            Ok(name) if !path.join(".git").exists() => Ok(Self::Named(name)),
            _ if path.is_dir() => Ok(Self::At(path.to_owned())),
            _ => named_by_url(text).map(Self::Named).ok_or("expected owner/name, a repository's URL, or a directory"),
        }
    }
}

fn named_by_url(url: &str) -> Option<RepoName> {
    let url = url.split(['?', '#']).next().filter(|url| url.contains(':'))?;
    let segments: Vec<&str> = url.split('/').collect();
    // The scheme, the host, the owner and the name come first.
    let page = (5..segments.len()).find(|&index| url.starts_with("http") && PAGES.contains(&segments[index]));
    repo_of_origin(&segments[..page.unwrap_or(segments.len())].join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_named_by_any_of_its_addresses() {
        for text in [
            "octo/src",
            "https://github.com/octo/src.git",
            "https://github.com/octo/src/?tab=readme#top",
            "https://github.com/octo/src/tree/main/docs",
            "http://localhost:3000/octo/src/pulls/2",
            "git@github.com:octo/src.git",
        ] {
            assert_eq!(text.parse(), Ok(Wanted::Named("octo/src".parse().unwrap())), "{text}");
        }
        assert_eq!(".".parse(), Ok(Wanted::At(".".into())));
        assert!(
            ["/no/such/clone", "app", "https://github.com/octo"].iter().all(|text| text.parse::<Wanted>().is_err())
        );
    }
}
