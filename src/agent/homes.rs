//! Where each CLI keeps its state, which it may write in the sandbox, and its settings and hooks, which it may not.

use std::path::Path;

use super::{Access, Request};
use crate::config::Backend;
use crate::error::Result;
use crate::files;
use crate::process::Job;
use crate::sandbox::{Sandbox, folder_of};

/// One folder of a CLI's.
struct Home {
    /// The backend's name, or what the name of a program that speaks ACP starts with.
    cli: &'static str,
    /// The variable that moves it, where that leads otherwise, and the path from there.
    place: (&'static str, &'static str, &'static str),
    /// What is read at the user's own next run, which is unconfined. A name that ends in a slash is a folder.
    settings: &'static [&'static str],
}

const fn plain(cli: &'static str, place: (&'static str, &'static str, &'static str)) -> Home {
    Home {
        cli,
        place,
        settings: &[],
    }
}

const HOMES: [Home; 17] = [
    Home {
        cli: "claude",
        place: ("CLAUDE_CONFIG_DIR", ".claude", ""),
        settings: &[
            "settings.json",
            "settings.local.json",
            "CLAUDE.md",
            "hooks/",
            "agents/",
            "commands/",
            "skills/",
            "plugins/",
            "rules/",
        ],
    },
    Home {
        cli: "codex",
        place: ("CODEX_HOME", ".codex", ""),
        settings: &["config.toml", "hooks.json", "AGENTS.md", ".env", "rules/"],
    },
    Home {
        cli: "gemini",
        place: ("GEMINI_CLI_HOME", "", ".gemini"),
        settings: &[
            "settings.json",
            "trustedFolders.json",
            "GEMINI.md",
            "policies/",
            "extensions/",
            "commands/",
        ],
    },
    Home {
        cli: "qwen",
        place: ("QWEN_HOME", ".qwen", ""),
        settings: &["settings.json", "QWEN.md", "extensions/", "commands/"],
    },
    Home {
        cli: "copilot",
        place: ("COPILOT_HOME", ".copilot", ""),
        // Not `config.json`, which is state: it exits without a word if it cannot write that.
        settings: &["settings.json", "mcp-config.json", "hooks/"],
    },
    plain("copilot", ("XDG_CACHE_HOME", ".cache", "copilot")),
    plain("opencode", ("XDG_DATA_HOME", ".local/share", "opencode")),
    plain("opencode", ("XDG_STATE_HOME", ".local/state", "opencode")),
    plain("opencode", ("XDG_CACHE_HOME", ".cache", "opencode")),
    plain("kilo", ("XDG_DATA_HOME", ".local/share", "kilo")),
    plain("kilo", ("XDG_STATE_HOME", ".local/state", "kilo")),
    plain(
        "kilo",
        ("XDG_STATE_HOME", ".local/state", "kilo-sandbox-policy"),
    ),
    plain("kilo", ("XDG_CACHE_HOME", ".cache", "kilo")),
    Home {
        cli: "cursor",
        place: ("", ".cursor", ""),
        // Not `cli-config.json`: it opens no session if it cannot replace that.
        settings: &[
            "mcp.json",
            "hooks.json",
            "rules/",
            "commands/",
            "extensions/",
        ],
    },
    plain("cursor", ("XDG_CONFIG_HOME", ".config", "cursor")),
    Home {
        cli: "kiro",
        place: ("", ".kiro", ""),
        settings: &["settings/", "agents/", "steering/", "hooks/"],
    },
    plain("kiro", ("XDG_DATA_HOME", ".local/share", "kiro-cli")),
];
/// These are guarded too where they exist, in the folder of any CLI. An empty one could change what it does.
const GUARDED_IF_THERE: [&str; 13] = [
    ".claude.json",
    ".env",
    "AGENTS.override.md",
    "copilot-instructions.md",
    "permissions-config.json",
    "trusted_hooks.json",
    "agents",
    "hooks",
    "installed-plugins",
    "local",
    "plugins",
    "prompts",
    "skills",
];

/// What else each CLI writes on a Mac, below the home. A login is in the keychain, and a refresh has to write that.
const ON_A_MAC: [(&str, &str); 4] = [
    ("claude", "Library/Keychains"),
    ("codex", "Library/Keychains"),
    ("copilot", "Library/Caches/copilot"),
    ("kiro", "Library/Application Support/kiro-cli"),
];
/// The variables that have Claude Code use a cloud's own login, and where that is.
const CLOUD_LOGINS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "~/.aws"),
    ("CLAUDE_CODE_USE_VERTEX", "~/.config/gcloud"),
    ("CLAUDE_CODE_USE_FOUNDRY", "~/.azure"),
];

