//! Reading all pages of a list, at no cost to the rate limit where a page has not changed.

use std::collections::HashMap;

use croft_config::Provider;
use reqwest::header::{ETAG, HeaderValue, IF_NONE_MATCH, LINK};
use reqwest::{StatusCode, Url};
use serde::de::DeserializeOwned;

use crate::{ForgeError, Session};

/// The most that Gitea gives by default.
const PAGE_SIZE: usize = 50;
pub(crate) const MOST_PAGES: usize = 20;

struct Page<T> {
    tag: Option<HeaderValue>,
    items: Vec<T>,
    has_next: bool,
}

/// The pages that were read since the last but one [`forget_unused`](Self::forget_unused).
pub struct Pages<T> {
    before: HashMap<Url, Page<T>>,
    now: HashMap<Url, Page<T>>,
}

pub(crate) struct List<T> {
    pub items: Vec<T>,
    /// Whether it had no more than [`MOST_PAGES`].
    pub is_whole: bool,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { before: HashMap::new(), now: HashMap::new() }
    }
}

impl<T: Clone> Pages<T> {
    /// `items` takes what is needed of one page. The `Link` header is not followed, as it could lead the token elsewhere.
    pub(crate) async fn read<P: DeserializeOwned>(
        &mut self,
        session: &Session,
        url: Url,
        right: &'static str,
        items: impl Fn(P) -> Vec<T>,
    ) -> Result<List<T>, ForgeError> {
        let size = if session.repository.provider == Provider::Gitea { "limit" } else { "per_page" };
        let mut all = Vec::new();
        for number in 1..=MOST_PAGES {
            let mut url = url.clone();
            url.query_pairs_mut().append_pair(size, &PAGE_SIZE.to_string()).append_pair("page", &number.to_string());
            let known = self.now.remove(&url).or_else(|| self.before.remove(&url));
            let tag = known.as_ref().and_then(|known| known.tag.clone());
            let request = tag.into_iter().fold(session.get(url.clone()), |get, tag| get.header(IF_NONE_MATCH, tag));
            let answer = session.send(request, right).await?;
            let mut links = answer.headers.get_all(LINK).iter().filter_map(|link| link.to_str().ok());
            let has_next = links.any(|link| link.contains("rel=\"next\""));
            let page = match known.filter(|_| answer.status == StatusCode::NOT_MODIFIED) {
                // The tag covers only this page, which stays the same when the list grows past it.
                Some(known) => Page { has_next: has_next || known.has_next || known.items.len() == PAGE_SIZE, ..known },
                None => Page { tag: answer.headers.get(ETAG).cloned(), items: items(answer.parse()?), has_next },
            };
            all.extend_from_slice(&page.items);
            let has_next = page.has_next;
            self.now.extend(page.tag.is_some().then_some((url, page)));
            if !has_next {
                return Ok(List { items: all, is_whole: true });
            }
        }
        Ok(List { items: all, is_whole: false })
    }

    pub fn forget_unused(&mut self) {
        self.before = std::mem::take(&mut self.now);
    }
}
