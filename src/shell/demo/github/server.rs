//! Just enough HTTP/1.1: a free loopback port, a thread per connection, keep-alive, and a way to stop.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

use crate::shell::adapters::http::{Request, read_request};

pub fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

#[derive(Clone)]
pub struct Response {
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
pub struct Listener {
    pub address: SocketAddr,
    stopping: Arc<AtomicBool>,
    accepting: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(serve: impl Fn(&TcpStream) -> io::Result<()> + Clone + Send + 'static) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = socket.local_addr()?;
        let stopping = Arc::new(AtomicBool::new(false));
        let stop = Arc::clone(&stopping);
        let accepting = thread::Builder::new().name("fake-github".into()).spawn(move || {
            let mut open: Vec<Weak<TcpStream>> = Vec::new();
            for stream in socket.incoming().take_while(|_| !stop.load(Ordering::SeqCst)).flatten() {
                let (stream, serve) = (Arc::new(stream), serve.clone());
                open.retain(|stream| stream.strong_count() > 0);
                open.push(Arc::downgrade(&stream));
                thread::spawn(move || serve(&stream));
            }
            for stream in open.iter().filter_map(Weak::upgrade) {
                // Fails only if the client has closed it already.
                let _ = stream.shutdown(Shutdown::Both);
            }
        })?;
        Ok(Self { address, stopping, accepting: Some(accepting) })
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

/// `serve` gives None to close the connection without an answer.
pub fn converse(mut stream: &TcpStream, serve: impl Fn(&Request) -> Option<Response>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    while let Some(response) = read_request(&mut stream).ok().and_then(|request| serve(&request)) {
        stream.write_all(&response.bytes())?;
    }
    Ok(())
}
