use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::Value;

/// A GitHub App's key in both formats. It is generated for each test, so that the repository holds no key.
#[derive(Clone)]
pub struct AppKey {
    pub pkcs1: String,
    pub pkcs8: String,
    pair: Arc<RsaKeyPair>,
}

impl AppKey {
    pub const ID: &str = "4242";
    pub const LOGIN: &str = "atta-app[bot]";

    /// Returns `None` if openssl is missing. [`have`](crate::have) reports that.
    pub fn generate() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let openssl = |arguments: &str| {
            let output = Command::new("openssl").current_dir(folder.path()).args(arguments.split(' ')).output().ok()?;
            output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
        };
        if !crate::have("openssl", openssl("genrsa -out key 2048").is_some()) {
            return None;
        }
        let pkcs8 = openssl("pkcs8 -topk8 -nocrypt -in key").unwrap();
        // Before OpenSSL 3 this format was the default, and the option did not exist.
        let pkcs1 = openssl("rsa -traditional -in key").or_else(|| openssl("rsa -in key")).unwrap();
        let der =
            BASE64_STANDARD.decode(pkcs8.lines().filter(|line| !line.starts_with('-')).collect::<String>()).unwrap();
        Some(Self { pkcs1, pkcs8, pair: Arc::new(RsaKeyPair::from_pkcs8(&der).unwrap()) })
    }

    pub(super) fn verify(&self, jwt: &str) -> Option<()> {
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let json = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
        let (signed, signature) = jwt.rsplit_once('.')?;
        let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.pair.public().as_ref());
        public.verify(signed.as_bytes(), &decode(signature)?).ok()?;
        let (header, claims) = signed.split_once('.')?;
        let (header, claims, now) = (json(header)?, json(claims)?, jiff::Timestamp::now().as_second());
        let timely = claims["iat"].as_i64()? <= now && (now + 1..=now + 600).contains(&claims["exp"].as_i64()?);
        (timely && header["alg"] == "RS256" && claims["iss"].to_string().trim_matches('"') == Self::ID).then_some(())
    }
}
