//! Posts JSON to the user's webhook. Its URL is a secret, and appears in no error.

use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

use super::http::is_loopback;

pub fn post(url: &str, json: &[u8], deadline: Duration) -> Result<(), String> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let mut settings = ureq::Agent::config_builder().timeout_global(Some(deadline)).tls_config(tls);
    if url.parse().is_ok_and(|url| is_loopback(&url)) {
        settings = settings.proxy(None);
    }
    let request = settings.build().new_agent().post(url).header("Content-Type", "application/json");
    request.send(json).map(drop).map_err(|error| error.to_string().replace(url, "the webhook"))
}
