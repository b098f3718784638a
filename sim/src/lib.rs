//! Deterministic simulation and fuzzing for the context management of LLM agents.

mod script;
mod text;
mod tokenizer;
mod transcript;
mod wire;
