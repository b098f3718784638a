//! Takes an error's own words out of JSON, Python reprs, stream frames and HTML.
//!
//! Replies arrive cut short, quoted inside one another and mixed with prose, so a strict parser
//! would refuse too many. This one looks only for keys, values and brackets.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Relays quote one another's errors. Deeper quotations are read as prose.
const MAX_QUOTATIONS: u8 = 6;
/// No reason needs more bytes. A longer text keeps its head and its tail.
const MAX_TEXT: usize = 4_096;

/// Fields that repeat the request or carry the model's answer, whatever they hold.
const ECHOES: &str = "instructions input inputs messages prompt system tools functions request \
    requestbody requestbodyvalues payload output content contents text delta arguments item part \
    usage headers responseheaders stack stacktrace traceback query";
/// How the names of fields end, by what they hold.
const MESSAGES: &str =
    "message msg error errors err detail details description title raw cause body exception";
const LABELS: &str = "code type status reason name";
const SUBJECTS: &str = "loc param field";

static PAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)<(html|body|h1|title|\?xml)\b"));
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"<(?i-u:style|script)[^<]*|<[a-zA-Z/!?][^<>]*>"));
static STRUCTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{[ \t\r\n]*(\\*["']|\})"#));
static FRAMING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?mR)^(event:.*|id:.*|retry:.*|:.*|data: ?(\[DONE\])?)"));

static LENGTH_STOP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i-u)reason" *: *"(length|max_tokens|max_output_tokens|model_context_window_exceeded)""#,
    )
});
static INPUT_USAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:prompt_tokens|promptTokenCount)" *: *([1-9][0-9]*)"#));

/// No error, but a reply that stops for length. With no output, the input filled the window.
#[derive(Clone, Copy)]
pub(super) struct LengthStop {
    pub input: Option<u64>,
}

impl LengthStop {
    pub fn find(body: &str) -> Option<Self> {
        let input = || INPUT_USAGE.captures(body)?[1].parse().ok();
        LENGTH_STOP.is_match(body).then(|| Self { input: input() })
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a valid constant")
}

/// The parts of a reply that speak of the error, one value a line.
#[derive(Debug, Default)]
pub(super) struct Envelope {
    message: String,
    /// Sentences under unknown keys, which count only where there is no message.
    asides: String,
    /// Codes, types and the names of fields at fault.
    pub labels: String,
    /// Numeric fields, each after its name.
    pub fields: String,
    /// The HTTP status that the body quotes.
    pub status: Option<u16>,
}

impl Envelope {
    pub fn open(body: &str) -> Self {
        let mut envelope = Self::default();
        envelope.read_text(body, MAX_QUOTATIONS);
        envelope
    }

    pub fn message(&self) -> &str {
        if self.message.is_empty() { &self.asides } else { &self.message }
    }

    fn read_text(&mut self, mut text: &str, quotations: u8) {
        while let Some(opening) = STRUCTURE.find(text).filter(|_| quotations > 0) {
            let (prose, structure) = text.split_at(opening.start());
            self.read_prose(prose);
            if opening.as_str().contains('\\') {
                return self.read_text(&unescape(structure), quotations - 1);
            }
            text = self.read_structure(structure, quotations - 1);
        }
        self.read_prose(text);
    }

    fn read_prose(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let mut text = FRAMING.replace_all(text, "");
        if PAGE.is_match(&text) {
            text = MARKUP.replace_all(&text, "\n").replace("&gt;", ">").into();
        }
        if text.contains(char::is_alphanumeric) {
            append(&mut self.message, text.trim());
        }
    }

