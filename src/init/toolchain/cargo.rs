//! What a Cargo project's gates depend on.

use serde_json::json;

use super::ci::Ci;
use super::root::{Root, texts};
use super::steps::Findings;

pub fn read(root: &Root, ci: &Ci) -> Findings {
    let manifest = root.toml("Cargo.toml");
    let workspace = &manifest["workspace"];
    let mut folders = root.matching(&texts(&workspace["members"]), "Cargo.toml");
    folders.retain(|folder| !texts(&workspace["exclude"]).contains(&folder.as_str()));
    if manifest.get("package").is_some() && !folders.contains(&String::new()) {
        folders.insert(0, String::new());
    }
    let package = |folder: &String| {
        let path = format!("./{folder}/Cargo.toml");
        let name = root.toml(&path)["package"]["name"].as_str()?.to_owned();
        Some((root.package(&name, folder, &path), true))
    };
    let runs_nextest = ci
        .commands()
        .any(|words| words.starts_with(&["cargo", "nextest"]));
    Findings {
        facts: json!({
            "is_workspace": workspace.is_object(),
            "uses_nextest": (runs_nextest || root.has(".config/nextest.toml")) && which::which("cargo-nextest").is_ok(),
        }),
        packages: folders.iter().filter_map(package).collect(),
        build: None,
    }
}
