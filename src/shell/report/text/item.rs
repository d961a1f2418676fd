//! `show`.

use super::request::answers;
use super::{BAD, BOLD, Cell, DIM, PLAIN, Text, cell, plain};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::Verb;
use crate::shell::report::{Report, Show};

pub(super) fn commands(actions: &[&str], id: ItemId) -> Option<Cell> {
    let commands: Vec<String> = actions.iter().map(|verb| format!("`robot-army {verb} {id}`")).collect();
    (!commands.is_empty()).then(|| plain(commands.join(", ")))
}

/// Verbs that would be refused for the same cause share a line.
fn cannot(vetoes: &[(Verb, String)]) -> impl Iterator<Item = Cell> {
    vetoes.chunk_by(|one, next| one.1 == next.1).map(|same| {
        let verbs: Vec<&str> = same.iter().map(|(verb, _)| verb.name()).collect();
        plain(format!("{}: {}", verbs.join(", "), same[0].1))
    })
}

impl Report for Show {
    fn text(&self, text: &mut Text) {
        let Self {
            item,
            failure: _,
            blocked: _,
            actions,
            vetoes,
            last_message,
            request,
            other_requests,
            spent,
            sessions,
            pull_requests,
            work,
            history,
        } = self;
        text.line(0, [cell(BOLD, format!("item {}", item.id)), plain(item.name()), plain(&item.title)]);
        let marks = [
            (item.cancelled, ", cancelled"),
            (item.simulated, ", simulated"),
            (item.kept, ", kept"),
            (item.held, ", held"),
        ];
        let marks: String = marks.into_iter().filter_map(|(is, mark)| is.then_some(mark)).collect();
        let activity = item.activity.zip(item.activity_since).map(|(activity, since)| {
            let detail = item.activity_detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            plain(format!("{activity} for {}{detail}", since.age()))
        });
        let pulls = pull_requests.iter().map(|pull| format!("#{} {} {}", pull.number, pull.word(), pull.url));
        let forced = if item.verbs.contains(&Verb::Reset) { "; `reset` discards that only with `--force`" } else { "" };
        let facts = [
            ("state", Some(plain(format!("{} for {}{marks}", item.state, item.state_since.age())))),
            ("activity", activity),
            ("asked for", item.asked_for.as_ref().map(plain)),
            ("branch", item.branch.as_ref().map(plain)),
            ("agent", (!item.agent.is_default()).then(|| plain(item.agent))),
            ("node", item.node.as_ref().map(plain)),
            ("worktree", item.worktree.as_ref().map(|worktree| plain(worktree.display()))),
            ("used", item.usage.words().map(plain)),
            ("only here", (!work.is_empty()).then(|| plain(work.join("; ") + forced))),
        ];
        let facts = facts.into_iter().filter_map(|(name, fact)| Some((name, fact?)));
        let style = if item.failure.is_some() { BAD } else { PLAIN };
        let facts = facts
            .chain(self.troubles().into_iter().map(|(name, trouble)| (name, cell(style, trouble))))
            .chain(spent.lines().map(|(name, time)| (name, plain(time))))
            .chain(pulls.map(|pull| ("pull request", plain(pull))))
            .chain(item.feedback.lines().into_iter().map(|line| ("feedback", plain(line))))
            .chain(commands(actions, item.id).map(|verbs| ("you can", verbs)))
            .chain(cannot(vetoes).map(|why| ("you cannot", why)));
        text.table(2, facts.map(|(name, fact)| vec![cell(DIM, name), fact]));
        if let Some(message) = last_message {
            text.section([cell(BOLD, "Last message")]);
            text.quote('│', PLAIN, message);
        }
        for request in request.iter().chain(other_requests) {
            request.text(text);
            text.line(2, [plain(answers(request, item.id))]);
        }
        if !sessions.is_empty() {
            text.section([cell(BOLD, "Sessions")]);
        }
        text.table(
            2,
            sessions.iter().map(|session| {
                let outcome =
                    session.outcome.as_deref().unwrap_or(if session.ended_at.is_some() { "ended" } else { "open" });
                vec![cell(DIM, session.started_at), plain(session.mode.name()), plain(&session.session), plain(outcome)]
            }),
        );
        text.section([cell(BOLD, "History")]);
        text.table(
            2,
            history.iter().map(|record| vec![cell(DIM, record.time), plain(&record.action), plain(record.summary())]),
        );
    }
}
