//! One repository's stored pages, which let an unchanged read cost no quota.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::forge::Page;

/// Pages by URL, and what has happened to them since they were loaded.
#[derive(Debug, Default)]
pub struct Cache {
    pages: BTreeMap<String, Page>,
    used: BTreeSet<String>,
    written: BTreeSet<String>,
}

impl Cache {
    pub fn new(pages: BTreeMap<String, Page>) -> Self {
        Self { pages, ..Self::default() }
    }

    /// The pages to write and, after a `complete` poll, the keys to delete (None) because nothing used them.
    pub fn changes(self, complete: bool) -> Vec<(String, Option<Page>)> {
        let change = |(key, page): (String, Page)| {
            if self.written.contains(&key) {
                Some((key, Some(page)))
            } else {
                (complete && !self.used.contains(&key)).then_some((key, None))
            }
        };
        self.pages.into_iter().filter_map(change).collect()
    }

    pub(super) fn get(&self, key: &str) -> Option<&Page> {
        self.pages.get(key)
    }

    /// Records that a key is still needed, and its new page if it has one.
    pub(super) fn keep(&mut self, key: String, page: Option<Page>) {
        if let Some(page) = page.filter(|page| self.get(&key) != Some(page)) {
            self.pages.insert(key.clone(), page);
            self.written.insert(key.clone());
        }
        self.used.insert(key);
    }
}
