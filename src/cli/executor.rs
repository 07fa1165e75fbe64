//! `--executor`, and the command that a pod runs.

use std::path::PathBuf;

use crate::config::Layers;
use crate::error::Result;
use crate::project::Project;
use crate::reconcile::{Execute, reconcile};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Executor {
    /// In a worktree on this machine
    Local,
    /// As a Job in the cluster of your kubeconfig
    Kubernetes,
}

#[derive(clap::Args)]
pub struct PodArgs {
    /// Where the task's ConfigMap is mounted
    manifest: PathBuf,
    /// Where its volume is mounted
    work: PathBuf,
    /// The file for the termination message
    result: PathBuf,
}

impl Executor {
    pub fn function(self) -> Result<Execute> {
        if self == Self::Local {
            Ok(reconcile)
        } else {
            cluster::function()
        }
    }
}

pub use cluster::{dry_run, pod};

#[cfg(feature = "kubernetes")]
mod cluster {
    use super::*;
    use crate::cli::{Global, output};
    use crate::error::Doing;
    use crate::event::Sequence;
    use crate::kubernetes::{self, pod};
    use crate::process::Control;

    pub fn function() -> Result<Execute> {
        Ok(kubernetes::reconcile)
    }

    pub fn dry_run(
        global: &Global,
        project: &Project,
        layers: &Layers,
        dirs: &[PathBuf],
    ) -> Result<u8> {
        let list = kubernetes::dry_run(project, layers, dirs)?;
        let items = list["items"].as_array().into_iter().flatten();
        let row = |item: &serde_json::Value| {
            [&item["kind"], &item["metadata"]["name"]]
                .map(|cell| cell.as_str().unwrap_or_default().to_owned())
                .to_vec()
        };
        global.print(&list, || output::table("", items.map(row)));
        Ok(0)
    }

    pub fn pod(args: &PodArgs) -> Result<u8> {
        let print = |line: pod::Line| output::styled(serde_json::json!(line));
        let sequence = Sequence::default();
        let control = Control::new(move |event| print(pod::Line::Entry(sequence.entry(event))));
        let status = pod::run(&args.manifest, &args.work, &control.stop_on_signals()?)?;
        // The kubelet mounts this one file, so it cannot be replaced.
        std::fs::write(&args.result, pod::last_words(&status)).doing("write", &args.result)?;
        let code = status.state.exit_code();
        print(pod::Line::Status(Box::new(status)));
        Ok(code)
    }
}

#[cfg(not(feature = "kubernetes"))]
mod cluster {
    use super::*;

    fn missing<T>() -> Result<T> {
        Err(
            crate::error::Error::input("this build has no Kubernetes executor")
                .remedy("install it with `--features kubernetes`"),
        )
    }

    pub fn function() -> Result<Execute> {
        missing()
    }

    pub fn dry_run(_: &crate::cli::Global, _: &Project, _: &Layers, _: &[PathBuf]) -> Result<u8> {
        missing()
    }

    pub fn pod(_: &PodArgs) -> Result<u8> {
        missing()
    }
}
