//! For someone who meets a violation for the first time: why it matters, and what mends it.

use super::Invariant;

impl Invariant {
    /// Why it matters, and what usually mends it.
    pub fn advice(self) -> [&'static str; 2] {
        match self {
            Self::LastUserIntact => [
                "The model answers something other than what the user has just asked.",
                "Set the user's last message aside before you trim, send it whole, and put no older one after it. If it cannot fit, say so.",
            ],
            Self::MessagesIntact => [
                "The request is accepted, and tells the model something that did not happen.",
                "Keep each text once, in its own role and with its own call. Drop a prompt together with its replies, and leave a marker wherever you cut.",
            ],
            Self::SummaryComplete => [
                "Part of the conversation is lost for good, while the model believes that it has a summary of it.",
                "Show the summariser all that the summary replaces, the previous summary too, and send what it wrote. If the request for it fails, keep the history or say plainly what was dropped.",
            ],
            Self::PassesUnchanged => [
                "The user is worse off with the proxy than without: text goes, or is paid for twice, for nothing.",
                "Forward a request as it is until the provider has refused this very conversation.",
            ],
            Self::BoundedCost => [
                "The user waits and pays for summaries that change next to nothing.",
                "Store each summary and add to it, and compact to well under your trigger.",
            ],
            Self::WellFormed => [
                "Providers reject such a request, and again on every later turn that repeats it.",
                "Keep or drop a tool call together with its result, cut text between characters and arguments inside their strings, and end on the user or a result.",
            ],
            Self::ProtectedIntact => [
                "The model loses its instructions, or the provider rejects reasoning that was changed or is missing.",
                "Always send the opening system text, and any text that you said to keep. Keep signed reasoning with the newest calls, and elsewhere drop it whole or not at all.",
            ],
            Self::BoundedRecovery => [
                "The conversation is stuck: a request that fits exists, and the user gets only errors.",
                "Count everything that is sent, and have a last step that can shorten any message, this turn's tool results too.",
            ],
            Self::ProgressOrStop => [
                "The user waits or pays for nothing, or is told to shorten a message that would have fitted.",
                "Make each retry smaller, and bound the retries. Say \"cannot fit\" only when you know it; otherwise pass the provider's error on.",
            ],
            Self::ResultSeen => [
                "The model never learns what its tool returned, so it guesses or calls the tool again.",
                "Shorten old results before new ones. Of a large new result keep the ends, or say where it can be read. If the calls have to go, tell the model.",
            ],
            Self::NoStaleContent => [
                "The model acts on something that the user took back, or that someone else said.",
                "Check that the history still starts as it did, and if not, forget the summaries, cuts and copies made of the part that changed. Keep what you remember with its own conversation.",
            ],
            Self::NoNeedlessLoss => [
                "The model forgets things that there was plenty of room for.",
                "Cut only when the request nears the budget, and take an error for an overflow only when it says so or keeps coming.",
            ],
            Self::PrefixStable => [
                "Each change to what was already sent empties the prompt cache, so the user pays for all of it again.",
                "Remember each cut, and repeat it byte for byte on later turns. Put what changes, such as the time, at the end.",
            ],
            Self::MarkerIdempotent => [
                "Text that was cut once is cut again, until only markers are left.",
                "Always cut from the original, and leave alone what already carries your marker and is small enough.",
            ],
            Self::Floor => [
                "Far more was thrown away than was needed, and no summary stands for it.",
                "Drop the oldest turns one at a time and stop when the request fits, or have the model summarise what goes.",
            ],
            Self::Cap => [
                "One tool result can fill the window.",
                "Cap each result by its measured size, whatever its text says.",
            ],
            Self::CutOrder => [
                "More valuable text was lost than the policy calls for.",
                "Start at the trigger, try the gentler rungs first and the largest message first, and stop at the target.",
            ],
            Self::ExportBeforeCut => [
                "The cut text is gone for good, or others can read it.",
                "Wait until the whole original is saved in a private file, and name that file in the marker.",
            ],
            Self::NoSilentLoss => [
                "The model cannot tell that something is missing, or where to find it.",
                "Leave a marker in each cut, and name an export that leads to whatever is dropped.",
            ],
            Self::WindowSound => [
                "One passing error has cost the user part of the window for the rest of the conversation.",
                "Never lower a limit for a rate limit, and let a limit that you only guessed expire.",
            ],
            Self::RestartEquivalent => [
                "After a restart the prompt cache is lost, and cut text may come back and overflow.",
                "Store all the state that a request depends on.",
            ],
            Self::HonestReport => [
                "Whoever reads its figures and events is misled about what the model saw.",
                "Measure the request last, as it is sent, and report each cut and handoff where it is made.",
            ],
        }
    }
}
