//! What only a browser can show, on a phone's screen.

mod driver;

use std::time::Duration;

use robot_army::sandbox::Fault;
use serde_json::json;

use self::driver::Browser;
use super::{Web, world_after_a_reboot, world_with_an_interrupted_item};
use crate::answering::{call, decisions, running, two_questions};
use crate::support::{APP, World, assert_says, list};

const TYPED: &str = "document.querySelector('textarea').value";

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn the_main_flow_works_on_a_phone() {
    let world = world_with_an_interrupted_item();
    (2..=30).for_each(|_| _ = world.open_issue(APP, &"Unbreakable".repeat(20)));
    world.poll_only();
    world.ok("hold 30");
    let web = Web::start(&world);
    let browser = Browser::signed_in(&world, &web, true);
    browser.sees("octo/app#30");
    assert_eq!(browser.eval("location.search + document.cookie"), "");
    assert_eq!(browser.eval("document.querySelector('#queue tbody').getBoundingClientRect().top < 600"), true);

    browser.press("Release");
    browser.sees("is not held");
    assert_eq!(world.item(APP, 30)["held"], false);
    assert_eq!(browser.eval("scrollY > 1000"), true, "the button lost its place");
    assert_eq!(browser.eval("document.activeElement.form.getAttribute('action')"), "/item/30/hold");
    browser.press("Pause");
    browser.sees("paused for");

    browser.go("/item/1");
    browser.types("textarea", "use oak");
    browser.eval("document.activeElement.scrollIntoView()");
    world.ok("keep 1");
    browser.sees("Unkeep");
    assert_eq!(browser.eval("[document.activeElement.value, scrollY > 400]"), json!(["use oak", true]));

    browser.press("resume");
    browser.sees("Refused");
    browser.press("Wait for a slot, then resume");
    browser.sees("your message waits: use oak");
    assert_eq!((&*world.queue()[0], browser.eval(TYPED)), ("octo/app#1 paused", json!("")));
    browser.press("cancel");
    browser.sees("Cancel octo/app#1?");
    browser.press("Yes, cancel it");
    browser.sees("is interrupted");
    browser.press("reset");
    browser.sees("The worktree that is removed");

    for (path, words) in [("/active", "Mend"), ("/history", "Slots"), ("/anomalies", "No anomalies"), ("/log", "item.")]
    {
        browser.go(path);
        browser.sees(words);
    }
    // Policy violations and script errors end up here, beside the 409 that was asked for.
    let console = browser.call("/se/log", json!({"type": "browser"})).unwrap();
    assert_eq!(list(&console).iter().map(|entry| &entry["source"]).collect::<Vec<_>>(), ["network"], "{console}");

    web.process.stop().unwrap();
    browser.sees("the server does not answer");
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn a_double_click_acts_once_with_or_without_scripts() {
    for scripts in [true, false] {
        let (world, _workers) = World::running(2);
        (1..=2).for_each(|issue| world.github.delete_issue(APP, issue));
        world.once();
        let web = Web::start(&world);
        let browser = Browser::signed_in(&world, &web, scripts);
        browser.go("/anomalies");
        browser.double_click("Acknowledge", "anomaly 1 is acknowledged");
        if scripts {
            assert_eq!(browser.eval("document.activeElement.id"), "anomalies", "its row is gone");
        }
        browser.double_click("Pause", "paused for");
        browser.go("/active");
        assert_eq!((world.anomalies().len(), &world.get("status")["paused"]), (1, &json!(true)));
    }
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn a_button_is_busy_and_its_form_is_sent_once() {
    let world = world_with_an_interrupted_item();
    let web = Web::start(&world);
    let browser = Browser::signed_in(&world, &web, true);
    browser.go("/item/1");
    world.github.fail(Fault::on("/issues/1").times(1).hang(Duration::from_secs(1)));
    let twice = "((button, sent = []) => {
        addEventListener('submit', (event) => sent.push(!event.defaultPrevented));
        [button.click(), button.click()];
        return [sent, button.ariaBusy, getComputedStyle(button, '::after').animationName];
    })(document.querySelector('#verb-resume button'))";
    assert_eq!(browser.eval(twice), json!([[true, false], "true", "turn"]));
    browser.sees("is active");
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn a_typed_message_outlasts_every_detour_with_or_without_scripts() {
    for scripts in [true, false] {
        let world = world_after_a_reboot(2);
        world.ok("pause");
        let web = Web::start(&world);
        let browser = Browser::signed_in(&world, &web, scripts);
        browser.go("/item/1");
        browser.types("textarea", "use <oak>\nplease");
        let detours = [("resume", "Refused", Some("Go back")), ("restart", "Restart octo/app#1?", Some("No, go back"))];
        for (button, words, back) in detours.into_iter().chain(scripts.then_some(("Hold", "is held", None))) {
            browser.press(button);
            browser.sees(words);
            back.into_iter().for_each(|back| browser.press(back));
            browser.sees("Actions");
            assert_eq!(browser.eval(TYPED), "use <oak>\nplease", "after {button}");
        }
        browser.press("resume");
        browser.press("Queue all interrupted…");
        browser.sees("Resume these?");
        browser.press("Yes, resume them");
        browser.sees("your message waits");
        assert_eq!(browser.eval(TYPED), "");
        let messages = [1, 2].map(|issue| world.item(APP, issue)["feedback"]["messages"].clone());
        assert_eq!((messages, world.queue().len()), ([json!(["use <oak>\nplease"]), json!([])], 2));
    }
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn a_question_left_open_is_pointed_out_and_the_choices_stay() {
    let (world, worker) = running();
    call(&world, &worker, "AskUserQuestion", two_questions());
    let web = Web::start(&world);
    let browser = Browser::signed_in(&world, &web, true);
    browser.go("/item/1");
    browser.eval("document.querySelector('[value=Oak]').click()");
    browser.press("answer");
    assert_eq!(browser.eval("document.activeElement.name"), "answer-2");
    browser.types("[name=answer-2]", "green");
    browser.press("answer");
    assert_eq!(decisions(&world, 1)[0]["updatedInput"]["answers"], json!({"Wood?": "Oak", "Paint?": "green"}));
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn a_box_with_text_in_it_outlasts_its_item() {
    let world = world_with_an_interrupted_item();
    let web = Web::start(&world);
    let browser = Browser::signed_in(&world, &web, true);
    browser.go("/item/1");
    browser.types("textarea", "use oak");
    world.ok("abandon 1");
    browser.sees("abandoned for");
    assert_eq!(browser.eval(TYPED), "use oak");
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn signing_in_takes_the_link_and_leads_to_the_page_that_was_asked_for() {
    let world = world_with_an_interrupted_item();
    let web = Web::start(&world);
    let browser = Browser::start(&world, &web, true);
    browser.go("/log?item=1");
    browser.sees("Sign in");
    for (pasted, words) in [(&web.token[1..], "not this server’s token"), (&web.link, "item.cancel")] {
        browser.types("[name=token]", pasted);
        browser.press("Sign in");
        browser.sees(words);
    }
    assert_says(browser.eval("location.href"), &["/log?item=1\""]);
}
