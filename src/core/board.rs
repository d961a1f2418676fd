//! Project boards: which one governs a repository, which column dispatches, and where each issue stands.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::forge::EXAMPLE_BOARD;
use super::text::same_name;

/// The `project` setting: a number, or a user's or organisation's project URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProjectRef {
    /// None for a bare number, which belongs to the repository's owner.
    pub owner: Option<String>,
    pub number: u32,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a project's number, or its URL such as {EXAMPLE_BOARD}")]
pub struct BadProject;

impl FromStr for ProjectRef {
    type Err = BadProject;

    fn from_str(text: &str) -> Result<Self, BadProject> {
        let address = text.trim().split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let (owner, number) = match address.split('/').collect::<Vec<_>>()[..] {
            [number] => (None, number),
            [.., "users" | "orgs", owner, "projects", number]
            | [.., "users" | "orgs", owner, "projects", number, "views", _]
                if !owner.is_empty() =>
            {
                (Some(owner.to_owned()), number)
            }
            _ => return Err(BadProject),
        };
        // GraphQL's Int has 32 bits and a sign.
        let number = number.parse::<i32>().ok().filter(|&number| number > 0).ok_or(BadProject)?;
        Ok(Self { owner, number: number.unsigned_abs() })
    }
}

/// A project that is linked to a repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linked {
    /// GraphQL's node id.
    pub id: String,
    pub title: String,
    pub url: String,
    pub closed: bool,
}

/// Why no board governs, although the forge answered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ungoverned {
    #[error("no open project is linked to the repository")]
    Unlinked,
    #[error("the project {0} is closed; reopen it, or change `project`")]
    Closed(String),
    #[error("several open projects are linked: {}; choose one with `project`", .0.join(" and "))]
    Ambiguous(Vec<String>),
}

/// The one open project among those linked. Several are reported, never guessed between.
pub fn choose_project(linked: &[Linked]) -> Result<&Linked, Ungoverned> {
    match linked.iter().filter(|project| !project.closed).collect::<Vec<_>>()[..] {
        [] => Err(Ungoverned::Unlinked),
        [only] => Ok(only),
        ref several => {
            Err(Ungoverned::Ambiguous(several.iter().map(|p| format!("{:?} ({})", p.title, p.url)).collect()))
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnclearColumn {
    #[error("the board has no column {wanted:?}; set `project_column` to one of {has:?}")]
    Missing { wanted: String, has: Vec<Arc<str>> },
    #[error("the board has neither a Ready nor a Todo column; set `project_column` to one of {0:?}")]
    Neither(Vec<Arc<str>>),
    #[error("the board has more than one column to dispatch from; set `project_column` to one of {0:?}")]
    Several(Vec<Arc<str>>),
}

/// The column whose cards may start.
pub fn dispatch_column<'a>(columns: &'a [Arc<str>], wanted: Option<&str>) -> Result<&'a Arc<str>, UnclearColumn> {
    if let Some(wanted) = wanted {
        let exact = columns.iter().find(|column| &***column == wanted);
        let named = exact.or_else(|| columns.iter().find(|column| same_name(column, wanted)));
        return named.ok_or_else(|| UnclearColumn::Missing { wanted: wanted.to_owned(), has: columns.to_vec() });
    }
    let usual = |column: &&Arc<str>| ["ready", "todo", "to do"].iter().any(|name| same_name(column.trim(), name));
    match columns.iter().filter(usual).collect::<Vec<_>>()[..] {
        [] => Err(UnclearColumn::Neither(columns.to_vec())),
        [only] => Ok(only),
        ref several => Err(UnclearColumn::Several(several.iter().copied().cloned().collect())),
    }
}

/// Where an issue stands on a board.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub column: Arc<str>,
    /// The manual order across the whole board; lower is nearer the top.
    pub position: u32,
}

/// One complete read of a board, as far as it concerns one repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoardRead {
    pub title: String,
    pub url: String,
    pub columns: Vec<Arc<str>>,
    /// By issue number. Archived cards and those without a Status are left out. None when only the board was found.
    pub cards: Option<BTreeMap<u32, Card>>,
    /// Whether the cards took several requests, between which a drag may have hidden one.
    pub paged: bool,
}

/// The cards that are believed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placements {
    pub cards: BTreeMap<u32, Card>,
    /// Parked cards that the last read missed, and that are believed gone if the next misses them too.
    pub doubted: Vec<u32>,
}

impl Placements {
    /// What is believed after a new read of the same board.
    pub fn after(&self, mut cards: BTreeMap<u32, Card>, paged: bool, dispatch_column: &str) -> Self {
        let mut doubted = Vec::new();
        for (number, card) in &self.cards {
            let parked = &*card.column != dispatch_column;
            if paged && parked && !cards.contains_key(number) && !self.doubted.contains(number) {
                cards.insert(*number, card.clone());
                doubted.push(*number);
            }
        }
        Self { cards, doubted }
    }
}

/// The last complete read. Its cards are kept apart, as `Placements`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub title: String,
    pub url: String,
    pub columns: Vec<Arc<str>>,
    /// None while only the board has been found, because nothing was queued.
    pub read_at: Option<Timestamp>,
}

/// The board and the cards that are believed after asking again. `answer` is None if that failed, in whole or in part.
pub fn believe(
    earlier: Option<(Board, Placements)>,
    answer: Option<Result<&BoardRead, &Ungoverned>>,
    wanted_column: Option<&str>,
    now: Timestamp,
) -> Option<(Board, Placements)> {
    let Some(answer) = answer else { return earlier };
    let BoardRead { title, url, columns, cards, paged } = answer.ok()?.clone();
    let same = earlier.filter(|(board, _)| board.url == url);
    let (mut read_at, mut placements) = same.map(|(board, cards)| (board.read_at, cards)).unwrap_or_default();
    if let Some(cards) = cards {
        let column = dispatch_column(&columns, wanted_column).map_or("", |name| name);
        (read_at, placements) = (Some(now), placements.after(cards, paged, column));
    }
    Some((Board { title, url, columns, read_at }, placements))
}
