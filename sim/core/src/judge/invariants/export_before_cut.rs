//! The file that a marker names exists first, is private, and holds the whole original.

use overbrim_kernel::{Kind, OnExportFailure, Rung};

use super::{Check, CheckResult, breach, require};
use crate::judge::trace::{Evidence, RequestView, TraceEntry};

pub struct ExportBeforeCut;

impl Check<'_> for ExportBeforeCut {
    fn entry(&mut self, trace: &Evidence, entry: &TraceEntry) -> CheckResult {
        let &TraceEntry::Export(index) = entry else { return Ok(false) };
        let file = &trace.exports[index];
        require!(file.is_private, [], "{} can be read by others", file.name);
        Ok(true)
    }

    fn request(&mut self, view: &RequestView) -> CheckResult {
        let (trace, mut judged) = (view.trace, false);
        if let Some(file) = &view.request.missing_export {
            return Err(breach!([], "it names {file}, which is not on the disk"));
        }
        let may_go_unsaved = view.turn.export_failed()
            && trace.setting.policy.on_export_failure == OnExportFailure::Cut;
        for change in view.changes.iter().filter(|change| change.loses()) {
            let (original, name) =
                (&trace.history[change.origin].message, || trace.describe(change.origin));
            // A tool can be run again, so the gentler rungs need not save its result.
            let is_result = matches!(original.kind(), Kind::ToolResult(_));
            let needs_export = !is_result || change.rung >= Some(Rung::LastResort);
            let Some(sent) = change.after.filter(|_| needs_export) else { continue };
            judged = true;
            let (text, mut named) =
                (sent.message.text(), sent.exports().iter().map(|&it| &trace.exports[it]));
            let number = trace.history[change.origin].text_number;
            if named.clone().any(|file| file.texts.contains(number)) {
                continue;
            }
            let names = |text: &str| text.matches("-overflow.md").count();
            let is_unsaved = may_go_unsaved && names(text) <= names(original.text());
            match named.next_back().map(|file| &file.name) {
                _ if is_unsaved => {}
                Some(file) => {
                    return Err(breach!(
                        [change.origin],
                        "{} was cut, and {file} does not hold its original",
                        name()
                    ));
                }
                None => {
                    return Err(breach!(
                        [change.origin],
                        "{} was cut, and names no export that exists",
                        name()
                    ));
                }
            }
        }
        Ok(judged)
    }
}

#[cfg(test)]
mod tests {
    use crate::judge::invariants::Invariant::ExportBeforeCut;
    use crate::judge::invariants::testing::*;

    fn story(export: impl FnOnce(&mut Story, &str)) -> Story {
        let mut story = Story::new();
        let (paste, user) = (story.user(500), story.user(10));
        export(&mut story, paste.text());
        story.send(&[&paste.with_text(format!("[cut, full text in {EXPORT}]")), &user]);
        story
    }

    #[test]
    fn the_export_must_exist_be_private_and_be_whole() {
        story(|story, text| story.export(text, true)).passes(ExportBeforeCut);
        story(|_, _| {}).fails(ExportBeforeCut, "names no export that exists");
        story(|story, text| story.export(text, false))
            .fails(ExportBeforeCut, "can be read by others");
        story(|story, text| story.export(&text[1..], true))
            .fails(ExportBeforeCut, "does not hold its original");
    }
}
