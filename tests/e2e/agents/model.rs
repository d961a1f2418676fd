//! A model on loopback, with just enough of the Messages API for Claude Code and of the Responses API for Codex.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use jiff::Timestamp;
use robot_army::sandbox::{Listener, Response, converse};
use serde_json::{Value, json};

pub const LAST_WORDS: &str = "That is all done.";

#[derive(Clone, Copy)]
pub enum Refusal {
    UsageLimit { seconds: i64 },
    SignedOut,
}

#[derive(Default)]
struct State {
    /// The shell command that the next turn runs.
    command: Option<String>,
    /// Words of a prompt, and the tools that are called together in answer to it, with their inputs.
    calls: Vec<(String, Vec<(String, Value)>)>,
    paused: bool,
    refusal: Option<Refusal>,
    requests: Vec<String>,
    answers: u64,
    /// Only those of the conversation. A request on the side, as for a title, costs nothing.
    paid_answers: u64,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    unpaused: Condvar,
}

pub struct Model {
    shared: Arc<Shared>,
    listener: Listener,
}

/// What one paid answer uses: fresh input, input from the cache, and output.
const TOKENS: [u64; 3] = [300, 50, 7];

/// One answer, in neither API's form.
struct Answer {
    id: u64,
    /// With none, it says its last words.
    command: Option<String>,
    tokens: [u64; 3],
}

impl Model {
    pub fn start() -> Self {
        let shared = Arc::new(Shared::default());
        let served = shared.clone();
        let listener = Listener::start(move |stream| {
            converse(stream, |request| {
                let body = serde_json::from_slice(request.body()).unwrap_or_default();
                Some(match request.uri().path() {
                    "/v1/messages" => served.messages(&body),
                    "/v1/responses" => served.responses(&body),
                    _ => Response::error(404, "this model has no such route"),
                })
            })
        });
        Self { shared, listener: listener.unwrap() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.listener.address)
    }

    pub fn will_run(&self, command: &str) {
        self.state().command = Some(command.to_owned());
    }

    /// For Claude Code, in the conversation whose prompt has these words.
    pub fn will_call(&self, words: &str, calls: &[(&str, Value)]) {
        let calls = calls.iter().map(|(tool, input)| ((*tool).to_owned(), input.clone())).collect();
        self.state().calls.push((words.to_owned(), calls));
    }

    /// While it is paused, a turn stays under way.
    pub fn set_paused(&self, paused: bool) {
        self.state().paused = paused;
        self.shared.unpaused.notify_all();
    }

    /// For Codex's requests.
    pub fn refuse(&self, refusal: Option<Refusal>) {
        self.state().refusal = refusal;
    }

    pub fn was_told(&self, text: &str) -> bool {
        self.state().requests.iter().any(|request| request.contains(text))
    }

    /// In the one request that has it most often.
    pub fn times_told(&self, text: &str) -> usize {
        self.state().requests.iter().map(|request| request.matches(text).count()).max().unwrap_or(0)
    }

    pub fn forget(&self) {
        self.state().requests.clear();
    }

    /// So far, in the order of `TOKENS`.
    pub fn tokens(&self) -> [u64; 3] {
        let answers = self.state().paid_answers;
        TOKENS.map(|each| each * answers)
    }
}

fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn offers(body: &Value, tool: &str) -> bool {
    elements(&body["tools"]).iter().any(|offered| offered["name"] == tool)
}

fn event_stream(events: &[Value]) -> Response {
    let events = events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
    let response = Response { status: 200, headers: Vec::new(), body: events.collect::<String>().into() };
    response.with("content-type", "text/event-stream")
}

/// The command with which a model would read the files that a message points at.
fn reading(message: &Value) -> Option<String> {
    let texts = elements(&message["content"]).iter().filter_map(|part| part["text"].as_str());
    let words = texts.flat_map(|text| text.split(|c: char| c.is_whitespace() || "`'\",;:()".contains(c)));
    let mut paths = words.map(|word| word.trim_end_matches('.'));
    paths.find(|path| path.starts_with('/') && Path::new(path).is_file()).map(|path| format!("cat {path}"))
}

