//! The events that a user can ask to be notified of, and the log records that they are made from.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::ids::ItemId;
use crate::core::item::issue::PullState;
use crate::core::item::lifecycle::State;
use crate::core::policy::Feedback;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    Dispatch,
    NeedsYou,
    PullRequest,
    Failure,
    UsageLimit,
    Anomaly,
    Completion,
    Feedback,
    Ready,
}

impl EventKind {
    /// Its name in the configuration and in a notification.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A log record that may be worth a notification. Its writer and the notifier share this one spelling of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", content = "detail")]
pub enum News {
    #[serde(rename = "item.found")]
    Found { issue: u32, to: State, reason: Option<String>, simulated: bool },
    #[serde(rename = "item.transition")]
    Transition { from: State, to: State, reason: String },
    #[serde(rename = "session.needs_you")]
    NeedsYou {
        reason: Option<String>,
        /// A quote of what it asks for, and since when.
        request: Option<String>,
        since: Option<Timestamp>,
        /// That of the request, if a command can answer it.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    #[serde(rename = "pull_request.found")]
    PullRequest { number: u32, state: PullState, url: String },
    #[serde(rename = "usage_limit.reached")]
    UsageLimit { until: String },
    #[serde(rename = "anomaly.raised")]
    Anomaly { id: i64, kind: String, reason: String },
    #[serde(rename = "feedback.delivered")]
    Feedback { kinds: Vec<Feedback>, pieces: usize, url: Option<String> },
    #[serde(rename = "feedback.needs_you")]
    LeftToUser { reason: String, url: Option<String> },
    #[serde(rename = "pull_request.ready")]
    Ready { url: String },
}

impl News {
    /// The action under which `NeedsYou` is logged.
    pub const NEEDS_YOU: &str = "session.needs_you";

    /// The event that it amounts to, if any, and what to say of it.
    pub fn event(self, item: Option<ItemId>) -> Option<(EventKind, String)> {
        let link = |url: Option<String>| url.map(|url| format!("; {url}")).unwrap_or_default();
        Some(match self {
            Self::Transition { to: State::Active, .. } => (EventKind::Dispatch, "a session has started".to_owned()),
            Self::Transition { to: State::Done, .. } => (EventKind::Completion, "done".to_owned()),
            Self::Transition { to: State::Failed, reason, .. }
            | Self::Found { to: State::Failed, reason: Some(reason), .. } => {
                (EventKind::Failure, format!("failed: {reason}"))
            }
            Self::Transition { .. } | Self::Found { .. } => return None,
            Self::NeedsYou { reason, request, .. } => {
                let (reason, id) = (reason.unwrap_or_default(), item?);
                let request =
                    request.map(|quote| format!(" ({quote}); `robot-army show {id}` or")).unwrap_or(";".into());
                (EventKind::NeedsYou, format!("needs you: {reason}{request} `robot-army attach {id}`"))
            }
            Self::PullRequest { url, .. } => (EventKind::PullRequest, format!("pull request {url}")),
            Self::UsageLimit { until } => (EventKind::UsageLimit, format!("usage limit reached until {until}")),
            Self::Feedback { kinds, url, .. } => {
                let kinds: Vec<&str> = kinds.into_iter().map(Into::into).collect();
                (EventKind::Feedback, format!("its session was told of {}{}", kinds.join(" and "), link(url)))
            }
            Self::LeftToUser { reason, url } => {
                (EventKind::NeedsYou, format!("needs you: {reason}; `robot-army tell {} TEXT`{}", item?, link(url)))
            }
            Self::Ready { url } => (EventKind::Ready, format!("ready to merge: {url}")),
            Self::Anomaly { reason, .. } => (EventKind::Anomaly, reason),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn news_of_feedback_ends_with_the_link_if_there_is_one() {
        let said = |url: Option<&str>| {
            let url = || url.map(str::to_owned);
            let round = News::Feedback { kinds: vec![Feedback::Checks], pieces: 1, url: url() };
            let left = News::LeftToUser { reason: "spent".into(), url: url() };
            [round, left].map(|news| news.event(Some(ItemId(4))).unwrap().1)
        };
        assert_eq!(said(None), ["its session was told of checks", "needs you: spent; `robot-army tell 4 TEXT`"]);
        assert_eq!(said(Some("https://pull")), said(None).map(|text| text + "; https://pull"));
    }
}
