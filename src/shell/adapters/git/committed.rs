//! Files as a commit holds them, found the way a checkout of it would find them: through its symbolic links.

use std::collections::BTreeMap;

use git2::{Oid, Repository};
use sha2::{Digest, Sha256};

use super::changes::{Entry, GITLINK, SYMLINK, TREE};
use super::program::Call;
use super::remote::network_limit;
use super::{Git, GitError, Result};

const SIZE_LIMIT: usize = 1 << 20;
/// As many as Linux follows.
const LINK_LIMIT: usize = 40;

impl Git {
    /// `None` unless `path` leads to a file inside the commit.
    pub fn file_at(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let objects = Objects { git: self };
        match objects.follow(&objects.root(commit)?, path)?.end {
            End::File(id) => objects.blob(&id, path).map(Some),
            End::Nothing | End::Folder(_) | End::Elsewhere => Ok(None),
        }
    }

    /// A digest for each of the files that is there, or folder if its path ends in a slash. It is made of object ids,
    /// which a partial clone knows without downloading the files.
    pub fn fingerprint(&self, commit: &str, paths: &[&str]) -> Result<BTreeMap<String, String>> {
        let objects = Objects { git: self };
        let root = objects.root(commit)?;
        let mut digests = BTreeMap::new();
        for &path in paths {
            let Route { mut through, end } = objects.follow(&root, path)?;
            match end {
                End::File(id) => through.push(id),
                End::Folder(id) if path.ends_with('/') => through.push(id),
                End::Nothing | End::Folder(_) => continue,
                End::Elsewhere => {}
            }
            digests.insert(path.to_owned(), hex::encode(Sha256::digest(through.join(" "))));
        }
        Ok(digests)
    }
}

struct Route {
    /// The ids of the links and the submodule on the way.
    through: Vec<String>,
    end: End,
}

enum End {
    File(String),
    Folder(String),
    Nothing,
    /// A link or a submodule leads to something that the commit does not hold, but a worktree might.
    Elsewhere,
}

struct Objects<'a> {
    git: &'a Git,
}

impl Objects<'_> {
    fn follow(&self, root: &str, path: &str) -> Result<Route> {
        // The names still to walk, last first, each with whether a link supplied it.
        let names = |path: &[u8], linked: bool| -> Vec<(Vec<u8>, bool)> {
            let names = path.rsplit(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
            names.map(|name| (name.to_vec(), linked)).collect()
        };
        let mut ahead = names(path.as_bytes(), false);
        let (mut entered, mut through) = (Vec::<String>::new(), Vec::new());
        let end = loop {
            let Some((name, linked)) = ahead.pop() else { break entered.pop().map_or(End::Nothing, End::Folder) };
            if name == b".." {
                match entered.pop() {
                    Some(_) => continue,
                    None => break End::Elsewhere,
                }
            }
            let Some(Entry { mode, id, .. }) = self.entry(entered.last().map_or(root, String::as_str), &name)? else {
                break if linked { End::Elsewhere } else { End::Nothing };
            };
            match mode {
                TREE => entered.push(id),
                GITLINK => {
                    through.push(id);
                    break End::Elsewhere;
                }
                SYMLINK => {
                    let target = self.blob(&id, path)?;
                    through.push(id);
                    if target.starts_with(b"/") || through.len() > LINK_LIMIT {
                        break End::Elsewhere;
                    }
                    ahead.extend(names(&target, true));
                }
                _ if ahead.is_empty() => break End::File(id),
                _ => break End::Nothing,
            }
        };
        Ok(Route { through, end })
    }

    fn root(&self, commit: &str) -> Result<String> {
        let tree = format!("{commit}^{{tree}}");
        match self.read(|repository| Ok(repository.revparse_single(&tree)?.id().to_string())) {
            Some(id) => Ok(id),
            None => self.program(&["rev-parse", "--verify", "--end-of-options", &tree])?.line(),
        }
    }

    fn entry(&self, tree: &str, name: &[u8]) -> Result<Option<Entry>> {
        let found = self.read(|repository| {
            let tree = repository.find_tree(Oid::from_str(tree)?)?;
            let entry = tree.iter().find(|entry| entry.name_bytes() == name);
            Ok(entry.map(|entry| Entry { mode: entry.filemode(), id: entry.id().to_string(), path: name.to_vec() }))
        });
        match found {
            Some(entry) => Ok(entry),
            None => Ok(Entry::of_tree(self.program(&["ls-tree", "-z", tree])?)?.into_iter().find(|e| e.path == name)),
        }
    }

    fn blob(&self, id: &str, path: &str) -> Result<Vec<u8>> {
        let size = match self.read(|repository| repository.odb()?.read_header(Oid::from_str(id)?)) {
            Some((size, _)) => size,
            None => self.program(&["cat-file", "-s", id])?.number()?,
        };
        if size > SIZE_LIMIT {
            return Err(GitError::failed(format!("{path} has {size} bytes, over the limit of 1 MiB; shorten it")));
        }
        match self.read(|repository| Ok(repository.find_blob(Oid::from_str(id)?)?.content().to_vec())) {
            Some(content) => Ok(content),
            None => self.program(&["cat-file", "blob", id])?.bytes(),
        }
    }

    fn read<T>(&self, read: impl FnOnce(&Repository) -> Result<T, git2::Error>) -> Option<T> {
        read(self.git.library()?).ok()
    }

    /// In a partial clone the program downloads what is missing.
    fn program(&self, args: &[&str]) -> Result<Call> {
        Ok(self.git.git(args).over_network(network_limit()?))
    }
}
