//! What programmers and their tools write: code, JSON and logs.

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use serde_json::json;

use super::dense::hex_digits;
use super::vocabulary::*;

pub(super) fn code(rng: &mut ChaCha8Rng) -> String {
    let [a, b, c] = [(); 3].map(|()| any(rng, &NOUNS));
    let (verb, quality, limit) =
        (any(rng, &VERBS), any(rng, &ADJECTIVES), rng.random_range(0..500));
    let (upper_a, upper_b) = (capitalised(a), capitalised(b));
    match rng.random_range(0..8) {
        0 => format!("import {{ {verb}{upper_a}, type {upper_b} }} from \"./{c}.js\";"),
        1 => format!("export const {quality}{upper_a} = new Map<string, {upper_b}>();"),
        2 => format!("interface {upper_a} {{\n  {b}Id: string;\n  {quality}?: boolean;\n}}\n"),
        3 | 4 => format!(
            "def {verb}_{a}(self, {b}, limit={limit}):\n    \
             \"\"\"Return the {quality} {c} of this {b}.\"\"\"\n    \
             return [x.{c} for x in self._{a}[{b}] if not x.{quality}][:limit]\n"
        ),
        _ => {
            let body = several(rng, 1..=3, "\n", statement);
            format!(
                "async function {verb}{upper_a}({b}: {upper_b}): Promise<void> {{\n{body}\n}}\n"
            )
        }
    }
}

fn statement(rng: &mut ChaCha8Rng) -> String {
    let [a, b, c] = [(); 3].map(|()| any(rng, &NOUNS));
    let (verb, quality, upper_c) = (any(rng, &VERBS), any(rng, &ADJECTIVES), capitalised(c));
    match rng.random_range(0..5) {
        0 => format!("  const {quality}{upper_c} = await this.{a}.{verb}({b}, options);"),
        1 => format!("  if (!{a}.{b}) throw new Error(`cannot {verb} the {c}: ${{{a}.id}}`);"),
        2 => format!("  for (const {a} of {b}.children) {{\n    {verb}{upper_c}({a});\n  }}"),
        3 => format!("  // We {verb} the {quality} {a} before the {b} is used."),
        _ => format!("  {a}.{b}Count += Math.min({c}.length, {});", rng.random_range(1..100)),
    }
}

pub(super) fn code_word(rng: &mut ChaCha8Rng) -> String {
    let (noun, verb) = (any(rng, &NOUNS), any(rng, &VERBS));
    match rng.random_range(0..3) {
        0 => format!("{noun}.{verb}();"),
        1 => format!("{verb}{}", capitalised(noun)),
        _ => format!("{noun}{}", any(rng, &[",", ";", " =", " =>", " &&"])),
    }
}

pub(super) fn json(rng: &mut ChaCha8Rng) -> String {
    let mut record = json!({ "id": rng.random_range(1..100_000) });
    for _ in 0..rng.random_range(1..=6) {
        let (key, noun, quality) = (any(rng, &NOUNS), any(rng, &NOUNS), any(rng, &ADJECTIVES));
        record[key] = match rng.random_range(0..7) {
            0 => json!(rng.random_ratio(1, 2)),
            1 => json!(timestamp(rng)),
            2 => json!(hex_digits(rng, 8)),
            3 => json!([noun, quality]),
            4 => json!({ "type": noun, "count": rng.random_range(0..1_000) }),
            _ => json!(format!("{quality} {noun}")),
        };
    }
    if rng.random_ratio(1, 4) { format!("{record:#},") } else { format!("{record},") }
}

pub(super) fn json_word(rng: &mut ChaCha8Rng) -> String {
    let key = any(rng, &NOUNS);
    match rng.random_range(0..3) {
        0 => format!("\"{key}\":{}", rng.random_range(0..1_000)),
        1 => format!("\"{key}\":\"{}\",", any(rng, &ADJECTIVES)),
        _ => format!("\"{key}\","),
    }
}

pub(super) fn log(rng: &mut ChaCha8Rng) -> String {
    let [source, a, b] = [(); 3].map(|()| any(rng, &NOUNS));
    let (verb, number) = (any(rng, &VERBS), rng.random_range(1..3_000));
    let event = match rng.random_range(0..4) {
        0 => format!("GET /api/v1/{a}/{number} {}", any(rng, &["200", "200", "404", "503"])),
        1 => format!("failed to {verb} {a}, retrying in {number}ms (src/{b}.ts)"),
        2 => format!("{verb} {a} finished trace={} {}", hex_digits(rng, 12), log_word(rng)),
        _ => format!("{} {a} detected, will {verb} the {b}", any(rng, &ADJECTIVES)),
    };
    format!("{} {:5} [{source}] {event}", timestamp(rng), any(rng, &LEVELS))
}

pub(super) fn log_word(rng: &mut ChaCha8Rng) -> String {
    let key = any(rng, &NOUNS);
    if rng.random_ratio(1, 2) {
        format!("{key}={}", rng.random_range(0..1_000))
    } else {
        format!("{key}={}", any(rng, &ADJECTIVES))
    }
}

pub(super) fn stack_trace(rng: &mut ChaCha8Rng) -> String {
    let frames = several(rng, 3..=9, "\n", |rng| {
        let (package, class) = (any(rng, &PACKAGES), class_name(rng));
        format!(
            "\tat {package}.{class}.{}{}({class}.java)",
            any(rng, &VERBS),
            any(rng, &CLASS_PARTS)
        )
    });
    format!("Caused by: {}.{}Exception\n{frames}", any(rng, &PACKAGES), class_name(rng))
}

pub(super) fn class_name(rng: &mut ChaCha8Rng) -> String {
    several(rng, 2..=3, "", |rng| any(rng, &CLASS_PARTS).into())
}

fn timestamp(rng: &mut ChaCha8Rng) -> String {
    let [hour, minute, second, milli] = [24, 60, 60, 1_000].map(|end| rng.random_range(0..end));
    format!("2025-03-14T{hour:02}:{minute:02}:{second:02}.{milli:03}Z")
}
