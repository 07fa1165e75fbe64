//! Services, with shell scripts for servers. `tests/real` has the databases.

use serde_json::json;

use crate::suite::*;
use crate::support::*;

/// `app` is ready once it has copied what `db` has written.
const SERVICES: &str = "services:
  app: {run: sh app.sh, ready: 'test -s $DATA/seen', needs: [db], env: {SEEN: '${DATA}/seen', BOTH: '$DB_PORT $PORT $5 `x`'}}
  db: {run: 'sleep 0.1; echo $PORT >$DATA/port; exec sleep 600', ready: 'test -s $DB/port', env: {DB: $DATA, DB_PORT: $PORT}}
  idle: {run: 'false'}
";
const APP: &str = "echo $$ >>$OUT/pids; cp $DB/port $DATA/seen; exec sleep 600\n";

fn served(gate: &str, arms: &str) -> Repo {
    let config = format!(
        "{SERVICES}quick: true\nlimits: {{iterations: 2, debug: 0}}\ngates: [{{name: test, services: [app], run: {}}}]",
        json!(gate)
    );
    let repo = Repo::new(&config, arms);
    repo.write("app.sh", APP);
    repo.commit();
    repo
}

fn are_all_gone(repo: &Repo) -> bool {
    let pids = repo.noted("pids");
    !pids.is_empty()
        && pids.split(' ').all(|pid| {
            repo.try_sh(&format!("ps -o stat= -p {pid} | grep -v Z"))
                .code
                != 0
        })
}

#[test]
fn each_run_and_each_agent_has_its_own_in_order_and_they_end_with_it() {
    let repo = served(
        "echo $SEEN >>$OUT/folders; [ $(cat $SEEN) = $DB_PORT ] && echo \"$BOTH\" | grep -E '^[0-9]+ [0-9]+ \\$5 `x`$' && [ -z \"$PORT\" ]",
        "implement) cp $SEEN value; echo $SEEN >>$OUT/folders;;",
    );
    repo.reconcile().exits(0);
    has(&repo.prompt("implement"), "- app: BOTH, SEEN");
    let noted = repo.noted("folders");
    let folders = std::collections::BTreeSet::from_iter(noted.split(' '));
    assert!(
        folders.len() >= 3 && folders.len() == noted.split(' ').count(),
        "{noted}"
    );
    assert!(
        folders
            .iter()
            .all(|file| !std::path::Path::new(file).exists())
    );
    assert!(are_all_gone(&repo));
}

#[test]
fn they_end_when_the_controller_is_killed() {
    let repo = served("echo $DB >$OUT/running; sleep 600", "");
    let mut verify = repo.spawn("verify");
    repo.wait_for("running");
    verify.signal("KILL");
    verify.wait();
    eventually("their end", || {
        are_all_gone(&repo) && !std::path::Path::new(&repo.noted("running")).exists()
    });
}

#[test]
fn gates_with_services_do_not_take_turns() {
    let repo = served(
        "[ ! -e mine ] || { touch $OUT/$(cat mine); until [ -e $OUT/a ] && [ -e $OUT/b ]; do sleep 0.1; done; }",
        "implement) echo $TRELLIS_TASK >mine;;",
    );
    let mut runs = ["a", "b"].map(|task| {
        repo.add_task(task, json!({"title": task}));
        repo.spawn(&format!("reconcile {task}"))
    });
    assert_eq!(runs.each_mut().map(Background::wait), [0, 0]);
}

#[test]
fn one_that_fails_on_the_base_blocks_before_any_agent_unless_the_task_is_to_mend_that() {
    for (app, words) in [
        (
            "echo NO-TABLE; exit 3",
            "service `app` did not start: exit 3",
        ),
        ("echo NO-TABLE; no-such-server", "cannot start"),
    ] {
        let repo = served("true", &format!("implement) printf '%s' '{APP}' >app.sh;;"));
        repo.write("app.sh", app);
        repo.commit();
        let ran = repo.reconcile().says(words).says("NO-TABLE");
        assert_eq!((ran.code == 0, repo.calls().as_str()), (false, ""));
        repo.run("doctor --run").says("NO-TABLE");
        repo.write_task("reconcile.yaml", "baseline: report");
        repo.reconcile();
        has(&repo.calls(), "implement");
    }
}

#[test]
fn an_agent_that_breaks_one_gets_its_log_and_runs_without_it() {
    let repo = served(
        "true",
        "implement) echo 'echo MY-TYPO; exit 1' >app.sh; touch new;; check) git show HEAD:app.sh >app.sh;;",
    );
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "[service app] MY-TYPO");
}

#[test]
fn no_pass_outlasts_a_services_script_and_one_that_has_failed_is_never_ready() {
    let repo = Repo::new(
        "services: {app: {run: sh app.sh, ready: sleep 0.5, env: {PATH: '/x:$PATH'}}}\ngates: [{run: 'true', inputs: [value], services: [app]}]",
        "",
    );
    repo.write("value", "");
    repo.write("app.sh", "exec sleep 600");
    repo.run("verify").exits(0);
    repo.write("app.sh", "exit 1");
    repo.run("verify").exits(1).says("did not start: exit 1");
}

