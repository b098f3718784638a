//! The public Rust API, as another crate uses it.

use overbrim::kernel::{
    CompressError, Conversation, Depth, Export, Kernel, Meter, Outcome, Receipt, Remedy, State,
    Summary, Usage,
};
use overbrim::{
    Action, Block, CannotFit, Declined, Feature, Kind, Message, Request, Span, Subject, Suite, Turn,
};

struct Rule(fn(&Turn) -> Result<Vec<Message>, CannotFit>);

impl Subject for Rule {
    fn turn(&mut self, turn: &Turn) -> Result<Vec<Message>, CannotFit> {
        self.0(turn)
    }
}

#[test]
#[should_panic(expected = "\n\nversion = 1")]
fn search_gives_the_shrunk_scenario() {
    Suite::new(|| Rule(|_| Err(CannotFit("never".into())))).explore(0, 3);
}

#[test]
fn rebuilt_messages_are_not_blamed() {
    let rebuild = |turn: &Turn| {
        let copy = |m: &Message| {
            Message::new("", m.kind().clone(), m.text().as_str()).with_images(m.images().to_vec())
        };
        Ok(turn.messages.iter().map(copy).collect())
    };
    let suite = Suite::new(move || Rule(rebuild));
    suite.waive("bounded-recovery").explore(0, 30);
}

#[test]
#[should_panic(expected = "write one of no-stale-content, ")]
fn an_unknown_waiver_lists_the_ids() {
    let _ = Suite::new(|| Rule(|_| Ok(Vec::new()))).waive("wellformed");
}

#[test]
#[should_panic(expected = "bounded-recovery: stuck after")]
fn the_catalogue_gives_a_report() {
    Suite::new(|| Rule(|turn| Ok(turn.messages.to_vec()))).run_catalogue();
}

#[test]
fn search_tells_apart_the_ways_of_getting_stuck() {
    let search = || Suite::new(|| Rule(|turn| Ok(turn.messages.to_vec()))).explore(0, 40);
    let report = *std::panic::catch_unwind(search).unwrap_err().downcast::<String>().unwrap();
    for bulk in ["an earlier paste", "this turn's tool results", "earlier messages"] {
        assert_eq!(report.matches(&format!("mostly {bulk}")).count(), 1, "{report}");
    }
}

#[test]
fn a_folder_gives_results_and_a_snapshot() {
    let folder = tempfile::tempdir().unwrap();
    let suite = Suite::new(|| Rule(|turn| Ok(turn.messages[turn.messages.len() - 1..].to_vec())));
    assert!(suite.try_run(&folder).unwrap_err().to_string().contains("holds no .toml file"));

    let scenario = "provider.window = 4096\n[[step]]\nuser = 'Hi'\nrepeat = 2";
    std::fs::write(folder.path().join("chat.toml"), scenario).unwrap();
    let report = suite.try_run(&folder).unwrap();
    let broken: Vec<_> = report.failures().iter().map(|failure| failure.invariant).collect();
    let warned: Vec<_> = report.warnings().iter().map(|warning| warning.invariant).collect();
    assert!(!report.passed() && broken.contains(&"floor"), "{report}");
    assert!(warned.contains(&"no-needless-loss") && !broken.contains(&"no-needless-loss"));
    assert!(report.snapshot().starts_with("== chat\n") && report.snapshot().contains("drops 2"));
    let suite = suite.waive("floor");
    suite.run(&folder);
    assert!(!suite.strict().try_run(&folder).unwrap().passed());
}

/// Sends the model's summary of everything, and the prompt.
struct Summariser;

impl Subject for Summariser {
    fn turn(&mut self, turn: &Turn) -> Result<Vec<Message>, CannotFit> {
        let Some(Ok(summary)) = turn.summary else { return Err(CannotFit("no summary".into())) };
        let prompt = turn.messages.last().cloned();
        Ok([Message::new("mine", Kind::User, summary)].into_iter().chain(prompt).collect())
    }

    fn next_action(&mut self, turn: &Turn) -> Action {
        match turn.summary {
            None => Action::Summarise(turn.messages.to_vec()),
            Some(_) => self.turn(turn).into(),
        }
    }
}

#[test]
fn a_summary_by_the_model_stands_for_what_it_replaces() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let scenario = "provider.window = 4096\n[[step]]\nuser = { kind = 'prose', tokens = 100 }\n\
                    faults = ['throttle']\nrepeat = 3";
    std::fs::write(&file, scenario).unwrap();
    Suite::new(|| Summariser).waive("no-needless-loss,prefix-stable").run(&file);
}

