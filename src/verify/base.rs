//! What `--base` names. A change is held to the gates and the rules of its base, so that it cannot lower its own bar.

use super::guest;
use crate::change::BranchPoint;
use crate::config::{Config, Gate, Layers, PROJECT_FILES};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Git;
use crate::project::Task;

/// The revision that the change is held against, and the configuration that it has.
pub struct Base {
    /// Where the change forked from it.
    pub point: BranchPoint,
    pub config: Config,
    /// It has no configuration of ours, so its gates are guessed. These sentences say what was not read for that.
    pub unread: Option<Vec<String>>,
}

/// Whether git tracks one of our files of configuration, or a link in place of their folder.
fn tracks_configuration(git: &Git) -> Result<bool> {
    let listing = git
        .run(&[
            "ls-files",
            "-z",
            "--",
            &format!(":(icase,literal){}.trellis", git.prefix),
        ])?
        .to_lowercase();
    Ok(listing.split('\0').any(|path| {
        path.ends_with(".trellis") || PROJECT_FILES.iter().any(|file| path.ends_with(file))
    }))
}

impl Base {
    /// `own` is the configuration that the checkout has.
    pub fn read(git: &Git, name: &str, task: Option<&Task>, own: &Config) -> Result<Self> {
        let commit = git.history().commit_of(name)?.ok_or_else(|| {
            Error::input(format!("--base: `{name}` is no commit here"))
                .remedy("fetch it first; a shallow checkout has only its own branch")
        })?;
        let tree = git.trees().of(&commit)?;
        let read = |path: &str| {
            let Some(bytes) = git
                .trees()
                .bytes_at(&tree, &format!("{}{path}", git.prefix))?
            else {
                return Ok(None);
            };
            let shown = format!("{name}:{path}");
            let text = files::decode(&bytes, &shown)?;
            Ok(Some((shown, text)))
        };
        let of_task = task
            .map(|task| read(&format!("{}/reconcile.yaml", task.path)))
            .transpose()?
            .flatten();
        let mut config = Layers::read(read)?.resolve_text(of_task)?;
        let mut unread = None;
        let is_configured = PROJECT_FILES
            .iter()
            .any(|path| matches!(read(path), Ok(Some(_))));
        if !is_configured && !own.gates.is_empty() && !tracks_configuration(git)? {
            // No commit has brought it here, so it is the user's.
            config = own.clone();
        } else if !is_configured {
            let guess = guest::guess(git, &commit, true)?;
            unread = Some(guess.unread);
            if !guess.config.gates.is_empty() {
                config = guess.config;
            }
        }
        let fork = match git.history().head()? {
            Some(head) => git.history().merge_base(&commit, &head)?,
            None => None,
        };
        // A shallow checkout may hold no common ancestor.
        Ok(Self {
            point: BranchPoint::at(git, fork.unwrap_or(commit))?,
            config,
            unread,
        })
    }

    /// Adds the gates that the change has removed or altered, and takes what is protected or demanded from the base alone.
    pub fn add_to(&self, config: &mut Config) {
        if config.gates.is_empty() && self.unread.is_some() {
            *config = self.config.clone();
            return;
        }
        let kept = |gate: &Gate| {
            config
                .gates
                .iter()
                .find(|own| own.definition() == gate.definition())
                .map(|own| own.name.clone())
        };
        let rename = |name: &String| {
            let gate = self.config.gates.iter().find(|gate| gate.name == *name);
            gate.and_then(kept)
                .unwrap_or_else(|| format!("{name} (base)"))
        };
        let lost = self.config.gates.iter().filter(|gate| kept(gate).is_none());
        let mut lost: Vec<Gate> = lost
            .map(|gate| Gate {
                name: rename(&gate.name),
                needs: gate.needs.iter().map(rename).collect(),
                ..gate.clone()
            })
            .collect();
        // One after another, since two versions of one gate would write the same files.
        let mut earlier: Vec<String> = config.gates.iter().map(|gate| gate.name.clone()).collect();
        for gate in &mut lost {
            while earlier.contains(&gate.name) {
                gate.name.push('+');
            }
            gate.after.clone_from(&earlier);
            earlier.push(gate.name.clone());
        }
        config.gates.extend(lost);
        config.demand_as(&self.config);
    }
}
