//! Cursor, through `cursor-agent -p`.

use serde_json::Value;

use super::{Access, Cli, Request, Transcript, string};
use crate::error::Result;
use crate::process::Job;

pub struct Cursor;

impl Cli for Cursor {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        job.add([
            "-p",
            "--trust",
            "--output-format",
            "stream-json",
            "--workspace",
        ])
        .add([request.dir]);
        // Not `--force`, which approves every command: the user allows commands in `.cursor/cli.json`, or adds it.
        if request.access == Access::Read {
            job.add(["--mode", "ask"]);
        }
        job.add(request.resume_with("--resume"));
        // A prompt on standard input is undocumented, and a whole one can be too long for an argument.
        let prompt = request.dir.join(".trellis/.runtime/prompt.md");
        crate::project::Project::at(request.dir).create_runtime()?;
        crate::files::write(&prompt, request.prompt)?;
        job.add(request.model_and_args("--model")).add([format!(
            "Read {} in full, and do as it says.",
            prompt.display()
        )]);
        job.input = crate::process::Input::Nothing;
        job.set("CURSOR_NON_INTERACTIVE", "1");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        match string(&event["type"]) {
            "system" => transcript.set_conversation(&event["session_id"]),
            "assistant" => transcript.say(string(&event["message"]["content"][0]["text"])),
            "tool_call" if event["subtype"] == "started" => {
                for (name, call) in event["tool_call"].as_object().into_iter().flatten() {
                    transcript.use_tool(&name.as_str().into(), &call["args"]);
                }
            }
            "result" if event["is_error"] == true => transcript.fail(string(&event["result"])),
            "result" => {
                transcript.completed = true;
                // `result` runs all of its messages together, so the last one is better if there was one.
                if transcript.message.is_empty() {
                    transcript.say(string(&event["result"]));
                }
            }
            _ => {}
        }
    }

    fn login_remedy(&self) -> &'static str {
        "Run `cursor-agent login`, or check CURSOR_API_KEY"
    }
}
