//! What is known of a change beyond its gates' verdicts: its tests, and the results of the extra runs.

use std::collections::BTreeSet;

use crate::config::Config;
use crate::error::Result;
use crate::gate::{Comparison, GateStatus, Store, Variant, protect};
use crate::git::Git;
use crate::reconcile::decide::Evidence;
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::{Approvals, BranchPoint};
use crate::reconcile::store::version_1;

pub struct Examiner<'a> {
    pub git: &'a Git,
    pub config: &'a Config,
    pub store: Store<'a>,
    pub approvals: &'a Approvals,
    pub point: &'a BranchPoint,
    pub is_in_place: bool,
}

impl<'a> Examiner<'a> {
    pub fn evidence(&self, workspace: &'a ObservedWorkspace) -> Evidence<'a> {
        Evidence {
            config: self.config,
            workspace,
            approvals: self.approvals,
            point: self.point,
            is_in_place: self.is_in_place,
        }
    }

    /// Adds to `seen`, which already has the results of the workspace, the baseline and a fresh checkout.
    pub fn examine(&self, seen: &mut ObservedWorkspace) -> Result<()> {
        if !seen.gates.is_complete() || seen.gates.0.is_empty() {
            return Ok(());
        }
        let baseline = seen.baseline.clone().unwrap_or_default();
        seen.gates.compare_with(&baseline);
        if let Some(fresh) = &mut seen.fresh {
            fresh.compare_with(&baseline);
        }
        if !self.evidence(seen).accepts(&seen.gates) {
            return Ok(());
        }
        self.sort_changes(seen)?;
        for variant in [
            Variant::Replay,
            Variant::OldCode,
            Variant::Probe,
            Variant::Control,
        ] {
            let Some(run) = self.evidence(seen).extra_run(variant) else {
                continue;
            };
            let known = run.known(self.store);
            let Some(mut report) = known.or_else(|| version_1::replay(self.store, &run)) else {
                continue;
            };
            if variant == Variant::OldCode {
                report.compare_to_later(&seen.gates);
            } else {
                report.compare_with(&baseline);
            }
            seen.extra.insert(variant, report);
        }
        Ok(())
    }

    fn sort_changes(&self, seen: &mut ObservedWorkspace) -> Result<()> {
        let Self { git, config, .. } = *self;
        let point = &self.point.tree;
        seen.roles = protect::roles(git, config, point, &seen.tree)?;
        seen.suppressions = git.once_for("suppressions", [point, &seen.tree], || {
            protect::new_suppressions(git, point, &seen.tree)
        })?;
        let changes = git.changes(point, &seen.tree)?;
        let new_tests: BTreeSet<&String> = seen.roles.new_tests.iter().collect();
        let is_released = |path: &str| {
            let inside = path.strip_prefix(&git.prefix).unwrap_or(path);
            config.unprotect.matches(inside) || !config.protect_defaults
        };
        seen.new_tests = changes
            .iter()
            .filter(|change| new_tests.contains(&change.path))
            .cloned()
            .collect();
        let passed = seen.gates.with(GateStatus::Passed);
        let lost: Vec<&String> = passed
            .filter_map(|result| result.compared.as_ref())
            .flat_map(Comparison::lost)
            .collect();
        if lost.is_empty() {
            return Ok(());
        }
        for change in changes.iter().filter(|change| change.kind != 'A') {
            let is_approved = self.approvals.files.get(&change.path) == Some(&change.id);
            if is_approved || is_released(&change.path) {
                let text = git.text_at(point, &change.path)?;
                let path = change
                    .path
                    .strip_prefix(&git.prefix)
                    .unwrap_or(&change.path);
                let within = lost.iter().filter(|id| is_test_of(id, path, &text));
                seen.released_tests.extend(within.map(|id| (*id).clone()));
            }
        }
        Ok(())
    }
}

/// Whether the test `id` comes from the file at `path`, which holds `text`. Not every runner's ids name the file.
fn is_test_of(id: &str, path: &str, text: &str) -> bool {
    let without_parameters = id.split('[').next().unwrap_or(id);
    let name = without_parameters.rsplit([':', '>', '.', '#']).next();
    let name = name.unwrap_or_default().trim();
    id.contains(path) || (name.len() > 2 && text.contains(name))
}
