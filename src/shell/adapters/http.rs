//! What our HTTP servers and clients share: reading one bounded request, and choosing the way to an address.

use std::io::{self, ErrorKind, Read, Write};
use std::net::IpAddr;

use http::header::{CONTENT_LENGTH, EXPECT, HOST, TRANSFER_ENCODING};
use http::{StatusCode, Version};
use ipnet::IpNet;
use ureq::Proxy;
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

/// The proxy that curl would use for `url`, except that loopback never has one. One that cannot be used is an error.
pub fn proxy_for(url: &Url) -> Result<Option<Proxy>, String> {
    choose_proxy(url, |name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
}

fn choose_proxy(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>, String> {
    let first = |names: &[&'static str]| {
        names.iter().find_map(|&name| Some((name, variable(name).filter(|value| !value.trim().is_empty())?)))
    };
    if is_loopback(url) || first(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_exempt(url, &list)) {
        return Ok(None);
    }
    // Like curl, it ignores `HTTP_PROXY`, which a CGI server sets from a request's header.
    let own: &[&str] = if url.scheme() == "https" { &["https_proxy", "HTTPS_PROXY"] } else { &["http_proxy"] };
    let Some((name, address)) = first(own).or_else(|| first(&["all_proxy", "ALL_PROXY"])) else { return Ok(None) };
    // The address is not repeated: it may hold a password.
    Proxy::new(address.trim()).map(Some).map_err(|_| {
        format!(
            "{name} does not hold a proxy that can be used; give an http, https, socks4 or socks5 address, or unset it"
        )
    })
}

/// An entry is a name, which covers those below it, an address or a network.
fn is_exempt(url: &Url, no_proxy: &str) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    let covers = |entry: &str| match host.parse::<IpAddr>() {
        Ok(address) => entry.parse() == Ok(address) || entry.parse().is_ok_and(|net: IpNet| net.contains(&address)),
        Err(_) => format!(".{host}").ends_with(&format!(".{}", entry.trim_matches('.').to_lowercase())),
    };
    no_proxy.trim() == "*" || no_proxy.split([',', ' ', '\t']).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).into());
        let proxy = choose_proxy(&url.parse().unwrap(), variable)?;
        Ok(proxy.map(|proxy| format!("{} {}", proxy.protocol(), proxy.host())))
    }

    #[test]
    fn the_variable_of_the_scheme_comes_first_and_lower_case_before_upper() {
        let (secure, plain) = ("https://api.example", "http://api.example");
        for (url, variables, expected) in [
            (secure, &[("http_proxy", "a:1")][..], None),
            (plain, &[("http_proxy", "a:1"), ("https_proxy", "b:1")], Some("HTTP a")),
            (plain, &[("HTTP_PROXY", "a:1")], None),
            (secure, &[("HTTPS_PROXY", "a:1"), ("https_proxy", "b:1"), ("all_proxy", "c:1")], Some("HTTP b")),
            (secure, &[("https_proxy", ""), ("ALL_PROXY", "socks5://c:1")], Some("SOCKS5 c")),
            ("http://127.0.0.1:1", &[("all_proxy", "a:1")], None),
        ] {
            assert_eq!(chosen(url, variables).unwrap().as_deref(), expected, "{url} {variables:?}");
        }
        let error = chosen(secure, &[("https_proxy", "gopher://me:secret@a")]).unwrap_err();
        assert!(error.contains("https_proxy") && !error.contains("secret"), "{error}");
    }

    #[test]
    fn no_proxy_covers_names_below_it_addresses_and_networks() {
        for (host, list, direct) in [
            ("b.example", "a.example, b.example", true),
            ("api.b.example", "a B.Example.", true),
            ("b.example", ".b.example", true),
            ("ab.example", "b.example,,", false),
            ("b.example", "*", true),
            ("192.0.2.7", "a, 192.0.2.0/24", true),
            ("192.0.2.7", "2.7", false),
            ("[2001:db8::1]", "2001:db8:0::1", true),
        ] {
            let proxy = chosen(&format!("https://{host}"), &[("all_proxy", "a:1"), ("NO_PROXY", list)]).unwrap();
            assert_eq!(proxy.is_none(), direct, "{host} {list}");
        }
    }
}
