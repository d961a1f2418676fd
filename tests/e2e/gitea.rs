//! Against a real Gitea. `make test-gitea` installs one and runs these.

mod server;

use std::fs;

use robot_army::sandbox::{Ran, Worker};
use serde_json::{Value, json};

use self::server::{Gitea, add_token, add_user};
use crate::support::{APP, World, assert_says, column, list};
use crate::web::Web;

const BRANCH: &str = "robot-army/issue-1-task";

fn onboarded() -> (World, Gitea) {
    let world = World::named("robot-army-");
    let gitea = Gitea::start(&world);
    world.set("feedback.deliver", ["checks", "conflicts", "reviews"]).unwrap();
    world.onboard(APP).unwrap();
    (world, gitea)
}

/// The session of issue 1, which has pushed its own README.
fn at_work(world: &World, gitea: &Gitea) -> Worker {
    gitea.open_issue(&[&gitea.add_label("robot-army")]);
    world.once();
    let worker = world.worker(APP, 1).unwrap();
    push(&worker, "ours\n");
    worker
}

fn push(worker: &Worker, readme: &str) {
    worker.commit("README.md", readme).unwrap();
    worker.push().unwrap();
}

fn open_pull(gitea: &Gitea, title: &str) -> Value {
    gitea.ask("POST pulls", json!({"head": BRANCH, "base": "main", "title": title, "body": "Closes #1"}))
}

#[track_caller]
fn until_standing(world: &World, standing: &str) {
    world.until(standing, || world.item(APP, 1)["pull_request"]["standing"] == standing);
}

fn review(event: &str, text: &str, on_the_line: &str) -> Value {
    json!({"event": event, "body": text, "comments": [{"path": "README.md", "new_position": 1, "body": on_the_line}]})
}

#[test]
#[ignore = "needs Gitea"]
fn an_issue_goes_from_its_label_through_a_failure_a_review_and_a_conflict_to_cleanup() {
    let (world, gitea) = onboarded();
    world.set("daemon.poll_seconds", 1).unwrap();
    world.set("cleanup.on_issue_close", true).unwrap();
    let (worker, clone) = (at_work(&world, &gitea), world.clone_of(APP));
    assert_says(&worker.prompt, &["Resolve the Gitea issue octo/app#1", &format!("{}/repos/{APP}/pulls", gitea.api())]);
    assert!(
        !worker.env.contains_key("GH_REPO") && !format!("{:?}{}", worker.env, worker.prompt).contains(&gitea.token)
    );
    let _daemon = world.start_daemon().unwrap();
    world.set("gitea.timeout_seconds", 30).unwrap();
    assert_says(world.ok("reload --yes").stdout, &["gitea.timeout_seconds"]);
    let pull = open_pull(&gitea, "WIP: the work");
    until_standing(&world, "draft");
    assert_eq!(world.get(&format!("show {}", pull["html_url"].as_str().unwrap()))["item"]["issue"], 1);
    gitea.ask("PATCH pulls/2", json!({"title": "The work"}));
    until_standing(&world, "ready");

    let status = format!("POST statuses/{}", pull["head"]["sha"].as_str().unwrap());
    gitea
        .ask(&status, json!({"state": "failure", "context": "ci", "description": "It broke", "target_url": "/runs/1"}));
    for context in ["lint", "docs"] {
        gitea.ask(&status, json!({"state": "success", "context": context}));
    }
    worker.end_turn().unwrap();
    assert_says(world.until_heard(&worker, 1), &["It broke", &format!("{}/runs/1", gitea.url)]);
    gitea.ask(&status, json!({"state": "success", "context": "ci"}));
    until_standing(&world, "ready");

    gitea.ask("POST pulls/2/reviews", review("COMMENT", "One remark.", "Say more."));
    worker.end_turn().unwrap();
    assert_says(world.until_heard(&worker, 2), &["One remark.", "Say more.", "README.md"]);

    let heard = worker.heard().len();
    world.commit(&clone, "README.md", "theirs\n").unwrap();
    world.git(&clone, &["push"]).unwrap();
    until_standing(&world, "conflicting");
    worker.end_turn().unwrap();
    assert_says(world.until_heard(&worker, heard + 1), &["conflict", "main"]);
    world.git(&worker.cwd, &["merge", "--no-edit", "--strategy=ours", "origin/main"]).unwrap();
    worker.push().unwrap();
    let head = world.git(&worker.cwd, &["rev-parse", "HEAD"]).unwrap();
    gitea.ask(&format!("POST statuses/{head}"), json!({"state": "success", "context": "ci"}));
    until_standing(&world, "ready");

    worker.end_turn().unwrap();
    gitea.ask("POST pulls/2/merge", json!({"Do": "squash", "delete_branch_after_merge": true}));
    world.until_state(APP, 1, "done");
    world.until("the cleanup", || world.git(&clone, &["branch", "--list", BRANCH]).unwrap().is_empty());
    assert!(!worker.cwd.exists());
    assert_eq!(world.item(APP, 1)["pull_request"]["state"], "merged");
    assert_eq!(column(&world.logged("gitea.comment").into(), "outcome"), ["ok"]);
}

