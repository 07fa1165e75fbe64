//! Gives a job its services, and keeps the prepared data that makes a database start quickly.
//!
//! The data is made once for each version of the program, in a sandbox like the job's. It lies in git's own folder,
//! which every job can read and none can write.

use std::path::PathBuf;
use std::time::Duration;

use super::Sandbox;
use crate::error::{Doing, Error, Result};
use crate::process::services::{self, Need, Preparation, Service};
use crate::process::{Control, Job};
use crate::{files, text};

const TIME_TO_PREPARE: Duration = Duration::from_mins(5);

impl Sandbox<'_> {
    /// Has `job` run among instances of its own of `services`. Call it just before `confine`.
    pub fn serve(
        &self,
        job: &mut Job,
        services: &[Service],
        need: Need,
        control: &Control,
    ) -> Result<()> {
        if services.is_empty() {
            return Ok(());
        }
        let mut services = services.to_vec();
        for service in &mut services {
            if let Some(preparation) = service.preparation.clone() {
                let folder = self.prepared(service, &preparation, job, control)?;
                service.preparation = Some(Preparation {
                    folder,
                    ..preparation
                });
            }
        }
        services::wrap(job, &services, need)
    }

    /// The folder with the prepared data. There is none if the program is missing, which its start will then report.
    fn prepared(
        &self,
        service: &Service,
        preparation: &Preparation,
        like: &Job,
        control: &Control,
    ) -> Result<Option<PathBuf>> {
        let version = Job::shell(&preparation.version, &self.project.root, TIME_TO_PREPARE)
            .capture(control)?;
        if !version.exit.ok() {
            return Ok(None);
        }
        // The others name what each run has its own of.
        let constants =
            Vec::from_iter(service.env.iter().filter(|(_, value)| !value.contains('$')));
        let settings = serde_json::json!([preparation.run, constants]).to_string();
        let all = self.git.common_dir.join("trellis-services");
        let folder = all.join(text::digest([settings.as_bytes(), &version.stdout]));
        let _lock = files::lock(&all.join("lock"))?;
        if folder.is_dir() {
            return Ok(Some(folder));
        }
        let unfinished = all.join("unfinished");
        files::remove(&unfinished)?;
        files::create_dir(&unfinished)?;
        // The program may run as another user, who cannot reach git's folder.
        let script = format!(
            "set -e; export DATA=$(mktemp -d); trap 'rm -rf \"$DATA\"' EXIT\n{}\ncp -R \"$DATA\"/. {}",
            preparation.run,
            text::quoted(&unfinished.to_string_lossy())
        );
        let mut job = Job::shell(&script, &like.dir, TIME_TO_PREPARE);
        constants
            .iter()
            .for_each(|(name, value)| job.set(name, value));
        let mut sandbox = self.clone();
        sandbox.open(&unfinished);
        sandbox.confine(&mut job)?;
        let finished = job.run(&all.join("log"), control)?;
        if !finished.exit.ok() {
            let output = finished.output();
            let message = format!(
                "the data of service `{}` could not be prepared ({}):\n{}",
                service.name,
                finished.exit,
                text::last_lines(&output, 1500)
            );
            return Err(Error::environment(message)
                .remedy("mend its installation, or give the service a `run` command of your own"));
        }
        std::fs::rename(&unfinished, &folder).doing("create", &folder)?;
        Ok(Some(folder))
    }
}
