//! Checks the signature of a webhook's delivery.

use ring::hmac;

/// Returns true if `signature` is the HMAC-SHA256 of the raw body, in hex. The comparison takes constant time. With an
/// empty secret, every signature is rejected.
pub fn is_signed(body: &[u8], signature: &str, secret: &str) -> bool {
    let secret = secret.trim();
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    !secret.is_empty() && hex::decode(signature.trim()).is_ok_and(|tag| hmac::verify(&key, body, &tag).is_ok())
}
