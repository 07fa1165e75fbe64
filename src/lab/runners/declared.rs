//! A runner that an ecosystem's manifest declares. Its tests are in JUnit XML, and a module that does not compile is in
//! its output.

use std::collections::BTreeSet;

use super::found::{Found, add_line};
use super::{Runner, Setting};
use crate::config::{Patterns, Reports};
use crate::lab::cases::CaseStatus;
use crate::manifests;
use crate::process::Job;

pub struct Declared {
    rules: &'static Reports,
    /// Only then is it worth a walk through the files to look for reports.
    is_used: bool,
    errors: String,
    found: Found,
}

impl Declared {
    pub fn new(rules: &'static Reports) -> Self {
        Self {
            rules,
            is_used: false,
            errors: String::new(),
            found: Found::default(),
        }
    }
}

impl Runner for Declared {
    fn prepare(&mut self, setting: &Setting, job: &mut Job) {
        self.is_used = self
            .rules
            .programs
            .iter()
            .any(|name| setting.command.has_words(&[name]));
        let tests = setting.focus.iter().flat_map(|focus| &focus.tests);
        let classes =
            BTreeSet::from_iter(tests.map(|id| id.split([':', '$']).next().unwrap_or(id)));
        // A class may go by a title, which selects nothing.
        let is_name = |class: &&str| {
            class
                .chars()
                .all(|c| c.is_alphanumeric() || "._".contains(c))
        };
        if !self.is_used || classes.is_empty() || !classes.iter().all(is_name) {
            return;
        }
        for (name, template) in &self.rules.select {
            if let Ok(more) =
                manifests::render_text(name, template, &serde_json::json!({"classes": classes}))
            {
                job.add_to(name, &more);
            }
        }
    }

    fn read(&mut self, line: &str) {
        self.is_used |= self
            .rules
            .banner
            .as_ref()
            .is_some_and(|banner| line.ends_with(banner));
        if !self.is_used {
            return;
        }
        if let Some(module) = self.rules.not_loaded.0.captures(line) {
            self.found.push(
                &module[1],
                CaseStatus::NotLoaded,
                &std::mem::take(&mut self.errors),
            );
        } else if let Some(error) = self.rules.error.0.captures(line) {
            add_line(&mut self.errors, &error[1]);
        }
    }

    fn reports(&self) -> Option<Patterns> {
        self.is_used.then(|| self.rules.files().ok())?
    }

    fn finish(self: Box<Self>, _: &[&str]) -> Found {
        self.found
    }
}
