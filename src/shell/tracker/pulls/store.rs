//! Stores what a round learned of one item. Where nothing has changed, nothing is written.

use serde_json::json;

use super::read::Learned;
use super::watched::Watched;
use crate::core::feedback::pull::OpenPull;
use crate::core::feedback::remark::Remark;
use crate::core::feedback::watch::Watch;
use crate::core::item::issue::PullRequest;
use crate::core::notify::event::News;
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::error::Result;

const CHECKS_HIDDEN: &str = "the token may not read checks, so a failed one goes unseen; use a classic token with the \
    `repo` scope, or give a fine-grained one read access to Actions and to commit statuses";

pub fn store(tx: &Tx, Learned { watched, pulls, glance, remarks }: &Learned) -> Result<()> {
    let Watched { item: asked, watch, probe, renamed, .. } = watched;
    let mut item = tx.item(asked.id)?;
    // It was reset or cleaned up while the forge was being asked.
    if (item.generation, &item.branch) != (asked.generation, &asked.branch) {
        return Ok(());
    }
    if renamed.is_some() {
        tx.log("git.branch_renamed", item.about(), json!({"from": item.branch, "to": renamed}))?;
        item.branch.clone_from(renamed);
        tx.save(&item)?;
    }
    if let Some(pulls) = pulls {
        store_list(tx, &item, pulls)?;
    }
    let earlier = tx.open_pull(item.id)?;
    let (open, trouble, watch) = match glance {
        Ok(glance) => {
            if let Some(remarks) = remarks {
                store_remarks(tx, &item, remarks)?;
            }
            let read = probe.open.zip(glance.reading.clone());
            let open = read.map(|(number, reading)| OpenPull::after(earlier.as_ref(), number, reading, tx.now));
            let hidden = open.as_ref().is_some_and(|open| open.reading.hides_checks());
            (open, hidden.then(|| CHECKS_HIDDEN.to_owned()), watch.clone())
        }
        Err(error) => {
            let mut open = earlier.clone();
            open.iter_mut().for_each(|open| open.failure = Some(error.to_string()));
            (open, Some(error.to_string()), Watch { remarks_read: None, ..watch.clone() })
        }
    };
    if open != earlier {
        tx.set_open_pull(item.id, open.as_ref())?;
    }
    tx.set_watch(item.id, &watch, trouble)
}

fn store_remarks(tx: &Tx, item: &ItemRow, read: &[Remark]) -> Result<()> {
    let before = tx.remarks(item.id)?;
    let remarks: Vec<_> = read.iter().map(|remark| remark.clone().after(&before)).collect();
    if remarks == before { Ok(()) } else { tx.set_remarks(item.id, &remarks) }
}

fn store_list(tx: &Tx, item: &ItemRow, pulls: &[PullRequest]) -> Result<()> {
    let before = tx.pull_requests(item.id)?;
    if before == pulls {
        return Ok(());
    }
    for pull in pulls {
        let (number, state, url) = (pull.number, pull.state, pull.url.clone());
        match before.iter().find(|earlier| earlier.number == number) {
            None => tx.announce(item.about(), News::PullRequest { number, state, url })?,
            Some(earlier) if earlier.state == state => {}
            Some(_) => {
                tx.log("pull_request.changed", item.about(), json!({"number": number, "state": state, "url": url}))?
            }
        }
    }
    tx.set_pull_requests(item.id, pulls)
}
