//! What a session says and asks for, and that an answer reaches the request which the user saw, or none.

use std::path::PathBuf;
use std::{fs, thread};

use robot_army::sandbox::{Order, Ran, Worker};
use serde_json::{Value, json};

use crate::support::{APP, Kill, World, assert_says};
use crate::terminal::Terminal;

pub fn running() -> (World, Worker) {
    let (world, mut workers) = World::running(1);
    (world, workers.remove(0))
}

/// Item 1's.
pub fn requests(world: &World) -> Vec<Value> {
    let show = world.get("show 1");
    let all = [&show["request"]].into_iter().chain(show["other_requests"].as_array().unwrap());
    all.filter(|one| !one.is_null()).cloned().collect()
}

/// The ids of those that can be answered.
fn answerable(world: &World) -> Vec<String> {
    let requests = requests(world).into_iter();
    requests.filter(|one| one["answerable"] == true).map(|one| one["id"].as_str().unwrap().to_owned()).collect()
}

/// Gives the request's id.
pub fn call(world: &World, worker: &Worker, tool: &str, input: Value) -> String {
    let before = answerable(world).len();
    worker.order(&Order::Call { tool: tool.into(), input }).unwrap();
    world.until("the request", || answerable(world).len() > before);
    answerable(world).remove(before)
}

pub fn push(world: &World, worker: &Worker) -> String {
    call(world, worker, "Bash", json!({"command": "git push"}))
}

pub fn two_questions() -> Value {
    let options = json!([{"label": "Oak", "description": "lasts"}, {"label": "Pine"}]);
    json!({"questions": [{"question": "Wood?", "options": options, "multiSelect": true}, {"question": "Paint?"}]})
}

/// Those of subagents too.
fn transcripts(world: &World) -> Vec<PathBuf> {
    let mut find = world.tool("find");
    let found = Ran::of(find.arg(world.claude_dir().join("projects")).args(["-name", "*.jsonl"])).unwrap();
    found.stdout.lines().map(PathBuf::from).collect()
}

/// What the session has been told of its calls, once there are at least `count`.
pub fn decisions(world: &World, count: usize) -> Vec<Value> {
    let all = || {
        let text: String = transcripts(world).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        let blocks = text.lines().filter_map(|line| Some(line.parse::<Value>().ok()?["message"]["content"][0].clone()));
        blocks.filter(|block| block["type"] == "tool_result").map(|block| block["content"].clone()).collect::<Vec<_>>()
    };
    world.until("the decisions", || all().len() >= count);
    all()
}

/// The quote in each `needs_you` event.
pub fn announced(world: &World) -> Vec<Value> {
    world.logged("session.needs_you").iter().map(|news| news["detail"]["request"].clone()).collect()
}

#[test]
fn no_row_of_a_quoted_command_is_left_for_the_terminal_to_fold() {
    let (world, worker) = running();
    call(&world, &worker, "Bash", json!({"command": format!("rm {} `{}`", "/a".repeat(60), "b ".repeat(60))}));
    let asked =
        robot_army::sandbox::Ran::of(world.command(&["allow", "1", "--yes"]).env("COLUMNS", "80")).unwrap().stderr;
    assert!(asked.contains('┆') && asked.lines().all(|row| row.chars().count() <= 80), "{asked}");
}

