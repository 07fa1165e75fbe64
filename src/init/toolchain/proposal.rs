//! What the templates of `reconcile.yaml` and `worktree.yaml` are filled with.

use serde::Serialize;

use crate::text;

#[derive(Default, Serialize)]
pub struct Proposal {
    pub gates: Vec<Gate>,
    pub post_create: Vec<String>,
    pub copy: Vec<&'static str>,
    /// Whether the project has had no configuration so far. Only then may a policy be stricter than its default.
    pub is_new: bool,
}

#[derive(Serialize)]
pub struct Gate {
    name: String,
    pub run: String,
    /// It would wait for changes unless `CI` is set.
    watches: bool,
}

impl Proposal {
    /// Adds a gate, unless one has that name or that command.
    pub fn gate(&mut self, name: &str, run: &str) {
        self.watching_gate(name, run, false);
    }

    /// Proposes a gate for a command that may need `CI` in order to end.
    pub fn watching_gate(&mut self, name: &str, run: &str, watches: bool) {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        if !self
            .gates
            .iter()
            .any(|gate| gate.name == name || gate.run == run)
        {
            let run = run.to_owned();
            self.gates.push(Gate { name, run, watches });
        }
    }
}

/// A command line in which each of `words` stays one word.
pub fn command(words: &[impl AsRef<str>]) -> String {
    let quoted: Vec<String> = words
        .iter()
        .map(|word| text::quoted(word.as_ref()))
        .collect();
    quoted.join(" ")
}
