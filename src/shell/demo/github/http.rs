//! Just enough HTTP/1.1: a free loopback port, a thread per connection, keep-alive, and a way to stop.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

const LARGEST_REQUEST: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query, as sent.
    pub target: String,
    pub body: String,
    headers: BTreeMap<String, String>,
}

impl Request {
    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    fn read(stream: impl BufRead) -> Option<Self> {
        let mut stream = stream.take(LARGEST_REQUEST);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            stream.read_until(b'\n', &mut head).ok().filter(|&read| read > 0)?;
        }
        let mut slots = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(&head).ok()?;
        let header = |header: &httparse::Header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        let headers: BTreeMap<_, _> = parsed.headers.iter().map(header).collect();
        let length = headers.get("content-length").map_or(Ok(0), |length| length.parse()).ok()?;
        let body = io::read_to_string(stream.take(length)).ok()?;
        Some(Self { method: parsed.method?.into(), target: parsed.path?.into(), body, headers })
    }
}

#[derive(Clone)]
pub(super) struct Response {
    pub status: u16,
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string().into() }.with("content-type", "application/json")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({ "message": message }))
    }

    pub fn with(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers.push(format!("{name}: {value}\r\n"));
        self
    }

    fn bytes(self) -> Vec<u8> {
        let Self { status, headers, body } = self;
        let head = format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n{}\r\n", body.len(), headers.concat());
        [head.into_bytes(), body].concat()
    }
}

/// Closes its port and its connections when dropped.
pub(super) struct Listener {
    address: SocketAddr,
    accepted: Arc<AtomicU32>,
    stopping: Arc<AtomicBool>,
    accepting: Option<JoinHandle<()>>,
}

impl Listener {
    /// `serve` gives None to close the connection without an answer.
    pub fn start(serve: impl Fn(&Request) -> Option<Response> + Clone + Send + 'static) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = socket.local_addr()?;
        let stopping = Arc::new(AtomicBool::new(false));
        let accepted = Arc::new(AtomicU32::new(0));
        let (stop, count) = (Arc::clone(&stopping), Arc::clone(&accepted));
        let accepting = thread::Builder::new().name("fake-github".into()).spawn(move || {
            let mut open: Vec<Weak<TcpStream>> = Vec::new();
            for stream in socket.incoming().take_while(|_| !stop.load(Ordering::SeqCst)).flatten() {
                count.fetch_add(1, Ordering::SeqCst);
                let (stream, serve) = (Arc::new(stream), serve.clone());
                open.retain(|stream| stream.strong_count() > 0);
                open.push(Arc::downgrade(&stream));
                thread::spawn(move || converse(&stream, serve));
            }
            for stream in open.iter().filter_map(Weak::upgrade) {
                // Fails only if the client has closed it already.
                let _ = stream.shutdown(Shutdown::Both);
            }
        })?;
        Ok(Self { address, accepted, stopping, accepting: Some(accepting) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn accepted(&self) -> u32 {
        self.accepted.load(Ordering::SeqCst)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::SeqCst);
        // Nothing but a connection wakes a thread that waits for one.
        if let (Ok(_), Some(accepting)) = (TcpStream::connect(self.address), self.accepting.take()) {
            let _ = accepting.join();
        }
    }
}

fn converse(mut stream: &TcpStream, serve: impl Fn(&Request) -> Option<Response>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some(response) = Request::read(&mut reader).and_then(|request| serve(&request)) {
        stream.write_all(&response.bytes())?;
    }
    Ok(())
}
