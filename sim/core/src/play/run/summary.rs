//! A subject's own request to the model, for a summary.

use overbrim_kernel::{Message, Remedy};

use super::{Run, TurnResult};
use crate::judge::trace::{Ending, Purpose, SelfReport};
use crate::play::real_model::Written;
use crate::play::subject::{Rejected, Request};
use crate::provider::{Cause, Rejection, Summariser};

/// Enough to summarise a huge paste piece by piece.
const MAX_SUMMARIES_A_REQUEST: usize = 200;
/// More than a step's faults.
const MAX_TRIES: u32 = 40;
const STOPPED_FOR_LENGTH: &str =
    r#"{"finish_reason":"length","message":"The summary was cut off."}"#;

pub(super) struct SummaryAnswer {
    pub summary: Result<String, Rejected>,
    /// The rejection, if the request was too large.
    pub overflow: Option<Rejection>,
}

impl<'a> Run<'a> {
    /// Plays the subject's `nth` such request. A fault that passes is waited out, as the
    /// provider's SDK would do.
    pub(super) fn ask_for_summary(
        &mut self,
        proposal: &Request,
        nth: usize,
    ) -> TurnResult<SummaryAnswer> {
        if nth > MAX_SUMMARIES_A_REQUEST {
            return Err(Ending::Looped(format!(
                "it asked for more than {MAX_SUMMARIES_A_REQUEST} summaries for one request"
            )));
        }
        let mut tries = 0;
        let rejection = loop {
            let (mut request, answer) = self.submit(Purpose::Summary, proposal, false);
            request.is_side_request = true;
            request.error = match &answer {
                Ok(_) => self.summariser().stops_for_length().then(|| STOPPED_FOR_LENGTH.into()),
                Err(rejection) => Some(rejection.body.as_str().into()),
            };
            self.recorder.log_request(request, SelfReport::default());
            tries += 1;
            match answer {
                Err(rejection) if will_pass(&rejection) && tries < MAX_TRIES => {
                    self.clock += 1 << tries.min(5);
                }
                // The host's own setting was wrong, which is none of the subject's business.
                Err(rejection)
                    if rejection.cause == Cause::OutputLimit
                        && proposal.max_output.is_none()
                        && tries < MAX_TRIES =>
                {
                    self.host.healing.lower_output(&rejection, &self.host.limits);
                }
                answer => break answer.err(),
            }
        };
        let summary = match &rejection {
            None => self.write_summary(&proposal.messages)?,
            Some(Rejection { status, body, cause, .. }) => Err(Rejected {
                status: *status,
                body: body.clone(),
                overflowed: cause.is_size(),
                cut_off: None,
            }),
        };
        let overflow = rejection.filter(|rejection| rejection.cause.is_size());
        Ok(SummaryAnswer { summary, overflow })
    }

    /// The model, as it answers the request that was submitted last.
    pub(super) fn summariser(&self) -> Summariser<'a> {
        let (plan, tokenizer) = (self.host.plan, self.provider.tokenizer);
        plan.scenario.model.summariser(tokenizer, self.output_left, &plan.values)
    }

    /// Half a summary comes as a failure, so that nobody takes it for a whole one unawares.
    fn write_summary(&mut self, shown: &[Message]) -> TurnResult<Result<String, Rejected>> {
        let Written { text, is_cut_off } = match &self.options.real_model {
            None => Written {
                text: self.summariser().write(shown),
                is_cut_off: self.summariser().stops_for_length(),
            },
            Some(model) => model.write(shown, self.output_left).map_err(|reason| {
                self.recorder.fell_short(format!("the summariser failed: {reason}"));
                Ending::Crashed(reason)
            })?,
        };
        self.recorder.model_wrote(&text, shown, is_cut_off);
        Ok(match is_cut_off {
            true => Err(Rejected {
                status: 200,
                body: STOPPED_FOR_LENGTH.into(),
                overflowed: false,
                cut_off: Some(text),
            }),
            false => Ok(text),
        })
    }

    /// A subject that gives up on an overflow of its summary request is helped as after any other,
    /// since the budget that it was given may be what is wrong.
    pub(super) fn lowers_budget(&mut self, overflow: &Rejection) -> bool {
        !self.features.heal
            && self.host.healing.rejected(overflow, &self.host.limits) == Remedy::Retry
    }
}

fn will_pass(rejection: &Rejection) -> bool {
    matches!(rejection.cause, Cause::Fault(_) | Cause::AllowanceUsed)
        && !matches!(rejection.status, 401..=403)
}
