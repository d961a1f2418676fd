//! Which session, or which stay in a state, an item is at. A yes that was given for one is no yes for the next.

use std::fmt;

use crate::core::ids::ItemId;
use crate::shell::adapters::store::Tx;
use crate::shell::error::{Error, Result};

/// It holds no time that reconciling sets, so a view that only previews reconciling gives the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp(String);

impl Stamp {
    pub fn of(tx: &Tx, id: ItemId) -> Result<Self> {
        let (item, newest) = (tx.item(id)?, tx.sessions_of(id)?.pop());
        let session = newest.as_ref().map_or(0, |session| session.id);
        Ok(Self(match item.relaunch {
            _ if newest.is_some_and(|session| session.is_open()) => format!("{session}-open"),
            Some(waiting) => format!("{session}-{}", waiting.requested_at.as_microsecond()),
            None => format!("{session}-{}", item.state),
        }))
    }

    /// Refuses if the item has moved on.
    pub fn require(&self, tx: &Tx, id: ItemId) -> Result<()> {
        if *self == Self::of(tx, id)? {
            return Ok(());
        }
        let item = tx.item(id)?;
        let changed = format!("{} has moved on since it was shown, so nothing was done", item.mention());
        Err(Error::refused(changed).with_hint(format!("it is {} now; look at it again", item.state)))
    }
}

impl From<&str> for Stamp {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