#[test]
#[ignore = "needs Gitea"]
fn only_the_items_own_pull_requests_and_only_trusted_words_count() {
    let (world, gitea) = onboarded();
    let (worker, eve) = (at_work(&world, &gitea), add_user(&world, "eve"));
    open_pull(&gitea, "The first try");
    gitea.ask("PATCH pulls/2", json!({"state": "closed"}));
    open_pull(&gitea, "The second try");
    gitea.send(&eve, "POST forks", json!({}));
    for title in ["A fork's", "Another"] {
        let theirs =
            gitea.send(&eve, "POST pulls", json!({"head": format!("eve:{BRANCH}"), "base": "main", "title": title}));
        gitea.ask(&format!("PATCH pulls/{}", theirs["number"]), json!({"state": "closed"}));
    }
    let comment = gitea.ask("POST issues/3/comments", json!({"body": "To be edited."}));
    gitea.send(&eve, "POST pulls/3/reviews", review("REQUEST_CHANGES", "A stranger's review.", "A stranger's line."));
    gitea.ask("POST pulls/3/reviews", review("COMMENT", "My review.", "My line."));
    gitea.ask("POST pulls/3/reviews", review("PENDING", "Not submitted.", "Not submitted either."));
    world.once();
    let pull = &world.item(APP, 1)["pull_request"];
    assert_eq!((&pull["number"], &pull["standing"]), (&json!(3), &json!("changes_requested")));
    assert_eq!(world.logged("pull_request.found").len(), 2);

    gitea.ask(&format!("PATCH issues/comments/{}", comment["id"]), json!({"body": "Edited by whom?"}));
    gitea.send(&eve, "POST pulls/3/reviews", json!({"event": "APPROVED"}));
    push(&worker, "a line that outdates the comments on it\n");
    worker.end_turn().unwrap();
    world.once();
    let heard = world.until_heard(&worker, 1);
    assert_says(&heard, &["My review.", "My line."]);
    assert!(["stranger", "submitted", "dited"].iter().all(|withheld| !heard.contains(withheld)), "{heard}");
    assert_eq!(world.item(APP, 1)["pull_request"]["standing"], "ready");
}

#[test]
#[ignore = "needs Gitea"]
fn a_second_review_leaves_the_first_standing_and_a_dismissal_does_not() {
    let (world, gitea) = onboarded();
    world.set("feedback.trust", ["mate"]).unwrap();
    let (worker, mate) = (at_work(&world, &gitea), add_user(&world, "mate"));
    open_pull(&gitea, "The work");
    let submit = |review| gitea.send(&mate, "POST pulls/2/reviews", review)["id"].take();
    submit(review("REQUEST_CHANGES", "An overruled review.", "An overruled line."));
    let id = submit(json!({"event": "REQUEST_CHANGES", "body": "Also overruled."}));
    gitea.ask(&format!("POST pulls/2/reviews/{id}/dismissals"), json!({"message": "No.", "priors": true}));
    submit(review("REQUEST_CHANGES", "The first review.", "The first line."));
    submit(json!({"event": "REQUEST_CHANGES", "body": "One more thing."}));
    worker.end_turn().unwrap();
    world.once();
    let heard = world.until_heard(&worker, 1);
    assert_says(&heard, &["The first review.", "The first line.", "One more thing."]);
    assert!(!heard.contains("overruled"), "{heard}");
}

