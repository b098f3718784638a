//! Decides what kind of error a reply reports.

use super::ErrorKind;
use super::figures::Figures;
use super::passage::Passage;
use super::vocabulary::Term::{self, *};

/// A limit on characters below this belongs to a name or a description, which no cut would help.
const LEAST_BYTE_LIMIT: u64 = 4_096;

/// A lower allowance counts requests, or is a trial that has run out.
const LEAST_ALLOWANCE: u64 = 256;

pub(super) struct Evidence<'a> {
    pub status: u16,
    pub message: &'a Passage,
    pub labels: &'a Passage,
    pub figures: &'a Figures,
}

/// What a sentence says is too large.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Excess {
    /// The context, by name.
    Window,
    Prompt,
    /// Tokens, which a throttle counts too.
    Tokens,
    Completion,
    Size,
    Field,
}

impl Evidence<'_> {
    pub fn kind(&self) -> ErrorKind {
        let excess = self.excess();
        let names_window = excess == Some(Excess::Window);
        let plain = names_window || self.plainly_too_long();
        match self.status {
            // Some relays give this status to a model that the key may not use at this size.
            401 | 402 if !names_window || self.says(Denied) || self.says(Billing) => {
                return ErrorKind::Other;
            }
            _ if self.says(Rate) => return ErrorKind::RateLimit,
            _ if (self.says(WantsMoreOutput) || self.says(BadDefinition)) && !names_window => {
                return ErrorKind::InvalidRequest;
            }
            _ if self.says(Billing) && !names_window => return ErrorKind::Other,
            _ if self.says(Denied)
                && !self.says(Throttle)
                && !self.says(Limit)
                && excess.is_none() =>
            {
                return ErrorKind::Other;
            }
            // Some relays give every failure this status.
            429 if self.says(Throttle) || !plain => return ErrorKind::RateLimit,
            _ if self.says(Throttle) && !names_window => return ErrorKind::RateLimit,
            _ => {}
        }
        let is_unavailable = matches!(self.status, 503 | 504 | 529) && excess == Some(Excess::Size);
        let other_cause = self.says(Denied) || self.says(Passing) || is_unavailable;
        match excess {
            Some(Excess::Tokens) if self.says(Later) => ErrorKind::RateLimit,
            Some(_) if other_cause && !plain && self.figures.window().is_none() => ErrorKind::Other,
            Some(Excess::Window | Excess::Prompt | Excess::Tokens) => ErrorKind::Overflow,
            Some(Excess::Completion) => ErrorKind::OutputLimit,
            Some(Excess::Size)
                if self.figures.byte_limit().is_none_or(|l| l >= LEAST_BYTE_LIMIT) =>
            {
                ErrorKind::TooLargeBytes
            }
            _ if other_cause || self.unexplained() => ErrorKind::Other,
            _ if self.status == 413 => ErrorKind::TooLargeBytes,
            _ if matches!(self.status, 400 | 422) => ErrorKind::InvalidRequest,
            _ if matches!(self.status, 200 | 500 | 502) && self.message.has(Malformed) => {
                ErrorKind::InvalidRequest
            }
            _ if self.stale_reasoning() => ErrorKind::InvalidRequest,
            _ => ErrorKind::Other,
        }
    }

    pub fn unexplained(&self) -> bool {
        let known_cause = [Rate, Throttle, Billing, Denied, Passing].map(|t| self.says(t));
        let words = self.message.unknown_words;
        let complains = [Malformed, TooLong, TooMany, Exceeds, Limit, AtLeast]
            .iter()
            .any(|&term| self.message.has(term));
        let vague = match self.status {
            400 | 413 | 422 if self.message.has(Shrug) => words <= 3 && !complains,
            400 | 413 | 422 => words == 0 && !complains && self.labels.unknown_words <= 1,
            200 | 500 | 502 => self.message.has(Shrug) || (words <= 1 && !complains),
            _ => false,
        };
        vague && !known_cause.contains(&true)
    }

    /// A key, a permission or a bill is at fault, whatever the status.
    pub fn is_denial(&self) -> bool {
        matches!(self.status, 401..=403)
            || ((self.says(Denied) || self.says(Billing)) && !self.says(Passing))
    }

    /// The allowance of tokens that this request alone is over, and what was counted against it.
    pub fn allowance_exceeded(&self) -> Option<(u64, u64)> {
        let number_after = |wanted: Term| {
            self.message.sentences().flat_map(|terms| terms.windows(2)).find_map(
                |pair| match pair {
                    [term, Number(value)] if *term == wanted => Some(*value),
                    _ => None,
                },
            )
        };
        let (limit, requested) = (number_after(Limit)?, number_after(Total)?);
        let is_over = self.says(Token) && limit >= LEAST_ALLOWANCE && requested > limit;
        is_over.then_some((limit, requested))
    }

    /// `Some` if there are too many images, with their limit if it is stated.
    pub fn image_limit(&self) -> Option<Option<u64>> {
        let is_about_count = |terms: &&[Term]| {
            let has = |term| terms.contains(&term);
            has(Images)
                && [TooMany, TooLong, Exceeds, Greater, Limit].into_iter().any(has)
                && !(has(Bytes) || has(Token) || has(Length))
                && (!has(Item) || has(Plus) || has(TooMany))
        };
        let terms = self.message.sentences().find(is_about_count)?;
        let bound = terms.iter().position(|term| matches!(term, Limit | Greater | Exceeds));
        Some(bound.and_then(|at| {
            terms[at..].iter().find_map(|term| if let Number(n) = term { Some(*n) } else { None })
        }))
    }

    pub fn stale_reasoning(&self) -> bool {
        self.says(Reasoning) && self.says(Rebound)
    }

    /// Whether input and requested output are added up. Advice to lower either proves nothing.
    pub fn sums_output(&self) -> bool {
        let adds = |sentence: &[Term]| {
            let has = |term| sentence.contains(&term);
            has(Input)
                && (has(Output) || has(MaxTokens))
                && (has(Plus) || has(And) || has(Total))
                && !has(Reduce)
                && !sentence.contains(&Number(0))
        };
        self.figures.count_output() || self.message.sentences().any(adds)
    }

    pub fn says(&self, term: Term) -> bool {
        self.message.has(term) || self.labels.has(term)
    }

    fn plainly_too_long(&self) -> bool {
        self.message.sentences().any(|terms| terms.windows(2).any(|pair| pair == [Input, TooLong]))
    }

    fn excess(&self) -> Option<Excess> {
        let stated = || self.message.sentences().filter_map(excess_in);
        let labelled = || self.labels.sentences().filter_map(excess_in);
        let counts_tokens = self.message.has(Token);
        let names_output = self.labels.has(Output) || self.labels.has(MaxTokens);
        let by_figures = self.figures.show_overflow();
        if (by_figures && self.figures.name_context()) || labelled().any(|e| e == Excess::Window) {
            return Some(Excess::Window);
        }
        // The most definite complaint wins, wherever it stands.
        let order = [Excess::Window, Excess::Completion, Excess::Size, Excess::Prompt];
        let found = (order.into_iter().find(|&wanted| stated().any(|excess| excess == wanted)))
            .or_else(|| stated().chain(labelled()).next());
        match found {
            Some(Excess::Size) if counts_tokens && !self.figures.limit_bytes() => {
                Some(Excess::Tokens)
            }
            Some(Excess::Prompt) if !counts_tokens && self.message.has(Bytes) => Some(Excess::Size),
            // The field at fault may be named apart from the complaint.
            None if names_output && self.figures.output_limit().is_some() => {
                Some(Excess::Completion)
            }
            None if by_figures && counts_tokens => Some(Excess::Tokens),
            found => found,
        }
    }
}

