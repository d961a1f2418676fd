//! The web view: over plain HTTP, and in a real browser.

mod actions;
mod answers;
mod browser;
mod forms;
mod guards;
mod pages;
mod report;
mod truth;

use std::io::{Read, Write};
use std::net::TcpStream;

use robot_army::sandbox::{Background, PATIENCE};
use serde_json::Value;

use crate::support::{APP, World};

/// A running `serve`.
pub struct Web {
    process: Background,
    link: String,
    /// `127.0.0.1:PORT`.
    address: String,
    token: String,
}

#[derive(Debug)]
pub struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Web {
    pub fn start(world: &World) -> Self {
        let process = world.spawn(&mut world.command(&["serve"])).unwrap();
        world.until("the link", || process.stdout().ends_with('\n'));
        let link = process.stdout().trim().to_owned();
        let (address, token) = link.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { address: address.to_owned(), token: token.to_owned(), process, link }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    fn raw(&self, request: &[u8]) -> Answer {
        let (mut stream, mut answer) = (self.connect(), String::new());
        stream.write_all(request).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    /// `line` is a method and a path. Nothing is added but `Content-Length`, and `Host` if none is given.
    fn send(&self, line: &str, headers: &[&str], body: &str) -> Answer {
        let mut head = format!("{line} HTTP/1.1\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        head.extend(headers.iter().map(|header| format!("{header}\r\n")));
        self.raw(format!("{head}\r\n{body}").as_bytes())
    }

    fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    /// Follows the link, and gives the header that a browser would send from then on.
    fn sign_in(&self) -> String {
        format!("Cookie: {}", self.send(&format!("GET /?token={}", self.token), &[], "").cookie())
    }

    fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[&self.bearer()], "")
    }

    pub fn post(&self, path: &str, form: &str) -> Answer {
        self.send(&format!("POST {path}"), &[&self.bearer()], form)
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        self.get(path).is(200).body
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.page(path)).unwrap()
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}\n\n{}", self.head, self.body);
        self
    }

    /// Empty if there is none.
    fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    fn cookie(&self) -> &str {
        self.header("Set-Cookie").split(';').next().unwrap()
    }
}

/// Where the forms in some HTML post to.
pub fn controls(html: &str) -> Vec<&str> {
    let posts = |tag: &&str| tag.contains("method=\"post\"") || tag.contains("formaction=");
    html.split('<').filter(posts).filter_map(|tag| tag.split_once("action=\"")?.1.split('"').next()).collect()
}

#[track_caller]
fn section<'a>(page: &'a str, id: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!("<section id=\"{id}\"")).unwrap_or_else(|| panic!("no {id} in {page}"));
    rest.split("</section>").next().unwrap()
}

/// Item 1, interrupted, with a conversation to resume.
fn world_with_an_interrupted_item() -> World {
    let world = World::with(&[APP]);
    world.open_issue(APP, "Mend the fence");
    world.once();
    world.ok("cancel 1 --yes");
    world
}

/// That many items, all interrupted, and none by the user.
fn world_after_a_reboot(items: u32) -> World {
    let (world, _) = World::running(items);
    world.power_cut().unwrap();
    world
}
