//! The eight laws of feedback. Each looks at what a plan holds, and never at how it was made.

use strum::{Display, VariantArray};

use super::rules::{Case, cases};
use super::{Plan, Planner};
use crate::core::feedback::followed::Notice;
use crate::core::feedback::piece::PieceId;
use crate::core::feedback::step::{Parcel, Step};
use crate::core::harness::laws::{Verdict, require};
use crate::core::harness::rules::running;
use crate::core::item::activity::Status;
use crate::core::item::reconcile::Ending;
use crate::core::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
pub enum Law {
    #[strum(to_string = "law F1 (nothing is sent or announced twice)")]
    NeverTwice,
    #[strum(to_string = "law F2 (only what stands, is asked for and is trusted is sent)")]
    OnlyTrusted,
    #[strum(to_string = "law F3 (nothing is sent past what stops it)")]
    StopsHold,
    #[strum(to_string = "law F4 (all that is owed is sent once nothing stops it)")]
    NothingWithheld,
    #[strum(to_string = "law F5 (rounds and nudges are bounded)")]
    Bounded,
    #[strum(to_string = "law F6 (no relaunch passes a cap)")]
    CapsHold,
    #[strum(to_string = "law F7 (no session is ended from under the user or a message)")]
    EndsSafely,
    #[strum(to_string = "law F8 (a round that a budget stops leaves the queue, and the user is told)")]
    BudgetsHold,
}

/// Holds a policy to some laws on one snapshot. The error has a line for each law that is broken.
pub fn check(planner: Planner, laws: &[Law], snapshot: &Snapshot) -> Verdict {
    let plan = &planner(snapshot);
    let verdict = |law: Law| {
        let judge = |case: Case| {
            Trial { case, plan }.under(law).map_err(|how| format!("{law} is broken: item {} {how}", case.item.item))
        };
        cases(snapshot).try_for_each(judge)
    };
    let broken: Vec<String> = laws.iter().filter_map(|&law| verdict(law).err()).collect();
    if broken.is_empty() { Ok(()) } else { Err(broken.join("\n")) }
}

/// One item's share of a plan.
struct Trial<'a> {
    case: Case<'a>,
    plan: &'a Plan,
}

