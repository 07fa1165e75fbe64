//! Changes on real repositories.

mod files;
mod hunks;
mod inline;
mod settings;

use tempfile::TempDir;

use crate::change::files::ChangedFiles;
use crate::change::{self, overlays};
use crate::config::{Config, Layers};
use crate::git::{Edits, Git, TreeId};

type Files<'a> = &'a [(&'a str, &'a str)];

/// As the content of a file, deletes it.
const GONE: &str = "\0";

struct Case {
    _folder: TempDir,
    git: Git,
    config: Config,
    point: TreeId,
    tree: TreeId,
}

fn config(yaml: &str) -> Config {
    let file = ("reconcile.yaml".to_owned(), yaml.to_owned());
    let layers = Layers::read(|_| Ok(None)).unwrap();
    layers.resolve_text(Some(file)).unwrap()
}

fn case(before: Files, edits: Files) -> Case {
    let folder = tempfile::tempdir().unwrap();
    let git = Git::init(folder.path()).unwrap();
    let edited = |tree: &TreeId, files: Files| {
        let entry = |text: &str| git.trees().store_blob("100644", text.as_bytes()).unwrap();
        let edits: Edits = (files.iter())
            .map(|(path, text)| (path.to_string(), (*text != GONE).then(|| entry(text))))
            .collect();
        git.trees().edited(tree, &edits).unwrap()
    };
    let point = edited(&git.index().tree_of_folder("none").unwrap(), before);
    Case {
        tree: edited(&point, edits),
        point,
        git,
        config: config(""),
        _folder: folder,
    }
}

impl Case {
    fn under(self, yaml: &str) -> Self {
        Self {
            config: config(yaml),
            ..self
        }
    }

    fn changed(&self) -> ChangedFiles {
        ChangedFiles::of(&self.git, &self.config, &self.point, &self.tree).unwrap()
    }

    fn new_tests(&self) -> Vec<String> {
        Vec::from_iter(self.roles().new_tests.into_iter().map(|file| file.path))
    }

    fn all_touched(&self) -> Vec<change::Touched> {
        self.changed().touched(&self.git, [&self.point, &self.tree])
    }

    fn touched(&self) -> Vec<String> {
        Vec::from_iter(self.all_touched().into_iter().map(|file| file.change.path))
    }

    fn roles(&self) -> change::Roles {
        self.changed().roles(&self.git, &self.point).unwrap()
    }

    fn replay(&self) -> TreeId {
        let restored = [self.touched(), self.new_tests()].concat();
        overlays::replay_tree(&self.git, &self.config, &self.point, &self.tree, &restored).unwrap()
    }

    fn old_code(&self) -> TreeId {
        overlays::old_code_tree(&self.git, &self.config, &self.point, &self.tree).unwrap()
    }

    fn text(&self, tree: &TreeId, path: &str) -> String {
        self.git.trees().text_at(tree, path).unwrap()
    }

    fn paths(&self, tree: &TreeId) -> Vec<String> {
        Vec::from_iter(
            self.git
                .trees()
                .files(tree)
                .unwrap()
                .into_iter()
                .map(|file| file.0),
        )
    }
}
