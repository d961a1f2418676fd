//! Why an item waits: the ranking, the facts behind each reason, and the sentence that gives its fix.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use strum::{IntoStaticStr, VariantArray};

use super::agent::AgentKind;
use super::budget::Overspend;
use super::capacity::Capacity;
use super::feedback::followed::IdleSlots;
use super::forge::ForgeKind;
use super::hours::Opening;
use super::ids::{ItemId, RepoName};
use super::item::issue::BlockedBy;
use super::item::lifecycle::State;
use super::policy::Source;
use super::snapshot::Unfinished;
use super::text::{instant, one_line};

/// One question that `decide` asks of every item.
///
/// The order here is the ranking, highest first. It follows one idea: never name a fix that cannot work yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Gate {
    Paused,
    Held,
    // Before the caps: a free slot would not start an unlabelled item.
    NotLabelled,
    OutsideHours,
    UsageLimit,
    OverBudget,
    CapacityUnobservable,
    GlobalCap,
    RepoCap,
    NotOnboarded,
    AwaitingMerge,
    OffColumn,
    BlockedBy,
    PreparationFailed,
}

impl Gate {
    pub const RANKED: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.as_array().unwrap();

    pub fn code(self) -> &'static str {
        self.into()
    }

    /// Whether it also stops work already begun: `resume`, `restart` and waiting relaunches.
    pub fn stops_relaunches(self) -> bool {
        match self {
            Self::Paused
            | Self::Held
            | Self::UsageLimit
            | Self::CapacityUnobservable
            | Self::GlobalCap
            | Self::RepoCap => true,
            Self::NotLabelled
            | Self::OutsideHours
            | Self::OverBudget
            | Self::NotOnboarded
            | Self::AwaitingMerge
            | Self::OffColumn
            | Self::BlockedBy
            | Self::PreparationFailed => false,
        }
    }
}

/// Why an item waits. `Display` gives the whole message, with its fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason(pub(crate) Cause);

/// The facts that a reason's sentence needs.
///
/// A list that many items share is behind an `Arc`. A copy for each would make a pass quadratic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Paused { since: Timestamp },
    Held(Holds),
    NotLabelled { label: Arc<str>, forge: ForgeKind },
    OutsideHours(Opening),
    UsageLimit { agent: AgentKind, until: Timestamp },
    OverBudget(Arc<[Overspend]>),
    CapacityUnobservable { cause: Arc<str> },
    GlobalCap(MachineLoad),
    RepoCap(Arc<RepoLoad>),
    NotOnboarded { blocker: Arc<str> },
    AwaitingMerge { unfinished: Arc<[Unfinished]> },
    OffColumn { column: Arc<str>, dispatch_column: Arc<str> },
    BlockedBy(BlockedBy, ForgeKind),
    PreparationFailed(Vec<Setback>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holds {
    pub item: Option<(ItemId, Timestamp)>,
    pub repo: Option<(RepoName, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineLoad {
    /// With the items that start earlier in this pass counted as in flight.
    pub capacity: Capacity,
    pub starting: u32,
    pub idle: IdleSlots,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoLoad {
    pub repo: RepoName,
    /// Open sessions, and the items that start earlier in this pass.
    pub sessions: u32,
    pub cap: u32,
    pub source: Source,
    pub kept: u32,
    /// The `done` items that hold a slot only because they are kept.
    pub kept_done: Vec<ItemId>,
    pub idle: IdleSlots,
}

/// One thing that holds launches back after failures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setback {
    /// `until` is None once the wait is over and another item is probing.
    Backoff {
        scope: Scope,
        fault: Arc<str>,
        until: Option<Timestamp>,
    },
    SignedOut {
        agent: AgentKind,
        since: Timestamp,
    },
    Stuck {
        item: ItemId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Repository,
    Machine,
}

impl Reason {
    pub(crate) fn gate(&self) -> Gate {
        match self.0 {
            Cause::Paused { .. } => Gate::Paused,
            Cause::Held(_) => Gate::Held,
            Cause::NotLabelled { .. } => Gate::NotLabelled,
            Cause::OutsideHours(_) => Gate::OutsideHours,
            Cause::UsageLimit { .. } => Gate::UsageLimit,
            Cause::OverBudget(_) => Gate::OverBudget,
            Cause::CapacityUnobservable { .. } => Gate::CapacityUnobservable,
            Cause::GlobalCap(_) => Gate::GlobalCap,
            Cause::RepoCap(_) => Gate::RepoCap,
            Cause::NotOnboarded { .. } => Gate::NotOnboarded,
            Cause::AwaitingMerge { .. } => Gate::AwaitingMerge,
            Cause::OffColumn { .. } => Gate::OffColumn,
            Cause::BlockedBy(..) => Gate::BlockedBy,
            Cause::PreparationFailed(_) => Gate::PreparationFailed,
        }
    }

    /// The name that JSON output gives this reason, such as `global_cap`.
    pub fn code(&self) -> &'static str {
        self.gate().code()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Paused { since } => {
                write!(f, "dispatch is paused since {}; lift it with `robot-army unpause`", instant(*since))
            }
            Cause::Held(holds) => holds.fmt(f),
            Cause::NotLabelled { label, forge } => {
                write!(
                    f,
                    "the issue lacks the label {label:?}; add it on {forge}, or change `[{}] label` back",
                    forge.key()
                )
            }
            Cause::OutsideHours(opening) => write!(
                f,
                "new issues start only within `[dispatch] hours`, which next open at {} ({opening} local time); wait, or change them",
                instant(opening.at)
            ),
            Cause::OverBudget(overspends) => listed(f, overspends, "; also, "),
            Cause::UsageLimit { agent, until } => write!(
                f,
                "the {} usage limit is reached; dispatch tries again at {}, or at once after `robot-army unpause`",
                agent.words().short_name,
                instant(*until)
            ),
            Cause::CapacityUnobservable { cause } => {
                write!(f, "sessions cannot be counted, so none may start: {}", one_line(cause))
            }
            Cause::GlobalCap(load) => load.fmt(f),
            Cause::RepoCap(load) => load.fmt(f),
            Cause::NotOnboarded { blocker } => f.write_str(&one_line(blocker)),
            Cause::AwaitingMerge { unfinished } => listed(f, unfinished, "; "),
            Cause::OffColumn { column, dispatch_column } => write!(
                f,
                "its card is in {column:?}, not {dispatch_column:?}; move it, or set `project_ordering = false`"
            ),
            Cause::BlockedBy(dependencies, forge) if dependencies.issues.is_empty() => {
                write!(
                    f,
                    "{forge} marks it as blocked by an issue that has not been read yet, or that the token cannot see; \
                     if this lasts, give the token access or remove the dependency"
                )
            }
            Cause::BlockedBy(dependencies, _) => {
                let names: Vec<String> = dependencies.issues.iter().map(ToString::to_string).collect();
                write!(f, "blocked by {}; it goes once no open issue blocks it", names.join(", "))
            }
            Cause::PreparationFailed(setbacks) => listed(f, setbacks, "; also, "),
        }
    }
}

/// A queue of thousands may repeat a list on every entry, so only its start is spelled out.
fn listed(f: &mut fmt::Formatter<'_>, things: &[impl fmt::Display], separator: &str) -> fmt::Result {
    const SHOWN: usize = 5;
    for (index, thing) in things.iter().take(SHOWN).enumerate() {
        write!(f, "{}{thing}", if index == 0 { "" } else { separator })?;
    }
    match things.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => write!(f, "; and {more} more"),
    }
}

impl fmt::Display for Holds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = self.item.map(|(id, since)| {
            format!("item {id} is held since {}; release it with `robot-army unhold {id}`", instant(since))
        });
        let repo = self.repo.as_ref().map(|(repo, since)| {
            let since = instant(*since);
            format!("repository {repo} is held since {since}; release it with `robot-army unhold --repo {repo}`")
        });
        match (item, repo) {
            (Some(item), Some(repo)) => write!(f, "{item}. Also, {repo}. Releasing one leaves the other"),
            (item, repo) => f.write_str(&item.or(repo).unwrap_or_default()),
        }
    }
}

