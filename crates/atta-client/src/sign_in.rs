//! The console's tokens. An edge signs them, so the secret never enters the broker and no session is stored.

use std::path::Path;

use anyhow::{Context, Result};
use atta_wire::SignIn;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::hmac;

#[derive(Clone)]
pub struct Person {
    pub name: String,
    /// A person who is not an operator may only read.
    pub operates: bool,
}

pub struct Signer(hmac::Key);

impl Signer {
    /// Uses `ATTA_CONSOLE_SECRET`, or else a secret that is kept in `dir`.
    pub fn of(dir: &Path) -> Result<Self> {
        let file = dir.join("console-secret");
        let secret = match std::env::var("ATTA_CONSOLE_SECRET").ok().filter(|secret| !secret.is_empty()) {
            Some(secret) => secret,
            None => {
                let mut fresh = tempfile::NamedTempFile::new_in(dir)?;
                std::io::Write::write_all(&mut fresh, atta_bus::random_id(52).as_bytes())?;
                // If another process wrote the file first, this fails and that secret is used.
                let _ = fresh.persist_noclobber(&file);
                std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?
            }
        };
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())))
    }

    pub fn sign(&self, wanted: &SignIn) -> String {
        let claim = format!(
            "{}.{}.{}",
            if wanted.operates { "operator" } else { "reader" },
            wanted.until,
            BASE64.encode(&wanted.name)
        );
        format!("{claim}.{}", BASE64.encode(hmac::sign(&self.0, claim.as_bytes())))
    }

    pub fn verify(&self, token: &str, now: i64) -> Option<Person> {
        let (claim, tag) = token.rsplit_once('.')?;
        hmac::verify(&self.0, claim.as_bytes(), &BASE64.decode(tag).ok()?).ok()?;
        let [level, until, name] = claim.split('.').collect::<Vec<_>>()[..] else { return None };
        let person = Person { name: String::from_utf8(BASE64.decode(name).ok()?).ok()?, operates: level == "operator" };
        (until.parse::<i64>().ok()? > now).then_some(person)
    }
}
