//! Measures the cost of a clean start for every try, with a large `node_modules` and with Cargo's caches.

use std::fs;

use anyhow::{Result, ensure};

use crate::rig::{Rig, median, seconds, verdict};

const PACKAGES: usize = 300;
const FILES_EACH: usize = 100;
const ROUNDS: usize = 5;
const CRATES: usize = 10;

const NPM_CI: &str = "npm ci --offline --no-audit --no-fund --no-update-notifier";
const NOW: &str = "node -p 'Date.now() / 1000'";

/// Commits what the repository holds, and gives it these checks and an artist that runs `edit`.
fn finish(rig: &Rig, checks: &str, edit: &str) -> Result<()> {
    fs::create_dir_all(rig.path("open"))?;
    let agent = format!(r#"[ $ATTA_ROLE != artist ] || {edit}; echo '{{"verdict":"done","summary":"s"}}' "#);
    let config = format!(
        "sandbox.write = [{:?}]\nagents.default.command = ['sh', '-c', '''{agent}''']\n[checks]\n{checks}",
        rig.path("open")
    );
    fs::write(rig.path("repo/atta.toml"), config)?;
    rig.sh("git add . && git -c user.name=b -c user.email=b@localhost commit -qm More").map(drop)
}

pub fn node_modules() -> Result<()> {
    let rig = Rig::of(&[(".gitignore", "node_modules\n"), ("package.json", "{}"), ("vendor/.keep", "")])?;
    for package in 0..PACKAGES {
        for file in 1..FILES_EACH {
            let folder = rig.path(&format!("package/lib/{}", file / 10));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("{file}.js")), format!("exports.p{package} = {file};\n").repeat(100))?;
        }
        fs::write(rig.path("package/package.json"), format!(r#"{{"name": "p{package}", "version": "1.0.0"}}"#))?;
        rig.sh(&format!("tar -C .. -czf vendor/p{package}.tgz package"))?;
    }
    rig.sh("npm install --package-lock-only --offline --no-audit --no-fund ./vendor/*.tgz")?;

    // The check fails on the change until its last retry. The time between two tries is all that atta spends there.
    let (times, tries) = (rig.path("open/times").display().to_string(), ROUNDS + 2);
    let check = format!(
        r#"[ -e work.txt ] || exit 0
{NOW} >> '{times}'
[ $(find node_modules -name '*.js' | wc -l) = {} ] || exit 1
try=$((($(wc -l < '{times}') + 1) / 2))
[ $try != {tries} ] || exit 0
if [ $try -le {ROUNDS} ]; then echo x >> node_modules/p1/lib/1/10.js; rm -r node_modules/p2; mkdir node_modules/.cache
else rm -r node_modules; fi
{NOW} >> '{times}'; exit 1"#,
        PACKAGES * (FILES_EACH - 1)
    );
    fs::write(rig.path("repo/check.sh"), check)?;
    finish(&rig, &format!("setup = '{NPM_CI}'\ntest = 'sh check.sh'\nretries = {}", tries - 1), "touch work.txt")?;

    let install = || rig.sh("rm -rf node_modules").and_then(|_| seconds(|| rig.sh(NPM_CI)));
    let mut installs = vec![install()?];
    rig.atta(&["run", "../task.md"])?;
    installs.extend([install()?, install()?]);
    let times: Vec<f64> = fs::read_to_string(times)?.lines().map(str::parse).collect::<Result<_, _>>()?;
    ensure!(times.len() == 2 * tries - 1, "a try did not find all files");
    let gaps: Vec<f64> = times[1..].chunks(2).map(|pair| pair[1] - pair[0]).collect();
    let (install, some, all) = (median(installs), median(gaps[..ROUNDS].to_vec()), gaps[ROUNDS]);
    println!("\nFrom one try to the next, with {} files in node_modules", PACKAGES * FILES_EACH);
    println!("  npm ci                       {install:6.2} s");
    println!(
        "  the try spoilt 2 packages    {some:6.2} s  {:5.2}x  ({})",
        some / install,
        verdict(some / install, 0.2)
    );
    println!("  the try deleted all of them  {all:6.2} s  {:5.2}x", all / install);
    Ok(())
}

pub fn cargo() -> Result<()> {
    let rig = Rig::of(&[
        (".gitignore", "target\n"),
        ("Cargo.toml", "[workspace]\nmembers = ['app']\nresolver = '2'\n"),
        ("app/src/lib.rs", "#[test]\nfn works() {}\n"),
    ])?;
    let package = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let mut manifest = package("app") + "[dependencies]\n";
    for name in (0..CRATES).map(|number| format!("dep{number}")) {
        let code = (0..500).map(|n| format!("pub fn f{n}(x: u64) -> String {{ format!(\"{{}}\", x + {n}) }}\n"));
        fs::create_dir_all(rig.path(&format!("deps/{name}/src")))?;
        fs::write(rig.path(&format!("deps/{name}/src/lib.rs")), code.collect::<String>())?;
        fs::write(rig.path(&format!("deps/{name}/Cargo.toml")), package(&name))?;
        manifest += &format!("{name}.git = 'file://{}'\n", rig.path("deps").display());
    }
    fs::write(rig.path("repo/app/Cargo.toml"), manifest)?;
    rig.sh("mkdir -p ../open; cd ../deps; git init -q; git add .; git -c user.name=b -c user.email=b@localhost commit -qm Start")?;
    rig.sh("CARGO_HOME=\"$PWD/../cargo\" cargo generate-lockfile")?;
    let log = rig.path("open/log").display().to_string();
    let test = format!("test = '''{{ {NOW}; cargo test 2>&1 && {NOW}; }} > '{log}' '''");
    finish(&rig, &test, "echo // $ATTA_RUN >> app/src/lib.rs")?;
    fs::write(
        rig.path("repo/atta.toml"),
        format!("sandbox.read = [{:?}]\n{}", rig.path("deps"), fs::read_to_string(rig.path("repo/atta.toml"))?),
    )?;

    let last_try = || {
        let log = fs::read_to_string(&log)?;
        let times: Vec<f64> = log.lines().filter_map(|line| line.parse().ok()).collect();
        ensure!(times.len() == 2, "the check failed:\n{log}");
        Ok((times[1] - times[0], log.matches("Updating git").count(), log.matches("Compiling dep").count()))
    };
    println!("\n`cargo test` as a check, in a workspace with {CRATES} dependencies");
    rig.atta(&["doctor"])?;
    let (cold, fetched, compiled) = last_try()?;
    println!("  on the base          {cold:6.2} s         {fetched} fetched, {compiled} compiled");
    rig.atta(&["run", "../task.md"])?;
    let (warm, fetched, compiled) = last_try()?;
    let target = verdict((fetched + compiled) as f64, 0.0);
    println!(
        "  one line changed     {warm:6.2} s  {:5.2}x {fetched} fetched, {compiled} compiled ({target})",
        warm / cold
    );
    Ok(())
}