const IGNORED: &str = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n";
/// What a CLI makes beside its settings at its first start. It exits if it cannot.
const FIRST_START: [(&str, &str, &str); 3] = [
    ("opencode", ".gitignore", IGNORED),
    ("kilo", ".gitignore", IGNORED),
    // Without this it first edits the user's settings, to allow the shell.
    ("kilo", ".bash-permission-migrated", ""),
];

/// The request's sandbox, with what its role and its CLI need.
pub fn sandbox_for<'a>(request: &Request<'a>, job: &Job) -> Result<Sandbox<'a>> {
    let mut sandbox = request.sandbox.clone();
    // A pod is an enclosure by itself, with nothing of the user's in it.
    if !request.is_in_pod {
        sandbox.demand()?;
    }
    if !sandbox.is_active() {
        return Ok(sandbox);
    }
    // The planner's checkout is thrown away, and Codex needs to write in it to set up its own sandbox.
    if request.access == Access::Read {
        sandbox.guard(request.dir);
    }
    let backend = request.agent.backend;
    let program = files::name(Path::new(&request.agent.command[0]));
    let is_its_own = |cli: &str| match backend {
        Backend::Acp => program.starts_with(cli),
        _ => backend.name() == cli,
    };
    for home in HOMES.iter().filter(|home| is_its_own(home.cli)) {
        home.open(job, &mut sandbox)?;
    }
    for (_, path) in ON_A_MAC.iter().filter(|(cli, _)| is_its_own(cli)) {
        if let Some(folder) =
            folder_of(job, "", path).filter(|folder| folder.parent().is_some_and(Path::is_dir))
        {
            files::create_dir(&folder)?;
            sandbox.open(&folder);
        }
    }
    if backend == Backend::Acp {
        // Where a program that we don't know keeps its state by convention.
        for (variable, default) in [
            ("XDG_DATA_HOME", ".local/share"),
            ("XDG_STATE_HOME", ".local/state"),
        ] {
            if let Some(folder) = folder_of(job, variable, default) {
                sandbox.open(&folder.join(&program));
            }
        }
    }
    Ok(sandbox)
}

/// What to add to a failure, if the agent is told to use a login that the sandbox hides.
pub fn hidden_login(request: &Request, job: &Job) -> Option<String> {
    let is_hidden = |(variable, path): &&(&str, &str)| {
        job.variable(variable).is_some() && request.sandbox.hides(path)
    };
    let (variable, path) = CLOUD_LOGINS.iter().find(is_hidden)?;
    (request.agent.backend == Backend::Claude)
        .then(|| format!(". {variable} is set, and the sandbox hides {path}; if the login is there, set `sandbox: {{pass: [{path}]}}`"))
}

impl Home {
    fn open(&self, job: &Job, sandbox: &mut Sandbox) -> Result<()> {
        let (variable, default, path) = self.place;
        let Some(folder) = folder_of(job, variable, default).map(|folder| folder.join(path)) else {
            return Ok(());
        };
        files::create_dir(&folder)?;
        sandbox.open(&folder);
        if variable == "XDG_DATA_HOME"
            && let Some(settings) = folder_of(job, "XDG_CONFIG_HOME", ".config")
        {
            for (_, name, text) in FIRST_START.iter().filter(|row| row.0 == self.cli) {
                let file = settings.join(path).join(name);
                if !file.exists() {
                    files::write(&file, text)?;
                }
            }
        }
        for name in self.settings {
            // Only what exists can be guarded, and the agent could otherwise make it.
            let setting = folder.join(name.trim_end_matches('/'));
            if setting.symlink_metadata().is_ok() {
                // It is the user's.
            } else if name.ends_with('/') {
                files::create_dir(&setting)?;
            } else {
                files::write(&setting, if name.ends_with(".json") { "{}\n" } else { "" })?;
            }
            sandbox.guard(&setting);
        }
        if !self.settings.is_empty() {
            for name in GUARDED_IF_THERE {
                sandbox.guard(&folder.join(name));
            }
        }
        Ok(())
    }
}
