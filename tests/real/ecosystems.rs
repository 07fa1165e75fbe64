//! Each ecosystem with its real tools, in the sandbox: from what `init` proposes to a criterion that is met.

use serde_json::{Value, json};

use crate::support::*;

fn project(files: &[(&str, &str)]) -> Repo {
    let mut repo = Repo::bare();
    repo.env.extend(network_variables());
    repo.add_rust_to_path();
    for name in [
        "DO_NOT_TRACK",
        "TURBO_TELEMETRY_DISABLED",
        "TURBO_NO_UPDATE_NOTIFIER",
    ] {
        repo.set_env(name, "1");
    }
    repo.set_env("YARN_ENABLE_TELEMETRY", "0");
    repo.set_env("YARN_ENABLE_IMMUTABLE_INSTALLS", "0");
    repo.set_env("GIT_ALLOW_PROTOCOL", "file");
    files.iter().for_each(|(path, text)| repo.write(path, text));
    repo
}

/// Puts a program of the builders' on the path, without the Python and the Java beside it.
fn add_builder(repo: &Repo, name: &str) {
    let folder = repo.sh("cd \"$(dirname \"$(command -v gitea)\")/builders\" && pwd -P");
    repo.script(
        &format!("../bin/{name}"),
        &format!("exec {folder}/{name} \"$@\""),
    );
}

/// An agent turns 41 into 42 in `source`, and adds `test` to the file `tests`. Returns the task's status.
fn meets(repo: &Repo, source: &str, tests: &str, test: &str, id: &str) -> Value {
    repo.commit();
    repo.run("init -y").exits(0);
    repo.write("../test", test);
    let work = format!(
        "[ \"$TRELLIS_ROLE\" = implement ] || exec echo ready; sed s/41/42/ {source} >new; cat new >{source}; rm new; cat $OUT/test >>{tests}; echo 'COVERS 1: {id}'"
    );
    repo.script(
        "../agent.sh",
        &work.replace("$OUT", &repo.out.to_string_lossy()),
    );
    // `doctor --run` starts the agent, which must not be a real CLI that happens to be on the path.
    repo.sh("printf 'agent: it\\nagents: {it: {command: [%s/agent.sh]}}\\n' $OUT >>.trellis/reconcile.yaml");
    repo.commit();
    repo.run("doctor --run")
        .exits(0)
        .says("passes on main")
        .says("with 1 test")
        .never_says("agent claude");
    repo.write(
        "../prd.md",
        "# Answer\n\n## Acceptance criteria\n\n- It is 42\n",
    );
    let status = repo
        .run("run --file ../prd.md --quick --agent it --json")
        .exits(0)
        .never_says("refused a write")
        .json();
    assert_eq!(status["confined"], true);
    assert_eq!(
        status["criteria"][0]["state"], "met",
        "{}",
        status["criteria"]
    );
    assert_eq!(status["mutants"]["survived"], json!([]));
    assert_ne!(status["mutants"]["caught"], 0, "{}", status["mutants"]);
    assert_eq!(
        status["reach"],
        json!({"changed": 1, "run": 1, "unrun": [], "not_built": []})
    );
    status
}

/// `app` uses `core`, and `other` uses neither.
fn node_workspace(root: Value, version: &str, runner: &str) -> Repo {
    let repo = project(&[
        (".gitignore", "node_modules\n.turbo\n.yarn\n.pnp.*\n"),
        ("package.json", &root.to_string()),
    ]);
    for name in ["core", "app", "other"] {
        let mut manifest =
            json!({"name": format!("@it/{name}"), "version": "1.0.0", "scripts": {"test": runner}});
        if name == "app" {
            manifest["dependencies"] = json!({"@it/core": version});
        }
        let import = if runner == "bun test" {
            "require('bun:test').test"
        } else {
            "require('node:test')"
        };
        repo.write(
            &format!("packages/{name}/package.json"),
            manifest.to_string(),
        );
        repo.write(
            &format!("packages/{name}/index.js"),
            "exports.answer = () => {\n  return 41;\n};\n",
        );
        repo.write(
            &format!("packages/{name}/it.test.js"),
            format!("const test = {import};\ntest('loads', () => {{}});\n"),
        );
    }
    repo
}

