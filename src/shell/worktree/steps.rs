//! The `post_create` steps that prepare a worktree. Any of them may be repeated after a failure or a crash, so none
//! replaces a file that is already there, and none writes outside the worktree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::core::ids::IssueRef;
use crate::core::item::backoff::Failure;
use crate::core::safety::cleanup::{Placed, WorkFacts};
use crate::shell::adapters::config::Step;
use crate::shell::adapters::git::{REDIRECTING_VARIABLES, tracked_files};
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::subprocess::{self, ATTEMPT_VARIABLE};
use crate::shell::worktree::steps::subprocess::RunError;

/// A copy is written under this name first, so that a crash never leaves half a file under the real one.
const PARTIAL: &str = ".robot-army-partial";

pub struct Site<'a> {
    pub clone: &'a Path,
    pub worktree: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    pub attempt: &'a str,
    pub issue: &'a IssueRef,
    pub branch: &'a str,
}

pub fn run_step(step: &Step, site: &Site) -> Result<Vec<Placed>, Failure> {
    let outcome = match step {
        Step::Run { command, timeout } => run(command, *timeout, site).map(|()| Vec::new()),
        Step::Copy(path) => place(path, site, Placer::copy),
        Step::Link(path) => place(path, site, Placer::link),
    };
    outcome.map_err(|failure| Failure { what: format!("the post_create step ({step}) {}", failure.what), ..failure })
}

/// What `look` finds, less the unchanged placed files, and with the edited ones, which git may be ignoring.
pub fn discount_placed<E>(
    worktree: &Path,
    placed: &[Placed],
    look: impl FnOnce() -> Result<WorkFacts, E>,
) -> Result<WorkFacts, E> {
    // Reading them all is slow, so it comes before the look. After it, only those that were touched are read again.
    let stamp = |file: &Path| file.symlink_metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
    let files = placed.iter().map(|placed| worktree.join(&placed.path));
    let read: Vec<_> = files.map(|file| (stamp(&file), digest_of(&file), file)).collect();
    let mut facts = look()?;
    let (mut unchanged, mut edited) = (BTreeSet::new(), BTreeSet::new());
    for (Placed { path, digest }, (then, found, file)) in placed.iter().zip(read) {
        match if stamp(&file) == then { found } else { digest_of(&file) } {
            Ok(now) if now == *digest => unchanged.insert(path),
            // Nothing is lost with a file that is gone, and git reports on a directory that took its place.
            Err(error) if is_no_file(&error) => continue,
            _ => edited.insert(path),
        };
    }
    if !edited.is_empty() {
        // Of a file that has since been committed, git knows best. If it cannot say, the edit counts.
        let tracked = tracked_files(worktree).unwrap_or_default();
        facts.changed.extend(edited.into_iter().filter(|path| !tracked.contains(*path)).cloned());
    }
    facts.changed.retain(|path| !unchanged.contains(path));
    facts.changed.sort();
    facts.changed.dedup();
    Ok(facts)
}

fn is_no_file(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidInput)
}

fn run(command: &str, timeout: Duration, site: &Site) -> Result<(), Failure> {
    let mut shell = Command::new("sh");
    for name in REDIRECTING_VARIABLES.iter().chain(&Host::LOCATING_VARIABLES) {
        shell.env_remove(name);
    }
    shell.args(["-c", command]).current_dir(site.worktree).envs(site.env).env(ATTEMPT_VARIABLE, site.attempt);
    shell.env("ROBOT_ARMY_REPO", site.issue.repo.as_str());
    shell.env("ROBOT_ARMY_ISSUE", site.issue.number.to_string());
    shell.env("ROBOT_ARMY_BRANCH", site.branch);
    let done = subprocess::run(&mut shell, timeout).map_err(RunError::failure)?;
    if done.status.success() {
        return Ok(());
    }
    let ending = done.status.code().map_or_else(|| done.status.to_string(), |code| format!("exit code {code}"));
    Err(Failure::new(format!("failed with {ending}"), done.last_words()))
}

fn place(
    path: &Path,
    site: &Site,
    put: fn(&mut Placer, &Path, &Path) -> io::Result<()>,
) -> Result<Vec<Placed>, Failure> {
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    let source = site.clone.join(&path);
    if !source.exists() {
        return Err(Failure::new(
            "failed",
            format!("{} does not exist; create it, or take the step out", source.display()),
        ));
    }
    let placed = || {
        let mut placer = Placer { worktree: site.worktree.canonicalize()?, placed: Vec::new() };
        let mut target = placer.worktree.clone();
        for parent in path.parent().into_iter().flatten() {
            target = placer.directory(&target.join(parent), 0o777)?;
        }
        target.extend(path.file_name());
        put(&mut placer, &std::path::absolute(&source)?, &target)?;
        io::Result::Ok(placer.placed)
    };
    let mut placed = placed().map_err(|cause| Failure::new("failed", cause))?;
    // A file that the checkout brought is not ours to discount.
    let tracked = tracked_files(site.worktree).map_err(|cause| Failure::new("failed", cause))?;
    placed.retain(|file| !tracked.contains(&file.path));
    Ok(placed)
}

