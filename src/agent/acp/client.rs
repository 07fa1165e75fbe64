//! Our side of the exchange: one request at a time, from `initialize` to the end of the turn.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    CancelNotification, ContentBlock, Implementation, InitializeRequest, LoadSessionRequest,
    NewSessionRequest, PromptRequest, ResumeSessionRequest, TextContent,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::updates::{self, Exchange};
use super::{Acp, permission};
use crate::agent::{Failure, Request, Transcript, string};
use crate::process::Outbox;

const METHOD_NOT_FOUND: i64 = -32601;
/// A longer message is dropped.
const LONGEST_MESSAGE: usize = 64 << 20;
/// Several agents end their turn at a refusal. This is how often one is told to go on.
const MOST_NUDGES: u32 = 3;

/// The request that awaits its answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Initialize,
    NewSession,
    Resume,
    Load,
    ChooseModel,
    Prompt,
}

/// Our side of one conversation with an agent.
pub struct Client<'a> {
    preset: Acp,
    request: &'a Request<'a>,
    outbox: Outbox,
    step: Step,
    id: u64,
    /// The start of a line that has yet to end.
    partial: String,
    session: String,
    can_resume: bool,
    can_load: bool,
    /// The name that the agent gives itself.
    name: String,
    turn: Exchange,
    nudges: u32,
}

