//! Recognises secrets in settings, and gives each a placeholder.

use atta_text::is_one_of;

use crate::formats::key_of;

/// Every placeholder starts with this.
pub const PLACEHOLDER: &str = "atta-placeholder";
/// A shorter value may occur by chance in other text.
const SHORTEST_DISTINCTIVE: usize = 12;
const SHORTEST: usize = 6;

atta_text::patterns! {
    flags "i";
    /// The groups are the scheme with its `://`, the login, and the rest.
    pub(crate) ADDRESS = r#"(https?://|socks5h?://)(?:([^\s/"<>]*)@)?([^\s,|"'<>)]+)"#;
    /// Names that people choose seldom have letters between two digits, or start as tokens do.
    TOKEN_LIKE = r"^[\w-]*\d[a-z]+\d[\w-]*$|^(?:tok|key|pat|sk)[-_]\w*\d\w*$";
}

pub(crate) fn sounds_secret(name: &str) -> bool {
    let name = key_of(name);
    let ends = |list: &str| list.split(' ').any(|end| name.ends_with(end));
    let contains = ["TOKEN", "SECRET", "PASSW", "PASSPHRASE"].iter().any(|word| name.contains(word));
    (contains || ends("AUTH AUTHIDENT KEY _PAT _PASS _PWD CREDENTIAL CREDENTIALS"))
        && !ends("REGISTRY INDEX URL PROVIDER PROVIDERS ALWAYSAUTH ALWAYS_AUTH FILE")
}

/// Returns true for a word that a machine has made up. Names that people choose seldom mix letters and digits so much.
fn looks_random(word: &str) -> bool {
    let kind = |c: u8| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let runs = || word.split(|c: char| !c.is_ascii_alphanumeric());
    let is_change = |pair: &&[u8]| {
        kind(pair[0]) != kind(pair[1]) && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    };
    // Words such as `k8s`, `i18n` and `x86` have one number, after one small letter.
    let is_word = |run: &&str| {
        let number = run.strip_prefix(char::is_lowercase).map(|rest| rest.trim_end_matches(char::is_lowercase));
        run.len() <= 4 && number.is_some_and(|number| number.parse::<u16>().is_ok())
    };
    let changes: usize =
        runs().filter(|run| !is_word(run)).map(|run| run.as_bytes().windows(2).filter(is_change).count()).sum();
    // People end names with a year.
    let digits = |run: &str| match run.trim_start_matches(char::is_alphabetic) {
        year if year.len() == 4 && year.starts_with("20") => 0,
        _ => run.bytes().filter(u8::is_ascii_digit).count(),
    };
    word.len() >= SHORTEST_DISTINCTIVE
        && word.bytes().all(|c| c.is_ascii_alphanumeric() || b"+/=_.~%-".contains(&c))
        && (changes * 4 >= word.len()
            || runs().any(|run| run.len() >= 28 || (run.len() >= SHORTEST_DISTINCTIVE && digits(run) >= 3)))
}

fn is_token_like(part: &str) -> bool {
    // Most parts have no digit, and then the pattern need not be compiled.
    part.contains(|c: char| c.is_ascii_digit()) && TOKEN_LIKE.is_match(part)
}

/// Returns the parts of an address's path and query that seem to be tokens. `rest` starts with the host.
pub(crate) fn tokens_in_path(rest: &str) -> Vec<&str> {
    let parts: Vec<&str> = rest.split(['/', '?', '&', '=', '#']).collect();
    let is_token = |before: &str, part: &str| {
        let is_announced = is_one_of(before, "t priv") || (before != parts[0] && sounds_secret(before));
        let says_so = ["token", "secret"].iter().any(|word| part.to_ascii_lowercase().contains(word));
        let is_file = [".zip", ".jar", ".gz", ".whl", ".html", ".json"].iter().any(|ending| part.ends_with(ending));
        let is_name = rest.contains(&format!("{part}=")) || part.starts_with(PLACEHOLDER) || part.contains('$');
        !is_file
            && !is_name
            && (looks_random(part)
                || (part.len() >= 8 && (is_announced || is_token_like(part)))
                || (says_so && part.len() >= 10))
    };
    parts.windows(2).filter(|pair| is_token(pair[0], pair[1])).map(|pair| pair[1]).collect()
}

/// Returns the passwords and tokens in the addresses that `text` contains.
pub fn secrets_in_addresses(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for address in text.contains("://").then(|| ADDRESS.captures_iter(text)).into_iter().flatten() {
        found.extend(address.get(2).map(|login| password_of(login.as_str())));
        found.extend(address.get(3).into_iter().flat_map(|rest| tokens_in_path(rest.as_str())));
    }
    found
}

