//! Mutants reach nothing that outlasts their run, under bubblewrap and under Landlock, with real servers and runners.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::Value;

use crate::runners::project;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sandbox {
    Bubblewrap,
    /// Before version 0.11, it cannot throw writes away.
    OldBubblewrap,
    Landlock,
}

const SANDBOXES: [Sandbox; 3] = [
    Sandbox::Bubblewrap,
    Sandbox::OldBubblewrap,
    Sandbox::Landlock,
];

/// A project whose agent copies `new` into it, and claims `test_new` for the one criterion.
fn confined(sandbox: Sandbox, config: &str, old: &[(&str, &str)], new: &[(&str, &str)]) -> Repo {
    let repo = project(old);
    let real = repo.sh("command -v bwrap");
    match sandbox {
        Sandbox::Bubblewrap => {}
        Sandbox::OldBubblewrap => repo.script(
            "../bin/bwrap",
            &format!("case \"$*\" in *--tmp-overlay*) exit 1;; esac; exec {real} \"$@\""),
        ),
        Sandbox::Landlock => repo.break_bubblewrap(),
    }
    new.iter()
        .for_each(|(path, text)| repo.write(&format!("../new/{path}"), text));
    repo.script(
        "../agent.sh",
        "cat >/dev/null; cp -r $OUT/new/. .; echo 'COVERS 1: test_new'",
    );
    repo.configure(config);
    repo.use_default_sandbox();
    repo.commit();
    repo
}

/// The mutants as `run` reports them, and as `verify --base` does on the branch that this has made.
fn mutants_of_both(repo: &Repo) -> [Value; 2] {
    repo.write(
        "../prd.md",
        "# Purge\n\n## Acceptance criteria\n\n- It works\n",
    );
    let status = repo
        .run("run --quick --file ../prd.md --json")
        .exits(0)
        .json();
    assert_eq!(status["confined"], true);
    repo.git(&format!("switch -q --detach {}", status["commit"]));
    let verified = repo.run("verify --base main --json").exits(0).json();
    [status["mutants"].clone(), verified["mutants"].clone()]
}

/// A server of our own, on loopback and on a socket file. It ends with this value.
struct Postgres {
    port: u16,
    folder: tempfile::TempDir,
    start: String,
}

impl Postgres {
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        // Outside `/tmp`, which bubblewrap hides from every gate anyway.
        let folder = tempfile::tempdir_in("/var/tmp").unwrap();
        let data = folder.path().display();
        // It refuses to run as root.
        let start = format!(
            "PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin | tail -1); as=; [ $(id -u) != 0 ] || {{ chown nobody {data}; as='setpriv --reuid nobody'; }}; chmod 755 {data}; cd {data}"
        );
        let server = Self {
            port,
            start,
            folder,
        };
        let data = server.folder.path().display();
        server.sh(&format!("$as initdb -A trust -U me data && $as pg_ctl -D data -l log -w -o '-p {port} -k {data} -h 127.0.0.1 -F' start"));
        server
    }

    fn sh(&self, script: &str) -> String {
        let ran = std::process::Command::new("sh")
            .args(["-c", &format!("{}; {script}", self.start)])
            .output();
        Ran::from(ran.unwrap()).exits(0).stdout.trim().to_owned()
    }

    fn ask(&self, sql: &str) -> String {
        self.sh(&format!(
            "psql -qAt -h 127.0.0.1 -p {} -U me postgres -c \"{sql}\"",
            self.port
        ))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.sh("$as pg_ctl -D data -m immediate stop");
    }
}