impl Shared {
    fn answer(&self, body: &Value, in_conversation: bool, first: Option<String>) -> Answer {
        let mut state = self.state.lock().unwrap();
        state.requests.push(body.to_string());
        let mut state = self.unpaused.wait_while(state, |state| state.paused).unwrap();
        state.answers += 1;
        if !in_conversation {
            return Answer { id: state.answers, command: None, tokens: [0; 3] };
        }
        state.paid_answers += 1;
        Answer { id: state.answers, command: first.or_else(|| state.command.take()), tokens: TOKENS }
    }

    fn messages(&self, body: &Value) -> Response {
        let Answer { id, command, tokens: [fresh, cached, output] } = self.answer(body, offers(body, "Bash"), None);
        let calls =
            command.map_or_else(|| self.calls_for(body), |line| vec![("Bash".into(), json!({"command": line}))]);
        let call = |(index, (tool, input)): (usize, &(String, Value))| {
            (
                json!({"type": "tool_use", "id": format!("toolu_{id}_{index}"), "name": tool, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            )
        };
        let words = (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": LAST_WORDS}));
        let (blocks, stop) = if calls.is_empty() {
            (vec![words], "end_turn")
        } else {
            (calls.iter().enumerate().map(call).collect(), "tool_use")
        };
        let usage = json!({"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": output});
        let message = json!({
            "type": "message", "id": format!("msg_{id}"), "role": "assistant", "model": body["model"],
            "content": [], "usage": usage,
        });
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, (block, delta)) in blocks.iter().enumerate() {
            events.extend([
                json!({"type": "content_block_start", "index": index, "content_block": block}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
                json!({"type": "content_block_stop", "index": index}),
            ]);
        }
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}));
        events.push(json!({"type": "message_stop"}));
        event_stream(&events)
    }

    fn calls_for(&self, body: &Value) -> Vec<(String, Value)> {
        let (prompt, planned) = (body["messages"][0].to_string(), &mut self.state.lock().unwrap().calls);
        let index = planned.iter().position(|(words, _)| offers(body, "Bash") && prompt.contains(words));
        index.map(|index| planned.remove(index).1).unwrap_or_default()
    }

    fn responses(&self, body: &Value) -> Response {
        if let Some(refusal) = self.state.lock().unwrap().refusal {
            return refusal.response();
        }
        let first = elements(&body["input"]).last().filter(|last| last["role"] == "user").and_then(reading);
        let Answer { id, command, tokens: [fresh, cached, output] } =
            self.answer(body, offers(body, "exec_command"), first);
        let item = match command {
            Some(command) => json!({
                "type": "function_call", "call_id": format!("call_{id}"), "name": "exec_command",
                "arguments": json!({"cmd": command, "yield_time_ms": 30_000}).to_string(),
            }),
            None => json!({
                "type": "message", "id": format!("msg_{id}"), "role": "assistant",
                "content": [{"type": "output_text", "text": LAST_WORDS}],
            }),
        };
        let usage = json!({
            "input_tokens": fresh + cached, "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": output, "total_tokens": fresh + cached + output,
        });
        let id = format!("resp_{id}");
        event_stream(&[
            json!({"type": "response.created", "response": {"id": id}}),
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
        ])
    }
}

impl Refusal {
    fn response(self) -> Response {
        match self {
            Self::UsageLimit { seconds } => {
                let reset = Timestamp::now().as_second() + seconds;
                Response::json(429, &json!({"error": {"type": "usage_limit_reached", "resets_at": reset}}))
                    .with("x-codex-primary-used-percent", 100)
                    .with("x-codex-primary-window-minutes", 300)
                    .with("x-codex-primary-reset-at", reset)
            }
            Self::SignedOut => {
                Response::json(401, &json!({"error": {"code": "invalid_api_key", "message": "The key has expired."}}))
            }
        }
    }
}
