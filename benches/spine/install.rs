//! Measures `npm install` through the proxy, against the same install outside atta.

use std::fs;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use atta_testbed::{Answer, TestAuthority, TlsServer};
use serde_json::{Map, Value, json};

use crate::rig::{Rig, median, verdict};

const PACKAGES: usize = 200;
const FILES_EACH: usize = 20;
const ROUNDS: usize = 7;

/// Installs with an empty cache, and adds the time that it took to the file `$1`.
const INSTALL: &str = r#"set -e
times=$1 project=$PWD
cd "$(mktemp -d)"
cp "$project/package.json" .
began=$(date +%s.%N)
npm install --cache cache --no-audit --no-fund --no-update-notifier
echo "$began $(date +%s.%N) $(ls node_modules | wc -l)" >> "$times"
rm -r "$PWD"
"#;

fn times(rig: &Rig, file: &str) -> Result<f64> {
    let mut times = Vec::new();
    for line in fs::read_to_string(rig.path(file))?.lines() {
        let numbers: Vec<f64> = line.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        ensure!(numbers[2] == PACKAGES as f64, "an install left packages out");
        times.push(numbers[1] - numbers[0]);
    }
    ensure!(times.len() == ROUNDS, "an install failed");
    Ok(median(times))
}

pub fn measure() -> Result<()> {
    let dependencies: Map<String, Value> = (0..PACKAGES).map(|number| (format!("p{number}"), "1.0.0".into())).collect();
    let manifest = json!({"dependencies": dependencies}).to_string();
    let mut rig = Rig::of(&[("package.json", &manifest), ("install.sh", INSTALL)])?;
    rig.sh("mkdir ../package ../packed ../open")?;
    for name in dependencies.keys() {
        for file in 0..FILES_EACH {
            let lines = (0..200).map(|_| format!("exports.v{} = {};\n", fastrand::u16(..), fastrand::u32(..)));
            fs::write(rig.path(&format!("package/{file}.js")), lines.collect::<String>())?;
        }
        fs::write(rig.path("package/package.json"), json!({"name": name, "version": "1.0.0"}).to_string())?;
        rig.sh(&format!("tar -C .. -czf ../packed/{name}.tgz package"))?;
    }
    let (authority, packed) = (TestAuthority::default(), rig.path("packed"));
    let url = Arc::<OnceLock<String>>::default();
    let own_url = url.clone();
    let registry = TlsServer::start(&authority, &[], move |asked| {
        let name = &asked.path[1..];
        if let Ok(tarball) = fs::read(packed.join(name)) {
            return Answer::text(200, tarball);
        }
        let version =
            json!({"name": name, "version": "1.0.0", "dist": {"tarball": format!("{}/{name}.tgz", own_url.wait())}});
        Answer::json(200, json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}))
    });
    url.get_or_init(|| registry.url());
    rig.env.extend(["npm_config_registry", "NPM_CONFIG_REGISTRY"].map(|name| (name, registry.url())));
    let trust = ["npm_config_cafile", "NPM_CONFIG_CAFILE", "NODE_EXTRA_CA_CERTS"];
    rig.env.extend(trust.map(|name| (name, authority.file().display().to_string())));
    let open = rig.path("open");
    let config = format!(
        "sandbox.write = [{open:?}]\nagents.default.command = ['true']\nchecks.test = 'sh install.sh \"{}/inside\"'",
        open.display()
    );
    fs::write(rig.path("repo/atta.toml"), config)?;
    for _ in 0..ROUNDS {
        rig.sh("sh install.sh \"$PWD/../open/outside\"")?;
        rig.atta(&["doctor"])?;
    }
    let (outside, inside) = (times(&rig, "open/outside")?, times(&rig, "open/inside")?);
    println!("\n`npm install` of {PACKAGES} packages over TLS, with an empty cache (medians of {ROUNDS}, interleaved)");
    println!("  outside atta          {outside:6.2} s");
    println!(
        "  as a check            {inside:6.2} s  {:5.2}x  ({})",
        inside / outside,
        verdict(inside / outside, 1.15)
    );
    Ok(())
}
