//! What must hold on every forge. The models run these, and so does a real Gitea, which keeps the models honest.

use super::forge::{MockForge, Run};
use super::*;

/// What people do on a forge. The token that `trellis` has is the owner's.
pub trait Site {
    fn require_review(&self);
    fn approve(&self, commit: &str);
    fn end_check(&self, commit: &str, conclusion: &'static str);
}

impl Site for MockForge {
    fn require_review(&self) {
        self.world(|world| world.needs_review = true);
    }

    fn approve(&self, commit: &str) {
        self.world(|world| world.approved = Some(commit.to_owned()));
    }

    fn end_check(&self, commit: &str, conclusion: &'static str) {
        self.world(|world| world.runs.push(Run::new(commit, conclusion)));
    }
}

type Start<'a, S> = &'a dyn Fn(&mut Repo, &str) -> S;

fn delivered<S>(start: Start<S>, method: &str) -> (Repo, S) {
    let mut repo = Repo::new("", &format!("{WORKS} check) echo more >>value;;"));
    let site = start(
        &mut repo,
        &format!("{GATE}quick: true\nland: {{method: {method}, wait_for_checks: 0s}}"),
    );
    repo.reconcile().exits(0);
    repo.calls();
    (repo, site)
}

fn head(repo: &Repo) -> String {
    repo.git(&format!("rev-parse {BRANCH}"))
}

fn on_main(repo: &Repo) -> String {
    repo.git("fetch -q && git show origin/main:value")
}

pub fn an_owners_token_skips_no_required_review<S: Site>(start: Start<S>) {
    let (repo, site) = delivered(start, "merge");
    site.require_review();
    repo.run("land greet").exits(3).says("will not merge it");
    assert_eq!(on_main(&repo), "bad");
    site.approve(&head(&repo));
    repo.run("land greet").exits(0);
    assert_eq!(on_main(&repo), "good");
}

pub fn a_red_check_gets_a_round_and_only_a_green_one_lands<S: Site>(start: Start<S>) {
    let (repo, site) = delivered(start, "merge");
    site.end_check(&head(&repo), "failure");
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check");
    site.end_check(&head(&repo), "success");
    repo.run("land greet").exits(0);
    assert_eq!(on_main(&repo), "good\nmore");
}

pub fn after_a_squash_another_clone_sees_that_the_task_is_merged<S: Site>(start: Start<S>) {
    let (repo, _site) = delivered(start, "squash");
    repo.run("land greet").exits(0);
    repo.sh(&format!(
        "git push -q origin :{BRANCH}; git clone -q $(git remote get-url origin) ../other"
    ));
    repo.run("-C ../other reconcile greet")
        .exits(0)
        .says("Merged");
    assert_eq!(repo.calls(), "");
}
