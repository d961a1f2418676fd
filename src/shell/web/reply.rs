//! Responses. Every one is made here, so every one carries the same protections.

use std::io::{self, Write};

use askama::Template;
use http::header::{self, HeaderName};
use http::{HeaderValue, StatusCode};

use crate::core::text::printable;

pub type Reply = http::Response<String>;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn new(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut reply = Reply::new(body);
    *reply.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        // Under `no-referrer` a browser would send `Origin: null` with our own forms.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    reply.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

pub fn plain(status: StatusCode, text: &str) -> Reply {
    new(status, "text/plain; charset=utf-8", printable(text) + "\n")
}

pub fn json(status: StatusCode, document: String) -> Reply {
    new(status, "application/json", document + "\n")
}

pub fn html(status: StatusCode, page: &impl Template) -> Reply {
    match page.render() {
        // Escaping leaves the characters that reorder or hide text, and any value may hold them.
        Ok(page) => new(status, "text/html; charset=utf-8", printable(&page)),
        Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, &format!("cannot draw the page: {error}")),
    }
}

pub fn see_other(location: &str, why: &str) -> Reply {
    plain(StatusCode::SEE_OTHER, why).with(header::LOCATION, location)
}

pub trait With {
    /// Sets a header, whose value the caller has encoded.
    fn with(self, name: HeaderName, value: &str) -> Self;
}

impl With for Reply {
    fn with(mut self, name: HeaderName, value: &str) -> Self {
        self.headers_mut().insert(name, value.parse().expect("an encoded value holds no control character"));
        self
    }
}

/// It announces that the connection closes afterwards.
pub fn write(peer: &mut impl Write, reply: &Reply, with_body: bool) -> io::Result<()> {
    let (status, body) = (reply.status(), reply.body().as_bytes());
    let mut bytes =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n", body.len()).into_bytes();
    for (name, value) in reply.headers() {
        bytes.extend([capitalised(name.as_str()).as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    bytes.extend(b"\r\n");
    bytes.extend(if with_body { body } else { &[] });
    peer.write_all(&bytes)
}

/// Case means nothing in a header's name, but this is the spelling that people grep for.
fn capitalised(name: &str) -> String {
    let before = std::iter::once('-').chain(name.chars());
    name.chars().zip(before).map(|(c, before)| if before == '-' { c.to_ascii_uppercase() } else { c }).collect()
}
