/**
 * Plays simulated conversations through `manager`, and rejects with an `AssertionError` that names
 * every invariant that broke, each with its smallest scenario.
 */
export function check<Message = any>(manager: Manager<Message>, options?: Options): Promise<Result>;

/**
 * Plays the same conversations through both: `scenarios` or the catalogue, and any `cases`. It gives
 * what `overbrim diff --subjects` does, and asserts nothing.
 */
export function compare<Message = any>(
  before: Manager<Message>,
  after: Manager<Message>,
  options?: Omit<Options, "time" | "database">,
): Promise<Comparison>;

/** Plants facts in a conversation, and counts those left after each window's worth of it. */
export function recall<Message = any>(manager: Manager<Message>, options?: RecallOptions): Promise<Recall>;

/**
 * Called before each request to the provider, with the history and the tokens that it may take.
 * It returns the messages to send. It gets `turn` only if it has three parameters without defaults.
 */
export type Manager<Message = any> = (
  messages: Message[],
  budget: number,
  turn: Turn<Message>,
) => readonly Message[] | PromiseLike<readonly Message[]>;

export interface Options {
  /** How many conversations to generate. 200, or none if there are `scenarios`. */
  cases?: number;
  /** The same seed gives the same conversations. */
  seed?: number;
  /** Of the messages. `"openai"` by default. */
  format?: "openai" | "anthropic" | "langchain" | "ai-sdk";
  /** Pass what the function last returned and what is new, not the whole history. */
  carry?: boolean;
  /** When the history goes back, `turn.state` and what is carried go back with it. */
  checkpoint?: boolean;
  /** Files, folders, names from the catalogue, TOML texts or recordings to play. */
  scenarios?: readonly (string | URL)[];
  /** Stop searching after this long: seconds, or a text such as `"2m"`. */
  time?: number | string;
  /** Where failures are remembered. `".overbrim"` by default, or `null`. */
  database?: string | URL | null;
  /** Write the page to this file. */
  html?: string | URL;
  /** Of your model. Conversations are scaled to fill it. */
  window?: number;
  /** The output that you ask your model for. */
  maxOutput?: number;
  /** `"o200k"`, `"cl100k"`, `"r50k"`, or the path of a Hugging Face `tokenizer.json`. */
  tokenizer?: string | URL;
  /** Your system text, or the URL of its file. */
  system?: string | URL;
  /** Your tool definitions, or the URL of their file. Calls use their names. */
  tools?: readonly object[] | URL;
  /** Texts that every request must hold, such as a project's rules. */
  keeps?: readonly string[];
  /** Invariants not to judge, alone or each with its reason. */
  waive?: readonly string[] | Readonly<Record<string, string>>;
  /** Invariants to judge alone, each as an error. */
  only?: readonly string[];
  /** Fail on warnings too. */
  strict?: boolean;
  /** The share of the budget that must be left after a loss. Any breach is then an error. */
  floor?: number;
  /** The tokens above which a new tool result may be shortened. */
  cap?: number;
  /** A regular expression for the markers that stand for cut text. */
  marker?: string | RegExp;
  /** Scenario keys not to generate. */
  without?: readonly string[];
  /** Scenario keys that are generated only on request. */
  with?: readonly string[];
}

export interface Turn<Message = any> {
  /** Yours to fill. It lasts for one conversation, or until the host loses it. */
  readonly state: Record<string, any>;
  /** The system text, in the `anthropic` format. The budget already leaves room for it. */
  readonly system: string | undefined;
  /** The provider's count for the last request that it accepted. */
  readonly lastInputTokens: number | undefined;
  /** The last request was rejected for its size. */
  readonly overflowed: boolean;
  /** Since your last call, earlier messages were undone, edited or cleared. */
  readonly historyChanged: boolean;
  /**
   * Sends a prompt, or messages in your format, to the simulated model. It answers with a summary
   * of what it was sent, or rejects with a `ProviderError`.
   */
  readonly summarise: (request: string | readonly Message[], options?: { maxTokens?: number }) => Promise<string>;
}

/** How much a check that passed has played. */
export interface Result {
  cases: number;
  turns: number;
  /** Waste, and matters of taste, each with its smallest conversation. */
  warnings: string[];
  /** How many of the cases show nothing, because they never came near the window. */
  inconclusive: number;
}

type OfYourModel = "window" | "maxOutput" | "tokenizer" | "system" | "tools";

export interface RecallOptions extends Pick<Options, OfYourModel | "format" | "carry" | "seed" | "html"> {
  /** Your own model. It gets OpenAI messages. */
  summarise?: (messages: any[], maxTokens: number) => string | PromiseLike<string>;
  /** A scenario or a recording to plant the facts in. */
  scenario?: string | URL;
  /** How many windows of conversation to play. 5 by default. */
  rounds?: number;
  /** Reject unless each kind of fact ends on this share. */
  min?: number;
}

export interface Recall {
  rows: { round: number; kind: string; planted: number; visible: number }[];
  /** Each fact that went, and the request that lost it. */
  lost: { kind: string; sentence: string; round: number; cause: string; turn: number; request: number }[];
  /** Why the run ended early, and says nothing of the manager. */
  inconclusive: string | null;
  /** The table. */
  text: string;
}

export interface Comparison {
  /** In how many runs the second manager breaks something that the first does not. */
  broken: number;
  text: string;
  /** For a pull request. */
  markdown: string;
  json: any;
}

/** Throw this to say that no request would fit. That is a failure unless it is true. */
export class CannotFit extends Error {}

/** A request for a summary gave none. If nothing catches it, the turn fails. */
export class ProviderError extends Error {
  constructor(failure: { status: number; body: string; overflowed: boolean });
  status: number;
  body: string;
  /** It was rejected for its size. */
  overflowed: boolean;
  /** What the model had written, if it was stopped for length. The status is then 200. */
  cutOff: string | undefined;
}