#[test]
fn a_mistake_names_its_line_and_remedy() {
    for (config, words) in [
        (
            "gates: [{run: x, services: [bd]}]\nservices: {db: {uses: redis}}",
            "there is no service `bd`",
        ),
        ("services: {db: {uses: oracle}}", "postgres"),
        (
            "services: {db: {uses: redis, run: x}}",
            "either `uses` or `run`",
        ),
        ("services: {a: {run: x, needs: [a]}}", "cycle"),
        ("services: {'a] b': {run: x}}", "cannot be a service's name"),
        (
            "services: {db: {uses: postgres, env: {POSTGRES_DB: 'a?b'}}}",
            "cannot have this value",
        ),
        ("preview: app", "there is no service `app`"),
    ] {
        Repo::new(config, "")
            .run("verify")
            .exits(2)
            .says("reconcile.yaml:")
            .says(words);
    }
    let repo = served("true", "");
    repo.write_task("reconcile.yaml", "services: {db: {run: 'true'}}");
    repo.reconcile().exits(2).says("already defined");
}

#[test]
fn preview_serves_the_tasks_code_and_leaves_its_worktree_alone() {
    let repo = Repo::new(
        &format!(
            "{GATE}quick: true\npreview: app\nservices: {{app: {{run: 'touch litter; echo $PORT $(cat value) >$OUT/served'}}}}"
        ),
        "implement) echo good >value;;",
    );
    repo.run("preview greet").exits(2).says("no code");
    repo.reconcile().exits(0);
    let (mut preview, address) = repo.serve("preview greet");
    assert_eq!(
        format!("{} good", address.rsplit(':').next().unwrap()),
        repo.noted("served")
    );
    preview.signal("INT");
    assert_eq!(preview.wait(), 0);
    lacks(&repo.in_worktree("ls"), "litter");
}

#[test]
fn init_proposes_them_from_ci_or_else_from_compose() {
    let workflow = "on: push\njobs:\n  test:\n    services:
      db: {image: 'postgres:16', env: {POSTGRES_DB: shop, POSTGRES_USER: ann, POSTGRES_PASSWORD: '${{ secrets.X }}'}}
      search: {image: 'elasticsearch:8'}
    steps: [{run: npm test, env: {DB_URL: 'postgresql+psycopg://ann@localhost:5432/shop', DB_NAME: shop, DATABASE__HOSTNAME: localhost, SITE: 'http://localhost:80/'}}]";
    let pipeline = "test: {script: npm test, services: ['mysql:8'], variables: {MYSQL_DATABASE: shop, DB_HOST: mysql}}";
    let compose = "services:\n  cache: {image: 'docker.io/library/redis:7'}\n  web: {build: ., environment: ['QUEUE=redis://cache/1']}";
    for (file, text, wanted) in [
        (
            ".github/workflows/ci.yml",
            workflow,
            &[
                "[postgres]",
                r#""POSTGRES_USER": "ann""#,
                r#""DB_NAME": "shop""#,
                r#""DATABASE__PORT": "$PORT""#,
                "psycopg://ann@127.0.0.1:$PORT/shop",
            ][..],
        ),
        (
            ".gitlab-ci.yml",
            pipeline,
            &[
                "[mariadb]",
                r#""MYSQL_DATABASE": "shop""#,
                r#""DB_HOST": "127.0.0.1""#,
            ],
        ),
        (
            "compose.yaml",
            compose,
            &["[redis]", r#""QUEUE": "redis://127.0.0.1:$PORT/1""#],
        ),
    ] {
        let repo = Repo::bare();
        repo.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
        repo.write(file, text);
        let said = repo.run("init").exits(0).all();
        assert_eq!(
            said.contains("No service is built in for elasticsearch:8"),
            text == workflow
        );
        let config = repo.read(".trellis/reconcile.yaml");
        wanted.iter().for_each(|part| has(&config, part));
        ["SITE", "secrets"]
            .iter()
            .for_each(|part| lacks(&config, part));
        repo.run("validate").exits(0);
    }
}

#[test]
fn attachments_are_paired_and_only_plain_ones_from_the_workspace_are_kept() {
    let mut repo = with_criteria(
        "quick: true",
        &format!("implement) {MENDS}; echo 'COVERS 1: triples';;"),
    );
    repo.set_env("A_TOKEN", "hunter2hunter2");
    repo.write("../secret.txt", "theirs");
    let attach = r#"printf 'GIF89a\0%s' "$(cksum <lib.sh)" >out/look.gif; echo "<svg>$A_TOKEN" >out/page.svg; printf '\0' >out/blob; ln -sf $OUT/secret.txt out/link
        marks=$(printf '[[ATTACHMENT|%s]]' out/look.gif out/page.svg out/blob out/link $OUT/secret.txt out/none)
        echo "<testcase name='triples'><system-out>$marks</system-out></testcase>" >out/more.xml"#;
    repo.write(
        "run.sh",
        format!(
            "(\n{}\n); code=$?\n{attach}\nexit $code",
            repo.read("run.sh")
        )
        .replace(
            "name='triples'>",
            "name='triples'>'$(grep -q '\\* 3' lib.sh || echo '<failure/>')'",
        ),
    );
    repo.commit();
    let forge = crate::support::forge::MockForge::start(
        &mut repo,
        "github",
        &format!("{SUITE}quick: true"),
    );
    repo.reconcile().exits(0);
    let pictures = repo.status()["criteria"][0]["pictures"].take();
    let [image, text] = &pictures.as_array().unwrap()[..] else {
        panic!("{pictures}")
    };
    assert!(image["before"].is_string() && image["before"] != image["after"]);
    let file = text["after"].as_str().unwrap();
    assert_eq!(
        (file.ends_with(".txt"), repo.read(file).trim()),
        (true, "<svg>[redacted]")
    );
    has(&forge.body(), image["after"].as_str().unwrap());
    has(&forge.body(), "lie in the checkout where the task ran");
}
