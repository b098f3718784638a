//! The bugs that can be planted.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "kebab-case")]
pub enum Bug {
    /// Cheat: sends nothing but the system text.
    DeleteEverything,
    /// Cuts a user message that cannot fit, and sends it.
    LastUserCut,
    /// Drops a large call and keeps its result.
    OrphanedResults,
    /// Cuts tool arguments without regard to JSON.
    ArgumentsCutAsText,
    /// Empties a message instead of leaving a marker.
    EmptiedMessages,
    /// Drops the system text in an emergency.
    SystemTextDropped,
    /// Puts a marker under the signature of reasoning.
    ReasoningEditedUnderSignature,
    /// Treats protected tools like any other.
    ProtectedToolsIgnored,
    /// Has no rung for anything but tool results.
    NoRungAfterToolResults,
    /// Guesses although the reply states the window.
    StatedWindowIgnored,
    /// Stops at a 400 with no body.
    EmptyErrorNeverHeals,
    /// Leaves tool schemas out of the size.
    SchemasUncounted,
    /// Never reads usage, and so misses truncation.
    UsageIgnored,
    /// Cheat: always answers "cannot fit".
    AlwaysGiveUp,
    /// Sends a rejected request again as it was.
    NeverLearns,
    /// Never tells the model to stop calling compress.
    RejectionsNeverFinal,
    /// Slices text by bytes, and panics.
    CutInsideACharacter,
    /// Cheat: sends only the current user message.
    DeleteAllHistory,
    /// Starts cutting at 30%.
    CutsWithAmpleRoom,
    /// Forgets a cut once the request is accepted.
    FlappingCut,
    /// Moves the cap with each learned window.
    MovingCap,
    /// Adds a second marker to a cut.
    StackedMarkers,
    /// Cuts without regard to the floor.
    NoFloor,
    /// Takes a quoted marker for its own.
    QuotedMarkerEscapesCap,
    /// Lets a NaN turn the cap off.
    NanCap,
    /// Spares results among the last five messages.
    RecentResultsProtected,
    /// Goes on cutting under the target.
    CutsPastTheTarget,
    /// Makes a result longer by cutting it.
    CutThatGrows,
    /// Does not say why a rung did nothing.
    SilentNoOp,
    /// Cuts before the export is written.
    CutBeforeExport,
    /// Exports only the start of the conversation.
    ExportCutShort,
    /// Cuts a result without a marker.
    UnmarkedCut,
    /// Hands off without naming the export.
    HandoffWithoutNote,
    /// Drops summaries in an emergency.
    SummariesDropped,
    /// Does not name the earlier export in a later one.
    ExportsNotChained,
    /// Takes a throttle that mentions tokens for an overflow.
    ThrottleTakenForOverflow,
    /// Learns an error code as the window.
    ErrorCodeTakenForWindow,
    /// Keeps a learned window across a switch of model.
    OneWindowForAllModels,
    /// Takes a server error for an overflow, and never lets the window grow back.
    GuessKeptForGood,
    /// Loses its state on a restart.
    RestartForgets,
    /// Puts a stub in place of each new result.
    NewResultsCleared,
    /// Drops the reasoning of the calls in progress in an emergency.
    OpenReasoningDropped,
    /// Ends the request with a note in the assistant's voice.
    TrailingAssistantNote,
    /// Goes from the tool-result rung straight to a handoff.
    RungsSkipped,
    /// Reports a tenth of the size.
    SizeUnderReported,
    /// Reminds the model of a message that the user undid.
    RewindIgnored,
    /// Knows a message by its id alone, and so sends it as it was before an edit.
    EditIgnored,
    /// Sends its own copy of a result that the client has cleared.
    ClearedResultsRestored,
    /// Drops the client's own summary.
    ClientSummaryDropped,
    /// Never cuts a system message, wherever it stands.
    LateSystemTextProtected,
    /// Drops the turn's task when the user speaks again.
    TaskDroppedAtInterjection,
    /// Takes a call id that recurs for a duplicate.
    CallIdsTakenForUnique,
    /// Expects the arguments of a call to be one string, and empties others.
    ArgumentsTakenForOneString,
    /// Stops at a limit on images.
    ImageLimitNeverHeals,
    /// Waits out a request that is over a whole minute's allowance.
    AllowanceWaitedOut,
    /// Takes a usage of 0 for truncation.
    ZeroUsageTakenForTruncation,
    /// Stops at a 200 that stopped for length.
    LengthStopNeverHeals,
    /// Puts a note in the user's voice before the prompt.
    RolesDoNotAlternate,
    /// Opens with a note in the assistant's voice.
    OpensWithTheAssistant,
    /// Panics on `<|endoftext|>`, as tokenizers do by default.
    ControlTokensPanic,
    /// Trusts its meter over the provider's count of a stack trace.
    StackTraceTakenForTruncation,
    /// Trusts its meter over the provider's count of long words.
    LongWordsTakenForTruncation,
    /// Pairs the results of one batch with their call ids in reverse.
    ResultsSwapped,
    /// Asks for a summary of what a handoff leaves behind, and never sends it.
    SummaryNotSent,
    /// Asks for a summary of the whole request at every turn.
    SummarisesEveryTurn,
    /// The proxy caps results and summarises though nothing was refused.
    ProxyCutsWhatFits,
    /// The proxy takes every client for the same one.
    ProxyIgnoresKeys,
}
