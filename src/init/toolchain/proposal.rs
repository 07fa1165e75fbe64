//! What the templates of `reconcile.yaml` and `worktree.yaml` are filled with.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Result;
use crate::{manifests, text};

/// The gates and the set-up that `init` suggests for a project.
#[derive(Default, Serialize)]
pub struct Proposal {
    pub gates: Vec<Gate>,
    pub services: Vec<Service>,
    pub post_create: Vec<String>,
    pub copy: Vec<&'static str>,
    /// What could not be read or proposed.
    pub notes: Vec<String>,
    /// Whether the project has had no configuration so far. Only then may a policy be stricter than its default.
    pub is_new: bool,
    /// The tests that fail on the base may go on failing.
    pub tolerates: bool,
}

#[derive(Default, Serialize)]
pub struct Gate {
    name: String,
    pub run: String,
    /// What that comes to, if it calls a script of `package.json`.
    pub script: String,
    pub env: BTreeMap<String, String>,
    pub needs: Vec<String>,
    /// What its `inputs` leave out.
    pub left_out: Vec<String>,
    pub services: Vec<String>,
}

/// A built-in service, which is named for its kind.
#[derive(Serialize)]
pub struct Service {
    pub uses: String,
    pub env: BTreeMap<String, String>,
}

impl Gate {
    pub fn runs_tests(&self) -> bool {
        ["test", "spec", "e2e"]
            .iter()
            .any(|word| self.name.contains(word))
    }
}

impl Proposal {
    pub fn new(tolerates: bool) -> Self {
        Self {
            tolerates,
            ..Self::default()
        }
    }

    /// Takes in what is proposed for the project in `folder`.
    pub fn add_in(&mut self, folder: &str, own: Self) {
        let go_there = format!("cd {}", text::quoted(folder));
        let in_folder = |run: &String| match run.contains([';', '|']) {
            true => format!("{go_there} && {{ {run}; }}"),
            false => format!("{go_there} && {run}"),
        };
        self.post_create
            .extend(own.post_create.iter().map(in_folder));
        let named =
            |name: &String| format!("{folder}-{name}").replace(|c: char| !c.is_alphanumeric(), "-");
        for gate in own.gates {
            if let Some(added) = self.gate(&named(&gate.name), &in_folder(&gate.run)) {
                added.needs = gate.needs.iter().map(named).collect();
                added.left_out = gate
                    .left_out
                    .iter()
                    .map(|glob| glob.replacen('!', &format!("!{folder}/"), 1))
                    .collect();
                (added.env, added.script) = (gate.env, gate.script);
            }
        }
        self.notes.extend(own.notes);
    }

    /// The text of each file of configuration, by its path.
    pub fn files(&self) -> Result<BTreeMap<String, String>> {
        let file = |name| {
            Ok((
                format!(".trellis/{name}"),
                manifests::render(&format!("init/{name}"), self)?,
            ))
        };
        ["reconcile.yaml", "worktree.yaml"]
            .map(file)
            .into_iter()
            .collect()
    }

    /// Adds a gate, unless one has that name or that command.
    pub fn gate(&mut self, name: &str, run: &str) -> Option<&mut Gate> {
        let name = name.replace(|c: char| !c.is_alphanumeric(), "-");
        if self
            .gates
            .iter()
            .any(|gate| gate.name == name || gate.run == run)
        {
            return None;
        }
        Some(self.gates.push_mut(Gate {
            name,
            run: run.to_owned(),
            ..Gate::default()
        }))
    }
}

/// A command line in which each of `words` stays one word.
pub fn command(words: &[impl AsRef<str>]) -> String {
    Vec::from_iter(words.iter().map(|word| text::quoted(word.as_ref()))).join(" ")
}

/// `flag` before each of `values`, to be added to a command.
pub fn flags<'a>(flag: &str, values: impl IntoIterator<Item = &'a String>) -> String {
    values
        .into_iter()
        .map(|value| format!(" {flag} {}", text::quoted(value)))
        .collect()
}