fn excess_in(sentence: &[Term]) -> Option<Excess> {
    let has = |term| sentence.contains(&term);
    let names_item = has(Item) || has(Images);
    let follows = |first, second| sentence.windows(2).any(|pair| pair == [first, second]);
    let numbered = sentence.iter().any(|term| matches!(term, Number(2..)));
    let passed =
        [Exceeds, IsExceeded, TooLong, TooMany].into_iter().any(has) || (has(Greater) && numbered);
    let bounded = has(Limit) && (numbered || has(Malformed));
    // What is exceeded is a limit, and no parameter.
    let is_limit = follows(Exceeds, MaxTokens)
        || matches!(sentence, [.., MaxTokens, Exceeds] | [.., MaxTokens, Number(_), Exceeds]);
    let output = has(Output) || (has(MaxTokens) && !is_limit);
    let tokens = has(Token) || has(MaxTokens);

    // A server that gives the output whatever the input leaves complains of a negative amount.
    if output && sentence.windows(3).any(|terms| matches!(terms, [Has, Minus, Number(2..)])) {
        return Some(Excess::Prompt);
    }
    if !passed && !bounded {
        let asks_for_less = has(Reduce) && has(Input) && (has(Length) || tokens || has(Context));
        let names_limit = matches!(sentence, [Input | Context | Token, Limit] | [Limit, Context]);
        return (asks_for_less || names_limit).then_some(Excess::Tokens);
    }
    Some(if output && !has(Input) && !has(Plus) && !follows(Request, Exceeds) {
        if names_item { Excess::Field } else { Excess::Completion }
    } else if has(Context) && (passed || numbered) {
        Excess::Window
    } else if has(Bytes) && !tokens {
        Excess::Size
    } else if names_item && !tokens {
        Excess::Field
    } else if has(Payload) && !tokens {
        Excess::Size
    } else if has(Input) && (tokens || has(Length) || has(TooLong) || (passed && has(Limit))) {
        Excess::Prompt
    } else if tokens {
        Excess::Tokens
    } else if has(Request) && passed && (has(TooLong) || has(Length)) {
        Excess::Size
    } else {
        return None;
    })
}
