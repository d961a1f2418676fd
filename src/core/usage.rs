//! What sessions have used: tokens, and the agent's own figure for their cost. There is no price list here.

use std::collections::BTreeMap;
use std::ops::{Add, AddAssign};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::budget::{Allowance, Cost, Usd};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    fn zip(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            output: join(self.output, other.output),
            cache_read: join(self.cache_read, other.cache_read),
            cache_write: join(self.cache_write, other.cache_write),
        }
    }

    /// How many more of each kind it has than `other`. A response that is met again adds only that.
    pub fn over(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn total(self) -> u64 {
        [self.input, self.output, self.cache_read, self.cache_write].into_iter().fold(0, u64::saturating_add)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

/// Of an item, or of all items in some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(skip_serializing_if = "Tokens::is_empty")]
    pub tokens: Tokens,
    /// None while the agent has given no figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Usd>,
    /// Some of it was used on a subscription, so the cost was not charged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subscribed: bool,
}

impl Usage {
    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty() && self.cost.is_none()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens + other.tokens;
        self.cost = self.cost.or(other.cost).map(|_| self.cost.into_iter().chain(other.cost).sum());
        self.subscribed |= other.subscribed;
    }
}

/// What one line of an agent's files says was used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub at: Timestamp,
    pub used: Used,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Used {
    /// By one response of the model. It may be stated many times, and in several files.
    Response { id: String, tokens: Tokens },
    /// The conversation's cost so far, stated as a session leaves it.
    Total(Usd),
    /// How much of the subscription is used, in each of its windows.
    Allowances(Vec<Allowance>),
}

/// How far one conversation has been counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    /// By the name of each of its files.
    pub bookmarks: BTreeMap<String, Bookmark>,
    pub tally: Tally,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub offset: u64,
    /// Of the bytes just before it, which are others if the file has been replaced.
    pub digest: String,
}

/// One conversation's cost, from figures that are each a total so far and may be met any number of times.
///
/// A resumed session counts on from the last final figure. One that is killed states none, so the next one's figures
/// leave out what it had cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The highest final figure.
    stated: Option<Usd>,
    /// The latest session that has given a live figure, and its highest.
    live: Option<(i64, Usd)>,
    /// What earlier sessions cost and never stated.
    unstated: Usd,
}

impl Tally {
    fn total(self) -> Option<Usd> {
        self.stated.max(self.live.map(|(_, usd)| usd)).map(|usd| [usd, self.unstated].into_iter().sum())
    }

    /// Returns what the figure adds, if it is news.
    pub fn take_final(&mut self, usd: Usd) -> Option<Usd> {
        self.advance(Self { stated: self.stated.max(Some(usd)), ..*self })
    }

    /// Like `take_final`. A later session has a higher number.
    pub fn take_live(&mut self, session: i64, usd: Usd) -> Option<Usd> {
        let killed = self.live.filter(|&(earlier, _)| earlier < session);
        let lost = killed.map(|(_, last)| Usd(last.0.saturating_sub(self.stated.unwrap_or_default().0)));
        let unstated = lost.into_iter().chain([self.unstated]).sum();
        self.advance(Self { live: self.live.max(Some((session, usd))), unstated, ..*self })
    }

    fn advance(&mut self, next: Self) -> Option<Usd> {
        let before = std::mem::replace(self, next).total();
        next.total().filter(|&total| Some(total) > before).map(|total| Usd(total.0 - before.unwrap_or_default().0))
    }
}

/// The latest figure for each window of the subscription, with the time at which it was first seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowances(Vec<(Timestamp, Allowance)>);

impl Allowances {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn latest(&self) -> Vec<Allowance> {
        self.0.iter().map(|&(_, allowance)| allowance).collect()
    }

    pub fn seen(at: Timestamp, allowances: &[Allowance]) -> Self {
        Self(allowances.iter().map(|&allowance| (at, allowance)).collect())
    }

    pub fn merge(&mut self, other: &Self) {
        for &(seen_at, allowance) in &other.0 {
            match self.0.iter_mut().find(|(_, known)| known.window == allowance.window) {
                Some(known) if known.0 < seen_at => *known = (seen_at, allowance),
                Some(_) => {}
                None => self.0.push((seen_at, allowance)),
            }
        }
    }
}

/// What one session has reported while it ran. It repeats its figures while it idles, which makes them no newer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveFigures {
    /// The total of each conversation that it has had.
    pub costs: BTreeMap<String, Cost>,
    pub allowances: Allowances,
}

impl LiveFigures {
    pub fn is_subscribed(&self) -> bool {
        !self.allowances.is_empty()
    }

    pub fn note_cost(&mut self, conversation: &str, usd: Usd, now: Timestamp) {
        if self.costs.get(conversation).is_none_or(|known| known.usd < usd) {
            self.costs.insert(conversation.to_owned(), Cost { at: now, usd });
        }
    }

    pub fn note_allowance(&mut self, allowance: Allowance, now: Timestamp) {
        if !self.allowances.latest().contains(&allowance) {
            self.allowances.merge(&Allowances::seen(now, &[allowance]));
        }
    }
}
