//! Tells from a confined job's output that a write was refused, and where.

use super::probe::Kind;
use crate::text;

/// Cargo names the path two lines before the error.
const REACH: usize = 600;

text::patterns! {
    /// After other words, such as Perl's "at" and PHP's "in", a path is that of the program that wrote.
    NAMES_TARGET = r"^( ?[:,@-] | \(os error \d+\)(:| at) )";
    PATH = r#"['`"‘]((?:\.\.?|~)?/[^'`"’\n]*)['`"’]|([^\s'`"‘’:]*/[^\s'`"‘’:]*)"#;
}

/// No entry in `sandbox.write` mends these.
const IMPOSSIBLE_ON_A_MAC: [(&str, &str); 2] = [
    (
        "sandbox_apply",
        "a sandbox cannot start inside another on macOS. Turn the tool's own off, as with `swift test --disable-sandbox`",
    ),
    (
        "ps: Operation not permitted",
        "`ps` cannot start in a sandbox on macOS, since it is setuid. Use `pgrep`",
    ),
];

/// What to tell a person about the first refused write in `output`.
pub fn refused_write(kind: Kind, output: &str) -> Option<String> {
    if kind == Kind::Seatbelt
        && let Some((_, what)) = IMPOSSIBLE_ON_A_MAC
            .iter()
            .find(|(sign, _)| output.contains(sign))
    {
        return Some(format!(
            "{what}; or put `sandbox: off` in .trellis/reconcile.yaml"
        ));
    }
    // The system's error, whichever letter a tool starts it with.
    let (before, after) = output.split_once(match kind {
        Kind::Bubblewrap => "ead-only file system",
        Kind::Landlock => "ermission denied",
        Kind::Seatbelt => "peration not permitted",
    })?;
    // An agent's stream has its commands' output inside JSON.
    let plain = |text: &str| text.replace("\\n", "\n").replace("\\\"", "\"");
    let before = plain(text::tail(before, REACH));
    let after = plain(text::head(after, REACH));
    let rest_of_line = after.lines().next().unwrap_or_default();

    let follows = NAMES_TARGET
        .iter()
        .any(|pattern| pattern.is_match(rest_of_line));
    let path = match paths(rest_of_line).first() {
        Some(path) if follows => Some(*path),
        _ => paths(&before).pop(),
    };
    // These words are also those of a file's own permissions, which would hold us back too.
    let is_open_to_us = |path: &str| {
        let existing = std::path::Path::new(path)
            .ancestors()
            .find(|ancestor| ancestor.exists());
        path.starts_with('/')
            && existing.is_some_and(|folder| {
                rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
            })
    };
    if kind == Kind::Landlock && !path.is_some_and(is_open_to_us) {
        return None;
    }
    let path = text::one_line(path.unwrap_or("a path outside the worktree"), 300);
    let caution = if path.contains(".git/") {
        "Git's own files are read-only on purpose; if that must change"
    } else {
        "If that should be allowed"
    };
    Some(format!(
        "the sandbox refused a write to {path}. {caution}, add it or its folder to `sandbox.write` in .trellis/reconcile.yaml"
    ))
}

fn paths(text: &str) -> Vec<&str> {
    let found = PATH.iter().flat_map(|path| path.captures_iter(text));
    found
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_no_sandbox_on_a_mac_allows_is_not_blamed_on_a_write() {
        for output in [
            "sandbox-exec: sandbox_apply: Operation not permitted",
            "sh: /bin/ps: Operation not permitted",
        ] {
            let advice = super::refused_write(super::Kind::Seatbelt, output).unwrap();
            assert!(
                advice.contains("macOS") && !advice.contains("sandbox.write"),
                "{advice}"
            );
        }
    }

    #[test]
    fn the_path_is_found_in_each_tools_words() {
        for (output, path) in [
            (
                "/bin/sh: 1: cannot create /a/b: Read-only file system\n/c/d",
                "/a/b",
            ),
            (
                "touch: cannot touch '/a/b c': Read-only file system",
                "/a/b c",
            ),
            (
                "File \"/x.py\"\nOSError: [Errno 30] Read-only file system: '/a/b'",
                "/a/b",
            ),
            (
                "at /x.js\nError: EROFS: read-only file system, open '/a/b'",
                "/a/b",
            ),
            (
                "failed to create `/a/b`\n\nCaused by:\n  Read-only file system (os error 30)",
                "/a/b",
            ),
            (
                r#"{"output":"ok\nmkdir ../b: read-only file system\n","cwd":"/w"}"#,
                "../b",
            ),
            (
                "/x.rb:1:in `write': Read-only file system @ rb_sysopen - /a/b (Errno::EROFS)",
                "/a/b",
            ),
            ("/x.zsh:1: read-only file system: /a/b", "/a/b"),
            (
                "/x.ts\nError: Read-only file system (os error 30): mkdir '/a/b'",
                "/a/b",
            ),
            (
                "cannot open /a/b: Read-only file system at /x.pl line 1.",
                "/a/b",
            ),
            (
                "java.io.FileNotFoundException: /a/b (Read-only file system)",
                "/a/b",
            ),
        ] {
            let on_a_mac = output
                .replace("ead-only file system", "peration not permitted")
                .replace("error 30", "error 1");
            for (kind, output) in [
                (super::Kind::Bubblewrap, output),
                (super::Kind::Seatbelt, &on_a_mac),
            ] {
                let advice = super::refused_write(kind, output).unwrap();
                assert!(advice.contains(&format!("write to {path}. ")), "{advice}");
            }
        }
        assert_eq!(
            super::refused_write(super::Kind::Bubblewrap, "/a/b: Permission denied"),
            None
        );
    }
}