#[test]
fn a_request_is_shown_whole_and_allowed_by_its_name_with_no_daemon() {
    let (world, worker) = running();
    world.refuses("allow 1 --yes", &["no request pending"]);
    world.refuses("deny 1", &["(octo/app#1) has no request pending"]);
    worker.order(&Order::Say("Mending it\x1b[2J.\n  - first".into())).unwrap();
    let input = json!({"file_path": "fence.rs", "old_string": "  pine", "new_string": "  oak\u{202e}\r\x1b[1A"});
    let id = call(&world, &worker, "Edit", input.clone());
    assert_eq!(world.get("show 1")["request"], json!({"id": id, "tool": "Edit", "input": input, "answerable": true}));
    let shown = world.ok("show 1").stdout;
    assert_says(&shown, &["│   - first", "│ fence.rs", "-   pine", r"+   oak\u{202e}\u{d}\u{1b}[1A", &id]);
    assert!(!shown.contains(['\x1b', '\r', '\u{202e}']));
    assert_says(world.ok("peek 1").stdout, &["fence.rs", "Do you want to proceed?"]);

    world.refuses("allow 1", &["fence.rs", "no terminal", &format!("--request {id}")]);
    world.refuses("allow 1 --request other", &["no request other"]);
    world.refuses(&format!("tell 1 yes --request {id}"), &["not a question"]);
    world.ok("tell 1 yes");
    assert_eq!(answerable(&world), [id.as_str()]);
    world.ok(&format!("allow 1 --request {id}"));
    assert_eq!(decisions(&world, 1), [json!({"behavior": "allow"})]);
    assert_eq!(world.logged("request.allowed")[0]["detail"], json!({"request": id, "tool": "Edit"}));

    world.end(&worker, 0);
    let ended = world.get("show 1");
    assert_eq!((&ended["last_message"], &ended["request"]), (&json!("Mending it\x1b[2J.\n  - first"), &Value::Null));
    world.refuses("peek 1", &["no session"]);
}

#[test]
fn a_yes_in_a_terminal_is_for_the_request_that_was_shown_and_not_for_its_twin() {
    let (world, worker) = running();
    push(&world, &worker);
    let terminal = Terminal::run(&world, &["allow", "1"]);
    terminal.until_shows("Allow it?");
    assert_says(terminal.screen(), &["git push"]);
    worker.order(&Order::Approve).unwrap();
    let twin = push(&world, &worker);
    terminal.press(&["y", "Enter"]);
    terminal.until_shows("exit=3");
    assert_eq!(answerable(&world), [twin]);

    world.ok("deny 1 later");
    let denied = json!({"behavior": "deny", "message": "The user refused this: later"});
    assert_eq!(decisions(&world, 2), [json!("in the terminal"), denied]);
}

#[test]
fn of_parallel_requests_each_takes_its_own_answer_and_only_one() {
    let (world, worker) = running();
    let [first, second] = ["a", "b"].map(|file| call(&world, &worker, "Read", json!({"file_path": file})));
    let allow = || world.run(&["allow", "1", "--request", &second]).unwrap().code;
    let mut codes = thread::scope(|both| [both.spawn(allow), both.spawn(allow)].map(|one| one.join().unwrap()));
    codes.sort_unstable();
    assert_eq!((codes, answerable(&world)), ([0, 3], vec![first]));
    worker.order(&Order::Approve).unwrap();
    assert_eq!(decisions(&world, 2), [json!({"behavior": "allow"}), json!("in the terminal")]);
}

#[test]
fn a_command_that_was_approved_elsewhere_and_runs_on_is_no_longer_pending() {
    let (world, worker) = running();
    let slow = call(&world, &worker, "Bash", json!({"command": "sleep '600'"}));
    let other = call(&world, &worker, "Read", json!({"file_path": "a"}));
    worker.order(&Order::ApproveSlow).unwrap();
    world.until("only the other to be listed", || answerable(&world) == [other.as_str()]);
    world.refuses(&format!("deny 1 --request {slow}"), &["pending"]);
}

#[test]
fn a_denial_that_the_session_ignores_is_refused_and_not_logged() {
    let (world, worker) = running();
    let [slow, other] = ["a", "b"].map(|url| call(&world, &worker, "WebFetch", json!({"url": url})));
    worker.order(&Order::ApproveSlow).unwrap();
    world.refuses(&format!("deny 1 --request {slow}"), &["has not denied", "approved elsewhere"]);
    assert_eq!((world.logged("request.denied"), answerable(&world)), (vec![], vec![other]));
}

