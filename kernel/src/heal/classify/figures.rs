//! Says what each number in a reply stands for, from the terms around it.

use std::ops::RangeInclusive;

use super::passage::Passage;
use super::vocabulary::Term::{self, *};
use crate::Tokens;

/// Anything outside this is a misprint, or not a count of tokens.
const WINDOWS: RangeInclusive<Tokens> = super::LEAST_WINDOW..=20_000_000;
/// How many terms on either side can describe a number.
const REACH: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A limit that is called the context.
    Window,
    /// A limit of any other name.
    Ceiling,
    /// A limit, an excess or an error code: it needs a second sign.
    Doubtful,
    Prompt,
    /// One of the parts that a total is broken into.
    PromptPart,
    /// Input, with or without the output.
    Sum,
    Completion,
    CompletionCeiling,
    ByteCeiling,
}

/// The numbers of a reply whose meaning is known.
#[derive(Debug)]
pub(super) struct Figures {
    known: Vec<(Role, u64)>,
    may_state_excess: bool,
}

impl Figures {
    pub fn read(message: &Passage, fields: &Passage) -> Self {
        let mut figures = Self { known: Vec::new(), may_state_excess: message.may_state_excess };
        fields.sentences().for_each(|field| figures.read_sentence(field));
        // A field about output is an echo of the request.
        figures
            .known
            .retain(|(role, _)| !matches!(role, Role::Completion | Role::CompletionCeiling));
        message.sentences().for_each(|sentence| figures.read_sentence(sentence));
        figures
    }

    fn read_sentence(&mut self, sentence: &[Term]) {
        for (at, &term) in sentence.iter().enumerate() {
            let Number(value) = term else { continue };
            let before = &sentence[at.saturating_sub(REACH)..at];
            let after = &sentence[at + 1..sentence.len().min(at + 1 + REACH)];
            let role = Place::new(before, after).role(value);
            self.known.extend(role.map(|role| (role, value)));
        }
    }

    fn all(&self, wanted: Role) -> impl Iterator<Item = u64> {
        self.known.iter().filter(move |(role, _)| *role == wanted).map(|&(_, value)| value)
    }

    fn first(&self, role: Role) -> Option<u64> {
        self.all(role).next()
    }

    /// The limit on tokens, unless the reply leaves it in doubt.
    pub fn window(&self) -> Option<Tokens> {
        let size = self.all(Role::Prompt).chain(self.all(Role::Sum)).max();
        let size = size.map(|size| size.saturating_add(self.first(Role::Completion).unwrap_or(0)));
        let candidates = |role| self.all(role).filter(|value| WINDOWS.contains(value));
        // An excess or an error code is seldom round, and seldom has a larger size beside it.
        let credible = |&value: &u64| match size {
            Some(size) => size >= value,
            None => value.is_multiple_of(1_000) || value.is_multiple_of(1_024),
        };
        let mut stated = candidates(Role::Window).chain(candidates(Role::Ceiling)).peekable();
        if stated.peek().is_none() {
            return agreed(candidates(Role::Doubtful).filter(credible));
        }
        // Of several limits, only a size can show which one was passed.
        let passed = |role| agreed(candidates(role).filter(credible)).filter(|_| size.is_some());
        (agreed(stated).filter(|window| !self.may_state_excess || credible(window)))
            .or_else(|| passed(Role::Window))
            .or_else(|| passed(Role::Ceiling))
    }

    pub fn prompt(&self) -> Option<Tokens> {
        let (sum, output) = (self.first(Role::Sum), self.first(Role::Completion));
        let rest = sum.zip(output).and_then(|(sum, output)| sum.checked_sub(output));
        let parts = self.first(Role::PromptPart);
        let could_overflow = |&tokens: &u64| output.is_some() || tokens >= *WINDOWS.start();
        let stated = self.all(Role::Prompt).find(could_overflow);
        stated.or(rest).or(sum.filter(|_| parts.is_some())).or(parts).filter(|&tokens| tokens > 0)
    }

    /// Whether the reply gives a size beside a limit that it passes.
    pub fn show_overflow(&self) -> bool {
        let output = self.first(Role::Completion).unwrap_or(0);
        let size = self.prompt().map(|prompt| prompt.saturating_add(output));
        size.or(self.first(Role::Sum)).zip(self.window()).is_some_and(|(size, limit)| size >= limit)
    }

    pub fn name_context(&self) -> bool {
        self.first(Role::Window).is_some()
    }

    pub fn limit_bytes(&self) -> bool {
        self.first(Role::ByteCeiling).is_some()
    }

    pub fn count_output(&self) -> bool {
        self.all(Role::Completion).any(|tokens| tokens > 0)
    }

    pub fn output_limit(&self) -> Option<Tokens> {
        self.least(&[Role::CompletionCeiling, Role::Ceiling, Role::Window, Role::Doubtful])
    }

