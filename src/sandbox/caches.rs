//! The package caches that a job may write. Folders of installed programs and of settings are not among them.

use std::path::PathBuf;

use super::folder_of;
use super::seatbelt::IS_MAC;
use crate::process::Job;

/// Where a tool keeps what it downloads and builds.
struct Tool {
    /// A project with one of these files, or a command with one of these words, uses it.
    signs: &'static [&'static str],
    caches: &'static [Cache],
}

enum Cache {
    /// The variable that names it, and its name in the user's folder of caches.
    Named(&'static str, &'static str),
    /// The same, for a tool that uses `~/.cache` on a Mac too.
    Xdg(&'static str, &'static str),
    /// The variable that names a folder, where that is below the home otherwise, and the path in it.
    Inside(&'static str, &'static str, &'static str),
}

use Cache::{Inside, Named, Xdg};

const PNPM_HOME: &str = if IS_MAC {
    "Library/pnpm"
} else {
    ".local/share/pnpm"
};
const TOOLS: [Tool; 12] = [
    Tool {
        signs: &["Cargo.toml", "cargo"],
        caches: &[
            Inside("CARGO_HOME", ".cargo", "registry"),
            Inside("CARGO_HOME", ".cargo", "git"),
        ],
    },
    Tool {
        signs: &["package.json", "npm", "npx"],
        caches: &[Inside("npm_config_cache", ".npm", "")],
    },
    Tool {
        signs: &["pnpm-lock.yaml", "pnpm"],
        caches: &[
            Inside("PNPM_HOME", PNPM_HOME, "store"),
            Inside("XDG_DATA_HOME", ".local/share", "pnpm/store"),
            Named("", "pnpm"),
            Xdg("COREPACK_HOME", "node/corepack"),
        ],
    },
    Tool {
        signs: &["yarn.lock", "yarn"],
        caches: &[
            Named("YARN_CACHE_FOLDER", "yarn"),
            Inside("YARN_GLOBAL_FOLDER", ".yarn/berry", ""),
            Xdg("COREPACK_HOME", "node/corepack"),
        ],
    },
    Tool {
        signs: &["bun.lock", "bun.lockb", "bun"],
        caches: &[Inside("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "")],
    },
    Tool {
        signs: &["pyproject.toml", "setup.py", "requirements.txt", "pip"],
        caches: &[Named("PIP_CACHE_DIR", "pip")],
    },
    Tool {
        signs: &["pyproject.toml", "uv", "uvx"],
        caches: &[Xdg("UV_CACHE_DIR", "uv")],
    },
    Tool {
        signs: &["poetry.lock", "poetry"],
        caches: &[
            Named("POETRY_CACHE_DIR", "pypoetry"),
            Named("", "virtualenv"),
        ],
    },
    Tool {
        signs: &["go.mod", "go"],
        caches: &[
            Named("GOCACHE", "go-build"),
            Inside("GOPATH", "go", "pkg"),
            Inside("GOMODCACHE", "go/pkg/mod", ""),
        ],
    },
    Tool {
        signs: &["pom.xml", "mvn"],
        caches: &[
            Inside("", ".m2", "repository"),
            Inside("", ".m2", "wrapper"),
        ],
    },
    Tool {
        signs: &["gradlew", "gradle"],
        caches: &[
            Inside("GRADLE_USER_HOME", ".gradle", "caches"),
            Inside("GRADLE_USER_HOME", ".gradle", "wrapper"),
            Inside("GRADLE_USER_HOME", ".gradle", "native"),
            Inside("GRADLE_USER_HOME", ".gradle", "daemon"),
            Inside("GRADLE_USER_HOME", ".gradle", ".tmp"),
        ],
    },
    Tool {
        signs: &[".pre-commit-config.yaml", "pre-commit"],
        caches: &[Xdg("PRE_COMMIT_HOME", "pre-commit")],
    },
];
/// Cargo's locks, which keep two tasks from unpacking one crate at once.
const CARGO_LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];

/// The caches of the tools that the job shows signs of are made if they are missing. The others count if they are there.
pub fn for_job(job: &Job) -> Vec<PathBuf> {
    let command = job.argv.join(" ".as_ref());
    let command = command.to_string_lossy();
    let words: Vec<&str> = command.split([' ', '\n', '/', ';', '(']).collect();
    let shows = |sign: &&str| words.contains(sign) || job.dir.join(sign).is_file();
    let mut folders = Vec::new();
    for tool in TOOLS {
        let is_used = tool.signs.iter().any(shows);
        for folder in tool
            .caches
            .iter()
            .filter_map(|cache| cache.folder(job, IS_MAC))
        {
            if is_used {
                // If it cannot be made, the tool could not have used it without a sandbox either.
                let _ = std::fs::create_dir_all(&folder);
            }
            folders.push(folder);
        }
    }
    if let Some(cargo) = folder_of(job, "CARGO_HOME", ".cargo") {
        folders.extend(CARGO_LOCKS.map(|name| cargo.join(name)));
    }
    // In a worktree this leads into that. In the user's own checkout it may lead anywhere.
    folders.extend(
        job.variable("CARGO_TARGET_DIR")
            .map(|folder| job.dir.join(folder)),
    );
    folders
}

impl Cache {
    fn folder(&self, job: &Job, is_mac: bool) -> Option<PathBuf> {
        match *self {
            Inside(variable, default, path) => Some(folder_of(job, variable, default)?.join(path)),
            Named(variable, _) | Xdg(variable, _) if job.variable(variable).is_some() => {
                Some(job.dir.join(job.variable(variable)?))
            }
            Named(_, name) if is_mac => Some(folder_of(job, "", "Library/Caches")?.join(name)),
            Named(_, name) | Xdg(_, name) => {
                Some(folder_of(job, "XDG_CACHE_HOME", ".cache")?.join(name))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn on_a_mac_each_tool_has_its_cache_where_it_looks_for_it() {
        let mut job = super::Job::new(Vec::new(), "/".as_ref(), Default::default());
        for name in [
            "XDG_CACHE_HOME",
            "PRE_COMMIT_HOME",
            "COREPACK_HOME",
            "UV_CACHE_DIR",
            "GOCACHE",
        ] {
            job.env.push((name.to_owned(), None));
        }
        job.set("HOME", "/h");
        job.set("PNPM_HOME", "/p");
        let caches = super::TOOLS.iter().flat_map(|tool| tool.caches);
        let folders = Vec::from_iter(caches.filter_map(|cache| cache.folder(&job, true)));
        for folder in [
            "/h/.cache/pre-commit",
            "/h/.cache/node/corepack",
            "/h/.cache/uv",
            "/h/Library/Caches/go-build",
            "/p/store",
        ] {
            assert!(folders.contains(&folder.into()), "{folder}");
        }
    }
}
