//! What one poll asks the forge about one repository. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::core::forge::Page;
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::issue::{Dependencies, Issue, check_author, has_label};
use crate::core::item::lifecycle::State;
use crate::core::item::poll::Located;
use crate::core::item::withheld::Withheld;
use crate::shell::adapters::forge::{ApiError, BoardOutcome, BoardRequest, Cache, Forge, Repository};
use crate::shell::adapters::store::{ItemRow, RepoRow, Tx};
use crate::shell::app::InForce;
use crate::shell::error::Result;
use crate::shell::tracker::boards::board_request;
use crate::shell::tracker::identity::{ReadError, locate, verify_repo};

/// How often the board of a repository with nothing queued is looked for.
const BOARD_SEARCH_INTERVAL: SignedDuration = SignedDuration::from_mins(10);

/// How many of a repository's issues that lost their label before any work began are read in one poll.
const UNLABELLED_READS: usize = 10;

/// What is stored about a repository when its poll begins.
pub struct Known {
    pub repo: RepoRow,
    /// At the level in force: those that are not terminal.
    items: Vec<ItemRow>,
    cache: Cache,
    at: Timestamp,
}

impl Known {
    pub fn load(tx: &Tx, name: &RepoName, in_force: &InForce) -> Result<Self> {
        let mut items = tx.live_items_in(name)?;
        items.retain(|item| item.simulated == in_force.level.rehearses());
        Ok(Self { repo: tx.repo(name)?, items, cache: Cache::new(tx.pages(name)?), at: tx.now })
    }

    pub fn issue_ids(&self) -> BTreeSet<i64> {
        self.items.iter().map(|item| item.forge_id).collect()
    }
}

/// What a poll learned. It is stored whole, in one transaction.
pub struct Polled {
    pub repo: RepoName,
    pub began: Timestamp,
    /// None unless there was cause to ask.
    pub described: Option<Repository>,
    /// None unless it was read whole.
    pub listing: Option<Vec<Issue>>,
    /// Those of the listing that are, or may be, the issues of unfinished items.
    pub transferred: Vec<Withheld>,
    /// Where the turn of the unlabelled issues ended, if they are too many for one.
    pub reread_through: Option<u32>,
    /// None unless this poll has shown it either way.
    pub lacks_dependencies: Option<bool>,
    /// The items whose issues were read on their own.
    pub unlisted: Vec<(ItemId, Located)>,
    /// What blocks each issue that was asked about.
    pub dependencies: BTreeMap<u32, Dependencies>,
    /// The first thing that went wrong.
    pub trouble: Option<ReadError>,
    pub pages: Vec<(String, Option<Page>)>,
    pub board_request: Option<BoardRequest>,
    pub board: Option<BoardOutcome>,
}

impl Polled {
    /// Nothing has been learned yet.
    pub fn new(repo: RepoName, began: Timestamp) -> Self {
        Self {
            repo,
            began,
            described: None,
            listing: None,
            transferred: Vec::new(),
            reread_through: None,
            lacks_dependencies: None,
            unlisted: Vec::new(),
            dependencies: BTreeMap::new(),
            trouble: None,
            pages: Vec::new(),
            board_request: None,
            board: None,
        }
    }

    pub fn finds_an_issue_closed(&self) -> bool {
        self.unlisted.iter().any(|(_, found)| matches!(found, Located::Here(issue, ()) if !issue.open))
    }

    /// Whether the issue may be blocked, though neither the listing nor a read has said so.
    pub fn may_hide_a_blocker(&self, issue: &Issue) -> bool {
        issue.open_dependencies.is_none() && self.dependencies.get(&issue.number) == Some(&Dependencies::Unread)
    }

    fn note<T>(&mut self, read: Result<T, impl Into<ReadError>>) -> Option<T> {
        read.map_err(|error| self.trouble.get_or_insert(error.into())).ok()
    }
}

/// `is_new` says whether a listed issue would become an item.
pub fn read(forge: &Forge, in_force: &InForce, known: Known, is_new: impl Fn(&Issue) -> bool) -> Polled {
    let Known { repo, items, mut cache, at } = known;
    let mut polled = Polled::new(repo.name.clone(), at);
    let mut reader = Reader {
        forge,
        in_force,
        repo: &repo,
        items: &items,
        cache: &mut cache,
        polled: &mut polled,
        timed_out: false,
    };
    if repo.onboarded && reader.list().is_none() {
        return polled;
    }
    reader.follow();
    reader.ask_about_queue(is_new);
    polled.pages = cache.changes(polled.trouble.is_none());
    polled
}

struct Reader<'a> {
    forge: &'a Forge,
    in_force: &'a InForce,
    repo: &'a RepoRow,
    items: &'a [ItemRow],
    cache: &'a mut Cache,
    polled: &'a mut Polled,
    timed_out: bool,
}

