//! A service that atta polls for signals.

use async_trait::async_trait;
use atta_field::{Deposit, Layout};
use atta_screen::secrets::Secrets;
use jiff::Timestamp;

use super::strengths::Strengths;
use crate::Result;

#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub now: Timestamp,
    pub strengths: &'a Strengths,
    /// If set, this replaces the source's default name in the deposits.
    pub worker: Option<&'a str>,
    /// A source masks these before it shortens or rewrites a text, because a part of a secret cannot be recognised.
    pub secrets: &'a Secrets,
    /// The repository's files, and the folder among them in which the report was made or found.
    pub layout: &'a Layout,
    pub folder: &'a str,
    /// The folder is only the one in which the command runs, so the report may be about more.
    pub is_folder_guessed: bool,
    /// An observer's reports replace only its own.
    pub observer: &'a str,
}

impl<'a> Context<'a> {
    pub fn new(now: Timestamp, strengths: &'a Strengths, secrets: &'a Secrets) -> Self {
        let layout = Layout::UNKNOWN;
        Self { now, strengths, worker: None, secrets, layout, folder: "", is_folder_guessed: false, observer: "" }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Observed {
    pub deposits: Vec<Deposit>,
    /// Each note says what is missing from the deposits, and why.
    pub notes: Vec<String>,
}

#[async_trait]
pub trait Source: Send + Sync {
    /// Returns all deposits in the source's time window, also those that it returned before. So a failed pass loses
    /// nothing.
    async fn observe(&self, context: &Context<'_>) -> Result<Observed>;
    /// Makes the first query of a pass, to try the key and the settings.
    async fn check(&self) -> Result<()>;
}
