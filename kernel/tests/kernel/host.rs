//! The least of a host, with a meter whose sums can be done in the head.

use overbrim_kernel::{
    Accuracy, Conversation, Cut, Event, Image, Kernel, Kind, Message, Meter, Model, Outcome,
    Policy, Request, State, Summary, Tags, Tool,
};

/// One token a character.
pub struct Chars(pub Accuracy);

impl Meter for Chars {
    fn count(&self, text: &str) -> u64 {
        text.chars().count() as u64
    }

    fn name(&self) -> &str {
        "chars"
    }

    fn accuracy(&self) -> Accuracy {
        self.0
    }
}

pub struct Host {
    pub kernel: Kernel<Chars>,
    pub state: State,
    pub history: Vec<Message>,
    pub model: Model,
    pub tags: Tags,
    /// Export `n` is named `n.md`.
    pub exports: Vec<String>,
}

/// `chars` characters in which no stretch repeats.
pub fn text(chars: usize) -> String {
    (chars..)
        .flat_map(|number| format!("{number} ").into_bytes())
        .map(char::from)
        .take(chars)
        .collect()
}

pub fn cuts(request: &Request) -> Vec<&Cut> {
    request
        .events
        .iter()
        .filter_map(|event| if let Event::Cut(cut) = event { Some(cut) } else { None })
        .collect()
}

impl Host {
    /// With 1,000 tokens of output beside the budget.
    pub fn new(budget: u64, policy: &str) -> Self {
        Self::metered(Accuracy::Exact, budget, policy)
    }

    pub fn metered(accuracy: Accuracy, budget: u64, policy: &str) -> Self {
        // Most tests summarise or cut from the first message on.
        let base = Policy::default().with_toml("keep_opening = 0").unwrap();
        let kernel = Kernel::new(base.with_toml(policy).unwrap(), Chars(accuracy)).unwrap();
        let (state, history, tags, exports) = Default::default();
        Self {
            kernel,
            state,
            history,
            model: Model::new("model", budget + 1_000, 1_000),
            tags,
            exports,
        }
    }

    pub fn say(&mut self, kind: Kind, text: impl Into<overbrim_kernel::Text>) -> &mut Self {
        self.history.push(Message::new(self.history.len().to_string(), kind, text));
        self
    }

    pub fn user(&mut self, chars: usize) -> &mut Self {
        self.say(Kind::User, text(chars))
    }

    /// Gives them to the last message.
    pub fn with_images(&mut self, images: &[Image]) -> &mut Self {
        let last = self.history.pop().unwrap();
        self.history.push(last.with_images(images.to_vec()));
        self
    }

    pub fn chat(&mut self, turns: usize, chars: usize) -> &mut Self {
        (0..turns).fold(self, |host, turn| {
            host.user(chars + turn).say(Kind::Assistant, text(chars - turn - 1))
        })
    }

    pub fn tool(&mut self, name: &str, chars: usize) -> &mut Self {
        let tool = Tool::new(name, self.history.len().to_string());
        self.say(Kind::ToolCall(tool.clone()), "{}").say(Kind::ToolResult(tool), text(chars))
    }

    pub fn with<T>(
        &mut self,
        call: impl FnOnce(&Kernel<Chars>, &mut State, &Conversation) -> T,
    ) -> T {
        call(
            &self.kernel,
            &mut self.state,
            &Conversation::new(&self.history, &self.model).with_tags(self.tags),
        )
    }

    /// Saves an export if one is asked for.
    pub fn ask(
        &mut self,
        call: fn(&Kernel<Chars>, &mut State, &Conversation) -> Outcome,
    ) -> Outcome {
        let outcome = self.with(call);
        let Outcome::ExportFirst(export) = outcome else { return outcome };
        self.state.exported(&export, &format!("{}.md", self.exports.len()));
        self.exports.push(export.markdown().to_owned());
        self.with(call)
    }

    #[track_caller]
    pub fn request(&mut self) -> Request {
        match self.ask(Kernel::turn) {
            Outcome::Send(request) => request,
            other => panic!("{other:?}"),
        }
    }

    pub fn summarise(&mut self, start: &str, end: &str, summary: &str) {
        let summary = Summary::new(start, end, format!("{summary:.<50}"));
        self.with(|kernel, state, conversation| kernel.compress(state, conversation, &summary))
            .unwrap();
    }

    /// Whether the next request holds `words`.
    pub fn says(&mut self, words: &str) -> bool {
        self.send().messages.iter().any(|message| message.text().contains(words))
    }

    pub fn restart(&mut self) {
        self.state = serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap();
    }

    /// A request that the provider takes, and reports no usage for.
    #[track_caller]
    pub fn send(&mut self) -> Request {
        let request = self.request();
        self.kernel.accepted(&mut self.state, None);
        request
    }
}
