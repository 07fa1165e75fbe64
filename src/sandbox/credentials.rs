//! What is hidden from a confined job, unless `sandbox.pass` names it.

use std::path::PathBuf;

use crate::config::SandboxPolicy;
use crate::process::Job;

/// The tokens of forges and trackers, and the ways to git's own logins.
const VARIABLES: [&str; 20] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GL_TOKEN",
    "CI_JOB_TOKEN",
    "CI_REPOSITORY_URL",
    "CI_REGISTRY_PASSWORD",
    "CI_DEPENDENCY_PROXY_PASSWORD",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
    "LINEAR_API_KEY",
    "JIRA_API_TOKEN",
    "GIT_PASSWORD",
    "GIT_ASKPASS",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
];
const BELOW_HOME: [&str; 12] = [
    ".ssh",
    ".aws",
    ".azure",
    ".kube",
    ".gnupg",
    ".netrc",
    ".git-credentials",
    ".cache/git/credential",
    ".docker/config.json",
    ".pypirc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
];
const BELOW_CONFIGURATION: [&str; 6] =
    ["gh", "hub", "glab-cli", "tea", "gcloud", "git/credentials"];
/// Variables that move a store elsewhere.
const PLACES: [&str; 5] = [
    "GH_CONFIG_DIR",
    "GLAB_CONFIG_DIR",
    "AWS_SHARED_CREDENTIALS_FILE",
    "KUBECONFIG",
    "SSH_AUTH_SOCK",
];

/// What the `env` of an agent or a gate sets is passed on purpose, and stays.
pub fn remove_variables(policy: &SandboxPolicy, job: &mut Job) {
    for name in VARIABLES.into_iter().chain(policy.forge_token.as_deref()) {
        if !policy.pass.contains(name) && job.env.iter().all(|(own, _)| own != name) {
            job.env.push((name.to_owned(), None));
        }
    }
}

/// `passed` are the entries of `sandbox.pass` as paths, so a variable's name is the last part of one.
pub fn stores(passed: &[PathBuf]) -> Vec<PathBuf> {
    let home = std::env::home_dir();
    let mut stores = Vec::new();
    if let Some(home) = &home {
        stores.extend(BELOW_HOME.map(|name| home.join(name)));
    }
    let configured = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    for folder in configured.into_iter().chain(home.iter().flat_map(|home| {
        [".config", "Library/Application Support"].map(|folder| home.join(folder))
    })) {
        stores.extend(BELOW_CONFIGURATION.map(|name| folder.join(name)));
    }
    for name in PLACES {
        if !passed.iter().any(|entry| entry.ends_with(name)) {
            stores.extend(std::env::var_os(name).map(PathBuf::from));
        }
    }
    // Through these sockets WSL starts programs of Windows, which no sandbox holds.
    stores.push("/run/WSL".into());
    stores.retain(|store| store.is_absolute());
    stores
}
