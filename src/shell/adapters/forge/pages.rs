//! Conditional REST reads: one resource, or every page of a list.

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use url::Url;

use super::client::{Call, Client};
use super::{ApiError, Cache};
use crate::core::forge::{ForgeKind, Page};

/// The largest page that each gives.
const GITHUB_PAGE: usize = 100;
const GITEA_PAGE: usize = 50;
const MOST_ENTRIES: usize = 10_000;
/// Ends a chain of `next` links that brings few entries or none.
const MOST_PAGES: usize = 400;
/// From here on GitHub answers a bare `page=` with 422.
const FIRST_REFUSED_PAGE: usize = 100;

struct Fetched<T> {
    value: T,
    next: Option<String>,
    /// How many entries the whole list has, where the answer says.
    total: Option<usize>,
    changed: bool,
    /// What to store, if the answer was new and had a tag.
    page: Option<Page>,
}

impl Client {
    fn fetch<T: Serialize + DeserializeOwned>(&self, url: &Url, stored: Option<&Page>) -> Result<Fetched<T>, ApiError> {
        // A page that no longer parses is read afresh.
        let stored = stored.and_then(|page| Some((page, serde_json::from_str(&page.body).ok()?)));
        let mut reply = self.send(url, Call::Get { etag: stored.as_ref().map(|(page, _)| page.etag.as_str()) })?;
        reply.answered();
        if reply.status() == 304 {
            let (page, value) = stored.ok_or_else(|| self.unexpected())?;
            return Ok(Fetched { value, next: page.next.clone(), total: None, changed: false, page: None });
        }
        let value: T = reply.json()?;
        let next = reply.header("link").and_then(next_link).map(str::to_owned);
        let body = serde_json::to_string(&value).map_err(|_| self.unexpected())?;
        let page = reply.header("etag").map(|etag| Page { etag: etag.to_owned(), next: next.clone(), body });
        let total = reply.header("x-total-count").and_then(|total| total.parse().ok());
        Ok(Fetched { value, next, total, changed: true, page })
    }

    pub(super) fn resource<T: Serialize + DeserializeOwned>(&self, url: Url, cache: &mut Cache) -> Result<T, ApiError> {
        let Fetched { value, page, .. } = self.fetch(&url, cache.get(url.as_str()))?;
        cache.keep(url.into(), page);
        Ok(value)
    }

    /// Every entry of a list, and whether any page had changed. On GitHub it must be sorted newest first.
    pub(super) fn list<T>(&self, list: &Url, cache: &mut Cache) -> Result<(Vec<T>, bool), ApiError>
    where
        T: Serialize + DeserializeOwned,
    {
        self.list_until(list, cache, |_| false)
    }