    pub fn byte_limit(&self) -> Option<u64> {
        self.least(&[Role::ByteCeiling, Role::Ceiling, Role::Doubtful])
    }

    /// The lowest figure of the first role that has one.
    fn least(&self, roles: &[Role]) -> Option<u64> {
        roles.iter().find_map(|&role| self.all(role).min())
    }
}

fn agreed(mut values: impl Iterator<Item = u64>) -> Option<u64> {
    values.next().filter(|&first| values.all(|value| value == first))
}

/// The terms around a number.
struct Place<'a> {
    before: &'a [Term],
    after: &'a [Term],
    /// The part of `before` that is in the number's own clause.
    lead: &'a [Term],
    /// What the number is said to count, as in "900 input tokens".
    noun: &'a [Term],
}

impl<'a> Place<'a> {
    fn new(before: &'a [Term], after: &'a [Term]) -> Self {
        let lead = before.rsplit(|term| matches!(term, Number(_) | Comma)).next().unwrap_or(&[]);
        let is_noun = |term: &&Term| {
            matches!(term, Token | Input | Output | MaxTokens | Context | Limit | Length | Total)
        };
        let (noun, rest) = after.split_at(after.iter().take_while(is_noun).count());
        // In "limit 900 input 950", the noun belongs to the next number.
        let noun = match (noun, rest) {
            ([Token, ..], [Number(_), ..] | [Colon | Open, Number(_), ..]) => &noun[..1],
            (_, [Number(_), ..] | [Colon, Number(_), ..]) => &[],
            _ => noun,
        };
        Self { before, after, lead, noun }
    }

    fn role(&self, value: u64) -> Option<Role> {
        if self.is_beside_the_point() || (value <= 1 && !self.noun.contains(&Output)) {
            return None;
        }
        let role = self.in_formula().or_else(|| self.by_noun()).or_else(|| self.by_lead())?;
        let is_limit = matches!(role, Role::Window | Role::Ceiling | Role::Doubtful);
        let mut units = self.after.iter().take(1).chain(self.lead.iter().rev());
        if units.find(|term| matches!(term, Bytes | Token)) == Some(&Bytes) {
            return is_limit.then_some(Role::ByteCeiling);
        }
        let lower_bound =
            self.lead.contains(&AtLeast) || self.past_noun().first() == Some(&AtLeast);
        match role {
            _ if is_limit && self.limits_output() => Some(Role::CompletionCeiling),
            _ if is_limit && self.may_be_a_code() => Some(Role::Doubtful),
            Role::Prompt | Role::PromptPart | Role::Sum if lower_bound => None,
            _ => Some(role),
        }
    }

    fn past_noun(&self) -> &[Term] {
        let rest = &self.after[self.noun.len()..];
        rest.strip_prefix(&[Close]).unwrap_or(rest)
    }

    /// Differences, codes, durations, and figures about some other model or plan.
    fn is_beside_the_point(&self) -> bool {
        let last = self.lead.iter().rfind(|term| !matches!(term, Colon | Open | Token | AtLeast));
        matches!(last, Some(By | Spare | Code))
            || self.lead.contains(&Advice)
            || matches!(self.after.first(), Some(OtherUnit | Item | Images))
            || matches!(self.past_noun(), [Spare] | [Spare, Comma | Close | Context, ..])
            || matches!(self.after, [Spare, Token, ..])
            || self.lead.ends_with(&[Has, Minus])
    }

    /// `input + output > limit`, `size > limit`, `size / limit` and `output > limit - input`.
    fn in_formula(&self) -> Option<Role> {
        let operators = |terms: &[Term]| -> Vec<Term> {
            let named = |term: &&Term| !matches!(term, Token | Open | Close | Input | Bytes);
            terms.iter().filter(named).copied().collect()
        };
        let of_output = self.lead.iter().rfind(|term| !matches!(term, Colon | Open | TooLong));
        match (&operators(self.before)[..], &operators(self.after)[..]) {
            (_, [Greater, Number(_), Minus, Number(_), ..]) => Some(Role::Completion),
            ([.., Greater, Number(_), Minus], _) => Some(Role::Prompt),
            ([.., Number(_), Plus], [Greater | Colon, ..]) => Some(Role::Completion),
            (_, [Plus, Number(_), Greater | Colon, ..]) => Some(Role::Prompt),
            ([.., Number(_), Greater | Slash], _) => Some(Role::Ceiling),
            (_, [Greater | Slash, ..]) if matches!(of_output, Some(Output | MaxTokens)) => {
                Some(Role::Completion)
            }
            (_, [Greater | Slash, Number(_), ..]) => Some(Role::Prompt),
            _ => None,
        }
    }

