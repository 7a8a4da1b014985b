//! Notion's ids, lists and people.

use std::sync::Arc;

use atta_text::english;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::wire::{CellValue, Database, Id, List, Page, Property, RelationItem, RequestStatus, User};
use crate::http::{ALL, Client, Method, Request, encode};
use crate::json::{lacks, typed};
use crate::tracker::common::{same, unknown};
use crate::{Error, Result, Throttle};

const MOST_PAGES: usize = 500;
const HOSTS: [&str; 3] = ["notion.so", "notion.com", "notion.site"];

pub struct Api {
    pub http: Client,
    pub root: String,
    /// The configured id, which belongs to a database or to a data source.
    pub given: String,
    pub throttle: Arc<dyn Throttle>,
    source: OnceCell<String>,
    me: OnceCell<String>,
}

/// Returns the id, with dashes, from an id or a URL. The URL of a row that is opened beside its database has the row's
/// id in the parameter `p`.
pub fn id_in(text: &str) -> Option<String> {
    let text = text.trim();
    let digits = match Url::parse(text) {
        Err(_) => text.replace('-', ""),
        Ok(url) => {
            let host = url.host_str()?;
            HOSTS
                .iter()
                .find(|known| host.strip_suffix(**known).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))?;
            let peeked = url.query_pairs().find(|(name, _)| name == "p").map(|(_, id)| id);
            let place = peeked.unwrap_or(url.path().trim_end_matches('/').into()).replace('-', "");
            place.get(place.len().checked_sub(32)?..)?.into()
        }
    };
    let id =
        Some(digits.to_lowercase()).filter(|id| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some([&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-"))
}

impl Api {
    pub fn new(api_url: Option<String>, token: String, database: &str, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let root = api_url.as_deref().unwrap_or("https://api.notion.com/v1").trim().trim_end_matches('/').to_owned();
        let http = Client::new("Notion", &root, throttle.clone())?.header("notion-version", "2025-09-03");
        let given = id_in(database.split("&p=").next().unwrap_or_default());
        Ok(Self {
            http: http.credential("authorization", "Bearer ", Arc::new(token)),
            root,
            given: given.ok_or_else(|| {
                Error::Refused(english!("tracker.notion_bad_database", database = format!("{database:?}")))
            })?,
            throttle,
            source: OnceCell::new(),
            me: OnceCell::new(),
        })
    }

    pub async fn me(&self) -> Result<&String> {
        self.me.get_or_try_init(|| async { Ok(self.http.get_as::<Id>("/users/me").await?.id) }).await
    }

    pub async fn source(&self) -> Result<&String> {
        self.source.get_or_try_init(|| self.find_source()).await
    }

    async fn find_source(&self) -> Result<String> {
        let database = match self.http.get_as::<Database>(&format!("/databases/{}", self.given)).await {
            Err(Error::NotFound(_) | Error::Refused(_)) => return self.given_source().await,
            database => database?,
        };
        match &database.data_sources[..] {
            [only] => Ok(only.id.clone()),
            all => {
                let all: Vec<_> = all.iter().map(|one| format!("{} ({})", one.id, one.name)).collect();
                Err(Error::Refused(english!(
                    "tracker.notion_several_sources",
                    count = all.len(),
                    names = all.join(", ")
                )))
            }
        }
    }

    async fn given_source(&self) -> Result<String> {
        Ok(self.http.get_as::<Id>(&format!("/data_sources/{}", self.given)).await?.id)
    }

    /// `path` ends in `?` or `&`.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let request = |cursor: Option<String>| {
            let cursor = cursor.map(|cursor| format!("&start_cursor={}", encode(&cursor))).unwrap_or_default();
            Request::new(Method::GET, &format!("{path}page_size=100{cursor}"))
        };
        self.pages(request, ALL).await
    }

    /// Returns the first `enough` rows that meet all the conditions.
    pub async fn rows(&self, conditions: &[Value], newest_first: bool, enough: usize) -> Result<Vec<Page>> {
        let path = format!("/data_sources/{}/query", self.source().await?);
        let direction = if newest_first { "descending" } else { "ascending" };
        let request = |cursor: Option<String>| {
            let sorts = json!([{ "timestamp": "created_time", "direction": direction }]);
            let mut query = json!({ "sorts": sorts, "page_size": enough.min(100) });
            if !conditions.is_empty() {
                query["filter"] = json!({ "and": conditions });
            }
            if let Some(cursor) = cursor {
                query["start_cursor"] = json!(cursor);
            }
            Request { write: false, ..Request::json(Method::POST, &path, &query) }
        };
        let mut rows: Vec<Value> = self.pages(request, enough).await?;
        rows.retain(|row| row["object"] == "page");
        rows.truncate(enough);
        for row in rows.iter_mut().filter(|row| !row["properties"].is_object()) {
            let Id { id } = typed(row.take())?;
            *row = self.http.get(&format!("/pages/{}", encode(&id))).await?;
        }
        rows.into_iter().map(typed).collect()
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        request: impl Fn(Option<String>) -> Request,
        enough: usize,
    ) -> Result<Vec<T>> {
        let (mut all, mut cursor) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let page: List<T> = typed(self.http.send(&request(cursor)).await?.json()?)?;
            all.extend(page.results);
            if all.len() >= enough {
                return Ok(all);
            } else if page.request_status == Some(RequestStatus::Incomplete) {
                break;
            } else if !page.has_more {
                return Ok(all);
            }
            cursor = Some(page.next_cursor.ok_or_else(|| lacks("next_cursor"))?);
        }
        Err(Error::Refused(english!("tracker.notion_list_cut", count = all.len())))
    }

    /// Returns all the ids of a relation. A page itself shows at most 25.
    pub async fn related(&self, page: &Page, property: &Property) -> Result<Vec<String>> {
        if !matches!(property.on(page), CellValue::Relation { has_more: true, .. }) {
            return Ok(property.ids_on(page).iter().map(|item| item.id.clone()).collect());
        }
        // A property's id is already percent-encoded.
        let path = format!("/pages/{}/properties/{}?", encode(&page.id), property.id);
        Ok(self.list::<RelationItem>(&path).await?.into_iter().map(|item| item.relation.id).collect())
    }

    /// Lists the workspace's members. Guests are not included.
    pub async fn members(&self) -> Result<Vec<User>> {
        Ok(self
            .list::<User>("/users?")
            .await?
            .into_iter()
            .filter(|user| user.kind.as_deref() == Some("person"))
            .collect())
    }

    /// Returns the person whose personal access token atta uses. Such a token may not list the members.
    pub async fn token_owner(&self) -> Result<Option<String>> {
        Ok(self.http.get("/users/me").await?["bot"]["owner"]["user"]["id"].as_str().map(String::from))
    }

    /// Tries what a connection may do only with a capability of its own.
    pub async fn check_capabilities(&self) -> Result<()> {
        if let Some(row) = self.rows(&[], true, 1).await?.first() {
            match self.http.get(&format!("/comments?block_id={}&page_size=1", encode(&row.id))).await {
                Err(Error::Forbidden(cause)) => Err(Error::Forbidden(english!("tracker.notion_no_comments", cause))),
                reply => reply,
            }?;
        }
        match self.http.get("/users?page_size=1").await {
            Err(Error::Forbidden(cause)) => {
                let refusal = || Error::Forbidden(english!("tracker.notion_no_users", cause));
                self.token_owner().await?.map(drop).ok_or_else(refusal)
            }
            reply => reply.map(drop),
        }
    }

    /// Finds a user by "me", an id, a name or an e-mail address.
    pub async fn user_id(&self, name: &str) -> Result<String> {
        if same(name, "me") {
            return self.me().await.cloned();
        } else if let Some(id) = id_in(name) {
            return Ok(id);
        }
        let members = self.members().await?;
        let named = |user: &&User| {
            let email = user.person.as_ref().and_then(|person| person.email.as_ref());
            user.name.iter().chain(email).any(|own| same(own, name))
        };
        match members.iter().filter(named).collect::<Vec<_>>()[..] {
            [] => Err(unknown("member", name, members.iter().filter_map(|user| user.name.as_deref()))),
            [only] => Ok(only.id.clone()),
            _ => Err(Error::Refused(english!("tracker.notion_namesakes", name = format!("{name:?}")))),
        }
    }
}
