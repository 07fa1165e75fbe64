//! Each platform's files, laid out as `manifests/init/platforms.json` says, from one set of sources.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Plan, Verb, settings};
use crate::error::{Error, Result};
use crate::{files, manifests};

/// The original's OpenCode plugins, which would inject a second time.
const OLD_PLUGINS: [&str; 3] = [
    "session-start.js",
    "inject-subagent-context.js",
    "inject-workflow-state.js",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Platform {
    /// Any of these shows that the project uses it.
    folders: Vec<String>,
    commands: Layout,
    subagents: Option<Layout>,
    rules: Option<Layout>,
    plugin: Option<String>,
    /// By file, the JSON to merge into it.
    #[serde(default)]
    hooks: IndexMap<String, Value>,
    note: Option<String>,
}

#[derive(Deserialize)]
struct Layout {
    /// With `NAME` for the source's name.
    path: String,
    /// A template in `manifests/init/formats`.
    format: String,
    /// How a command's text refers to what the user typed after it.
    #[serde(default)]
    arguments: String,
}

impl Plan<'_> {
    /// Returns whether there is any.
    pub(super) fn platforms(&mut self, named: &[&str], default: Option<&str>) -> Result<bool> {
        let all: IndexMap<String, Platform> =
            serde_json::from_str(manifests::text("init/platforms.json")?)
                .map_err(Error::environment)?;
        let is_there = |folder: &String| self.project.root.join(folder).is_dir();
        let mut chosen = Vec::new();
        for (name, platform) in &all {
            let is_used = named.is_empty() && platform.folders.iter().any(is_there);
            if is_used || named.contains(&name.as_str()) {
                chosen.push(platform);
            }
        }
        if chosen.is_empty() {
            chosen.extend(default.and_then(|name| all.get(name)));
        }
        if chosen.is_empty() && default.is_none() {
            self.notes.push("No agent CLI was found, so nothing is written for one. Install one and run this again, or name one, as in `trellis init --claude`.".to_owned());
        }
        for platform in &chosen {
            self.platform(platform)?;
        }
        Ok(!chosen.is_empty())
    }

    fn platform(&mut self, platform: &Platform) -> Result<()> {
        for (name, source) in manifests::folder("init/commands") {
            self.lay_out(&platform.commands, &name, source)?;
        }
        if let Some(layout) = &platform.subagents {
            for (name, source) in manifests::folder("init/subagents") {
                self.lay_out(layout, &name, source)?;
            }
        }
        if let Some(layout) = &platform.rules {
            let rules = manifests::text("init/rules.md")?;
            let source = format!("How work is organised in this project\n{rules}");
            self.lay_out(layout, "trellis", &source)?;
        }
        if let Some(path) = &platform.plugin {
            self.generate(path, manifests::text("init/plugin.js")?)?;
        }
        for (path, ours) in &platform.hooks {
            self.edit(path, |old| settings::merge(path, old, ours))?;
        }
        self.retire_the_originals_hooks(platform)?;
        self.notes.extend(platform.note.clone());
        Ok(())
    }

    /// A source's first line is its description, and the rest its text.
    fn lay_out(&mut self, layout: &Layout, file: &str, source: &str) -> Result<()> {
        let name = file.trim_end_matches(".md");
        let (description, body) = source.split_once('\n').unwrap_or_default();
        let arguments = if layout.arguments.is_empty() {
            "what the user wrote with this request"
        } else {
            &layout.arguments
        };
        let body = manifests::render_text(file, body, &json!({"arguments": arguments}))?;
        let values = json!({"name": name, "description": description, "body": body.trim()});
        let content = manifests::render(&format!("init/formats/{}", layout.format), &values)?;
        self.generate(&layout.path.replace("NAME", name), &content)
    }

    /// Its scripts stay, since its commands may still call them; only what would run them as hooks goes.
    fn retire_the_originals_hooks(&mut self, platform: &Platform) -> Result<()> {
        let folders = platform.folders.iter().flat_map(|folder| {
            ["plugin", "plugins", "agents", "hooks"]
                .map(|sub| self.project.root.join(folder).join(sub))
        });
        let paths: Vec<String> = folders
            .flat_map(|folder| files::list(&folder))
            .filter(|path| path.is_file())
            .map(|path| self.project.show(&path))
            .filter(|path| !platform.hooks.contains_key(path))
            .collect();
        for path in &paths {
            if OLD_PLUGINS.contains(&files::name(path.as_ref()).as_str()) {
                let content = self.existing(path)?.unwrap_or_default();
                self.add(&format!("{path}.disabled"), Verb::Create, &content);
                self.add(path, Verb::Remove, "");
            } else if path.ends_with(".json")
                && self
                    .existing(path)?
                    .is_some_and(|text| settings::runs_old_hook(&text))
            {
                self.edit(path, |old| settings::merge(path, old, &json!({})))?;
            }
        }
        Ok(())
    }
}
