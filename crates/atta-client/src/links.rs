//! Remembers the console's links and sessions, so that they can be listed and ended.

use anyhow::Result;
use atta_bus::Bus;
use atta_flow::view::time;
use atta_text::english;
use atta_wire::{Link, Member, SignIn, Via};
use serde::Serialize;

use crate::audit::{self, Kind};
use crate::clock::now;

/// One name's links and ended sessions must fit into one message of the broker.
const MOST_KEPT: usize = 2000;

/// Scripts rely on this shape.
#[derive(Serialize)]
pub struct LinkView {
    pub name: String,
    pub read_only: bool,
    /// Is empty for a link to all repositories.
    pub repos: Vec<String>,
    pub made_by: String,
    pub made_at: String,
    pub until: String,
}

fn is_valid(member: &Member, link: &Link) -> bool {
    link.generation == member.generation && link.until > now()
}

/// Records a new link, and returns what its token must say.
pub async fn grant(bus: &Bus, wanted: SignIn) -> Result<SignIn> {
    let SignIn { name, operates, until, repos, by, .. } = wanted;
    let link = Link { made_at: now(), made_by: by.clone(), until, operates, repos: repos.clone(), generation: 0 };
    let add = |member: &mut Member| {
        member.name.clone_from(&name);
        member.links.retain(|known| known.until > link.made_at);
        member.links.push(Link { generation: member.generation, ..link.clone() });
        member.links.drain(..member.links.len().saturating_sub(MOST_KEPT));
        member.generation
    };
    let mut generation = 0;
    // A token that has expired already is only a way to ask for the console's address.
    if until > link.made_at {
        generation = bus.update_member(&name, add).await?;
        let subject = english!("audit.link", name, operates, repos, until = format!("{:.10}", time(until)));
        audit::record(bus, &Kind::MadeALink.by(&by, Via::Cli, &subject, "")).await?;
    }
    Ok(SignIn { name, operates, until, repos, generation, ..SignIn::default() })
}

/// Returns the links that are valid, oldest first.
pub async fn list(bus: &Bus) -> Result<Vec<LinkView>> {
    let members = bus.members().await?;
    let all = members.iter().flat_map(|member| member.links.iter().map(move |link| (member, link)));
    let mut links = Vec::from_iter(all.filter(|(member, link)| is_valid(member, link)));
    links.sort_by_key(|(_, link)| link.made_at);
    let view = |(member, link): (&Member, &Link)| LinkView {
        name: member.name.clone(),
        read_only: !link.operates,
        repos: link.repos.clone(),
        made_by: link.made_by.clone(),
        made_at: time(link.made_at),
        until: time(link.until),
    };
    Ok(links.into_iter().map(view).collect())
}

/// Ends every link and session under a name. Returns how many listed links were valid.
pub async fn revoke(bus: &Bus, name: &str, by: &str) -> Result<usize> {
    let end_all = |member: &mut Member| {
        let count = member.links.iter().filter(|link| is_valid(member, link)).count();
        *member = Member { name: name.to_owned(), generation: member.generation + 1, ..Member::default() };
        count
    };
    let count = bus.update_member(name, end_all).await?;
    audit::record(bus, &Kind::WithdrewLinks.by(by, Via::Cli, name, "")).await?;
    Ok(count)
}

pub async fn is_withdrawn(bus: &Bus, token: &SignIn) -> Result<bool> {
    let member = bus.member(&token.name).await?;
    Ok(token.generation != member.generation || member.ended.contains_key(&token.session))
}

/// Ends one browser's session. The link that began it stays valid.
pub async fn end_session(bus: &Bus, token: &SignIn) -> Result<()> {
    let end = |member: &mut Member| {
        member.ended.retain(|_, until| *until > now());
        member.ended.extend((!token.session.is_empty()).then(|| (token.session.clone(), token.until)));
        // To forget an ended session would make it valid again, so all tokens end instead.
        if member.ended.len() > MOST_KEPT {
            *member = Member { generation: member.generation + 1, ..Member::default() };
        }
    };
    bus.update_member(&token.name, end).await
}
