//! Reads the settings of the package managers that this process would run.

use std::collections::BTreeMap;
use std::path::Path;

use atta_config::Config;
use atta_packages::{Machine, Packages, Project, SetupSecrets};
use atta_sandbox::env::{Env, matches, user_home};

fn texts(env: Env) -> BTreeMap<String, String> {
    env.into_iter().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
}

/// The settings cannot refer to atta's own credentials or to a model key, so the proxy never sends those.
pub fn find_packages(config: &Config, project: &Project) -> Packages {
    let keys = || config.agents().filter_map(|(_, agent)| Some(agent.key_env.as_ref()?.0.as_str()));
    let is_usable = |name: &std::ffi::OsStr| {
        !matches(name, config.credentials()) && !matches(name, keys()) && !atta_agents::is_model_key(name)
    };
    let env = texts(std::env::vars_os().filter(|(name, _)| is_usable(name)).collect());
    let shared = env.iter().filter(|(name, _)| config.sandbox.env.contains(name));
    let shared = shared.map(|(name, value)| (name.clone(), value.clone())).collect();
    let mut variables = texts(atta_agents::passed_on(config.checks.setup_env.iter().map(String::as_str), config));
    variables.retain(|name, _| !config.sandbox.env.contains(name));
    let setup = SetupSecrets {
        command: config.checks.setup().map(|setup| setup.run).unwrap_or_default(),
        variables,
        shared,
        files: config.checks.setup_files.iter().map(|file| user_home().join(&file.0)).collect(),
    };
    Packages::find(Machine { env, home: user_home(), root: "/".into() }, project, &setup)
}

/// Returns the variables that the settings of the user, and those near the root of `checkout`, depend on.
pub fn package_variables(config: &Config, checkout: &Path) -> BTreeMap<String, String> {
    let mut names = vec![".cargo/config.toml".to_owned()];
    for entry in std::fs::read_dir(checkout).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => names.extend([".npmrc", ".yarnrc.yml"].map(|file| format!("{name}/{file}"))),
            false => names.push(name),
        }
    }
    names.sort();
    let (mut project, wanted) = Project::new(names.iter().map(String::as_str));
    let read = |path: &str| Some((path.to_owned(), atta_packages::read_text(&checkout.join(path))?));
    project.files = wanted.into_iter().filter_map(read).collect();
    find_packages(config, &project).variables_read()
}
