//! A page's forms, sent as a browser sends them: twice, too late, or with a message that must not be lost.

use std::{fs, thread};

use robot_army::sandbox::Mode;
use serde_json::json;
use url::form_urlencoded::Serializer;

use super::{Answer, Web, section, world_after_a_reboot, world_with_an_interrupted_item};
use crate::support::{APP, World, assert_says};
use crate::terminal::Terminal;

struct Form<'a> {
    web: &'a Web,
    action: &'a str,
    body: String,
}

impl<'a> Form<'a> {
    /// The first in the page that posts to `action`, with its hidden and its ticked fields.
    #[track_caller]
    fn of(web: &'a Web, page: &str, action: &'a str) -> Self {
        let mut forms = page.split("<form").skip(1).filter_map(|rest| rest.split("</form>").next());
        let form = forms.find(|form| form.contains(&format!("action=\"{action}\""))).expect(page);
        let mut body = Serializer::new(String::new());
        for input in form.split('<').filter(|tag| tag.contains("type=\"hidden\"") || tag.contains(" checked")) {
            let attribute = |name: &str| input.split_once(name).unwrap().1.split('"').nth(1).unwrap();
            body.append_pair(attribute(" name="), attribute(" value="));
        }
        Self { web, action, body: body.finish() }
    }

    #[track_caller]
    fn on(web: &'a Web, path: &str, action: &'a str) -> Self {
        Self::of(web, &web.page(path), action)
    }

    fn with(self, field: &str) -> Self {
        Self { body: format!("{}&{field}", self.body), ..self }
    }

    fn send(&self) -> Answer {
        self.web.send(&format!("POST {}", self.action), &[&self.web.sign_in()], &self.body)
    }

    /// The form of the question that this one leads to.
    #[track_caller]
    fn asked(&self) -> Self {
        Self::of(self.web, &self.send().is(200).body, self.action)
    }
}

#[test]
fn a_form_that_is_sent_twice_acts_once_and_says_so_both_times() {
    let (world, workers) = World::running(2);
    world.ok("cancel 1 --yes");
    world.end(&workers[1], 1);
    let web = Web::start(&world);
    for (path, action) in [("/active", "/item/1/resume"), ("/queue", "/item/2/retry"), ("/item/2", "/item/2/tell")] {
        let form = Form::on(&web, path, action).with("message=again");
        let [first, second] = thread::scope(|scope| [(); 2].map(|()| scope.spawn(|| form.send())).map(|it| it.join()));
        assert_eq!(first.unwrap().is(303).body, second.unwrap().is(303).body);
    }
    assert_eq!(world.get("show 1")["sessions"].as_array().unwrap().len(), 2);
    assert_eq!(world.item(APP, 2)["feedback"]["messages"], json!(["again"]));
    web.post("/item/1/resume", "").is(409);
}

#[test]
fn a_stale_cancel_ends_no_later_session() {
    let (world, _) = World::running(1);
    let web = Web::start(&world);
    let button = Form::on(&web, "/active", "/item/1/cancel");
    let confirmation = button.asked();
    world.ok("cancel 1 --yes");
    world.ok("resume 1");
    for stale in [button, confirmation] {
        assert_says(stale.send().is(409).body, &["has moved on since it was shown"]);
    }
    assert_eq!(world.item(APP, 1)["state"], "active");
    Form::on(&web, "/active", "/item/1/cancel").asked().send().is(303);
    assert_eq!(world.item(APP, 1)["cancelled"], true);
}

#[test]
fn restart_asks_and_takes_the_message_along() {
    let world = world_after_a_reboot(1);
    let web = Web::start(&world);
    let confirmation = Form::on(&web, "/item/1", "/item/1/restart").with("message=use+oak").asked();
    assert_eq!(world.item(APP, 1)["state"], "interrupted");
    confirmation.send().is(303);
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["Title: Task 1", "use oak"]);

    world.ok("cancel 1 --yes");
    web.send("POST /item/1/restart", &[&web.sign_in()], "").is(303);
}

