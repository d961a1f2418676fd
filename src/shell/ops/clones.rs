//! Finding a repository's clone, and the repositories that a clone's remotes name.

use std::path::{Path, PathBuf};

use super::programs;
use crate::core::ids::RepoName;
use crate::core::safety::origin::without_credentials;
use crate::core::safety::remotes::{Remotes, repos_of};
use crate::shell::adapters::git::{self, Git};
use crate::shell::adapters::store::RepoRow;
use crate::shell::app::App;
use crate::shell::error::{Context, Error, Result};

/// A clone that the user has pointed at.
pub struct Pointed {
    pub path: PathBuf,
    pub repo: RepoName,
    /// Those that its other remotes name.
    pub others: Vec<RepoName>,
}

/// The clone that the directory is in.
pub fn at(directory: &Path) -> Result<Pointed> {
    programs::require_on_path("git")?;
    let here = directory.canonicalize().context(format_args!("cannot find the directory {}", directory.display()))?;
    let path = git::enclosing_clone(&here).ok_or_else(|| {
        Error::refused(format!("{} is not in a git clone", here.display())).with_hint("go into one first")
    })?;
    let urls = Git::new(&path).remote_urls()?.unwrap_or_default();
    let mut named = repos_of(&urls);
    let repo = named.next().ok_or_else(|| {
        Error::refused(format!("{} has no `origin` that ends in owner/name", path.display()))
            .with_hint("add one with `git remote add origin URL`")
    })?;
    Ok(Pointed { path, repo, others: named.collect() })
}

/// `names` are all the spellings that the repository goes by, the one that it is onboarded under first.
pub fn find(
    app: &App,
    names: &[&RepoName],
    pointed: Option<PathBuf>,
    earlier: Option<&RepoRow>,
) -> Result<(PathBuf, Remotes)> {
    if let Some(path) = app.config.repo(names[0]).path.or(pointed) {
        return verify(app, names, &path);
    }
    let under_root = |name: &&RepoName| app.config.paths.repo_root.join(name.name());
    let places = names.iter().map(under_root).chain(at(Path::new(".")).ok().map(|here| here.path));
    let clones =
        places.chain(earlier.map(|earlier| earlier.clone.clone())).filter_map(|path| verify(app, names, &path).ok());
    // A fork's clone has the same name as one of the repository itself, and must not take its place.
    let best = clones.min_by_key(|(_, remotes)| remotes.fetch != remotes.push);
    best.map_or_else(|| verify(app, names, &under_root(&names[0])), Ok)
}

fn verify(app: &App, names: &[&RepoName], path: &Path) -> Result<(PathBuf, Remotes)> {
    let (name, shown) = (names[0], path.display());
    let refused = |why: String| {
        Error::refused(why)
            .with_hint(format!("run `robot-army onboard` inside its clone, or set `path` under [repos.\"{name}\"]"))
    };
    let urls =
        Git::new(path).remote_urls()?.ok_or_else(|| refused(format!("there is no clone of {name} at {shown}")))?;
    let mut eligible = urls.clone();
    let configured = app.config.repo(name).remote;
    eligible.retain(|remote, _| configured.as_ref().is_none_or(|configured| configured == remote));
    if let (Some(_), Some(remotes)) = (Remotes::choose(&eligible, names), Remotes::choose(&urls, names)) {
        return Ok((path.canonicalize().context(shown)?, remotes));
    }
    let has =
        Vec::from_iter(eligible.iter().map(|(remote, url)| format!("its {remote} is {}", without_credentials(url))));
    let refusal = refused(match has.is_empty() {
        true => format!("{shown} has no `{}` remote", configured.clone().unwrap_or_default()),
        false => format!("{shown} is not a clone of {name}: {}", has.join(", and ")),
    });
    Err(match configured {
        Some(_) => refusal.with_hint(format!("correct `remote` under [repos.\"{name}\"], or remove it")),
        None => refusal,
    })
}
