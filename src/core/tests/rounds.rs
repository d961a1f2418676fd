//! Which pieces of feedback are sent over a pull request's history, and what becomes of a message.

use super::at;
use super::follow::{delivered, steps, steps_in, world};
use crate::core::feedback::followed::{Followed, Notice, Unanswered};
use crate::core::feedback::message::{Body, Delivery, Outbox, Progress, Trace};
use crate::core::feedback::piece::{Piece, PieceId};
use crate::core::feedback::pull::{Check, CheckState, OpenPull, Reading};
use crate::core::feedback::remark::{OWN_MARK, Remark, Subject, UNKNOWN_EDITOR};
use crate::core::feedback::step::Step;
use crate::core::item::activity::Status;
use crate::core::tests::activity::{idle, session};

/// A head, and then any of `conflict`, `unknown`, `unread`, and checks: `-failed`, `+passed`, `~running`.
fn read(earlier: Option<&OpenPull>, words: &str, minute: i64) -> OpenPull {
    let (head, words) = words.split_once(' ').unwrap_or((words, ""));
    let has = |wanted| words.split(' ').any(|word| word == wanted);
    let check = |word: &str| {
        let (sign, name) = word.split_at_checked(1)?;
        let states = [("-", CheckState::Failed(Box::default())), ("+", CheckState::Passed), ("~", CheckState::Running)];
        Some(Check { name: name.into(), state: states.into_iter().find(|(own, _)| *own == sign)?.1 })
    };
    let reading = Reading {
        head: head.into(),
        mergeable: (!has("unknown")).then_some(!has("conflict")),
        checks: Some(words.split(' ').filter_map(check).collect()),
        ..Reading::default()
    };
    let mut pull = OpenPull::after(earlier, 7, reading, at(60 * minute));
    pull.failure = has("unread").then(|| "no answer".into());
    pull
}

/// Polls of the form `minute reading`, and what they lead to. A round is answered at once, and the session is kept.
fn history(polls: &str) -> String {
    let (mut item, mut pull, mut said) = (Followed { kept: true, ..delivered() }, None, Vec::new());
    let name = |piece: &PieceId| if let PieceId::Check { name, .. } = piece { name.clone() } else { "conflict".into() };
    for (minute, words) in polls.split(", ").map(|poll| poll.split_once(' ').unwrap()) {
        let minute = minute.parse().unwrap();
        pull = Some(read(pull.as_ref(), words, minute));
        item.pieces = pull.iter().flat_map(Piece::of_pull).collect();
        for step in steps_in(world(item.clone(), 60 * minute).policy(|policy| policy.feedback.max_rounds = 3)) {
            let what = match step {
                Step::Send(parcel) => {
                    let names = parcel.round.iter().map(name).collect::<Vec<_>>().join("+");
                    let answered = Progress::Answered(at(60 * minute));
                    item.outbox = item.outbox.with(&Body::Round(parcel.round), &answered, true);
                    names
                }
                Step::Announce(notice) => {
                    item.memory.announced.insert(notice.clone());
                    if let Notice::NotMended(piece) = notice {
                        format!("{} stands", name(&piece))
                    } else {
                        "spent".into()
                    }
                }
                other => panic!("{other:?}"),
            };
            said.push(format!("{minute} {what}"));
        }
    }
    said.join(", ")
}

#[test]
fn checks_and_conflicts_are_sent_once_and_only_while_they_stand() {
    for (rule, polls, expected) in [
        ("once for a head and check", "0 a -test, 1 a -test, 2 a ~test, 3 a -test", "0 test"),
        ("again for a new head", "0 a -test, 1 b -test", "0 test, 1 test"),
        ("again for another check", "0 a -test, 1 a -test -lint", "0 test, 1 lint"),
        ("as one round, once nothing runs", "0 a -test ~lint, 1 a conflict -test -lint", "1 conflict+test+lint"),
        ("ten minutes after the first failure", "0 a -x ~y ~z, 9 a -x -y ~z, 10 a -x -y ~z", "10 x+y"),
        ("a new head waits afresh", "0 a -x ~z, 9 b -x ~z, 18 b -x ~z, 19 b -x ~z", "19 x"),
        ("dropped after a green run", "0 a -test ~lint, 1 a +test +lint", ""),
        ("dropped after a new head", "0 a -test ~lint, 1 b", ""),
        ("nothing from a failed read", "0 a unread conflict -test, 1 a -test", "1 test"),
        ("a conflict never on an unknown", "0 a unknown, 1 a unknown", ""),
        ("a conflict once", "0 a conflict, 1 a unknown, 2 a conflict", "0 conflict"),
        ("again after a clean reading", "0 a conflict, 1 a, 2 a conflict", "0 conflict, 2 conflict"),
        ("again after a new head", "0 a conflict, 1 b conflict", "0 conflict, 1 conflict"),
        ("not mended after five minutes", "0 a -test, 4 a -test, 5 a -test, 9 a -test", "0 test, 5 test stands"),
        ("nor was a conflict", "0 a conflict, 5 a conflict", "0 conflict, 5 conflict stands"),
        ("mended in time", "0 a -test, 5 b +test", "0 test"),
        ("max_rounds", "0 a -x, 1 b -x, 2 c -x, 3 c -x, 4 d -x, 5 e -x", "0 x, 1 x, 2 x, 4 spent"),
    ] {
        assert_eq!(history(polls), expected, "{rule}");
    }
}