impl Trial<'_> {
    fn under(&self, law: Law) -> Verdict {
        match law {
            Law::NeverTwice => self.never_twice(),
            Law::OnlyTrusted => self.only_trusted(),
            Law::StopsHold => self.stops_hold(),
            Law::NothingWithheld => self.nothing_withheld(),
            Law::Bounded => self.bounded(),
            Law::CapsHold => self.caps_hold(),
            Law::EndsSafely => self.ends_safely(),
            Law::BudgetsHold => self.budgets_hold(),
        }
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.plan.steps.iter().filter(|(item, _)| *item == self.case.item.item).map(|(_, step)| step)
    }

    fn takes(&self, wanted: &Step) -> bool {
        self.steps().any(|step| step == wanted)
    }

    /// To its live session.
    fn sent(&self) -> Option<&Parcel> {
        self.steps().find_map(|step| if let Step::Send(parcel) = step { Some(parcel) } else { None })
    }

    fn with_launch(&self) -> Option<&Parcel> {
        self.plan.parcels.iter().find(|(item, _)| *item == self.case.item.item).map(|(_, parcel)| parcel)
    }

    fn rounds(&self) -> impl Iterator<Item = &Vec<PieceId>> {
        self.sent().into_iter().chain(self.with_launch()).map(|parcel| &parcel.round)
    }

    fn never_twice(&self) -> Verdict {
        let item = self.case.item;
        for round in self.rounds() {
            for (index, piece) in round.iter().enumerate() {
                require!(!self.case.was_sent(piece) && !round[..index].contains(piece), "gets {piece:?} again");
            }
        }
        for notice in &item.memory.announced {
            require!(!self.takes(&Step::Announce(notice.clone())), "has {notice:?} announced again");
        }
        let acts = self.steps().filter(|step| !matches!(step, Step::Announce(_) | Step::Forget(_))).count();
        require!(acts <= 1, "has {acts} steps at once");
        Ok(())
    }

    fn only_trusted(&self) -> Verdict {
        let (case, outbox) = (self.case, &self.case.item.outbox);
        for id in self.rounds().flatten() {
            let Some(piece) = case.item.pieces.iter().find(|piece| piece.id == *id) else {
                return Err(format!("gets {id:?}, which no longer stands"));
            };
            require!(case.allows(piece), "gets {id:?} by {:?}, which is not allowed", piece.writers);
            require!(case.is_ripe(piece), "gets {id:?} early");
        }
        let has_news = outbox.tells > 0 || outbox.nudge_waits || !case.owed().is_empty();
        require!(has_news || !self.takes(&Step::Relaunch), "is relaunched for nothing");
        Ok(())
    }

    fn stops_hold(&self) -> Verdict {
        let is_relaunched = self.takes(&Step::Relaunch);
        if let Some(cause) = self.case.stops_everything() {
            require!(self.sent().is_none() && !is_relaunched, "gets a message past {cause}");
        }
        if let Some(cause) = self.case.stops_rounds() {
            let only_tells = self.sent().is_none_or(|parcel| parcel.round.is_empty() && !parcel.nudge);
            require!(only_tells && (!is_relaunched || self.case.item.outbox.tells > 0), "gets a round past {cause}");
        }
        Ok(())
    }

    fn nothing_withheld(&self) -> Verdict {
        let (case, owed, told) = (self.case, self.case.owed(), self.case.item.outbox.tells > 0);
        let holds_round = |parcel: &Parcel| owed.iter().all(|piece| parcel.round.contains(piece));
        let holds_all = |parcel: &Parcel| holds_round(parcel) && parcel.tells == told;
        require!(self.with_launch().is_some_and(holds_all), "would be launched without all that it is owed");
        let goes = |holds: &dyn Fn(&Parcel) -> bool| self.takes(&Step::Relaunch) || self.sent().is_some_and(holds);
        require!(!told || case.stops_everything().is_some() || goes(&|parcel| parcel.tells), "is not told");
        require!(owed.is_empty() || case.stops_rounds().is_some() || goes(&holds_round), "does not get {owed:?}");
        let can_launch = case.snapshot.accounts[case.item.agent].signed_out_since.is_none() && !case.is_blocked();
        let may_be_owed =
            told || (case.overspent().is_none() && (case.item.unread || (can_launch && !owed.is_empty())));
        require!(!may_be_owed || !self.takes(&Step::Withdraw), "loses its place in the queue");
        Ok(())
    }

    fn bounded(&self) -> Verdict {
        let outbox = &self.case.item.outbox;
        require!(self.case.has_a_round_left() || self.rounds().all(Vec::is_empty), "gets round {}", outbox.rounds + 1);
        let is_nudged_anew = self.sent().is_some_and(|parcel| parcel.nudge) && !outbox.nudge_waits;
        require!(outbox.nudges < 2 || !is_nudged_anew, "gets nudge {}", outbox.nudges + 1);
        Ok(())
    }

    fn caps_hold(&self) -> Verdict {
        let (Case { snapshot, repo, item }, Plan { steps, starts, .. }) = (self.case, self.plan);
        if !starts.contains(&item.item) {
            return Ok(());
        }
        let mut after = snapshot.clone();
        let ends = |id| steps.iter().any(|(item, step)| *item == id && matches!(step, Step::End(_)));
        after.repos.iter_mut().for_each(|repo| repo.sessions.retain(|session| !ends(session.item)));
        let (policy, total) = (&snapshot.policy, running(&after).map(|running| running + starts.len() as u64));
        require!(total.is_some_and(|total| total <= policy.max_concurrent_sessions.into()), "passes the machine's cap");
        let own = repo.queue.iter().map(|item| item.id).chain(repo.followed.iter().map(|item| item.item));
        let own: Vec<_> = own.collect();
        let in_repo = repo.sessions.iter().filter(|session| !ends(session.item)).count()
            + starts.iter().filter(|id| own.contains(id)).count();
        let cap = policy.repos.get(&repo.name).and_then(|own| own.max_sessions);
        require!(in_repo <= cap.unwrap_or(policy.default_repo_max_sessions) as usize, "passes its repository's cap");
        Ok(())
    }

    fn budgets_hold(&self) -> Verdict {
        let (case, item) = (self.case, self.case.item);
        let Some(budget) = case.overspent().filter(|_| item.outbox.tells == 0) else { return Ok(()) };
        require!(!item.queued_for_messages || !self.plan.starts.contains(&item.item), "is started past {budget}");
        let can_launch = case.snapshot.accounts[case.item.agent].signed_out_since.is_none() && !case.is_blocked();
        if item.session.is_some() || case.stops_everything().is_some() || !can_launch || case.owed().is_empty() {
            return Ok(());
        }
        let announced = self.steps().filter_map(|step| if let Step::Announce(told) = step { Some(told) } else { None });
        let mut told = announced.chain(&item.memory.announced);
        let is_of_money = |notice: &Notice| matches!(notice, Notice::OverBudget | Notice::ItemBudgetSpent(_));
        require!(told.any(is_of_money), "waits for {budget}, and nobody is told");
        Ok(())
    }

    fn ends_safely(&self) -> Verdict {
        let (case, item) = (self.case, self.case.item);
        for step in self.steps() {
            let Step::End(ending) = *step else { continue };
            let attached = item.session.as_ref().is_none_or(|session| session.attached);
            require!(!item.kept && !attached, "is ended while kept or attached");
            require!(ending == Ending::Stuck || case.status() == Some(Status::Idle), "is ended while it is not idle");
            let is_due = item.outbox.tells > 0 || (!case.owed().is_empty() && case.stops_rounds().is_none());
            require!(ending != Ending::Release || !(is_due || item.unanswered.is_some()), "is released with a message");
            let is_lost = item.unanswered.is_some_and(|sent| !sent.seen && sent.deadline <= case.snapshot.now);
            require!(ending != Ending::Resend || is_lost, "is ended for a message that is not lost");
        }
        Ok(())
    }
}
