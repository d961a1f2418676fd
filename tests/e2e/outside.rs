//! What is expected of other programs and services: gh, Claude Code, tokens, proxies and webhooks.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use robot_army::sandbox::{Fault, Ran};
use serde_json::{Value, json};

use crate::setting_up::complaints;
use crate::support::{APP, World, assert_says, executable};

const NOT_FOR_APPS: &str = r#"{"message": "Resource not accessible by integration"}"#;

#[test]
fn doctor_names_what_would_keep_a_session_from_its_pull_request() {
    let world = World::with(&[APP]);
    executable(&world.bin().join("gh"), "echo 'Token: secret' >&2; exit 1");
    executable(&world.bin().join("out"), r#"echo '{"loggedIn": false}'; exit 1"#);
    world.set("worker.binary", "out").unwrap();
    world.github.fail(Fault::on("/pulls").answer(403, &[], NOT_FOR_APPS));
    let said = complaints(&world, 4).join("\n");
    assert_says(&said, &["warn gh", "gh auth login", "fail sign-in", "fail octo/app pull requests"]);
    assert!(!said.contains("secret"), "{said}");
}

#[test]
fn submodules_and_sections_that_match_nothing_are_named() {
    let world = World::with(&[APP]);
    world.push_upstream(APP, ".gitmodules", "[submodule \"lib\"]\n");
    world.github.rename_repo(APP, "octo/renamed");
    for section in ["octo/tool", "octo/renamed", "OCTO/app"] {
        world.set_repo(section, "permission_mode", "manual").unwrap();
    }
    let sections = ["robot-army onboard octo/tool", "call the section"];
    let said = complaints(&world, 0);
    assert_eq!(said.len(), 3, "{said:?}");
    assert_says(said.join("\n"), &[&sections[..], &["git submodule update --init"]].concat());
    world.once();
    assert_says(world.notices(), &sections);
}

#[test]
fn init_and_doctor_go_on_with_an_apps_token() {
    let world = World::with(&[]);
    let clone = world.add_repo(APP).unwrap();
    let token = fs::read_to_string(world.root().join("token")).unwrap();
    fs::remove_file(world.config_file()).unwrap();
    world.github.fail(Fault::on("GET /user").answer(403, &[], NOT_FOR_APPS));
    executable(&world.bin().join("claude"), r#"echo '{"loggedIn": true}'"#);
    let mut init = world.command(&["init", "--yes", "--api-base", &world.github.url()]);
    let ran = Ran::of(init.current_dir(clone).env("GH_ENTERPRISE_TOKEN", token).env("GH_TOKEN", "other")).unwrap();
    let ran = ran.success().unwrap();
    assert_says(ran.stderr, &["set `author`", "issues by octo"]);
    assert_says(ran.stdout, &["octo/app label"]);
}

#[test]
fn a_socks_proxy_gets_the_request_and_one_that_cannot_be_used_stops_it() {
    let world = World::with(&[APP]);
    world.set("github.api_base", "https://github.invalid/api/v3").unwrap();
    let poll = |proxy: &str| Ran::of(world.command(&["run", "--once"]).env("all_proxy", proxy)).unwrap();
    assert_says(poll("gopher://127.0.0.1").stderr, &["all_proxy does not hold a proxy"]);

    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("socks5h://{}", proxy.local_addr().unwrap());
    let (asked, heard) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let (mut peer, mut bytes) = (proxy.accept().unwrap().0, [0; 512]);
        assert!(peer.read(&mut bytes).unwrap() > 0);
        peer.write_all(&[5, 0]).unwrap();
        let length = peer.read(&mut bytes).unwrap();
        asked.send(String::from_utf8_lossy(&bytes[..length]).into_owned()).unwrap();
    });
    assert_eq!(poll(&address).code, 1);
    assert_says(heard.try_recv().unwrap(), &["github.invalid"]);
}

#[test]
fn only_the_webhooks_text_is_escaped_and_a_redirect_is_no_delivery() {
    let world = World::with(&[APP]);
    let heard = world.root().join("heard");
    world.set("notifications.events", ["failure"]).unwrap();
    world.set("notifications.webhook_url", format!("{}/hook", world.github.url())).unwrap();
    world.set("notifications.command", json!(["tee", heard])).unwrap();
    world.github.fail(Fault::on("/hook").answer(302, &[("location", "/sign-in")], ""));
    world.github.fail(Fault::on("/sign-in").status(200));
    world.github.open_issue_as("stranger", APP, "<!channel> & co", "", &["robot-army"]);
    world.once();
    let post = world.github.requests().into_iter().find(|request| request.target == "/hook").unwrap();
    assert_says(&serde_json::from_str::<Value>(&post.body).unwrap()["text"], &["&lt;!channel&gt; &amp; co"]);
    assert_says(fs::read_to_string(heard).unwrap(), &["<!channel> & co"]);
    let sent = world.logged("notify").into_iter().find(|record| record["detail"]["channel"] == "webhook").unwrap();
    assert_eq!(sent["outcome"], "failed");
    assert_says(&sent["detail"]["reason"], &["302"]);
}

#[test]
fn a_lone_surrogate_in_claudes_state_blocks_no_launch() {
    let world = World::with_issues(1);
    let file = world.claude_dir().join(".claude.json");
    fs::write(&file, fs::read_to_string(&file).unwrap().replacen('{', r#"{"history": "cut \ud83d","#, 1)).unwrap();
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "active");
}

#[test]
fn looking_creates_no_database_and_a_watcher_finds_the_one_that_appears() {
    let world = World::named("robot-army-");
    let follower = world.spawn(&mut world.command(&["log", "--follow"])).unwrap();
    let looks = "status why items capacity snapshot repos holds anomalies log what-if replay doctor";
    looks.split(' ').for_each(|look| _ = world.ok(look));
    world.exits(4, "health");
    world.exits(3, "show 1");
    assert!(!world.state_dir().join("state.db").exists());
    world.ok("pause");
    world.until("the log to follow", || follower.stdout().contains("pause"));
}