    /// Reads up to the bracket that closes the first one, and returns what follows.
    fn read_structure<'a>(&mut self, mut rest: &'a str, quotations: u8) -> &'a str {
        let mut key = Cow::Borrowed("");
        let mut depth = 0_usize;
        // The depth at which an echoed field was opened.
        let mut echo: Option<usize> = None;
        let mut subject = String::new();
        while let Some(first) = rest.chars().next() {
            let (token, after) = rest.split_at(token_length(rest, first));
            rest = after;
            match first {
                '{' | '[' => {
                    echo = echo.or_else(|| is_echo(&plain(&key)).then_some(depth));
                    depth += 1;
                }
                '}' | ']' => {
                    depth -= 1;
                    if echo.take_if(|opened| *opened == depth).is_some() {
                        key = "".into();
                    }
                    if depth == 0 {
                        break;
                    }
                }
                _ if echo.is_some() => {}
                '"' | '\'' => {
                    let text = unescape(token[1..].strip_suffix(first).unwrap_or(&token[1..]));
                    if rest.trim_start().starts_with(':') {
                        key = text;
                    } else {
                        self.read_string(&key, &text, &mut subject, quotations);
                    }
                }
                '0'..='9' => self.read_number(&key, token),
                _ => {}
            }
        }
        rest
    }

    fn read_string(&mut self, key: &str, text: &str, subject: &mut String, quotations: u8) {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return self.read_number(key, text);
        }
        let key = plain(key);
        let sentence = text.contains(' ') || !text.is_ascii();
        if is_echo(&key) {
        } else if ends_with_any(&key, SUBJECTS) {
            text.clone_into(subject);
            append(&mut self.labels, text);
        } else if ends_with_any(&key, MESSAGES) {
            // A validator names the field apart from its complaint.
            if key == "msg" && !subject.is_empty() {
                self.read_prose(&format!("{}: {text}", std::mem::take(subject)));
            } else {
                self.read_text(text, quotations);
            }
        } else if ends_with_any(&key, LABELS) {
            if !self.labels.lines().any(|label| label == text) {
                append(&mut self.labels, text);
            }
            if sentence {
                append(&mut self.asides, text);
            }
        } else if sentence {
            append(&mut self.asides, text);
        }
    }

    fn read_number(&mut self, key: &str, digits: &str) {
        let name = plain(key);
        if ends_with_any(&name, "code status") {
            self.status = digits.parse().ok().filter(|s| (400..600).contains(s)).or(self.status);
        } else if (3..10).contains(&digits.len()) && !ends_with_any(&name, "index number id") {
            append(&mut self.fields, &format!("{key} {digits}"));
        }
    }
}

/// A quoted string, a run of digits or one character. An unclosed string runs to the end.
fn token_length(text: &str, first: char) -> usize {
    let mut rest = text.bytes().skip(1);
    let mut escaped = false;
    let last = match first {
        '"' | '\'' => (rest.position(|byte| {
            let closes = !escaped && char::from(byte) == first;
            escaped = !escaped && byte == b'\\';
            closes
        }))
        .map(|at| at + 2),
        '0'..='9' => rest.position(|byte| !byte.is_ascii_digit()).map(|at| at + 1),
        _ => Some(first.len_utf8()),
    };
    last.unwrap_or(text.len())
}

fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        plain.push(match if c == '\\' { chars.next() } else { None } {
            None => c,
            Some('n') => '\n',
            Some('r' | 't') => ' ',
            Some('u') => (chars.by_ref().take(4))
                .try_fold(0, |code, digit| Some(code * 16 + digit.to_digit(16)?))
                .and_then(char::from_u32)
                .unwrap_or(' '),
            Some(quoted) => quoted,
        });
    }
    plain.into()
}

/// A key without its letter case and separators.
fn plain(key: &str) -> String {
    key.chars().take(40).filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}

fn is_echo(key: &str) -> bool {
    ECHOES.split(' ').any(|echo| echo == key)
}

fn ends_with_any(key: &str, endings: &str) -> bool {
    endings.split(' ').any(|ending| key.ends_with(ending))
}

/// Adds a line while there is room. The cut in a long line splits no number.
fn append(lines: &mut String, line: &str) {
    if lines.len() > 2 * MAX_TEXT {
        return;
    }
    if line.len() > MAX_TEXT {
        let head = &line[..line.floor_char_boundary(MAX_TEXT / 2)];
        let tail = &line[line.ceil_char_boundary(line.len() - MAX_TEXT / 2)..];
        let in_number = |c: char| c.is_ascii_digit() || c == ',';
        lines.extend([head.trim_end_matches(in_number), "\n", tail.trim_start_matches(in_number)]);
    } else {
        lines.push_str(line);
    }
    lines.push('\n');
}
