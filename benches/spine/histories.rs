//! Ranks the files of real repositories at past dates, and counts how many of the next fixes each ranking foresaw.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use atta_field::history::{COMMITS, deposits, each_change, is_fix, is_ranked};
use atta_field::{Field, Tree};
use atta_git::origin::Origin;
use atta_wire::{BaseFiles, ChangeSet, CommitId};
use jiff::Timestamp;

const DAY: i64 = 86_400;
const PERIOD: i64 = 90 * DAY;
const DATES: i64 = 20;
/// A fix of more files than this is a sweep, and labels nothing.
const LARGEST_FIX: usize = 20;
const RESAMPLES: usize = 2000;
const RANKINGS: [&str; 5] = ["field", "all fixes", "90 days' commits", "a year's commits", "size"];

/// The fixes' changes after one date, and how many of them are in each ranking's hottest tenth.
#[derive(Clone, Copy)]
struct Foreseen {
    all: f64,
    hits: [f64; RANKINGS.len()],
}

fn git(repo: &Path, args: &[&str]) -> Result<CommitId> {
    Ok(String::from_utf8(Command::new("git").arg("-C").arg(repo).args(args).output()?.stdout)?.trim().into())
}

/// Files that tie at the edge of the tenth share its remaining places, so no ranking gains from their order.
fn hits(scores: &BTreeMap<&str, f64>, fixed: &BTreeMap<&str, f64>) -> f64 {
    let mut files =
        Vec::from_iter(fixed.iter().map(|(file, fixes)| (scores.get(file).copied().unwrap_or(0.0), *fixes)));
    files.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut room, mut hits) = (files.len().div_ceil(10), 0.0);
    for tied in files.chunk_by(|a, b| a.0 == b.0) {
        let taken = room.min(tied.len());
        hits += tied.iter().map(|(_, fixes)| fixes).sum::<f64>() * taken as f64 / tied.len() as f64;
        room -= taken;
    }
    hits
}

fn foresee(later: &[ChangeSet], earlier: &[ChangeSet], sizes: &BTreeMap<String, u64>, date: i64) -> Result<Foreseen> {
    let mut fixed = BTreeMap::from_iter(sizes.keys().filter(|file| is_ranked(file)).map(|file| (file.as_str(), 0.0)));
    for commit in later.iter().filter(|commit| commit.at <= date + PERIOD && is_fix(&commit.subject)) {
        let files = Vec::from_iter(commit.files.iter().filter(|file| is_ranked(file)));
        for file in files.iter().filter(|_| files.len() <= LARGEST_FIX) {
            fixed.entry(file).and_modify(|fixes| *fixes += 1.0);
        }
    }
    let (now, mut field) = (Timestamp::from_second(date)?, Field::default());
    field.set_tree(Tree::new(BaseFiles { paths: sizes.keys().cloned().collect(), ..BaseFiles::default() }));
    field.add(1, &deposits(&earlier[..earlier.len().min(COMMITS)], sizes, (1.0, 14.0), now));
    let hotspots = field.hotspots(now, usize::MAX, None, None);
    let count = |counts: &dyn Fn(&ChangeSet) -> bool| {
        let mut scores = BTreeMap::new();
        each_change(earlier, |file, commit, _| *scores.entry(file).or_default() += f64::from(counts(commit)));
        scores
    };
    let rankings = [
        hotspots.iter().map(|hotspot| (hotspot.location.as_str(), hotspot.score)).collect(),
        count(&|commit| is_fix(&commit.subject)),
        count(&|commit| commit.at > date - PERIOD),
        count(&|commit| commit.at > date - 365 * DAY),
        sizes.iter().map(|(file, bytes)| (file.as_str(), *bytes as f64)).collect(),
    ];
    Ok(Foreseen { all: fixed.values().sum(), hits: rankings.map(|scores| hits(&scores, &fixed)) })
}

async fn replay(repo: &Path) -> Result<Vec<Foreseen>> {
    let (origin, head) = (Origin::discover(repo).await?, git(repo, &["rev-parse", "HEAD"])?);
    let commits = origin.changes(&head, i32::MAX as usize).await?;
    let (last, mut dates) = (commits.first().context("it has no commit")?.at, Vec::new());
    for date in (1..=DATES).map(|periods| last - periods * PERIOD) {
        let then = git(repo, &["rev-list", "-1", "--first-parent", &format!("--min-age={date}"), "HEAD"])?;
        if then.is_empty() {
            break;
        }
        let (later, earlier): (Vec<_>, Vec<_>) = commits.iter().cloned().partition(|commit| commit.at > date);
        dates.push(foresee(&later, &earlier, &origin.sizes(&then).await?, date)?);
    }
    Ok(dates)
}

/// Returns each ranking's share in percent, as the mean over the repositories.
fn shares(repos: &[Vec<Foreseen>]) -> [f64; RANKINGS.len()] {
    let share = |dates: &Vec<Foreseen>, ranking: usize| {
        dates.iter().map(|it| it.hits[ranking]).sum::<f64>() / dates.iter().map(|it| it.all).sum::<f64>().max(1.0)
    };
    std::array::from_fn(|ranking| 100.0 * repos.iter().map(|it| share(it, ranking)).sum::<f64>() / repos.len() as f64)
}

/// The intervals are for the field's lead, at 95%. They come from drawing the repositories and their dates again.
fn print(name: &str, repos: &[Vec<Foreseen>]) {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut draw = || {
        let dates = &repos[rng.usize(..repos.len())];
        dates.iter().map(|_| dates[rng.usize(..dates.len())]).collect()
    };
    let drawn = Vec::from_iter((0..RESAMPLES).map(|_| shares(&Vec::from_iter(repos.iter().map(|_| draw())))));
    let (shares, fixes) = (shares(repos), repos.iter().flatten().map(|it| it.all).sum::<f64>());
    print!("  {name:12} {fixes:6} {:5.1}%", shares[0]);
    for ranking in 1..RANKINGS.len() {
        let mut leads = Vec::from_iter(drawn.iter().map(|shares| shares[0] - shares[ranking]));
        leads.sort_by(f64::total_cmp);
        print!(
            " | {:4.1}% ({:+.1} to {:+.1})",
            shares[ranking],
            leads[RESAMPLES / 40],
            leads[RESAMPLES - RESAMPLES / 40]
        );
    }
    println!();
}

/// `HISTORIES` names a folder of clones.
pub async fn measure() -> Result<()> {
    let Some(folder) = std::env::var_os("HISTORIES") else {
        println!("\nThe histories are left out, because HISTORIES names no folder of clones");
        return Ok(());
    };
    println!("\nThe share of the next 90 days' fixes in the hottest tenth of the files: {}", RANKINGS.join(" | "));
    let mut clones = Path::new(&folder).read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    clones.sort();
    let mut repos = Vec::new();
    for clone in clones {
        repos.push(replay(&clone).await?);
        print(&clone.file_name().unwrap_or_default().to_string_lossy(), &repos[repos.len() - 1..]);
    }
    print("mean", &repos);
    Ok(())
}
