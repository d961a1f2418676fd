//! Repositories, with what polls have stored about them: GitHub's pages and the board.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Tx;
use super::column::{Row, get, json_columns, table, values};
use crate::core::board::{Board, Card, Placements, ProjectRef};
use crate::core::forge::Page;
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::backoff::Strikes;
use crate::core::item::withheld::Withheld;
use crate::core::policy::Policy;
use crate::core::safety::blocker::Fingerprint;
use crate::core::safety::remotes::Remotes;
use crate::shell::error::{Error, Result};

table!(
    "repos",
    pub struct RepoRow {
        /// The name that it was onboarded under, which it keeps.
        pub name: RepoName,
        pub forge_id: i64,
        /// What GitHub calls it now.
        pub current_name: RepoName,
        pub clone: PathBuf,
        pub base_branch: String,
        pub fingerprint: Fingerprint,
        pub onboarded: bool,
        pub approved_at: Timestamp,
        pub held_since: Option<Timestamp>,
        /// The blocker that a launch met, until it is seen to be gone.
        pub blocker: Option<String>,
        pub strikes: Strikes,
        /// Whether its issues have ever been listed.
        pub listed: bool,
        pub poll_failure: Option<PollFailure>,
        pub board: Option<Board>,
        /// Why the last attempt to find or read the board came to nothing.
        pub board_problem: Option<String>,
        pub board_sought: Option<BoardSought>,
        /// The issues of its last listing that were not queued.
        pub withheld: Vec<Withheld>,
        /// Its server does not know of dependencies between issues.
        pub lacks_dependencies: bool,
        /// Queued issues that lost their label are read in turns. The next turn begins after this number.
        pub reread_through: u32,
        /// As they were found at onboarding. The configuration may name others.
        pub remotes: Remotes,
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PollFailure {
    pub since: Timestamp,
    pub cause: String,
    /// Whether the last attempt waited for an answer until its time was up.
    pub hung: bool,
}

/// When GitHub was last asked for the board, and under which `project` setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoardSought {
    pub at: Timestamp,
    pub project: Option<ProjectRef>,
}

json_columns!(Remotes, Fingerprint, Strikes, PollFailure, Board, BoardSought, Vec<Withheld>);

impl RepoRow {
    /// Onboarded, with no settings approved and nothing learned about it yet.
    pub fn new(name: RepoName, forge_id: i64, clone: PathBuf, base_branch: String, now: Timestamp) -> Self {
        Self {
            current_name: name.clone(),
            name,
            forge_id,
            clone,
            base_branch,
            fingerprint: Fingerprint::new(),
            onboarded: true,
            approved_at: now,
            held_since: None,
            blocker: None,
            strikes: Strikes::default(),
            listed: false,
            poll_failure: None,
            board: None,
            board_problem: None,
            board_sought: None,
            withheld: Vec::new(),
            lacks_dependencies: false,
            reread_through: 0,
            remotes: Remotes::default(),
        }
    }

    /// The stored board, unless it was found under another `project` setting than the policy's.
    pub fn board_under(&self, policy: &Policy) -> Option<&Board> {
        let board = self.board.as_ref()?;
        (self.board_sought.as_ref()?.project.as_ref() == policy.for_repo(&self.name).project).then_some(board)
    }
}

impl Tx<'_> {
    pub fn add_repo(&self, repo: &RepoRow) -> Result<()> {
        self.insert::<RepoRow>(repo.values()).map(drop)
    }

    /// Offboarded ones too.
    pub fn repos(&self) -> Result<Vec<RepoRow>> {
        self.select("ORDER BY name", [])
    }

    /// Those with an open session, or a real item that has been dispatched and is not terminal.
    pub fn repos_with_work(&self) -> Result<Vec<RepoRow>> {
        let begun = "SELECT repo FROM items INDEXED BY items_begun \
                     WHERE dispatched AND NOT simulated AND state NOT IN ('done', 'abandoned')";
        let open = "SELECT repo FROM sessions INDEXED BY sessions_open CROSS JOIN items ON items.id = item \
                    WHERE closed_at IS NULL";
        self.select(&format!("WHERE name IN ({begun} UNION {open})"), [])
    }

    /// Those where a launch met a blocker.
    pub fn blocked_repos(&self) -> Result<Vec<RepoRow>> {
        self.select("WHERE blocker IS NOT NULL", [])
    }

    pub fn find_repo(&self, name: &RepoName) -> Result<Option<RepoRow>> {
        self.first("WHERE name = ?", values![*name])
    }

    pub fn repo(&self, name: &RepoName) -> Result<RepoRow> {
        self.find_repo(name)?.ok_or_else(|| {
            Error::refused(format!("{name} has never been onboarded"))
                .with_hint(format!("check the name with `robot-army repos`, or run `robot-army onboard {name}`"))
        })
    }

    /// Writes only if `change` changed something.
    pub fn update_repo<T>(&self, name: &RepoName, change: impl FnOnce(&mut RepoRow) -> T) -> Result<T> {
        let before = self.repo(name)?;
        let mut repo = before.clone();
        let value = change(&mut repo);
        if repo != before {
            self.save(&repo)?;
        }
        Ok(value)
    }

    pub fn pages(&self, repo: &RepoName) -> Result<BTreeMap<String, Page>> {
        let pages = self.query("SELECT key, etag, next, body FROM pages WHERE repo = ?", values![*repo], |row| {
            Ok((get(row, 0)?, Page { etag: get(row, 1)?, next: get(row, 2)?, body: get(row, 3)? }))
        })?;
        Ok(pages.into_iter().collect())
    }

    /// None deletes the page.
    pub fn set_page(&self, repo: &RepoName, key: &String, page: Option<&Page>) -> Result<()> {
        match page {
            Some(Page { etag, next, body }) => self.execute(
                "INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, ?)",
                values![*repo, *key, *etag, *next, *body],
            ),
            None => self.execute("DELETE FROM pages WHERE repo = ? AND key = ?", values![*repo, *key]),
        }
        .map(drop)
    }

    pub fn placements(&self, repo: &RepoName) -> Result<Placements> {
        let sql = "SELECT issue, column_name, position, doubted FROM cards WHERE repo = ? ORDER BY issue";
        let mut placements = Placements::default();
        self.query(sql, values![*repo], |row| {
            let issue = get(row, 0)?;
            placements.cards.insert(issue, Card { column: get(row, 1)?, position: get(row, 2)? });
            placements.doubted.extend(get::<bool>(row, 3)?.then_some(issue));
            Ok(())
        })?;
        Ok(placements)
    }

    pub fn set_placements(&self, repo: &RepoName, placements: &Placements) -> Result<()> {
        self.execute("DELETE FROM cards WHERE repo = ?", values![*repo])?;
        for (issue, card) in &placements.cards {
            let row = values![*repo, *issue, card.column, card.position, placements.doubted.contains(issue)];
            self.execute("INSERT INTO cards VALUES (?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    /// The cards of one repository's items that are not terminal.
    pub fn live_cards(&self, repo: &RepoName) -> Result<Vec<(ItemId, Card)>> {
        let sql = "SELECT id, column_name, position FROM items INDEXED BY items_live CROSS JOIN cards USING (repo, issue) \
                   WHERE state NOT IN ('done', 'abandoned') AND items.repo = ?";
        self.query(sql, values![*repo], |row| Ok((get(row, 0)?, Card { column: get(row, 1)?, position: get(row, 2)? })))
    }
}
