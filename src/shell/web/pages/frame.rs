//! What every page shows around its own content, and the words and colours that pages share.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::Visit;
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::activity::Doing;
use crate::core::item::lifecycle::State;
use crate::core::text::{counted, one_line};
use crate::shell::adapters::store::Tx;
use crate::shell::app::InForce;
use crate::shell::error::Result;
use crate::shell::ops::stamp::Stamp;
use crate::shell::report::{ItemView, Status, Time};
use crate::shell::session::observe::{self, Observation};

/// The terms of the session count, each with its style and its name.
pub const TERMS: [(&str, &str); 4] =
    [("ours", "ours"), ("others", "other"), ("simulated", "simulated"), ("in-flight", "in flight")];

pub struct Frame {
    pub status: Status,
    /// The page that is refreshed, and that a button comes back to.
    pub here: String,
    pub said: Option<String>,
    /// Whether a button led here, so that the second half of a double click may be about to land on it.
    pub follows_a_press: bool,
    /// Tells this showing of the page from any other.
    pub once: Uuid,
    /// What the items that have buttons are at.
    pub stamps: BTreeMap<ItemId, Stamp>,
    /// While these hold launches back, `unpause` lifts them.
    pub usage_limit_until: Option<Time>,
    pub signed_out: bool,
    /// Where the forge's own pages are.
    pub forge_site: String,
    /// Whether a reload would change anything.
    pub reloadable: bool,
}

pub struct Tab {
    pub path: &'static str,
    pub name: &'static str,
    pub count: Option<usize>,
    pub urgent: bool,
    pub current: bool,
}

/// One term's part of the meter, in slots.
pub struct Segment {
    pub style: &'static str,
    pub name: &'static str,
    pub start: u32,
    pub count: u32,
}

impl Frame {
    pub fn gather(visit: &Visit) -> Result<Self> {
        Ok(Self::with(visit, |_, _, _| Ok(()))?.0)
    }

    /// The frame, and whatever else a page needs of the same snapshot.
    pub fn with<T>(visit: &Visit, more: impl FnOnce(&Tx, InForce, &Observation) -> Result<T>) -> Result<(Self, T)> {
        observe::now(visit.app, |tx, in_force, seen| {
            let status = Status::of(tx, visit.app, &in_force, &seen)?;
            let stamps = status.items.iter().map(|item| Ok((item.id, Stamp::of(tx, item.id)?)));
            let is_limited = |until: &_| in_force.policy.respect_usage_limit && *until > tx.now;
            let accounts = || seen.snapshot.accounts.iter().map(|(_, account)| account);
            let frame = Self {
                stamps: stamps.collect::<Result<_>>()?,
                status,
                here: visit.query.address(visit.path),
                said: visit.said.clone(),
                follows_a_press: visit.said.is_some(),
                reloadable: !visit.app.difference(&in_force).reloadable.is_empty(),
                once: Uuid::new_v4(),
                usage_limit_until: accounts()
                    .filter_map(|account| account.usage_limit_until)
                    .filter(is_limited)
                    .max()
                    .map(Time),
                signed_out: accounts().any(|account| account.signed_out_since.is_some()),
                forge_site: forge_site(visit.app.config.forge.api_base.as_str()),
            };
            Ok((frame, more(tx, in_force, &seen)?))
        })
    }

    /// For a question or a refusal, whose buttons lead on to `back`.
    pub fn in_answer(self, back: &str) -> Self {
        Self { here: back.to_owned(), follows_a_press: true, ..self }
    }

    pub fn stamp(&self, id: &ItemId) -> String {
        self.stamps.get(id).map(Stamp::to_string).unwrap_or_default()
    }

    pub fn issue_url(&self, repo: &RepoName, issue: &u32) -> String {
        format!("{}/{repo}/issues/{issue}", self.forge_site)
    }

    pub fn needing_you(&self) -> Vec<&ItemView> {
        self.status.items.iter().filter(|item| item.need().is_some()).collect()
    }

    pub fn interrupted(&self) -> Vec<&ItemView> {
        self.status.items.iter().filter(|item| item.state == State::Interrupted).collect()
    }

    /// A red count is of what needs the user, and of nothing else.
    pub fn tabs(&self) -> [Tab; 6] {
        let Status { queue, items, anomalies, .. } = &self.status;
        let here = self.here.split('?').next().filter(|&path| path != "/").unwrap_or("/queue");
        let (needing, open) = (self.needing_you().len(), items.iter().filter(|item| item.doing.is_some()).count());
        [
            ("/report", "Report", None, false),
            ("/queue", "Queue", Some(queue.len()), false),
            ("/active", "Active", Some(if needing > 0 { needing } else { open }), needing > 0),
            ("/history", "History", None, false),
            ("/anomalies", "Anomalies", Some(anomalies.len()), !anomalies.is_empty()),
            ("/log", "Log", None, false),
        ]
        .map(|(path, name, count, urgent)| Tab { path, name, count, urgent, current: path == here })
    }

    /// Empty when sessions cannot be counted.
    pub fn meter(&self) -> Vec<Segment> {
        let capacity = &self.status.capacity;
        let Some((ours, others)) = capacity.ours.zip(capacity.others) else { return Vec::new() };
        let terms = TERMS.into_iter().zip([ours, others, capacity.simulated, capacity.in_flight]);
        let segments = terms.scan(0, |end, ((style, name), count)| {
            Some(Segment { style, name, start: std::mem::replace(end, *end + count), count })
        });
        segments.collect()
    }

    /// More than the cap when the user's own sessions have gone past it.
    pub fn meter_slots(&self) -> u32 {
        self.status.capacity.total.unwrap_or(0).max(self.status.capacity.cap).max(1)
    }

    /// Where one slot ends and the next begins, if there are few enough to tell apart.
    pub fn meter_ticks(&self) -> std::ops::Range<u32> {
        1..Some(self.meter_slots()).filter(|&slots| slots <= 32).unwrap_or(1)
    }

    pub fn counted(&self, count: &usize, noun: &str) -> String {
        counted(*count, noun)
    }

    /// Without the marks that would reorder the text around it.
    pub fn line(&self, text: &str) -> String {
        one_line(text)
    }

    /// An address from the forge becomes a link only if following it can run nothing.
    pub fn is_web_address(&self, url: &str) -> bool {
        url.starts_with("https://") || url.starts_with("http://")
    }

    /// The one word for what an item is at, and its colour.
    pub fn badge(&self, item: &ItemView) -> (&'static str, &'static str) {
        match (item.doing, item.state) {
            (Some(doing @ Doing::NeedsYou), _) => (doing.name(), "bad"),
            (Some(doing @ Doing::Working), _) => (doing.name(), "good"),
            (Some(doing), _) if !item.simulated => (doing.name(), "wait"),
            (_, state @ State::Failed) => (state.name(), "bad"),
            (_, State::Interrupted) if item.cancelled => ("cancelled", "calm"),
            (_, state @ State::Interrupted) => (state.name(), "wait"),
            (_, state) => (state.name(), "calm"),
        }
    }
}

/// The API is either on a host of its own, named `api.`, or under `/api` on the site.
fn forge_site(api_base: &str) -> String {
    let api_base = api_base.trim_end_matches('/');
    api_base.rsplit_once("/api/").map_or_else(|| api_base.replacen("://api.", "://", 1), |(site, _)| site.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_site_follows_from_the_api() {
        let apis = ["https://api.github.com/", "https://api.example.org/api/v3", "https://example.org/git/api/v1"];
        let sites = ["https://github.com", "https://api.example.org", "https://example.org/git"];
        assert_eq!(apis.map(super::forge_site), sites);
    }
}
