//! A repository's tag list, page by page.

use std::collections::BTreeSet;

use reqwest::header::LINK;
use serde::Deserialize;

use crate::RegistryError;
use crate::reference::is_tag;
use crate::session::Session;
use crate::throttle::Cost;

const MAX_TAGS: usize = 100_000;
const MAX_PAGES: usize = 5_000;

#[derive(Deserialize)]
struct Page {
    /// Must be present, and is `null` for an empty repository.
    #[serde(deserialize_with = "Option::deserialize")]
    tags: Option<Vec<String>>,
}

/// All tags or an error: the best of half a list is not the best. The registry picks the size of a page.
pub(crate) fn list(session: &mut Session) -> Result<BTreeSet<String>, RegistryError> {
    let mut tags = BTreeSet::new();
    let mut seen = BTreeSet::new();
    let mut url = session.url("tags/list")?;
    while seen.insert(url.clone()) && seen.len() <= MAX_PAGES {
        let missing = if seen.len() == 1 { RegistryError::NotFound } else { RegistryError::Status(404) };
        let reply = session.fetch(Cost::Listing, &url)?.ok_or(missing)?;
        let page: Page =
            serde_json::from_slice(&reply.body).map_err(|_| RegistryError::Malformed("sent no tag list"))?;
        // Tags end up in URLs, files and commands, so only well-formed ones are kept.
        tags.extend(page.tags.into_iter().flatten().filter(|tag| is_tag(tag)));
        if tags.len() > MAX_TAGS {
            return Err(RegistryError::Malformed(
                "lists more than 100,000 tags, which is more than croft reads; push new images to another \
                 repository, and name that in the manifest",
            ));
        }
        let links = reply.headers.get_all(LINK).into_iter().filter_map(|value| value.to_str().ok());
        let Some(next) = links.filter_map(next_link).next() else { return Ok(tags) };
        url = reply.url.join(next).map_err(|_| RegistryError::Malformed("links to no valid URL"))?;
    }
    Err(RegistryError::Malformed("sends pages of tags without end"))
}

fn next_link(header: &str) -> Option<&str> {
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(key, value)| {
            key.trim().eq_ignore_ascii_case("rel") && value.split(['"', ' ']).any(|it| it.eq_ignore_ascii_case("next"))
        })
    };
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.split([';', ',']).any(is_next)).map(|(url, _)| url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_next_link_is_followed() {
        assert_eq!(next_link("</a?last=1,2&n=3>; rel=\"next\""), Some("/a?last=1,2&n=3"));
        assert_eq!(next_link("</a>; rel=\"prev\", </b>;rel=next"), Some("/b"));
        assert_eq!(next_link("</next>; rel=\"prev\"; title=next"), None);
    }
}
