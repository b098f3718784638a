//! The proxy's folder: when it is full, damaged, shared or old.

use std::path::Path;

use serde_json::json;

use super::upstream::{Upstream, words};
use super::{CHAT, Chat, Serving, exports, files, named_exports, paste, post};
use crate::{Workdir, assert_has};

#[test]
fn what_cannot_be_saved_is_not_cut() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    std::fs::remove_dir_all(workdir.path("state")).unwrap();
    workdir.write("state", "no longer a folder");
    let call =
        json!({ "id": "1", "type": "function", "function": { "name": "ls", "arguments": "{}" } });
    let mut chats = [Chat::default(), Chat::default()];
    chats[0].ask("Look.");
    chats[0].0.push(json!({ "role": "assistant", "tool_calls": [call] }));
    chats[0].0.push(json!({ "role": "tool", "tool_call_id": "1", "content": paste("a-1", 3_000) }));
    chats[1].ask(&paste("a-1", 3_000));
    chats[1].0.push(json!({ "role": "assistant", "content": "Noted." }));
    chats[1].ask("And?");
    for chat in &chats {
        let (status, reply) = post(&proxy.url, CHAT, &chat.body());
        assert_eq!(status, 400);
        assert_has(&reply, "prompt is too long");
        assert!(upstream.heard().iter().all(|it| it.body == chat.body()));
    }
    assert_has(&workdir.read("proxy.log"), "nothing was cut");

    std::fs::remove_file(workdir.path("state")).unwrap();
    chats.iter().for_each(|chat| assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200));
    assert_eq!(exports(&workdir).iter().filter(|export| export.contains("<a-1>")).count(), 2);
}

#[test]
fn the_oldest_conversations_make_room_and_nothing_else_does() {
    let workdir = Workdir::new().with("state/notes/mine.json", "mine");
    let upstream = Upstream::with_window(1_000_000);
    let proxy = Serving::proxy(&workdir, &upstream.url, "--max-disk 1");
    (0..6).for_each(|n| Chat::default().say(&proxy, &paste(&format!("n-{n}"), 70_000)));
    let kept: Vec<_> = exports(&workdir).iter().map(|export| words(export).concat()).collect();
    assert!(kept.contains(&"<n-5>".into()) && !kept.contains(&"<n-0>".into()), "{kept:?}");
    let sizes = files(&workdir).into_iter().map(|file| file.metadata().unwrap());
    assert!(sizes.filter(|it| it.is_file()).map(|it| it.len()).sum::<u64>() <= 1 << 20);
    assert_eq!(workdir.read("state/notes/mine.json"), "mine");
    assert_has(&workdir.read("proxy.log"), "removed, to keep the folder within --max-disk");
}

#[test]
fn what_a_kill_left_behind_is_counted_and_removed() {
    let workdir = Workdir::new().with("state/0123abcd/export-0123abcd.md", "x".repeat(1 << 20));
    let upstream = Upstream::with_window(1_000);
    Chat::default().say(&Serving::proxy(&workdir, &upstream.url, "--max-disk 1"), "Hello.");
    assert!(!workdir.path("state/0123abcd/export-0123abcd.md").exists());
    assert_eq!(exports(&workdir).len(), 1);
}

#[test]
fn a_second_proxy_is_refused_the_folder() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(1_000));
    let _first = Serving::proxy(&workdir, &upstream.url, "");
    let second = workdir.run(&format!("proxy --upstream {} --dir state", upstream.url));
    assert_eq!(second.status, 2);
    assert_has(&second.err, "choose another --dir");
}

#[test]
fn lost_and_damaged_files_are_made_again_from_the_request() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let mut chat = Chat::of_turns("a", 2, 3_000);
    let remove = |path: &Path| std::fs::remove_file(path).unwrap();
    let damage = |path: &Path| std::fs::write(path, "{").unwrap();
    let overwrite = |path: &Path| {
        std::fs::write(path, "?".repeat(std::fs::read(path).unwrap().len())).unwrap();
    };
    for (ending, harm) in
        [("md", remove as fn(&Path)), ("md", overwrite), ("jsonl", damage), ("json", damage)]
    {
        chat.say(&Serving::proxy(&workdir, &upstream.url, "--window 2000"), "Go on.");
        let files = files(&workdir);
        let paths = files.iter().map(walkdir::DirEntry::path);
        paths.filter(|path| path.extension().is_some_and(|it| it == ending)).for_each(harm);
        chat.say(&Serving::proxy(&workdir, &upstream.url, "--window 2000"), "Again.");
        let sent = upstream.heard().pop().unwrap().body;
        assert_has(&named_exports(&workdir, &sent).concat(), "<a-0>");
        assert!(
            exports(&workdir).iter().any(|export| words(export) == ["<a-0>", "<a-1>"]),
            "{ending}"
        );
    }
}

#[test]
fn an_export_that_is_damaged_while_the_proxy_runs_is_made_again() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    let mut chat = Chat::of_turns("a", 2, 3_000);
    chat.say(&proxy, "Go on.");
    for file in
        files(&workdir).iter().filter(|it| it.path().extension().is_some_and(|it| it == "md"))
    {
        std::fs::write(file.path(), "?".repeat(file.metadata().unwrap().len() as usize)).unwrap();
    }
    chat.say(&proxy, "Again.");
    assert_has(&named_exports(&workdir, &upstream.heard().pop().unwrap().body).concat(), "<a-0>");
}

/// `v1/proxy` holds twelve turns of 400 tokens, in a window of 4,000. `$DIR` is where it was.
#[test]
fn a_folder_of_version_1_opens_whole_and_keeps_its_summaries() {
    let workdir = Workdir::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/v1/proxy");
    for file in walkdir::WalkDir::new(&stored).into_iter().map(Result::unwrap) {
        if let Ok(content) = std::fs::read_to_string(file.path()) {
            let name = file.path().strip_prefix(&stored).unwrap().display();
            let folder = workdir.path("state").display().to_string();
            workdir.write(&format!("state/{name}"), content.replace("$DIR", &folder));
        }
    }
    let [whole] = &exports(&workdir)[..] else { panic!("it holds one conversation") };
    assert_eq!(words(whole).len(), 12);

    let upstream = Upstream::with_window(4_000);
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    assert_eq!(post(&proxy.url, CHAT, &Chat::of_turns("old", 12, 400).body()).0, 200);
    let [sent] = &upstream.heard()[..] else { panic!("a summary was made again") };
    assert_has(&sent.body, "Written by the first version");
    assert_has(&named_exports(&workdir, &sent.body).concat(), "<old-1>");
    assert_eq!(exports(&workdir).len(), 1);
}
