//! Who is kept out, what is refused, and how the server starts and stops.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::Web;
use crate::support::{APP, World, assert_says};

fn serving() -> (World, Web) {
    let world = World::with(&[APP]);
    world.set("web.allowed_hosts", ["desk.example"]).unwrap();
    let web = Web::start(&world);
    (world, web)
}

#[test]
fn without_the_token_there_is_no_data_and_no_action() {
    let (world, web) = serving();
    let cookie = web.sign_in();
    let wrong = [
        "Accept: */*".to_owned(),
        "Authorization: Bearer ".to_owned(),
        format!("{}0", web.bearer()),
        format!("Authorization: Bearer {}", cookie.split_once('=').unwrap().1),
        cookie[..cookie.len() - 1].to_owned(),
    ];
    let in_query = format!("POST /pause?token={}", web.token);
    for line in ["GET /", "GET /queue.json", "GET /metrics", "GET /nothing", "GET /?token=x", "POST /pause", &in_query]
    {
        for header in &wrong {
            let answer = web.send(line, &[header], "").is(401);
            assert!(!answer.body.contains("sessions") && answer.header("Set-Cookie").is_empty(), "{answer:?}");
        }
    }
    assert_eq!(world.get("status")["paused"], false);
}

#[test]
fn the_link_trades_the_token_for_a_cookie() {
    let (_world, web) = serving();
    let follow = |target: &str| web.send(&format!("GET {target}token={}", web.token), &[], "").is(303);
    let answer = follow("/log?item=3&");
    assert_eq!(answer.header("Location"), "/log?item=3");
    assert_says(answer.header("Set-Cookie"), &["HttpOnly", "SameSite=Lax"]);
    assert!(!format!("{answer:?}").contains(&web.token));
    assert_eq!(follow("//elsewhere.invalid/?").header("Location"), "/");

    // A browser sends each server on a host the cookies of all of them.
    let (_other_world, other) = serving();
    let (ours, theirs) = (answer.cookie(), other.sign_in());
    assert!(!theirs.contains(ours.split('=').next().unwrap()));
    web.send("GET /", &[&theirs], "").is(401);
    web.send("GET /", &[&format!("{theirs}; café=crème; {ours}")], "").is(200);
}

#[test]
fn another_origin_or_an_unknown_name_cannot_act() {
    let (world, web) = serving();
    let cookie = web.sign_in();
    for foreign in [
        "Origin: http://elsewhere.invalid",
        "Origin: null",
        "Origin: http://127.0.0.1:1",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
        "Host: elsewhere.invalid",
        "Host: localhost.elsewhere.invalid",
        "Host: elsewhere.invalid@localhost",
    ] {
        for credential in [&cookie, &web.bearer()] {
            web.send("POST /pause", &[credential, foreign], "").is(403);
        }
    }
    web.send("GET /", &[&cookie, "Host: elsewhere.invalid"], "").is(403);
    assert_eq!(world.get("status")["paused"], false);

    web.send("GET /", &[&cookie, "Sec-Fetch-Site: cross-site"], "").is(200);
    for origin in ["http://localhost:1", "http://[::1]:1", "http://192.0.2.7:1", "https://Desk.example"] {
        let host = format!("Host: {}", origin.split_once("//").unwrap().1);
        web.send("POST /pause", &[&cookie, &host, &format!("Origin: {origin}"), "Sec-Fetch-Site: same-origin"], "")
            .is(303);
    }
}

#[test]
fn each_address_takes_its_own_methods_and_every_answer_is_protected() {
    let (world, web) = serving();
    let ask = |line: &str| web.send(line, &[&web.bearer()], "");
    assert_eq!(ask("GET /pause").is(405).header("Allow"), "POST");
    assert_eq!(ask("POST /queue").is(405).header("Allow"), "GET, HEAD");
    let head = ask("HEAD /queue").is(200);
    assert_eq!(
        (head.body.as_str(), head.header("Content-Length")),
        ("", web.page("/queue").len().to_string().as_str())
    );
    let others =
        [ask("PUT /pause").is(405), ask("GET /assets/../web-token").is(404), ask("GET /assets/live.js").is(200)];
    for answer in others.into_iter().chain([head, web.send("GET /", &[], "")]) {
        assert_says(answer.header("Content-Security-Policy"), &["default-src 'none'", "frame-ancestors 'none'"]);
        assert_says(answer.head, &["X-Frame-Options: DENY", "nosniff", "Referrer-Policy"]);
    }
    assert_eq!(world.get("status")["paused"], false);
}

