//! RSpec, through the helper in `manifests/ruby`.

use super::{Runner, Setting};
use crate::process::Job;
use crate::text;

pub struct Rspec;

impl Runner for Rspec {
    fn prepare(&mut self, setting: &Setting, job: &mut Job) {
        if let Some(scripts) = setting.scripts {
            let helper = scripts.join("ruby/trellis_rspec.rb");
            job.add_to(
                "SPEC_OPTS",
                &format!("--require {}", text::quoted(&helper.to_string_lossy())),
            );
        }
    }
}
