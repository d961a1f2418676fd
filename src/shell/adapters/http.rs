//! What our HTTP servers and clients share: reading one bounded request, and telling an address on this machine.

use std::io::{self, ErrorKind, Read, Write};

use http::header::{CONTENT_LENGTH, EXPECT, HOST, TRANSFER_ENCODING};
use http::{StatusCode, Version};
use url::{Host, Url};

pub type Request = http::Request<Vec<u8>>;

/// Roomy, since a browser sends the cookies of every other server on `localhost` too.
const LARGEST_HEAD: usize = 32 << 10;
const MOST_HEADERS: usize = 100;
const LARGEST_BODY: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Unread {
    /// There is nobody to answer.
    Gone,
    Slow,
    Refused(StatusCode, &'static str),
}

const MALFORMED: Unread = Unread::Refused(StatusCode::BAD_REQUEST, "this is not a well-formed HTTP/1.1 request");
const HEAD_TOO_LARGE: Unread =
    Unread::Refused(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers exceed 32 KiB or 100 lines");

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::TimedOut | ErrorKind::WouldBlock => Self::Slow,
            ErrorKind::UnexpectedEof => MALFORMED,
            _ => Self::Gone,
        }
    }
}

pub fn read_request(peer: &mut (impl Read + Write)) -> Result<Request, Unread> {
    let (mut buffer, mut filled) = (vec![0; LARGEST_HEAD], 0);
    let (mut request, head) = loop {
        match peer.read(&mut buffer[filled..]).map_err(Unread::from) {
            // Browsers open connections in case they need one, and would take a 408 for the answer to their next request.
            Ok(0) | Err(Unread::Slow) if filled == 0 => return Err(Unread::Gone),
            Ok(0) => return Err(MALFORMED),
            read => filled += read?,
        }
        match parse_head(&buffer[..filled])? {
            Some(parsed) => break parsed,
            None if filled == LARGEST_HEAD => return Err(HEAD_TOO_LARGE),
            None => {}
        }
    };
    let mut body = vec![0; body_length(&request)?];
    if request.headers().get(EXPECT).is_some_and(|expect| expect.as_bytes().eq_ignore_ascii_case(b"100-continue")) {
        peer.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    buffer[head..filled].chain(peer).read_exact(&mut body)?;
    *request.body_mut() = body;
    Ok(request)
}

/// The request without its body, and how many bytes that took. None until all of them are there.
fn parse_head(bytes: &[u8]) -> Result<Option<(Request, usize)>, Unread> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let length = match head.parse(bytes) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) => return Ok(None),
        Err(httparse::Error::TooManyHeaders) => return Err(HEAD_TOO_LARGE),
        Err(_) => return Err(MALFORMED),
    };
    let (method, path) = head.method.zip(head.path.filter(|path| path.starts_with('/'))).ok_or(MALFORMED)?;
    let version = if head.version == Some(0) { Version::HTTP_10 } else { Version::HTTP_11 };
    let start = http::Request::builder().method(method).uri(path).version(version);
    let request = head.headers.iter().fold(start, |request, header| request.header(header.name, header.value));
    let request = request.body(Vec::new()).map_err(|_| MALFORMED)?;
    match (request.headers().get_all(HOST).iter().count(), version) {
        (1, _) | (0, Version::HTTP_10) => Ok(Some((request, length))),
        _ => Err(MALFORMED),
    }
}

fn body_length(request: &Request) -> Result<usize, Unread> {
    if request.headers().contains_key(TRANSFER_ENCODING) {
        return Err(Unread::Refused(StatusCode::LENGTH_REQUIRED, "send the body with a Content-Length, not in chunks"));
    }
    let lengths: Vec<_> = request.headers().get_all(CONTENT_LENGTH).iter().map(|length| length.to_str()).collect();
    match lengths[..] {
        [] => Ok(0),
        [Ok(digits)] if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            let length = digits.parse().ok().filter(|&length| length <= LARGEST_BODY);
            length.ok_or(Unread::Refused(StatusCode::PAYLOAD_TOO_LARGE, "the body exceeds the limit of 256 KiB"))
        }
        _ => Err(MALFORMED),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}