#[test]
fn a_waiting_resume_shows_its_message_and_keeps_it_if_it_fails() {
    let world = world_with_an_interrupted_item();
    world.ok("resume 1 --wait --message xylophone");
    let web = Web::start(&world);
    for shown in [web.page("/queue"), web.page("/item/1"), world.ok("show 1").stdout, world.ok("status").stdout] {
        assert_says(shown, &["message waits: xylophone"]);
    }
    world.set_worker_mode(Mode::Crash).unwrap();
    world.once();
    assert_eq!(world.anomalies(), ["relaunch_failed"]);
    assert_says(web.page("/active"), &["message waits: xylophone"]);
    world.set_worker_mode(Mode::Normal).unwrap();
    world.ok("resume 1");
    assert_eq!(world.worker(APP, 1).unwrap().prompt.matches("xylophone").count(), 1);
}

#[test]
fn a_withdrawn_resume_gives_its_message_back() {
    let world = world_after_a_reboot(1);
    world.ok("resume 1 --wait --message xylophone");
    assert_says(world.ok("cancel 1 --yes").stdout, &["not sent: xylophone"]);
    let item = world.item(APP, 1);
    assert_eq!([&item["feedback"]["messages"], &item["cancelled"]], [&json!([]), &json!(true)]);
}

#[test]
fn a_question_on_a_terminal_is_about_what_it_was_asked_about() {
    let (world, _) = World::running(1);
    let terminal = Terminal::run(&world, &["cancel", "1"]);
    terminal.until_shows("[y/N]");
    world.ok("cancel 1 --yes");
    world.ok("resume 1");
    terminal.press(&["y", "Enter"]);
    terminal.until_shows("exit=3");
    assert_eq!(world.item(APP, 1)["state"], "active");
}

#[test]
fn resume_all_on_a_terminal_asks_about_what_the_user_cancelled() {
    let (world, _) = World::running(2);
    world.ok("cancel 1 --yes");
    world.power_cut().unwrap();
    let terminal = Terminal::run(&world, &["resume", "--all"]);
    terminal.until_shows("what you cancelled (octo/app#1)?");
    terminal.press(&["n", "Enter"]);
    terminal.until_shows("exit=0");
    assert_eq!(world.queue(), ["octo/app#2 next"]);
}

#[test]
fn resume_all_asks_and_leaves_what_the_user_cancelled() {
    let (world, _) = World::running(2);
    world.ok("cancel 1 --yes");
    world.power_cut().unwrap();
    let web = Web::start(&world);
    assert_says(section(&web.page("/active"), "undecided"), &[">cancelled<", ">interrupted<"]);
    let button = Form::on(&web, "/active", "/resume-all");
    assert_says(button.send().is(200).body, &["Cancelled by you"]);
    button.asked().send().is(303);
    assert_eq!(world.queue(), ["octo/app#2 next"]);

    // A script is not asked, and gets them all.
    web.post("/resume-all", "").is(303);
    assert_eq!((world.queue().len(), &world.item(APP, 1)["cancelled"]), (2, &json!(false)));
}

#[test]
fn a_stale_resume_all_leaves_what_has_been_cancelled_since() {
    let (world, _) = World::running(2);
    world.power_cut().unwrap();
    let web = Web::start(&world);
    let confirmation = Form::on(&web, "/active", "/resume-all").asked();
    world.ok("resume 1");
    world.ok("cancel 1 --yes");
    confirmation.send().is(303);
    assert_eq!(world.queue(), ["octo/app#2 next"]);
}

#[test]
fn reset_lists_what_goes() {
    let (world, workers) = World::running(1);
    workers[0].commit(".gitignore", "*.log\ncache/\n").unwrap();
    let pull = world.open_pull(APP, 1).unwrap();
    world.ok("cancel 1 --yes");
    let worktree = world.worktree_of(APP, 1);
    fs::create_dir(worktree.join("cache")).unwrap();
    ["draft.txt", "build.log", "cache/a"].iter().for_each(|file| fs::write(worktree.join(file), "text").unwrap());
    world.once();
    let commit = world.git(&worktree, &["log", "-1", "--format=%h %s"]).unwrap();
    let web = Web::start(&world);
    let question = Form::on(&web, "/item/1", "/item/1/reset").send().is(200).body;
    let listed = ["draft.txt", "build.log", "cache/", commit.trim(), &format!("#{pull} (open)"), "stop counting"];
    assert_says(&question, &["reset 1 --force", "I have pushed it"]);
    assert_says(question, &listed);
    world.refuses("reset 1", &listed);
}
