//! Collects the secrets that this process can see, so that they can be masked.

use std::path::Path;

use atta_config::Config;
use atta_sandbox::env::{matches, user_home};
use atta_screen::secrets::Secrets;

/// Reads the process's variables, the agents' logins, and the files that checks get from the user's `checkout`.
pub fn known_secrets(config: &Config, checkout: Option<&Path>) -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in std::env::vars_os() {
        let keys = config.agents().filter_map(|(_, agent)| Some(agent.key_env.as_ref()?.0.as_str()));
        let secret_names = config.screen.secrets.iter().map(String::as_str).chain(config.credentials()).chain(keys);
        let named = matches(&name, secret_names);
        let for_setup = matches(&name, config.checks.setup_env.iter().map(String::as_str));
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_path_or_url = value.starts_with('/') || value.contains("://");
        if (named && !name.starts_with("ATTA_")) || (for_setup && !is_path_or_url) {
            secrets.add(&name, &value);
        }
        if for_setup {
            atta_packages::secrets_in_addresses(&value).into_iter().for_each(|secret| secrets.add(&name, secret));
        }
        secrets.consider(&name, &value);
    }
    let logins = config.agents().flat_map(|(_, agent)| atta_agents::logins(agent)).map(|(_, file)| file);
    let setup_files = config.checks.setup_files.iter().map(|path| user_home().join(&path.0));
    let copied = config.checks.copy.iter().filter_map(|path| Some(checkout?.join(&path.0)));
    let contents = logins
        .chain(setup_files)
        .chain(copied)
        .filter_map(|file| atta_supervisor::blocking(|| std::fs::read(file)).ok());
    contents.for_each(|bytes| secrets.consider_file(&atta_text::decode_lossy(&bytes)));
    secrets
}
