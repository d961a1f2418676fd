//! Who is asking, under what name, and from where. It only reads headers.

use std::net::IpAddr;

use http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use http::uri::Authority;

use super::secret::Secret;
use crate::shell::adapters::http::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Script,
    Browser,
}

pub fn caller(request: &Request, secret: &Secret) -> Option<Caller> {
    let authorization = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => secret.is_token(token.trim()).then_some(Caller::Script),
        None => cookies(request, &secret.cookie_name).any(|value| secret.is_cookie(value)).then_some(Caller::Browser),
    }
}

/// Split as bytes, since other servers on this host may have set cookies that are not text.
pub fn cookies<'a>(request: &'a Request, name: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = request.headers().get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.filter_map(move |pair| str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('='))
}

/// Anyone can point a name of theirs at this machine, which makes their pages our origin. An address they cannot.
pub fn host_is_ours(request: &Request, allowed: &[String]) -> bool {
    let Some(host) = request.headers().get(HOST) else { return true };
    let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
    let name = authority.host().to_ascii_lowercase();
    let is_address = name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>().is_ok();
    !authority.as_str().contains('@') && (is_address || name == "localhost" || allowed.contains(&name))
}

/// Another port of this host is the same *site*, so `SameSite` does not keep it out. This does.
pub fn is_cross_origin(request: &Request) -> bool {
    let headers = request.headers();
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    // `https` is a proxy in front of us.
    let ours = |origin: &str| match origin.split_once("://") {
        Some(("http" | "https", authority)) => host.is_some_and(|host| host.eq_ignore_ascii_case(authority)),
        _ => false,
    };
    headers.get_all("sec-fetch-site").iter().any(|site| site != "same-origin" && site != "none")
        || headers.get_all(ORIGIN).iter().any(|origin| !origin.to_str().is_ok_and(ours))
}
