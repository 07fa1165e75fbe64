//! The sandbox on macOS, through `sandbox-exec`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::layout::{Access, Layout, Reach};

pub const IS_MAC: bool = cfg!(target_os = "macos");

/// The system's `mktemp`, Apple's `git` and `cc`, and Claude Code write to these whatever `TMPDIR` says.
pub fn shared_folders() -> Vec<PathBuf> {
    let ask = |name: &str| {
        let answer = Command::new("/usr/bin/getconf")
            .arg(name)
            .output()
            .ok()?
            .stdout;
        Some(PathBuf::from(String::from_utf8(answer).ok()?.trim()))
    };
    let own = ["DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"]
        .into_iter()
        .filter_map(ask);
    own.chain(["/tmp".into()]).collect()
}

/// Opens the `shared` folders, but not a home that lies in one. A rule that is there already stays.
pub fn open(layout: &mut Layout, shared: &[PathBuf], home: Option<&Path>) {
    let mut opened = Layout::default();
    shared
        .iter()
        .for_each(|folder| opened.set(folder, Access::Write));
    home.iter().for_each(|home| opened.set(home, Access::Read));
    opened.extend(layout);
    *layout = opened;
}

/// The program and its arguments, up to the job's own. In a profile, the last rule that matches wins.
pub fn wrapper(layout: &Layout, reach: Reach) -> Vec<OsString> {
    let mut profile = String::from(
        r#"(version 1) (allow default) (deny file-write*) (allow file-write* (subpath "/dev"))"#,
    );
    profile += match reach {
        Reach::Anything => "",
        Reach::Machine => {
            r#" (deny network-outbound (remote ip)) (allow network-outbound (remote ip "localhost:*"))"#
        }
        Reach::Sealed => {
            " (deny network*) (deny appleevent-send) (deny signal) (allow signal (target same-sandbox))"
        }
    };
    let mut words = vec![OsString::from("/usr/bin/sandbox-exec")];
    // Paths go in as parameters, so that no character in one can end its rule.
    for (index, (path, access)) in layout.changes(|_| Access::Read).into_iter().enumerate() {
        let mut parameter = OsString::from(format!("-DPATH_{index}="));
        parameter.push(path);
        words.push(parameter);
        let rules: &[&str] = match access {
            Access::Read | Access::Discard => &["allow file-read*", "deny file-write*"],
            Access::Write => &["allow file-read* file-write*"],
            Access::Hidden => &["deny file-read* file-write*"],
        };
        for rule in rules {
            profile += &format!(r#" ({rule} (subpath (param "PATH_{index}")))"#);
        }
    }
    words.extend(["-p".into(), profile.into(), "--".into()]);
    words
}

#[cfg(test)]
mod tests {
    use super::{Access, Layout, Reach, wrapper};

    #[test]
    fn a_temporary_folder_is_opened_under_its_real_path_and_a_home_in_it_stays_closed() {
        let folder = tempfile::tempdir().unwrap();
        let [real, link] =
            ["private", "tmp"].map(|name| folder.path().canonicalize().unwrap().join(name));
        std::fs::create_dir_all(real.join("home")).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let mut layout = Layout::default();
        super::open(
            &mut layout,
            std::slice::from_ref(&link),
            Some(&link.join("home")),
        );
        assert_eq!(
            layout.changes(|_| Access::Read),
            [(&*real, Access::Write), (&*real.join("home"), Access::Read)]
        );
    }

    #[test]
    fn a_deeper_rule_comes_later_and_a_path_stays_out_of_the_profile() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().join(r#"a") (allow default"#);
        std::fs::create_dir_all(top.join(".git")).unwrap();
        let mut layout = Layout::default();
        layout.set(&top.join(".git"), Access::Read);
        layout.set(&top, Access::Write);
        let words = wrapper(&layout, Reach::Anything);
        let words: Vec<_> = words.iter().map(|word| word.to_str().unwrap()).collect();
        assert!(words[1].starts_with("-DPATH_0=") && words[2].ends_with("/.git"));
        assert!(words[4].ends_with(r#"(deny file-write* (subpath (param "PATH_1")))"#));
        assert_eq!(words[4].matches("allow default").count(), 1);
    }
}
