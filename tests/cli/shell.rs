//! What a shell, a pager and an editor get.

use crate::support::*;

#[test]
fn completions_and_man_pages_know_the_commands_and_flags() {
    let repo = Repo::bare();
    for shell in ["bash", "zsh", "fish"] {
        repo.run(&format!("completions {shell}"))
            .exits(0)
            .says("reconcile")
            .says("in-place");
    }
    repo.run("man")
        .exits(0)
        .says(".TH trellis 1")
        .says("Exit codes");
    repo.run("man ../man1").exits(0);
    has(&repo.read("../man1/trellis-task-create.1"), r"\-\-parent");
}

#[test]
fn a_reader_that_leaves_ends_it_quietly() {
    let repo = Repo::new(GATE, WORKS);
    for args in [
        "status",
        "status --json",
        "context greet --role check",
        "graph",
        "completions bash",
        "man",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        // Another test's child may hold the reading end between its fork and its exec.
        eventually("the pipe to close", || {
            std::io::Write::write(&mut &writer, b"x").is_err()
        });
        let ran = Ran::from(repo.trellis(args).stdout(writer).output().unwrap());
        assert_eq!(
            (ran.code, ran.stderr.as_str()),
            (if args == "--help" { 0 } else { 141 }, ""),
            "{args}"
        );
    }
}

#[test]
fn a_run_goes_on_when_nobody_reads_its_progress() {
    let repo = Repo::new(GATE, WORKS);
    let (_, writer) = std::io::pipe().unwrap();
    Ran::from(
        repo.trellis("reconcile greet")
            .stderr(writer)
            .output()
            .unwrap(),
    )
    .exits(0);
    assert_eq!(repo.delivered(), "value");
}

#[test]
#[ignore = "needs tmux"]
fn no_color_takes_the_colour_off_a_terminal() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    let has_colour = |variable: &str, args: &str, last_words: &str| {
        let tmux = format!("tmux -S $OUT/tmux-{}-{}", variable.len(), args.len());
        repo.sh(&format!("{tmux} new -d -x 120 -y 40 '{variable} timeout --foreground 170 trellis {args}; read x'"));
        eventually(last_words, || {
            repo.sh(&format!("{tmux} capture-pane -p"))
                .contains(last_words)
        });
        let screen = repo.sh(&format!("{tmux} capture-pane -p -e && {tmux} kill-server"));
        regex_lite::Regex::new("\x1b\\[(3[0-8]|9[0-7])")
            .unwrap()
            .is_match(&screen)
    };
    for (args, last_words) in [
        ("status", "Greet"),
        ("status nothing", "error"),
        ("watch", "Not all proven"),
    ] {
        assert!(has_colour("", args, last_words), "{args}");
        assert!(!has_colour("NO_COLOR=1", args, last_words), "{args}");
    }
}

/// Whether the schema that `trellis schema` prints accepts a file.
pub fn schema_accepts(repo: &Repo, yaml: &str) -> bool {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler
        .add_resource("urn:schema", repo.run("schema").exits(0).json())
        .unwrap();
    let schema = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas
        .validate(&serde_saphyr::from_str(yaml).unwrap(), schema)
        .is_ok()
}

#[test]
fn init_links_a_schema_that_accepts_good_files_and_no_slips() {
    let repo = Repo::bare();
    repo.write("Cargo.toml", "[package]\nname = 'app'\n");
    repo.run("init -u ana").exits(0);
    let written = repo.read(".trellis/reconcile.yaml");
    let link = written
        .lines()
        .find_map(|line| line.strip_prefix("# yaml-language-server: $schema="))
        .unwrap();
    assert_eq!(
        repo.json(&format!(".trellis/{link}")),
        repo.run("schema").json()
    );
    for good in [
        &written,
        "phases: {check: {timeout: 15m, until: verified}}\nlimits: {iterations: 5, wait: 12h}\ncontext_injection: {max_file_bytes: 1}",
        "gates:\nphases: {finish: null}",
    ] {
        assert!(schema_accepts(&repo, good), "{good}");
    }
    for slip in [
        "gaets: []",
        "limits: {iteratons: 3}",
        "limits: {iterations: many}",
        "gates: [{name: x}]",
    ] {
        assert!(!schema_accepts(&repo, slip), "{slip}");
    }
}