#[test]
fn a_request_dies_with_an_escape_or_its_session_and_a_resumed_one_asks_anew() {
    let (world, worker) = running();
    let escaped = push(&world, &worker);
    worker.order(&Order::Escape).unwrap();
    world.refuses(&format!("allow 1 --request {escaped}"), &["pending"]);
    let killed = call(&world, &worker, "Write", json!({}));
    (&worker).kill().unwrap();
    world.until("the session to have ended", || world.item(APP, 1)["state"] == "interrupted");
    world.ok("resume 1");
    let anew = push(&world, &world.worker(APP, 1).unwrap());
    for old in [escaped, killed] {
        world.refuses(&format!("allow 1 --request {old}"), &["pending"]);
    }
    assert_eq!(answerable(&world), [anew]);
}

#[test]
fn questions_are_answered_in_words_one_each() {
    let (world, worker) = running();
    let id = call(&world, &worker, "AskUserQuestion", two_questions());
    assert_says(world.ok("show 1").stdout, &["Wood?", "[ ]  Oak   lasts", "Paint?", "TEXT --next TEXT"]);
    world.refuses(&format!("allow 1 --request {id}"), &["asks a question"]);
    assert_says(world.exits(2, &format!("tell 1 --request {id} a --next b --next c")).stderr, &["2 questions"]);
    world.ok(&format!("tell 1 Oak --request {id} --next none"));
    assert_eq!(decisions(&world, 1)[0]["updatedInput"]["answers"], json!({"Wood?": "Oak", "Paint?": "none"}));
    assert_eq!(worker.heard(), [""; 0]);
}

#[test]
fn each_request_is_announced_once_with_its_secrets_blanked() {
    let (world, worker) = running();
    world.set_repo(APP, "env", json!({"DATABASE": "open-sesame"})).unwrap();
    for command in ["login open-sesame", "API_KEY=abc deploy"] {
        call(&world, &worker, "Bash", json!({"command": command}));
        world.once();
        world.once();
        world.ok("deny 1");
    }
    assert_eq!(announced(&world), ["Bash: login ***", "Bash: API_KEY=*** deploy"]);
}

#[test]
fn of_parallel_requests_each_is_announced_in_its_turn_and_an_answer_says_that_more_wait() {
    let (world, worker) = running();
    for file in ["a", "b", "c"] {
        call(&world, &worker, "Read", json!({"file_path": file}));
    }
    let said = [(); 3].map(|()| {
        world.once();
        world.ok("allow 1 --yes").stdout
    });
    assert_eq!(announced(&world), ["Read: a", "Read: b", "Read: c"]);
    assert_says(&said[0], &["2 more requests", "show 1"]);
    assert!(!said[2].contains("more"), "{said:?}");
}

fn delegate(worker: &Worker, command: &str) {
    worker.order(&Order::Delegate { tool: "Bash".into(), input: json!({"command": command}) }).unwrap();
}

/// Waits until item 1 asks just this, of its terminal alone.
#[track_caller]
fn until_left_to_the_terminal(world: &World, command: &str) {
    let is_it = |one: &Value| one["input"]["command"] == command && one["answerable"] == false;
    world.until("its dialog", || matches!(&requests(world)[..], [one] if is_it(one)));
}

#[test]
fn the_request_of_one_subagent_is_not_mistaken_for_a_call_that_another_runs() {
    let (world, worker) = running();
    let terminal = Terminal::run(&world, &["attach", "1"]);
    terminal.until_shows("stand-in");
    delegate(&worker, "rm -r fence");
    until_left_to_the_terminal(&world, "rm -r fence");
    let asker = transcripts(&world).into_iter().find(|file| file.parent().unwrap().ends_with("subagents")).unwrap();
    let block = json!({"type": "tool_use", "id": "runs", "name": "Bash", "input": {"command": "make"}});
    let line = json!({"timestamp": jiff::Timestamp::now(), "message": {"content": [block]}});
    fs::write(asker.with_file_name("agent-other.jsonl"), line.to_string()).unwrap();
    until_left_to_the_terminal(&world, "rm -r fence");
    world.once();
    assert_eq!(announced(&world), ["Bash: rm -r fence"]);
    assert_says(world.ok("report").stdout, &["rm -r fence"]);

    // With no word from a hook, either call may be the one that asks.
    request_files(&world).for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(requests(&world), [Value::Null; 0]);
}

