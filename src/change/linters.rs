//! Tells the gates, and the parts of a gate's command, that surely run no tests.

use super::shell::{self, Shape};
use crate::config::Gate;

const LINTERS: &str = "ruff flake8 pylint mypy pyright basedpyright ty pyrefly black isort bandit pycodestyle \
    pyflakes codespell eslint prettier tsc vue-tsc biome oxlint stylelint standard xo rustfmt gofmt gofumpt \
    goimports golangci-lint staticcheck revive rubocop standardrb phpstan psalm phpcs shellcheck shfmt actionlint \
    yamllint hadolint markdownlint clang-format clang-tidy ktlint swiftlint typos";
const TEST_RUNNERS: &str = "pytest py.test unittest nose2 doctest jest vitest mocha ava tap jasmine karma \
    playwright cypress nextest tarpaulin llvm-cov gotestsum ginkgo rspec phpunit pest bats ctest prove";
/// Programs whose first operands say what they do.
const DISPATCHERS: &str =
    "cargo go deno dotnet mix dart make gmake just task rake npm pnpm yarn bun composer";
/// Programs that check nothing.
const HELPERS: &str = "cd echo printf true set export tee sh bash";
const LINT_WORDS: &str = "lint lints linter linting fmt format formatting clippy vet typecheck typechecks \
    typing types style styles spelling";
const TEST_WORDS: &str = "test tests spec specs e2e unit integration coverage";

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn says(lists_of_words: [&str; 2], text: &str) -> bool {
    let text = text.to_lowercase().replace("type-check", "typecheck");
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    words.any(|word| lists_of_words.iter().any(|list| lists(list, word)))
}

fn says_lint(text: &str) -> bool {
    says([LINT_WORDS, LINTERS], text) && !says_test(text)
}

fn says_test(text: &str) -> bool {
    says([TEST_WORDS, TEST_RUNNERS], text)
}

#[derive(PartialEq)]
enum Does {
    Lint,
    Test,
    Nothing,
    Unknown,
}

fn does(words: &[String]) -> Does {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let words = match &words[..] {
        [python, "-m", rest @ ..] if python.contains("python") => rest,
        ["uvx" | "bunx", rest @ ..] | ["npm" | "pnpm" | "yarn", "exec" | "dlx", rest @ ..] => rest,
        words => words,
    };
    let [path, arguments @ ..] = words else {
        return Does::Nothing;
    };
    let program = path.rsplit('/').next().unwrap_or(path);
    let operands: Vec<&str> = (arguments.iter().copied())
        .take_while(|word| *word != "--")
        .filter(|word| !word.starts_with(['-', '+']) && *word != "run")
        .collect();
    // `make` takes several targets; the others take one, and then its arguments.
    let is_recipe = lists("make gmake just task rake", program);
    let mut targets = operands.iter().take(if is_recipe { usize::MAX } else { 1 });
    let is_lint_target = lists(DISPATCHERS, program)
        && !operands.is_empty()
        && targets.all(|word| says_lint(word) || (program, *word) == ("cargo", "check"));
    // The command of `sh -c` is listed by itself.
    let runs_script = program.ends_with("sh") && !arguments.contains(&"-c");
    // A linter is given the folder `tests` too.
    let names_tests = |word: &&str| {
        says_test(word)
            && (lists(DISPATCHERS, program) || !word.trim_end_matches('/').ends_with("tests"))
    };
    if lists(LINTERS, program) || is_lint_target {
        Does::Lint
    } else if lists(HELPERS, program) && !runs_script {
        Does::Nothing
    } else if (program != "test" && says_test(program)) || arguments.iter().any(names_tests) {
        Does::Test
    } else {
        Does::Unknown
    }
}

/// `command` without the linters that it names itself. What they have against altered code says nothing of the tests.
pub fn without_linters(command: &str) -> String {
    shell::without(command, |words| {
        // It also builds what the tests run.
        let builds = words.iter().any(|word| word.ends_with("tsc"))
            && !words.iter().any(|word| word == "--noEmit");
        does(words) == Does::Lint && !builds
    })
}

/// Whether `gate` surely runs no tests, going by its programs, or else by its name.
pub fn is_linter(gate: &Gate) -> bool {
    let shape = Shape::of(&gate.run);
    let all: Vec<Does> = shape.commands.iter().map(|words| does(words)).collect();
    if all.contains(&Does::Test) || (shape.is_incomplete && says([TEST_RUNNERS, ""], &gate.run)) {
        return false;
    }
    let is_known = !shape.is_incomplete && !all.contains(&Does::Unknown);
    (is_known && all.contains(&Does::Lint)) || (!gate.name.contains(' ') && says_lint(&gate.name))
}
