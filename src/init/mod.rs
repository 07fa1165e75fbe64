//! Sets a project up. All is planned before anything is written, so bad input leaves nothing half done.
//!
//! It relies on `manifests` for every file that it writes.

mod platform;
mod settings;
mod toolchain;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

use crate::config::Layers;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::Project;
use crate::{files, manifests, text};
pub use toolchain::propose;

/// The digest of each file as we wrote it, which tells a user's edits from an older version of ours.
const LEDGER: &str = ".trellis/.generated.json";
const IGNORED: [&str; 5] = [
    ".developer",
    ".current-task",
    ".ralph-state.json",
    ".runtime/",
    "*.tmp",
];
/// The ignore files of tools that check every file, and the packages that read each.
const IGNORE_FILES: [(&str, &[&str]); 2] = [
    (".prettierignore", &["prettier", "oxfmt"]),
    (".markdownlintignore", &["markdownlint-cli"]),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Remove,
    /// It is the user's, or the original's, and stays as it is.
    Keep,
    Unchanged,
}

#[derive(Serialize)]
pub struct File {
    pub path: String,
    pub action: Verb,
    #[serde(skip)]
    content: String,
}

/// All that `init` would write or remove. Nothing is touched until it is carried out.
#[derive(Serialize)]
pub struct Plan<'a> {
    #[serde(skip)]
    project: &'a Project,
    #[serde(skip)]
    ledger: BTreeMap<String, String>,
    #[serde(skip)]
    new_developer: Option<String>,
    #[serde(skip)]
    pub proposes_gates: bool,
    /// There is an agent to write files for.
    #[serde(skip)]
    pub serves_agents: bool,
    pub files: Vec<File>,
    pub notes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn make(project: &'a Project, platforms: &[&str], user: Option<String>) -> Result<Self> {
        let ledger = files::read_text(&project.root.join(LEDGER))?
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        let mut plan = Self {
            project,
            ledger,
            new_developer: None,
            proposes_gates: false,
            serves_agents: false,
            files: Vec::new(),
            notes: Vec::new(),
        };
        let config = Layers::load(project)?.resolve(None)?;
        plan.trellis_folder(!config.gates.is_empty())?;
        let backend = config.agents[&config.agent].backend;
        let is_there =
            config.named_agent.is_some() || crate::config::Backend::first_installed().is_some();
        plan.serves_agents =
            plan.platforms(platforms, is_there.then(|| backend.name()))? || is_there;
        if plan.serves_agents {
            plan.guidance()?;
        }
        if plan.serves_agents || user.is_some() {
            plan.developer(user)?;
        }
        plan.hide_from_formatters()?;
        let ledger = format!("{:#}\n", json!(plan.ledger));
        plan.edit(LEDGER, |_| Ok(ledger))?;
        Ok(plan)
    }

    pub fn apply(&self) -> Result<()> {
        for file in &self.files {
            match file.action {
                Verb::Create | Verb::Update => {
                    files::rewrite(&self.project.root.join(&file.path), &file.content)?
                }
                Verb::Remove => files::remove(&self.project.root.join(&file.path))?,
                Verb::Keep | Verb::Unchanged => {}
            }
        }
        files::create_dir(&self.project.path("tasks"))?;
        self.new_developer
            .as_ref()
            .map_or(Ok(()), |name| self.project.set_developer(name))
    }

    /// What every agent is told, whatever its platform.
    fn guidance(&mut self) -> Result<()> {
        self.generate(".trellis/workflow.md", manifests::text("init/workflow.md")?)?;
        self.seed(".trellis/config.yaml", manifests::text("init/config.yaml")?)?;
        if self.project.spec_files().is_empty() {
            self.notes.push("There are no specs yet. `trellis spec draft` has an agent write some from the code.".to_owned());
        }
        if self
            .existing(".trellis/workflow.md")?
            .is_some_and(|workflow| !workflow.contains("[workflow-state:"))
        {
            let note = "workflow.md has no [workflow-state:STATUS] blocks, \
                        so each turn gets only a pointer to it. \
                        For ours, move it away and run this again.";
            self.notes.push(note.to_owned());
        }
        let region = manifests::text("init/rules.md")?.trim();
        let (start, end) = ("<!-- TRELLIS:START -->", "<!-- TRELLIS:END -->");
        self.edit("AGENTS.md", |old| {
            Ok(text::edit_region(old, start, end, |_| region.to_owned()))
        })
    }

    /// Lists our files in the ignore file of each formatter that the project has, so that they fail none of its checks.
    fn hide_from_formatters(&mut self) -> Result<()> {
        let ours = self
            .files
            .iter()
            .filter(|file| file.action != Verb::Remove)
            .map(|file| match file.path.split_once("trellis/") {
                Some((above, _)) => format!("/{above}trellis/"),
                None => format!("/{}", file.path),
            });
        let ours = BTreeSet::from_iter(ours);
        let with_earlier = |earlier: &str| {
            let mut all = BTreeSet::from_iter(earlier.lines().map(str::trim));
            all.extend(ours.iter().map(String::as_str));
            Vec::from_iter(all).join("\n").trim().to_owned()
        };
        let package = self.existing("package.json").ok().flatten();
        let package = package.unwrap_or_default();
        let is_used = |tool: &&str| package.contains(&format!("\"{tool}\""));
        let (start, end) = ("# TRELLIS:START", "# TRELLIS:END");
        for (file, tools) in IGNORE_FILES {
            if self.project.root.join(file).exists() || tools.iter().any(is_used) {
                self.edit(file, |old| {
                    Ok(text::edit_region(old, start, end, with_earlier))
                })?;
            }
        }
        Ok(())
    }

    fn trellis_folder(&mut self, has_gates: bool) -> Result<()> {
        let project = self.project;
        let schema = format!("{:#}\n", crate::config::schema());
        self.generate(".trellis/reconcile.schema.json", &schema)?;
        let mut proposal = toolchain::propose(project, false)?;
        let earlier = [
            "reconcile.yaml",
            "worktree.yaml",
            "config.yaml",
            "workflow.md",
            ".generated.json",
        ];
        proposal.is_new = !earlier.iter().any(|name| project.path(name).exists());
        // The proposed set-up serves the proposed gates, so a project with gates of its own gets neither.
        if has_gates {
            (proposal.post_create, proposal.gates, proposal.services) = Default::default();
        } else {
            let runs = Vec::from_iter(proposal.gates.iter().map(|gate| gate.run.as_str()));
            self.proposes_gates = !runs.is_empty() && !project.path("reconcile.yaml").exists();
            self.notes.push(if self.proposes_gates {
                let runs = runs.join("; ");
                format!("Check the gates proposed in .trellis/reconcile.yaml: {runs}")
            } else {
                let note = "There are no gates. Add your checks to .trellis/reconcile.yaml, \
                            or results will be unverified.";
                note.to_owned()
            });
            self.notes.append(&mut proposal.notes);
        }
        for (path, text) in proposal.files()? {
            self.seed(&path, &text)?;
        }
        self.edit(".trellis/.gitignore", |old| {
            let missing = IGNORED
                .iter()
                .filter(|entry| !old.lines().any(|line| line.trim() == **entry));
            Ok(old
                .lines()
                .chain(missing.copied())
                .map(|line| format!("{line}\n"))
                .collect())
        })
    }

    fn developer(&mut self, wanted: Option<String>) -> Result<()> {
        let known = self.project.developer();
        let from_git = || {
            Git::unchecked(&self.project.root)
                .run(&["config", "user.name"])
                .ok()
                .filter(|name| self.project.workspace_dir(name).is_ok())
        };
        let Some(name) = wanted
            .map(|name| name.trim().to_owned())
            .or(known.clone())
            .or_else(from_git)
        else {
            self.notes.push(
                "There is no developer name, so there is no journal. Run this again with -u NAME."
                    .to_owned(),
            );
            return Ok(());
        };
        let path = self.project.workspace_dir(&name)?.join("index.md");
        let index = manifests::render("journal/index.md", &json!({"developer": name}))?;
        self.seed(&self.project.show(&path), &index)?;
        if known.as_ref() != Some(&name) {
            self.notes.push(format!(
                "You are {name} here; that is in .trellis/.developer, which git ignores."
            ));
            self.new_developer = Some(name);
        }
        Ok(())
    }

    fn existing(&self, path: &str) -> Result<Option<String>> {
        let full = self.project.root.join(path);
        if full.exists() && self.project.leads_outside(&full) {
            return Err(
                Error::input(format!("{path} is a link that leads out of the repository"))
                    .remedy("replace it with a copy"),
            );
        }
        files::read_text(&full)
    }

    fn add(&mut self, path: &str, action: Verb, content: &str) {
        self.files.push(File {
            path: path.to_owned(),
            action,
            content: content.to_owned(),
        });
    }

    /// A file that is the user's from the moment it exists.
    fn seed(&mut self, path: &str, content: &str) -> Result<()> {
        let action = match self.existing(path)? {
            Some(_) => Verb::Unchanged,
            None => Verb::Create,
        };
        self.add(path, action, content);
        Ok(())
    }

    /// A file that we keep up to date until the user edits it.
    fn generate(&mut self, path: &str, content: &str) -> Result<()> {
        let action = match self.existing(path)? {
            None => Verb::Create,
            Some(old) if old == content => Verb::Unchanged,
            Some(old) if self.ledger.get(path) == Some(&text::digest([&old])) => Verb::Update,
            Some(_) => Verb::Keep,
        };
        if action != Verb::Keep {
            self.ledger.insert(path.to_owned(), text::digest([content]));
        }
        self.add(path, action, content);
        Ok(())
    }

    /// A file of which only a part is ours.
    fn edit(&mut self, path: &str, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let old = self.existing(path)?;
        let new = change(old.as_deref().unwrap_or_default())?;
        let action = match old {
            None => Verb::Create,
            Some(old) if old == new => Verb::Unchanged,
            Some(_) => Verb::Update,
        };
        self.add(path, action, &new);
        Ok(())
    }
}