/// Our kernel, through nothing but the public API.
#[derive(Default)]
struct Wrapped {
    kernel: Option<Kernel<&'static (dyn Meter + Sync)>>,
    state: State,
    export: Option<Export>,
    forgets: bool,
}

impl Wrapped {
    fn parts<'a>(
        &mut self,
        turn: &Turn<'a>,
    ) -> (Kernel<&'static (dyn Meter + Sync)>, Conversation<'a>) {
        let kernel = self.kernel.insert(Kernel::new(turn.policy.clone(), turn.meter()).unwrap());
        let mut conversation = Conversation::new(turn.messages, turn.model).with_tags(turn.tags);
        if let Some(schemas) = turn.schemas {
            conversation = conversation.with_schemas(schemas);
        }
        match turn.exported {
            Some(Ok(path)) => self.state.exported(&self.export.take().unwrap(), path),
            Some(Err(reason)) => conversation = conversation.with_export_failure(reason),
            None => {}
        }
        (kernel.clone(), conversation)
    }
}

impl Subject for Wrapped {
    fn turn(&mut self, _: &Turn) -> Result<Vec<Message>, CannotFit> {
        unreachable!("next_action is called in its place")
    }

    fn next_action(&mut self, turn: &Turn) -> Action {
        let (kernel, conversation) = self.parts(turn);
        match kernel.turn(&mut self.state, &conversation) {
            Outcome::Send(sent) => {
                let mut request = Request::new(sent.messages);
                (request.nudge, request.max_output) = (sent.nudge, Some(sent.max_output));
                request.drop_stale_reasoning = sent.drop_stale_reasoning;
                (request.tokens, request.room) = (Some(sent.tokens), Some(sent.budget));
                request.events = sent.events;
                Action::Send(request)
            }
            Outcome::ExportFirst(export) => {
                Action::Export(self.export.insert(export).markdown().into())
            }
            other => Action::Refuse(format!("{other:?}")),
        }
    }

    fn declared_features(&self) -> &[Feature] {
        &[Feature::Restart, Feature::Compress, Feature::Export, Feature::Heal, Feature::Ladder]
    }

    fn save_state(&self) -> String {
        serde_json::to_string(&self.state).unwrap()
    }

    fn load_state(&mut self, state: &str) {
        if !self.forgets {
            self.state = serde_json::from_str(state).unwrap();
        }
    }

    fn on_accepted(&mut self, usage: Option<Usage>) -> Receipt {
        self.kernel.as_ref().unwrap().accepted(&mut self.state, usage)
    }

    fn on_rejected(&mut self, status: u16, body: &str) -> Remedy {
        self.kernel.as_ref().unwrap().rejected(&mut self.state, status, body)
    }

    fn on_compress(&mut self, turn: &Turn, span: &Span, text: &str) -> Result<Block, Declined> {
        let (kernel, conversation) = self.parts(turn);
        let Span::Range { refs: [start, end], .. } = span else { unreachable!("none is staged") };
        match kernel.compress(&mut self.state, &conversation, &Summary::new(start, end, text)) {
            Ok(block) => Ok(Block::new(block.id, block.tier, block.covered)),
            Err(error) => Err(Declined::new(error.to_string(), error == CompressError::Final)),
        }
    }

    fn on_decompress(&mut self, turn: &Turn, id: &str) -> Option<String> {
        let (kernel, conversation) = self.parts(turn);
        let block = id.rsplit(':').next()?.parse().ok()?;
        kernel.decompress(&mut self.state, &conversation, block, Depth::Full)
    }

    fn page_end(&mut self, turn: &Turn, export: &str, offset: usize) -> usize {
        self.parts(turn)
            .0
            .page(&self.state, turn.model, export, offset)
            .next
            .unwrap_or(export.len())
    }
}

#[test]
fn every_feature_is_driven_and_judged() {
    for scenario in [
        "compress/greedy-decompress",
        "export/read-back",
        "heal/wrong-window",
        "restart/keeps-state",
    ] {
        Suite::new(Wrapped::default).run(scenario);
    }
    let forgetful = Suite::new(|| Wrapped { forgets: true, ..Wrapped::default() });
    let report = forgetful.try_run("restart/keeps-state").unwrap();
    assert!(report.failures().iter().any(|it| it.invariant == "restart-equivalent"), "{report}");
}