#[test]
fn a_bad_request_gets_a_clean_refusal() {
    let (world, web) = serving();
    let pause = |rest: &str| format!("POST /pause HTTP/1.1\r\nHost: localhost\r\n{}\r\n{rest}\r\n\r\n", web.bearer());
    for (request, status) in [
        ("\u{16}\u{3}\u{1}hello\r\n\r\n".to_owned(), 400),
        ("GET / HTTP/1.1\r\n\r\n".to_owned(), 400),
        (pause("Host: localhost"), 400),
        (pause("no colon"), 400),
        (pause("Content-Length: -1"), 400),
        (pause("Content-Length: 0\r\nContent-Length: 1"), 400),
        (pause("Transfer-Encoding: chunked"), 411),
        (pause("Content-Length: 99999999999999999999999"), 413),
        (pause(&format!("X: {}", "x".repeat(40_000))), 431),
        (pause(&["X: x"; 101].join("\r\n")), 431),
    ] {
        web.raw(request.as_bytes()).is(status);
    }
    assert_says(web.post("/pause", &"x".repeat((256 << 10) + 1)).is(413).body, &["256 KiB"]);
    assert_eq!(world.get("status")["paused"], false);
    web.post("/pause", &"x".repeat(256 << 10)).is(303);
}

#[test]
fn hundreds_of_idle_and_unfinished_requests_give_way_to_the_user() {
    let (_world, web) = serving();
    let beginnings = ["", "GET /queue HT", "POST /pause HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nx"];
    let mut idlers = Vec::new();
    for beginning in beginnings.into_iter().cycle().take(300) {
        let mut idler = web.connect();
        idler.write_all(beginning.as_bytes()).unwrap();
        idlers.push(idler);
        // Keeps within the kernel's backlog, past which a connection waits a second to try again.
        if idlers.len() % 50 == 0 {
            web.page("/metrics");
        }
    }
    web.post("/pause", "").is(303);
    // It was displaced. Had it been left to run out of time, it would have been sent a 408.
    assert_eq!(idlers[1].read(&mut [0]).unwrap_or(0), 0);
    assert_eq!(web.process.stop().unwrap().code, 0);
}

#[test]
fn a_burst_of_more_requests_than_connections_is_answered_whole() {
    let (_world, web) = serving();
    std::thread::scope(|scope| (0..200).for_each(|_| _ = scope.spawn(|| web.page("/queue.json"))));
}

#[test]
fn the_token_is_private_and_outlives_the_server() {
    let (world, mut web) = serving();
    let file = world.state_dir().join("web-token");
    let mode = || fs::metadata(&file).unwrap().permissions().mode() & 0o777;
    assert_eq!((fs::read_to_string(&file).unwrap().trim(), web.token.len(), mode()), (&*web.token, 64, 0o600));
    let cookie = web.sign_in();
    web.process.signal(Signal::INT);
    let ended = web.process.wait().unwrap();
    assert_eq!((ended.code, ended.stderr.as_str()), (0, ""));

    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    Web::start(&world).send("GET /", &[&cookie], "").is(200);
    assert_eq!(mode(), 0o600);
    fs::write(&file, "\n").unwrap();
    assert_says(world.exits(1, "serve").stderr, &["web-token", "empty", "remove it"]);
}

#[test]
fn a_taken_port_is_named_with_its_fix() {
    let (world, web) = serving();
    world.set("web.port", web.address.rsplit_once(':').unwrap().1.parse::<u16>().unwrap()).unwrap();
    assert_says(world.exits(1, "serve").stderr, &[&web.address, "in use", "[web] port"]);
}
