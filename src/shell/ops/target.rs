//! How a user names an item.

use std::str::FromStr;

use crate::core::ids::{IssueRef, ItemId};
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::InForce;
use crate::shell::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Id(ItemId),
    Issue(IssueRef),
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = text.parse().map(|id| Self::Id(ItemId(id)));
        id.or_else(|_| text.parse().map(Self::Issue)).map_err(|_| "expected an item's id, or owner/name#N")
    }
}

impl Target {
    /// Of an issue's real and simulated items, it means the one at the effect level in force.
    pub fn resolve(&self, tx: &Tx, in_force: &InForce) -> Result<ItemRow> {
        let issue = match self {
            Self::Id(id) => return tx.item(*id),
            Self::Issue(issue) => issue,
        };
        let items = tx.items_of_issue(issue)?.into_iter();
        items.min_by_key(|item| item.simulated != in_force.level.rehearses()).ok_or_else(|| {
            Error::refused(format!("{issue} is not tracked"))
                .with_hint(format!("`robot-army why {issue}` says why not"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn an_accepted_target_means_what_it_says(
            text in fuzz::made_of(&["o/a", "#", "7", "0", "-", "+", " ", "9223372036854775807"], 4)
        ) {
            match text.parse() {
                Ok(Target::Id(id)) => assert_eq!(text.parse(), Ok(i128::from(id.0))),
                Ok(Target::Issue(issue)) => {
                    let (repo, number) = text.split_once('#').unwrap();
                    assert_eq!((issue.repo.as_str(), Ok(issue.number)), (repo, number.parse()));
                }
                Err(_) => assert!(text != "7" && text != "o/a#7"),
            }
        }
    }
}
