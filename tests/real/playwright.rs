//! Playwright Test with Debian's Chromium: its results, its server, and the pictures of before and after.

use serde_json::{Value, json};

use crate::gitea::Gitea;
use crate::page::{go, open};
use crate::runners_node::node_project;
use crate::support::*;

const SERVER: &str = r#"require("http").createServer((_, reply) => {
  reply.setHeader("content-type", "text/html; charset=utf-8");
  reply.end(`<h1 style="font-size: 200px; color: ${require("./look.js").colour()}">♥</h1>`);
}).listen(process.env.PORT);
"#;
const IMPORT: &str = "const { test, expect } = require('@playwright/test');\n";
const SERVED: &str = "services: {app: {run: node server.js, env: {APP_URL: 'http://localhost:$PORT'}}}\npreview: app\n";

/// `more` is added to Playwright's configuration.
fn site(more: &str) -> Repo {
    let repo = node_project("vitest run test/ && playwright test", "");
    repo.write(
        "test/a.test.js",
        "import { it } from 'vitest';\nit('unit', () => {});\n",
    );
    let config = format!(
        "module.exports = {{testDir: 'e2e', expect: {{timeout: 500}}, projects: [{{name: 'chromium'}}], {more}
           use: {{baseURL: process.env.APP_URL, launchOptions: {{executablePath: '/usr/bin/chromium'}}}}}};"
    );
    repo.write("playwright.config.js", config);
    repo.write("server.js", SERVER);
    repo.write(
        "look.js",
        "exports.colour = () => {\n  return 'gray';\n};\n",
    );
    repo.write(
        "e2e/old.spec.js",
        format!("{IMPORT}test.describe('sums', () => {{ test('fine', () => {{}}); }});\n"),
    );
    repo.write(".gitignore", "node_modules\ntest-results\n");
    repo
}

/// The set-up that gives a worktree the runners.
fn linking(repo: &Repo) -> String {
    format!(
        "post_create: ['ln -sfn {} node_modules']\n",
        repo.sh("readlink node_modules")
    )
}

#[test]
#[ignore = "needs Playwright; see tests/real/install.sh"]
fn it_reports_beside_vitest_and_a_test_that_is_only_silences_the_others() {
    let repo = site("");
    let tests = "test('bad', () => expect(1).toBe(2));\ntest.skip('later', () => {});\n";
    repo.write("e2e/new.spec.js", format!("{IMPORT}{tests}"));
    let cases = [
        "passed test/a.test.js::unit",
        "passed e2e/old.spec.js::sums > fine[chromium]",
        "failed e2e/new.spec.js::bad[chromium]",
        "skipped e2e/new.spec.js::later[chromium]",
    ];
    repo.test("npm test", 1)
        .gives(&cases)
        .explains("e2e/new.spec.js::bad[chromium]", "toBe");
    repo.write("e2e/new.spec.js", "throw new Error('no start');");
    repo.test("playwright test", 1)
        .gives(&["not_loaded e2e/new.spec.js"]);

    repo.sh("rm e2e/new.spec.js");
    repo.configure(&format!(
        "{}gates: [{{run: playwright test}}]",
        linking(&repo)
    ));
    repo.commit();
    repo.git("switch -qc only");
    repo.write(
        "e2e/new.spec.js",
        format!("{IMPORT}test.only('mine', () => {{}});"),
    );
    repo.commit();
    let ran = repo
        .run("verify --base main")
        .says("e2e/old.spec.js::sums > fine");
    assert_ne!(ran.code, 0);
}

#[test]
#[ignore = "needs Playwright; see tests/real/install.sh"]
fn its_web_server_is_never_one_that_was_running_already() {
    let theirs = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = theirs.local_addr().unwrap().port();
    let repo = site(&format!(
        "webServer: {{command: 'node server.js', port: {port}, reuseExistingServer: true}},"
    ));
    repo.sh("playwright test");
    repo.test("playwright test", 1).logs("is already used");
    repo.test("NODE_OPTIONS= playwright test", 1)
        .logs("is already used");
    repo.test_gate(json!({"run": "playwright test", "report": "*.xml"}), 1)
        .logs("is already used");

    let repo =
        site("webServer: {command: 'false', url: process.env.APP_URL, reuseExistingServer: true},");
    repo.configure(&format!(
        "{SERVED}gates: [{{run: playwright test, services: [app]}}]"
    ));
    repo.run("verify").exits(0);
}

#[test]
#[ignore = "needs Playwright, Chromium and Gitea; see tests/real/install.sh"]
fn a_browsers_test_earns_its_criterion_and_shows_before_and_after_on_the_page_and_in_a_private_pull_request()
 {
    let mut repo = site("");
    let set_up = linking(&repo);
    let test = "test('is red', async ({ page }) => { await page.goto('/'); await expect(page.locator('h1')).toHaveCSS('color', 'rgb(255, 0, 0)'); });";
    repo.write("../red.spec.js", format!("{IMPORT}{test}"));
    repo.write("../red.test.js", "import { it, expect } from 'vitest';\nimport { colour } from '../look.js';\nit('says red', () => expect(colour()).toBe('red'));\n");
    repo.agent("implement) sed -i s/gray/red/ look.js; cp $OUT/red.spec.js e2e; cp $OUT/red.test.js test; echo 'COVERS 1: [chromium] › e2e/red.spec.js:2:1 › is red';;");
    repo.write_task(
        "prd.md",
        "# Heart\n\n## Acceptance criteria\n\n- The heart is red.\n",
    );
    let config = format!(
        "{SERVED}quick: true\nsandbox: required\n{set_up}gates: [{{name: test, run: npm test, services: [app]}}]"
    );
    let gitea = Gitea::start(&mut repo, &config);
    gitea.call("me", "PATCH", "/repos/me/app", json!({"private": true}));
    repo.reconcile().exits(0);
    let status = repo.status();
    let (row, picture) = (
        &status["criteria"][0],
        &status["criteria"][0]["pictures"][0],
    );
    assert_eq!(
        json!([row["state"], status["mutants"]["caught"], picture["name"]]),
        json!(["met", 1, "screenshot"]),
        "{status:#}"
    );
    assert!(picture["before"].is_string() && picture["before"] != picture["after"]);

    let pull = gitea.call("me", "GET", "/repos/me/app/pulls/1", Value::Null);
    let shown = Vec::from_iter(
        pull["body"]
            .as_str()
            .unwrap()
            .split(".png](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap()),
    );
    assert_eq!(shown.len(), 2, "{pull}");
    repo.sh(&format!(
        "curl -sfL -H \"Authorization: token $GITEA_TOKEN\" {} | cmp - {}",
        shown[1], picture["after"]
    ));
    assert_ne!(repo.try_sh(&format!("curl -sf {}", shown[1])).code, 0);

    let (browser, _server) = open(&repo, "ui");
    go(&browser, &format!("task/{TASK}"));
    eventually("both pictures", || {
        browser.eval(
            "[...document.querySelectorAll('.pair img')].filter((img) => img.naturalWidth).length",
        ) == 2
    });
    browser.press("Start the app");
    browser.shows("http://localhost:");
    browser.photograph("pictures");
    let address = browser.eval("document.querySelector('a[href^=\"http://localhost\"]').href");
    has(&repo.sh(&format!("curl -s {address}")), "color: red");
    browser.press("Stop");
    eventually("its end", || {
        repo.try_sh(&format!("curl -s {address}")).code != 0
    });
    assert_eq!(browser.errors(), [""; 0]);
}