    fn by_noun(&self) -> Option<Role> {
        let has = |term| self.noun.contains(&term);
        let limited = matches!(self.lead, [.., Limit] | [.., Limit, Colon | Open] | [.., Exceeds]);
        if has(Output) || has(MaxTokens) {
            Some(if limited { Role::CompletionCeiling } else { Role::Completion })
        } else if has(Context) && !self.lead.contains(&Has) {
            Some(Role::Window)
        } else if has(Limit) || self.past_noun().first() == Some(&IsExceeded) {
            Some(if self.lead.contains(&Context) { Role::Window } else { Role::Ceiling })
        } else if has(Input) && !limited {
            let in_breakdown = matches!(self.before, [.., Number(_), Token, Open | Colon])
                || matches!(self.before, [.., Input, Comma | And]);
            Some(if in_breakdown { Role::PromptPart } else { Role::Prompt })
        } else {
            None
        }
    }

    /// The nearest telling term before the number decides.
    fn by_lead(&self) -> Option<Role> {
        let is_telling = |term: &Term| {
            matches!(term, Limit | Context | Input | Request | Output | MaxTokens)
                || matches!(term, Has | Total | Exceeds | Greater)
        };
        let Some(at) = self.lead.iter().rposition(is_telling) else {
            return self.is_size().then_some(Role::Prompt);
        };
        let (earlier, later) = (&self.lead[..at], &self.lead[at + 1..]);
        let ends_phrase =
            |term: &Term| matches!(term, Colon | Open | And | Exceeds | TooLong | TooMany);
        let phrase = earlier.rsplit(ends_phrase).next().unwrap_or(&[]);
        let limit = if phrase.contains(&Context) { Role::Window } else { Role::Ceiling };
        let sums = earlier.iter().any(|term| matches!(term, Output | MaxTokens));
        Some(match self.lead[at] {
            Context if later.contains(&TooLong) && !phrase.contains(&Limit) => Role::Prompt,
            Limit | Context if later.contains(&TooLong) => return None,
            Limit => limit,
            Context if phrase.contains(&Limit) => Role::Window,
            Context if self.is_what_exceeds() => Role::Prompt,
            Context if phrase.contains(&Has) => Role::Doubtful,
            Context if phrase.contains(&Total) => Role::Sum,
            Context => Role::Window,
            Exceeds | Greater if later.contains(&Colon) || later.contains(&Open) => {
                return self.is_size().then_some(Role::Prompt);
            }
            Exceeds | Greater => Role::Doubtful,
            MaxTokens if earlier.last() == Some(&Exceeds) => Role::Doubtful,
            Output | MaxTokens
                if matches!(earlier, [.., Input, And | Plus] | [.., Input, Token, And | Plus]) =>
            {
                Role::Sum
            }
            Output | MaxTokens if phrase.contains(&Limit) => Role::CompletionCeiling,
            Output | MaxTokens => Role::Completion,
            Input | Request | Total if phrase.contains(&Limit) && !self.is_what_exceeds() => limit,
            Has if phrase.last() == Some(&Context) && phrase.contains(&Limit) => limit,
            Has if earlier == [Minus]
                && self.before.array_windows().any(|t| t == &[Input, And, Output]) =>
            {
                Role::Sum
            }
            Total if phrase.contains(&Input) && !sums => Role::Prompt,
            Total => Role::Sum,
            _ if sums && !phrase.contains(&Input) && self.lead[at] != Input => Role::Sum,
            _ => Role::Prompt,
        })
    }

    /// As the first number of "a context of 900 exceeds the limit of 800".
    fn is_what_exceeds(&self) -> bool {
        let rest = self.past_noun();
        let rest = rest.strip_prefix(&[Comma]).unwrap_or(rest);
        matches!(
            rest,
            [Exceeds | Greater, Limit | Context | Number(_), ..]
                | [TooLong, ..]
                | [Malformed, Limit, ..]
        )
    }

    fn is_size(&self) -> bool {
        self.is_what_exceeds() || matches!(self.past_noun(), [Has] | [Has, Comma | Close, ..])
    }

    /// Whether the nearest subject is the output alone.
    fn limits_output(&self) -> bool {
        let is_output = |term: &Term| matches!(term, Output | MaxTokens);
        let clause = self.lead.rsplit(|&term| term == And).next().unwrap_or(&[]);
        let mut subjects = self.lead.iter().chain(self.noun);
        clause.iter().any(is_output)
            && !subjects.any(|term| matches!(term, Input | Context | Plus | Total))
    }

    /// A number alone in brackets, where nothing speaks of tokens.
    fn may_be_a_code(&self) -> bool {
        matches!((self.lead, self.after), ([.., Open], [Close, ..]))
            && !self.lead.contains(&Token)
            && self.lead.last_chunk() != Some(&[Context, Open])
    }
}
