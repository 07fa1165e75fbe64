//! Works out the forge, its API and its token from a remote's address.

use std::process::{Command, Stdio};

use url::Url;

use crate::config::{ForgeKind, ForgeSettings};
use crate::error::{Error, Result};

/// Where a repository is hosted, as its remote's address and the configuration say.
#[derive(Debug)]
pub struct Location {
    pub kind: ForgeKind,
    host: String,
    pub api_url: String,
    /// `owner/name`, with any groups before it.
    pub repository: String,
}

impl Location {
    /// `None` if the forge is unknown or switched off.
    ///
    /// `real_host` gives the host that an SSH alias stands for.
    pub fn of(
        urls: &[String],
        settings: &ForgeSettings,
        real_host: fn(&str) -> Option<String>,
    ) -> Result<Option<Self>> {
        let mut addresses: Vec<Url> = urls.iter().filter_map(|url| parse(url)).collect();
        let mut kinds = Vec::new();
        for address in &mut addresses {
            let written = address.host_str().unwrap_or_default().to_owned();
            if address.scheme() == "ssh"
                && settings.api_url.is_none()
                && let Some(real) = real_host(&written)
            {
                // A name that is no host leaves the address as it was.
                let _ = address.set_host(Some(&real));
            }
            kinds.push(address.host_str().and_then(kind_of).or(kind_of(&written)));
        }
        let known = kinds
            .into_iter()
            .zip(&addresses)
            .find_map(|(kind, address)| Some((kind?, address)));
        let Some(kind) = settings
            .kind
            .or(known.map(|known| known.0))
            .filter(|kind| *kind != ForgeKind::None)
        else {
            return Ok(None);
        };
        let address = known.map(|known| known.1).or(addresses.first());
        let path = address.map(|address| {
            address
                .path()
                .trim_matches('/')
                .trim_end_matches(".git")
                .to_owned()
        });
        // Gitea can be served below a path; on GitLab, more parts are groups.
        let (below, path) = match path
            .as_deref()
            .map(|path| (path, path.rmatch_indices('/').nth(1)))
        {
            Some((path, Some((slash, _)))) if kind != ForgeKind::GitLab => (
                format!("/{}", &path[..slash]),
                Some(path[slash + 1..].to_owned()),
            ),
            _ => (String::new(), path),
        };
        let api_url = settings
            .api_url
            .clone()
            .or_else(|| Some(api_of(kind, address?, &below)));
        // A GitLab that is served below a path has that in its API's address too.
        let served_below = api_url.as_deref().and_then(|url| Url::parse(url).ok());
        let served_below = served_below.map(|url| {
            format!(
                "{}/",
                url.path().trim_end_matches("/api/v4").trim_matches('/')
            )
        });
        let path = path.map(|path| {
            match served_below.and_then(|below| path.strip_prefix(&below).map(str::to_owned)) {
                Some(rest) if rest.contains('/') => rest,
                _ => path,
            }
        });
        let (api_url, repository) = api_url
            .zip(settings.repository.clone().or(path))
            .ok_or_else(|| {
                Error::input("the remote's address does not say where its forge is")
                    .remedy("set `forge.api_url` and `forge.repository` in .trellis/reconcile.yaml")
            })?;
        let host = Url::parse(&api_url)
            .ok()
            .and_then(|url| Some(url.host_str()?.trim_start_matches("api.").to_owned()));
        Ok(Some(Self {
            kind,
            host: host.unwrap_or_default(),
            api_url,
            repository,
        }))
    }

    pub fn token(&self, settings: &ForgeSettings) -> Result<String> {
        let usual: &[&str] = match self.kind {
            ForgeKind::GitLab => &["GITLAB_TOKEN", "GL_TOKEN"],
            ForgeKind::Gitea => &["GITEA_TOKEN", "FORGEJO_TOKEN"],
            _ if self.host == "github.com" || self.host.ends_with(".ghe.com") => {
                &["GH_TOKEN", "GITHUB_TOKEN"]
            }
            // A token for github.com goes to another host only if the user has said that this is GitHub.
            _ if settings.kind.is_some() => &[
                "GH_ENTERPRISE_TOKEN",
                "GITHUB_ENTERPRISE_TOKEN",
                "GH_TOKEN",
                "GITHUB_TOKEN",
            ],
            _ => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        };
        let names = settings
            .token_env
            .as_deref()
            .map_or(usual.to_vec(), |name| vec![name]);
        let from_gh = || {
            let output = Command::new("gh")
                .args(["auth", "token", "--hostname", &self.host])
                .stdin(Stdio::null())
                .output()
                .ok()?;
            if !output.status.success() {
                return None;
            }
            String::from_utf8(output.stdout).ok()
        };
        let from_environment = names
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|token| !token.trim().is_empty());
        let token =
            from_environment.or_else(|| (self.kind == ForgeKind::GitHub).then(from_gh).flatten());
        token.map(|token| token.trim().to_owned()).ok_or_else(|| {
            let or_gh = if self.kind == ForgeKind::GitHub {
                " or run `gh auth login`"
            } else {
                ""
            };
            Error::environment(format!("there is no token for {}", self.host)).remedy(format!(
                "set {}{or_gh}; or set `forge: {{kind: none}}` to push and open nothing",
                names[0]
            ))
        })
    }
}

