//! Our servers are for programs on this machine. A web page can reach loopback too, by a form or
//! by a name that is made to resolve there, but its requests give it away.

use std::net::IpAddr;

use crate::ApiError;

/// Refuses a request whose `Host` or `Origin` header names another machine.
pub fn check_local(host: Option<&[u8]>, origin: Option<&[u8]>) -> Result<(), ApiError> {
    let [host, origin] = [host, origin].map(|value| value.map(String::from_utf8_lossy));
    let is_own_origin = |origin: &str| match origin.to_ascii_lowercase().split_once("://") {
        Some(("http" | "https", authority)) => is_loopback(authority),
        // Editors and desktop programs have schemes of their own, which no web page has.
        other => other.is_some(),
    };
    if host.as_deref().is_none_or(is_loopback) && origin.as_deref().is_none_or(is_own_origin) {
        return Ok(());
    }
    let remedy = "Only programs on this machine are served. Use 127.0.0.1 or localhost in the URL.";
    Err(ApiError::new(403, remedy))
}

fn is_loopback(authority: &str) -> bool {
    let port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = port.map_or(authority, |(name, _)| name).trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_served() {
        let is_served = |host: &str, origin: Option<&str>| {
            check_local(Some(host.as_bytes()), origin.map(str::as_bytes)).is_ok()
        };
        for host in ["127.0.0.1:80", "LOCALHOST", "[::1]:8099", "[::1]"] {
            assert!(is_served(host, None), "{host}");
        }
        for host in ["example.com:80", "127.0.0.1.example.com", "localhost:80@example.com", ""] {
            assert!(!is_served(host, None), "{host}");
        }
        let origins = ["http://localhost:3000", "app://editor", "https://example.com", "null"];
        assert_eq!(origins.map(|it| is_served("localhost", Some(it))), [true, true, false, false]);
    }
}
