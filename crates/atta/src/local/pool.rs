//! Derives a background worker's pool name from everything that the process takes from its environment.

use anyhow::Result;
use atta_bus::Address;
use atta_client::Repository;
use atta_config::Config;
use atta_wire::digest;

pub(super) fn name(repository: &Repository, config: &Config, broker: &Address) -> Result<String> {
    let program = std::env::current_exe()?;
    let about = program.metadata()?;
    let agents: Vec<_> = config
        .agents()
        .map(|(name, agent)| (name, agent.slots(), atta_agents::own_environment(agent, config)))
        .collect();
    let secrets =
        config.checks.setup_env.iter().chain(&config.screen.secrets).map(String::as_str).chain(config.credentials());
    let mut env = atta_agents::shared_environment(config);
    env.extend(atta_sandbox::env::named(secrets.filter(|name| !name.starts_with("ATTA_"))));
    env.extend(atta_agents::provider_settings());
    env.extend(config.agents().flat_map(|(_, agent)| atta_agents::variables_read(agent, config)));
    let packages = atta_client::package_variables(config, repository.origin.root());
    env.extend(packages.into_iter().map(|(name, value)| (name.into(), value.into())));
    // These decide how the edge's git reaches a remote, and in whose name it commits.
    env.extend(atta_sandbox::env::named(["GIT_CONFIG_*", "GIT_SSH*", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"]));
    // Only the proxy reads this one.
    env.extend(atta_sandbox::env::named(["ALL_PROXY", "all_proxy"]));
    let process =
        (&program, about.len(), about.modified()?, repository.origin.root(), std::env::var_os("SSH_AUTH_SOCK"));
    // The broker's token salts the hash, because secrets go into the hash and it becomes part of a subject.
    let all = format!("{:?}", (&broker.token, process, agents, env, config.checks.slots(), &config.colony));
    Ok(atta_client::local_pool(&digest(all)[..10]))
}