/// A higher cap is no fix while sessions idle on their slots: the next ones would do the same.
fn advise(f: &mut fmt::Formatter<'_>, idle: IdleSlots, cap: &str) -> fmt::Result {
    let fixes = [
        (idle.delivered, "idle with a pull request; set `release_idle_seconds` to free such slots"),
        (idle.stopped_short, "idle with no pull request; set `nudge_idle_seconds` to have such sessions carry on"),
        (idle.stuck, "waiting for you; answer, or set `release_stuck_seconds` to free such slots"),
    ];
    if idle == IdleSlots::default() {
        return write!(f, "; wait for one to end, or raise {cap}");
    }
    fixes.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, fix)| write!(f, "; {count} {fix}"))
}

impl fmt::Display for MachineLoad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.capacity.fmt(f)?;
        if self.starting > 0 {
            write!(f, ", counting {} about to start", self.starting)?;
        }
        advise(f, self.idle, "`max_concurrent_sessions`")?;
        if self.capacity.count.simulated > 0 {
            f.write_str(", or end the rehearsal with `robot-army purge-simulated`")?;
        }
        Ok(())
    }
}

impl fmt::Display for RepoLoad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { repo, sessions, cap, source, kept, kept_done, idle } = self;
        write!(f, "repository {repo}: {sessions} of {cap} sessions ({})", source.name())?;
        if *kept > 0 {
            write!(f, ", {kept} kept")?;
        }
        advise(f, *idle, "its `max_sessions`")?;
        kept_done.iter().try_for_each(|id| write!(f, ", or free a slot with `robot-army unkeep {id}`"))
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { item, issue, state, merged } = self;
        write!(f, "#{issue} is {state} and has not landed")?;
        if *merged {
            f.write_str(": its pull request is merged but the issue is still open, so close the issue")?;
        }
        match state {
            State::Failed => write!(f, " (`robot-army retry {item}` or `robot-army abandon {item}`)"),
            State::Interrupted => write!(f, " (`robot-army resume {item}` or `robot-army abandon {item}`)"),
            State::AwaitingReview if !merged => write!(f, " (merge its pull request, or `robot-army abandon {item}`)"),
            _ if *merged => Ok(()),
            _ => f.write_str(" (this goes once that is merged and its issue closed)"),
        }
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Backoff { scope, fault, until } => {
                let scope = match scope {
                    Scope::Repository => "in this repository",
                    Scope::Machine => "on this machine",
                };
                write!(f, "launches {scope} are failing: {}; ", one_line(fault))?;
                match until {
                    Some(until) => write!(f, "next try at {}", instant(*until)),
                    None => f.write_str("one item is trying again now"),
                }
            }
            Self::SignedOut { agent, since } => write!(
                f,
                "{agent} has been signed out since {}; sign in with `{}`, then run `robot-army unpause`",
                instant(*since),
                agent.words().sign_in
            ),
            Self::Stuck { item } => {
                write!(f, "the launch of item {item} is stuck at a dialog; answer it with `robot-army attach {item}`")
            }
        }
    }
}
