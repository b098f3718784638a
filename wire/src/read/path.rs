//! The way to a value in a JSON body. Every field that is read gets one, and few are ever written out.

use std::borrow::Cow;
use std::fmt::{self, Write};

use smallvec::SmallVec;

/// It is shown as OpenAI writes it: `messages[0].content`.
#[derive(Debug, Clone, Default)]
pub struct Path(SmallVec<[Step; 4]>);

#[derive(Debug, Clone)]
enum Step {
    Key(Cow<'static, str>),
    Index(usize),
}

impl Path {
    pub fn key(&self, key: impl Into<Cow<'static, str>>) -> Self {
        self.then(Step::Key(key.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    fn then(&self, step: Step) -> Self {
        let mut path = self.clone();
        path.0.push(step);
        path
    }

    /// As Anthropic writes it: `messages.0.content`.
    pub fn dotted(&self) -> String {
        self.pointer().trim_start_matches('/').replace('/', ".")
    }

    pub fn pointer(&self) -> String {
        let mut pointer = String::with_capacity(10 * self.0.len());
        for step in &self.0 {
            pointer.push('/');
            match step {
                Step::Key(key) => pointer.push_str(key),
                Step::Index(index) => write!(pointer, "{index}").expect("a string takes any text"),
            }
        }
        pointer
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, step)| match step {
            Step::Key(key) if at == 0 => f.write_str(key),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}
