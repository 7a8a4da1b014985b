//! What an issue waits for: the forge's own links, and issues or pull requests that its text names.

use serde::Deserialize;

use super::Issues;
use crate::Result;
use crate::error::Found;
use crate::forge::ForgeKind;
use crate::forge::common::encode_path;
use crate::http::encode;
use crate::tracker::common::same;
use crate::tracker::{Blocker, BlockerState};

atta_text::patterns! {
    SHORT = r"^([\w./-]*)([#!])(\d+)$";
    ADDRESS = r"^(.+?)(?:/-)?/(issues|work_items|pulls?|merge_requests)/(\d+)(?:$|[/?#])";
}

/// An issue or a pull request, in any repository.
#[derive(Deserialize)]
struct Item {
    #[serde(alias = "web_url")]
    html_url: String,
    state: String,
    /// Only GitLab lists links of other kinds too.
    link_type: Option<String>,
}

impl Item {
    fn state(&self) -> BlockerState {
        BlockerState::of(matches!(self.state.as_str(), "closed" | "merged"))
    }
}

impl Issues {
    pub(super) async fn linked(&self, number: u64) -> Result<Vec<Blocker>> {
        let list = match self.api.kind {
            ForgeKind::Github => "dependencies/blocked_by?per_page=100",
            ForgeKind::Gitlab => "links",
            ForgeKind::Gitea => "dependencies?limit=50",
        };
        // An older server has no such list, and Gitea lets a repository switch it off.
        let items = self.api.list::<Item>(&format!("{}/{list}", self.api.path(number)), None).await.found()?;
        let mut blockers = Vec::new();
        for item in items
            .into_iter()
            .flatten()
            .filter(|item| item.link_type.as_ref().is_none_or(|kind| kind == "is_blocked_by"))
        {
            // The server may call itself by another address than the configured one.
            let own = self.api.issue(number).await?.url;
            let beside =
                ADDRESS.captures(&item.html_url).zip(ADDRESS.captures(&own)).filter(|(other, own)| other[1] == own[1]);
            let found = match beside {
                Some((other, _)) => self.named(&format!("#{}", &other[3])).await.granted()?.flatten(),
                None => None,
            };
            blockers.push(found.unwrap_or_else(|| Blocker::outside(item.html_url.clone(), item.state())));
        }
        Ok(blockers)
    }

    /// Reads `#2`, `!2`, `team/shop#2`, or an address on the same server.
    pub(super) async fn named(&self, reference: &str) -> Result<Option<Blocker>> {
        let address =
            reference.strip_prefix(self.settings.root()).and_then(|path| ADDRESS.captures(path.strip_prefix('/')?));
        let Some((_, [repo, sign, number])) =
            address.or_else(|| SHORT.captures(reference)).map(|found| found.extract())
        else {
            return Ok(None);
        };
        let own = &self.settings.repo;
        let repo = match (repo, own.rsplit_once('/')) {
            ("", _) => own.clone(),
            (name, Some((owner, _))) if !name.contains('/') => format!("{owner}/{name}"),
            (repo, _) => repo.to_owned(),
        };
        let is_request = self.api.kind == ForgeKind::Gitlab && matches!(sign, "!" | "merge_requests");
        let name =
            format!("{}{}{number}", if same(&repo, own) { "" } else { &repo }, if is_request { '!' } else { '#' });
        if let Some(number) = number.parse().ok().filter(|_| same(&repo, own) && !is_request)
            && let Some(issue) = self.api.item(number).await?
        {
            return Ok(Some(Blocker::of(name, self.read(&issue, None))));
        }
        let path = match self.api.kind {
            ForgeKind::Gitlab => {
                format!("/projects/{}/{}", encode(&repo), if is_request { "merge_requests" } else { "issues" })
            }
            ForgeKind::Github | ForgeKind::Gitea => format!("/repos/{}/issues", encode_path(&repo)),
        };
        let item: Item = self.api.http.get_as(&format!("{path}/{number}")).await?;
        Ok(Some(Blocker::outside(name, item.state())))
    }
}
