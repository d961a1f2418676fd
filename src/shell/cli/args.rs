//! The command line. These doc comments are the help, the man pages and the command reference.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use jiff::Timestamp;
use strum::VariantArray;

use crate::core::ids::RepoName;
use crate::core::item::lifecycle::State;
use crate::core::policy::EffectLevel;
use crate::shell::adapters::agent::Hook;
use crate::shell::ops::age::ago;
use crate::shell::ops::target::{Repository, Target};
use crate::shell::ops::wanted::Wanted;

/// Turns labelled issues into attachable Claude Code sessions, and says why the rest wait
#[derive(Debug, Parser)]
#[command(name = "robot-army", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Parser)]
pub struct HelperCli {
    #[command(subcommand)]
    pub helper: Helper,
    #[command(flatten)]
    pub global: Global,
}

const AFTER_HELP: &str = "New here? Try `robot-army demo`, or run `robot-army init` in a clone.\n\
                          Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 3 refused, 4 unhealthy.";

#[derive(Debug, Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// The configuration file [default: $XDG_CONFIG_HOME/robot-army/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer yes instead of being asked
    #[arg(long, short, global = true)]
    pub yes: bool,
}

// The groups of the help. A command cannot be added without being put in one.
#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(flatten)]
    SetUp(SetUp),
    #[command(flatten)]
    Operate(Operate),
    #[command(flatten)]
    Look(Look),
    #[command(flatten)]
    Steer(Steer),
    #[command(flatten)]
    Act(Act),
    #[command(flatten)]
    Tidy(Tidy),
    #[command(flatten)]
    Explain(Explain),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum SetUp {
    /// Watch a backlog being worked, in a sandbox; it needs no account, token or Claude Code
    Demo {
        /// Stay up afterwards, with the web view, until interrupted
        #[arg(long)]
        keep: bool,
    },
    /// Set up from the clone you are in: write a configuration, onboard it, and run doctor
    Init {
        /// The API of a server of your own: https://HOST/api/v3 or https://HOST/api/v1
        #[arg(long, value_name = "URL")]
        api_base: Option<String>,
        /// The Claude Code program
        #[arg(long, value_name = "PATH")]
        worker: Option<PathBuf>,
    },
    /// Approve a repository, or approve it again
    Onboard {
        /// owner/name, its URL, or the path of its clone [default: the clone you are in]
        repo: Option<Wanted>,
        /// Start nothing there until `unhold --repo`
        #[arg(long)]
        hold: bool,
    },
    /// Stop finding and starting work in a repository; nothing is deleted
    Offboard {
        /// owner/name
        repo: RepoName,
    },
    /// List the repositories
    Repos,
    /// Check all that a launch depends on, with a fix for each failure
    Doctor,
    /// Print a configuration with every key and its default
    ExampleConfig,
    /// Run the daemon as a service, under systemd or launchd
    #[command(subcommand)]
    Service(Service),
    /// Print a completion script
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
    /// Write the man pages
    Man {
        /// Where to, such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Operate {
    /// Run the daemon in the foreground
    Run {
        /// Do one cycle, wait for its launches, and exit with the sessions left running
        #[arg(long)]
        once: bool,
        /// How much is real, in place of the configuration's `effect_level`
        #[arg(long, value_name = "LEVEL", value_parser = one_of(&EffectLevel::ALL, EffectLevel::name))]
        effect_level: Option<EffectLevel>,
    },
    /// Ask the daemon to poll now
    Poll,
    /// Apply the configuration file to the running daemon, after showing what would change
    Reload {
        #[command(flatten)]
        length: Length,
    },
    /// Serve the web view, and print the link that signs a browser in
    Serve,
    /// Exit 4 unless the daemon is running and its heartbeat is fresh
    Health,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Look {
    /// Show what is running, what waits and why
    Status {
        /// Redraw in place until interrupted
        #[arg(long)]
        watch: bool,
        #[command(flatten)]
        length: Length,
    },
    /// Show what happened, and what to answer, merge or retry
    Report {
        /// How far back it goes, as 12h or 7d
        #[arg(long, value_name = "AGE", value_parser = ago, default_value = "24h")]
        since: Timestamp,
        #[command(flatten)]
        length: Length,
    },
    /// Show how the session count adds up, and each repository's cap
    Capacity,
    /// List the items that are not finished
    Items {
        /// List done and abandoned ones too
        #[arg(long)]
        all: bool,
        /// Only those in this state, finished or not; give several with commas
        #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = one_of(State::VARIANTS, State::name))]
        state: Vec<State>,
        /// Only those of this repository, as owner/name or name
        #[arg(long, value_name = "REPO")]
        repo: Option<Repository>,
    },
    /// Show one item: its state, sessions, work, history, and what you can do
    Show(Item),
    /// List the holds
    Holds,
    /// List what needs a person
    Anomalies {
        /// Acknowledge this anomaly
        #[arg(long, value_name = "ID")]
        ack: Option<i64>,
    },
    /// Print the log, oldest first
    Log {
        /// Only this item's records
        #[arg(long, value_name = "ID")]
        item: Option<Target>,
        #[command(flatten)]
        since: Since,
        /// Only the last so many records
        #[arg(long, short = 'n', value_name = "N")]
        lines: Option<u32>,
        /// Keep printing new records
        #[arg(long, short)]
        follow: bool,
    },
    /// Print what a session for an issue would be told
    Prompt {
        /// An item or any other issue, named as for `show`; or owner/name, followed by N
        #[arg(value_name = "ID")]
        name: String,
        /// The number
        #[arg(value_name = "N")]
        number: Option<u32>,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Steer {
    /// Start nothing new; running sessions and polling go on
    Pause,
    /// Lift a pause, and a hold for the usage limit or for being signed out
    Unpause,
    /// Keep an item, or a whole repository, from starting
    Hold(Held),
    /// Release a hold
    Unhold(Held),
    /// Never end this item's session for being done or idle
    Keep(Items),
    /// Let this item's session be ended again
    Unkeep(Items),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Act {
    /// Join an item's terminal; Ctrl-b d leaves it running
    Attach(Item),
    /// Print the screen of an item's session, without joining it
    Peek(Item),
    /// Send an item's session a message, now if it is idle and otherwise at its next chance, or answer its question
    Tell {
        #[command(flatten)]
        to: Answering,
        /// The message, or - to read it from standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The answer to the request's next question [default: the one text answers all]
        #[arg(long, value_name = "TEXT", requires = "request", allow_hyphen_values = true)]
        next: Vec<String>,
    },
    /// Give the permission that an item's session asks for; without --request, show it and ask
    Allow(Answering),
    /// Refuse what an item's session asks for; it carries on
    Deny {
        #[command(flatten)]
        to: Answering,
        /// Why not, or what to do instead; - reads it from standard input
        text: Option<String>,
    },
    /// End an item's session, or withdraw its waiting relaunch
    Cancel(Items),
    /// Continue an item's last conversation in a new session
    Resume {
        #[arg(value_name = "ID", help = ITEMS, required_unless_present = "all")]
        items: Vec<Target>,
        /// Queue every interrupted item, as after a reboot
        #[arg(long, conflicts_with_all = ["items", "force"])]
        all: bool,
        /// The next prompt, in place of a request to continue
        #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
        message: Option<String>,
        #[command(flatten)]
        timing: TimingFlags,
    },
    /// Begin a fresh conversation in an item's worktree
    Restart {
        #[command(flatten)]
        items: Items,
        #[command(flatten)]
        timing: TimingFlags,
    },
    /// Queue a failed item again, with its worktree as it is
    Retry {
        #[arg(value_name = "ID", help = ITEMS, required_unless_present = "all")]
        items: Vec<Target>,
        /// Queue every failed item
        #[arg(long, conflicts_with = "items")]
        all: bool,
    },
    /// Discard an item's worktree and local branch, and queue it again
    Reset {
        #[command(flatten)]
        items: Items,
        /// Discard uncommitted and unpushed work too
        #[arg(long)]
        force: bool,
    },
    /// Give an item up; nothing is deleted
    Abandon(Items),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Tidy {
    /// Remove the worktrees and branches of done and abandoned items, unless they hold the only copy of something
    Cleanup {
        /// Items, named as for `show` [default: every done or abandoned item]
        #[arg(value_name = "ID")]
        items: Vec<Target>,
        /// Say what would be removed and kept, and remove nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Forget what rehearsals found, and free their slots
    PurgeSimulated,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Explain {
    /// List every gate that stands before an item, or sum the queue up
    Why {
        #[arg(value_name = "ID", help = ITEM)]
        item: Option<Target>,
        #[command(flatten)]
        length: Length,
    },
    /// Show what would start after a change, without making it
    WhatIf(Box<Suppositions>),
    /// Print the complete input of `decide` as JSON
    Snapshot {
        /// That of a recorded pass, in place of the present
        #[arg(long, value_name = "N")]
        pass: Option<i64>,
    },
    /// Decide a snapshot; it needs no configuration, state or network
    Decide {
        /// What `snapshot` printed [default: standard input]
        file: Option<PathBuf>,
    },
    /// Decide the recorded passes again, and show those that differ
    Replay {
        #[command(flatten)]
        since: Since,
        #[command(flatten)]
        policy: OtherPolicy,
        #[command(flatten)]
        length: Length,
    },
}

// What robot-army runs for itself. These are no part of `Cli`, so no help, completion or suggestion names them.
#[derive(Debug, Subcommand)]
pub enum Helper {
    /// What a session's pane runs
    Pane { launch_file: PathBuf },
    /// What a session's job runs on its node
    Node { files: PathBuf },
    /// What a session's agent runs
    Hook { hook: Hook, files: PathBuf, socket: Option<PathBuf>, name: Option<String> },
}

#[derive(Debug, Subcommand)]
pub enum Service {
    /// Write the unit or agent, under which a restart leaves sessions running
    Install,
}

const ITEM: &str = "An item: its id, owner/name#N, name#N, or the URL of its issue or pull request";
const ITEMS: &str = "Items, each by its id, owner/name#N, name#N, or the URL of its issue or pull request";

#[derive(Debug, Args)]
pub struct Item {
    #[arg(value_name = "ID", help = ITEM)]
    pub target: Target,
}

#[derive(Debug, Args)]
pub struct Items {
    #[arg(value_name = "ID", help = ITEMS, required = true)]
    pub targets: Vec<Target>,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub struct Held {
    #[arg(value_name = "ID", help = ITEMS, value_parser = held_item)]
    pub items: Vec<Target>,
    /// Every item of owner/name, future ones too
    #[arg(long, value_name = "REPO")]
    pub repo: Option<RepoName>,
}

#[derive(Debug, Args)]
pub struct Answering {
    #[arg(value_name = "ID", help = ITEM)]
    pub target: Target,
    /// Answer this request, as `show` names it, or none
    #[arg(long, value_name = "REQUEST")]
    pub request: Option<String>,
}

#[derive(Debug, Args)]
pub struct TimingFlags {
    /// Wait ahead of the queue for a slot, instead of being refused
    #[arg(long, conflicts_with = "force")]
    pub wait: bool,
    /// Start although paused, held, limited or at a cap
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Args)]
pub struct Length {
    /// Shorten no list
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub struct Since {
    /// Only the last so long, as 30m, 12h or 7d
    #[arg(long = "since", value_name = "AGE", value_parser = ago)]
    pub time: Option<Timestamp>,
}

#[derive(Debug, Args)]
pub struct OtherPolicy {
    /// Take the policy from this configuration file
    #[arg(long, value_name = "FILE")]
    pub with: Option<PathBuf>,
    /// Change one configuration key, as dispatch.order=repo-priority
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Suppositions {
    #[command(flatten)]
    pub policy: OtherPolicy,
    /// Dispatch is paused
    #[arg(long, conflicts_with = "unpause")]
    pub pause: bool,
    /// The pause, and any usage-limit hold, is lifted
    #[arg(long)]
    pub unpause: bool,
    /// This item is held
    #[arg(long, value_name = "ID")]
    pub hold: Vec<Target>,
    /// This item is released
    #[arg(long, value_name = "ID")]
    pub unhold: Vec<Target>,
    /// This repository is held
    #[arg(long, value_name = "REPO")]
    pub hold_repo: Vec<RepoName>,
    /// This repository is released
    #[arg(long, value_name = "REPO")]
    pub unhold_repo: Vec<RepoName>,
    /// This item's session ends and its work lands
    #[arg(long, value_name = "ID")]
    pub finish: Vec<Target>,
    #[command(flatten)]
    pub length: Length,
}

fn one_of<T: Copy + Send + Sync>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name))
        .try_map(move |given| all.iter().copied().find(|&one| name(one) == given).ok_or("no such value"))
}

fn held_item(text: &str) -> Result<Target, String> {
    text.parse().map_err(|expected| format!("{expected}; for a repository, use --repo owner/name"))
}
