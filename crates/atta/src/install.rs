//! Installs an upstream release of `nats-server` under atta's home. It needs no root access.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use atta_bus::check_version;
use atta_connectors::LocalThrottle;
use atta_connectors::http::{Client, Method, Request};
use atta_text::english;
use atta_wire::digest;
use flate2::read::GzDecoder;

use crate::broker::program::{PROGRAM, installed_at, version_of};

pub const RELEASE: &str = "v2.12.15";
const RELEASES: &str = "https://github.com/nats-io/nats-server/releases/download";

/// The SHA-256 of the archives of `RELEASE`, from the Dockerfile of upstream's image. A platform that is not listed is
/// verified against the `SHA256SUMS` file beside its archive.
const CHECKSUMS: [(&str, &str); 2] = [
    ("linux-amd64", "58ab8131f819263897e2fc38e503e1b755b63bcafeecc7d12582487df48ca15e"),
    ("linux-arm64", "b724db99fefbf8f5c808baa82819ee50350aee9734017e4a478f7e545cef3ab6"),
];

/// `mirror` replaces upstream's download address, and `sha256` replaces the pinned checksum.
pub async fn install(home: &Path, mirror: Option<&str>, sha256: Option<&str>) -> Result<PathBuf> {
    let (site, platform) = (mirror.unwrap_or(RELEASES), platform()?);
    let folder = format!("{PROGRAM}-{RELEASE}-{platform}");
    let name = format!("{folder}.tar.gz");
    let pinned = CHECKSUMS.iter().find(|(known, _)| *known == platform).map(|(_, sum)| *sum);
    let expected = match sha256.or(pinned) {
        Some(sum) => sum.to_lowercase(),
        None => published_checksum(&download(site, "SHA256SUMS").await?, &name)?,
    };
    let archive = download(site, &name).await?;
    let actual = digest(&archive);
    ensure!(actual == expected, english!("local.wrong_checksum", name, actual, expected));

    fs::create_dir_all(home.join("bin"))?;
    let work = tempfile::tempdir_in(home.join("bin"))?;
    tar::Archive::new(GzDecoder::new(&archive[..])).unpack(&work).with_context(|| format!("cannot unpack {name}"))?;
    let (program, target) = (work.path().join(folder).join(PROGRAM), installed_at(home));
    version_of(&program).and_then(|version| check_version(&version)).map_err(|problem| anyhow!(problem.message))?;
    fs::rename(program, &target)?;
    Ok(target)
}

/// The name that upstream's archives use for this machine.
fn platform() -> Result<String> {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    match std::env::consts::ARCH {
        "x86_64" => Ok(format!("{system}-amd64")),
        "aarch64" => Ok(format!("{system}-arm64")),
        other => bail!(english!("local.unknown_system", other)),
    }
}

fn published_checksum(sums: &[u8], name: &str) -> Result<String> {
    let sums = String::from_utf8_lossy(sums);
    let line = sums.lines().filter_map(|line| line.split_once(' ')).find(|(_, file)| file.trim() == name);
    line.map(|(sum, _)| sum.to_owned()).with_context(|| format!("SHA256SUMS has no checksum for {name}"))
}

async fn download(site: &str, file: &str) -> Result<Vec<u8>> {
    if let Ok(url) = url::Url::parse(site)
        && let Some(folder) = (url.scheme() == "file").then(|| url.to_file_path().ok()).flatten()
    {
        let path = folder.join(RELEASE).join(file);
        return fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
    }
    let client = Client::new("the download site", site, Arc::new(LocalThrottle::default()))?;
    let reply = client.send(&Request::new(Method::GET, &format!("/{RELEASE}/{file}"))).await;
    let advice = english!("local.download_hint");
    Ok(reply.map_err(|error| anyhow!(english!("local.cannot_download", file, error, advice)))?.body.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_published_checksum_is_found_by_the_whole_name() {
        let sums = b"aa  x.tar.gz.sig\nbb  x.tar.gz\n";
        assert_eq!(published_checksum(sums, "x.tar.gz").unwrap(), "bb");
        assert!(published_checksum(sums, "y.tar.gz").is_err());
    }
}