    /// Like `list`, but it ends with the first page whose last entry `is_enough`.
    pub(super) fn list_until<T>(
        &self,
        list: &Url,
        cache: &mut Cache,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<(Vec<T>, bool), ApiError>
    where
        T: Serialize + DeserializeOwned,
    {
        let (mut entries, mut changed) = (Vec::new(), false);
        let mut read: Vec<(Url, Option<Page>)> = Vec::new();
        let mut upcoming = Some(self.page(list, 1));
        let mut number = 0;
        while let Some(url) = upcoming.take() {
            number += 1;
            if number > MOST_PAGES || read.iter().any(|(earlier, _)| *earlier == url) {
                return Err(ApiError::Malformed(
                    self.kind(),
                    "its pages never end; check `api_base` and any proxy".into(),
                ));
            }
            let mut fetched: Fetched<Vec<T>> = self.fetch(&url, cache.get(url.as_str()))?;
            upcoming = match self.kind() {
                _ if fetched.value.last().is_some_and(&is_enough) => None,
                ForgeKind::GitHub => self.linked_page(list, number, &url, &mut fetched, cache, &mut read)?,
                // Some lists have no `Link`, and the others' holds the server's own idea of its address. A short page
                // may not be the last, since a server can be set to give fewer.
                ForgeKind::Gitea => {
                    let is_whole = fetched.total.is_some_and(|total| entries.len() + fetched.value.len() >= total);
                    (!is_whole && !fetched.value.is_empty()).then(|| self.page(list, number + 1))
                }
            };
            changed |= fetched.changed;
            entries.append(&mut fetched.value);
            read.push((url, fetched.page));
            if entries.len() > MOST_ENTRIES {
                let cause = "it lists more than 10,000 entries, which is the limit; close or unlabel some";
                return Err(ApiError::Malformed(self.kind(), cause.into()));
            }
        }
        // Only now: a tag stored from half a list would make the next read look unchanged.
        read.into_iter().for_each(|(url, page)| cache.keep(url.into(), page));
        Ok((entries, changed))
    }

    fn page(&self, list: &Url, number: usize) -> Url {
        let sized = match self.kind() {
            ForgeKind::GitHub if number == 1 => return with(list, &[("per_page", &GITHUB_PAGE.to_string())]),
            ForgeKind::GitHub => self.page(list, 1),
            // It ignores `limit` on some lists unless `page` is there too.
            ForgeKind::Gitea => with(list, &[("limit", &GITEA_PAGE.to_string())]),
        };
        with(&sized, &[("page", &number.to_string())])
    }

    /// The page after `fetched`, which is page `number` and is at `url`. What else it reads is added to `read`.
    fn linked_page<T: Serialize + DeserializeOwned>(
        &self,
        list: &Url,
        number: usize,
        url: &Url,
        fetched: &mut Fetched<Vec<T>>,
        cache: &Cache,
        read: &mut Vec<(Url, Option<Page>)>,
    ) -> Result<Option<Url>, ApiError> {
        // A tag does not cover `Link`, so a page may appear behind a full last page that stays unchanged.
        if fetched.next.is_none() && fetched.value.len() == GITHUB_PAGE {
            if number + 1 < FIRST_REFUSED_PAGE {
                return Ok(Some(self.page(list, number + 1)));
            }
            // Whatever appears behind the last page is the new oldest entry.
            let oldest = with(list, &[("direction", "asc"), ("per_page", "1")]);
            let probe: Fetched<Vec<T>> = self.fetch(&oldest, cache.get(oldest.as_str()))?;
            if probe.changed {
                *fetched = self.fetch(url, None)?;
            }
            read.push((oldest, probe.page));
        }
        fetched.next.as_ref().map(|next| url.join(next).map_err(|_| self.unexpected())).transpose()
    }

    /// A read of which nothing is stored.
    pub(super) fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, ApiError> {
        let mut reply = self.send(url, Call::Get { etag: None })?;
        reply.answered();
        reply.json()
    }

    pub(super) fn post(&self, url: &Url, json: &str) -> Result<(), ApiError> {
        let mut reply = self.send(url, Call::Write { json })?;
        reply.answered();
        reply.json().map(|IgnoredAny| ())
    }
}

pub(super) fn with(url: &Url, query: &[(&str, &str)]) -> Url {
    let mut url = url.clone();
    url.query_pairs_mut().extend_pairs(query);
    url
}

/// Split at the brackets, not at commas, which a URL may hold.
fn next_link(header: &str) -> Option<&str> {
    let is_next = |parameter: &str| matches!(parameter.trim(), "rel=\"next\"" | "rel=next");
    let mut links = header.split('<').skip(1).filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.split([';', ',']).any(is_next)).map(|(url, _)| url)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn the_next_link_is_found_whatever_the_addresses_hold(
            next in "[a-z,;=\"% ]{0,12}",
            other in "([a-z,; ]|rel=\"next\"){0,6}",
            place in 0..3usize,
        ) {
            let mut links = vec![format!("<{other}>; rel=\"prev\""), format!("<{other}>; rel=\"last\"")];
            assert_eq!(next_link(&links.join(", ")), None);
            links.insert(place, format!("<{next}>; rel=\"next\""));
            assert_eq!(next_link(&links.join(", ")), Some(next.as_str()));
        }

        #[test]
        fn a_link_in_noise_stood_in_brackets(header in fuzz::made_of(&["<", ">", "u", ";", ",", " ", "rel=next"], 12)) {
            assert!(next_link(&header).is_none_or(|url| header.contains(&format!("<{url}>")) && header.contains("rel=next")));
        }
    }
}