/// Every target that it is given lies in a canonical directory inside the worktree.
struct Placer {
    worktree: PathBuf,
    placed: Vec<Placed>,
}

impl Placer {
    /// A link that the step itself names is followed, since a relative one would dangle in the worktree.
    fn copy(&mut self, source: &Path, target: &Path) -> io::Result<()> {
        self.copy_entry(&source.canonicalize()?, target)
    }

    fn copy_entry(&mut self, source: &Path, target: &Path) -> io::Result<()> {
        let found = source.symlink_metadata().map_err(at(source))?;
        if found.is_symlink() {
            self.link(&fs::read_link(source)?, target)
        } else if found.is_file() {
            self.copy_file(source, target, found.permissions())
        } else if found.is_dir() && source != self.worktree {
            self.copy_directory(source, target, found.permissions())
        } else {
            // A socket or a pipe has no content, and a copy of the worktree into itself would have no end.
            Ok(())
        }
    }

    fn copy_directory(&mut self, source: &Path, target: &Path, permissions: Permissions) -> io::Result<()> {
        let is_new = !is_there(target);
        let target = self.directory(target, permissions.mode() | 0o700)?;
        for entry in fs::read_dir(source).map_err(at(source))? {
            let name = entry?.file_name();
            self.copy_entry(&source.join(&name), &target.join(&name))?;
        }
        // Last, in case it is read-only.
        if is_new { fs::set_permissions(&target, permissions) } else { Ok(()) }
    }

    fn copy_file(&mut self, source: &Path, target: &Path, permissions: Permissions) -> io::Result<()> {
        let partial = target.with_file_name(PARTIAL);
        if is_there(&partial) {
            fs::remove_file(&partial).map_err(at(&partial))?;
        }
        if !is_there(target) {
            let dir = target.parent().unwrap_or(&self.worktree);
            let mut copy = tempfile::Builder::new().prefix(PARTIAL).rand_bytes(0).tempfile_in(dir)?;
            io::copy(&mut File::open(source).map_err(at(source))?, copy.as_file_mut()).map_err(at(target))?;
            copy.as_file().set_permissions(permissions)?;
            copy.persist_noclobber(target).map_err(|failure| at(target)(failure.error))?;
        }
        // The source's digest, so that a file which was kept for its other content counts as edited.
        self.note(target, digest_of(source).map_err(at(source))?);
        Ok(())
    }

    fn link(&mut self, points_at: &Path, target: &Path) -> io::Result<()> {
        if !is_there(target) {
            symlink(points_at, target).map_err(at(target))?;
        }
        self.note(target, digest_of_link(points_at));
        Ok(())
    }

    /// Makes the directory if need be, and returns where it really is.
    fn directory(&self, dir: &Path, mode: u32) -> io::Result<PathBuf> {
        if !is_there(dir) {
            DirBuilder::new().mode(mode).create(dir).map_err(at(dir))?;
        }
        dir.canonicalize().ok().filter(|real| real.starts_with(&self.worktree) && real.is_dir()).ok_or_else(|| {
            io::Error::other(format!("{} is not a directory inside the worktree; move it away", dir.display()))
        })
    }

    fn note(&mut self, target: &Path, digest: String) {
        let path = target.strip_prefix(&self.worktree).unwrap_or(target).display().to_string();
        self.placed.push(Placed { path, digest });
    }
}

/// True also of a dangling link.
fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}

fn digest_of(path: &Path) -> io::Result<String> {
    let found = path.symlink_metadata()?;
    if found.is_symlink() {
        return Ok(digest_of_link(&fs::read_link(path)?));
    }
    if !found.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), [0; 16 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(format!("file:{}", hex::encode(hasher.finalize()))),
            count => hasher.update(&buffer[..count]),
        }
    }
}