#[test]
#[ignore = "needs Gitea"]
fn a_forks_own_pull_request_counts_and_its_merge_proves_nothing_that_was_pushed_later() {
    let world = World::named("robot-army-");
    let (gitea, clone) = (Gitea::start(&world), world.clone_of(APP));
    let [mine, eve] = ["mine", "eve"].map(|login| add_user(&world, login));
    for token in [&mine, &eve] {
        gitea.send(token, "POST forks", json!({}));
    }
    gitea.send(&mine, "PUT /repos/mine/app/collaborators/octo", json!({"permission": "write"}));
    world.git(&clone, &["remote", "rename", "origin", "upstream"]).unwrap();
    world.git(&clone, &["remote", "add", "origin", &format!("{}/mine/app.git", gitea.url)]).unwrap();
    Ran::of(world.command(&["init", "--yes"]).current_dir(&clone)).unwrap().success().unwrap();
    let worker = at_work(&world, &gitea);
    gitea.send(&eve, "POST /repos/eve/app/contents/theirs", json!({"content": "eA==", "new_branch": BRANCH}));
    for (token, owner) in [(&mine, "mine"), (&eve, "eve")] {
        let head = format!("{owner}:{BRANCH}");
        gitea.send(token, "POST pulls", json!({"head": head, "base": "main", "title": owner, "body": "Closes #1"}));
    }
    world.once();
    assert_eq!(world.item(APP, 1)["pull_request"]["number"], 2);

    world.until("the check for conflicts", || gitea.ask("GET pulls/2", Value::Null)["mergeable"] == true);
    gitea.ask("POST pulls/2/merge", json!({"Do": "squash"}));
    push(&worker, "too late\n");
    world.ok("cancel 1 --yes");
    world.until("the end", || {
        world.once();
        world.item(APP, 1)["state"] == "done"
    });
    world.git(&clone, &["push", "origin", "--delete", BRANCH]).unwrap();
    assert_says(world.run(&["cleanup", "1"]).unwrap().stdout, &["1 unpushed commit"]);
    world.git(&clone, &["rev-parse", "--verify", BRANCH]).unwrap();
}

#[test]
#[ignore = "needs Gitea"]
fn the_queue_follows_labels_authors_dependencies_deletions_and_a_rename() {
    let (world, gitea) = onboarded();
    world.set("dispatch.respect_dependencies", true).unwrap();
    gitea.open_issue(&[]);
    world.once();
    assert!(list(&world.get("items --all")["items"]).is_empty(), "a label that does not exist starts nothing");

    let label = gitea.add_label("Robot-Army");
    (2..=5).for_each(|_| gitea.open_issue(&[&label]));
    gitea.send(&add_user(&world, "eve"), "POST issues", json!({"title": "Theirs"}));
    gitea.ask("POST issues/6/labels", json!({"labels": [label]}));
    gitea.open_issue(&[&gitea.add_label("Robot-Army")]);
    for blocker in [1, 5, 6] {
        gitea.ask("POST issues/2/dependencies", json!({"owner": "octo", "repo": "app", "index": blocker}));
    }
    world.poll_only();
    assert_eq!(column(&world.get("status")["queue"], "issue"), ["2", "3", "4", "5", "7"]);
    assert_says(world.first_detail(), &["octo/app#1", "octo/app#5", "octo/app#6"]);
    assert_says(&world.item(APP, 6)["failure"], &["opened by eve"]);

    gitea.ask("DELETE issues/3", Value::Null);
    gitea.ask("PATCH", json!({"name": "renamed"}));
    world.once();
    assert_eq!([3, 4].map(|issue| world.item(APP, issue)["state"].take()), ["abandoned", "active"]);
    assert_says(&world.worker(APP, 4).unwrap().prompt, &["/repos/octo/renamed/pulls"]);
    assert_eq!(column(&world.logged("gitea.comment").into(), "outcome"), ["ok"]);

    gitea.ask("PATCH /repos/octo/renamed", json!({"has_issues": false}));
    world.run(&["run", "--once"]).unwrap();
    assert_eq!(world.item(APP, 5)["state"], "ready", "an issue that is out of sight is not deleted");
}

