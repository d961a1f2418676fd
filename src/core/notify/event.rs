//! The kinds of event that a user can ask to be notified of.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Dispatch,
    NeedsYou,
    PullRequest,
    Failure,
    UsageLimit,
    Anomaly,
    Completion,
}

impl EventKind {
    pub const ALL: [Self; 7] = [
        Self::Dispatch,
        Self::NeedsYou,
        Self::PullRequest,
        Self::Failure,
        Self::UsageLimit,
        Self::Anomaly,
        Self::Completion,
    ];

    /// Its name in the configuration and in a notification.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dispatch => "dispatch",
            Self::NeedsYou => "needs_you",
            Self::PullRequest => "pull_request",
            Self::Failure => "failure",
            Self::UsageLimit => "usage_limit",
            Self::Anomaly => "anomaly",
            Self::Completion => "completion",
        }
    }
}