pub fn remark(id: &str, text: &str) -> Remark {
    let (author, url) = (Some("me".into()), format!("https://github.com/o/a/pull/7#{id}"));
    Remark { id: id.into(), author, editor: None, made_at: at(0), on: Subject::PullRequest, text: text.into(), url }
}

#[test]
fn a_remark_is_sent_only_if_it_is_trusted_and_not_our_own() {
    let plain = || remark("1", "Rename it.");
    let by = |author: Option<&str>| Remark { author: author.map(Into::into), ..plain() };
    for (rule, remark, unmarked_until, expected) in [
        ("the author, in any case", by(Some("ME")), None, true),
        ("a trusted bot", by(Some("lint[bot]")), None, true),
        ("a person with the bot's name", by(Some("lint")), None, false),
        ("a deleted account", by(None), None, false),
        ("edited by a stranger", Remark { editor: Some("eve".into()), ..plain() }, None, false),
        ("a session's own", remark("1", &format!("Done.\n{OWN_MARK}")), None, false),
        ("a reply that quotes it", remark("1", &format!("> Done.\n> {OWN_MARK}\nIt is not.")), None, true),
        ("blank", remark("1", " \n"), None, false),
        ("from before posts were marked", plain(), Some(at(0)), false),
        ("from after that", plain(), Some(at(-1)), true),
    ] {
        let item = Followed { pieces: Piece::of_remark(&remark, unmarked_until).into_iter().collect(), ..delivered() };
        let steps = steps_in(world(item, 0).policy(|policy| policy.feedback.trust.push("lint[bot]".into())));
        assert_eq!(matches!(steps[..], [Step::Send(_)]), expected, "{rule}");
    }
}

#[test]
fn an_edit_by_nobody_known_counts_only_if_it_changed_the_text() {
    let editor = |id, text, editor: &str| {
        Remark { editor: Some(editor.into()), ..remark(id, text) }.after(&[remark("1", "Rename it.")]).editor
    };
    assert_eq!(editor("1", "Rename it.", UNKNOWN_EDITOR), None);
    for (id, text, by) in
        [("1", "Delete it.", UNKNOWN_EDITOR), ("2", "Rename it.", UNKNOWN_EDITOR), ("1", "Rename it.", "eve")]
    {
        assert_eq!(editor(id, text, by).as_deref(), Some(by), "{id} {text}");
    }
}

#[test]
fn only_rounds_and_nudges_since_the_user_stepped_in_are_counted() {
    let piece = || PieceId::Remark("1".into());
    for (body, counts, expected) in [
        (Body::Round(vec![piece()]), true, (1, 0, 1)),
        (Body::Round(vec![piece()]), false, (0, 0, 1)),
        (Body::Nudge, true, (0, 1, 0)),
        (Body::Nudge, false, (0, 0, 0)),
        (Body::Tell("Go on.".into()), true, (0, 0, 0)),
        (Body::Comments(vec![piece()]), false, (0, 0, 1)),
    ] {
        let outbox = Outbox::default().with(&body, &Progress::Answered(at(0)), counts);
        assert_eq!((outbox.rounds, outbox.nudges, outbox.sent.len()), expected, "{body:?} {counts}");
    }
}

#[test]
fn only_a_tell_or_a_nudge_that_waits_is_still_to_be_sent() {
    for (progress, expected) in [(Progress::Waiting, (1, true)), (Progress::Handed(delivery(true)), (0, false))] {
        let outbox = Outbox::default().with(&Body::Tell("Go on.".into()), &progress, true);
        let outbox = outbox.with(&Body::Nudge, &progress, true);
        assert_eq!((outbox.tells, outbox.nudge_waits), expected, "{progress:?}");
    }
}

pub fn delivery(by_inbox: bool) -> Delivery {
    Delivery { marker: "m".into(), at: at(0), by_inbox, conversation: "c".into(), offset: 0, kept: false }
}

