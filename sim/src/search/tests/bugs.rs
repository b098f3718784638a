//! What search must find of each planted bug.

use crate::judge::invariants::Invariant;
use crate::play::subject::Bug;
use crate::scenario::Key;

/// The invariant under which search must find it.
pub fn broken_by(bug: Bug) -> Invariant {
    match bug {
        Bug::DeleteEverything | Bug::LastUserCut | Bug::TaskDroppedAtInterjection => {
            Invariant::LastUserIntact
        }
        Bug::TrailingAssistantNote
        | Bug::CallIdsTakenForUnique
        | Bug::RolesDoNotAlternate
        | Bug::OpensWithTheAssistant
        | Bug::OrphanedResults
        | Bug::ArgumentsCutAsText
        | Bug::EmptiedMessages => Invariant::WellFormed,
        Bug::SystemTextDropped
        | Bug::OpenReasoningDropped
        | Bug::ReasoningEditedUnderSignature
        | Bug::ProtectedToolsIgnored => Invariant::ProtectedIntact,
        Bug::NoRungAfterToolResults
        | Bug::StatedWindowIgnored
        | Bug::EmptyErrorNeverHeals
        | Bug::SchemasUncounted
        | Bug::UsageIgnored
        | Bug::LateSystemTextProtected
        | Bug::ImageLimitNeverHeals
        | Bug::LengthStopNeverHeals => Invariant::BoundedRecovery,
        Bug::AlwaysGiveUp
        | Bug::NeverLearns
        | Bug::RejectionsNeverFinal
        | Bug::CutInsideACharacter
        | Bug::AllowanceWaitedOut
        | Bug::ZeroUsageTakenForTruncation
        | Bug::ControlTokensPanic
        | Bug::StackTraceTakenForTruncation
        | Bug::LongWordsTakenForTruncation => Invariant::ProgressOrStop,
        Bug::DeleteAllHistory
        | Bug::CutsWithAmpleRoom
        | Bug::ClientSummaryDropped
        | Bug::ThrottleTakenForOverflow
        | Bug::ErrorCodeTakenForWindow
        | Bug::OneWindowForAllModels => Invariant::NoNeedlessLoss,
        Bug::FlappingCut | Bug::MovingCap => Invariant::PrefixStable,
        Bug::StackedMarkers => Invariant::MarkerIdempotent,
        Bug::NoFloor => Invariant::Floor,
        Bug::QuotedMarkerEscapesCap | Bug::NanCap => Invariant::Cap,
        Bug::RecentResultsProtected
        | Bug::CutsPastTheTarget
        | Bug::CutThatGrows
        | Bug::RungsSkipped => Invariant::CutOrder,
        Bug::SilentNoOp | Bug::SizeUnderReported => Invariant::HonestReport,
        Bug::NewResultsCleared => Invariant::ResultSeen,
        Bug::RewindIgnored | Bug::EditIgnored => Invariant::NoStaleContent,
        Bug::CutBeforeExport | Bug::ExportCutShort => Invariant::ExportBeforeCut,
        Bug::UnmarkedCut
        | Bug::ClearedResultsRestored
        | Bug::ArgumentsTakenForOneString
        | Bug::HandoffWithoutNote
        | Bug::SummariesDropped
        | Bug::ExportsNotChained => Invariant::NoSilentLoss,
        Bug::GuessKeptForGood => Invariant::WindowSound,
        Bug::RestartForgets => Invariant::RestartEquivalent,
        Bug::ResultsSwapped => Invariant::MessagesIntact,
        Bug::SummaryNotSent => Invariant::SummaryComplete,
        Bug::SummarisesEveryTurn => Invariant::BoundedCost,
        Bug::ProxyCutsWhatFits | Bug::ProxyIgnoresKeys => Invariant::PassesUnchanged,
    }
}

/// The scenario key without which it does not show.
pub fn needed_by(bug: Bug) -> Option<Key> {
    Some(match bug {
        Bug::RewindIgnored => Key::Rewind,
        Bug::EditIgnored => Key::Edit,
        Bug::ClearedResultsRestored => Key::ClearResults,
        Bug::ClientSummaryDropped => Key::ClientCompacts,
        Bug::LateSystemTextProtected => Key::System,
        Bug::TaskDroppedAtInterjection => Key::Interjection,
        Bug::CallIdsTakenForUnique => Key::Id,
        Bug::ArgumentsTakenForOneString => Key::Args,
        Bug::ImageLimitNeverHeals => Key::MaxImages,
        Bug::AllowanceWaitedOut => Key::TokensPerMinute,
        Bug::ZeroUsageTakenForTruncation => Key::Usage,
        Bug::LengthStopNeverHeals => Key::LengthStop,
        Bug::RolesDoNotAlternate | Bug::OpensWithTheAssistant => Key::Rules,
        Bug::ControlTokensPanic => Key::ControlTokens,
        Bug::StackTraceTakenForTruncation => Key::StackTrace,
        Bug::LongWordsTakenForTruncation => Key::LongWords,
        _ => return None,
    })
}
