//! What a request asks for, by its method and path.

use serde_json::{Value, json};

use crate::Format;
use crate::reply::merged;

/// The first line of an HTTP request.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub method: &'a str,
    /// With no version ahead of it, and no slash after it.
    pub path: &'a str,
    query: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub format: Format,
    pub endpoint: Endpoint,
    /// The model, if the path names it.
    pub model: Option<String>,
    /// Whether the path asks for a stream. In most formats the body does.
    pub stream: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Endpoint {
    #[default]
    Generate,
    Count,
    Compact,
    /// Reads or changes what the provider has stored.
    Stored,
    Unsupported,
}

impl<'a> Target<'a> {
    pub fn new(method: &'a str, path_and_query: &'a str) -> Self {
        let (mut path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        // Some clients expect a version in the base URL, and others add one. One URL serves both.
        while let Some(rest) =
            ["/v1beta", "/v1alpha", "/v1"].iter().find_map(|version| path.strip_prefix(version))
        {
            path = rest;
        }
        Self { method, path: path.trim_end_matches('/'), query }
    }

    pub fn parameter(&self, name: &str) -> Option<&'a str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn segments(&self) -> Vec<&'a str> {
        self.path.split('/').skip(1).collect()
    }

    /// The answer to a look-up of models, in the fields of every format, since they share the path.
    pub fn models(&self, listed: &str, window: u64) -> Option<Value> {
        let of_all = |fields: &dyn Fn(&Format) -> Value| {
            Format::ALL.iter().map(fields).fold(json!({}), merged)
        };
        let model = |id| of_all(&|format| format.model_fields(id, window));
        match (self.method, self.path) {
            ("GET", "/models") => Some(of_all(&|format| format.model_list_fields(&model(listed)))),
            ("GET", path) => path.strip_prefix("/models/").map(model),
            _ => None,
        }
    }
}

impl Route {
    pub fn new(format: Format, endpoint: Endpoint) -> Self {
        Self { format, endpoint, model: None, stream: false }
    }

    pub fn find(target: &Target) -> Option<Self> {
        Format::ALL.iter().find_map(|format| format.route(target))
    }

    /// As [`find`](Self::find), where a cloud or a gateway may have put a deployment or a project
    /// ahead of the usual path. Gives what stands there too.
    pub fn find_under_prefix<'a>(target: &Target<'a>) -> Option<(&'a str, Self)> {
        target.path.match_indices('/').find_map(|(at, _)| {
            let (prefix, path) = target.path.split_at(at);
            Some((prefix, Self::find(&Target { path, ..*target })?))
        })
    }
}

impl Format {
    /// Whose envelope suits a request to a path that no format knows.
    pub fn likeliest(target: &Target, has_header: impl Fn(&str) -> bool) -> Self {
        let first = format!("/{}", target.segments().first().unwrap_or(&""));
        let by_path = Route::find(&Target::new("POST", &first)).map(|route| route.format);
        let is_named = |format: &Self| format.profile().header.is_some_and(&has_header);
        by_path.or(Self::ALL.iter().copied().find(is_named)).unwrap_or_default()
    }
}
