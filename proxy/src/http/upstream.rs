//! The one host that the proxy talks to.

use std::fmt;
use std::io;
use std::str::FromStr;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{self, HeaderMap, HeaderName};
use axum::http::request::Parts;
use axum::http::uri::{Authority, Scheme};
use axum::http::{Request, Response, Uri};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::crypto::ring;
use rustls::{ClientConfig, RootCertStore};

/// What clients find in the proxy's base URL.
pub(super) const BASE_PATH: &str = "/v1";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A model may think for minutes in silence, which is longer than routers keep a quiet connection.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// How long a connection is kept for the next request. Local servers close theirs within seconds.
const IDLE_WITH_TLS: Duration = Duration::from_secs(90);
const IDLE_WITHOUT_TLS: Duration = Duration::from_secs(1);

/// Headers that describe one connection, and not the message.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// A provider's base URL: what stands ahead of `/chat/completions` or `/messages`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    scheme: Scheme,
    authority: Authority,
    path: String,
}

impl FromStr for Upstream {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write a base URL, such as http://127.0.0.1:8080/v1";
        let url: Uri = url.trim().parse().map_err(|_| FORM)?;
        let scheme = url.scheme().filter(|it| [Scheme::HTTP, Scheme::HTTPS].contains(it));
        let (scheme, authority) = scheme.cloned().zip(url.authority().cloned()).ok_or(FORM)?;
        if authority.as_str().contains('@') || url.query().is_some() {
            return Err("leave out the password and the query: the client's own pass through");
        }
        let path = Some(url.path().trim_end_matches('/')).filter(|path| !path.is_empty());
        Ok(Self { scheme, authority, path: path.unwrap_or(BASE_PATH).to_owned() })
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme, self.authority, self.path)
    }
}

impl Upstream {
    /// Where a client's path leads. Anthropic's and Gemini's clients add a version of their own to
    /// the base URL, and a path outside it, such as `/health`, lies beside the upstream's version.
    fn locate(&self, target: &str) -> String {
        let mut rest = target;
        while let Some(inner) = rest.strip_prefix(BASE_PATH).filter(|it| it.starts_with('/')) {
            rest = inner;
        }
        if rest.len() < target.len() && !rest.starts_with(BASE_PATH) {
            return format!("{}{rest}", self.path);
        }
        let root = self.path.rsplit_once(BASE_PATH).filter(|(_, after)| !after.contains('/'));
        format!("{}{rest}", root.map_or(&*self.path, |(root, _)| root))
    }
}

/// It follows no redirect, and reads no proxy settings.
pub(super) struct Client {
    pub upstream: Upstream,
    pool: hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Body>,
}

impl Client {
    pub fn new(upstream: Upstream) -> io::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEP_ALIVE));
        tcp.set_keepalive_interval(Some(KEEP_ALIVE));
        tcp.enforce_http(false);
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds far faster"
        )]
        let tls = ClientConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?;
        // Plain HTTP also works on a machine that has no certificates.
        let tls = match upstream.scheme == Scheme::HTTPS {
            true => tls.with_native_roots()?,
            false => tls.with_root_certificates(RootCertStore::empty()),
        };
        let tls = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
        let idle = if upstream.scheme == Scheme::HTTPS { IDLE_WITH_TLS } else { IDLE_WITHOUT_TLS };
        let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_idle_timeout(idle)
            .pool_timer(TokioTimer::new())
            .build(tls.https_or_http().enable_http1().wrap_connector(tcp));
        Ok(Self { upstream, pool })
    }

    /// Sends `body` where `head` asks. Dropping the future or the reply ends the request.
    pub async fn send(
        &self,
        head: &Parts,
        mut headers: HeaderMap,
        body: Body,
    ) -> io::Result<Response<Body>> {
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let url = Uri::builder()
            .scheme(self.upstream.scheme.clone())
            .authority(self.upstream.authority.clone())
            .path_and_query(self.upstream.locate(target));
        remove_hop_by_hop(&mut headers);
        headers.remove(header::HOST);
        headers.remove(header::EXPECT);
        let mut request = Request::new(body);
        *request.method_mut() = head.method.clone();
        *request.uri_mut() = url.build().map_err(io::Error::other)?;
        *request.headers_mut() = headers;
        let connection = capture_connection(&mut request);
        let mut reply = self.pool.request(request).await.map_err(root_cause)?;
        // llama.cpp's server offers to keep the connection of a stream, and closes it at the end.
        if self.upstream.scheme == Scheme::HTTP
            && !reply.headers().contains_key(header::CONTENT_LENGTH)
            && let Some(connection) = &*connection.connection_metadata()
        {
            connection.poison();
        }
        remove_hop_by_hop(reply.headers_mut());
        Ok(reply.map(Body::new))
    }
}

pub(super) fn root_cause(error: impl std::error::Error + 'static) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    io::Error::other(causes.last().unwrap_or(&error).to_string())
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let names = listed.flat_map(|list| list.split(',')).chain(HOP_BY_HOP);
    let names: Vec<HeaderName> = names.filter_map(|name| name.trim().parse().ok()).collect();
    for name in names {
        headers.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_client_reaches_its_route() {
        for (upstream, asked, reached) in [
            ("http://h/v1", "/v1/chat/completions", "/v1/chat/completions"),
            ("http://h", "/v1/models?after=v1", "/v1/models?after=v1"),
            ("https://h/api/v4/", "/v1/chat/completions", "/api/v4/chat/completions"),
            ("https://h/v1", "/v1/v1/messages", "/v1/messages"),
            ("https://h/v1beta", "/v1/v1beta/models", "/v1beta/models"),
            ("https://h/v1beta", "/v1/models", "/v1beta/models"),
            ("https://h/v1", "/v1beta/models", "/v1beta/models"),
            ("https://h/v1beta/openai", "/v1/models", "/v1beta/openai/models"),
            ("http://h/llm/v1", "/health", "/llm/health"),
        ] {
            assert_eq!(upstream.parse::<Upstream>().unwrap().locate(asked), reached);
        }
    }

    #[test]
    fn only_a_base_url_is_an_upstream() {
        for url in ["", "localhost:8080", "/v1", "ftp://h", "http://me:key@h", "http://h/v1?key=k"]
        {
            assert!(url.parse::<Upstream>().is_err(), "{url}");
        }
    }
}
