//! Answers an agent's requests for permission by its role. An agent need not ask, so this confines nothing.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use agent_client_protocol_schema::v1::{
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome, ToolKind,
};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::updates::Exchange;
use crate::agent::{Access, Request, string};
use crate::project::normalize;

pub struct Answer {
    pub response: RequestPermissionResponse,
    /// Why it is a no.
    pub refusal: Option<String>,
}

/// `agent` is the name that the agent gives itself.
pub fn answer(request: &Request, agent: &str, params: &Value, turn: &Exchange) -> Answer {
    let mut call = params["toolCall"].as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(known)) = turn.calls.get(string(&params["toolCall"]["toolCallId"])) {
        call.retain(|_, value| !value.is_null());
        for (key, value) in known {
            call.entry(key).or_insert_with(|| value.clone());
        }
    }
    // Ids differ everywhere. A later option of one kind may do more, and an `always` is written to the user's settings.
    let first = |kind: &str| {
        let mut options = params["options"].as_array().into_iter().flatten();
        options.find(|option| option["kind"] == kind)?["optionId"].as_str()
    };
    let mut refusal = objection(request, agent, &Value::Object(call)).map(str::to_owned);
    if refusal.is_none() && first("allow_once").is_none() {
        refusal = Some("it could only be allowed for good".to_owned());
    }
    let outcome = match first(if refusal.is_some() {
        "reject_once"
    } else {
        "allow_once"
    }) {
        Some(id) => {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id.to_owned()))
        }
        None => RequestPermissionOutcome::Cancelled,
    };
    Answer {
        response: RequestPermissionResponse::new(outcome),
        refusal,
    }
}

fn objection(request: &Request, agent: &str, call: &Value) -> Option<&'static str> {
    let kind = ToolKind::deserialize(&call["kind"]).unwrap_or_default();
    let is_granted = request.tools.iter().any(|tool| {
        let names = [&call["kind"], &call["name"], &call["title"]].map(string);
        names.iter().any(|name| name.eq_ignore_ascii_case(tool))
            || (kind == ToolKind::Fetch && tool.to_lowercase().starts_with("web"))
    });
    let paths = paths(call, request.dir);
    let stay_in = |folder: &Path| paths.iter().all(|path| path.starts_with(folder));
    match (kind, request.access) {
        (ToolKind::Read | ToolKind::Search | ToolKind::Think, _) => None,
        (ToolKind::SwitchMode, _) => Some("the mode is the user's to choose"),
        // It asks only to leave its own sandbox.
        (ToolKind::Execute, _) if agent.to_lowercase().contains("codex") => {
            Some("commands stay in the agent's own sandbox")
        }
        (ToolKind::Execute, _) if touches_history(call) => {
            Some("trellis itself commits and pushes, and the stash is the user's")
        }
        (ToolKind::Edit | ToolKind::Delete | ToolKind::Move, Access::Work) => {
            (!stay_in(request.sandbox.top())).then_some("that file is outside the worktree")
        }
        (ToolKind::Edit | ToolKind::Delete | ToolKind::Move, Access::Plan) => {
            let is_of_task = !paths.is_empty() && stay_in(&request.dir.join(".trellis/tasks"));
            (!is_of_task).then_some("this role writes only the task's own files")
        }
        (_, Access::Work) => None,
        _ if is_granted => None,
        _ => Some("this role only reads"),
    }
}

fn paths(call: &Value, dir: &Path) -> Vec<PathBuf> {
    let listed = ["locations", "content"].map(|key| call[key].as_array());
    let listed = listed
        .into_iter()
        .flatten()
        .flatten()
        .map(|place| &place["path"]);
    let given = ["path", "file_path", "filePath", "fileName"].map(|key| &call["rawInput"][key]);
    let paths = listed.chain(given).filter_map(Value::as_str);
    paths.map(|path| normalize(&dir.join(path))).collect()
}

fn touches_history(call: &Value) -> bool {
    static GIT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let options = r#"(\s+(-[cC]\s+("[^"]*"|'[^']*'|\S)+|-\S+))*"#;
        Regex::new(&format!(r"(?m)(^|[;&|(]|-l?c\s+.?)\s*(\w+=\S*\s+)*(\S*/)?git{options}\s+(commit|push|stash)($|[^\w-])")).ok()
    });
    // Gemini CLI has the command in the title alone.
    let command = match &call["rawInput"]["command"] {
        Value::String(command) => command.clone(),
        Value::Array(words) => words.iter().map(string).collect::<Vec<_>>().join(" "),
        _ => string(&call["title"]).to_owned(),
    };
    GIT.as_ref().is_none_or(|git| git.is_match(&command))
}