fn meets_in_node(repo: &Repo) {
    let test =
        "test('is 42', () => require('assert').equal(require('./index.js').answer(), 42));\n";
    meets(
        repo,
        "packages/core/index.js",
        "packages/core/it.test.js",
        test,
        "is 42",
    );
    let config = repo.read(".trellis/reconcile.yaml");
    has(&config, r#"inputs: ["**", "!packages/other"]"#);
    has(
        &config,
        r#"inputs: ["**", "!packages/app", "!packages/core"]"#,
    );
}

#[test]
#[ignore = "needs bubblewrap and pnpm"]
fn a_pnpm_workspace() {
    let repo = node_workspace(
        json!({"private": true, "scripts": {"test": "pnpm -r test"}}),
        "workspace:*",
        "node --test",
    );
    repo.write("pnpm-workspace.yaml", "packages: ['packages/*']\n");
    repo.sh("pnpm install");
    meets_in_node(&repo);
}

#[test]
#[ignore = "needs bubblewrap and Yarn"]
fn a_yarn_workspace() {
    let repo = node_workspace(
        json!({"private": true, "workspaces": ["packages/*"]}),
        "workspace:*",
        "node --test",
    );
    repo.write(".yarnrc.yml", "nodeLinker: node-modules\n");
    repo.sh("yarn install");
    meets_in_node(&repo);
}

#[test]
#[ignore = "needs bubblewrap and Bun"]
fn a_bun_workspace() {
    let repo = node_workspace(
        json!({"private": true, "workspaces": ["packages/*"]}),
        "workspace:*",
        "bun test",
    );
    repo.sh("bun install");
    meets_in_node(&repo);
}

#[test]
#[ignore = "needs bubblewrap, npm and its registry"]
fn turborepo() {
    let root = json!({
        "name": "it", "private": true, "workspaces": ["packages/*"], "packageManager": "npm@11.0.0",
        "scripts": {"test": "turbo run test"}, "devDependencies": {"turbo": "2.11.14"},
    });
    let repo = node_workspace(root, "*", "node --test");
    repo.write("turbo.json", r#"{"tasks": {"test": {}}}"#);
    repo.sh("npm install --no-audit");
    meets_in_node(&repo);
}

/// Each run of `gate` has to add a line to the file `runs` beside the project.
fn is_never_replayed(repo: &Repo, gate: &str) {
    repo.configure(&format!("verify: ['{gate}']"));
    repo.commit();
    for runs in ["x", "x x"] {
        repo.run("verify --no-cache").exits(0);
        assert_eq!(repo.noted("runs"), runs);
    }
}

#[test]
#[ignore = "needs npm and its registry"]
fn turborepo_and_nx_replay_no_result() {
    for (tool, version, settings, gate) in [
        (
            "turbo",
            "2.11.14",
            r#"{"tasks": {"test": {}}}"#,
            "npx turbo run test",
        ),
        (
            "nx",
            "21.6.3",
            r#"{"targetDefaults": {"test": {"cache": true}}}"#,
            "npx nx run-many -t test",
        ),
    ] {
        let root = json!({"name": "it", "workspaces": ["a"], "packageManager": "npm@11.0.0", "devDependencies": {tool: version}});
        let mut repo = project(&[
            ("package.json", &root.to_string()),
            (".gitignore", "node_modules\n.turbo\n.nx\n"),
        ]);
        repo.set_env("NX_DAEMON", "false");
        repo.set_env("NX_NO_CLOUD", "true");
        let test = format!("echo x >>{}/runs", repo.out.display());
        repo.write(
            "a/package.json",
            json!({"name": "a", "scripts": {"test": test}}).to_string(),
        );
        repo.write(&format!("{tool}.json"), settings);
        repo.sh("npm install --no-audit");
        is_never_replayed(&repo, gate);
    }
}

const ANSWER: &str = "def answer():\n    return 41\n";

#[test]
#[ignore = "needs bubblewrap, Poetry and its registry"]
fn poetry() {
    let manifest = "[tool.poetry]\nname = 'answers'\nversion = '1'\n[tool.poetry.dependencies]\npython = '^3.10'\n\
        [tool.poetry.group.dev.dependencies]\npytest = '8.4.2'\n[build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n";
    let repo = project(&[
        ("pyproject.toml", manifest),
        ("answers/__init__.py", ANSWER),
        (
            "tests/test_it.py",
            "import answers\ndef test_loads(): pass\n",
        ),
        (".gitignore", ".venv\n__pycache__\n"),
    ]);
    add_builder(&repo, "poetry");
    repo.sh("HOME=$OUT/first poetry lock");
    meets(
        &repo,
        "answers/__init__.py",
        "tests/test_it.py",
        "def test_42(): assert answers.answer() == 42\n",
        "test_42",
    );
}

#[test]
#[ignore = "needs bubblewrap, Python and its registry"]
fn djangos_own_runner() {
    let manage = "import os, sys\nfrom django.core.management import execute_from_command_line\n\
        os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line(sys.argv)\n";
    let settings = "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'data/db'}}\n";
    let repo = project(&[
        ("requirements.txt", "django==5.2.7\n"),
        ("manage.py", manage),
        ("settings.py", settings),
        ("shop/__init__.py", ""),
        ("shop/prices.py", ANSWER),
        (
            "shop/tests.py",
            "from django.test import TestCase\nfrom . import prices\nclass Prices(TestCase):\n    def test_loads(self): pass\n",
        ),
        (
            ".github/workflows/ci.yml",
            "on: push\njobs: {a: {steps: [{run: mkdir data}, {run: python manage.py test}]}}",
        ),
        (".gitignore", "__pycache__\ndata\n"),
    ]);
    let test = "    def test_42(self): self.assertEqual(prices.answer(), 42)\n";
    let status = meets(&repo, "shop/prices.py", "shop/tests.py", test, "test_42");
    assert_eq!(
        status["criteria"][0]["tests"],
        json!(["shop/tests.py::Prices::test_42"])
    );
    assert_eq!(status["gates"][0]["name"], "lint-migrations");
}

#[test]
#[ignore = "needs bubblewrap and nextest"]
fn a_cargo_workspace_with_nextest() {
    let repo = project(&[
        (
            "Cargo.toml",
            "[workspace]\nresolver = '2'\nmembers = ['crates/*']\n",
        ),
        (".config/nextest.toml", ""),
        (
            "crates/sums/Cargo.toml",
            "[package]\nname = 'sums'\nedition = '2021'\n",
        ),
        (
            "crates/sums/src/lib.rs",
            "pub fn answer() -> u32 {\n    41\n}\n",
        ),
        ("crates/sums/tests/it.rs", "#[test]\nfn loads() {}\n"),
        (
            "crates/other/Cargo.toml",
            "[package]\nname = 'other'\nedition = '2021'\n",
        ),
        ("crates/other/src/lib.rs", ""),
        (".gitignore", "target\n"),
    ]);
    repo.sh("cargo generate-lockfile -q");
    meets(
        &repo,
        "crates/sums/src/lib.rs",
        "crates/sums/tests/it.rs",
        "#[test]\nfn is_42() { assert_eq!(sums::answer(), 42); }\n",
        "is_42",
    );
    has(
        &repo.read(".trellis/reconcile.yaml"),
        "cargo nextest run --no-tests=pass -p sums",
    );
}

fn java_project() -> Repo {
    project(&[
        (
            "src/main/java/Sums.java",
            "class Sums {\n  static int answer() {\n    return 41;\n  }\n}\n",
        ),
        (
            "src/test/java/OldTest.java",
            "public class OldTest { @org.junit.Test public void loads() {} }\n",
        ),
        (".gitignore", "target\nbuild\n.gradle\n"),
    ])
}

fn meets_in_java(repo: &Repo) {
    let test = "public class SumsTest { @org.junit.Test public void is42() { org.junit.Assert.assertEquals(42, Sums.answer()); } }\n";
    meets(
        repo,
        "src/main/java/Sums.java",
        "src/test/java/SumsTest.java",
        test,
        "is42",
    );
}

#[test]
#[ignore = "needs bubblewrap, and Debian's Maven with its plugins"]
fn maven() {
    let mut repo = java_project();
    repo.write(
        "../home/.m2/settings.xml",
        "<settings><offline>true</offline></settings>",
    );
    repo.sh("cp -rL /usr/share/maven-repo $HOME/.m2/repository 2>/dev/null; test -d $HOME/.m2/repository");
    repo.set_env(
        "MAVEN_OPTS",
        &format!("-Duser.home={}/home", repo.out.display()),
    );
    repo.write(
        "pom.xml",
        crate::runners::pom(&repo, "$HOME/.m2/repository"),
    );
    meets_in_java(&repo);
}

#[test]
#[ignore = "needs bubblewrap, Gradle and Debian's JUnit"]
fn gradle() {
    meets_in_java(&gradle_project());
}

#[test]
#[ignore = "needs Gradle and Debian's JUnit"]
fn gradle_replays_no_result() {
    let repo = gradle_project();
    repo.write("gradle.properties", "org.gradle.caching=true\n");
    let notes = format!(
        "try (var runs = new java.io.FileWriter(\"{}/runs\", true)) {{ runs.write(\"x\\n\"); }}",
        repo.out.display()
    );
    repo.write(
        "src/test/java/OldTest.java",
        format!("public class OldTest {{ @org.junit.Test public void loads() throws Exception {{ {notes} }} }}\n"),
    );
    is_never_replayed(&repo, "gradle test");
}

fn gradle_project() -> Repo {
    let mut repo = java_project();
    add_builder(&repo, "gradle");
    repo.set_env(
        "GRADLE_USER_HOME",
        &format!("{}/home/.gradle", repo.out.display()),
    );
    repo.write("settings.gradle", "rootProject.name = 'sums'\n");
    repo.write("build.gradle", "plugins { id 'java' }\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n");
    repo
}

#[test]
#[ignore = "needs bubblewrap, and Debian's RSpec and Bundler"]
fn rspec() {
    let repo = project(&[
        ("Gemfile", "gem 'rspec'\n"),
        ("lib/sums.rb", "def answer\n  41\nend\n"),
        (
            "spec/sums_spec.rb",
            "require 'sums'\ndescribe('Sums') { it('loads') {} }\n",
        ),
    ]);
    repo.sh("bundle lock --local");
    let status = meets(
        &repo,
        "lib/sums.rb",
        "spec/sums_spec.rb",
        "describe('The \"answer\"') { it('is 42') { expect(answer).to eq 42 } }\n",
        "is 42",
    );
    assert_eq!(
        status["criteria"][0]["tests"],
        json!(["spec/sums_spec.rb::The \"answer\" is 42"])
    );
}
