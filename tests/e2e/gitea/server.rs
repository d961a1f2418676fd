//! A real Gitea on loopback, inside a sandbox, which ends it.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::{env, fs};

use robot_army::sandbox::{Background, Ran, wait_for};
use serde_json::{Value, json};

use crate::support::{APP, World};

pub const SCOPES: &str = "write:issue,write:repository,write:user";

pub struct Gitea {
    pub url: String,
    /// That of `octo`, who owns `APP`.
    pub token: String,
    agent: ureq::Agent,
    _server: Background,
}

fn program(world: &World, args: &str) -> Command {
    let mut command = world.tool(env::var_os("GITEA").expect("GITEA names the program; run `make test-gitea`"));
    let home = world.root().join("gitea");
    command.env("HOME", &home).env("USER", "gitea").arg("--work-path").arg(&home);
    command.arg("--config").arg(home.join("app.ini")).args(args.split(' '));
    command
}

fn admin(world: &World, args: &str) -> String {
    Ran::of(&mut program(world, args)).unwrap().success().unwrap().stdout
}

/// Gives a token of theirs.
pub fn add_user(world: &World, login: &str) -> String {
    let password = "--random-password --must-change-password=false";
    admin(world, &format!("admin user create --username {login} --email {login}@example.invalid {password}"));
    add_token(world, login, SCOPES)
}

pub fn add_token(world: &World, login: &str, scopes: &str) -> String {
    let printed =
        admin(world, &format!("admin user generate-access-token -u {login} -t {scopes} --scopes {scopes} --raw"));
    printed.split_whitespace().last().unwrap().to_owned()
}

impl Gitea {
    /// With `APP`, which has no label, and a trusted clone of it. The world's configuration is for this server.
    pub fn start(world: &World) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let url = format!("http://127.0.0.1:{port}");
        // With pages this small, a few entries fill several.
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
             [api]\nMAX_RESPONSE_ITEMS = 2\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = warn\n"
        );
        fs::create_dir(world.root().join("gitea")).unwrap();
        fs::write(world.root().join("gitea/app.ini"), settings).unwrap();
        admin(world, "migrate");
        let token = add_user(world, "octo");
        let server = world.spawn(&mut program(world, "web")).unwrap();
        // On a busy machine it takes longer to start than anything else that a test waits for.
        let listens = |_| wait_for("Gitea to listen", || TcpStream::connect(("127.0.0.1", port)).ok()).is_ok();
        assert!((0..3).any(listens), "Gitea did not start:\n{}{}", server.stdout(), server.stderr());
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
        let gitea = Self { url, token, agent, _server: server };
        gitea.send(
            &gitea.token,
            "POST /user/repos",
            json!({"name": "app", "auto_init": true, "default_branch": "main"}),
        );
        gitea.introduce_to(world);
        gitea
    }

    fn introduce_to(&self, world: &World) {
        let (root, Self { url, token, .. }) = (world.root(), self);
        fs::write(root.join(".git-credentials"), url.replace("//", &format!("//octo:{token}@"))).unwrap();
        let settings = "[credential]\nhelper = store\n[user]\nname = Octo\nemail = octo@example.invalid\n";
        fs::write(root.join(".gitconfig"), settings).unwrap();
        world.git(root, &["clone", &format!("{url}/{APP}.git"), "src/app"]).unwrap();
        world.set_trust(&world.clone_of(APP), true).unwrap();
        fs::write(root.join("token"), token).unwrap();
        world.set("github", Value::Null).unwrap();
        world
            .set("gitea", json!({"author": "octo", "api_base": self.api(), "token_file": root.join("token")}))
            .unwrap();
    }

    pub fn api(&self) -> String {
        format!("{}/api/v1", self.url)
    }

    /// `request` is a method and a path. A path with no leading slash is under `APP`. It must succeed.
    #[track_caller]
    pub fn send(&self, token: &str, request: &str, body: Value) -> Value {
        let (method, path) = request.split_once(' ').unwrap_or((request, ""));
        let path = if path.starts_with('/') { path.to_owned() } else { format!("/repos/{APP}/{path}") };
        let built = ureq::http::Request::builder().method(method).uri(self.api() + path.trim_end_matches('/'));
        let built = built.header("authorization", format!("token {token}")).header("content-type", "application/json");
        let mut response = self.agent.run(built.body(body.to_string()).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{request}: {} {text}", response.status());
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// As `octo`.
    #[track_caller]
    pub fn ask(&self, request: &str, body: Value) -> Value {
        self.send(&self.token, request, body)
    }

    /// Gives its id.
    #[track_caller]
    pub fn add_label(&self, name: &str) -> Value {
        self.ask("POST labels", json!({"name": name, "color": "ededed"}))["id"].take()
    }

    #[track_caller]
    pub fn open_issue(&self, labels: &[&Value]) {
        self.ask("POST issues", json!({"title": "Task", "labels": labels}));
    }
}
