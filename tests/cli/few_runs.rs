//! What must not make the suite or the set-up run again.

use crate::suite::*;
use crate::support::*;

#[test]
fn an_edit_to_a_spec_spares_only_a_gate_whose_inputs_leave_it_out() {
    let gates = "gates: [{run: 'echo test >>$OUT/gates; grep good value'}, {run: 'echo code >>$OUT/gates', inputs: [value]}]";
    let repo = Repo::new(
        &format!("{gates}\nbaseline: off"),
        &format!("{WORKS} finish) echo more >>.trellis/spec/style.md;;"),
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.take("gates"), "test code test");
    assert_eq!(repo.delivered(), ".trellis/spec/style.md value");
}

#[test]
fn a_tree_that_has_passed_on_a_fresh_checkout_lands_with_no_run() {
    let repo = Repo::new(&format!("{GATE}clean_verify: true"), WORKS);
    repo.reconcile().exits(0);
    repo.take("gates");
    repo.run("land greet").exits(0);
    assert_eq!(repo.take("gates"), "");
}

#[test]
fn only_the_set_up_that_may_build_the_code_is_repeated_and_each_run_has_its_name() {
    let commands = "post_create: ['mkdir -p data', 'mkdir -p node_modules; touch node_modules/a; echo $PWD >>$OUT/installs']";
    let repo = changed_by(commands, MENDS);
    repo.write(".gitignore", "out\nnode_modules\ndata\n");
    repo.commit();
    repo.reconcile().exits(0).never_says("failed, exit 1");
    repo.run("logs greet")
        .says("set-up is repeated, since it has to make data anew")
        .says("gate test [on the base]: passed")
        .says("gate test [on the old code]: failed, exit 1")
        .says("gate test [with the old tests]: passed");
    assert_eq!(repo.noted("installs").matches("_scratch").count(), 1);
}

#[test]
fn a_log_that_the_gates_write_asks_for_no_fresh_checkout() {
    for (file, is_edit) in [("test.log", false), ("test.db", true), ("built.js", true)] {
        let repo = Repo::new(
            &format!("verify: ['echo x >>{file}; grep good value']"),
            &format!("{WORKS} check) echo y >>{file};; finish) echo more >>value;;"),
        );
        repo.write(".gitignore", file);
        repo.commit();
        assert_eq!(
            repo.reconcile()
                .exits(0)
                .all()
                .contains("fresh checkout, since"),
            is_edit,
            "{file}"
        );
    }
}