impl Reader<'_> {
    fn list(&mut self) -> Option<()> {
        let Self { forge, repo, .. } = *self;
        let listing = self.polled.note(forge.labelled_issues(&repo.name, &self.in_force.policy.label, self.cache))?;
        // A listing does not say whose it is, and the name may have passed to another repository.
        // A blocker may be that of a branch which is no longer the default.
        if listing.changed || repo.poll_failure.is_some() || repo.blocker.is_some() {
            self.polled.described = Some(self.polled.note(verify_repo(forge, repo, self.cache))?);
        }
        self.polled.listing = Some(listing.issues);
        Some(())
    }

    /// Reads the issues that are missing from the listing.
    fn follow(&mut self) {
        let Self { forge, repo, items, .. } = *self;
        let listed: BTreeSet<i64> = self.polled.listing.iter().flatten().map(|issue| issue.id).collect();
        let followed = items.iter().filter(|item| repo.onboarded || item.is_unfinished());
        for item in self.due_for_a_read(followed.filter(|item| !listed.contains(&item.forge_id))) {
            let found = self.ask(|cache| {
                locate(forge, repo, item, forge.issue(&repo.name, item.issue, cache).map(|issue| (issue, ())))
            });
            self.polled.unlisted.extend(found.map(|found| (item.id, found)));
        }
    }

    /// Nothing waits for an issue that is known to have lost its label, so those take turns.
    fn due_for_a_read<'i>(&mut self, missing: impl Iterator<Item = &'i ItemRow>) -> Vec<&'i ItemRow> {
        let label = &self.in_force.policy.label;
        let (mut due, mut unlabelled): (Vec<_>, Vec<_>) =
            missing.partition(|item| item.is_unfinished() || has_label(&item.labels, label));
        if unlabelled.len() > UNLABELLED_READS {
            unlabelled.sort_unstable_by_key(|item| (item.issue <= self.repo.reread_through, item.issue));
            for later in unlabelled.split_off(UNLABELLED_READS) {
                self.forge.skip_issue(&self.repo.name, later.issue, self.cache);
            }
            self.polled.reread_through = unlabelled.last().map(|item| item.issue);
        }
        due.append(&mut unlabelled);
        due
    }

    /// Some servers count no dependencies in a listing. Those that have none at all answer 404 when asked for them.
    /// A refusal there concerns this issue's dependencies alone, since the listing has just been read.
    fn ask_about_dependencies(&mut self, issue: &Issue) {
        let Self { forge, repo, .. } = *self;
        let uncounted = issue.open_dependencies.is_none();
        let known_to_lack = repo.lacks_dependencies && self.polled.described.is_none();
        if uncounted && self.polled.lacks_dependencies.unwrap_or(known_to_lack) {
            self.polled.dependencies.insert(issue.number, Dependencies::Open(Vec::new()));
            return;
        }
        let answer = self.ask(|cache| match forge.open_dependencies(&repo.name, issue.number, cache) {
            Err(ApiError::NotFound(_)) if uncounted => Ok(None),
            Err(ApiError::Forbidden(..)) if uncounted => Ok(Some(Dependencies::Hidden)),
            read => Ok(Some(Dependencies::Open(read?))),
        });
        if let Some(dependencies) = &answer {
            self.polled.lacks_dependencies.get_or_insert(dependencies.is_none());
        }
        let read = answer.map_or(Dependencies::Unread, |read| read.unwrap_or(Dependencies::Open(Vec::new())));
        self.polled.dependencies.insert(issue.number, read);
    }

    /// One failure spoils no other read, except that after a timeout each further request would wait out another.
    fn ask<T>(&mut self, request: impl FnOnce(&mut Cache) -> Result<T, ReadError>) -> Option<T> {
        let answer = (!self.timed_out).then(|| request(self.cache))?;
        self.timed_out = matches!(&answer, Err(ReadError::Api(error)) if error.is_timeout());
        self.polled.note(answer)
    }

    /// Reads what blocks whatever is or will be queued, and says what is needed of the board.
    fn ask_about_queue(&mut self, is_new: impl Fn(&Issue) -> bool) {
        let Self { repo, in_force, .. } = *self;
        let Some(listing) = self.polled.listing.take() else { return };
        self.polled.lacks_dependencies = listing.iter().any(|issue| issue.open_dependencies.is_some()).then_some(false);
        let policy = in_force.policy.for_repo(&repo.name);
        let states: BTreeMap<i64, State> = self.items.iter().map(|item| (item.forge_id, item.state)).collect();
        let mut has_queue = states.values().any(|&state| state == State::Ready);
        for issue in listing.iter().filter(|issue| check_author(issue.author.as_deref(), &in_force.policy).is_ok()) {
            // A failed item is one `retry` away from the queue.
            let may_queue = match states.get(&issue.id) {
                Some(state) => matches!(state, State::Ready | State::Failed),
                None => is_new(issue),
            };
            has_queue |= may_queue && !states.contains_key(&issue.id);
            if may_queue && policy.respect_dependencies && issue.open_dependencies != Some(0) {
                self.ask_about_dependencies(issue);
            }
        }
        self.polled.listing = Some(listing);
        let sought_lately = repo.board_sought.as_ref().is_some_and(|sought| {
            sought.project.as_ref() == policy.project
                && self.polled.began.duration_since(sought.at).abs() < BOARD_SEARCH_INTERVAL
        });
        self.polled.board_request = (policy.project_ordering && (has_queue || !sought_lately))
            .then(|| board_request(repo, &in_force.policy, has_queue));
    }
}