#[test]
#[ignore = "needs Gitea"]
fn a_dependency_that_the_token_cannot_see_holds_its_issue_until_it_is_seen_closed() {
    let (world, gitea) = onboarded();
    world.set("dispatch.respect_dependencies", true).unwrap();
    let (mate, label) = (add_user(&world, "mate"), gitea.add_label("robot-army"));
    (0..2).for_each(|_| gitea.open_issue(&[&label]));
    gitea.ask("PUT collaborators/mate", json!({"permission": "write"}));
    gitea.send(&mate, "POST /user/repos", json!({"name": "secret", "private": true}));
    gitea.send(&mate, "POST /repos/mate/secret/issues", json!({"title": "Hidden", "closed": true}));
    gitea.send(&mate, "POST issues/1/dependencies", json!({"owner": "mate", "repo": "secret", "index": 1}));
    world.poll_only();
    assert_eq!(world.queue(), ["octo/app#1 blocked_by", "octo/app#2 next"]);
    assert!(world.logged("poll").is_empty(), "the poll has failed");

    gitea.send(&mate, "PUT /repos/mate/secret/collaborators/octo", json!({"permission": "read"}));
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "active");
}

#[test]
#[ignore = "needs Gitea"]
fn init_sets_it_up_and_nothing_speaks_of_another_forge_or_of_boards() {
    let world = World::named("robot-army-");
    let gitea = Gitea::start(&world);
    fs::remove_file(world.config_file()).unwrap();
    let with_token = |token: &str, args: &[&str]| {
        Ran::of(world.command(args).current_dir(world.clone_of(APP)).env("GITEA_TOKEN", token)).unwrap()
    };
    let worker = world.worker_program.to_str().unwrap();
    let init = |token: &str, api: &str| with_token(token, &["init", "--yes", "--api-base", api, "--worker", worker]);
    for (token, api, says) in [
        ("", gitea.api(), ["no Gitea token", "GITEA_TOKEN"]),
        ("wrong", gitea.api(), ["Gitea rejected the token", "replace it"]),
        (
            &add_token(&world, "octo", "read:issue"),
            gitea.api(),
            ["required=[read:user]", "use a token with the scopes"],
        ),
        (&gitea.token, format!("{}/git/api/v1", gitea.url), ["not found on Gitea", "`api_base`"]),
        (&gitea.token, gitea.url.clone(), ["/api/v1", "/api/v3"]),
    ] {
        let ran = init(token, &api);
        assert_says(&ran.stderr, &says);
        assert!(ran.code != 0 && !world.config_file().exists() && !world.state_dir().exists());
    }

    let first = init(&gitea.token, &gitea.api()).success().unwrap();
    assert_says(fs::read_to_string(world.config_file()).unwrap(), &["[gitea]", "author = \"octo\"", &gitea.api()]);
    init(&gitea.token, &gitea.api()).success().unwrap();
    let labels = gitea.ask("GET labels", Value::Null);
    assert_eq!(column(&labels, "name"), ["robot-army"]);
    let doctor = with_token(&add_token(&world, "octo", "read:user,read:repository"), &["doctor"]);
    assert!(doctor.code != 0);
    assert_says(doctor.stdout, &["required=[read:issue]", "write:issue"]);

    (0..2).for_each(|_| gitea.open_issue(&[&labels[0]["id"]]));
    let mut said = first.stdout + &first.stderr;
    for line in
        ["run --once", "doctor", "status", "why 2", "show 1", "repos", "prompt octo/app#2", "log", "service install"]
    {
        let ran = with_token(&gitea.token, &line.split(' ').collect::<Vec<_>>()).success().unwrap();
        said += &(ran.stdout + &ran.stderr);
    }
    let written = fs::read_to_string(world.config_file()).unwrap();
    fs::write(world.config_file(), written + "\n[web]\nport = 0\n").unwrap();
    let web = Web::start(&world);
    said.extend(["/", "/item/1", "/metrics"].map(|path| web.page(path)));
    assert_says(&said, &[&format!("{}/{APP}/issues/1", gitea.url)]);
    let said = said.to_lowercase().replace("onboard", "");
    for word in ["github", "gh auth", "board", &gitea.token] {
        assert_eq!(said.lines().find(|line| line.contains(word)), None);
    }
}
