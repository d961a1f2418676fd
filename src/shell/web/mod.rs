//! `serve`: the web view. It renders the reports and calls the operations that the command line does.
//!
//! A request passes `connections`, `guard` and `route`, and `site` hands it to `pages` or `actions`.

mod actions;
mod answers;
mod connections;
mod guard;
mod metrics;
mod pages;
mod repeats;
mod reply;
mod route;
mod secret;
mod series;
mod site;

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use self::connections::Connections;
use self::secret::Secret;
use self::site::Site;
use crate::shell::adapters::config::Config;
use crate::shell::adapters::os::console;
use crate::shell::adapters::store::Source;
use crate::shell::app::App;
use crate::shell::error::{Context, Error, Result};

/// Serves until SIGINT or SIGTERM. Once it is listening, `announce` is given the link that signs a browser in.
pub fn serve(config: Arc<Config>, announce: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let secret = Secret::load_or_create(&App::look(config.clone(), Source::Web)?.state)?;
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot handle signals")?;
    let wanted = SocketAddr::new(config.web.bind, config.web.port);
    let listener = TcpListener::bind(wanted).map_err(|error| cannot_listen(wanted, &error))?;
    let address = listener.local_addr().map_err(|error| cannot_listen(wanted, &error))?;
    if !address.ip().to_canonical().is_loopback() {
        console::warn(format_args!(
            "{address} is beyond loopback, and the traffic is not encrypted: whoever can read it can start agents. \
             Use it only inside a VPN or behind a TLS proxy"
        ));
    }
    announce(&format!("http://{}/?{}", reachable(address), secret.query()))?;

    let (site, connections) = (Site { config, secret, repeats: Default::default() }, Arc::new(Connections::default()));
    let accepting = connections.clone();
    thread::Builder::new()
        .spawn(move || accepting.serve(&listener, &|request| site.answer(request)))
        .context("cannot start a thread")?;
    signals.forever().next();
    connections.finish();
    Ok(())
}

/// "Every address" is not one that a browser can go to.
fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

fn cannot_listen(address: SocketAddr, error: &io::Error) -> Error {
    Error::failed(format!("cannot listen on {address}: {error}")).with_hint(match error.kind() {
        ErrorKind::AddrInUse => "stop what is using that port, or set another `[web] port`; 0 picks a free one",
        ErrorKind::PermissionDenied => "set `[web] port` to 1024 or above",
        _ => "set `[web] bind` to an address of this machine",
    })
}
