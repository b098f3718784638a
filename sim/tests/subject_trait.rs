//! The public Rust API, as another crate uses it.

use overbrim::{CannotFit, Kind, Message, Subject, Suite, Turn};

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
        let is_bare = |m: &&Message| !matches!(m.kind(), Kind::Reasoning(_));
        let copy = |m: &Message| {
            Message::new("", m.kind().clone(), m.text().as_str()).with_images(m.images().to_vec())
        };
        Ok(turn.messages.iter().filter(is_bare).map(copy).collect())
    };
    let suite = Suite::new(move || Rule(rebuild));
    suite.waive("bounded-recovery").waive("no-needless-loss").explore(0, 30);
}

#[test]
#[should_panic(expected = "write one of last-user-intact, well-formed")]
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
    for bulk in ["an earlier paste", "this turn's tool results", "many small messages"] {
        assert_eq!(report.matches(&format!("mostly {bulk}")).count(), 1, "{report}");
    }
}
