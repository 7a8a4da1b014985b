//! Writes a finding for people: what it is, where, whom it harms and since when.

use atta_text::markdown::line;
use atta_text::{Language, headline, message, without_local_paths};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::deployments::is_commit_id;
use crate::history::Suspect;
use crate::location::{Code, ENDPOINT, FILE, FUNCTION};
use crate::{Deposit, Finding, Frame, Mapping, Tree, meta};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The edge adds these to an error's metadata: the commit of its release, and the failing lines as they were there.
pub const RELEASE_COMMIT: &str = "release_commit";
pub const RELEASE_SOURCE: &str = "release_source";
const RELEASES_SHOWN: usize = 5;

/// The starts of the forge's addresses. A file's path, or a commit's id, follows.
pub struct Links {
    pub file: String,
    pub commit: String,
}

impl Links {
    /// A line's number is right only in the commit that was running.
    fn at(&self, commit: &str) -> Option<Self> {
        let (start, _) = self.file.trim_end_matches('/').rsplit_once('/')?;
        is_commit_id(commit).then(|| Self { file: format!("{start}/{commit}/"), commit: self.commit.clone() })
    }
}

/// One finding, with its deposits. They are newest first, and the field may have given none.
pub(super) struct Evidence<'a> {
    pub finding: &'a Finding,
    pub deposits: Vec<&'a Deposit>,
}

/// Strangers can write an error's message, so it is shown as code and never as prose.
pub fn code(text: &str) -> String {
    format!("`{}`", headline(&without_local_paths(text), 200).replace('`', "'").replace(char::is_control, " "))
}

fn place(file: &str, line: Option<u64>, links: Option<&Links>) -> String {
    let [shown, anchor] = [":", "#L"].map(|mark| line.map(|line| format!("{mark}{line}")).unwrap_or_default());
    let name = code(&format!("{file}{shown}"));
    match links {
        Some(links) => format!("[{name}]({}{}{anchor})", links.file, utf8_percent_encode(file, IN_PATH)),
        None => name,
    }
}

/// Returns when the error of this deposit first happened, as far as the deposit knows.
pub fn first_event(deposit: &Deposit) -> Timestamp {
    deposit.text(meta::FIRST_SEEN).parse().map_or(deposit.at, |first: Timestamp| first.min(deposit.at))
}

/// Returns a section of Markdown, which is empty if there are no suspects.
pub fn likely_commits(suspects: &[Suspect], first: Timestamp, links: Option<&Links>, language: Language) -> String {
    let describe = |Suspect { commit, file, line }: &Suspect| {
        let short = format!("`{:.10}`", commit.id);
        message!(
            language,
            "field.suspect",
            commit = links.map_or_else(|| short.clone(), |links| format!("[{short}]({}{})", links.commit, commit.id)),
            subject = code(&commit.subject),
            date = Timestamp::from_second(commit.at).unwrap_or_default().strftime("%F"),
            place = place(file, *line, None),
            wrote = line.is_some(),
        )
    };
    let suspects = Vec::from_iter(suspects.iter().map(describe));
    message!(language, "field.suspects", suspects, first = first.strftime("%F %H:%M UTC"))
}

impl<'a> Evidence<'a> {
    pub fn new(finding: &'a Finding, deposits: &'a [Deposit]) -> Self {
        let own = deposits.iter().filter(|deposit| deposit.strength > 0.0 && deposit.worker == finding.worker);
        Self { finding, deposits: own.filter(|deposit| deposit.finding() == finding.fingerprint).collect() }
    }

