//! Checks the two bodies that a download may have: git's fetch request, and the batch request of Git LFS.

use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::refusal::Reason;

/// A clone asks for each branch and tag with 50 bytes.
pub(crate) const LARGEST: usize = 1 << 20;
/// The limit for all that is not an object's id, such as the names of refs.
const MOST_TEXT: usize = 2048;

/// The words of git's protocols 0 to 2 that an object's id follows.
const WITH_ID: [&str; 3] = ["want", "have", "shallow"];
/// The other words that start a line of a fetch. `server-option` is missing, because it hands any text to a hook.
const WORDS: &str = "agent command deepen deepen-not deepen-relative deepen-since done filter include-tag no-progress \
    object-format ofs-delta packfile-uris peel ref-prefix session-id sideband-all symrefs thin-pack unborn \
    wait-for-done want-ref";
const COMMANDS: [&str; 3] = ["ls-refs", "fetch", "bundle-uri"];

fn is_id(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the body without compression, in which more could hide.
pub(crate) fn git(body: &[u8], encoding: &str) -> Result<Vec<u8>, Reason> {
    let mut plain = Vec::new();
    match encoding {
        "" => plain.extend(body),
        "gzip" | "x-gzip" => {
            let mut decoder = flate2::read::GzDecoder::new(body).take(LARGEST as u64 + 1);
            decoder.read_to_end(&mut plain).map_err(|_| Reason::NotADownload)?;
        }
        _ => return Err(Reason::NotADownload),
    }
    if plain.len() > LARGEST {
        return Err(Reason::TooLarge);
    }
    let text = text_in(&plain).ok_or(Reason::NotADownload)?;
    if text <= MOST_TEXT { Ok(plain) } else { Err(Reason::TooLarge) }
}

/// Returns how many bytes are neither a known word nor an id, or `None` if this is not a fetch request.
fn text_in(mut packets: &[u8]) -> Option<usize> {
    let mut text = 0;
    while !packets.is_empty() {
        let length = usize::from_str_radix(str::from_utf8(packets.get(..4)?).ok()?, 16).ok()?;
        // The lengths 0 and 1 are separators.
        let (packet, rest) = packets.split_at_checked(if length < 2 { 4 } else { length })?;
        packets = rest;
        let line = str::from_utf8(packet.get(4..)?).ok()?;
        let line = line.strip_suffix('\n').unwrap_or(line);
        let (word, value) = line.split_once([' ', '=']).unwrap_or((line, ""));
        text += match word {
            _ if length < 2 => 0,
            "command" => COMMANDS.contains(&value).then_some(0)?,
            // In protocol 0, the capabilities follow the first id.
            _ if WITH_ID.contains(&word) => {
                let (id, capabilities) = value.split_once(' ').unwrap_or((value, ""));
                is_id(id).then_some(capabilities.len())?
            }
            _ => WORDS.split_whitespace().any(|known| known == word).then_some(value.len())?,
        };
    }
    Some(text)
}

#[derive(Deserialize, Serialize)]
struct Batch {
    operation: String,
    objects: Vec<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#ref: Option<Ref>,
}

#[derive(Deserialize, Serialize)]
struct Object {
    oid: String,
    size: u64,
}

#[derive(Deserialize, Serialize)]
struct Ref {
    #[serde(default)]
    name: String,
}

/// Returns the request with only its known fields. Without `transfers`, a server offers plain downloads.
pub(crate) fn lfs(body: &[u8]) -> Result<Vec<u8>, Reason> {
    let reads = |batch: &Batch| {
        batch.operation == "download"
            && batch.objects.iter().all(|object| is_id(&object.oid))
            && batch.r#ref.as_ref().is_none_or(|own| own.name.len() <= 255)
    };
    let batch = serde_json::from_slice(body).ok().filter(reads);
    batch.and_then(|batch| serde_json::to_vec(&batch).ok()).ok_or(Reason::NotADownload)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    fn packets(lines: &[&str]) -> Vec<u8> {
        (lines.iter().map(|line| format!("{:04x}{line}\n", line.len() + 5)).collect::<String>() + "0000").into()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::GzBuilder::new().comment("hidden").write(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_fetch_request_holds_nothing_else() {
        let want = format!("want {}", "a".repeat(40));
        let fetch = packets(&["command=fetch", "agent=git/2.47", &want, "deepen 1", "done"]);
        assert_eq!(git(&fetch, ""), Ok(fetch.clone()));
        assert_eq!(git(&gzip(&fetch), "gzip"), Ok(fetch.clone()));
        assert!(git(&packets(&[&format!("{want} side-band-64k ofs-delta")]), "").is_ok());
        for body in [
            b"source code".to_vec(),
            b"0002".to_vec(),
            b"0004".to_vec(),
            [&fetch[..], b"PACK"].concat(),
            packets(&["command=push"]),
            packets(&["want source code"]),
            packets(&["server-option=x"]),
            packets(&[&format!("{0} {0} refs/heads/main", "a".repeat(40))]),
        ] {
            assert_eq!(git(&body, ""), Err(Reason::NotADownload), "{}", body.escape_ascii());
        }
        assert_eq!(git(&fetch, "br"), Err(Reason::NotADownload));
        assert_eq!(git(&packets(&["ref-prefix 0123456789"; 300]), ""), Err(Reason::TooLarge));
        assert_eq!(git(&gzip(&[b'0'; LARGEST + 4]), "gzip"), Err(Reason::TooLarge));
    }

    #[test]
    fn a_batch_only_downloads() {
        let batch = |operation, oid: &str| json!({"operation": operation, "objects": [{"oid": oid, "size": 1}]});
        let (id, check) = ("a".repeat(64), |batch: serde_json::Value| lfs(batch.to_string().as_bytes()));
        let mut padded = batch("download", &id);
        padded["extra"] = "source code".into();
        assert_eq!(check(padded), Ok(batch("download", &id).to_string().into()));
        assert_eq!(check(batch("upload", &id)), Err(Reason::NotADownload));
        assert_eq!(check(batch("download", "source code")), Err(Reason::NotADownload));
    }
}