/// What ssh's own configuration makes of `alias`. No connection is made.
pub fn real_ssh_host(alias: &str) -> Option<String> {
    let output = Command::new("ssh")
        .args(["-G", "--", alias])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let settings = String::from_utf8(output.stdout).ok()?;
    let host = settings
        .lines()
        .find_map(|line| line.strip_prefix("hostname "))?;
    // These two serve SSH on port 443, and no API.
    Some(
        host.trim_start_matches("altssh.")
            .replace("ssh.github.com", "github.com"),
    )
}

fn parse(address: &str) -> Option<Url> {
    let scp_like = || {
        address
            .split_once(':')
            .filter(|(host, _)| !host.contains('/'))
            .map(|(host, path)| format!("ssh://{host}/{path}"))
    };
    let url = if address.contains("://") {
        address.to_owned()
    } else {
        scp_like()?
    };
    Url::parse(&url)
        .ok()
        .filter(|url| url.host_str().is_some_and(|host| !host.is_empty()))
}

fn kind_of(host: &str) -> Option<ForgeKind> {
    host.to_lowercase()
        .split(['.', '-'])
        .find_map(|word| match word {
            "github" | "ghe" => Some(ForgeKind::GitHub),
            "gitlab" => Some(ForgeKind::GitLab),
            "gitea" | "forgejo" | "codeberg" => Some(ForgeKind::Gitea),
            _ => None,
        })
}

fn api_of(kind: ForgeKind, address: &Url, below: &str) -> String {
    let host = address.host_str().unwrap_or_default().to_lowercase();
    // An SSH port says nothing about the web's.
    let origin = if address.scheme().starts_with("http") {
        address.origin().ascii_serialization()
    } else {
        format!("https://{host}")
    };
    match kind {
        // People with several accounts name their SSH hosts like `github.com-work`.
        ForgeKind::GitHub
            if host == "github.com"
                || host == "ssh.github.com"
                || host.starts_with("github.com-") =>
        {
            "https://api.github.com".to_owned()
        }
        ForgeKind::GitHub if host.ends_with(".ghe.com") => format!("https://api.{host}"),
        ForgeKind::GitHub => format!("{origin}/api/v3"),
        ForgeKind::GitLab => format!("{origin}/api/v4"),
        _ => format!("{origin}{below}/api/v1"),
    }
}

#[cfg(test)]
mod tests {
    use super::Location;
    use crate::config::Layers;

    #[test]
    fn the_forge_is_told_from_the_remote() {
        let settings = Layers::read(|_| Ok(None))
            .unwrap()
            .resolve(None)
            .unwrap()
            .forge
            .clone();
        for (url, expected) in [
            (
                "git@github.com:me/app.git",
                "GitHub https://api.github.com me/app",
            ),
            (
                "https://x:secret@github.com/me/app/",
                "GitHub https://api.github.com me/app",
            ),
            (
                "ssh://git@github.corp.example:2222/me/app",
                "GitHub https://github.corp.example/api/v3 me/app",
            ),
            (
                "https://corp.ghe.com/me/app",
                "GitHub https://api.corp.ghe.com me/app",
            ),
            (
                "git@gitlab.com:group/sub/app.git",
                "GitLab https://gitlab.com/api/v4 group/sub/app",
            ),
            (
                "http://gitea.example:3000/git/me/app.git",
                "Gitea http://gitea.example:3000/git/api/v1 me/app",
            ),
            (
                "git@github-work:me/app",
                "GitHub https://api.github.com me/app",
            ),
            ("work:me/app", "GitHub https://api.github.com me/app"),
            ("https://git.example/me/app", ""),
            ("../github.git", ""),
        ] {
            let found = Location::of(&[url.to_owned()], &settings, |alias| {
                alias.ends_with("work").then(|| "github.com".to_owned())
            })
            .unwrap();
            assert_eq!(
                found
                    .map(|at| format!("{:?} {} {}", at.kind, at.api_url, at.repository))
                    .unwrap_or_default(),
                expected
            );
        }
    }

    #[test]
    fn a_gitlab_below_a_path_is_told_by_its_api() {
        let yaml = "forge: {kind: gitlab, api_url: 'https://corp.example/git/api/v4'}";
        let layers = Layers::read(|_| Ok(None)).unwrap();
        let config = layers
            .resolve_text(Some((String::new(), yaml.to_owned())))
            .unwrap();
        let urls = ["https://corp.example/git/group/app.git".to_owned()];
        let found = Location::of(&urls, &config.forge, |_| None)
            .unwrap()
            .unwrap();
        assert_eq!(found.repository, "group/app");
    }

    #[test]
    fn every_form_of_an_address_gives_one_location_with_no_login_in_it() {
        let settings = Layers::read(|_| Ok(None))
            .unwrap()
            .resolve(None)
            .unwrap()
            .forge
            .clone();
        let inputs = (
            "(gitlab|gitea|github)\\.[a-z]{1,5}\\.example",
            "[a-z]{1,5}/[a-z][a-z_-]{0,5}",
            "(\\.git)?/?",
            "\\PC*",
        );
        crate::property::check(inputs, |(host, path, end, junk)| {
            for start in [
                format!("git@{host}:"),
                format!("ssh://git@{host}:22/"),
                format!("https://me:secret@{host}/"),
            ] {
                let found = Location::of(&[format!("{start}{path}{end}")], &settings, |_| None)
                    .unwrap()
                    .unwrap();
                assert!(
                    found.repository == path
                        && found.api_url.starts_with(&format!("https://{host}/api/")),
                    "{found:?}"
                );
                let odd = Location::of(&[format!("{start}{junk}")], &settings, |_| None)
                    .unwrap()
                    .unwrap();
                assert_eq!(odd.host, host);
            }
        });
    }
}
