//! `verify` in a repository that has no configuration of ours. It takes what `init` would propose for the base, so that a
//! change cannot choose its own gates, and keeps all that it stores in git's own folder.
//!
//! Nobody has looked at these gates, and one may need what this machine lacks. So only what the change breaks counts.

use crate::change::syntax::Language;
use crate::change::{BranchPoint, is_linter};
use crate::config::{Config, Gate, Layers, ProofLevel};
use crate::error::{Doing, Result};
use crate::git::{CommitId, Git};
use crate::init;
use crate::lab::{GateResult, Lab, Order, Report};
use crate::project::Project;
use crate::proof::{Evidence, HunkRole, HunkRow};
use crate::text;

pub struct Guess {
    pub config: Config,
    /// A sentence for each thing that could not be read.
    pub unread: Vec<String>,
}

/// The configuration that `init` would write for `commit`. If that `is_base`, the tests that fail there may go on
/// failing. The user is told of the gates.
pub fn guess(git: &Git, commit: &CommitId, is_base: bool) -> Result<Guess> {
    let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
    let path = folder
        .path()
        .canonicalize()
        .doing("open", folder.path())?
        .join("base");
    let checkout = git.worktrees().add(&path, commit, true);
    let proposed =
        checkout.and_then(|checkout| init::propose(&Project::at(&checkout.dir()), is_base));
    git.worktrees().remove(&path)?;
    let proposed = proposed?;
    let files = proposed.files()?;
    let layers = Layers::read(|name| {
        Ok(files
            .get(name)
            .map(|text| (format!("the proposed {name}"), text.clone())))
    })?;
    let (config, control) = (layers.resolve_text(None)?, git.control());
    if !config.gates.is_empty() {
        control.note(format!("no gates are configured, so these come from the files of {}; `trellis init` writes them down", commit.short()));
    }
    for gate in &config.gates {
        control.note(format!(
            "  {}: {}",
            gate.name,
            text::one_line(&gate.run, 200)
        ));
    }
    Ok(Guess {
        config,
        unread: proposed.notes,
    })
}

/// Whether a gate that was left out may be the only one that would have run the changed code.
pub fn may_be_unseen(proposed: &[Gate], kept: &[Gate], evidence: &Evidence) -> bool {
    let is_lost = |gate: &Gate| {
        !is_linter(gate)
            && !gate.name.contains("lint")
            && kept.iter().all(|other| other.name != gate.name)
    };
    let is_code =
        |hunk: &HunkRow| hunk.role != HunkRole::Inert && Language::of(&hunk.file).is_some();
    proposed.iter().any(is_lost)
        && evidence.proof == ProofLevel::Unexercised
        && evidence.hunks.iter().any(is_code)
}

/// Takes the gates out of `config` and of their `results` that get nowhere with or without the change, as long as
/// another runs tests. Returns a sentence for each.
pub fn leave_out_unfit(
    lab: &Lab,
    point: &BranchPoint,
    config: &mut Config,
    results: &mut Report,
) -> Result<Vec<String>> {
    let passes_tests = |result: &GateResult| result.tests.is_some_and(|tests| tests.passed > 0);
    let gets_nowhere = |result: &GateResult| !result.passed() && !passes_tests(result);
    if !results.0.iter().any(gets_nowhere) || results.setup_failure().is_some() {
        return Ok(Vec::new());
    }
    let mut baseline = lab.run(&Order::baseline(config, point, false))?;
    let is_unfit = |before: &&GateResult| {
        gets_nowhere(before) && results.of(&before.name).is_some_and(gets_nowhere)
    };
    let unfit = Vec::from_iter(baseline.0.iter().filter(is_unfit).cloned());
    if unfit.is_empty() || !baseline.0.iter().any(passes_tests) {
        return Ok(Vec::new());
    }
    let stays = |name: &String| unfit.iter().all(|result| result.name != *name);
    config.gates.retain(|gate| stays(&gate.name));
    for gate in &mut config.gates {
        gate.after.retain(stays);
    }
    for report in [results, &mut baseline] {
        report.0.retain(|result| stays(&result.name));
    }
    lab.keep(&Order::baseline(config, point, false), baseline)?;
    let sentence = |result: &GateResult| {
        let last = result
            .output
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .unwrap_or_default();
        format!(
            "gate {} is left out, since it fails on the base too ({}: {})",
            result.name,
            result.ending,
            text::one_line(last, 120)
        )
    };
    Ok(unfit.iter().map(sentence).collect())
}
