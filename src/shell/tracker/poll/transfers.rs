//! Recognises a new issue as an unfinished item's own, transferred. It has a new id and number, and its old age.

use crate::core::item::issue::Issue;
use crate::core::item::withheld::{Hindrance, Withheld};
use crate::shell::adapters::forge::{Cache, Forge};
use crate::shell::adapters::store::{ItemRow, RepoRow, Tx};
use crate::shell::error::Result;
use crate::shell::tracker::identity::locate;

/// The items that are unfinished or still have a session, in any repository, whose issues were opened in the same second as one of `new`.
pub fn suspects(tx: &Tx, new: &[&Issue], simulated: bool) -> Result<Vec<(RepoRow, ItemRow)>> {
    let mut items = tx.items_in_hand()?;
    items.retain(|item| item.simulated == simulated && new.iter().any(|issue| resembles(item, issue)));
    items.into_iter().map(|item| Ok((tx.repo(&item.repo)?, item))).collect()
}

fn resembles(item: &ItemRow, issue: &Issue) -> bool {
    item.created_at == issue.created_at && item.author == issue.author
}

/// Those of `new` that must wait. It asks where each suspect's address leads, and so needs no poll of the old place.
pub fn withhold(forge: &Forge, repo: &RepoRow, new: &[&Issue], suspects: &[(RepoRow, ItemRow)]) -> Vec<Withheld> {
    let mut withheld = Vec::new();
    for (home, item) in suspects {
        let waits = |issue: &Issue, cause| Withheld { issue: issue.number, item: item.id, cause };
        let proved = |issue: &&Issue| waits(issue, Hindrance::TransferredFrom(item.name()));
        if let Some(known) = new.iter().map(proved).find(|proof| repo.withheld.contains(proof)) {
            withheld.push(known);
            continue;
        }
        let read = forge.issue(&home.name, item.issue, &mut Cache::default());
        if let Some(issue) = new.iter().find(|issue| read.as_ref().is_ok_and(|found| found.id == issue.id)) {
            withheld.push(proved(issue));
        } else if locate(forge, home, item, read.map(|issue| (issue, ()))).is_err() {
            let alike = new.iter().filter(|issue| resembles(item, issue));
            withheld.extend(alike.map(|issue| waits(issue, Hindrance::PerhapsTransferredFrom(item.name()))));
        }
    }
    withheld
}
