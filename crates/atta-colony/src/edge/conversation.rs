//! The comments on a pull request or a ticket. atta's own carry a key, since its account may be a person's too.

use std::collections::HashMap;

use anyhow::Result;
use atta_connectors::Error;
use atta_connectors::forge::{Forge, Topic};

const OPEN: &str = "<!-- atta:";
const CLOSE: &str = " -->";

pub(super) fn mark(key: &str, body: &str) -> String {
    format!("{OPEN}{key}{CLOSE}\n{body}")
}

pub(super) fn key_in(body: &str) -> Option<&str> {
    Some(body.trim_start().strip_prefix(OPEN)?.split_once(CLOSE)?.0)
}

pub(super) struct Said {
    pub id: String,
    pub author: String,
    pub body: String,
    /// If atta wrote it.
    pub key: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Conversation<'a> {
    pub forge: &'a dyn Forge,
    pub topic: Topic,
}

impl Conversation<'_> {
    /// Oldest first.
    pub async fn read(&self) -> Result<Vec<Said>> {
        let (me, comments) = (self.forge.me().await?, self.forge.comments(self.topic).await?);
        let said = comments.into_iter().map(|comment| Said {
            key: key_in(&comment.body).filter(|_| comment.author.login.eq_ignore_ascii_case(&me)).map(str::to_owned),
            id: comment.id,
            author: comment.author.login,
            body: comment.body,
        });
        Ok(said.collect())
    }

    /// `known` is what `read` gave. A comment with this key is brought up to date, and not repeated.
    pub async fn put(&self, known: &[Said], key: &str, body: &str, editable: bool) -> Result<()> {
        match known.iter().find(|said| said.key.as_deref() == Some(key)) {
            Some(said) if editable => self.forge.edit_comment(self.topic, &said.id, &mark(key, body)).await?,
            Some(_) => {}
            None => drop(self.forge.comment(self.topic, &mark(key, body)).await?),
        }
        Ok(())
    }

    /// A write that was under way when its worker died can land after the retry has looked for it.
    pub async fn remove_twins(&self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        for said in
            self.read().await?.iter().filter(|said| said.key.as_ref().is_some_and(|key| !seen.insert(key.clone())))
        {
            self.forge.delete_comment(self.topic, &said.id).await?;
        }
        Ok(())
    }
}

/// Who may give orders. Each name is asked about once.
pub(super) struct Writers<'a> {
    forge: &'a dyn Forge,
    known: HashMap<String, bool>,
}

impl<'a> Writers<'a> {
    pub fn of(forge: &'a dyn Forge) -> Self {
        Self { forge, known: HashMap::new() }
    }

    pub async fn include(&mut self, login: &str) -> Result<bool> {
        if let Some(known) = self.known.get(login) {
            return Ok(*known);
        }
        let may = match self.forge.may_write(login).await {
            Err(Error::Forbidden(cause)) => {
                tracing::warn!("{login} is not obeyed, since the forge does not say whether they may write: {cause}");
                false
            }
            answer => answer?,
        };
        Ok(*self.known.entry(login.to_owned()).or_insert(may))
    }
}
