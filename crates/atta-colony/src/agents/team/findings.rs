//! What `atta doctor` says about the team's tools.

use anyhow::Result;
use atta_config::Release;
use atta_git::Tree;
use atta_text::{english, some_of};
use atta_wire::Problem;

use super::rules::{Rules, guides, nested_files};
use super::servers::{Catalogue, FILE};
use super::skills::Skills;

/// The CLIs would load these files and folders, and atta never lets them.
const NEVER_LOADED: [&str; 11] = [
    ".claude/settings.json",
    ".claude/agents",
    ".claude/commands",
    ".claude/rules",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".opencode/agents",
    ".opencode/commands",
    ".opencode/plugins",
    "opencode.json",
    "opencode.jsonc",
];

pub enum TeamFinding {
    Found(String),
    /// Roles do not get this, and the team may expect them to.
    LeftOff(String),
    /// A session would fail for this reason.
    Mistake(Problem),
}

/// Returns each finding with the name of its part. `is_worker` says that sessions would run on this machine.
pub async fn examine_team(tree: &Tree, release: &Release, is_worker: bool) -> Result<Vec<(&'static str, TeamFinding)>> {
    use TeamFinding::{Found, LeftOff, Mistake};
    let (config, mut all) = (&release.config, Vec::new());
    let listed =
        |paths: Vec<&str>| (!paths.is_empty()).then(|| some_of(&Vec::from_iter(paths.into_iter().map(str::to_owned))));

    let rules = Rules::read(tree, release, |_| false).await?;
    let root = release.root_rules().map(|(path, _)| path).chain(rules.everywhere.iter().map(|(path, _)| path.as_str()));
    let found = [
        listed(root.collect()).map(|paths| english!("team.found_rules", paths)),
        listed(nested_files(tree).collect()).map(|paths| english!("team.found_nested", paths)),
        listed(guides(tree)).map(|paths| english!("team.found_guides", paths)),
    ];
    all.extend(found.into_iter().flatten().map(|text| ("rules", Found(text))));
    all.extend(Rules::read(tree, release, |_| true).await?.left_off.into_iter().map(|text| ("rules", LeftOff(text))));

    let Skills { usable, left_off } = Skills::read(tree).await?;
    let without = listed(config.agents().filter(|(_, agent)| !agent.skills).map(|(name, _)| name).collect());
    let names = listed(usable.iter().map(|skill| skill.name.as_str()).collect());
    all.extend(names.map(|names| ("skills", Found(english!("team.found_skills", names, without)))));
    all.extend(left_off.into_iter().map(|text| ("skills", LeftOff(text))));

    let catalogue = Catalogue::read(tree).await?;
    for (agent_name, agent) in config.agents() {
        for name in &agent.mcp {
            let is_defined =
                config.mcp_server(name).is_some() || catalogue.servers.get(name).is_some_and(Result::is_ok);
            // Another machine has other programs and variables.
            let problem = catalogue.find(agent, config, name).err().filter(|_| is_worker || !is_defined);
            let is_own = config.mcp_server(name).is_some();
            all.push((
                "mcp",
                problem.map_or_else(|| Found(english!("team.found_server", name, agent_name, is_own)), Mistake),
            ));
        }
    }
    let is_unused = |name: &&str| !config.agents().any(|(_, agent)| agent.mcp.iter().any(|own| own == name));
    let unused = config.mcp_server_names().chain(catalogue.servers.keys().map(String::as_str)).filter(is_unused);
    all.extend(listed(unused.collect()).map(|names| ("mcp", LeftOff(english!("team.unused_servers", names)))));
    all.extend(catalogue.mistake.map(|error| ("mcp", LeftOff(format!("{FILE}: {error}")))));

    let unloaded = NEVER_LOADED.into_iter().filter(|path| tree.has(path) || tree.below(path).next().is_some());
    all.extend(
        listed(unloaded.collect()).map(|paths| ("agent settings", LeftOff(english!("team.never_loaded", paths)))),
    );
    Ok(all)
}
