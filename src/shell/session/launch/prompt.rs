//! All that a session is told when it starts.

use std::path::Path;

use super::{Attempt, Launcher};
use crate::core::agent::HOUSE_RULES;
use crate::core::feedback::message::{Body, Progress};
use crate::core::feedback::piece::{Piece, PieceId};
use crate::core::feedback::remark::Remark;
use crate::core::feedback::wording;
use crate::core::ids::RepoName;
use crate::core::item::issue::Issue;
use crate::core::item::lifecycle::Mode;
use crate::core::item::prompt::{self, Brief};
use crate::core::item::stop::{CalledOff, Stop};
use crate::core::policy::Policy;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::git::Git;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{ItemRow, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};
use crate::shell::session::{followed, messages};

/// Most issues have none, which costs no request.
pub fn comments_on(forge: &Forge, repo: &RepoName, issue: &Issue) -> Result<Vec<Remark>> {
    if issue.comments == 0 {
        return Ok(Vec::new());
    }
    let unread = |error| Error::failed(format!("reading the comments on {repo}#{}: {error}", issue.number));
    forge.issue_remarks(repo, issue.number).map_err(unread)
}

/// The first prompt, with the house rules as they are at `head`, and which of the issue's comments it holds.
pub fn first_prompt(
    git: &Git,
    head: Option<&str>,
    brief: &Brief,
    remarks: &[Remark],
    policy: &Policy,
    item: Option<&ItemRow>,
) -> Result<(String, Vec<PieceId>), Stop> {
    let committed = |file| head.map(|head| git.file_at(head, file)).transpose().map(Option::flatten);
    let house_rules = committed(HOUSE_RULES)?.map(|rules| String::from_utf8_lossy(&rules).into_owned());
    let delimiter = uuid::Uuid::new_v4().simple().to_string();
    let text = prompt::first(brief, house_rules.as_deref(), committed(".gitmodules")?.is_some(), &delimiter);
    let unmarked_until = item.and_then(|item| item.follow_up.unmarked_until);
    let trusted = |remark| Piece::of_remark(remark, unmarked_until).filter(|piece| piece.is_trusted(policy));
    let (remarks, pieces): (Vec<&Remark>, _) =
        remarks.iter().filter_map(|remark| Some((remark, trusted(remark)?.id))).unzip();
    Ok((text + &wording::comments(&remarks, &delimiter), pieces))
}

/// Hands the launch whatever waits for its item, and returns the text of that. `comments` are in its first prompt.
pub fn take_messages(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    session: &SessionRow,
    comments: Vec<PieceId>,
) -> Result<Option<String>> {
    let (item, policy) = (tx.item(session.item)?, &in_force.policy);
    let mut parcel = followed::of(tx, &item)?.parcel(policy, &policy.for_repo(&item.repo), tx.now);
    let is_for_a_round = item.is_relaunched_for_messages() && !parcel.tells && !parcel.round.is_empty();
    parcel.round.retain(|piece| !comments.contains(piece));
    if !comments.is_empty() {
        // Where they are the whole of its round they count as one, or nothing would bound such relaunches.
        let counts = is_for_a_round && parcel.round.is_empty();
        tx.add_message(item.id, Body::Comments(comments), Progress::Waiting, counts)?;
    }
    let delivery = messages::delivery(tx, in_force, &item, session.agent, &session.conversation, false);
    (!parcel.is_empty())
        .then(|| messages::hand_over(tx, app, in_force, &item, session.agent, &parcel, &delivery))
        .transpose()
}

impl Launcher<'_> {
    pub(super) fn prompt(
        self,
        attempt: &Attempt,
        git: &Git,
        head: &str,
        brief: &Brief,
        issue: &Issue,
        worktree: &Path,
    ) -> Result<String, Stop> {
        let Attempt { session, item, message, .. } = attempt;
        let is_relaunch = session.mode != Mode::Dispatch;
        let guarded = self.in_force.agents[session.agent].guarded_files();
        let divergence = if is_relaunch { git.catch_up(worktree, brief.branch, guarded)? } else { None };
        let transcript = || self.in_force.transcript(session.agent, item, &session.conversation);
        let knows_its_task =
            || transcript().is_none_or(|file| self.in_force.agents[session.agent].has_read_its_prompt(&file));
        let (opening, comments) = match session.mode {
            Mode::Resume if knows_its_task() => (None, Vec::new()),
            Mode::Dispatch | Mode::Restart | Mode::Resume => {
                let remarks = comments_on(self.forge, brief.repo, issue)?;
                let (text, comments) =
                    first_prompt(git, Some(head), brief, &remarks, &self.in_force.policy, Some(item))?;
                (Some(text), comments)
            }
        };
        crash::point("deliver.before_launch_record");
        let (has_kept, waiting) = self.while_claimed(attempt, |tx, _| {
            let has_kept = messages::hand_over_kept(tx, item.id, &session.conversation)?;
            Ok((has_kept, take_messages(tx, self.app, self.in_force, session, comments)?))
        })?;
        crash::point("deliver.after_launch_record");
        let mut parts: Vec<String> = opening.into_iter().chain(message.clone()).chain(waiting).collect();
        let is_silent = parts.is_empty() && !has_kept;
        if is_silent && item.is_relaunched_for_messages() {
            return Err(Stop::CalledOff(CalledOff::NothingToSay));
        }
        parts.extend(is_silent.then(|| prompt::CONTINUE.to_owned()));
        parts.extend(divergence.map(|divergence| prompt::without_mentions(&divergence.to_string())));
        Ok(parts.join("\n\n"))
    }
}
