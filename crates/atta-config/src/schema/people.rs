//! `[people]`: the accounts that one person has on each service.

use atta_flow::definition::Person;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Accounts {
    email: Option<String>,
    forge: Option<String>,
    tracker: Option<String>,
    slack: Option<String>,
}

impl Accounts {
    pub fn person(&self, name: &String) -> Person {
        Person {
            names: [&self.email, &self.forge, &self.tracker].into_iter().flatten().chain([name]).cloned().collect(),
            email: self.email.clone(),
            forge: self.forge.clone(),
            slack: self.slack.clone(),
        }
    }
}
