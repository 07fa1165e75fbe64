//! Any program as an agent: the prompt on standard input, its final message on standard output.

use super::{Cli, Failure, Request, Transcript};
use crate::error::Result;
use crate::process::Job;
use crate::text;

/// `EX_TEMPFAIL` of sysexits.h.
const TRY_AGAIN_LATER: i32 = 75;
/// More than is ever shown of one line.
const ACTION_BYTES: usize = 8 << 10;

pub struct Command;

impl Cli for Command {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        job.add(&request.agent.args);
        if let Some(model) = &request.agent.model {
            job.set("TRELLIS_MODEL", model);
        }
        Ok(())
    }

    fn read_lines(&self, lines: &str, transcript: &mut Transcript) {
        transcript.add_to_message(lines);
        transcript.actions.extend(
            lines
                .lines()
                .filter(|line| !line.trim().is_empty())
                .map(|line| text::head(line, ACTION_BYTES).to_owned()),
        );
    }

    fn exited(&self, code: i32, stderr: &str, transcript: &mut Transcript) {
        transcript.completed = code == 0;
        let said = [
            text::tail(transcript.message.trim(), 140),
            text::tail(stderr.trim(), 140),
        ]
        .join(" ");
        let kind = match code {
            TRY_AGAIN_LATER => Failure::TRY_LATER,
            _ => Failure::PLAIN,
        };
        transcript.failure = (code != 0).then(|| Failure::new(kind, format!("exit {code} {said}")));
    }

    fn attach(&self, _id: &str) -> Option<Vec<String>> {
        None
    }

    fn login_remedy(&self) -> &'static str {
        "Check the agent's credentials"
    }
}
