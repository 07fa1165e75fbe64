//! The per-test results of a gate, as `trellis verify --json` and the file beside its log give them.

use std::path::Path;

use serde_json::{Value, json};

use super::Repo;

pub struct Tested {
    pub gate: Value,
    pub cases: Vec<Value>,
}

impl Repo {
    /// A project with these files, where cargo is on the path.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let mut repo = Self::new("", "");
        for (path, content) in files {
            repo.write(path, content);
        }
        let ignored = "target\nCargo.lock\nnode_modules\n__pycache__\n.pytest_cache\nown*\n";
        repo.write(".gitignore", ignored);
        repo.put_on_path(Path::new(env!("CARGO")).parent().unwrap());
        repo
    }

    pub fn put_on_path(&mut self, folder: &Path) {
        let path = self.sh("echo \"$PATH\"");
        self.set_env("PATH", &format!("{}:{path}", folder.display()));
    }

    #[track_caller]
    pub fn test(&self, run: &str, exit_code: i32) -> Tested {
        self.test_gate(json!({"run": run}), exit_code)
    }

    /// Makes `gate` the only gate, and runs it.
    #[track_caller]
    pub fn test_gate(&self, gate: Value, exit_code: i32) -> Tested {
        self.configure(&format!("gates: [{gate}]"));
        self.commit();
        let ran = self.run("verify --json --no-cache");
        let gate = ran.json()["gates"][0].take();
        assert_eq!(gate["exit_code"], exit_code, "{}", ran.all());
        let file = Path::new(gate["log"].as_str().unwrap()).with_extension("cases");
        assert_eq!(file.exists(), !gate["tests"].is_null(), "{gate}");
        let cases =
            std::fs::read(file).map_or(Vec::new(), |bytes| serde_json::from_slice(&bytes).unwrap());
        Tested { gate, cases }
    }
}

impl Tested {
    /// Exactly these cases, each as its status and id, in any order.
    #[track_caller]
    pub fn gives(self, expected: &[&str]) -> Self {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let line = |case: &Value| format!("{} {}", text(&case["status"]), text(&case["id"]));
        let mut lines: Vec<String> = self.cases.iter().map(line).collect();
        let mut expected = expected.to_vec();
        lines.sort();
        expected.sort_unstable();
        assert_eq!(lines, expected, "{}", self.log());
        let count = |starts: &[&str]| {
            let counts = |line: &&String| starts.iter().any(|start| line.starts_with(start));
            lines.iter().filter(counts).count()
        };
        let counts = json!({"passed": count(&["passed"]), "failed": count(&["failed", "not_loaded"]), "skipped": count(&["skipped"])});
        assert_eq!(self.gate["tests"], counts, "{}", self.log());
        self
    }

    #[track_caller]
    pub fn gives_no_results(self) {
        assert_eq!(self.gate["tests"], Value::Null, "{}", self.log());
    }

    /// The failure of `id` comes before the runner's own output, with `message`.
    #[track_caller]
    pub fn explains(self, id: &str, message: &str) -> Self {
        let lead = self.output().split("\n\n").next().unwrap();
        super::has(lead, &format!(" {id}\n"));
        let case = self.cases.iter().find(|case| case["id"] == id).unwrap();
        super::has(case["message"].as_str().unwrap(), message);
        super::has(lead, message);
        self
    }

    #[track_caller]
    pub fn hides(self, text: &str) -> Self {
        super::lacks(self.output(), text);
        self
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        super::has(&self.log(), text);
        self
    }

    pub fn output(&self) -> &str {
        self.gate["output"].as_str().unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.gate["log"].as_str().unwrap()).unwrap()
    }
}

/// A project in which each file `tests/NAME` is a test that passes if `sh` runs it well. The task lists three criteria.
pub fn with_script_tests(config: &str, arms: &str) -> super::Repo {
    let gates = "gates: [{name: test, run: sh run.sh, report: out/report.xml}]\nquick: true\nmutation: off\nlimits: {iterations: 1, debug: 0, parallel: 3}";
    let gates = gates
        .lines()
        .filter(|line| !config.contains(line.split(' ').next().unwrap()));
    let repo = super::Repo::uncommitted(
        &format!("{config}\n{}", Vec::from_iter(gates).join("\n")),
        "",
    );
    let helpers = r#"me=${TRELLIS_TASK##*--}; cat >"$OUT/last-$me"; echo "$me" >>"$OUT/who"
build() { echo good >"$1"; echo "grep good $1" >"tests/has-$1"; echo "COVERS $2: has-$1"; }"#;
    repo.script(
        "../agent.sh",
        &format!("{helpers}\ncase \"$TRELLIS_ROLE $me\" in\n{arms}\nesac"),
    );
    repo.write("run.sh", r#"mkdir -p out; code=0
for test in tests/*; do
  echo "<testcase name='${test#tests/}'>"; sh "$test" >&2 || { echo '<failure/>'; code=1; }; echo '</testcase>'
done >out/report.xml; exit $code
"#);
    repo.write("tests/old", "true\n");
    repo.write(".gitignore", "out\n");
    repo.write_task("prd.md", "# Tags\n\nWHOLE-GOAL\n\n## Acceptance criteria\n\n- A `Vec<T>` is *stored*\n- It is served\n- It is shown\n");
    repo.commit();
    repo
}

/// A task whose agent writes 300 lines that a test needs, and deletes a line of the settings that none does.
pub fn with_slipped_hunk() -> super::Repo {
    let arms = r#""implement "*) seq -f 'line %g of 300' 300 >api; echo 'grep 300 api' >tests/serves; echo 'COVERS 1: serves'
printf 'name = shop\nport = 80\n' >settings;;"#;
    let repo = with_script_tests("mutation: report", arms);
    repo.write("settings", "name = shop\nowner = required\nport = 80\n");
    repo.write_task(
        "prd.md",
        "# Serve\n\n## Acceptance criteria\n\n- It is served\n",
    );
    repo.commit();
    repo
}