#[test]
fn a_message_that_was_handed_over_follows_the_transcript_and_never_goes_back() {
    use Progress::{Answered, Handed, Seen, Waiting};
    let (handed, seen) = (|| Handed(delivery(true)), || Seen(delivery(true)));
    for (progress, expected) in [
        (Waiting, [Waiting, Waiting, Waiting]),
        (handed(), [handed(), seen(), Answered(at(9))]),
        (seen(), [seen(), seen(), Answered(at(9))]),
        (Answered(at(1)), [Answered(at(1)), Answered(at(1)), Answered(at(1))]),
    ] {
        assert_eq!([Trace::Absent, Trace::Seen, Trace::Answered].map(|to| progress.advanced(to, at(9))), expected);
    }
    let queued = || Delivery { kept: true, ..delivery(false) };
    assert_eq!([Handed(queued()), Seen(queued()), handed()].map(|it| it.kept().is_some()), [true, false, false]);
}

#[test]
fn a_message_that_its_session_never_had_waits_again_or_is_made_afresh() {
    let (tell, round, answered) = (Body::Tell("Go on.".into()), Body::Round(Vec::new()), Progress::Answered(at(9)));
    let (posted, prompted) = (Progress::Handed(delivery(true)), Progress::Handed(delivery(false)));
    for (rule, body, progress, finished, expected) in [
        ("a tell that was lost", &tell, &posted, true, Some(&Progress::Waiting)),
        ("a round that was lost", &round, &posted, true, None),
        ("a tell whose launch failed", &tell, &prompted, false, Some(&Progress::Waiting)),
        ("comments whose launch failed", &Body::Comments(Vec::new()), &Progress::Waiting, false, None),
        ("the prompt of a session that finished", &round, &prompted, true, Some(&answered)),
        ("seen, and then killed", &tell, &Progress::Seen(delivery(true)), false, Some(&answered)),
        ("not yet sent", &tell, &Progress::Waiting, true, Some(&Progress::Waiting)),
    ] {
        assert_eq!(progress.after_session(body, finished, at(9)).as_ref(), expected, "{rule}");
    }
}

#[test]
fn a_message_is_answered_once_a_turn_ends_after_it() {
    use Trace::{Absent, Answered, Seen};
    for (rule, by_inbox, in_transcript, session, now, expected) in [
        ("idle, and no response yet", true, Seen, idle(), 99, Seen),
        ("a response, and the turn goes on", true, Answered, session(Status::Busy), 99, Seen),
        ("the turn is over", true, Answered, idle(), 0, Answered),
        ("never in the transcript", true, Absent, idle(), 99, Absent),
        ("a prompt, within its time", false, Absent, idle(), 44, Absent),
        ("a prompt, with no transcript kept", false, Absent, idle(), 45, Answered),
    ] {
        let sent = Unanswered { sent_at: at(0), deadline: at(45), by_inbox, seen: false };
        assert_eq!(sent.trace(in_transcript, &session, at(now)), expected, "{rule}");
    }
    let seen = Unanswered { sent_at: at(0), deadline: at(45), by_inbox: true, seen: true };
    assert_eq!(seen.trace(Absent, &idle(), at(99)), Seen, "what was seen stays so");
}

#[test]
fn no_slot_stays_idle() {
    let short = |nudges| Followed { pulls: Vec::new(), outbox: Outbox { nudges, ..Outbox::default() }, ..delivered() };
    let asking = || Followed { session: Some(session(Status::Waiting(None))), ..delivered() };
    let told = |item| Followed { outbox: Outbox { tells: 1, ..Outbox::default() }, ..item };
    let mut watched = asking();
    watched.session.iter_mut().for_each(|session| session.attached = true);
    for (rule, item, now, expected) in [
        ("not nudged early", short(0), 59, ""),
        ("a first nudge", short(0), 60, "nudge"),
        ("a second, and it is not stuck before that", short(1), 9000, "nudge"),
        ("no third", short(2), 1799, ""),
        ("then it is stuck", short(2), 1800, "End(Stuck)"),
        ("asking, for a while", asking(), 1799, ""),
        ("asking, for too long", asking(), 1800, "End(Stuck)"),
        ("not if it is kept", Followed { kept: true, ..asking() }, 9000, ""),
        ("nor if someone is attached", watched, 9000, ""),
        ("a tell goes instead of a nudge", told(short(0)), 60, "tell"),
        ("and instead of a release", told(delivered()), 60, "tell"),
        ("and never into a question", told(asking()), 60, ""),
    ] {
        let word = |step| match step {
            Step::Send(parcel) => {
                [(parcel.tells, "tell"), (parcel.nudge, "nudge")].iter().filter(|it| it.0).map(|it| it.1).collect()
            }
            other => format!("{other:?}"),
        };
        assert_eq!(steps(item, now).into_iter().map(word).collect::<String>(), expected, "{rule}");
    }
}
