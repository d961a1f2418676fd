//! Headless Chromium, driven through chromedriver.

use robot_army::sandbox::{Background, PATIENCE, wait_for};
use serde_json::{Value, json};

use crate::support::World;
use crate::tools::is_running;
use crate::web::Web;

const INSTALL: &str = "install Chromium and its driver: `apt-get install chromium chromium-driver`";

/// The links, buttons and fields that a finger could miss. A box to tick is as large as its label.
const SMALL_TARGETS: &str = "[...document.querySelectorAll('a, button, summary, textarea, input:not([type=hidden])')]
    .filter((it) => { const box = (it.closest('label') ?? it).getBoundingClientRect();
                      return it.checkVisibility() && Math.min(box.width, box.height) < 44 })
    .map((it) => it.outerHTML)";

/// It runs in the sandbox, which ends it.
pub struct Browser {
    _driver: Background,
    agent: ureq::Agent,
    session: String,
    site: String,
}

/// With its port. None if it has exited.
fn start_driver(world: &World) -> Option<(Background, u16)> {
    let driver = world.spawn(world.tool(which::which("chromedriver").expect(INSTALL)).arg("--port=0")).unwrap();
    let port = || driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.parse::<u16>().ok();
    let settled = wait_for("chromedriver's port", || (port().is_some() || !is_running(driver.pid())).then(port));
    let port = settled.unwrap_or_else(|error| panic!("{error}: {}", driver.stdout()))?;
    Some((driver, port))
}

impl Browser {
    /// As wide as a phone.
    pub fn start(world: &World, web: &Web, scripts: bool) -> Self {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let binary = names.into_iter().find_map(|name| which::which(name).ok()).expect(INSTALL);
        // It takes a free port for IPv6, and exits if the same one is taken for IPv4.
        let (driver, port) = (0..5).find_map(|_| start_driver(world)).expect("chromedriver exits at every start");
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage";
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({
            "binary": binary,
            "args": flags.split_whitespace().chain(as_root).collect::<Vec<_>>(),
            "prefs": {"profile.managed_default_content_settings.javascript": if scripts { 1 } else { 2 }},
            "mobileEmulation": {"deviceMetrics": {"width": 390, "height": 700, "pixelRatio": 1, "touch": false}},
        });
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = agent.timeout_global(Some(PATIENCE * 2)).build().into();
        let (session, site) = (format!("http://127.0.0.1:{port}/session"), format!("http://{}", web.address));
        let mut browser = Self { _driver: driver, agent, session, site };
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}});
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub fn signed_in(world: &World, web: &Web, scripts: bool) -> Self {
        let browser = Self::start(world, web, scripts);
        browser.go(&format!("/?token={}", web.token));
        browser
    }

    pub fn call(&self, command: &str, arguments: Value) -> Result<Value, Value> {
        let mut response = self.agent.post(format!("{}{command}", self.session)).send(arguments.to_string()).unwrap();
        let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        if response.status().is_success() { Ok(answer["value"].clone()) } else { Err(answer) }
    }

    pub fn go(&self, path: &str) {
        self.call("/url", json!({"url": format!("{}{path}", self.site)})).unwrap();
    }

    /// Null while a page is being left.
    pub fn eval(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    #[track_caller]
    fn act(&self, selector: &str, command: &str, arguments: Value) {
        let found = self.call("/element", json!({"using": "css selector", "value": selector})).unwrap();
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{element}/{command}"), arguments).unwrap();
    }

    /// Does something with the button that has this label, and with the first if several have.
    fn with_button(&self, label: &str, then: &str) -> Value {
        let all = "[...document.querySelectorAll('button, a.button')]";
        self.eval(&format!("((it) => {then})({all}.find((it) => it.textContent == {label:?}))"))
    }

    /// A page that follows a press takes none for a moment.
    #[track_caller]
    fn aim_at(&self, label: &str) -> Value {
        let aim = "{ it.scrollIntoView({block: 'nearest'}); const box = it.getBoundingClientRect();
                     const [x, y] = [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
                     return document.elementFromPoint(x, y) == it ? {type: 'pointerMove', x, y} : null }";
        let point = wait_for(label, || Some(self.with_button(label, aim)).filter(Value::is_object));
        point.unwrap_or_else(|error| panic!("{error} in {}", self.eval("document.body.innerText")))
    }

    fn click(&self, point: &Value) {
        let steps = json!([point, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]);
        self.call("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]})).unwrap();
    }

    #[track_caller]
    pub fn press(&self, label: &str) {
        self.click(&self.aim_at(label));
    }

    /// The second click lands on the page that the first led to. However slow this machine is, that page is at its
    /// first moment then: it has not refreshed, and its animations are wound back.
    #[track_caller]
    pub fn double_click(&self, label: &str, leads_to: &str) {
        let never_refresh = json!({"source": "fetch = () => new Promise(() => {})"});
        let command = json!({"cmd": "Page.addScriptToEvaluateOnNewDocument", "params": never_refresh});
        self.call("/goog/cdp/execute", command).unwrap();
        let point = self.aim_at(label);
        self.click(&point);
        self.sees(leads_to);
        self.eval(
            "((page) => { page.style.animation = 'none'; page.offsetWidth; page.style.animation = '';
                          page.getAnimations().forEach((it) => it.pause()) })(document.getElementById('page'))",
        );
        self.click(&point);
        self.eval("document.getElementById('page').getAnimations().forEach((it) => it.finish())");
    }

    #[track_caller]
    pub fn types(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text}));
    }

    /// Waits for the words, on a page that must suit a phone.
    #[track_caller]
    pub fn sees(&self, words: &str) {
        let text = || self.eval("document.readyState == 'complete' && document.body.innerText");
        let seen = wait_for(words, || text().as_str()?.contains(words).then_some(()));
        seen.unwrap_or_else(|error| panic!("{error} in {}", text()));
        assert_eq!(self.eval("document.documentElement.scrollWidth"), 390, "it scrolls sideways at {words:?}");
        assert_eq!(self.eval(SMALL_TARGETS), json!([]), "at {words:?}");
    }
}
