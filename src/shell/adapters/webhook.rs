//! Posts JSON to the user's webhook. Its URL is a secret, and appears in no error.

use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

use super::http::proxy_for;

pub fn post(url: &str, json: &[u8], deadline: Duration) -> Result<(), String> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let proxy = proxy_for(&url.parse().map_err(|_| "the webhook's URL is not valid")?)?;
    // Following a redirect would turn the POST into a GET, which loses the event and still succeeds.
    let settings =
        ureq::Agent::config_builder().timeout_global(Some(deadline)).tls_config(tls).proxy(proxy).max_redirects(0);
    let request = settings.build().new_agent().post(url).header("Content-Type", "application/json");
    match request.send(json).map_err(|error| error.to_string().replace(url, "the webhook"))?.status() {
        status if status.is_success() => Ok(()),
        status => {
            Err(format!("it answered {status}, and a redirect is not followed; set `webhook_url` to the final address"))
        }
    }
}

/// Slack reads `<!channel>` and `<address|words>` in a message as commands.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
