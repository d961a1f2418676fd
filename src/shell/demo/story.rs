//! The demo's story: one backlog that meets each of the six ways to wait in turn, and then a failed check.

use serde_json::json;

use super::Line;
use super::github::FakeGitHub;
use super::sandbox::{Background, Sandbox};
use super::stage::{Issue, Stage, Step};
use super::stand_in::Order;

/// Worked serially.
pub const SHOP: &str = "octo/shop";
pub const API: &str = "octo/api";
/// Governed by a board.
pub const DOCS: &str = "octo/docs";

struct Backlog {
    rounding: Issue,
    receipt: Issue,
    migration: Issue,
    tutorial: Issue,
    links: Issue,
    board: u32,
}

/// What is still there when the story is over.
pub struct Aftermath {
    pub daemon: Background,
    pub board: u32,
}

pub fn tell(stage: &mut Stage) -> Step<Aftermath> {
    stage.say(
        "robot-army turns labelled GitHub issues into Claude Code sessions, and says why the rest wait.\n\
         Below, the daemon, git, tmux and every line of output are real. GitHub and Claude Code are stand-ins,\n\
         and all of it lives in one temporary directory.",
    )?;
    let backlog = arrange(stage.sandbox)?;
    let daemon = paused(stage, &backlog)?;
    let id = held(stage, &backlog)?;
    not_labelled(stage, &backlog, id)?;
    capped(stage, &backlog)?;
    awaiting_merge(stage, &backlog)?;
    parked(stage, &backlog)?;
    red_check(stage, &backlog)?;
    stage.chapter("Afterwards")?;
    stage.say("Every decision was recorded, and can be made again by this binary or under another configuration.")?;
    stage.show("replay")?;
    morning(stage, &backlog)?;
    Ok(Aftermath { daemon, board: backlog.board })
}

fn arrange(sandbox: &Sandbox) -> Step<Backlog> {
    sandbox.set("daemon.max_concurrent_sessions", 3)?;
    sandbox.set("dispatch.release_idle_seconds", 0)?;
    sandbox.set("feedback.deliver", ["checks", "conflicts", "reviews"])?;
    sandbox.set_repo(SHOP, "wait_for_merge", true)?;
    for repo in [SHOP, API, DOCS] {
        sandbox.add_repo(repo)?;
        sandbox.onboard(repo)?;
    }
    let open = |repo, title| (repo, sandbox.open_issue(repo, title));
    let backlog = Backlog {
        rounding: open(SHOP, "Checkout rounds the tax twice"),
        receipt: open(SHOP, "Show the tax on the receipt"),
        migration: open(API, "Move orders to the new schema"),
        tutorial: open(DOCS, "Rewrite the tutorial"),
        links: open(DOCS, "Fix the broken links"),
        board: sandbox.github.add_board(FakeGitHub::LOGIN, "Docs", &["Backlog", "Ready", "Done"]),
    };
    sandbox.github.link_board(backlog.board, DOCS);
    sandbox.github.place_bottom(backlog.board, DOCS, backlog.tutorial.1, "Backlog");
    sandbox.github.place_bottom(backlog.board, DOCS, backlog.links.1, "Ready");
    Ok(backlog)
}

fn why(stage: &mut Stage, (repo, issue): Issue) -> Step {
    stage.show(&format!("why {repo}#{issue}"))
}

fn paused(stage: &mut Stage, backlog: &Backlog) -> Step<Background> {
    stage.chapter("1 of 6: paused")?;
    stage.say("You have labelled five issues in three repositories, and want a look before anything starts.")?;
    stage.show("pause")?;
    let daemon = stage.sandbox.start_daemon()?;
    for issue in [backlog.receipt, backlog.migration, backlog.links] {
        stage.until_waiting(issue, "paused")?;
    }
    stage.show("status")?;
    Ok(daemon)
}

fn held(stage: &mut Stage, backlog: &Backlog) -> Step<u64> {
    stage.chapter("2 of 6: held")?;
    stage.say("The schema change is risky, so you hold that one item and let the rest go.")?;
    let id = stage.until_waiting(backlog.migration, "paused")?;
    stage.show(&format!("hold {id}"))?;
    stage.show("unpause")?;
    stage.until_active(backlog.rounding)?;
    stage.until_active(backlog.links)?;
    stage.say("Two sessions start, each in a worktree of its own. A waiting item delays no other.")?;
    stage.show("status")?;
    Ok(id)
}

fn not_labelled(stage: &mut Stage, backlog: &Backlog, id: u64) -> Step {
    stage.chapter("3 of 6: not_labelled")?;
    stage.say("On GitHub, the label comes off that issue. Releasing the hold now shows the next reason.")?;
    stage.take_label_off(backlog.migration)?;
    stage.show(&format!("unhold {id}"))?;
    why(stage, backlog.migration)
}

