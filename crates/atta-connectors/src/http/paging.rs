//! Reads lists that come in pages. `field` names the list inside the reply, and is empty if the reply is the list
//! itself.

use atta_text::english;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{Client, Method, Reply, Request};
use crate::json::{lacks, typed};
use crate::{Error, Result};

/// As a number of items, this asks for the whole list.
pub const ALL: usize = usize::MAX;
const MOST_PAGES: usize = 500;

impl Client {
    /// Follows the `Link` header to the last page.
    pub async fn pages<T: DeserializeOwned>(&self, path: &str, field: &str) -> Result<Vec<T>> {
        self.first_pages(path, field, ALL).await
    }

    /// Follows the `Link` header until it has `enough` items. It always reads the first page.
    pub async fn first_pages<T: DeserializeOwned>(&self, path: &str, field: &str, enough: usize) -> Result<Vec<T>> {
        let (request, mut url, mut all) = (Request::new(Method::GET, path), self.url(path)?, Vec::new());
        for _ in 0..MOST_PAGES {
            let reply = self.send_to(url.clone(), &request).await?;
            let page: Vec<T> = list(&reply, field)?;
            // An ETag covers only the body. A full last page stays the same when a new page is added after it.
            let may_go_on = reply.status == 304 && parameter(&url, "per_page") == Some(page.len());
            all.extend(page);
            match next_link(&reply).and_then(|link| url.join(link).ok()) {
                _ if all.len() >= enough => return Ok(all),
                Some(next) if next.origin() == url.origin() => url = next,
                // A server behind a proxy may link to another host name, which must not get the credential.
                Some(next) => url.set_query(next.query()),
                None if may_go_on => url = at_page(&url, parameter(&url, "page").unwrap_or(1) + 1),
                None => return Ok(all),
            }
        }
        Err(self.endless(path))
    }

    /// Reads numbered pages until it has `enough` items, or as many as `X-Total-Count` says. This is for lists without
    /// a `Link` header.
    pub async fn counted_pages<T: DeserializeOwned>(&self, path: &str, field: &str, enough: usize) -> Result<Vec<T>> {
        let (request, url, mut all) = (Request::new(Method::GET, path), self.url(path)?, Vec::new());
        for number in 1..=MOST_PAGES {
            let reply = self.send_to(at_page(&url, number), &request).await?;
            let total = reply.header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(usize::MAX);
            let page: Vec<T> = list(&reply, field)?;
            let last = page.is_empty();
            all.extend(page);
            if last || all.len() >= total.min(enough) {
                return Ok(all);
            }
        }
        Err(self.endless(path))
    }

    fn endless(&self, path: &str) -> Error {
        Error::Refused(english!("connector.too_many_pages", path, service = self.service, most_pages = MOST_PAGES))
    }
}

fn list<T: DeserializeOwned>(reply: &Reply, field: &str) -> Result<Vec<T>> {
    let mut json = reply.json()?;
    match if field.is_empty() { Some(json) } else { json.get_mut(field).map(Value::take) } {
        Some(Value::Array(items)) => items.into_iter().map(typed).collect(),
        Some(Value::Null) if !reply.body.is_empty() => Ok(Vec::new()),
        _ => Err(lacks(if field.is_empty() { "list" } else { field })),
    }
}

fn next_link(reply: &Reply) -> Option<&str> {
    let headers = reply.headers.get_all("link").into_iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let is_next = |part: &str| matches!(part.trim(), "rel=\"next\"" | "rel=next");
    links.find(|(_, about)| about.split([';', ',']).any(is_next)).map(|(url, _)| url)
}

fn parameter(url: &Url, name: &str) -> Option<usize> {
    url.query_pairs().find(|(key, _)| key == name)?.1.parse().ok()
}

fn at_page(url: &Url, number: usize) -> Url {
    let (mut next, others) = (url.clone(), url.query_pairs().filter(|(key, _)| key != "page"));
    next.query_pairs_mut().clear().extend_pairs(others).append_pair("page", &number.to_string());
    next
}