/// Without a password, the user's name is the token.
pub(crate) fn password_of(login: &str) -> &str {
    match login.split_once(':') {
        Some((user, "" | "x-oauth-basic")) => user,
        Some((_, password)) => password,
        None => login,
    }
}

/// Returns true if a settings file of any format may contain a secret.
pub fn has_secret(content: &[u8]) -> bool {
    let text = atta_text::decode_lossy(content);
    let lower = text.to_lowercase();
    // `author` is a common key in a manifest.
    let names_one = |word: &str| lower.match_indices(word).any(|(at, _)| !lower[at..].starts_with("author"));
    ["auth", "token", "password", "secret", "key"].into_iter().any(names_one)
        || lower.contains("authorization")
        || !secrets_in_addresses(&text).is_empty()
}

/// Returns the words that seem to be secrets, in a file of any format.
pub(crate) fn secrets_in_file(text: &str) -> Vec<&str> {
    let mut found = secrets_in_addresses(text);
    let is_gap = |c: char| c.is_whitespace() || "\"'<>,={}".contains(c);
    // A certificate is public, and other files have the same lines.
    let private = text.split("-----BEGIN CERTIFICATE-----").filter_map(|part| part.rsplit("END CERTIFICATE").next());
    let is_alone = text.split_whitespace().count() == 1;
    let mut before = "";
    for line in private.flat_map(str::lines) {
        // The name in `${NAME}` is neither a key nor a value.
        let parts = line.split("${").enumerate().map(|(at, part)| match at {
            0 => part,
            _ => part.split_once('}').map_or("", |(_, rest)| rest),
        });
        let words: Vec<&str> = parts.flat_map(|part| part.split(is_gap)).filter(|word| word.len() > 1).collect();
        for (index, &word) in words.iter().enumerate() {
            // A value may have the next line for itself, as in YAML and XML.
            let is_announced = (index > 0 || words.len() == 1) && sounds_secret(before) && !word.contains("://");
            let is_whole = is_alone && words.len() == 1 && !line.contains("${");
            let may_be_value = !word.starts_with(['/', '$', '#', '[']) && !word.starts_with("-----");
            found.extend((may_be_value && (is_announced || is_whole || looks_random(word))).then_some(word));
            let is_closing_tag = word.starts_with('/') && !word.starts_with("//");
            before = if is_closing_tag { "" } else { word };
        }
        if line.contains("${") {
            before = "";
        }
    }
    found
}

#[derive(Clone)]
pub(crate) struct Secret {
    pub value: String,
    pub placeholder: String,
    /// The value cannot occur by chance, so it can be replaced in any file.
    pub is_distinctive: bool,
}

/// A placeholder depends only on where its secret was found. So it is the same on all workers and reveals nothing.
#[derive(Clone, Default)]
pub struct Placeholders(pub(crate) Vec<Secret>);

pub(crate) fn placeholder(label: &str) -> String {
    format!("{PLACEHOLDER}-{}", key_of(label).replace('_', "-").to_ascii_lowercase())
}

impl Placeholders {
    /// Adds a value that is known to be a credential.
    pub(crate) fn add(&mut self, label: &str, value: &str) {
        let is_word = value.len() < 20 && value.bytes().all(|c| c.is_ascii_lowercase());
        self.insert(label, value, value.len() >= SHORTEST_DISTINCTIVE && !is_word);
    }

    pub(crate) fn insert(&mut self, label: &str, value: &str, is_distinctive: bool) {
        match self.0.iter_mut().find(|secret| secret.value == value) {
            Some(known) => known.is_distinctive |= is_distinctive,
            None if value.is_empty() || value.contains(PLACEHOLDER) => {}
            None => {
                let at = self.0.partition_point(|secret| secret.value.len() >= value.len());
                self.0.insert(at, Secret { value: value.into(), placeholder: placeholder(label), is_distinctive });
            }
        }
    }

    /// Adds a variable that only set-up gets. It may also be an ordinary value, such as `NODE_ENV=production`.
    pub(crate) fn add_variable(&mut self, name: &str, value: &str) {
        secrets_in_addresses(value).into_iter().for_each(|secret| self.add(name, secret));
        if value.contains('\n') {
            secrets_in_file(value).into_iter().for_each(|secret| self.add(name, secret));
        }
        if value.contains("://") || value.starts_with('/') {
            // Other schemes have passwords too.
            let login = value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
            login.into_iter().for_each(|(login, _)| self.add(name, password_of(login)));
        } else if sounds_secret(name) || looks_random(value) {
            self.add(name, value);
        } else if !value.bytes().all(|c| c.is_ascii_alphabetic()) {
            self.insert(name, value, false);
        }
    }