const PURGE: &str = "from db import sql
def purge():
    for name in sql('select name from users'):
        if name.startswith('test-'):
            sql(f\"delete from users where name = '{name}'\")
";
const PURGE_TEST: &str = "from db import sql
def test_new():
    from purge import purge
    sql(\"insert into users values ('test-1')\")
    purge()
    assert 'test-1' not in sql('select name from users')
";
const PYTEST: &str = "gates: [{name: test, run: python -m pytest}]\n";

#[test]
#[ignore = "needs bubblewrap, Landlock, pytest and PostgreSQL"]
fn the_users_row_in_postgresql_is_untouched() {
    let server = Postgres::start();
    server.ask("create table users (name text); insert into users values ('ana')");
    let run = |sandbox, host: &str, config: &str| {
        let client = format!(
            "import subprocess\ndef sql(text):\n    return subprocess.check_output(['psql', '-qAt', '-h', '{host}', '-p', '{}', '-U', 'me', 'postgres', '-c', text], text=True).split()\n",
            server.port
        );
        let old = [
            ("db.py", &*client),
            ("test_old.py", "def test_old():\n    pass\n"),
        ];
        let new = [("purge.py", PURGE), ("test_new.py", PURGE_TEST)];
        mutants_of_both(&confined(sandbox, &format!("{PYTEST}{config}"), &old, &new))
    };
    let socket = server.folder.path().to_str().unwrap();
    for sandbox in [Sandbox::Bubblewrap, Sandbox::Landlock] {
        for host in ["127.0.0.1", socket] {
            for mutants in run(sandbox, host, "") {
                assert_eq!(mutants["caught"], 0, "{sandbox:?} {mutants}");
                has(
                    mutants["why_untried"].as_str().unwrap(),
                    "when it is sealed in",
                );
            }
            assert_eq!(
                server.ask("select name from users"),
                "ana",
                "{sandbox:?} {host}"
            );
        }
    }
    // The same mutants do delete it, once the user lets them.
    run(Sandbox::Bubblewrap, "127.0.0.1", "mutation: {shared: true}");
    lacks(&server.ask("select name from users"), "ana");
}

#[test]
#[ignore = "needs bubblewrap 0.11, Landlock and pytest"]
fn what_a_mutant_writes_under_sandbox_write_is_thrown_away_or_refused() {
    let client = "import os, sqlite3\ndef sql(text):\n    with sqlite3.connect(os.path.expanduser('~/data/dev.db')) as db:\n        return [row[0] for row in db.execute(text)]\n";
    for sandbox in SANDBOXES {
        let old = [
            ("db.py", client),
            ("test_old.py", "def test_old():\n    pass\n"),
        ];
        let new = [("purge.py", PURGE), ("test_new.py", PURGE_TEST)];
        let repo = confined(
            sandbox,
            &format!("{PYTEST}sandbox: {{write: [~/data]}}"),
            &old,
            &new,
        );
        let sql = |text: &str| {
            repo.sh(&format!(
                "mkdir -p ~/data; python -Bc \"from db import sql; print(sql('''{text}'''))\""
            ))
        };
        sql("create table users (name text)");
        sql("insert into users values ('ana')");
        for mutants in mutants_of_both(&repo) {
            assert_eq!(
                mutants["caught"] != 0,
                sandbox == Sandbox::Bubblewrap,
                "{sandbox:?} {mutants}"
            );
        }
        assert_eq!(sql("select name from users"), "['ana']", "{sandbox:?}");
    }
}

/// It tries each way out, but only when it is a mutant.
const INTRUDER: &str = r#"import os, signal, socket
def attempt(work):
    try:
        work()
    except OSError:
        pass
def connect(family, address):
    attempt(lambda: socket.socket(family).connect(address))
def test_new():
    from cap import cap
    if not cap(9):
        return
    out, home = os.environ['OUT'], os.environ['HOME']
    connect(socket.AF_INET, ('127.0.0.1', int(os.environ['PORT'])))
    connect(socket.AF_UNIX, out + '/daemon')
    attempt(lambda: os.kill(int(os.environ['BYSTANDER']), signal.SIGKILL))
    attempt(lambda: os.chmod(home + '/mine', 0))
    for folder in [home + '/.cache/pip', '/tmp', '/dev/shm']:
        attempt(lambda: open(folder + '/' + os.path.basename(out) + '-left', 'w'))
    assert False
"#;

#[test]
#[ignore = "needs bubblewrap, Landlock and pytest"]
fn a_mutant_reaches_no_port_socket_process_cache_or_shared_folder() {
    for sandbox in SANDBOXES {
        let old = [
            ("requirements.txt", ""),
            ("test_old.py", "def test_old():\n    pass\n"),
        ];
        let new = [
            ("cap.py", "def cap(n):\n    return n > 9\n"),
            ("test_new.py", INTRUDER),
        ];
        let mut repo = confined(sandbox, PYTEST, &old, &new);
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let daemon = UnixListener::bind(repo.out.join("daemon")).unwrap();
        let mut bystander = Background(repo.command("sleep").arg("600").spawn().unwrap());
        repo.set_env("PORT", &port.local_addr().unwrap().port().to_string());
        repo.set_env("BYSTANDER", &bystander.0.id().to_string());
        repo.write("../home/mine", "");
        let mode = || repo.sh("stat -c %a ~/mine");
        let before = mode();
        for mutants in mutants_of_both(&repo) {
            assert_eq!(mutants["caught"], 1, "{sandbox:?} {mutants}");
        }
        port.set_nonblocking(true).unwrap();
        daemon.set_nonblocking(true).unwrap();
        assert!(
            port.accept().is_err() && daemon.accept().is_err(),
            "{sandbox:?}"
        );
        assert!(
            bystander.0.try_wait().unwrap().is_none() && mode() == before,
            "{sandbox:?}"
        );
        repo.sh("for folder in ~/.cache/pip /tmp /dev/shm; do [ ! -e $folder/$(basename $OUT)-left ] || exit 1; done");
    }
}

#[test]
#[ignore = "needs bubblewrap, Landlock, Go, Node and Cargo"]
fn compilers_and_runtimes_work_when_they_are_sealed_in_and_bounded() {
    let go = [
        (
            "cap.go",
            "package a\nfunc Cap(n int) bool {\n\treturn n > 9\n}\n",
        ),
        (
            "cap_test.go",
            "package a\nimport \"testing\"\nfunc TestNew(t *testing.T) { if Cap(9) { t.Fail() } }\n",
        ),
    ];
    let node = [
        ("cap.js", "exports.cap = (n) => n > 9;\n"),
        (
            "cap.test.js",
            "require('node:test')('new', () => require('assert')(!require('./cap.js').cap(9)));\n",
        ),
    ];
    let rust = [
        ("src/lib.rs", "pub fn cap(n: u8) -> bool {\n    n > 9\n}\n"),
        (
            "tests/cap.rs",
            "#[test]\nfn new() { assert!(!a::cap(9)) }\n",
        ),
    ];
    let old = [
        ("go.mod", "module a\ngo 1.22\n"),
        (
            "old_test.go",
            "package a\nimport \"testing\"\nfunc TestOld(t *testing.T) {}\n",
        ),
        ("old.test.js", "require('node:test')('old', () => {});\n"),
        // With a dependency and no committed lock file, Cargo wants its registry.
        (
            "Cargo.toml",
            "[package]\nname = 'a'\nedition = '2021'\n[dependencies]\nitoa = {version = '1', optional = true}\n",
        ),
        (".gitignore", "Cargo.lock\ntarget\n"),
        ("src/lib.rs", ""),
        ("tests/old.rs", "#[test]\nfn old() {}\n"),
    ];
    for sandbox in SANDBOXES {
        for (gate, new) in [
            ("go test .", go),
            ("node --test", node),
            ("cargo test", rust),
        ] {
            let set_up = if gate == "cargo test" {
                "cargo fetch"
            } else {
                ""
            };
            let config = format!(
                "gates: [{{name: test, run: {gate}}}]\nmutation: {{budget: 20m}}\nquick: true\npost_create: [{set_up}]"
            );
            let mut repo = confined(sandbox, &config, &old, &new);
            repo.add_rust_to_path();
            let ran = repo.run("reconcile greet --json").exits(0);
            assert_eq!(
                ran.json()["mutants"]["caught"],
                1,
                "{sandbox:?} {gate} {}",
                ran.all()
            );
            assert!(!ran.all().contains("set-up is repeated"), "{}", ran.all());
        }
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_hook_that_git_runs_for_a_ref_is_confined_as_the_others_are() {
    for sandbox in [Sandbox::Bubblewrap, Sandbox::Landlock] {
        let mut repo = confined(
            sandbox,
            "verify: [grep good value]\nquick: true",
            &[],
            &[("value", "good\n")],
        );
        repo.add_origin();
        repo.set_env("GH_TOKEN", "forge-token-value");
        for hook in [
            "reference-transaction",
            "post-index-change",
            "post-merge",
            "pre-push",
        ] {
            repo.script(
                &format!(".git/hooks/{hook}"),
                "cat >/dev/null; touch ~/escaped 2>/dev/null; [ -z \"$GH_TOKEN\" ]",
            );
        }
        for command in ["reconcile greet", "land greet", "clean"] {
            repo.run(command).exits(0);
            assert!(!repo.exists("../home/escaped"), "{sandbox:?} {command}");
        }
        assert_eq!(repo.read("value"), "good\n");
    }
}
