//! Which packages of a workspace can affect which, going by the names in their manifests.

use std::sync::LazyLock;

use regex_lite::Regex;

/// The files that give a package its name, and list those that it uses.
pub const MANIFESTS: [&str; 2] = ["package.json", "Cargo.toml"];

static NAME: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?m)(?:^|[{,])\s*"?name"?\s*[:=]\s*["']([^"']+)"#).ok());

#[derive(Clone, serde::Serialize)]
pub struct Package {
    pub folder: String,
    pub name: String,
    #[serde(skip)]
    pub manifest: String,
}

impl Package {
    pub fn read(folder: &str, manifest: String) -> Self {
        let name = NAME.as_ref().and_then(|it| it.captures(&manifest));
        Self {
            folder: folder.trim_end_matches('/').to_owned(),
            name: name.map(|it| it[1].to_owned()).unwrap_or_default(),
            manifest,
        }
    }

    /// Any mention counts, since a test too many is the safe mistake.
    fn uses(&self, other: &Self) -> bool {
        let mut words = self
            .manifest
            .split(|c: char| !c.is_alphanumeric() && !"@/_-".contains(c));
        let folder = format!("/{}", other.folder.rsplit('/').next().unwrap_or_default());
        words.any(|word| (!word.is_empty() && word == other.name) || word.ends_with(&folder))
    }
}

/// Those of `others` that none of `used` leads to.
pub fn unreached(mut used: Vec<Package>, mut others: Vec<Package>) -> Vec<Package> {
    while let Some(package) = used.pop() {
        used.extend(others.extract_if(.., |other| package.uses(other)));
    }
    others
}
