//! The main flow in headless Chromium, driven through chromedriver.

use robot_army::sandbox::{Background, PATIENCE, wait_for};
use serde_json::{Value, json};

use super::{Web, world_with_an_interrupted_item};
use crate::support::{APP, World, list};

const INSTALL: &str = "install Chromium and its driver: `apt-get install chromium chromium-driver`";

/// It runs in the sandbox, which ends it.
struct Browser {
    _driver: Background,
    agent: ureq::Agent,
    session: String,
}

impl Browser {
    /// As wide as a phone.
    fn start(world: &World) -> Self {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let binary = names.into_iter().find_map(|name| which::which(name).ok()).expect(INSTALL);
        let driver = world.spawn(world.tool(which::which("chromedriver").expect(INSTALL)).arg("--port=0")).unwrap();
        let port = wait_for("chromedriver's port", || {
            driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.parse::<u16>().ok()
        });
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage";
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({
            "binary": binary,
            "args": flags.split_whitespace().chain(as_root).collect::<Vec<_>>(),
            "mobileEmulation": {"deviceMetrics": {"width": 390, "height": 700, "pixelRatio": 1, "touch": false}},
        });
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = agent.timeout_global(Some(PATIENCE * 2)).build().into();
        let mut browser =
            Self { _driver: driver, agent, session: format!("http://127.0.0.1:{}/session", port.unwrap()) };
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}});
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, command: &str, arguments: Value) -> Result<Value, Value> {
        let mut response = self.agent.post(format!("{}{command}", self.session)).send(arguments.to_string()).unwrap();
        let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        if response.status().is_success() { Ok(answer["value"].clone()) } else { Err(answer) }
    }

    fn open(&self, url: &str) {
        self.call("/url", json!({"url": url})).unwrap();
    }

    /// Null while a page is being left.
    fn eval(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    #[track_caller]
    fn act(&self, selector: &str, command: &str, arguments: Value) {
        let found = self.call("/element", json!({"using": "css selector", "value": selector})).unwrap();
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{element}/{command}"), arguments).unwrap();
    }

    #[track_caller]
    fn press(&self, action: &str) {
        self.act(&format!("form[action='{action}'] button"), "click", json!({}));
    }

    /// Waits for the words, on a page that must fit the screen.
    #[track_caller]
    fn sees(&self, words: &str) {
        let text = || self.eval("document.readyState == 'complete' && document.body.innerText");
        let seen = wait_for(words, || text().as_str()?.contains(words).then_some(()));
        seen.unwrap_or_else(|error| panic!("{error} in {}", text()));
        assert_eq!(self.eval("document.documentElement.scrollWidth"), 390, "it scrolls sideways at {words:?}");
    }
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn the_main_flow_works_on_a_phone() {
    let world = world_with_an_interrupted_item();
    world.ok("pause");
    (2..=30).for_each(|_| _ = world.open_issue(APP, &"Unbreakable".repeat(20)));
    world.once();
    world.ok("unpause");
    let (web, browser) = (Web::start(&world), Browser::start(&world));
    let go = |path: &str| browser.open(&format!("http://{}{path}", web.address));

    go("/queue");
    browser.sees("Sign in");
    browser.open(&web.link);
    browser.sees("octo/app#30");
    assert_eq!(browser.eval("location.search + document.cookie"), "");

    browser.press("/item/30/hold");
    browser.sees("item 30 (octo/app#30) is held");
    assert_eq!(world.item(APP, 30)["held"], true);
    assert_eq!(browser.eval("scrollY > 1000"), true, "the button lost its place");
    browser.press("/item/30/unhold");
    browser.sees("is not held");
    browser.press("/pause");
    browser.sees("paused for");

    go("/item/1");
    browser.act("textarea", "value", json!({"text": "use oak"}));
    browser.eval("document.activeElement.scrollIntoView()");
    world.ok("keep 1");
    browser.sees("Unkeep");
    assert_eq!(browser.eval("[document.activeElement.value, scrollY > 400]"), json!(["use oak", true]));

    browser.press("/item/1/resume");
    browser.sees("Refused");
    browser.press("/item/1/resume");
    browser.sees("waits ahead of the queue");
    assert_eq!(world.queue()[0], "octo/app#1 paused");
    browser.press("/item/1/cancel");
    browser.sees("Cancel item 1?");
    browser.press("/item/1/cancel");
    browser.sees("item 1 is interrupted");

    for (path, words) in [("/active", "Mend"), ("/history", "Slots"), ("/anomalies", "No anomalies"), ("/log", "item.")]
    {
        go(path);
        browser.sees(words);
    }
    // Policy violations and script errors end up here, beside the 401 and the 409 that were asked for.
    let console = browser.call("/se/log", json!({"type": "browser"})).unwrap();
    assert_eq!(list(&console).iter().map(|entry| &entry["source"]).collect::<Vec<_>>(), ["network"; 2], "{console}");

    web.process.stop().unwrap();
    browser.sees("the server does not answer");
}