fn capped(stage: &mut Stage, backlog: &Backlog) -> Step {
    stage.chapter("4 of 6: global_cap and repo_cap")?;
    stage.say(
        "You open a Claude Code session of your own, and put the label back.\n\
         All your sessions share one subscription, so the cap of three counts that one too.",
    )?;
    let own = stage.sandbox.start_own_session(stage.sandbox.root())?;
    stage.sandbox.github.set_labels(API, backlog.migration.1, &[Sandbox::LABEL]);
    stage.until_waiting(backlog.migration, "global_cap")?;
    stage.show("capacity")?;
    stage.say(
        "You can try a higher cap without making the change. Two items would still meet their repository's cap.",
    )?;
    stage.show("what-if --set daemon.max_concurrent_sessions=5")?;
    own.exit(0)?;
    stage.until_active(backlog.migration)?;
    stage.say("You close your session instead, and the schema change takes its slot.")
}

fn awaiting_merge(stage: &mut Stage, backlog: &Backlog) -> Step {
    stage.chapter("5 of 6: awaiting_merge")?;
    stage.say(
        "The first session commits, pushes, opens a pull request and gives up its slot.\n\
         The shop has `wait_for_merge` on, so its next issue waits until that work has landed.",
    )?;
    let pull = stage.deliver(backlog.rounding)?;
    stage.until_waiting(backlog.receipt, "awaiting_merge")?;
    stage.show("status")?;
    stage.sandbox.merge(SHOP, backlog.rounding.1, pull)?;
    stage.until_active(backlog.receipt)?;
    stage.say("You merge. The issue closes, and the next one starts from the merged code.")?;
    let history = ["log", "--oneline", "--graph", "--no-decorate"];
    let output = stage.sandbox.git(&stage.sandbox.worktree_of(SHOP, backlog.receipt.1), &history)? + "\n";
    stage.tell(Line::Command { command: format!("git {}", history.join(" ")), output })
}

fn parked(stage: &mut Stage, backlog: &Backlog) -> Step {
    stage.chapter("6 of 6: off_column")?;
    stage.say("The links are fixed and merged, which frees a slot. But the tutorial's card is parked on the board.")?;
    let pull = stage.deliver(backlog.links)?;
    stage.sandbox.merge(DOCS, backlog.links.1, pull)?;
    stage.until_waiting(backlog.tutorial, "off_column")?;
    why(stage, backlog.tutorial)?;
    stage.say("You drag the card to Ready.")?;
    stage.sandbox.github.place_top(backlog.board, DOCS, backlog.tutorial.1, "Ready");
    stage.until_active(backlog.tutorial)?;
    stage.show("status")
}

fn red_check(stage: &mut Stage, backlog: &Backlog) -> Step {
    stage.chapter("A check goes red")?;
    stage
        .say("An open pull request is not finished work. The receipt's session opens one, and a check fails on it.")?;
    let pull = stage.propose(backlog.receipt)?;
    stage.fail_check(SHOP, pull);
    stage.until_standing(backlog.receipt, "checks_failed")?;
    stage.show("status")?;
    let worker = stage.sandbox.worker(SHOP, backlog.receipt.1)?;
    worker.end_turn()?;
    let message = stage.until("the session to hear of the check", |_| worker.heard().pop())?;
    stage.say("You type nothing. Once its turn is over, the session gets a message. This is part of it:")?;
    // The longest paragraph is the one with the check's log.
    let excerpt = message.split("\n\n").max_by_key(|paragraph| paragraph.lines().count()).unwrap_or_default();
    stage.say(&excerpt.lines().map(|line| format!("    > {line}")).collect::<Vec<_>>().join("\n"))?;
    stage.mend(backlog.receipt, pull)?;
    stage.until_standing(backlog.receipt, "ready")?;
    stage.until_state(backlog.receipt, "awaiting_review")?;
    stage.say(
        "It pushes a fix, the check passes, and it gives up its slot. Conflicts and your reviews go the same way.",
    )?;
    stage.show("status")
}

/// The request is left open, for `--keep`. Its session goes back to work once the user has allowed or denied it.
fn morning(stage: &mut Stage, backlog: &Backlog) -> Step {
    stage.chapter("The morning after")?;
    let worker = stage.sandbox.worker(API, backlog.migration.1)?;
    worker.order(&Order::Say("The migration is written. I would like to try it on the staging database.".into()))?;
    let input =
        json!({"command": "npm run migrate -- --database staging", "description": "Migrate the staging orders"});
    worker.order(&Order::Call { tool: "Bash".into(), input })?;
    stage.until_asking(backlog.migration)?;
    stage.say("Meanwhile the schema change has come to a question. One command says what to do now.")?;
    stage.show("report")
}
