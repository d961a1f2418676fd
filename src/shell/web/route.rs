//! What a path means, and the fields of a query or a form.

use strum::VariantArray;
use url::form_urlencoded;

use crate::core::ids::{ItemId, RepoName};
use crate::core::item::lifecycle::Verb;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Page(Page),
    Json(Page),
    Metrics,
    Action(Action),
    /// An item's page with a message back in its box. It changes nothing, and is a POST only for the message's length.
    Draft(ItemId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Queue,
    Active,
    Item(ItemId),
    Report,
    History,
    Anomalies,
    Log,
    Reload,
}

/// The flags say whether it is set or lifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Pause(bool),
    HoldItem(ItemId, bool),
    HoldRepo(RepoName, bool),
    Item(ItemId, Verb),
    Tell(ItemId),
    Allow(ItemId),
    Deny(ItemId),
    ResumeAll,
    Acknowledge(i64),
    Reload,
}

impl Route {
    pub fn of(path: &str, reads: bool) -> Option<Self> {
        if path == "/reload" && !reads {
            return Some(Self::Action(Action::Reload));
        }
        if let Some(page) = path.strip_suffix(".json") {
            return Page::of(page).map(Self::Json);
        }
        if let Some(Page::Item(id)) = path.strip_suffix("/draft").and_then(Page::of) {
            return Some(Self::Draft(id));
        }
        let others = || if path == "/metrics" { Some(Self::Metrics) } else { Action::of(path).map(Self::Action) };
        Page::of(path).map(Self::Page).or_else(others)
    }
}

impl Page {
    fn of(path: &str) -> Option<Self> {
        Some(match path {
            "/" | "/queue" => Self::Queue,
            "/active" => Self::Active,
            "/report" => Self::Report,
            "/history" => Self::History,
            "/anomalies" => Self::Anomalies,
            "/log" => Self::Log,
            "/reload" => Self::Reload,
            _ => Self::Item(ItemId(path.strip_prefix("/item/")?.parse().ok()?)),
        })
    }
}

impl Action {
    fn of(path: &str) -> Option<Self> {
        let segments: Vec<&str> = path.strip_prefix('/')?.split('/').collect();
        Some(match segments[..] {
            [verb @ ("pause" | "unpause")] => Self::Pause(verb == "pause"),
            ["resume-all"] => Self::ResumeAll,
            ["item", id, verb @ ("hold" | "unhold")] => Self::HoldItem(ItemId(id.parse().ok()?), verb == "hold"),
            ["item", id, "tell"] => Self::Tell(ItemId(id.parse().ok()?)),
            ["item", id, "allow"] => Self::Allow(ItemId(id.parse().ok()?)),
            ["item", id, "deny"] => Self::Deny(ItemId(id.parse().ok()?)),
            ["item", id, name] => {
                Self::Item(ItemId(id.parse().ok()?), Verb::VARIANTS.iter().copied().find(|verb| verb.name() == name)?)
            }
            ["repo", owner, name, verb @ ("hold" | "unhold")] => {
                Self::HoldRepo(format!("{owner}/{name}").parse().ok()?, verb == "hold")
            }
            ["anomalies", id, "ack"] => Self::Acknowledge(id.parse().ok()?),
            _ => return None,
        })
    }
}

/// The address, if it is one of our pages. Only those are redirected to, so no link can lead through us elsewhere.
pub fn own_page(address: &str) -> Option<String> {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    Page::of(path).map(|_| Fields::parse(query.as_bytes()).address(path))
}

#[derive(Clone, Debug, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// A field left blank is not there.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |(key, value)| key == name && !value.trim().is_empty())
            .map(|(_, value)| value.as_str())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The ids in every field of this name.
    pub fn items(&self, name: &str) -> Vec<ItemId> {
        self.all(name).filter_map(|id| id.parse().ok().map(ItemId)).collect()
    }

    /// A browser sends each line break of a text area as CR LF.
    pub fn message(&self) -> Option<String> {
        self.get("message").map(|message| message.replace("\r\n", "\n"))
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| !matches!(value, "0" | "false" | "no"))
    }

    pub fn without(&self, name: &str) -> Self {
        Self(self.0.iter().filter(|(key, _)| key != name).cloned().collect())
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut fields = self.without(name);
        fields.0.push((name.to_owned(), value.to_string()));
        fields
    }

    /// The path with these as its query. The token is never among them.
    pub fn address(&self, path: &str) -> String {
        let fields = self.0.iter().filter(|(key, value)| key != "token" && !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }
}
