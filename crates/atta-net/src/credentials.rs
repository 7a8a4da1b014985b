//! Finds a command's own credentials in a download. Some APIs write on a GET for a caller who has one.

use http::HeaderMap;
use url::Url;

/// APIs take a credential from these parameters. Registries also sign the addresses in their indexes with the last.
const PARAMETERS: [&str; 8] =
    ["access_token", "api_key", "apikey", "auth_token", "job_token", "oauth_token", "private_token", "token"];

pub(crate) fn is_in(headers: &HeaderMap) -> bool {
    let sounds_secret = |name: &str| ["authorization", "token", "key"].iter().any(|word| name.contains(word));
    headers.keys().any(|name| name != "proxy-authorization" && sounds_secret(name.as_str()))
}

/// Returns true if it has dropped something. The other parameters keep their spelling.
pub(crate) fn drop_from_query(url: &mut Url, is_registry: bool) -> bool {
    let names = &PARAMETERS[..PARAMETERS.len() - usize::from(is_registry)];
    let is_credential = |pair: &&str| {
        url::form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| names.contains(&name.to_lowercase().as_str()))
    };
    let query = url.query().unwrap_or_default().to_owned();
    let (dropped, kept): (Vec<&str>, Vec<&str>) = query.split('&').partition(is_credential);
    if !dropped.is_empty() {
        url.set_query((!kept.is_empty()).then(|| kept.join("&")).as_deref());
    }
    !dropped.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_a_query_and_nothing_else_changes() {
        for (query, is_registry, left) in [
            ("a=%7e+b&Private%5FToken=x&c", false, Some("a=%7e+b&c")),
            ("token=x", false, None),
            ("token=x&access_token=y", true, Some("token=x")),
            ("page_token=x", false, Some("page_token=x")),
        ] {
            let mut url: Url = format!("https://a.example/?{query}").parse().unwrap();
            assert_eq!((drop_from_query(&mut url, is_registry), url.query()), (left != Some(query), left));
        }
    }
}