    pub fn newest(&self) -> Option<&'a Deposit> {
        self.deposits.first().copied()
    }

    pub fn text(&self, key: &str) -> &'a str {
        self.newest().map_or("", |deposit| deposit.text(key))
    }

    pub fn has_stack(&self) -> bool {
        self.newest().is_some_and(|deposit| deposit.metadata.contains_key(meta::STACK))
    }

    /// A static tool's titles are the same for unrelated findings, while an error's title says what happened.
    pub fn is_error(&self) -> bool {
        self.text(meta::RULE).is_empty() && self.text(meta::SCAN).is_empty() && self.finding.fingerprint != crate::DRIFT
    }

    pub fn title(&self) -> &'a str {
        Some(self.text(meta::TITLE)).filter(|title| !title.is_empty()).unwrap_or(&self.finding.fingerprint)
    }

    pub fn since(&self) -> Timestamp {
        self.deposits.iter().map(|deposit| first_event(deposit)).fold(self.finding.newest, Timestamp::min)
    }

    /// Returns the places in the repository that the newest deposit names, the most telling one first.
    pub fn frames(&self, tree: &Tree) -> Vec<Frame> {
        let Some(deposit) = self.newest() else { return Vec::new() };
        if !matches!(&*deposit.scope, FILE | FUNCTION) {
            let code = deposit.metadata.get(meta::CODE).and_then(|code| serde_json::from_value(code.clone()).ok());
            return Vec::from_iter(code.filter(|code: &Frame| tree.has(&code.path)));
        }
        if let Some(stack) = tree.stack_of(deposit) {
            return tree.own_frames(&stack);
        }
        let Code { file, function, mapping } = Code::find(tree, &deposit.scope, &deposit.location);
        let line = deposit.metadata.get(meta::LINE).and_then(|line| line.as_u64());
        let frame = Frame { path: file, function: function.unwrap_or_default(), line, foreign: false };
        Vec::from_iter((mapping == Mapping::Mapped).then_some(frame))
    }

    pub fn summary(&self, tree: &Tree, links: Option<&Links>, language: Language) -> String {
        let numbers = |key| self.deposits.iter().filter_map(move |deposit| deposit.metadata.get(key)?.as_u64());
        let coded = |key| Some(self.text(key)).filter(|text| !text.is_empty()).map(code);
        let own_endpoint = self.newest().filter(|it| it.scope == ENDPOINT && !self.title().contains(&it.location));
        let is_plain = |url: &&str| {
            (url.starts_with("https://") || url.starts_with("http://"))
                && url.chars().all(|c| c.is_ascii_graphic() && !"()<>[]`\\\"".contains(c))
        };
        let released = links.and_then(|links| links.at(self.text(RELEASE_COMMIT)));
        let links = released.as_ref().or(links);
        message!(
            language,
            "field.summary",
            service = coded(meta::SERVICE).or_else(|| coded(meta::PROJECT)),
            release = coded(meta::RELEASE),
            title = code(self.title()),
            place = self.frames(tree).first().map(|frame| place(&frame.path, frame.line, links)),
            endpoint = coded(meta::ENDPOINT).or(own_endpoint.map(|deposit| code(&deposit.location))),
            events = numbers(meta::EVENTS).fold(0, u64::saturating_add),
            users = numbers(meta::USERS).max().unwrap_or(0),
            environment = coded(meta::ENVIRONMENT),
            trend = self.text(meta::TREND),
            since = self.since().strftime("%F"),
            worker = line(&self.finding.worker),
            url = Some(self.text(meta::URL)).filter(is_plain),
        )
    }

    /// Describes the latest releases that had the error, each with its events and its last day.
    fn releases(&self) -> Vec<String> {
        let mut releases = indexmap::IndexMap::<&str, (u64, Timestamp)>::new();
        for deposit in self.deposits.iter().filter(|deposit| !deposit.text(meta::RELEASE).is_empty()) {
            let (events, _) = releases.entry(deposit.text(meta::RELEASE)).or_insert((0, deposit.at));
            *events = events.saturating_add(deposit.metadata.get(meta::EVENTS).and_then(|it| it.as_u64()).unwrap_or(1));
        }
        let describe = |(release, (events, last)): (&str, (u64, Timestamp))| {
            format!("release: {release} (events: {events}, last: {})", last.strftime("%F %H:%M UTC"))
        };
        releases.into_iter().take(RELEASES_SHOWN).map(describe).collect()
    }

    pub fn detail(&self, tree: &Tree) -> String {
        let Finding { worker, strength, newest, .. } = self.finding;
        let head = format!("{}, {strength:+.1}, {}", line(worker), newest.strftime("%F"));
        let Some(deposit) = self.newest() else { return head + "\n" };
        let frames = self.frames(tree);
        let (own, callers) = (frames.first(), frames.iter().skip(1).take(8));
        let at =
            |frame: &Frame| frame.line.map_or_else(|| frame.location(), |line| format!("{}:{line}", frame.location()));
        let keys = [meta::TITLE, meta::CATEGORY, meta::ENDPOINT, meta::SQL, meta::URL, meta::DETAIL];
        let fact = |key: &&str| {
            let value = deposit.metadata.get(*key)?;
            Some(format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        };
        let place = match own.map(at) {
            Some(code) if matches!(&*deposit.scope, FILE | FUNCTION) => format!("{}: {code}", deposit.scope),
            Some(code) => format!("code: {code}\n{}: {}", deposit.scope, deposit.location),
            None => format!("{}: {}", deposit.scope, deposit.location),
        };
        let facts = [place].into_iter().chain(callers.map(|frame| format!("caller: {}", at(frame))));
        let running = [meta::SERVICE, meta::PROJECT, meta::ENVIRONMENT, meta::HOST, RELEASE_COMMIT, RELEASE_SOURCE];
        let facts =
            facts.chain(keys.iter().filter_map(fact)).chain(self.releases()).chain(running.iter().filter_map(fact));
        let facts: Vec<String> = facts.map(|fact| without_local_paths(&fact).chars().take(1200).collect()).collect();
        format!("{head}\n```text\n{}\n```\n", facts.join("\n").replace("```", "'''"))
    }
}
