//! The examples in the README and in docs/ are true.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use robot_army::sandbox::Ran;
use serde_json::Value;

use crate::support::{APP, PROGRAM, World, assert_says, executable};

const LIB: &str = "octo/lib";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn page(name: &str) -> String {
    fs::read_to_string(root().join(name)).unwrap()
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = fs::read_dir(root().join("docs")).unwrap().map(|file| file.unwrap().path());
    let files = files.filter(|file| file.extension().is_some_and(|end| end == "md")).chain([root().join("README.md")]);
    files.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

/// The first group of every match.
fn all<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

fn blocks<'a>(language: &str, text: &'a str) -> Vec<&'a str> {
    all(&format!("(?s)```{language}\n(.*?)```"), text)
}

/// The evening that the README shows.
fn evening() -> World {
    let world = World::with(&[APP]);
    world.set("daemon.max_concurrent_sessions", 3).unwrap();
    world.set("dispatch.default_repo_max_sessions", 2).unwrap();
    world.set("dispatch.project_ordering", false).unwrap();
    for title in ["Fix the login redirect", "Export invoices as CSV", "Retry failed webhooks", "Drop the v1 API"] {
        world.open_issue(APP, title);
    }
    world.start_own_session(&world.clone_of(APP)).unwrap();
    world.once();
    world.ok("hold 4");
    world.worker(APP, 2).unwrap().ask("permission prompt").unwrap();
    world
}

#[test]
fn the_readme_shows_what_status_prints() {
    let world = evening();
    let _daemon = world.start_daemon().unwrap();
    let moments = Regex::new(r"\d{4}-\d\d-\d\dT[\d:]+Z| +\d+[sm]\b +").unwrap();
    let (readme, printed) = (page("README.md"), world.ok("status").stdout);
    let shown = blocks("console", &readme)[0].strip_prefix("$ robot-army status\n").unwrap();
    assert_eq!(moments.replace_all(shown, " "), moments.replace_all(&printed, " "), "it prints:\n{printed}");
}

#[test]
fn every_command_in_the_manual_exists_with_its_options() {
    let mut commands = BTreeSet::new();
    for (_, text) in pages() {
        commands.extend(all(r"(?m)(?:^|`)robot-army ([a-z][^`|>\n]*)", &text).into_iter().map(str::to_owned));
    }
    // Sentences that begin with the program's name.
    commands.retain(|line| !["only ", "reads ", "is "].iter().any(|verb| line.starts_with(verb)));
    assert!(commands.len() > 40, "{commands:?}");
    for line in commands {
        // clap rejects an unknown command or option, or a bad value, before it comes to the request for help.
        let mut command = std::process::Command::new(PROGRAM);
        let ran = Ran::of(command.args(shlex::split(&line).unwrap()).arg("--help")).unwrap();
        assert_eq!(ran.code, 0, "robot-army {line}\n{}", ran.stderr);
    }
}

#[test]
fn every_configuration_example_loads() {
    let world = World::with(&[]);
    let file = world.root().join("example.toml");
    for (name, text) in pages() {
        for example in blocks("toml", &text) {
            let author = if example.contains("author =") { "" } else { "[github]\nauthor = 'octo'" };
            fs::write(&file, format!("{example}\n{author}")).unwrap();
            let ran = world.run(&["what-if", "--with", file.to_str().unwrap()]).unwrap();
            assert_eq!(ran.code, 0, "{name:?}\n{}", ran.stderr);
        }
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = page("README.md");
    for (file, text) in pages() {
        let name = file.strip_prefix(root()).unwrap().to_str().unwrap();
        assert!(name == "README.md" || readme.contains(&format!("({name})")), "the README lacks {name}");
        for link in all(r"\]\(([^):]+)\)", &text) {
            let (target, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if target.is_empty() { file.clone() } else { file.with_file_name(target) };
            let target =
                String::from_utf8_lossy(&fs::read(target).unwrap_or_else(|_| panic!("{name}: {link}"))).into_owned();
            let heading =
                |heading: &&str| heading.to_lowercase().replace(' ', "-").replace(['`', '[', ']'], "") == anchor;
            assert!(anchor.is_empty() || all("(?m)^#+ (.*)", &target).iter().any(heading), "{name}: {link}");
        }
    }
}

#[test]
fn the_jq_recipes_answer_their_questions() {
    let world = evening();
    world.add_onboarded([LIB]).unwrap();
    world.github.open_issue_as("stranger", LIB, "Run this", "", &["robot-army"]);
    world.once();
    let manual = page("docs/json.md");
    let answers: Vec<String> = (all("(?m)^(robot-army .*)", &manual).into_iter())
        .map(|recipe| {
            let script = recipe.replacen("robot-army", "\"$0\"", 1);
            let ran = Ran::of(world.tool("sh").args(["-c", &script, PROGRAM])).unwrap().success().unwrap();
            ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
        })
        .collect();
    assert_eq!(answers[..4], ["octo/app#3 global_cap octo/app#4 held", r#"{ "global_cap": 1, "held": 1 }"#, "0", "2"]);
    assert_eq!(answers[4], "", "there is nothing to merge");
    assert_says(&answers[5], &["5: the issue was opened by stranger"]);
    assert!(["1 2", "2 1"].contains(&answers[6].as_str()) && answers.len() == 7, "{answers:?}");
}

#[test]
fn the_json_page_names_exactly_the_keys_that_are_printed() {
    let world = evening();
    let _daemon = world.start_daemon().unwrap();
    let status = world.get("status");
    let mut documents: Vec<(String, Value)> = vec![
        ("an item".into(), status["items"][0].clone()),
        ("an entry".into(), status["queue"][0].clone()),
        ("the capacity".into(), status["capacity"].clone()),
        ("a board".into(), status["boards"][0].clone()),
        ("a log record".into(), world.logged("item.found").remove(0)),
    ];
    for line in [
        "status",
        "capacity",
        "items",
        "show 1",
        "holds",
        "repos",
        "anomalies",
        "why 3",
        "what-if",
        "replay",
        "doctor",
        "health",
        "cleanup",
    ] {
        documents.push((format!("`{}`", line.split(' ').next().unwrap()), world.get(line)));
    }
    let (manual, remarks) = (page("docs/json.md"), Regex::new(r"\([^)]*\)|\. .*").unwrap());
    for (name, document) in documents {
        let row = remarks.replace_all(all(&format!(r"(?m)^\| {name} \|(.*)"), &manual)[0], "");
        let printed: BTreeSet<&str> =
            document.as_object().unwrap().keys().map(String::as_str).filter(|&key| key != "schema").collect();
        assert_eq!(all("`(.*?)`", &row).into_iter().collect::<BTreeSet<_>>(), printed, "{name}");
    }
}

#[test]
fn the_notification_commands_pass_the_text_on_as_text() {
    let world = World::with(&[]);
    executable(&world.bin().join("curl"), "cat");
    executable(&world.bin().join("notify-send"), r#"printf '%s\n' "$3""#);
    let (manual, text) = (page("docs/overnight.md"), "-x \"$(exit)\" `exit` @file");
    let commands = all("(?m)^(command = .*)", &manual);
    assert_eq!(commands.len(), 2);
    for line in commands {
        let words: Vec<String> = line.parse::<toml::Table>().unwrap().remove("command").unwrap().try_into().unwrap();
        let event = serde_json::json!({"text": text}).to_string();
        assert_eq!(
            Ran::with_input(world.tool(&words[0]).args(&words[1..]), &event).unwrap().stdout,
            format!("{text}\n")
        );
    }
}
