//! The texts that a request may hold, and how to find them in it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use overbrim_kernel::Text;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Fate;
use super::plain::{find_words, has_in_order, holds, plain, span_between};
use crate::text::Canary;

/// A line is known by this many bytes of its plain form, at its start and at intervals.
const LINE_BYTES: usize = 24;
const LINE_INTERVAL: usize = 20 * LINE_BYTES;
const RUN_BYTES: usize = 12;
const RUN_STRIDE: usize = LINE_BYTES - RUN_BYTES + 1;
/// A short text that was altered is looked for only if it is at least this long.
const LEAST_ALTERED_BYTES: usize = 8;

/// Whose text it is: an index in the history, or among the model's summaries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Message(usize),
    Summary(usize),
}

/// What gives a text away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Sign {
    Canary(Canary),
    /// A piece of a line.
    Line([u8; LINE_BYTES]),
}

/// One text, which several messages may have.
#[derive(Debug)]
struct Known {
    text: Text,
    /// Sorted, and each once.
    signs: Vec<Sign>,
    fact: Option<Canary>,
    /// Its lines are too short, so its signs reach across them, and a line number breaks them.
    signs_span_lines: bool,
    is_traceable: bool,
    sources: Vec<Source>,
    plain: OnceCell<String>,
}

#[derive(Debug, Default)]
pub struct Sources {
    known: Vec<Known>,
    by_fingerprint: FxHashMap<u64, usize>,
    /// The first text that has each sign, and the later ones, as when a result quotes a message.
    by_sign: FxHashMap<Sign, (usize, Vec<usize>)>,
    without_signs: Vec<usize>,
    /// Every run of bytes in the signs that are pieces of lines. A text with such a piece has
    /// one of its runs at a multiple of the stride, so only those places are looked at. Each has
    /// a bit set for every offset that it has in a piece.
    runs: FxHashMap<u128, u16>,
}

/// A known text inside another.
#[derive(Debug, Clone, Copy)]
pub struct Found<'a> {
    pub text: &'a Text,
    pub sources: &'a [Source],
    /// Whole, altered or cut.
    pub fate: Fate,
    pub has_fact: bool,
    /// It was found by a sign that no other text has. Only then may it count against a subject.
    pub is_certain: bool,
}

/// A number is hashed several times as fast as its bytes.
fn as_number(run: &[u8; RUN_BYTES]) -> u128 {
    let mut bytes = [0; 16];
    bytes[..RUN_BYTES].copy_from_slice(run);
    u128::from_le_bytes(bytes)
}

fn signs_of_line(line: &str) -> impl Iterator<Item = Sign> {
    let pieces = line.as_bytes().array_windows().copied();
    pieces.clone().step_by(LINE_INTERVAL).chain(pieces.last()).map(Sign::Line)
}

impl Known {
    fn new(text: Text) -> Self {
        let canaries = Vec::from_iter(Canary::all_in(&text));
        let mut signs = Vec::from_iter(canaries.iter().copied().map(Sign::Canary));
        let (mut is_traceable, mut signs_span_lines) = (true, false);
        if signs.len() < 2 {
            let lines: Vec<String> = text.lines().map(plain).collect();
            signs = lines.iter().flat_map(|line| signs_of_line(line)).collect();
            let long_lines = lines.iter().map(String::len).filter(|&bytes| bytes >= LINE_BYTES);
            (is_traceable, signs_span_lines) =
                (long_lines.sum::<usize>() >= 2 * LINE_BYTES, signs.is_empty());
            if signs_span_lines {
                signs = signs_of_line(&lines.concat()).collect();
            }
        }
        signs.sort_unstable();
        signs.dedup();
        Self {
            signs,
            fact: Canary::fact_among(&canaries),
            signs_span_lines,
            is_traceable,
            ..Self::unfollowed(text)
        }
    }

    fn unfollowed(text: Text) -> Self {
        let (signs, sources, plain) = Default::default();
        Self {
            text,
            signs,
            fact: None,
            signs_span_lines: false,
            is_traceable: false,
            sources,
            plain,
        }
    }