fn digest_of_link(points_at: &Path) -> String {
    format!("link:{}", hex::encode(Sha256::digest(points_at.as_os_str().as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::adapters::git::tests::World;

    fn step(world: &World, step: Step) -> Result<Vec<Placed>, String> {
        let env = BTreeMap::from([("GREETING".to_owned(), "a $b".to_owned())]);
        let (clone, worktree, issue) = (&world.clone, &world.tree, &"o/a#7".parse().unwrap());
        run_step(&step, &Site { clone, worktree, env: &env, attempt: "try-1", issue, branch: "work" })
            .map_err(|failure| failure.to_string())
    }

    fn shell(world: &World, command: &str, timeout: Duration) -> Result<Vec<Placed>, String> {
        step(world, Step::Run { command: command.to_owned(), timeout })
    }

    fn changed(world: &World, placed: &[Placed]) -> Vec<String> {
        discount_placed(&world.tree, placed, || Ok::<_, ()>(world.work())).unwrap().changed
    }

    #[test]
    fn a_command_runs_in_the_worktree_with_its_environment_and_its_failure_is_told() {
        let world = World::new().launched();
        let long = Duration::from_secs(60);
        shell(&world, r#"echo "$GREETING $ROBOT_ARMY_ATTEMPT" > seen"#, long).unwrap();
        assert_eq!(world.in_tree("cat seen"), "a $b try-1");
        let failure = shell(&world, "cat seen >&2; exit 7", long).unwrap_err();
        assert!(failure.contains("cat seen") && failure.ends_with("exit code 7: a $b try-1"), "{failure}");
        assert!(shell(&world, "sleep 600", Duration::from_millis(20)).unwrap_err().contains("timed out"));
    }

    #[test]
    fn a_copy_keeps_modes_and_links_and_can_be_repeated_after_a_crash() {
        let world = World::new().launched();
        world.in_clone("mkdir -p a/b/c; echo x > a/b/c/run; chmod 751 a/b/c/run; chmod 710 a/b/c; ln -s c/run a/b/go");
        let placed = step(&world, Step::Copy("./a/b/".into())).unwrap();
        assert_eq!(world.in_tree("stat -c %a a/b/c a/b/c/run; readlink a/b/go; cat a/b/go"), "710\n751\nc/run\nx");
        world.in_tree(&format!("mv a/b/c/run a/b/c/{PARTIAL}"));
        assert_eq!(step(&world, Step::Copy("a/b".into())).unwrap(), placed);
        assert_eq!(changed(&world, &[]), ["a/b/c/run", "a/b/go"]);
        assert_eq!(changed(&world, &placed), [""; 0]);
    }

    #[test]
    fn an_edited_copy_is_kept_and_counts_as_work_although_ignored() {
        let world = World::new().launched();
        world.in_clone("echo secret > real; ln -s real .env");
        let placed = step(&world, Step::Copy(".env".into())).unwrap();
        assert_eq!(world.in_tree("cat .env; echo mine > .env"), "secret");
        assert_eq!(step(&world, Step::Copy(".env".into())).unwrap(), placed);
        assert_eq!(world.in_tree("cat .env"), "mine");
        assert_eq!(changed(&world, &placed), [".env"]);
        world.in_tree("git add -f .env; git commit -m env");
        assert_eq!(changed(&world, &placed), [""; 0]);
        world.in_tree("git rm .env; git commit -m gone");
        assert_eq!(changed(&world, &placed), [""; 0]);
    }

    #[test]
    fn a_copy_that_is_edited_during_the_look_counts_as_work() {
        let world = World::new().launched();
        world.in_clone("echo secret > .env");
        let placed = step(&world, Step::Copy(".env".into())).unwrap();
        let look = || Ok::<_, ()>((world.work(), world.in_tree("echo mine > .env")).0);
        assert_eq!(discount_placed(&world.tree, &placed, look).unwrap().changed, [".env"]);
    }

    #[test]
    fn a_link_is_no_work_until_a_file_replaces_it() {
        let world = World::new().launched();
        world.in_clone("echo secret > .env; mkdir cache");
        let placed = [".env", "cache", "cache"].map(|path| step(&world, Step::Link(path.into())).unwrap()).concat();
        assert_eq!(fs::read_link(world.tree.join("cache")).unwrap(), world.clone.join("cache"));
        assert_eq!(changed(&world, &placed), [""; 0]);
        world.in_tree("rm .env; echo mine > .env");
        assert_eq!(changed(&world, &placed), [".env"]);
    }

    #[test]
    fn a_tracked_file_is_neither_replaced_nor_claimed() {
        let world = World::new().launched();
        world.in_clone("echo local > README");
        assert_eq!(step(&world, Step::Copy("README".into())), Ok(Vec::new()));
        assert_eq!(world.in_tree("cat README"), "hello");
    }

    #[test]
    fn nothing_is_written_through_a_link_that_leaves_the_worktree() {
        let world = World::new().launched();
        world.in_clone("mkdir conf; echo x > conf/key; echo x > .env");
        world.in_tree("mkdir ../outside; ln -s ../outside conf; ln -s ../outside/env .env");
        for bad in [Step::Copy("conf/key".into()), Step::Copy("conf".into()), Step::Link("conf/key".into())] {
            assert!(step(&world, bad).unwrap_err().contains("not a directory inside the worktree"));
        }
        step(&world, Step::Copy(".env".into())).unwrap();
        assert_eq!(world.in_tree("ls -A ../outside"), "");
    }

    #[test]
    fn a_missing_source_is_named_with_its_fix() {
        let failure = step(&World::new().launched(), Step::Link(".env".into())).unwrap_err();
        assert!(failure.ends_with("/.env does not exist; create it, or take the step out"), "{failure}");
    }
}
