//! Lets git in a pod log in with the token from the Secret, for the clone and for its submodules.

use crate::error::Result;
use crate::git::Git;

/// Gives git the token, so that it is never written down.
const CREDENTIAL_HELPER: &str = r#"!f() { echo "username=${GIT_USERNAME:-oauth2}"; echo "password=${GIT_PASSWORD:-${GH_TOKEN:-${GITHUB_TOKEN:-${GITLAB_TOKEN:-$GITEA_TOKEN}}}}"; }; f"#;

/// Writes the pod's own global settings, since a submodule does not read those of the clone.
///
/// The token goes to the host of `address` and to no other. A pod has no SSH key unless it is given one, so that
/// host's SSH addresses are read as HTTPS.
pub fn set_up(git: &Git, address: &str) -> Result<()> {
    let Some((site, host)) = site_of(address) else {
        return Ok(());
    };
    let set = |key: String, value: &str| {
        git.run(&[
            "config",
            "--global",
            "--replace-all",
            "--fixed-value",
            &key,
            value,
            value,
        ])
    };
    set(format!("credential.{site}.helper"), CREDENTIAL_HELPER)?;
    if has_ssh_login() {
        return Ok(());
    }
    let mut starts = vec![format!("git@{host}:"), format!("ssh://git@{host}/")];
    starts.extend(ssh_start(address).map(str::to_owned));
    for start in starts {
        set(format!("url.{site}/.insteadOf"), &start)?;
    }
    Ok(())
}

fn has_ssh_login() -> bool {
    let names = ["GIT_SSH_COMMAND", "GIT_SSH", "SSH_AUTH_SOCK"];
    names.iter().any(|name| std::env::var_os(name).is_some())
        || std::env::home_dir().is_some_and(|home| home.join(".ssh").is_dir())
}

/// An SSH address up to its path.
fn ssh_start(address: &str) -> Option<&str> {
    let end = match address.split_once("://") {
        Some(("ssh", rest)) => "ssh://".len() + rest.find('/')?,
        Some(_) => return None,
        None => address
            .find(':')
            .filter(|colon| !address[..*colon].contains('/'))?,
    };
    Some(&address[..=end])
}

/// Where the remote's host is reached by HTTP, and its name. `None` for a path.
fn site_of(address: &str) -> Option<(String, String)> {
    if let Some(start) = ssh_start(address) {
        let authority = start
            .trim_start_matches("ssh://")
            .trim_end_matches(['/', ':']);
        let host = authority.rsplit('@').next()?.split(':').next()?;
        return Some((format!("https://{host}"), host.to_owned()));
    }
    let url = url::Url::parse(address).ok()?;
    Some((
        url.origin().ascii_serialization(),
        url.host_str()?.to_owned(),
    ))
}

#[cfg(test)]
mod tests {
    use crate::git::Git;

    #[test]
    fn ssh_addresses_of_the_host_become_https_and_only_it_gets_the_token() {
        let home = tempfile::tempdir().unwrap();
        let git =
            Git::unchecked(home.path()).with_env("GIT_CONFIG_GLOBAL", home.path().join("config"));
        for _ in 0..2 {
            super::set_up(&git, "ssh://deploy@forge.example:2222/team/app.git").unwrap();
        }
        let helper = |url| {
            git.query(&[
                "config",
                "--global",
                "--get-urlmatch",
                "credential.helper",
                url,
            ])
            .unwrap()
        };
        assert!(helper("https://forge.example/team/private.git").is_some());
        assert!(helper("https://other.example/team/app.git").is_none());
        for address in [
            "ssh://deploy@forge.example:2222/team/app.git",
            "git@forge.example:team/app.git",
        ] {
            let expected = if super::has_ssh_login() {
                address
            } else {
                "https://forge.example/team/app.git"
            };
            assert_eq!(
                git.run(&["ls-remote", "--get-url", address]).unwrap(),
                expected
            );
        }
    }
}
