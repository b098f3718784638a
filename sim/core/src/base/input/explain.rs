//! Parsers' errors, put in the words of someone who writes the file by hand.

use toml::de::{DeTable, DeValue, Error};

use super::{InputError, line_at};
use overbrim_wire::surrogates;

/// Parsed, each takes some hundred bytes, however short it is.
const MAX_TOML_TOKENS: usize = 4_000_000;

/// What a syntax error says, and the remedy for its usual cause.
const SYNTAX: [(&str, &str); 7] = [
    ("carriage return", "save the file with LF or CRLF line ends"),
    ("duplicate key", "keep one (the entries of a list take double brackets, as in [[step]])"),
    ("must be quoted", "put text in quotes, and write numbers in plain digits"),
    ("unexpected key or value", "write one key a line, and numbers as 131072 or 0.9"),
    ("escape", BACKSLASH),
    ("unicode", BACKSLASH),
    ("string", "close the quotes, and check that the file is not cut off"),
];
/// What comes with text that is copied from a web page or a chat.
const TYPOGRAPHIC: [char; 4] = ['\u{a0}', '“', '”', '‘'];
const BACKSLASH: &str = "double each backslash, or put the text in 'single quotes'";

/// The syntax of a TOML file, with the place of everything in it.
pub fn parse_toml(source: &str) -> Result<toml::Spanned<DeTable<'_>>, InputError> {
    if let Some(token) = toml_parser::Source::new(source).lex().nth(MAX_TOML_TOKENS) {
        let message = format!(
            "has over {MAX_TOML_TOKENS} keys, values and signs; use `repeat` and `count`, or split it"
        );
        return Err(InputError::new(message).at_line(Some(line_at(source, token.span().start()))));
    }
    DeTable::parse(source).map_err(|error| {
        let line = error.span().map(|span| line_at(source, span.start));
        let text = line.and_then(|line| source.lines().nth(line - 1)).unwrap_or_default();
        let remedy = match SYNTAX.iter().find(|(words, _)| error.message().contains(words)) {
            _ if text.contains(TYPOGRAPHIC) => "retype its curly quotes or no-break spaces plainly",
            _ if !surrogates::replace_lone(text).1.is_empty() => {
                "it holds a lone surrogate, which is half of a character; delete it"
            }
            Some((_, remedy)) => remedy,
            None => "mend that line",
        };
        InputError::new(format!("not valid TOML: {}; {remedy}", error.message())).at_line(line)
    })
}

/// Why `document`, parsed from `source`, does not hold what it should.
pub fn misfit(source: &str, document: &DeTable, error: &Error) -> InputError {
    let span = error.span().unwrap_or(0..0);
    // An error from inside a value that has several forms names its key on a second line.
    let (message, key) = match error.message().trim_end().rsplit_once("\nin `") {
        Some((message, key)) => (message.trim_end(), Some(key.trim_end_matches('`'))),
        None => (error.message().trim_end(), key_at(document, span.start)),
    };
    InputError::new(reword(message, key)).at_line(Some(line_at(source, span.start)))
}

/// The innermost key whose value starts at `offset`.
fn key_at<'a>(table: &'a DeTable, offset: usize) -> Option<&'a str> {
    table.iter().find_map(|(key, value)| {
        let items = value.get_ref().as_array().into_iter().flat_map(|items| items.iter());
        items.chain([value]).find_map(|item| {
            let inner = match item.get_ref() {
                DeValue::Table(table) => key_at(table, offset),
                _ => None,
            };
            inner.or((item.span().start == offset).then_some(key.get_ref()))
        })
    })
}

/// Rewords the messages that serde makes. Any other is ours, and stays.
fn reword(message: &str, key: Option<&str>) -> String {
    let (fault, wanted) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let subject = key.map_or("this value".into(), |key| format!("`{key}`"));
    if let Some(unknown) = fault.strip_prefix("unknown field ") {
        format!("unknown key {unknown}; write {wanted}")
    } else if let Some(word) = fault.strip_prefix("unknown variant ") {
        format!("{subject} cannot be {word}; write {wanted}")
    } else if let Some(missing) = fault.strip_prefix("missing field ") {
        let example = match missing {
            "`provider`" | "`window`" => ", say window = 32768 under [provider]",
            "`version`" => ", as version = 1",
            _ => "",
        };
        format!("{missing} is missing; add it{example}")
    } else if let Some(("invalid type" | "invalid value", found)) = fault.split_once(": ") {
        format!("{subject} cannot be {}; write {}", given(found), form(wanted, found, key))
    } else if fault.starts_with("wanted ") {
        format!("{subject} takes a keyword; write one in quotes")
    } else if fault.starts_with("invalid length") {
        format!("{subject} cannot be a list; write a table of keys and values")
    } else {
        message.to_owned()
    }
}

fn given(found: &str) -> String {
    match found {
        "map" => "a table".into(),
        "sequence" => "a list".into(),
        _ => match found.strip_prefix("string ") {
            Some(text) => format!("the text {text:.60}"),
            None => found.split('`').nth(1).unwrap_or(found).into(),
        },
    }
}

fn form(wanted: &str, found: &str, key: Option<&str>) -> String {
    let key = key.unwrap_or("key");
    match wanted {
        "u16" | "u32" | "u64" => {
            let too_large = found.starts_with("integer") && !found.contains('-');
            if too_large { "a smaller number" } else { "a whole number, 0 or more" }.into()
        }
        "f64" => "a number, without quotes or unit".into(),
        "a boolean" => "true or false, without quotes".into(),
        "a string" | "path string" => "a text in quotes".into(),
        "a sequence" if found == "map" => format!("[[{key}]] above each entry, or {key} = [...]"),
        "a sequence" => format!("a list, as in {key} = [...]"),
        _ if wanted == "a map" || wanted.starts_with("struct ") => {
            "a table, as in { key = value }".into()
        }
        _ => wanted.into(),
    }
}
