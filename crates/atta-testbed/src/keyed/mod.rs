//! Mock servers for Jira and Linear, whose tickets have keys such as `SHOP-1`. They share their store and their desk.

mod jira;
mod jql;
mod linear;
mod selection;
mod store;

use std::sync::{Arc, Mutex, MutexGuard};

pub use self::store::KeyedKind;
use self::store::{Issue, Store, account, number_of};
use crate::background::Background;
use crate::{Answer, Asked, Desk, Inbox, LABEL, Said};

pub struct KeyedTracker {
    store: Arc<Mutex<Store>>,
    /// This has what clients have sent to the other host.
    pub storage: Inbox,
    _background: Background,
}

impl KeyedTracker {
    pub const TOKEN: &str = store::TOKEN;

    pub fn start(kind: KeyedKind) -> Self {
        let (background, storage) = (Background::new(), Inbox::start());
        let store = Arc::new(Mutex::new(Store {
            kind,
            url: String::new(),
            storage_url: storage.url(),
            issues: Vec::new(),
            comments: Vec::new(),
            files: Vec::new(),
            is_read_only: false,
            is_limited: false,
            exchanges: Vec::new(),
        }));
        let served = store.clone();
        let url = background.serve(move |asked| {
            let store = &mut *served.lock().unwrap();
            let answer =
                if kind == KeyedKind::Linear { linear::answer(store, &asked) } else { jira::answer(store, &asked) };
            store.exchanges.push((asked, answer.clone()));
            answer
        });
        store.lock().unwrap().url = url;
        Self { store, storage, _background: background }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    fn change(&self, id: &str, change: impl FnOnce(&mut Issue)) {
        change(&mut self.store().issues[number_of(id).unwrap() - 1]);
    }

    /// Gives the keys of a `[tracker]` table, without a filter.
    pub fn config(&self) -> String {
        let Store { kind, url, .. } = &*self.store();
        match kind {
            KeyedKind::JiraCloud => {
                format!("kind = 'jira'\nurl = '{url}'\nproject = 'SHOP'\nuser = 'atta@example.test'")
            }
            KeyedKind::JiraDataCenter => format!("kind = 'jira'\nurl = '{url}'\nproject = 'shop'"),
            KeyedKind::Linear => format!("kind = 'linear'\napi_url = '{url}/graphql'\nproject = 'SHOP'"),
        }
    }

    pub fn exchanges(&self) -> Vec<(Asked, Answer)> {
        self.store().exchanges.clone()
    }

    pub fn make_read_only(&self) {
        self.store().is_read_only = true;
    }

    pub fn limit_next(&self) {
        self.store().is_limited = true;
    }

    /// Gives a Jira issue a security level.
    pub fn restrict(&self, id: &str) {
        self.change(id, |issue| issue.is_restricted = true);
    }

    /// Attaches a file as a person does. On Linear, that adds a link to the description.
    pub fn attach(&self, id: &str, name: &str, bytes: &[u8]) {
        let (store, number) = (&mut *self.store(), number_of(id).unwrap());
        if store.kind == KeyedKind::Linear {
            store.issues[number - 1].body += &format!("\n\n[{name}]({}/uploads/{})", store.url, store.files.len());
        }
        store.files.push((number, name.into(), bytes.into()));
    }
}

impl Desk for KeyedTracker {
    fn tracker(&self) -> &'static str {
        if self.store().kind == KeyedKind::Linear { "linear" } else { "jira" }
    }

    fn file_ticket(&self, user: &str, title: &str, body: &str, matching: bool, parent: Option<&str>) -> String {
        let store = &mut *self.store();
        let ([author, title, body], status) = ([user, title, body].map(String::from), store.statuses()[0].0.into());
        let (labels, parent) = (Vec::from_iter(matching.then(|| LABEL.into())), parent.and_then(number_of));
        store.issues.push(Issue { title, body, author, labels, status, parent, ..Issue::default() });
        format!("SHOP-{}", store.issues.len())
    }

    fn edit_ticket(&self, id: &str, body: &str) {
        self.change(id, |issue| issue.body = body.into());
    }

    fn set_ticket_status(&self, id: &str, status: &str) {
        self.change(id, |issue| issue.status = status.into());
    }

    fn close_ticket(&self, id: &str, completed: bool) {
        // Jira says it with the resolution.
        self.set_ticket_status(id, if completed || self.tracker() == "jira" { "Done" } else { "Canceled" });
        self.change(id, |issue| issue.is_unwanted = !completed);
    }

    fn block(&self, id: &str, by: &str) {
        self.change(id, |issue| issue.blockers.extend(number_of(by)));
    }

    fn assign(&self, id: &str, user: &str) {
        self.change(id, |issue| issue.assignee = Some(user.into()));
    }

    fn say(&self, user: &str, id: &str, text: &str) {
        self.store().comment(number_of(id).unwrap(), user, text);
    }

    fn ticket_status(&self, id: &str) -> String {
        self.store().issues[number_of(id).unwrap() - 1].status.clone()
    }

    fn ticket_notes(&self, id: &str) -> Vec<Said> {
        self.store()
            .comments
            .iter()
            .filter(|one| Some(one.issue) == number_of(id))
            .map(|one| one.said.clone())
            .collect()
    }

    fn ticket_url(&self, id: &str) -> String {
        let Store { kind, url, .. } = &*self.store();
        if *kind == KeyedKind::Linear {
            format!("https://linear.app/acme/issue/{id}")
        } else {
            format!("{url}/browse/{id}")
        }
    }

    fn account(&self, user: &str) -> String {
        account(self.store().kind, user)
    }
}
