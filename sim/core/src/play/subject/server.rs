//! Our kernel behind the subject protocol, for a host in any language.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use overbrim_kernel::{Message, Model, Output, Policy, Rejection, State, Text, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::base::files::write_new;
use crate::judge::follow::Sources;
use crate::judge::trace::Purpose;
use crate::play::subject::protocol::{Ends, Feature, Fields, Op, VERSION, resume, shared_start};
use crate::play::subject::{Action, BuiltIn, Crash, Request, Setup, Span, SubjectDriver, Turn};
use crate::text::{MeterKind, Tokenizer};

const NO_FOLDER: &str = "there is no folder for exports; start `overbrim kernel` with --exports \
                         DIR, or set on_export_failure = \"cut\" in its policy";

/// What is set here wins over what a request says.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub policy: Option<Policy>,
    pub meter: Option<MeterKind>,
    pub tokenizer: Option<Tokenizer>,
    /// Where exports go, for a host that does not save them.
    pub exports: Option<PathBuf>,
    /// Features that the hello does not offer.
    pub without: Vec<Feature>,
}

pub struct Server {
    settings: Settings,
    /// Only for a host that uses `memory`.
    held: Session,
}

#[derive(Clone, Default)]
struct Session {
    subject: BuiltIn,
    notes: Notes,
    told: Vec<Message>,
    shown: Vec<Message>,
}

/// The `state` of the protocol.
#[derive(Serialize, Deserialize)]
struct Stored<S> {
    version: u64,
    kernel: S,
    notes: Notes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Notes {
    /// The last `last_input_tokens`. A host repeats it until a request is accepted.
    usage: Option<u64>,
    /// A digest of the export that the host is saving.
    export: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    reply: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<Stored<&'a State>>,
}

impl From<Crash> for String {
    fn from(Crash(reason): Crash) -> Self {
        reason
    }
}

impl Server {
    pub fn new(settings: Settings) -> Self {
        Self { settings, held: Session::default() }
    }

    /// The reply to one line, or what is wrong with it.
    pub fn answer(&mut self, line: &str) -> Result<String, String> {
        let fields = Fields::parse(line)?;
        let op: Op = fields.need("op")?;
        if op == Op::Hello {
            let is_offered = |feature: &&Feature| {
                **feature != Feature::Unknown && !self.settings.without.contains(feature)
            };
            let features: Vec<_> = Feature::VARIANTS.iter().filter(is_offered).collect();
            let name = self.held.subject.name();
            return Ok(
                json!({ "name": name, "protocol": VERSION, "features": features }).to_string()
            );
        }
        let features: Vec<Feature> = fields.get("features")?.unwrap_or_default();
        let has_memory = features.contains(&Feature::Memory);
        let remembers = has_memory && fields.get("rehearse")? != Some(true);
        let resumed = match has_memory && fields.raw("state").is_none() {
            true => (!remembers).then(|| self.held.clone()),
            false => Some(Session::open(fields.get("state")?)?),
        };
        let mut passing;
        let session = match resumed {
            Some(session) if !remembers => {
                passing = session;
                &mut passing
            }
            Some(session) => {
                self.held = session;
                &mut self.held
            }
            None => &mut self.held,
        };
        let call = Call { settings: &self.settings, fields, features, remembers };
        let reply = call.answer(op, session)?;
        let Session { subject, notes, .. } = session;
        let state = (!has_memory || op == Op::State).then(|| Stored {
            version: VERSION,
            kernel: subject.state(),
            notes: notes.clone(),
        });
        serde_json::to_string(&Line { reply, state }).map_err(|error| error.to_string())
    }
}

impl Session {
    fn open(stored: Option<Stored<State>>) -> Result<Self, String> {
        let mut session = Self::default();
        match stored {
            Some(Stored { version: VERSION, kernel, notes }) => {
                session.subject.set_state(kernel);
                session.notes = notes;
            }
            Some(Stored { version, .. }) => {
                return Err(format!("`state` has version {version}, not {VERSION}; upgrade"));
            }
            None => {}
        }
        Ok(session)
    }
}

/// One request.
struct Call<'a> {
    settings: &'a Settings,
    fields: Fields,
    /// Those that the host uses.
    features: Vec<Feature>,
    remembers: bool,
}

