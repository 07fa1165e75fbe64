//! A real Gitea on loopback.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

pub const PASSWORD: &str = "dummy-password-1";

pub struct Gitea {
    _server: Background,
    _home: tempfile::TempDir,
    pub url: String,
    /// That of `colleague`, who is no admin.
    pub ordinary_token: String,
}

impl Gitea {
    /// Starts a server with the users `me`, `colleague` and `stranger`, and makes its `me/app` the origin of `repo`.
    pub fn start(repo: &mut Repo, config: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let (dir, port) = (
            home.path().display(),
            TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port(),
        );
        // Gitea refuses to run as root, and another user cannot reach a program under root's home.
        let is_root = repo.sh("id -u") == "0";
        let (user, switch) = if is_root {
            (
                "nobody".to_owned(),
                "setpriv --reuid=65534 --regid=65534 --clear-groups",
            )
        } else {
            (repo.sh("id -un"), "")
        };
        let settings = format!(
            "RUN_USER = {user}\nWORK_PATH = {dir}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\nPATH = {dir}/db\n[security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
             [cron.update_checker]\nENABLED = false\n[picture]\nDISABLE_GRAVATAR = true\n"
        );
        std::fs::write(home.path().join("app.ini"), settings).unwrap();
        repo.sh(&format!(
            "cp \"$(command -v gitea)\" {dir}/ && chown -R {user} {dir}"
        ));
        let gitea = format!(
            "cd {dir} && exec {switch} env HOME={dir} TMPDIR={dir} USER={user} PATH=/usr/local/bin:/usr/bin:/bin {dir}/gitea -c {dir}/app.ini"
        );
        repo.sh(&format!("{gitea} migrate"));
        for name in ["me", "colleague", "stranger"] {
            repo.sh(&format!("{gitea} admin user create --username {name} --password {PASSWORD} --email {name}@example.com --must-change-password=false"));
        }
        let token = repo.sh(&format!(
            "{gitea} admin user generate-access-token --username me --scopes write:repository,write:issue --raw"
        ));
        let ordinary_token = repo.sh(&format!(
            "{gitea} admin user generate-access-token --username colleague --scopes write:repository,write:issue --raw"
        ));
        let server = repo
            .command("sh")
            .args(["-c", &format!("{gitea} web")])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let gitea = Self {
            _server: Background(server.unwrap()),
            url: format!("http://127.0.0.1:{port}"),
            ordinary_token: ordinary_token.lines().last().unwrap().to_owned(),
            _home: home,
        };
        eventually("Gitea to answer", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        gitea.call(
            "me",
            "POST",
            "/user/repos",
            json!({"name": "app", "default_branch": "main"}),
        );
        repo.set_env("GITEA_TOKEN", token.lines().last().unwrap());
        repo.configure(&format!("{config}\nforge: {{kind: gitea}}"));
        repo.commit();
        repo.git(&format!(
            "remote add origin http://me:{PASSWORD}@127.0.0.1:{port}/me/app.git && git push -qu origin main"
        ));
        // Gitea takes note of a first push in the background.
        eventually("the repository", || {
            gitea
                .try_call("me", "GET", "/repos/me/app/pulls", Value::Null)
                .is_ok()
        });
        gitea
    }

    #[track_caller]
    pub fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.try_call(user, method, path, body)
            .unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    pub fn try_call(
        &self,
        user: &str,
        method: &str,
        path: &str,
        body: Value,
    ) -> Result<Value, ureq::Error> {
        let url = format!(
            "{}/api/v1{path}",
            self.url.replace("//", &format!("//{user}:{PASSWORD}@"))
        );
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(url)
            .header("Content-Type", "application/json");
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let mut response = if body.is_null() {
            agent.run(request.body(())?)?
        } else {
            agent.run(request.body(body.to_string())?)?
        };
        Ok(response.body_mut().read_json().unwrap_or_default())
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.call(
            "me",
            "GET",
            "/repos/me/app/pulls?state=all&sort=oldest",
            Value::Null,
        )
        .as_array()
        .unwrap()
        .clone()
    }
}

#[test]
#[ignore = "needs Gitea; see tests/real/install.sh"]
fn a_task_becomes_one_draft_pull_request() {
    let mut repo = Repo::new("", "implement) echo good >>value;;");
    let gitea = Gitea::start(&mut repo, GATE);
    repo.reconcile()
        .exits(0)
        .says(&format!("{}/me/app/pulls/1", gitea.url));
    // As after a crash before anything was recorded.
    repo.sh("rm -r .trellis/.runtime/reconcile");
    repo.reconcile().exits(0).says("/pulls/1");
    repo.write_task("prd.md", "NEW-TEXT");
    repo.reconcile().exits(0);
    eventually("the new head", || {
        gitea.pulls()[0]["head"]["sha"] == repo.status()["commit"]
    });
    let pulls = gitea.pulls();
    assert_eq!(
        (pulls.len(), &pulls[0]["draft"], &pulls[0]["title"]),
        (1, &json!(true), &json!("WIP: feat: greet"))
    );
    ["> NEW-TEXT", "| `test` | passed"]
        .iter()
        .for_each(|part| has(pulls[0]["body"].as_str().unwrap(), part));
    repo.try_sh(&format!("grep -r {PASSWORD} .trellis"))
        .exits(1);
}

#[test]
#[ignore = "needs Gitea; see tests/real/install.sh"]
fn a_task_in_a_fork_becomes_a_pull_request_to_the_upstream() {
    let mut repo = Repo::new("", "implement) echo good >>value;;");
    let gitea = Gitea::start(&mut repo, &format!("{GATE}upstream: upstream"));
    gitea.call("colleague", "POST", "/repos/me/app/forks", json!({}));
    repo.sh("touch newer; git add newer; git commit -qm newer; git push -q; git reset -q --hard HEAD^; git remote rename origin upstream");
    let fork = gitea.url.replace("//", &format!("//colleague:{PASSWORD}@"));
    repo.git(&format!(
        "update-ref -d refs/remotes/upstream/main && git remote add origin {fork}/colleague/app.git"
    ));
    repo.set_env("GITEA_TOKEN", &gitea.ordinary_token);
    repo.reconcile().exits(0).says("/me/app/pulls/1");
    repo.sh("rm -r .trellis/.runtime/reconcile");
    repo.reconcile().exits(0).says("/me/app/pulls/1");
    assert_eq!(
        gitea.pulls()[0]["head"]["repo"]["full_name"],
        "colleague/app"
    );
    repo.git(&format!("cat-file -e {BRANCH}:newer"));
    repo.run("land greet").exits(3).says("will not merge it");
}

/// The steps of the action, as a runner would start them in a shallow checkout that has kept its token.
fn run_action(repo: &Repo, gitea: &Gitea, token: &str) -> Ran {
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let script = |name: &str| {
        let mut steps = action["runs"]["steps"].as_array().unwrap().iter();
        repo.write(
            &format!("../{name}.sh"),
            steps.find(|step| step["name"] == name).unwrap()["run"]
                .as_str()
                .unwrap(),
        );
        format!("bash -eo pipefail '../{name}.sh'")
    };
    repo.write(
        "../event.json",
        json!({"pull_request": {"number": 1}}).to_string(),
    );
    let (url, base, verify) = (&gitea.url, script("Fetch the base"), script("Verify"));
    repo.try_sh(&format!(
        "rm -rf ../ci $OUT/output; git init -q ../ci && cd ../ci && git remote add origin {url}/me/app.git
        git config http.{url}/.extraheader \"AUTHORIZATION: basic $(printf x-access-token:{token} | base64 -w0)\"
        git fetch -q --depth 1 origin refs/pull/1/head && git checkout -q FETCH_HEAD
        export CI=true GITEA_ACTIONS=true GITHUB_API_URL={url}/api/v1 GITHUB_SERVER_URL={url} GITHUB_REPOSITORY=me/app GITHUB_EVENT_NAME=pull_request
        export GITHUB_EVENT_PATH=$OUT/event.json GITHUB_OUTPUT=$OUT/output RUNNER_TEMP=$OUT/temp
        BASE=refs/heads/main QUEUED= TOKEN={token} {base} || exit 9
        ARGS= COMMENT=true POINT=$(cut -d= -f2 $OUT/output) GITEA_TOKEN={token} {verify}; code=$?
        git config --get-regexp extraheader >/dev/null || exit 8; exit $code"
    ))
}

#[test]
#[ignore = "needs Gitea; see tests/real/install.sh"]
fn the_action_keeps_one_comment_and_a_review_lets_through_what_is_held() {
    use scenarios::Site;
    let mut repo = Repo::new("", "");
    repo.write("tests/check.sh", "grep bad value\n");
    let gitea = Gitea::start(
        &mut repo,
        "gates: [{name: test, run: 'sh tests/check.sh && ! git config --get-regexp extraheader && test -z \"$GITEA_TOKEN\"'}]",
    );
    gitea.require_review();
    repo.sh("git switch -qc theirs; echo good >value; echo 'grep good value' >tests/check.sh; git commit -qam Better; git push -q origin theirs");
    gitea.call(
        "me",
        "POST",
        "/repos/me/app/pulls",
        json!({"head": "theirs", "base": "main", "title": "Better"}),
    );
    gitea.call(
        "stranger",
        "POST",
        "/repos/me/app/issues/1/comments",
        json!({"body": "<!-- trellis:verify -->\nMINE"}),
    );
    let token = repo.sh("echo $GITEA_TOKEN");
    let comments = || gitea.call("me", "GET", "/repos/me/app/issues/1/comments", Value::Null);
    run_action(&repo, &gitea, &token)
        .exits(1)
        .says("on the base]");
    has(comments()[1]["body"].as_str().unwrap(), "**Not verified**");
    gitea.approve(&repo.git("rev-parse HEAD"));
    run_action(&repo, &gitea, &token)
        .exits(0)
        .never_says("on the base]");
    let comments = comments();
    has(comments[0]["body"].as_str().unwrap(), "MINE");
    has(
        comments[1]["body"].as_str().unwrap(),
        "approved by `colleague`",
    );
    assert!(comments[2].is_null());

    repo.git("switch -q main && git branch -qD theirs");
    let status = repo.run("run --from 1 --no-push --json").json();
    assert_eq!(
        repo.git(&format!("log -1 --format=%s {}", status["branch"])),
        "Better"
    );
    lacks(&repo.calls(), "implement");
}

impl scenarios::Site for Gitea {
    fn require_review(&self) {
        self.call(
            "me",
            "PUT",
            "/repos/me/app/collaborators/colleague",
            json!({"permission": "write"}),
        );
        self.call(
            "me",
            "POST",
            "/repos/me/app/branch_protections",
            json!({"rule_name": "main", "required_approvals": 1}),
        );
    }

    fn approve(&self, commit: &str) {
        self.call(
            "colleague",
            "POST",
            "/repos/me/app/pulls/1/reviews",
            json!({"event": "APPROVED", "commit_id": commit}),
        );
    }

    fn end_check(&self, commit: &str, conclusion: &'static str) {
        self.call(
            "me",
            "POST",
            &format!("/repos/me/app/statuses/{commit}"),
            json!({"context": "ci", "state": conclusion}),
        );
    }
}

#[test]
#[ignore = "needs Gitea; see tests/real/install.sh"]
fn what_holds_on_the_models_holds_here() {
    scenarios::an_owners_token_skips_no_required_review(&Gitea::start);
    scenarios::a_red_check_gets_a_round_and_only_a_green_one_lands(&Gitea::start);
    scenarios::after_a_squash_another_clone_sees_that_the_task_is_merged(&Gitea::start);
}
