//! The language of the request that is being answered.

use atta_text::Language;
use axum::http::HeaderMap;
use cookie::Cookie;

/// The script sets this cookie when a person chooses a language.
const CHOICE: &str = "atta-language";

tokio::task_local! {
    static CURRENT: Language;
}

/// Renders a message in the language of the current request. It takes the same values as `message!`.
macro_rules! say {
    ($($arguments:tt)*) => { atta_text::message!($crate::language::current(), $($arguments)*) };
}

pub(crate) fn current() -> Language {
    CURRENT.try_with(|language| *language).unwrap_or_default()
}

/// Runs `work` with this language. Work that moves to another task needs this again.
pub(crate) async fn speaking<T>(language: Language, work: impl Future<Output = T>) -> T {
    CURRENT.scope(language, work).await
}

/// Returns the language that the person has chosen, or else the one that their browser ranks highest.
pub(crate) fn wanted(headers: &HeaderMap) -> Language {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let chosen = Cookie::split_parse(header("cookie")).flatten().find(|cookie| cookie.name() == CHOICE);
    let ranked = header("accept-language").split(',').filter_map(|entry| {
        let (tag, weight) = entry.split_once(';').unwrap_or((entry, "q=1"));
        let weight: f64 = weight.trim().strip_prefix("q=")?.parse().ok().filter(|weight| *weight > 0.0)?;
        Some((known(tag)?, weight))
    });
    let best = ranked.reduce(|best, next| if next.1 > best.1 { next } else { best });
    chosen.and_then(|cookie| known(cookie.value())).or(best.map(|(language, _)| language)).unwrap_or_default()
}

fn known(tag: &str) -> Option<Language> {
    let primary = tag.trim().split('-').next()?;
    Language::ALL.into_iter().find(|language| language.code().eq_ignore_ascii_case(primary))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_outranks_the_browser_and_the_browsers_weights_count() {
        for (cookie, accepted, code) in [
            ("", "", "en"),
            ("", "JA-jp,en;q=0.9", "ja"),
            ("", "fr, en;q=0.5, ja; q=0.8", "ja"),
            ("", "en-US,ja", "en"),
            ("", "ja;q=0", "en"),
            ("a=b; atta-language=en", "ja", "en"),
            ("atta-language=xx", "ja", "ja"),
        ] {
            let headers = [("cookie", cookie), ("accept-language", accepted)];
            let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            assert_eq!(wanted(&HeaderMap::from_iter(headers)).code(), code, "{cookie} {accepted}");
        }
    }
}