    fn is_followed_by_lines(&self) -> bool {
        matches!(self.signs.first(), Some(Sign::Line(_)))
    }

    fn plain(&self) -> &str {
        self.plain.get_or_init(|| plain(&self.text))
    }

    /// Of a text that `holder` has every sign of.
    fn fate_in(&self, holder: &str, plain_holder: &str) -> Fate {
        if holds(holder, self.text.trim()) {
            return Fate::Whole;
        }
        // Only between its own two ends, or the rest of a long request could fill a gap in it.
        let mut lines = self.text.lines().map(plain).filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or_default();
        let last = lines.next_back().unwrap_or_else(|| first.clone());
        let head = &first[..first.floor_char_boundary(LINE_BYTES)];
        let tail = &last[last.ceil_char_boundary(last.len().saturating_sub(LINE_BYTES))..];
        let span = span_between(plain_holder, head, tail);
        if span.is_some_and(|span| has_in_order(span, self.plain())) {
            Fate::Altered
        } else {
            Fate::Cut
        }
    }

    fn short_fate_in(&self, holder: &str, plain_holder: &str) -> Option<Fate> {
        let (text, plain) = (self.text.trim(), self.plain());
        if !text.is_empty() && find_words(holder, text).is_some() {
            return Some(Fate::Whole);
        }
        let is_there = plain.len() >= LEAST_ALTERED_BYTES && holds(plain_holder, plain);
        (is_there || plain == plain_holder).then_some(Fate::Altered)
    }
}

impl Sources {
    /// Gives the number of the text.
    pub fn add(&mut self, text: &Text, source: Source) -> usize {
        let next = self.known.len();
        let index = *self.by_fingerprint.entry(text.fingerprint()).or_insert(next);
        if index == next {
            let known = Known::new(text.clone());
            for &sign in &known.signs {
                if let Sign::Line(piece) = sign {
                    for (offset, run) in piece.array_windows().enumerate() {
                        *self.runs.entry(as_number(run)).or_default() |= 1 << offset;
                    }
                }
                let holders = self.by_sign.entry(sign);
                holders.and_modify(|(_, later)| later.push(index)).or_insert((index, Vec::new()));
            }
            self.without_signs.extend(known.signs.is_empty().then_some(index));
            self.known.push(known);
        }
        self.known[index].sources.push(source);
        index
    }

    /// A text that only repeats others, such as a page of an export. It is not looked for.
    pub fn add_repetition(&mut self, text: &Text) {
        if let Entry::Vacant(free) = self.by_fingerprint.entry(text.fingerprint()) {
            free.insert(self.known.len());
            self.known.push(Known::unfollowed(text.clone()));
        }
    }

    #[cfg(test)]
    pub fn of(history: &[overbrim_kernel::Message]) -> Self {
        let mut sources = Self::default();
        for (message, origin) in history.iter().zip(0..) {
            sources.add(message.text(), Source::Message(origin));
        }
        sources
    }

    pub fn number_of(&self, fingerprint: u64) -> Option<usize> {
        self.by_fingerprint.get(&fingerprint).copied()
    }

    fn get(&self, text: &Text) -> Option<&Known> {
        self.by_fingerprint.get(&text.fingerprint()).map(|&index| &self.known[index])
    }

    /// Any part of it that is worth the name can be found, even if it is split in two.
    pub fn is_traceable(&self, text: &Text) -> bool {
        self.get(text).is_some_and(|known| known.is_traceable)
    }

    pub fn fact_of(&self, text: &Text) -> Option<Canary> {
        self.get(text)?.fact
    }

    fn signs_in(&self, plain_holder: &str) -> FxHashSet<Sign> {
        let bytes = plain_holder.as_bytes();
        let is_known = |sign: &Sign| self.by_sign.contains_key(sign);
        let canaries = Canary::all_in(plain_holder).map(Sign::Canary);
        let mut signs: FxHashSet<Sign> = canaries.filter(is_known).collect();
        for (at, run) in bytes.array_windows().enumerate().step_by(RUN_STRIDE) {
            let Some(offsets) = self.runs.get(&as_number(run)) else { continue };
            let offsets = (0..RUN_STRIDE).filter(|offset| offsets & (1 << offset) != 0);
            let pieces =
                offsets.filter_map(|offset| bytes[at.checked_sub(offset)?..].first_chunk());
            signs.extend(pieces.copied().map(Sign::Line).filter(is_known));
        }
        signs
    }

