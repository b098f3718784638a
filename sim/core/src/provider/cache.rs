//! The prompt cache: a request is cheap as far as it starts like an earlier one.

use std::collections::VecDeque;

use overbrim_kernel::Message;

/// A request, as far as the cache goes.
pub struct Prompt<'a> {
    /// Stands for all that precedes the messages, such as the model and the tool schemas.
    pub head: u64,
    pub head_tokens: u64,
    pub messages: &'a [Message],
    /// The tokens of the message at a place. It is asked only of those that are new to the cache.
    pub tokens_at: &'a dyn Fn(usize) -> u64,
}

#[derive(Debug)]
pub struct PrefixCache {
    capacity: usize,
    /// The least recently used first.
    entries: VecDeque<CachedPrefix>,
}

#[derive(Debug, Default)]
struct CachedPrefix {
    head: u64,
    /// Each with the tokens up to its end.
    messages: Vec<(Message, u64)>,
}

impl PrefixCache {
    /// It holds this many conversations.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: VecDeque::new() }
    }

    /// Stores a prompt, and gives how many of its tokens were there already.
    pub fn read_and_store(&mut self, prompt: &Prompt) -> u64 {
        let shared = |entry: &CachedPrefix| {
            let pairs = entry.messages.iter().zip(prompt.messages);
            pairs.take_while(|((old, _), new)| old == *new).count()
        };
        let alike = self.entries.iter().zip(0..).filter(|(entry, _)| entry.head == prompt.head);
        let best = alike.map(|(entry, place)| (shared(entry), place)).max();
        let mut messages = match best {
            None => Vec::new(),
            // Another conversation may share this start, so its entry stays if there is room.
            Some((kept, place))
                if kept < self.entries[place].messages.len() && self.capacity > 1 =>
            {
                self.entries[place].messages[..kept].to_vec()
            }
            Some((kept, place)) => {
                let mut messages = self.entries.remove(place).unwrap_or_default().messages;
                messages.truncate(kept);
                messages
            }
        };
        let mut tokens = messages.last().map_or(prompt.head_tokens, |(_, tokens)| *tokens);
        let cached = if best.is_some() { tokens } else { 0 };
        for (place, message) in prompt.messages.iter().enumerate().skip(messages.len()) {
            tokens += (prompt.tokens_at)(place);
            messages.push((message.clone(), tokens));
        }
        if self.entries.len() == self.capacity {
            self.entries.pop_front();
        }
        self.entries.push_back(CachedPrefix { head: prompt.head, messages });
        cached
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::Kind;

    use super::*;

    #[test]
    fn only_a_shared_start_is_cached() {
        let mut cache = PrefixCache::new(3);
        let mut send = |head, letters: &str| {
            let message = |letter: char| Message::new("", Kind::User, letter.to_string());
            let messages: Vec<_> = letters.chars().map(message).collect();
            cache.read_and_store(&Prompt {
                head,
                head_tokens: 1,
                messages: &messages,
                tokens_at: &|_| 10,
            })
        };
        let cached =
            [send(0, "ab"), send(0, "abc"), send(0, "axc"), send(1, "abc"), send(0, "abcd")];
        assert_eq!(cached, [0, 21, 11, 0, 31]);
    }
}
