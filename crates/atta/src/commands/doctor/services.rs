//! Tries the forge, the tracker, chat and the observers. Nothing is changed on any of them.

use anyhow::Result;
use atta_client::Repository;
use atta_client::observe;
use atta_colony::{Connections, Delivery};
use atta_config::{Config, ObserverKind};
use atta_connectors::forge::Forge;
use atta_text::english;

use super::examination::{Examination, Status};

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}

impl Examination {
    /// Checks the variables that only `atta serve` uses. It may have another environment than this shell, so these are only warnings.
    pub(super) fn variables(&mut self, config: &Config) {
        for name in config.signal_credentials().chain(config.console.credentials()) {
            if is_set(name) {
                self.note("variable", Status::Ok, &english!("doctor.variable_set", name), "");
            } else {
                let hint = english!("doctor.variable_missing_hint");
                self.note("variable", Status::Warning, &english!("doctor.variable_missing", name), &hint);
            }
        }
    }

    /// Checks chat, the tracker and the forge. It returns true if the forge works.
    pub(super) async fn connections(&mut self, connections: &Connections) -> bool {
        for (_, chat) in &connections.chats {
            self.test("chat", chat.clone(), |_| english!("doctor.chat"));
        }
        let has_forge = connections.config.forge.is_some()
            && self.test("forge", connections.check_forge().await, |me| english!("doctor.account", me)).is_some();
        let checked = async { anyhow::Ok(connections.tracker()?.check().await?) };
        let has_tracker = match connections.config.tracker.kind {
            Some(_) => self.test("tracker", checked.await, |()| english!("doctor.tracker")).is_some(),
            None => has_forge,
        };
        if let (true, Ok(tracker)) = (has_tracker, connections.tracker()) {
            // A team that has named no tracker may not use the forge's issues at all.
            let status = if connections.config.tracker.kind.is_some() { Status::Error } else { Status::Warning };
            self.permissions("tracker permissions", status, tracker.missing_permissions().await.map_err(Into::into));
        }
        has_forge
    }

    fn permissions(&mut self, part: &str, status: Status, missing: Result<Vec<String>>) {
        match missing {
            Ok(missing) if !missing.is_empty() => missing
                .iter()
                .for_each(|what| self.note(part, status, what, &english!("doctor.missing_permission_hint"))),
            nothing => drop(self.test(part, nothing, |_| english!("doctor.may_write"))),
        }
    }

    pub(super) async fn forge_permissions(&mut self, forge: &dyn Forge, base: &str) {
        let (part, missing) = ("forge permissions", forge.missing_permissions(base).await);
        let has_all = missing.as_ref().is_ok_and(Vec::is_empty);
        self.permissions(part, Status::Error, missing.map_err(Into::into));
        if has_all && let Some(extra) = forge.missing_extra_permission().await.transpose() {
            self.permissions(part, Status::Warning, extra.map(|what| vec![what]).map_err(Into::into));
        }
    }

    pub(super) async fn forge_rules(&mut self, forge: &dyn Forge, base: &str, delivery: &Delivery) {
        let (status, message, hint) = match forge.branch_rules(base).await {
            Ok(Some(rules)) if rules.requires_signatures && !delivery.signs => (
                Status::Warning,
                english!("doctor.base_needs_signatures", branch = base),
                english!("edge.rules_need_signatures_hint"),
            ),
            Ok(Some(_)) if delivery.has_read_rules => (Status::Ok, english!("doctor.rules_fit"), String::new()),
            Ok(_) => (Status::Warning, english!("doctor.rules_unreadable"), english!("doctor.rules_unreadable_hint")),
            Err(error) => (Status::Error, error.to_string(), String::new()),
        };
        self.note("branch rules", status, &message, &hint);
    }

    /// An observer's command needs a worker, so `command_observer` tries it later, unless the examination `is_quick`.
    pub(super) async fn observers(&mut self, config: &Config, repository: &Repository, is_quick: bool) {
        for (name, observer) in config.observers().filter(|(_, it)| is_quick || it.kind() != ObserverKind::Command) {
            let (part, file) = (format!("observer {name}"), observer.file.as_ref().map_or("", |file| &file.0));
            if !observer.keys().is_empty() {
                // A missing key has its own warning.
                if observer.keys().into_iter().all(is_set) {
                    self.test(&part, observe::check(name, observer).await, |()| english!("doctor.observer_answers"));
                }
            } else if observer.kind() == ObserverKind::Command {
                self.note(&part, Status::Warning, &english!("doctor.observer_command_untried"), "");
            } else if observer.kind() != ObserverKind::File {
                self.note(&part, Status::Ok, &english!("doctor.observer_untried", name), "");
            } else if repository.origin.root().join(file).is_file() {
                self.note(&part, Status::Ok, &english!("doctor.observer_report", file), "");
            } else {
                let hint = english!("doctor.observer_no_report_hint");
                self.note(&part, Status::Warning, &english!("doctor.observer_no_report", file), &hint);
            }
        }
    }
}