    pub(crate) fn of(&self, value: &str) -> Option<&str> {
        self.0.iter().find(|secret| secret.value == value).map(|secret| secret.placeholder.as_str())
    }

    /// Returns the secrets that are worth a search, the longest first.
    pub(crate) fn searchable(&self, only_distinctive: bool) -> impl Iterator<Item = &Secret> + Clone {
        self.0.iter().filter(move |own| own.is_distinctive || (!only_distinctive && own.value.len() >= SHORTEST))
    }

    /// Removes the logins from the addresses in `text`, and puts placeholders in place of secrets.
    pub(crate) fn hide(&self, text: &str) -> String {
        let bare = if text.contains("://") { ADDRESS.replace_all(text, "$1$3").into_owned() } else { text.to_owned() };
        self.searchable(true).fold(bare, |text, secret| text.replace(&secret.value, &secret.placeholder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_in_a_path_is_told_from_the_name_of_a_repository() {
        for (rest, token) in [
            ("dl.example/Xk3pQ9vLm2Ws8RtY/acme/repo/python/simple/", "Xk3pQ9vLm2Ws8RtY"),
            ("npm.example/1a2Bcd-EfGh3jKlMnOpQrStUvWx/acme/", "1a2Bcd-EfGh3jKlMnOpQrStUvWx"),
            ("example.io/priv/0123456789abcdef0123456789abcdef/a/b", "0123456789abcdef0123456789abcdef"),
            ("conda.example/t/hunter-two/channel", "hunter-two"),
            ("feed.example/auth/3f2504e0-4f89-11d3-9a0c-0305e82c3301/api", "3f2504e0-4f89-11d3-9a0c-0305e82c3301"),
            ("index.example/simple?access_token=swordfish", "swordfish"),
            ("index.example/s3cr3t-one/simple", "s3cr3t-one"),
            ("index.example/tok_abc123/simple", "tok_abc123"),
            ("index.example/my-secret-value/simple", "my-secret-value"),
        ] {
            assert_eq!(tokens_in_path(rest), [token]);
        }
        for rest in [
            "acme-123456789012.d.codeartifact.example/pypi/python3-prod-v2/simple/",
            "pkgs.example/MyBigCompanyInternal/_packaging/TeamFeed2024/pypi/simple",
            "gitlab.example/api/v4/projects/12345678/packages/npm/",
            "nexus.example/repository/k8s-i18n-x86_64/",
            "token.example/repository/maven-public/",
            "services.example/distributions/gradle-8.10.2-bin.zip",
            "download.example/whl/nightly/rocm6.2.4",
        ] {
            assert_eq!(tokens_in_path(rest), [""; 0], "{rest}");
        }
    }

    #[test]
    fn a_file_above_a_checkout_is_private_if_it_has_a_login_or_a_token_in_an_address() {
        for text in ["npmAuthIdent: a", "a = 'https://me:pw@r.example'", "a = 'https://r.example/Xk3pQ9vLm2Ws8RtY/'"] {
            assert!(has_secret(text.as_bytes()), "{text}");
        }
        assert!(!has_secret(br#"{"author": "me", "homepage": "https://r.example/shop"}"#));
    }

    #[test]
    fn the_secrets_of_a_file_are_found_in_any_format() {
        let certificate = "-----BEGIN CERTIFICATE-----\nMIIB1a2B3c4D5e6F7g8H\n-----END CERTIFICATE-----\n";
        for (text, secrets) in [
            ("machine a.example login me password hunter-two\n", "hunter-two"),
            ("<server><id>corp</id><password>hunter-two</password></server>", "hunter-two"),
            ("{\"token\": \"hunter-two\", \"mode\": \"production\"}", "hunter-two"),
            ("registry=https://me:hunter-two@a.example/\r\n", "hunter-two"),
            ("licence-text\n", "licence-text"),
            ("token:\n  hunter-two\nmode: production\n", "hunter-two"),
            ("//a.example/:_authToken=${NPM_TOKEN}\n@shop:registry=https://a.example/\n", ""),
            ("password=\nsave-exact=true\n[token]\n[section]\n", ""),
            ("<password>hunter-two</password><configuration>", "hunter-two"),
            ("-----END PRIVATE KEY-----\n-----BEGIN PRIVATE KEY-----\n", ""),
            (&format!("{certificate}-----BEGIN X-----\nb3BlbnNzaC1rZXktdjEAAAAA\n"), "b3BlbnNzaC1rZXktdjEAAAAA"),
        ] {
            assert_eq!(secrets_in_file(text).join(" "), secrets);
        }
    }
}