    /// The known texts that `holder` has any of, in the order in which they became known. What it
    /// shares with `except` does not count.
    pub fn find(&self, holder: &str, except: Option<&Text>) -> Vec<Found<'_>> {
        self.find_by_plain(holder, &plain(holder), except)
    }

    /// As [`find`](Self::find), and whether `holder` has nothing but those texts, and so nothing to
    /// show that they are quoted.
    pub fn find_quotes(&self, holder: &str, except: Option<&Text>) -> (Vec<Found<'_>>, bool) {
        let plain_holder = plain(holder);
        let found = self.find_by_plain(holder, &plain_holder, except);
        let whole = found.iter().filter(|it| it.is_certain && it.fate.is_intact());
        let bytes: usize = whole.filter_map(|it| Some(self.get(it.text)?.plain().len())).sum();
        (found, bytes > 0 && plain_holder.len() <= bytes)
    }

    fn find_by_plain(
        &self,
        holder: &str,
        plain_holder: &str,
        except: Option<&Text>,
    ) -> Vec<Found<'_>> {
        let mut signs = self.signs_in(plain_holder);
        let excepted = except.and_then(|text| self.get(text));
        signs.retain(|sign| excepted.is_none_or(|it| it.signs.binary_search(sign).is_err()));

        let mut is_certain = BTreeMap::<usize, bool>::new();
        #[expect(clippy::iter_over_hash_type, reason = "the result is the same in any order")]
        for sign in &signs {
            let (first, later) = &self.by_sign[sign];
            for &index in later.iter().chain([first]) {
                *is_certain.entry(index).or_default() |= later.is_empty();
            }
        }
        // Repetitive texts have each other's pieces, though not at the places that became signs.
        let is_explained = |index: usize| {
            let own = || self.known[index].signs.iter().filter(|sign| signs.contains(sign));
            let others = is_certain.keys().filter(|&&other| other != index);
            let mut others = others.map(|&other| &self.known[other]).chain(excepted);
            self.known[index].is_followed_by_lines()
                && others.any(|other| {
                    let held = self.signs_in(other.plain());
                    own().all(|sign| held.contains(sign))
                })
        };
        let by_signs = is_certain.iter().map(|(&index, &is_certain)| {
            let known = &self.known[index];
            let has_all = known.signs.iter().all(|sign| signs.contains(sign));
            let fate = if has_all { known.fate_in(holder, plain_holder) } else { Fate::Cut };
            (known, fate, is_certain && (fate == Fate::Whole || !is_explained(index)))
        });
        let short = self.without_signs.iter().filter_map(|&index| {
            let known = Some(&self.known[index]).filter(|it| Some(&it.text) != except)?;
            Some((known, known.short_fate_in(holder, plain_holder)?, false))
        });
        let found = by_signs.chain(short).map(|(known, fate, is_certain)| Found {
            text: &known.text,
            sources: &known.sources,
            fate,
            has_fact: known.fact.is_some_and(|fact| signs.contains(&Sign::Canary(fact))),
            is_certain,
        });
        found.collect()
    }

    /// How much of one known text `holder` has. `None` if it has no sign of it.
    pub(super) fn fate_of(&self, text: &Text, holder: &str) -> Option<Fate> {
        let (known, plain_holder) = (self.get(text)?, plain(holder));
        if known.signs.is_empty() {
            return known.short_fate_in(holder, &plain_holder);
        }
        let signs = self.signs_in(&plain_holder);
        let found = known.signs.iter().filter(|sign| signs.contains(sign)).count();
        let may_be_intact = found == known.signs.len() || known.signs_span_lines;
        let fate = if may_be_intact { known.fate_in(holder, &plain_holder) } else { Fate::Cut };
        (found > 0 || fate.is_intact()).then_some(fate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{
        Canaries, ConversationTag, Size, TextKind, Tokenizer, generate, with_canaries,
    };

    /// Of each kind, a generated text and one that a user might have supplied.
    fn texts() -> Vec<Text> {
        let canaries = &mut Canaries::new(ConversationTag::of(0), 0);
        let (size, tokenizer) = (Size::Tokens(700), Tokenizer::O200k);
        let both = TextKind::ALL.map(|kind| {
            [with_canaries(kind, size, 1, tokenizer, canaries), generate(kind, size, 2, tokenizer)]
        });
        both.into_iter().flatten().map(Text::from).collect()
    }

    fn fate(text: &Text, holder: &str) -> Option<Fate> {
        let mut sources = Sources::default();
        sources.add(text, Source::Message(0));
        let fate = sources.fate_of(text, holder);
        let found = sources.find(holder, None).first().map(|found| found.fate);
        assert!(found == fate || sources.known[0].signs_span_lines);
        fate
    }

    #[test]
    fn a_text_is_followed_through_quoting_escaping_and_numbering() {
        for text in texts() {
            assert_eq!(fate(&text, &format!("<q>{text}</q>")), Some(Fate::Whole));
            let numbered = text.lines().zip(1..).map(|(line, at)| format!("{at}| {line}  \n"));
            let json = serde_json::json!({ "said": text }).to_string();
            let xml = text.replace('&', "&amp;").replace('<', "&lt;").replace('\n', "&#10;");
            for holder in [numbered.collect(), json, xml] {
                assert_eq!(fate(&text, &holder), Some(Fate::Altered), "{holder:.300}");
            }
        }
    }

    #[test]
    fn a_gap_is_seen_whatever_follows_it() {
        for text in texts() {
            let at = text.floor_char_boundary(text.len() / 3);
            let gap =
                text[at..].char_indices().filter(|(_, c)| !c.is_whitespace()).nth(30).unwrap().0;
            let holder =
                format!("{}[cut]{}\n{}", &text[..at], &text[at + gap..], "0 a e. ".repeat(9_000));
            assert_eq!(fate(&text, &holder), Some(Fate::Cut), "{text}");
            assert_eq!(fate(&text, "Something else."), None);
        }
    }

    #[test]
    fn a_piece_of_a_repetitive_text_is_not_certain_to_be_from_another() {
        let text = |words: usize| {
            Text::from(format!("{} and {}", "left ".repeat(words), "right ".repeat(words)))
        };
        let mut sources = Sources::default();
        for at in 0..40 {
            sources.add(&text(100 + at), Source::Message(at));
        }
        for at in 0..40 {
            let found = sources.find(&text(100 + at), None);
            assert!(found.iter().all(|it| !it.is_certain || it.fate.is_intact()), "{at}");
            let beside_itself = sources.find(&text(100 + at), Some(&text(100 + at)));
            assert!(beside_itself.iter().all(|it| !it.is_certain || it.fate.is_intact()), "{at}");
        }
    }

    #[test]
    fn one_piece_of_a_line_is_found_wherever_it_stands() {
        let text = Text::from("abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        for (ahead, after) in (0..2 * LINE_BYTES).flat_map(|ahead| [(ahead, ""), (ahead, "--")]) {
            let holder = |bytes| format!("{}{}{after}", "-".repeat(ahead), &text[..bytes]);
            assert_eq!(fate(&text, &holder(LINE_BYTES)), Some(Fate::Cut), "{ahead}");
            assert_eq!(fate(&text, &holder(LINE_BYTES - 1)), None, "{ahead}");
        }
    }

    #[test]
    fn what_two_texts_share_is_certain_of_neither() {
        let (mut sources, text) = (Sources::default(), &texts()[0]);
        sources.add(text, Source::Message(0));
        assert!(sources.find(text, None)[0].is_certain);
        sources.add(&format!("It said: {text}").into(), Source::Message(1));
        assert!(sources.find(text, None).iter().all(|found| !found.is_certain));
    }
}