/// Gives the id of the only request, once there is one that can be answered.
fn until_kept(world: &World) -> String {
    world.until("the request", || answerable(world).len() == 1);
    answerable(world).remove(0)
}

#[test]
fn a_subagents_request_can_be_answered_until_someone_attaches_and_then_has_its_dialog() {
    let (world, worker) = running();
    delegate(&worker, "git push");
    let id = until_kept(&world);
    assert_eq!(world.item(APP, 1)["activity"], "needs_you");
    world.once();
    world.ok(&format!("allow 1 --request {id}"));
    assert_eq!(decisions(&world, 1), [json!({"behavior": "allow"})]);
    assert_eq!(world.item(APP, 1)["activity"], "working");

    delegate(&worker, "make");
    until_kept(&world);
    world.once();
    assert!(!world.ok("peek 1").stdout.contains("proceed"));
    Terminal::run(&world, &["attach", "1"]).until_shows("Do you want to proceed?");
    until_left_to_the_terminal(&world, "make");
    world.once();
    assert_eq!(announced(&world), ["Bash: git push", "Bash: make"]);
}

#[test]
fn a_subagents_call_that_another_hook_approves_is_not_kept() {
    let (world, worker) = running();
    for (command, approval) in [("true", Order::Approve), ("sleep 600", Order::ApproveSlow)] {
        delegate(&worker, command);
        until_kept(&world);
        worker.order(&approval).unwrap();
        world.until("the hook to end", || request_files(&world).count() == 0);
        assert_eq!(world.item(APP, 1)["activity"], "working");
    }
}

#[test]
fn a_subagents_dialog_is_not_held_back_where_nobody_can_tell_who_is_attached() {
    let world = World::with(&[]);
    let event = json!({"transcript_path": "t", "agent_id": "a", "tool_name": "Bash", "tool_input": {}}).to_string();
    let [files, socket] = ["files", "none.sock"].map(|name| world.root().join(name).display().to_string());
    for terminal in [&[][..], &[&*socket, "item-1"]] {
        let mut helper = world.command(&[&["hook", "request", &files], terminal].concat());
        let ran = Ran::with_input(helper.env("CLAUDE_PID", "1"), &event).unwrap();
        assert_eq!((ran.code, &*ran.stdout), (0, ""));
    }
}

fn request_files(world: &World) -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(world.state_dir().join("sessions")).unwrap().flatten().map(|file| file.path());
    files.filter(|file| file.extension().is_some_and(|kind| kind == "request"))
}

#[test]
fn with_no_dialog_the_hook_ends_without_a_verdict_and_the_request_is_left_to_the_terminal() {
    let (world, worker) = running();
    let id = push(&world, &worker);
    worker.set_status("busy").unwrap();
    world.until("the hook to end", || request_files(&world).count() == 0);
    worker.ask("permission prompt").unwrap();
    let request = &world.get("show 1")["request"];
    assert_eq!((&request["input"]["command"], &request["answerable"]), (&json!("git push"), &json!(false)));
    world.refuses(&format!("allow 1 --request {id}"), &["pending"]);
    world.refuses("allow 1 --yes", &["only the terminal", "attach 1"]);
    assert_eq!(decisions(&world, 0), [Value::Null; 0]);
}

#[test]
fn a_helper_that_cannot_work_gives_no_verdict_and_never_looks_at_the_configuration() {
    let world = World::with(&[]);
    fs::write(world.config_file(), "broken [").unwrap();
    let event = json!({"transcript_path": "t", "tool_name": "Bash", "tool_input": {}}).to_string();
    for (input, cause) in [("{", "cannot read the request"), (&*event, "cannot write /no/such/")] {
        let mut helper = world.command(&["hook", "request", "/no/such/place"]);
        let ran = Ran::with_input(helper.env("CLAUDE_PID", "1"), input).unwrap();
        assert_eq!((ran.code, &*ran.stdout), (1, ""));
        assert_says(ran.stderr, &[cause]);
    }
}