impl Call<'_> {
    fn answer(&self, op: Op, session: &mut Session) -> Result<Value, String> {
        let (fields, Session { subject, notes, told, shown }) = (&self.fields, session);
        let setup = self.setup()?;
        subject.configure(&setup)?;
        match op {
            Op::Hello | Op::State => return Ok(json!({})),
            Op::Accepted => {
                return Ok(json!({ "receipt": subject.accepted(fields.get("usage")?)? }));
            }
            Op::Rejected => {
                let body: String = fields.get("body")?.unwrap_or_default();
                let history: Vec<Message> = fields.get("messages")?.unwrap_or_default();
                let rejection = Rejection::new(fields.need("status")?, &body)
                    .with_retry_after(fields.get("retry_after")?.map(Duration::from_secs))
                    .with_history(&history);
                return Ok(json!({ "remedy": subject.rejected_with(rejection) }));
            }
            Op::Page => {}
            Op::Turn | Op::Compress | Op::Decompress => {
                *told = resume(told, fields.get("kept")?.unwrap_or(0), fields.need("messages")?)?;
            }
        }
        let (model, schemas) = (self.model()?, fields.get::<Text>("schemas")?);
        let export_failure: Option<String> = fields.get("export_failure")?;
        let ask = Turn {
            is_full_compression: fields
                .get("purpose")?
                .is_some_and(|it: Purpose| it != Purpose::Turn),
            policy: &setup.policy,
            meter: (setup.meter, setup.tokenizer),
            summary: None,
            messages: told,
            sources: &Sources::default(),
            schemas: schemas.as_ref(),
            model: &model,
            tags: fields.get("tags")?.unwrap_or_default(),
            exported: export_failure.as_deref().map(Err),
            budget: model.window,
            schema_tokens: fields.get("schema_tokens")?.unwrap_or(0),
            last_input_tokens: fields.get("last_input_tokens")?,
            overflowed: fields.get("overflowed")?.unwrap_or(false),
        };
        Ok(match op {
            Op::Page => {
                let (text, offset): (String, _) = (fields.need("text")?, fields.need("offset")?);
                json!({ "end": subject.page(&ask, &text, offset)? })
            }
            Op::Decompress => {
                json!({ "text": subject.decompress(&ask, &fields.need::<String>("id")?)? })
            }
            Op::Compress => self.compress(subject, &ask)?,
            _ => match self.turn(subject, notes, &ask)? {
                Action::Send(proposal) => self.proposal(proposal, shown),
                Action::Summarise(messages) | Action::SummariseWith(Request { messages, .. }) => {
                    json!({ "summarise": messages })
                }
                Action::Export(markdown) => json!({ "export": markdown }),
                Action::Refuse(why) if self.uses(Feature::Heal) => json!({ "refuse": why }),
                Action::Refuse(why) | Action::CannotFit(why) => json!({ "cannot_fit": why }),
            },
        })
    }

    fn uses(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn setup(&self) -> Result<Setup, String> {
        let (Settings { policy, meter, tokenizer, .. }, fields) = (self.settings, &self.fields);
        let mut policy = policy.clone().or(fields.get("policy")?).unwrap_or_default();
        if !self.uses(Feature::Compress) {
            // The model has no compress tool to call.
            policy.nudge_repeats = 0;
        }
        Ok(Setup {
            policy,
            meter: meter.or(fields.get("meter")?).unwrap_or_default(),
            tokenizer: tokenizer.or(fields.get("tokenizer")?).unwrap_or_default(),
            has_parts: false,
            is_without_tools: false,
        })
    }

    /// Without `model`, the host has already set aside its output and its schemas.
    fn model(&self) -> Result<Model, String> {
        if let Some(model) = self.fields.get("model")? {
            return Ok(model);
        }
        let budget = self.fields.need::<std::num::NonZeroU64>("budget")?.get();
        let mut model = Model::new(format!("budget-{budget}"), budget, 1);
        model.output = Some(Output::Separate);
        Ok(model)
    }

    fn turn(&self, subject: &mut BuiltIn, notes: &mut Notes, ask: &Turn) -> Result<Action, String> {
        let usage = std::mem::replace(&mut notes.usage, ask.last_input_tokens);
        if !self.uses(Feature::Heal) && !ask.overflowed && usage != notes.usage {
            let tokens = notes.usage.map(|tokens| tokens.saturating_sub(ask.schema_tokens));
            subject.accepted(tokens.map(Usage::total))?;
        }
        let mut saved_at: Option<String> = self.fields.get("exported")?;
        if saved_at.is_some() {
            // The state does not hold the export, but the same request gives it again.
            let again = subject.turn(ask)?;
            if !matches!(again, Action::Export(text) if Some(digest(&text)) == notes.export) {
                return Err("`exported` belongs on a repeat of the turn that gave `export`".into());
            }
        }
        loop {
            let exported = saved_at.as_deref().map(Ok).or(ask.exported);
            let markdown = match subject.turn(&Turn { exported, ..*ask })? {
                Action::Export(markdown) => markdown,
                action => return Ok(action),
            };
            if self.uses(Feature::Export) {
                notes.export = Some(digest(&markdown));
                return Ok(Action::Export(markdown));
            }
            match self.save(&markdown) {
                Ok(path) => saved_at = Some(path),
                Err(reason) => return unsaved(subject, ask, &reason),
            }
        }
    }

    fn save(&self, markdown: &str) -> Result<String, String> {
        let folder = self.settings.exports.as_ref().ok_or(NO_FOLDER)?;
        let time = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let name = format!("{:.8}-{}-overflow.md", digest(markdown), time.replace(['-', ':'], ""));
        let path = folder.join(name);
        write_new(&path, markdown.as_bytes()).map_err(|error| error.to_string())?;
        Ok(path.display().to_string())
    }

    fn proposal(&self, proposal: Request, shown: &mut Vec<Message>) -> Value {
        let Request { messages, tokens, room, events, .. } = proposal;
        let kept = if self.remembers { shared_start(&messages, shown) } else { 0 };
        let mut reply = json!({ "messages": messages[kept..], "tokens": tokens, "events": events });
        if self.remembers {
            reply["kept"] = kept.into();
        }
        if self.uses(Feature::Ladder) {
            reply["room"] = json!(room);
        }
        if self.uses(Feature::Compress) {
            reply["nudge"] = json!(proposal.nudge);
        }
        if self.uses(Feature::Heal) {
            reply["max_output"] = proposal.max_output.into();
            reply["probe"] = proposal.is_probe.into();
            reply["drop_stale_reasoning"] = proposal.drop_stale_reasoning.into();
        }
        *shown = messages;
        reply
    }

    fn compress(&self, subject: &mut BuiltIn, ask: &Turn) -> Result<Value, String> {
        let span = self.fields.get("range")?.map_or(Span::All, |ends: Ends| Span::Range {
            refs: [(ends.start, &ends.start_id), (ends.end, &ends.end_id)]
                .map(|(name, id)| if name.is_empty() { id.clone() } else { name }),
            ids: [ends.start_id, ends.end_id],
        });
        Ok(match subject.compress(ask, &span, &self.fields.need::<String>("summary")?)? {
            Ok(block) => json!({ "block": block }),
            Err(declined) => json!({ "declined": declined.reason, "final": declined.is_final }),
        })
    }
}

/// The host never saw the export, so it has to be told why its request is still too large.
fn unsaved(subject: &mut BuiltIn, ask: &Turn, reason: &str) -> Result<Action, String> {
    let action = subject.turn(&Turn { exported: Some(Err(reason)), ..*ask })?;
    Ok(match &action {
        Action::Send(Request { tokens, room, .. })
            if *tokens > room.map(|budget| budget.tokens) =>
        {
            Action::Refuse(format!("nothing was cut, because {reason}"))
        }
        _ => action,
    })
}

fn digest(text: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}