impl<'a> Client<'a> {
    pub fn start(preset: Acp, request: &'a Request<'a>, outbox: Outbox) -> Self {
        let mut client = Self {
            preset,
            request,
            outbox,
            step: Step::Initialize,
            id: 0,
            partial: String::new(),
            session: String::new(),
            can_resume: false,
            can_load: false,
            name: String::new(),
            turn: Exchange::default(),
            nudges: 0,
        };
        // With no capabilities on offer, the agent uses its own files and shell, inside the sandbox.
        let hello = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new("trellis", env!("CARGO_PKG_VERSION")));
        client.ask(Step::Initialize, "initialize", hello);
        client
    }

    pub fn read_lines(&mut self, lines: &str, transcript: &mut Transcript) {
        for piece in lines.split_inclusive('\n') {
            if self.partial.len() < LONGEST_MESSAGE {
                self.partial.push_str(piece);
            }
            if piece.ends_with('\n') {
                let line = std::mem::take(&mut self.partial);
                if let Ok(message) = serde_json::from_str(&line)
                    && !transcript.is_over
                {
                    self.read(&message, transcript);
                }
            }
        }
    }

    fn read(&mut self, message: &Value, transcript: &mut Transcript) {
        let id = &message["id"];
        match message["method"].as_str() {
            // Before the prompt, these replay an old conversation.
            Some("session/update") if self.step == Step::Prompt => {
                self.turn.update(&message["params"]["update"], transcript);
            }
            Some(_) if id.is_null() => {}
            Some("session/request_permission") => {
                let answer =
                    permission::answer(self.request, &self.name, &message["params"], &self.turn);
                if let Some(why) = answer.refusal {
                    transcript.actions.push(format!("refused: {why}"));
                    self.turn.refusal = Some(why);
                }
                self.send(json!({"id": id, "result": answer.response}));
            }
            Some(_) => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                self.send(json!({"id": id, "error": error}));
            }
            None if *id != self.id => {}
            None if message["error"].is_object() => self.read_error(&message["error"], transcript),
            None => self.read_result(&message["result"], transcript),
        }
    }

    fn read_result(&mut self, result: &Value, transcript: &mut Transcript) {
        match self.step {
            Step::Initialize => self.open_session(result, transcript),
            Step::NewSession | Step::Resume | Step::Load => {
                if let Some(id) = result["sessionId"].as_str() {
                    id.clone_into(&mut self.session);
                }
                if self.can_resume || self.can_load {
                    transcript.set_conversation(&self.session.as_str().into());
                }
                self.choose_model(result, transcript);
            }
            Step::ChooseModel => self.prompt(self.request.prompt),
            Step::Prompt => {
                self.turn.count(self.preset, &result["usage"], transcript);
                let is_cut_short =
                    matches!(string(&result["stopReason"]), "end_turn" | "cancelled");
                match self.turn.refusal.take() {
                    Some(why) if is_cut_short && self.nudges < MOST_NUDGES => {
                        self.nudges += 1;
                        self.prompt(&format!(
                            "That step was refused: {why}. Go on without it, and end with your account of the work."
                        ));
                    }
                    _ => {
                        let failure = updates::of_turn(self.preset, result, &self.turn, transcript);
                        self.end(failure, transcript);
                    }
                }
            }
        }
    }

    fn read_error(&mut self, error: &Value, transcript: &mut Transcript) {
        let mut failure = updates::of_error(error);
        match self.step {
            Step::Resume if error["code"] == METHOD_NOT_FOUND && self.can_load => {
                return self.load();
            }
            Step::Resume | Step::Load => failure.code += " error resuming session",
            Step::Initialize | Step::ChooseModel if failure.status.is_none() => {
                failure = Failure::unavailable(failure.text);
            }
            _ => {}
        }
        self.end(Some(failure), transcript);
    }

    fn open_session(&mut self, hello: &Value, transcript: &mut Transcript) {
        let version = &hello["protocolVersion"];
        if *version != 1 {
            let why = format!("it speaks version {version} of ACP, and trellis speaks version 1");
            return self.end(Some(Failure::unavailable(why)), transcript);
        }
        let capabilities = &hello["agentCapabilities"];
        self.can_resume = capabilities["sessionCapabilities"]["resume"].is_object();
        self.can_load = capabilities["loadSession"] == true;
        string(&hello["agentInfo"]["name"]).clone_into(&mut self.name);
        let Some(conversation) = self.request.resume else {
            return self.ask(
                Step::NewSession,
                "session/new",
                NewSessionRequest::new(self.request.dir),
            );
        };
        self.session.clone_from(&conversation.id);
        if self.can_resume {
            let resume = ResumeSessionRequest::new(self.session.clone(), self.request.dir);
            // The schema lets an empty list be left out, and not every agent does.
            let mut resume = json!(resume);
            resume["mcpServers"] = json!([]);
            self.ask(Step::Resume, "session/resume", resume);
        } else {
            self.load();
        }
    }

    fn load(&mut self) {
        let load = LoadSessionRequest::new(self.session.clone(), self.request.dir);
        self.ask(Step::Load, "session/load", load);
    }

    /// The presets have their model from a flag.
    fn choose_model(&mut self, session: &Value, transcript: &mut Transcript) {
        let (Acp::Any, Some(model)) = (self.preset, &self.request.agent.model) else {
            return self.prompt(self.request.prompt);
        };
        let mut options = session["configOptions"].as_array().into_iter().flatten();
        let id = &self.session;
        if let Some(option) = options.find(|option| option["category"] == "model") {
            let choice = json!({"sessionId": id, "configId": option["id"], "value": model});
            self.ask(Step::ChooseModel, "session/set_config_option", choice);
        } else if session["models"].is_object() {
            let choice = json!({"sessionId": id, "modelId": model});
            self.ask(Step::ChooseModel, "session/set_model", choice);
        } else {
            let why =
                "it offers no choice of `model` through ACP; give it one with `args` or `env`";
            self.end(Some(Failure::unavailable(why.to_owned())), transcript);
        }
    }

    fn prompt(&mut self, text: &str) {
        let blocks = vec![ContentBlock::Text(TextContent::new(text))];
        let prompt = PromptRequest::new(self.session.clone(), blocks);
        self.ask(Step::Prompt, "session/prompt", prompt);
        let cancel = CancelNotification::new(self.session.clone());
        self.outbox
            .say_last(line(json!({"method": "session/cancel", "params": cancel})));
    }

    fn end(&mut self, failure: Option<Failure>, transcript: &mut Transcript) {
        self.outbox.say_last(String::new());
        transcript.completed = failure.is_none();
        transcript.failure = failure;
        transcript.is_over = true;
        // How it takes the end of its input says nothing about the turn.
        transcript.exits_badly = true;
    }

    fn ask(&mut self, step: Step, method: &str, params: impl Serialize) {
        self.step = step;
        self.id += 1;
        // Only a path that is not text fails, and the agent then says what it lacks.
        let params = serde_json::to_value(params).unwrap_or_default();
        self.send(json!({"id": self.id, "method": method, "params": params}));
    }

    fn send(&self, message: Value) {
        self.outbox.send(&line(message));
    }
}

fn line(mut message: Value) -> String {
    message["jsonrpc"] = json!("2.0");
    format!("{message}\n")
}
