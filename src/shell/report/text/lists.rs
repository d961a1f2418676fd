//! The plain listings.

use super::status::item_row;
use super::{BAD, BOLD, DIM, GOOD, PLAIN, Text, WAITING, cell, plain};
use crate::core::checkup::{CheckStatus, Checkup};
use crate::shell::ops::tidy::Cleanup;
use crate::shell::report::{Anomalies, Health, Holds, Items, LogRecord, Report, Repos};

impl Text {
    fn listing<T>(
        &mut self,
        things: &[T],
        when_empty: &str,
        row: impl Fn(&T) -> (Vec<super::Cell>, Option<super::Cell>),
    ) {
        if things.is_empty() {
            self.say(when_empty);
        }
        self.table_with_notes(0, things.iter().map(row));
    }
}

impl Report for Items {
    fn text(&self, text: &mut Text) {
        text.listing(&self.items, "no items", |item| {
            (
                item_row(item, false),
                item.pull_request.as_ref().filter(|pull| pull.standing.is_some()).map(|pull| cell(DIM, &pull.url)),
            )
        });
    }
}

impl Report for Holds {
    fn text(&self, text: &mut Text) {
        text.listing(&self.holds, "nothing is held", |hold| {
            let target = hold.repo.as_ref().map(|repo| format!("--repo {repo}")).or(hold.item.map(|id| id.to_string()));
            let release = format!("`robot-army unhold {}`", target.unwrap_or_default());
            (vec![plain(&hold.subject), plain(format!("held for {}", hold.since.age())), cell(DIM, release)], None)
        });
        if !self.keeps.is_empty() {
            text.section([cell(BOLD, "Kept")]);
        }
        let release = |item| cell(DIM, format!("`robot-army unkeep {item}`"));
        text.table(2, self.keeps.iter().map(|keep| vec![plain(&keep.subject), release(keep.item)]));
    }
}

impl Report for Repos {
    fn text(&self, text: &mut Text) {
        text.listing(&self.repos, "no repository is onboarded; run `robot-army onboard` in a clone", |repo| {
            let state = match (repo.onboarded, repo.held) {
                (false, _) => cell(DIM, "offboarded"),
                (true, true) => cell(WAITING, "held"),
                (true, false) => cell(GOOD, "onboarded"),
            };
            let row = vec![cell(BOLD, &repo.repo), state, plain(&repo.base_branch), plain(repo.path.display())];
            (row, repo.problem.as_ref().map(|problem| cell(WAITING, problem)))
        });
    }
}

impl Report for Anomalies {
    fn text(&self, text: &mut Text) {
        text.listing(&self.anomalies, "no anomalies", |anomaly| {
            let age =
                format!("for {}; dismiss it with `robot-army anomalies --ack {}`", anomaly.since.age(), anomaly.id);
            (vec![cell(BOLD, anomaly.id), cell(BAD, anomaly.kind), cell(DIM, age)], Some(plain(&anomaly.detail)))
        });
    }
}

impl Report for LogRecord {
    fn text(&self, text: &mut Text) {
        let failed = self.outcome != "ok";
        let subject = [self.subject(), self.item.map(|id| format!("item {id}"))];
        text.line(
            0,
            [
                cell(DIM, self.time),
                cell(if failed { WAITING } else { BOLD }, &self.action),
                cell(WAITING, if failed { self.outcome.as_str() } else { "" }),
                cell(PLAIN, subject.into_iter().flatten().collect::<Vec<_>>().join(" ")),
                plain(self.summary()),
                cell(DIM, format!("[{}]", self.source.name())),
            ],
        );
    }
}

impl Report for Health {
    fn text(&self, text: &mut Text) {
        match (self.problem.as_deref(), self.pid.zip(self.heartbeat_at)) {
            (None, Some((pid, beat))) => {
                text.line(0, [cell(GOOD, "healthy:"), plain(format!("pid {pid}, heartbeat {} ago", beat.age()))])
            }
            (problem, _) => text.line(0, [cell(BAD, "unhealthy:"), plain(problem.unwrap_or_default())]),
        }
    }
}

impl Report for Checkup {
    fn text(&self, text: &mut Text) {
        text.table(
            0,
            self.checks.iter().flat_map(|check| {
                let (style, status) = match check.status {
                    CheckStatus::Ok => (GOOD, "ok"),
                    CheckStatus::Warn => (WAITING, "warn"),
                    CheckStatus::Fail => (BAD, "fail"),
                };
                check.detail.lines().enumerate().map(move |(index, line)| match index {
                    0 => vec![cell(style, status), cell(BOLD, &check.name), plain(line)],
                    _ => vec![plain(""), plain(""), plain(line)],
                })
            }),
        );
    }
}

impl Report for Cleanup {
    fn text(&self, text: &mut Text) {
        if self.items.is_empty() {
            text.say("nothing to remove");
        }
        let (removed, stays) = if self.dry_run { ("would remove", "would keep") } else { ("removed", "kept") };
        text.table(
            0,
            self.items.iter().flat_map(|item| {
                let lines = [
                    item.removed_worktree
                        .as_ref()
                        .map(|path| (GOOD, removed, format!("the worktree {}", path.display()))),
                    item.removed_branch.as_ref().map(|branch| (GOOD, removed, format!("the branch {branch}"))),
                    item.kept.clone().map(|kept| (WAITING, stays, kept)),
                ];
                let row = |(style, verb, what)| {
                    vec![
                        cell(BOLD, format!("item {}", item.id)),
                        plain(format!("{}#{}", item.repo, item.issue)),
                        cell(style, verb),
                        plain(what),
                    ]
                };
                lines.into_iter().flatten().map(row)
            }),
        );
    }
}
